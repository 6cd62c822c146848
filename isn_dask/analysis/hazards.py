"""Fitting Cox's model of proportional hazards, with Efron's rule for tied events."""

from dataclasses import dataclass

import numpy as np

from isn_dask.errors import InputError

_ALIASED = 1e-9  # the share of a term's information below which earlier terms account for it
_CLOSE = 1e-10  # twice the log-likelihood that is left to gain
_ROUNDS = 60


class RiskSets:
    """Who is at risk at each event, given the patients' log relative hazards `scores`.

    Of m events at one time, the l-th (from 0) counts each of those m patients as 1 − l/m.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray, scores: np.ndarray) -> None:
        # Latest first, and at one time the events last, so every risk set starts the order.
        self.order = np.lexsort((event, -time))
        self.places = np.flatnonzero(event[self.order])
        times = -time[self.order][self.places]
        first, last = (times.searchsorted(times, side) for side in ("left", "right"))
        self.starts, self.ends = self.places[first], self.places[last - 1] + 1
        self.shares = (self.places - self.starts) / (last - first)
        scores = (scores - scores.max())[self.order]
        self.risks = np.exp(scores)
        self.totals = self._sums(self.risks[:, None])[:, 0]
        self.loglik = float((scores[self.places] - np.log(self.totals)).sum())
        steps = np.bincount(self.ends - 1, (1 - self.shares) / self.totals, len(time) + 1)
        steps += np.bincount(self.starts, self.shares / self.totals, len(time) + 2)[1:]
        self.expected = np.empty(len(time))  # events; `event` less this is the martingale residual
        self.expected[self.order] = self.risks * steps[::-1].cumsum()[:0:-1]

    def means(self, x: np.ndarray) -> np.ndarray:
        """The (events, terms) means of the (patients, terms) `x` among those at risk."""
        return self._sums(self.risks[:, None] * x[self.order]) / self.totals[:, None]

    def information(self, x: np.ndarray) -> np.ndarray:
        """Minus the second derivatives of the log-likelihood in the coefficients of `x`."""
        means = self.means(x)
        return (x.T * self.expected) @ x - means.T @ means

    def _sums(self, ordered: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(ordered) + 1, ordered.shape[1]))
        np.cumsum(ordered, axis=0, out=sums[1:])
        shares = self.shares[:, None]
        return shares * sums[self.starts] + (1 - shares) * sums[self.ends]


@dataclass(frozen=True, eq=False)
class Fit:
    """The best coefficients: NaN where earlier terms account for one, ±inf where none is best."""

    coefficients: np.ndarray
    errors: np.ndarray  # standard errors, NaN where the coefficient is not finite
    risk_sets: RiskSets  # at the best fit


def fit(x: np.ndarray, time: np.ndarray, event: np.ndarray) -> Fit:
    """Maximise the partial likelihood of the (patients, terms) `x`, which may have no terms."""
    if not event.any():
        raise InputError("No sample has an event, so there is no hazard to estimate.")
    ranges = np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), np.inf)
    x = (x - x.mean(axis=0)) / ranges
    sets = RiskSets(time, event, np.zeros(len(x)))
    used = _independent(sets.information(x), sets.expected @ x**2)
    x, beta = x[:, used], np.zeros(used.sum())
    for _ in range(_ROUNDS):
        gradient = (event - sets.expected) @ x
        covariance = np.linalg.pinv(sets.information(x), hermitian=True)
        step = covariance @ gradient
        if abs(gradient @ step) < _CLOSE:
            break
        for _ in range(_ROUNDS):
            with np.errstate(all="ignore"):  # a step too far gives NaN, and is halved
                trial = RiskSets(time, event, x @ (beta + step))
            if trial.loglik > sets.loglik - 1e-7 and np.isfinite(trial.expected).all():
                beta, sets = beta + step, trial
                break
            step /= 2
    else:
        raise InputError(
            "The Cox model did not converge, as happens when a covariate orders the events "
            "perfectly, or with nearly as many terms as events. Use fewer covariates."
        )
    # Where the likelihood only levels off, the steps stay long however little they gain.
    is_endless = abs(step) > 0.01
    coefficients, errors = np.full((2, len(used)), np.nan)
    coefficients[used] = np.where(is_endless, np.copysign(np.inf, step), beta + step)
    errors[used] = np.sqrt(np.where(is_endless, np.nan, covariance.diagonal()))
    return Fit(coefficients / ranges, errors / ranges, sets)


def _independent(information: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Which terms add something to those before them. `sizes` sets the scale of rounding."""
    used = np.zeros(len(sizes), bool)
    for term, size in enumerate(sizes):
        if (left := information[term, term]) > _ALIASED * size:
            used[term] = True
            information = information - np.outer(information[term], information[term] / left)
    return used
