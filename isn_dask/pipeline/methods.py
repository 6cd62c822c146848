"""The methods that `subtype` and `predict` can run. One entry here makes a method available in
Python, in job files and on the command line.

Nothing heavy is imported, since `--help` lists these tables.
"""

import functools
import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from isn_dask.errors import InputError
from isn_dask.notes import some
from isn_dask.options import one_of


@dataclass(frozen=True)
class Method:
    """A function, and how to call it.

    A fusion returns a patient network. A clustering returns a Series of labels, or an object with
    `labels`. A predictor gets the known labels second, and returns a Series or an object with
    `labels` and perhaps `confidence` and `scores`. Either may be an estimator of `isn.models`
    instead, which is returned fitted. Each is passed those of `n_clusters`, `neighbors`, `seed` and
    so on that it has a parameter for.
    """

    function: str
    """As "module:name"."""
    title: str
    takes: Literal["network", "affinities", "views", "distances"] = "network"
    """The first argument: the fused network, a dict by view name of affinity matrices or of the
    tables and networks themselves, or for a kernel one distance matrix."""
    presets: Mapping[str, Any] = field(default_factory=dict)
    kernel: str = "scaled"
    """For a fusion, the kernel of the views that name none."""
    ranked: bool = False
    """For a fusion, whether distances weight the features by their ranks."""
    spectral: Mapping[str, Any] = field(default_factory=dict)
    """For a fusion, its authors' options for spectral clustering."""
    quick: bool = False
    """For a clustering, whether repeating it in the stability sweep is cheap."""

    @property
    def is_model(self) -> bool:
        """Whether `function` is an estimator's class."""
        return self.function.startswith("isn_dask.models:")

    def parameters(self) -> list[str]:
        """The names of the function's keyword-only parameters."""
        every = inspect.signature(pkgutil.resolve_name(self.function)).parameters.values()
        return [one.name for one in every if one.kind is one.KEYWORD_ONLY]

    def bind(
        self, options: Mapping[str, Any] | None = None, **offered: Any
    ) -> functools.partial[Any]:
        """The function with `options`, which it must know, and with what it knows of `offered`."""
        known, options = self.parameters(), options or {}
        if unknown := [name for name in options if name not in known]:
            raise InputError(
                f"{some(unknown)} does not apply to {self.title}, whose options are "
                f"{some(known, 20) or 'none'}."
            )
        taken = {name: v for name, v in offered.items() if name in known and v is not None}
        function = pkgutil.resolve_name(self.function)
        if self.is_model:
            function.require_extra()
            function = functools.partial(_fitted, function)
        return functools.partial(function, **{**self.presets, **taken, **options})


def _fitted(model: Any, *data: Any, **options: Any) -> Any:
    return model(**options).fit(*data)


KERNELS = {
    "scaled": Method("isn_dask.fusion:affinity", "SNF's scaled exponential", "distances"),
    "gaussian": Method("isn_dask.fusion:gaussian_affinity", "a Gaussian kernel", "distances"),
    "anf": Method("isn_dask.fusion:anf_affinity", "ANF's kernel", "distances"),
    "skf": Method("isn_dask.fusion:skf_affinity", "SKF's kernel", "distances"),
    "nemo": Method("isn_dask.fusion:nemo_affinity", "NEMO's kernel", "distances"),
}

FUSIONS = {
    "snf": Method("isn_dask.fusion:snf", "similarity network fusion (SNF)", "affinities"),
    "average": Method("isn_dask.fusion:average", "averaging", "affinities"),
    "anf": Method("isn_dask.fusion:anf", "affinity network fusion (ANF)", "affinities"),
    "wsnf": Method("isn_dask.fusion:snf", "weighted SNF (WSNF)", "affinities", ranked=True),
    "skf": Method(
        "isn_dask.fusion:skf", "similarity kernel fusion (SKF)", "affinities", kernel="skf"
    ),
    "nemo": Method(
        "isn_dask.fusion:nemo",
        "NEMO",
        "affinities",
        kernel="nemo",
        spectral={"criterion": "nemo", "candidates": range(2, 16)},
    ),
    "csprv": Method("isn_dask.pipeline.similarity:csprv_of_views", "CSPRV", "views"),
}

CLUSTERINGS = {
    "spectral": Method("isn_dask.clustering:spectral", "spectral clustering", quick=True),
    "neighbors": Method("isn_dask.clustering:neighbor_clusters", "neighbour-graph clustering"),
    "mcl": Method("isn_dask.clustering:mcl", "Markov clustering (MCL)"),
    "consensus": Method("isn_dask.clustering:consensus", "consensus clustering"),
    "snf-cc": Method("isn_dask.clustering:snf_cc", "spectral consensus clustering (SNF-CC)"),
    "pins": Method("isn_dask.clustering:pins", "perturbation clustering (PINS)", "views"),
    "icluster": Method("isn_dask.models:ICluster", "iCluster", "views"),
    "rmkl-lpp": Method("isn_dask.models:RMKLLPP", "rMKL-LPP", "views"),
    "sccan": Method("isn_dask.models:ScCAN", "scCAN", "views"),
}

PREDICTORS = {
    "propagation": Method("isn_dask.fusion:predict_labels", "label propagation"),
    "consistency": Method(
        "isn_dask.fusion:predict_labels",
        "local and global consistency",
        presets={"method": "consistency"},
    ),
    "inf": Method("isn_dask.models:INF", "integrative network fusion (INF)", "views"),
    "mogcn": Method("isn_dask.models:MoGCN", "MoGCN", "views"),
    "few-shot": Method(
        "isn_dask.models:FewShot",
        "the few-shot classifier",
        "affinities",
        presets={"precomputed": True},
    ),
}

OUTCOME_PREDICTORS = {
    "propagation": Method("isn_dask.fusion:predict_outcome", "propagation"),
    "consistency": Method(
        "isn_dask.fusion:predict_outcome",
        "local and global consistency",
        presets={"method": "consistency"},
    ),
}


def choose(table: Mapping[str, Method], name: str, option: str) -> Method:
    """The method called `name`, which the user gave as `option`."""
    return table[one_of(option, name, table)]
