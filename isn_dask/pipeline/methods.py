"""The methods that `subtype` and `predict` can run. One entry here makes a method available in
Python, in job files and on the command line.

Nothing heavy is imported, since `--help` lists these tables.
"""

import functools
import pkgutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from isn_dask.errors import InputError
from isn_dask.notes import some
from isn_dask.options import Check, at_least, one_of, positive, switch


@dataclass(frozen=True)
class Method:
    """A function that is `options.checked`, and how to call it.

    A clustering returns a Series of labels, or an object with `labels`. A predictor gets the known
    labels second, and returns a Series or an object with `labels`, `confidence` and `scores`.
    Either may be an estimator of `isn.models` instead, which is returned fitted.
    """

    function: str
    """As "module:name"."""
    title: str
    takes: Literal["network", "affinities", "views"] = "network"
    """The first argument: the fused network, or a dict by view name of affinity matrices or of the
    tables and networks themselves."""
    presets: Mapping[str, Any] = field(default_factory=dict)
    quick: bool = False
    """For a clustering, whether repeating it in the stability sweep is cheap."""
    copies: float = 0
    """Patient × patient matrices that it holds beyond a few: for a fusion, for each view."""
    checks: Mapping[str, Check] = field(default_factory=dict)
    """For an estimator that is fitted, and so checks its options, only after the views' pass."""

    @property
    def is_model(self) -> bool:
        """Whether `function` is an estimator's class."""
        return self.function.startswith("isn_dask.models:")

    def parameters(self) -> Collection[str]:
        """The names of the method's options."""
        function = pkgutil.resolve_name(self.function)
        return function().get_params() if self.is_model else function.checks

    def bind(
        self, options: Mapping[str, Any] | None = None, **offered: Any
    ) -> functools.partial[Any]:
        """The function with `options`, which it must know, and with what it knows of `offered`.

        A wrong value is refused now.
        """
        known, options = self.parameters(), options or {}
        if unknown := [name for name in options if name not in known]:
            raise InputError(
                f"{some(unknown)} does not apply to {self.title}, whose options are "
                f"{some(known, 20) or 'none'}."
            )
        taken = {name: v for name, v in offered.items() if name in known and v is not None}
        function, given = pkgutil.resolve_name(self.function), {**self.presets, **taken, **options}
        checks = self.checks if self.is_model else function.checks
        given |= {k: checks[k](k, v) for k, v in given.items() if k in checks and v is not None}
        if self.is_model:
            function.require_extra()
            function = functools.partial(_fitted, function)
        return functools.partial(function, **given)


def _fitted(model: Any, *data: Any, **options: Any) -> Any:
    return model(**options).fit(*data)


@dataclass(frozen=True)
class Kernel(Method):
    """A function from one distance matrix to affinities."""

    squares: bool = False
    """Whether it squares the distances itself."""
    local: bool = True
    """Whether its sigma is a share of the local distances, as the job's is, or a distance."""


@dataclass(frozen=True)
class Fusion(Method):
    """A function that returns one patient network."""

    takes: Literal["affinities", "views"] = "affinities"
    kernel: str = "scaled"
    """For the views that name none."""
    uses: tuple[Literal["partial", "weight", "ranks", "regulation"], ...] = ()
    """Which it takes of the settings that most fusions refuse."""
    comparison: Method | None = None
    """Takes the `View`s, `regulation` and its share of the fusion's options. It checks them, and
    returns the function that gives a view's distances."""
    spectral: Mapping[str, Any] = field(default_factory=dict)
    """Its authors' options for spectral clustering."""

    def split(self, options: Mapping[str, Any] | None) -> tuple[dict[str, Any], dict[str, Any]]:
        """The checked `options` of the `comparison`, and those of the function."""
        rest, own = dict(options or {}), {}
        if self.comparison:
            own = {key: rest.pop(key) for key in self.comparison.parameters() if key in rest}
            own = self.comparison.bind(own).keywords
        return own, self.bind(rest).keywords


KERNELS = {
    "scaled": Kernel("isn_dask.fusion:affinity", "SNF's scaled exponential"),
    "gaussian": Kernel("isn_dask.fusion:gaussian_affinity", "a Gaussian kernel", local=False),
    "anf": Kernel("isn_dask.fusion:anf_affinity", "ANF's kernel"),
    "skf": Kernel("isn_dask.fusion:skf_affinity", "SKF's kernel"),
    "nemo": Kernel("isn_dask.fusion:nemo_affinity", "NEMO's kernel", squares=True),
}

FUSIONS = {
    "snf": Fusion("isn_dask.fusion:snf", "similarity network fusion (SNF)", copies=1.5),
    "average": Fusion("isn_dask.fusion:average", "averaging", uses=("weight",)),
    "anf": Fusion("isn_dask.fusion:anf", "affinity network fusion (ANF)", uses=("weight",)),
    "wsnf": Fusion(
        "isn_dask.fusion:snf",
        "weighted SNF (WSNF)",
        copies=1.5,
        uses=("ranks", "regulation"),
        comparison=Method("isn_dask.pipeline.regulated:wsnf_comparison", "WSNF"),
    ),
    "skf": Fusion(
        "isn_dask.fusion:skf", "similarity kernel fusion (SKF)", kernel="skf", copies=3.3
    ),
    "nemo": Fusion(
        "isn_dask.fusion:nemo",
        "NEMO",
        kernel="nemo",
        uses=("partial",),
        spectral={"criterion": "nemo", "candidates": range(2, 16)},
    ),
    "csprv": Fusion(
        "isn_dask.pipeline.regulated:csprv_of_views",
        "CSPRV",
        "views",
        copies=2,
        uses=("regulation",),
        comparison=Method("isn_dask.pipeline.regulated:csprv_comparison", "CSPRV"),
    ),
}

CLUSTERINGS = {
    "spectral": Method("isn_dask.clustering:spectral", "spectral clustering", quick=True),
    "neighbors": Method("isn_dask.clustering:neighbor_clusters", "neighbour-graph clustering"),
    "mcl": Method("isn_dask.clustering:mcl", "Markov clustering (MCL)", copies=4),
    "consensus": Method("isn_dask.clustering:consensus", "consensus clustering", copies=1),
    "snf-cc": Method(
        "isn_dask.clustering:snf_cc", "spectral consensus clustering (SNF-CC)", copies=1
    ),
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
        checks={
            **dict.fromkeys(["epochs", "n_clusters", "neighbors"], at_least(1)),
            **{"learning_rate": positive, "pretrain": switch},
        },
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


_PUBLISHED_ONLY = (
    *("fusion", "fusion_options", "clustering", "clustering_options", "regulation", "ranks"),
    *("kernel", "sigma", "squared", "iterations"),
)
_NOT_OF_CLASSIFIER = ("method", "method_options", "neighbors", "distance", "feature_weights")

M = TypeVar("M", bound=Method)


def choose(table: Mapping[str, M], name: str, option: str) -> M:
    """The method called `name`, which the user gave as `option`."""
    return table[one_of(option, name, table)]


def published_settings(*settings: Mapping[str, Any], predicting: bool = False) -> list[str]:
    """Those of a job's and its views' `settings` that the default method does not have."""

    def is_set(key: str, value: Any) -> bool:
        if isinstance(value, dict | bool):
            return bool(value)
        return value is not None and not (key == "clustering" and value == "spectral")

    keys = (*_NOT_OF_CLASSIFIER, *_PUBLISHED_ONLY) if predicting else _PUBLISHED_ONLY
    return [key for key in keys if any(is_set(key, own.get(key)) for own in settings)]


def fusion_name(fusion: str | None, partial: bool) -> str:
    """The fusion that a job asks for: by default the first that can do it."""
    able = [name for name, own in FUSIONS.items() if not partial or "partial" in own.uses]
    name = one_of("fusion", fusion or able[0], FUSIONS)
    if partial:
        refuse_unless_used("partial", FUSIONS[name])
    return name


def refuse_unless_used(setting: str, fusion: Fusion) -> None:
    """A setting that the fusion would silently ignore is a mistake."""
    if setting not in fusion.uses:
        users = {name: own.title for name, own in FUSIONS.items() if setting in own.uses}
        raise InputError(
            f"Only {' and '.join(users.values())} can use `{setting}`, not {fusion.title}. Leave "
            f"it out, or choose the fusion {' or '.join(map(repr, users))}."
        )
