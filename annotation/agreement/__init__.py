"""Inter-rater reliability."""
