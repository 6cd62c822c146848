"""`isn-dask subtype`."""

import os
from typing import Any

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.cli.input_options import flags
from isn_dask.cli.job_options import fusion_options, job_from, view_options
from isn_dask.cli.startup import importing
from isn_dask.pipeline.settings import SubtypeOptions, SurvivalOptions


@click.command(short_help="Find subtypes from networks and values, and write a report.")
@view_options
@flags(SubtypeOptions, SurvivalOptions)
@click.option("--save-classifier", metavar="FILE", help="Write a model for predict --classifier.")
@fusion_options
@cluster_options
def subtype(output: str, overwrite: bool, save_classifier: str | None, **given: Any) -> None:
    """Find subtypes: compare the patients in each view, fuse the views and cluster the result.

    \b
      isn-dask subtype --networks rna.tsv --values mirna.tsv \\
          --clinical patients.tsv --covariates age,stage --gene-sets hallmark.gmt -o out

    Options that only the published methods have, such as --sigma, imply --fusion snf.
    DIR gets report.html, subtypes.tsv, summary.json and more tables.
    """
    with importing():
        import isn_dask.report.page  # noqa: F401
        from isn_dask.pipeline.runs import run_subtype

    result = run_subtype(job_from(given), output, classifier=save_classifier, overwrite=overwrite)
    click.echo(f"{result}\n{result.classifier}" if save_classifier else result)
    click.echo(f"Report: {os.path.join(output, 'report.html')}")
