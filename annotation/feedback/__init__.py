"""From ratings to preferences, and the record of the rounds that they train."""
