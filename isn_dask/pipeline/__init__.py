"""Whole jobs: from views of a cohort to subtypes or predictions, and from files to files."""
