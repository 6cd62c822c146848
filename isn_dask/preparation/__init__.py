"""Making a table comparable between patients: learnt from a cohort, then applied to anyone."""
