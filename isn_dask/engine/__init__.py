"""Edges, metrics, block plans, graphs and reductions. Nothing here knows a file format."""
