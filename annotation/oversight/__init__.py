"""What the researcher sees of the studies in a home: the Admin tab's views, as plain values."""
