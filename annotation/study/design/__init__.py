"""The parts of a study that its maker chooses: the rubric, the items, and which outputs meet."""
