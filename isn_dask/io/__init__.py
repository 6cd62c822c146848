"""Readers, the Zarr stores and exports."""
