"""Studies, blind rating, agreement and reports. Nothing here imports torch."""
