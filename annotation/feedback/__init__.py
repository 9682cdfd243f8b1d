"""From ratings to preferences, and how each round has fared."""
