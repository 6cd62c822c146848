"""Summaries and tests of networks and subtypes."""
