"""`python -m isn_dask` is the `isn-dask` command."""

from isn_dask.cli import main

if __name__ == "__main__":
    main(prog_name="isn-dask")
