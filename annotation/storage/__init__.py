"""The database: its tables, its two engines, and its copies."""
