"""Testing every column of a matrix that is never held, corrected over all of them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.analysis.design import Design, Outcome
from isn_dask.analysis.effects import cox_scores
from isn_dask.analysis.false_discoveries import ALPHA, STEP, Census, Null, Tail
from isn_dask.analysis.fitting import TIE, Draws, Fit, rho_of
from isn_dask.analysis.inputs import floats
from isn_dask.analysis.moderation import Prior, add_variances, estimate
from isn_dask.analysis.ranking import Thinned, Top
from isn_dask.blocks.matrices import as_array, as_key
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.errors import InputError
from isn_dask.kernels.columns import temper
from isn_dask.notes import counted, note

MOST_FOUND = 10**6  # rows that are returned unasked
POOLED_DRAWS = 256  # whose statistics, of all columns, give the false discovery rate
_UNKNOWN = Prior(0, 0, 0)


@dataclass(frozen=True, eq=False)
class Scan:
    """One pass finds the prior of the variances, and a second makes the tests."""

    design: Design
    outcome: Outcome
    n_columns: int
    size: int  # how many of the best columns to keep
    draws: Draws | None
    limits: np.ndarray | None  # with levels removed: what a correlation of 1 gives, by column
    prior: Prior = _UNKNOWN
    floor: float = 0  # smaller statistics are passed over

    @property
    def statistic(self) -> str:
        """What ranks the columns. Shuffling Cox's z is dear, so the t of its score stands in."""
        if self.outcome.survival is not None and self.draws is None:
            return "z"
        return "F" if len(self.design.contrasts) > 1 else "t"

    def run(self, array: Any, kind: str, *, all_found: bool) -> tuple[pd.DataFrame, ...]:
        """The best columns by position, and a thin sample of the others.

        With `all_found`, the first goes on for as long as columns are significant.
        """
        variances = reduce_columns(array, self._add_variances, task_bytes=2**20, label="Fitting")
        if (prior := estimate(variances.total)) is None:
            raise InputError(f"No {kind} has enough samples for a variance. Most are missing.")
        self = replace(self, prior=prior)
        totals = self._tests(array)
        if not (tested := int(totals["tested"])):
            raise InputError(f"No {kind} varies and has values to compare.")
        if tested < self.n_columns:
            untested = counted(self.n_columns - tested, kind)
            note(f"Could not test {untested}: their missing values leave nothing to compare.")
        tails, table = self._tails(totals), totals["top"].table()
        if all_found and tested > self.size:
            sizes, dfs, counts = totals["census"].table()
            significant = tails.get("fdr", tails["adjusted"])(sizes, dfs) <= ALPHA
            floor = sizes[significant].min(initial=np.inf) - STEP
            if (found := counts[sizes >= floor].sum()) > MOST_FOUND:
                note(f"Kept {MOST_FOUND:,} of about {found:,} significant rows; see `top`.")
            if found > self.size:
                again = replace(self, size=min(found, MOST_FOUND), floor=floor)
                table = again._tests(array)["top"].table()
        sizes, dfs = abs(table["t"].to_numpy()), table.pop("df").to_numpy()
        table = table.assign(**{name: tail(sizes, dfs) for name, tail in tails.items()})
        if self.draws is not None:
            table.insert(1, "pvalue", (1 + table.pop("reached")) / (1 + len(self.draws.exact)))
            table["adjusted"] = np.maximum(table["adjusted"], table["pvalue"])
        table.attrs = {"n_tested": tested, "prior_df": prior.df, "prior_variance": prior.variance}
        base = totals["base"].table().drop(table.index, errors="ignore")
        for own in (table, base):
            own.insert(0, self.statistic, own.pop("t") ** (2 if self.statistic == "F" else 1))
        return table, base

    def _tests(self, array: Any) -> Totals:
        products = 0 if self.draws is None else np.prod(self.draws.exact.shape[:2])
        visit = partial(reduce_columns, finish=_settled, task_bytes=2**20, label="Testing")
        return visit(array, self._add_tests, cost=1e-11 * products + 1e-9).total

    def _values(self, piece: Piece) -> np.ndarray:
        """The piece, on a scale at which shuffling weights of levelled measurements is fair.

        Giving a small group the cohort's spread stretches its weights whenever its correlation
        falls short of the cohort's by chance, and shuffled groups get no such stretch. To first
        order, `temper` turns a difference of correlations into one of Fisher's z, on which scale
        all edges also vary alike, as their shared prior assumes.
        """
        values = floats(piece.values)
        if self.limits is not None:
            limits = np.broadcast_to(self.limits, self.n_columns)[as_key(piece.columns)]
            contrasts = self.design.contrasts if self.design.pairs is None else np.empty((0, 0))
            temper(values, contrasts, limits.astype(np.float64))
        return values

    def _add_variances(self, totals: Totals, piece: Piece) -> None:
        fit = Fit(self.design, self._values(piece))
        add_variances(totals, fit.residual, fit.df, piece.columns, len(fit.values), self.n_columns)

    def _add_tests(self, totals: Totals, piece: Piece) -> None:
        values, columns = self._values(piece), as_array(piece.columns)
        fit = Fit(self.design, values)
        t = cox_scores(self.outcome, values)["z"] if self.statistic == "z" else fit.t(self.prior)
        if self.limits is not None and self.statistic != "z":  # shuffles fit no levels
            t *= (1 - len(self.outcome.shape) / len(values)) ** 0.5
        if self.floor > 0:
            kept = abs(t) >= self.floor
            t, columns = t[kept], columns[kept]
            fit = Fit(self.design, values.compress(kept, axis=1))
        sizes, found = abs(t), {"t": t, "df": fit.df}
        totals["tested"] = totals.get("tested", 0) + np.count_nonzero(~np.isnan(t))
        totals.setdefault("census", Census(self.n_columns)).add(sizes, fit.df)
        if self.draws is not None:
            found["reached"] = self._add_null(totals, fit, sizes, self.draws)
        totals.setdefault("top", Top(self.size)).offer(sizes, columns, found)
        totals.setdefault("base", Thinned()).offer(t, columns)

    def _add_null(self, totals: Totals, fit: Fit, sizes: np.ndarray, draws: Draws) -> np.ndarray:
        """Count in the shuffles, and return how many reach each column's own statistic."""
        margin = TIE * fit.ceiling(self.prior)
        own = np.fmax(rho_of(sizes, self.design, self.prior) - margin, 0).astype(np.float32)
        null = totals.setdefault("null", Null(len(draws.exact), POOLED_DRAWS))
        reached, widest = np.zeros(len(own), np.int64), margin.max(initial=0)
        for rows, columns, tile in fit.null(self.prior, draws):
            reached[columns] += null.add(rows, tile, own[columns], widest)
        return reached

    def _tails(self, totals: Totals) -> dict[str, Tail]:
        """The table's p-values, but for those that compare a column with its own shuffles."""
        if self.draws is None:
            return {"pvalue": self._textbook, "adjusted": totals["census"].adjusted(self._textbook)}
        null, rho = totals["null"], partial(rho_of, design=self.design, prior=self.prior)
        total = null.n_pooled * totals["tested"]
        rate = totals["census"].adjusted(lambda sizes, _: null.pooled(rho(sizes), total))
        return {
            "adjusted": lambda sizes, _: null.family(rho(sizes)),
            "fdr": lambda sizes, df: np.minimum(rate(sizes, df), null.family(rho(sizes))),
        }

    def _textbook(self, sizes: np.ndarray, df: np.ndarray) -> np.ndarray:
        from scipy.special import chdtrc, fdtrc

        q = len(self.design.contrasts)
        if self.statistic == "z" or (q > 1 and np.isinf(self.prior.df)):
            return chdtrc(q, q * sizes**2)
        return fdtrc(q, self.prior.total_df(df) if q == 1 else df + self.prior.df, sizes**2)


def _settled(totals: Totals) -> Totals:
    if "census" in totals:
        totals["census"].settle()
    return totals
