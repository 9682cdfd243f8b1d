"""The database: its tables, and its two engines."""
