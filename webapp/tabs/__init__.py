"""One module for each tab, and what the tabs share."""
