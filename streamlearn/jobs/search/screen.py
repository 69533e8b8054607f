"""Estimates what the cross of each pair of namespaces would add to a model, from that model's errors.

A small table has a cell for each product of two features. Row by row, the cells first forecast the residual from the
rows before, and then learn it. A forecast never sees its own row, so a pair gains nothing by having many cells, and
neither of its namespaces needs an effect of its own.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

import numpy as np

from streamlearn.jobs.search.residuals import Column, Errors
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar

Pair: TypeAlias = tuple[str, str]

# A larger cross would slow every later run down too much.
MOST_ROW_PRODUCTS = 1000
# A cell is pulled towards zero as if by so many rows without an error.
_PRIOR_ROWS = 20.0
_MOST_CELLS = 2**20
# The chance that noise alone gets any pair through.
_FALSE_ALARMS = 0.002
# How many of the best pairs are scored again after each choice.
_SHORTLIST = 64
_AGREEMENT, _ITS_VARIANCE, _CURVATURE = range(3)


class _Table(NamedTuple):
    cells: Array  # for each cell and output, a sum of residuals and a sum of curvatures
    mask: int
    stride: int
    width: int  # the number of outputs

    @inline
    def cell_of(self, first_code: Scalar, second_code: Scalar) -> Scalar:
        return (np.int64(first_code) * self.stride + second_code & self.mask) * 2 * self.width


@inline
def _forecast(table: _Table, first: Column, second: Column, row: Scalar, output: Scalar) -> Scalar:
    forecast = 0.0
    for left in range(first.offsets[row], first.offsets[row + 1]):
        for right in range(second.offsets[row], second.offsets[row + 1]):
            at = table.cell_of(first.codes[left], second.codes[right]) + 2 * output
            weight = table.cells[at] / (table.cells[at + 1] + _PRIOR_ROWS / table.width)
            forecast += weight * first.values[left] * second.values[right]
    return forecast


@inline
def _learn(table: _Table, first: Column, second: Column, row: Scalar, output: Scalar, errors: Errors) -> None:
    residual, curvature = (
        errors.residuals[row * table.width + output],
        errors.curvatures[row * table.width + output],
    )
    for left in range(first.offsets[row], first.offsets[row + 1]):
        for right in range(second.offsets[row], second.offsets[row + 1]):
            at = table.cell_of(first.codes[left], second.codes[right]) + 2 * output
            value = first.values[left] * second.values[right]
            table.cells[at] += residual * value
            table.cells[at + 1] += curvature * value * value


@kernel
def _run_rows(table: _Table, first: Column, second: Column, errors: Errors, sums: Array, forecasts: Array) -> None:
    """Add up how well the forecasts agree with the residuals. `forecasts` gets them, unless it is empty."""
    for row in range(len(first.offsets) - 1):
        agreement = 0.0
        for output in range(table.width):
            at = row * table.width + output
            forecast = _forecast(table, first, second, row, output)
            _learn(table, first, second, row, output, errors)
            agreement += forecast * errors.residuals[at]
            sums[_CURVATURE] += forecast * forecast * errors.curvatures[at]
            if len(forecasts):
                forecasts[at] = forecast
        sums[_AGREEMENT] += agreement
        sums[_ITS_VARIANCE] += agreement * agreement


class Score(NamedTuple):
    """What a pair's forecasts are worth."""

    # The multiple of them that fits best, and the loss that it saves, to second order.
    scale: float
    gain: float
    # Their agreement with the residuals in standard errors. For a useless pair it is about normal.
    certainty: float


def score(first: Column, second: Column, errors: Errors, forecasts: Array | None = None) -> Score:
    """Score a pair. Any `forecasts`, of the errors' shape, are filled in."""
    # An odd stride spreads the products over a table that is too small to give each its own cell.
    stride, outputs = second.distinct | 1, errors.residuals.shape[1]
    wanted = min(first.distinct * stride, 4 * max(len(first.codes), len(second.codes)), _MOST_CELLS)
    cells = 1 << wanted.bit_length()
    table = _Table(np.zeros(2 * cells * outputs), cells - 1, stride, outputs)
    sums = np.zeros(3)
    _run_rows(table, first, second, errors, sums, np.zeros(0) if forecasts is None else forecasts)
    agreement, variance, curvature = sums.tolist()
    if agreement <= 0 or not curvature:
        return Score(0, 0, 0)
    return Score(agreement / curvature, agreement**2 / curvature / 2, agreement / math.sqrt(variance))


def best_pairs(
    pairs: Sequence[Pair], columns: Mapping[str, Column], errors: Errors, most: int, threads: int
) -> list[Pair]:
    """The pairs that clearly help, the best first. Each is judged by the errors that those before it leave."""
    if not pairs:
        return []
    least_certainty = statistics.NormalDist().inv_cdf(1 - _FALSE_ALARMS / len(pairs))
    # A model lags behind each column's own effect as it learns, and any cross of that column would seem to help.
    constant = _constant(len(errors.residuals))
    for name in sorted(columns):
        errors = _left_by(columns[name], constant, errors)

    def score_of(pair: Pair) -> Score:
        first, second = (columns[name] for name in pair)
        return Score(0, 0, 0) if _is_too_large(first, second) else score(first, second, errors)

    chosen: list[Pair] = []
    with ThreadPoolExecutor(threads, "streamlearn-screen") as pool:
        while len(chosen) < most:
            scores = dict(zip(pairs, pool.map(score_of, pairs), strict=True))
            clear = [pair for pair in pairs if scores[pair].certainty >= least_certainty]
            if not clear:
                break
            best, *pairs = sorted(clear, key=lambda pair: -scores[pair].gain)[:_SHORTLIST]
            chosen.append(best)
            errors = _left_by(columns[best[0]], columns[best[1]], errors)
    return chosen


def _left_by(first: Column, second: Column, errors: Errors) -> Errors:
    """The errors that a pair's forecasts don't explain."""
    forecasts = np.empty_like(errors.residuals)
    scale = score(first, second, errors, forecasts).scale
    return errors._replace(residuals=errors.residuals - scale * forecasts * errors.curvatures)


def _constant(rows: int) -> Column:
    return Column(np.arange(rows + 1, dtype=np.int32), np.zeros(rows, np.int32), np.ones(rows, np.float32), 1)


def _is_too_large(first: Column, second: Column) -> bool:
    products = np.diff(first.offsets).astype(np.int64) @ np.diff(second.offsets)
    return bool(products > MOST_ROW_PRODUCTS * (len(first.offsets) - 1))
