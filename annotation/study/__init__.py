"""Making a study, and what the experimenter does to it."""
