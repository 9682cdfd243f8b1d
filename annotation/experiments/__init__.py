"""The papers' experiments, as studies."""
