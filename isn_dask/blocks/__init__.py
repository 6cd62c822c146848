"""Lazy matrices made of blocks, and running tasks over them. Nothing here knows biology."""
