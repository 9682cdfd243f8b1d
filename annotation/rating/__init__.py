"""The raters' side: links, assignment, blinding and saving."""
