"""The whole job on a simulated cohort, through files and stores as on a real one."""

import os
import shlex
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import pandas as pd

from isn_dask import simulate
from isn_dask.clustering.quality import ari
from isn_dask.estimation.networks import networks
from isn_dask.io.locations import Location
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.io.stores import load, save
from isn_dask.io.tables import read_samples
from isn_dask.io.text import write_table
from isn_dask.notes import log
from isn_dask.pipeline import subtypes
from isn_dask.pipeline.journal import withheld
from isn_dask.pipeline.outputs import OutputFolder
from isn_dask.pipeline.subtyping import subtype
from isn_dask.pipeline.views import View

_FOLDER = "isn-dask-demo"
_REMARK = (
    "This cohort is simulated. Its subtypes were planted so that they differ in which genes vary "
    "together, and not in any gene's level. Real cohorts often differ in level too."
)


def run_demo(folder: Location | None = None, *, seed: int = 0, overwrite: bool = False) -> str:
    """Write a cohort, its networks and its subtypes into `folder`, and say how well that went."""
    cohort = simulate.cohort(seed=seed)
    cohort.survival.attrs["time_unit"] = "days"
    inputs = {"scaffold": cohort.scaffold, "survival": cohort.survival, "subtypes": cohort.subtypes}
    tables = {_file(name): table for name, table in (cohort.tables | inputs).items()}
    output = OutputFolder(folder or _free_folder(), [*tables, *subtypes.FILES], overwrite=overwrite)
    log.info("%s", repr(cohort).strip("<>") + ".")
    output.write({name: partial(write_table, table.round(4)) for name, table in tables.items()})
    scaffold, stores, views = read_scaffold(output.paths[_file("scaffold")]), {}, {}
    command = ["isn-dask", "subtype"]
    for name in cohort.tables:
        table = output.paths[_file(name)]
        with withheld():
            nets = networks(values := read_samples(table, samples_in="rows"), scaffold)
        stores[name] = table.with_suffix(".zarr")
        log.info("%s", save(nets, stores[name], overwrite=overwrite).describe())
        views[f"{name} networks"] = View(load(stores[name]).assign_attrs(notes=[]), table=values)
        command += ["--networks", os.fspath(stores[name]), "--table", f"{table.stem}={table}"]
    result = subtype(
        views,
        compare={f"{name} values": table for name, table in cohort.tables.items()},
        survival=cohort.survival,
        seed=seed,
    )
    replace(result, remark=_REMARK).save(output.folder)
    with withheld():  # its notes would seem to be about the result above
        from_values = subtype(cohort.tables, n_clusters=cohort.subtypes.nunique(), stability=False)
    command += ["--survival", os.fspath(output.paths[_file("survival")]), "-o", "out"]
    return "\n".join(
        [
            f"\n{result}\n",
            "Recovery of the planted subtypes (adjusted Rand index; 1 is perfect, 0 chance):",
            _recovery(cohort.subtypes, networks=result.labels, values=from_values.labels),
            _REMARK,
            f"\nReport: {output.paths['report.html']}",
            f"The same job as a command: {shlex.join(command)}",
        ]
    )


def _file(name: str) -> str:
    return f"simulated_{name}.tsv"  # a name that no real input in the same folder has


def _free_folder() -> Path:
    names = (_FOLDER if number == 1 else f"{_FOLDER}-{number}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def _recovery(planted: pd.Series, **found: pd.Series) -> str:
    return "\n".join(f"  from {kind:<9}{ari(planted, own):5.2f}" for kind, own in found.items())
