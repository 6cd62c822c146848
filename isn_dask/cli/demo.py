"""`isn-dask demo`."""

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.cli.startup import importing


@click.command(short_help="Run the whole job on a simulated cohort; it needs no files.")
@click.option(
    "-o", "--output", metavar="DIR", help="[default: isn-dask-demo, numbered if that is taken]"
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Of the simulation.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier demo in DIR.")
@cluster_options
def demo(output: str | None, seed: int, overwrite: bool) -> None:
    """Simulate a cohort whose subtypes differ in wiring, and find them again.

    The tables are written to DIR, their networks go into Zarr stores, and those are fused.
    """
    with importing():
        from isn_dask.pipeline.demo import run_demo

    click.echo(run_demo(output, seed=seed, overwrite=overwrite))
