"""Arrays in, arrays out. Nothing here knows about Dask, xarray or paths."""
