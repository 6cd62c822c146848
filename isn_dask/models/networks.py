"""Networks as a step of a scikit-learn pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from isn_dask.blocks.execute import compute
from isn_dask.blocks.resources import budget
from isn_dask.errors import ResourceError
from isn_dask.estimation.networks import networks
from isn_dask.notes import counted, size_text
from isn_dask.schema import EDGE, FEATURE, SAMPLE, SOURCE, TARGET, WEIGHT, as_samples


class Networks(TransformerMixin, BaseEstimator):
    """Turn patients × features into patients × edges, against the cohort that `fit` was given.

    Each patient gets the LIONESS weights of joining the other training patients alone. So held-out
    patients change nothing, and training patients, known by their values, are not counted twice.
    The options are those of `networks`. After fitting, `reference_` is the training table.

    >>> import isn_dask as isn
    >>> table = isn.simulate.cohort(30, 5).tables["rna"]
    >>> isn.models.Networks().fit(table[:20]).transform(table[20:]).shape
    (10, 10)
    """

    def __init__(
        self,
        scaffold: Any = None,
        *,
        metric: Any = "pearson",
        sets: Any = None,
        pool: Any = "mean",
        impute: str | None = None,
        min_observed: float = 0,
        dtype: str = "float32",
        memory: int | str | None = None,
    ) -> None:
        self.scaffold, self.metric, self.sets, self.pool = scaffold, metric, sets, pool
        self.impute, self.min_observed, self.dtype, self.memory = (
            impute,
            min_observed,
            dtype,
            memory,
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep `X` as the reference, which decides the edges."""
        values = self._checked(X, ensure_min_samples=3, ensure_min_features=2, copy=True)
        table = as_samples(pd.DataFrame(values, columns=getattr(self, "feature_names_in_", None)))
        table.attrs = dict(getattr(X, "attrs", {}))  # they say whether these are genotypes
        nets = networks(table, **self.get_params(deep=False))
        self._check_size(len(values), nets)
        self.reference_, self._nodes = table, nets.indexes[FEATURE]
        self._ends = compute(nets[SOURCE].data, nets[TARGET].data)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The weights, which are NaN on an edge where the patient lacks a value."""
        check_is_fitted(self)
        values, known = self._checked(X, reset=False), self.reference_
        places = {row.tobytes(): place for place, row in enumerate(known.values)}
        rows = np.array([places.get(row.tobytes(), -1) for row in values])
        options, parts = self.get_params(deep=False), []
        if (rows >= 0).any():
            parts.append((rows >= 0, networks(known, **options).isel({SAMPLE: rows[rows >= 0]})))
        if (rows < 0).any():
            new = pd.DataFrame(values, columns=known.indexes[FEATURE])[rows < 0]
            parts.append((rows < 0, networks(new, reference=known, **options)))
        self._check_size(len(rows) * len(parts), parts[0][1])
        if len(parts) == 1:
            return parts[0][1][WEIGHT].values
        weights = np.empty((len(rows), len(self._ends[0])), self.dtype)
        for own, nets in parts:
            weights[own] = nets[WEIGHT].values
        return weights

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`source|target` for each edge."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        nodes = self._nodes.to_numpy(object)
        if self.sets is None:
            nodes = names[self.reference_.indexes[FEATURE].get_indexer(nodes)]
        return nodes[self._ends[0]] + "|" + nodes[self._ends[1]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = [np.dtype(self.dtype).name]
        return tags

    def _checked(self, X: Any, **checks: Any) -> np.ndarray:
        if isinstance(X, xr.DataArray):
            X = as_samples(X).to_pandas()
        if isinstance(X, pd.DataFrame):  # scikit-learn ignores ids that are numbers
            X = X.rename(columns=str)
        return validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", **checks)

    def _check_size(self, rows: int, nets: xr.Dataset) -> None:
        edges, spare = nets.sizes[EDGE], budget(self.memory).spare()
        if (needed := edges * (rows * nets[WEIGHT].dtype.itemsize + 8)) > spare:
            raise ResourceError(
                f"scikit-learn needs all weights in memory, which for {counted(edges, 'edge')} "
                f"takes {size_text(needed)}, but `memory` leaves {size_text(spare)}. Give a "
                "`scaffold`, or keep fewer features in an earlier step."
            )
