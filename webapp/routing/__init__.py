"""The JSON routes, and the limits that every request passes."""
