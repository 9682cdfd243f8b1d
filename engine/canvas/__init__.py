"""Requests and answers as text: the notation, items and generations. Loads no torch."""
