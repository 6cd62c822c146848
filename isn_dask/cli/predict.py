"""`isn-dask predict`."""

import os
from typing import Any

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.cli.job_options import fusion_options, job_from, method_option, view_options
from isn_dask.cli.startup import importing
from isn_dask.pipeline.methods import PREDICTORS


@click.command(short_help="Assign new patients to known subtypes, or predict an outcome.")
@view_options
@click.option("--labels", metavar="FILE", help="The known patients' classes, as in subtypes.tsv.")
@click.option("--outcome", metavar="FILE", help="Or a number for each, such as a drug response.")
@click.option("--label-column", metavar="NAME", help="The column to use, if there are several.")
@click.option(
    "--new",
    nargs=2,
    multiple=True,
    metavar="VIEW TABLE",
    help="Add the patients of TABLE to the view with this name or file. Once for each view.",
)
@click.option("--method", type=click.Choice(list(PREDICTORS)), help="[default: propagation]")
@method_option("--method-option", "method_options", "alpha=0.8")
@fusion_options
@cluster_options
def predict(output: str, overwrite: bool, **given: Any) -> None:
    """Give new patients the subtype, or the outcome, of the known patients whom they resemble.

    Every patient of the views who has no label is new.

    \b
      isn-dask predict --networks rna.tsv --new rna.tsv new_rna.tsv \\
          --labels out/subtypes.tsv -o out

    DIR gets predictions.tsv and predictions.json.
    """
    with importing():
        from isn_dask.pipeline.runs import run_predict

    click.echo(run_predict(job_from(given), output, overwrite=overwrite))
    click.echo(f"Predictions: {os.path.join(output, 'predictions.tsv')}")
