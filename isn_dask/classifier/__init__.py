"""Frozen models that score a new patient from that patient's measurements alone."""
