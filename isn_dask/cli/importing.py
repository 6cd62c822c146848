"""`isn-dask import`."""

from typing import Any

import click

from isn_dask.cli.input_options import scaffold_options, table_options
from isn_dask.io.locations import shown
from isn_dask.notes import counted


@click.command("import")
@click.argument("path", metavar="[TABLE]", required=False)
@click.option("-o", "--output", required=True, metavar="STORE", help="The Zarr store to write.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier store of the same kind.")
@table_options
@scaffold_options
def import_(
    path: str | None, output: str, overwrite: bool, table: dict[str, Any], scaffold: dict[str, Any]
) -> None:
    """Write a TABLE, or a --scaffold, to a Zarr store in bounded memory.

    Every command takes the store in place of the file, and reads only the parts that it needs.
    """
    if (path is None) == (not scaffold) or (scaffold and table):
        raise click.UsageError("Give either a TABLE or a --scaffold, each with its own options.")
    from isn_dask.io.importing import import_samples, import_scaffold

    if scaffold:
        content = counted(
            len(import_scaffold(store=output, overwrite=overwrite, **scaffold)), "pair"
        )
    else:
        height, width = import_samples(path, output, overwrite=overwrite, **table).shape
        content = f"{counted(height, 'sample')} × {counted(width, 'feature')}"
    click.echo(f"Wrote {content} to {shown(output)}.")
