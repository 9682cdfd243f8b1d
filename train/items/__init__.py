"""Build anchored items and their pairs from corpora and examples."""
