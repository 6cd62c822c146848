"""`isn-dask predict`."""

import os
from typing import Any

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.cli.input_options import flags
from isn_dask.cli.job_options import fusion_options, job_from, view_options
from isn_dask.cli.startup import importing
from isn_dask.pipeline.settings import KnownOptions, PredictOptions


@click.command(short_help="Assign new patients to known subtypes, or predict an outcome.")
@view_options
@click.option(
    "--new",
    nargs=2,
    multiple=True,
    metavar="VIEW TABLE",
    help="Add the patients of TABLE to the view with this name or file. Once for each view.",
)
@click.option(
    "--classifier", metavar="FILE", help="From subtype --save-classifier, in place of the cohort."
)
@flags(KnownOptions, PredictOptions)
@fusion_options
@cluster_options
def predict(output: str, overwrite: bool, classifier: str | None, **given: Any) -> None:
    """Give new patients the subtype, or the outcome, of the known patients whom they resemble.

    With --labels, every patient of the views who has none is new.

    \b
      isn-dask predict --classifier model.npz --new rna new_rna.tsv -o out
      isn-dask predict --networks rna.tsv --new rna.tsv new_rna.tsv \\
          --labels out/subtypes.tsv -o out

    DIR gets predictions.tsv and predictions.json.
    """
    with importing():
        from isn_dask.pipeline.classifier_files import run_classifier
        from isn_dask.pipeline.runs import run_predict

    if classifier is None:
        result = run_predict(job_from(given), output, overwrite=overwrite)
    else:
        if not any(given[key] for key in ("config", "networks", "values", "strengths")):
            given["values"] = [view for view, _ in given["new"]]  # names, which are never opened
        result = run_classifier(job_from(given), classifier, output, overwrite=overwrite)
    click.echo(result)
    click.echo(f"Predictions: {os.path.join(output, 'predictions.tsv')}")
