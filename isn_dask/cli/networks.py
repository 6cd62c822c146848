"""`isn-dask networks`."""

from typing import Any

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.cli.input_options import gathered, scaffold_options, table_options
from isn_dask.cli.startup import importing
from isn_dask.notes import counted, size_text
from isn_dask.pipeline.settings import NetworkOptions, SetOptions


@click.command(
    short_help="Build one network for each sample, in a Zarr store.",
    context_settings={"show_default": True},
)
@click.argument("path", metavar="TABLE")
@click.option("-o", "--output", "store", required=True, metavar="STORE", help="A path or URL.")
@gathered("networks", NetworkOptions, network_method="--method")
@scaffold_options
@gathered("sets", SetOptions)
@click.option(
    "--pool",
    default="mean",
    metavar="NAME",
    help="For sets: mean, max, max_abs, or your own as FILE.py:FUNCTION.",
)
@click.option(
    "--samples",
    metavar="FILE",
    help="Only the networks of the samples listed here, still against the whole cohort.",
)
@click.option("--reference", metavar="TABLE", help="Set each sample against this cohort instead.")
@click.option(
    "--reference-samples", metavar="FILE", help="Or against the samples of TABLE listed here."
)
@click.option(
    "--score",
    type=click.Choice(["lioness", "delta", "ssn", "weight", "z"]),
    help="With a reference: the weight (lioness), the change that a sample causes, or its SSN "
    "score. For SWEET and BONOBO: weight or z.  [default: the weight]",
)
@table_options
@click.option("--compact", is_flag=True, help="Store the measurements, and compute on loading.")
@click.option("--overwrite", is_flag=True, help="Replace other networks in STORE.")
@click.option("--dry-run", is_flag=True, help="Check everything and state the size; write nothing.")
@cluster_options
def networks(store: str, compact: bool, overwrite: bool, dry_run: bool, **options: Any) -> None:
    """Build one network for each sample of TABLE, in a Zarr store.

    Run the same command again to finish a store that was interrupted.
    """
    with importing():
        from isn_dask.estimation.planning import plan
        from isn_dask.io.stores import check_output, save
        from isn_dask.pipeline.jobs import ViewFile
        from isn_dask.pipeline.network_files import networks_from_files

    records = {key: options.pop(key) for key in ("path", "table", "scaffold", "networks", "sets")}
    nets = networks_from_files(ViewFile("values", **records), **options)
    whole = plan(nets)
    sizes = f"{counted(whole.samples, 'sample')} × {counted(whole.edges, 'edge')}"
    spared = f"{sizes}: their {size_text(whole.nbytes)} are not stored, but computed when needed"
    click.echo(spared if compact else whole.describe())
    if dry_run:
        check_output(nets, store, overwrite=overwrite, compact=compact)
        click.echo("Dry run: nothing was written.")
    else:
        saved = save(nets, store, overwrite=overwrite, compact=compact)
        what = f"Saved {saved.store} ({size_text(saved.nbytes)}): the measurements, and no weights."
        click.echo(what if compact and saved.computed else saved.describe())
