"""The ways in which a column can break. Each check marks the cells of a run that its past would hardly have given."""

import re
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from streamlearn.native.primitives import Array
from streamlearn.profiles.codes import CATEGORY, FORM_NAMES, MISSING, MISSING_CODE, NUMBER, ZERO_CODE
from streamlearn.profiles.sample import Sample

# A check needs this many cells of the past, of the kind that it looks at.
_LEAST_CELLS = 50
_RARE = 0.02
# A slice by a value too rare to have been sampled is taken to have fewer rows than this.
RARE_SLICE_ROWS = 5000
# A change of units moves most numbers further than this factor from the old median.
_SCALE = 20
# A clock that can read 0 has no more values than this.
_MOST_CLOCK_VALUES = 61
_TIME_NAME = re.compile(
    r"(?<![a-z])(dt|ds|ts|hr|dow|wk|yr|season|quarter|period|epoch|partition|batch|run|version|build|release)(?![a-z])"
    r"|(?<!candi)date|(?<!to)(?<!holi)day|hour|minute|month|time|week|year"
    r"|(session|request|query|search|visit|auction|order|^q)_?(id|key)?$"
)


class Symptom(NamedTuple):
    """What is wrong with a run's `cells` where at least the share `threshold` of them is `strange`."""

    cells: Sample
    strange: Array
    threshold: float
    # The share of the past's rows that were strange too.
    before: float
    # The words for it, given the cells of the periods in which it shows, and the share of them that is strange.
    describe: Callable[[Sample, float], str]
    # The rows over which it has to last, if more than for any other.
    least_rows: int = 0
    # Whether a filter on the column would look the same, but for its effect on the other columns.
    may_be_filter: bool = False


def symptoms(name: str, past: Sample, run: Sample) -> Iterator[Symptom]:
    """What might be wrong with a column, with the plainest explanation first."""
    yield from _gone_missing(past, run)
    yield from _retyped(past, run)
    yield from _rescaled(past, run)
    if not is_clock(name) or (past.form_shares[NUMBER] > 0.5 and len(past.starts) > _MOST_CLOCK_VALUES):
        yield from _stuck(past, run)
    if not is_clock(name):
        yield from _rekeyed(past, run, CATEGORY)
        yield from _rekeyed(past, run, NUMBER)


def is_clock(name: str) -> bool:
    """Whether a column's name says that new values come with time. Shuffled rows would not show that.

    >>> is_clock("dt"), is_clock("event_date"), is_clock("session_id"), is_clock("width")
    (True, True, True, False)
    """
    return bool(_TIME_NAME.search(name.lower()))


def turnover(past: Sample) -> float:
    """The share of the latest values that the older half of the past lacks. It is high for ids, dates and counters."""
    older = past.only(past.periods < past.periods.min(initial=past.period_count) + max(past.period_count // 3, 1))
    latest = past.only(past.is_latest)
    return max(latest.share(~older.holds(latest.codes)), past.novelty())


def _has_become_usual(past: Sample, strange: Array) -> bool:
    """Whether the model has lately learned such cells, so that the change is a lasting one."""
    return float(strange[past.is_latest].mean()) >= (1 + past.share(strange)) / 2


def _gone_missing(past: Sample, run: Sample) -> Iterator[Symptom]:
    before = float(past.form_shares[MISSING])
    if past.filled.sum() < _LEAST_CELLS or before > 0.9 or run.filled.all() or _has_become_usual(past, ~past.filled):
        return

    def describe(_: Sample, share: float) -> str:
        return f"has gone missing: it is empty in {share:.0%} of the rows, against {before:.0%} before"

    threshold = 0.5 if before <= _RARE else 1 - (1 - before) / 50
    yield Symptom(run, ~run.filled, threshold, before, describe)


def _retyped(past: Sample, run: Sample) -> Iterator[Symptom]:
    is_rare = past.form_shares <= (1 - past.form_shares[MISSING]) / 4
    is_rare[MISSING] = False
    if not run.form_shares[is_rare].any():
        return
    old, new = past.values, run.values
    usual = int(old.form_shares.argmax())
    # Long ids are numbers or categories by chance, and those that never recur teach nothing either way.
    if len(old) < _LEAST_CELLS or (usual == CATEGORY and old.novelty() > 0.9):
        return
    if _has_become_usual(old, is_rare[old.forms]):
        return

    def describe(cells: Sample, share: float) -> str:
        was = FORM_NAMES[usual]
        now = FORM_NAMES[int((cells.form_shares * is_rare).argmax())]
        return f"has changed type: it held {was}, and {share:.0%} of its values are now {now}"

    # Of a column that held nothing else, half is enough: "1.5 kg" beside a plain "0".
    before = past.share(is_rare[past.forms])
    if not before:
        yield Symptom(new, is_rare[new.forms], 0.5, before, describe)
    elif new.share(old.holds(new.codes)) < 0.5 or before <= _RARE:
        yield Symptom(new, is_rare[new.forms], 0.95, before, describe)


def _sizes(sample: Sample) -> Sample:
    """The numbers other than 0, which no change of units moves."""
    return sample.only((sample.forms == NUMBER) & (sample.codes != ZERO_CODE))


def _median_size(numbers: Sample) -> float:
    return float(np.median(abs(numbers.numbers)))


def _rescaled(past: Sample, run: Sample) -> Iterator[Symptom]:
    if not past.form_shares[NUMBER] or not run.form_shares[NUMBER]:
        return
    old, new = _sizes(past), _sizes(run)
    if len(old) < _LEAST_CELLS:
        return
    old_sizes = abs(old.numbers)
    new_sizes = abs(new.numbers)
    median = _median_size(old)
    is_beyond = (new_sizes < old_sizes.min()) | (new_sizes > old_sizes.max())
    if not (new.counts(is_beyond) > 0.05 * new.counts()).any() or _is_serial(old):
        return
    counts = old.counts()
    # The mean logarithm of each period shows a counter, and a change of units that has been learned.
    levels = np.bincount(old.periods, np.log(old_sizes), old.period_count)[counts >= 8] / counts[counts >= 8]
    if not len(levels) or np.ptp(levels) > np.log(4):
        return

    def describe(cells: Sample, _: float) -> str:
        return f"has changed scale: its typical size is {_median_size(cells):.4g}, against {median:.4g} before"

    for was_far, is_far in (
        (old_sizes > median * _SCALE, new_sizes > median * _SCALE),
        (old_sizes < median / _SCALE, new_sizes < median / _SCALE),
    ):
        # A long tail has far numbers of its own, but few beyond those sampled.
        if (is_far & is_beyond).sum() > 0.1 * is_far.sum() and old.share(was_far) < 0.25:
            yield Symptom(new, is_far, 0.6, old.share(was_far) * old.rows / past.rows, describe)


def _is_whole(numbers: Sample) -> bool:
    return bool((np.rint(numbers.numbers) == numbers.numbers).all())


def _is_serial(numbers: Sample) -> bool:
    """Whether the numbers look like those of the rows themselves, in any order."""
    is_dense = np.ptp(numbers.numbers) <= 20 * numbers.rows
    return bool(len(numbers.starts) >= 0.995 * len(numbers) and is_dense and _is_whole(numbers))


def _stuck(past: Sample, run: Sample) -> Iterator[Symptom]:
    """One value in every row. A usual value would only mean a slice of the data, so it must look like a default."""
    constants = run.constants[run.constants != MISSING_CODE].tolist()
    if not constants:
        return
    code = statistics.mode(constants)
    is_stuck = run.codes == code
    old = past.values
    before = past.share(past.codes == code)
    if len(old) < _LEAST_CELLS or before > 0.5 or _comes_in_runs(old) or _has_become_usual(past, past.codes == code):
        return
    value, least_rows = "one new value", 0
    if run.forms[is_stuck][0] == NUMBER:
        number = run.numbers[is_stuck][0]
        is_default = number in (0, -1) and (not before or len(old.starts) >= 12)
        if not is_default and not _is_far_outside(old, number):
            return
        value = f"{number:g}"
    elif before or run.forms[is_stuck][0] != CATEGORY:
        return
    elif old.novelty() > _RARE:
        # One user's candidates share an id that the sample is unlikely to hold.
        least_rows = RARE_SLICE_ROWS

    def describe(_: Sample, share: float) -> str:
        return f"is stuck: it holds {value} in {share:.0%} of the rows, against {before:.0%} before"

    # A column with rare categories has others that the sample lacks.
    may_be_filter = before > 0 or (run.forms[is_stuck][0] == CATEGORY and old.novelty() > 0)
    yield Symptom(run, is_stuck, 0.995, before, describe, least_rows, may_be_filter)


def _comes_in_runs(past: Sample) -> bool:
    """Whether some period of the past had mostly one value too."""
    values = np.repeat(np.arange(len(past.starts)), np.diff(past.starts, append=len(past)))
    counts = np.bincount(values * past.period_count + past.periods, minlength=len(past.starts) * past.period_count)
    most = counts.reshape(-1, past.period_count).max(axis=0)
    sizes = past.counts()
    return bool(((most >= 0.98 * sizes) & (sizes >= 16)).any())


def _is_far_outside(past: Sample, numbers: Array) -> Array:
    """Whether numbers lie further from the past's range than the next days, years or versions would."""
    old = past.numbers[past.forms == NUMBER]
    if not len(old):
        return np.zeros_like(numbers, bool)
    margin = max(3 * (old[-1] - old[0]), 0.1 * abs(old[-1]))
    is_far: Array = (numbers < old[0] - margin) | (numbers > old[-1] + margin)
    return is_far


def _rekeyed(past: Sample, run: Sample, form: int) -> Iterator[Symptom]:
    """Values that used to recur, and of which none does. Whole numbers may be ids too."""
    if not past.form_shares[form] or not run.form_shares[form]:
        return
    old, new = past.of_form(form), run.of_form(form)
    # A form that few of the values have, such as ids that happen to be all digits, says little of the column.
    if len(old) < _LEAST_CELLS or len(old) < past.filled.sum() / 4 or len(old.starts) < 2:
        return
    if form == NUMBER and not _is_whole(old):
        return
    is_new = ~old.holds(new.codes)
    # Most columns are sound, and this shows it at little cost.
    if not (new.counts(is_new) > 0.9 * new.counts()).any():
        return
    expected = turnover(old)
    if expected > (0.7 if form == CATEGORY else 0.4):
        return
    if form == NUMBER:
        if _is_measure(old, new.numbers[is_new]):
            return
        is_new &= new.codes != ZERO_CODE
    if len(new.only(is_new).starts) < 2:
        return

    def describe(_: Sample, share: float) -> str:
        return f"has new values: {share:.0%} of them are not in its profile, where {old.novelty():.0%} would be usual"

    # The chance that a value recurs has to fall to a twentieth.
    yield Symptom(new, is_new, 1 - (1 - expected) / 20, old.novelty() * old.rows / past.rows, describe)


def _is_measure(old: Sample, new: Array) -> bool:
    """Whether new numbers could come of a count or a clock that has moved on, and not of other ids."""
    if not len(new) or _is_far_outside(old, new).mean() > 0.5:
        return False
    is_within = (old.numbers[0] < new) & (new < old.numbers[-1])
    return bool(is_within.mean() < 0.5 or len(old.starts) < 10)
