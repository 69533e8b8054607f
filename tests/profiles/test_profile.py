"""What a model keeps of its columns."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest

from streamlearn.features.layout import Header
from streamlearn.profiles.cells import MOST_COLUMNS, CellReader, column_key
from streamlearn.profiles.codes import FORM_NAMES, forms_of, numbers_of
from streamlearn.profiles.profile import Profile
from streamlearn.readers.spool import Spool
from tests.profiles.tables import RULES, clicks, layout_of, problems, profile_of, read, watch_of
from tests.support import click_lines


def stored(profile):
    return {name: array.tobytes() for name, array in profile.arrays().items()}


@pytest.mark.parametrize("cells", RULES)
def test_cells_are_recovered_from_their_features(cells):
    whole = [0, 1, -1, 77, -123456, 2**20]
    texts = [*whole, 2.5, -0.03, "", "abc", "true", "2024-03-05 09:00"]
    table = pd.DataFrame({"click": 1, "x": texts})
    layout = layout_of(table, cells, hash_seed=5)
    reader, rows = CellReader(layout, [], {}), np.arange(len(texts))
    [[codes]] = [reader.read(batch, rows, rows) for batch in read(table, layout)]
    assert [FORM_NAMES[form] for form in forms_of(codes)] == [
        *["numbers"] * 8,
        *["missing", "categories", "booleans", "times"],
    ]
    assert numbers_of(codes)[:6].tolist() == whole
    # The coarse rule keeps only the power of two of a fraction.
    assert numbers_of(codes)[6:8] == pytest.approx([2.5, -0.03], rel=0.42 if cells == "hashed" else 1e-5)


@pytest.mark.parametrize("cells", RULES)
def test_facts_are_those_of_the_rows(cells):
    table = clicks(rows=8000)
    layout = layout_of(table, cells)
    facts = json.loads(json.dumps(profile_of(table, layout).facts(layout), allow_nan=False))
    assert facts.keys() == set(table) - {"click"}
    assert facts["state"]["missing"] == pytest.approx(table.state.isna().mean(), abs=0.04)
    assert facts["age"]["quartiles"] == pytest.approx(table.age.quantile([0.25, 0.5, 0.75]).tolist(), abs=3)
    assert facts["site"]["sampled_categories"] == 40


@pytest.mark.parametrize("kind", ["table", "lines"])
def test_it_depends_only_on_the_learnable_rows(kind):
    if kind == "table":
        rows = clicks(rows=5000)
        padded = pd.concat([rows[:777], rows[:50].assign(click=None), rows[777:]])
    else:
        rows = click_lines(5000)
        rows[3000:] = [line.replace("|ad", "|late x y |ad") for line in rows[3000:]]
        padded = [*rows[:777], *["|other z\n", "1 0 |other z\n"] * 25, *rows[777:]]
    layout = layout_of(rows)
    whole = stored(profile_of(rows, layout))
    assert stored(profile_of(padded, layout, block_bytes=3000)) == whole
    for cut in (1, 128, 1234, 4999):
        first = Profile.restored(profile_of(rows[:cut], layout).arrays())
        assert stored(profile_of(rows[cut:], layout, first)) == whole


def test_a_spool_lacks_only_the_names_of_namespaces():
    lines = click_lines(1000)
    layout, profile = layout_of(lines), Profile()
    with contextlib.ExitStack() as files:
        spool = Spool.temporary(files, "")
        for batch in read(lines, layout):
            spool.add(batch)
        for batch in spool.batches():
            profile.add(batch, layout)
    direct = profile_of(lines, layout)
    assert list(direct.facts(layout)) == ["user", "ad"]
    assert [name[:2] for name in profile.facts(layout)] == ["u#", "a#"]
    profile.names |= direct.names
    assert stored(profile) == stored(direct)


def test_a_copy_goes_on_by_itself():
    layout = layout_of(clicks())
    profile = profile_of(clicks(), layout)
    before = stored(profile)
    assert stored(profile.copy()) == before
    assert profile_of(clicks(1), layout, profile).rows == 4000
    assert stored(profile) == before


def test_merged_parts_count_by_their_rows():
    layout = layout_of(clicks())
    parts = [profile_of(clicks(0, 3000), layout), Profile(), profile_of(clicks(1, 1000).assign(site=None), layout)]
    # Each of these ends just after a period has begun.
    parts += [profile_of(clicks(2, 129), layout)] * 12
    merged = Profile.restored(Profile.merged(parts).arrays())
    assert merged.rows == 4000 + 12 * 129
    assert merged.facts(layout)["site"]["missing"] == pytest.approx(1000 / merged.rows, abs=0.02)


def test_an_adopted_column_is_judged_by_the_rows_that_had_it():
    old = layout_of(clicks().drop(columns="age"))
    new = old.adopting(Header("", list(clicks())))
    profile = profile_of(clicks(1, 1000), new, profile_of(clicks(0, 6000).drop(columns="age"), old))
    assert profile.facts(new)["age"]["missing"] == 0
    assert list(problems(watch_of(clicks(2).assign(age=None), new, profile))) == ["age"]


def test_its_size_is_bounded():
    wide = pd.DataFrame(np.ones((3, MOST_COLUMNS + 5), int)).add_prefix("c").assign(click=1)
    assert len(profile_of(wide, layout_of(wide)).keys) == MOST_COLUMNS
    lines = ["1 " + " ".join(f"|n{each} x" for each in range(MOST_COLUMNS + 5)) + "\n"]
    assert len(profile_of(lines, layout_of(lines)).keys) == MOST_COLUMNS
    long = pd.DataFrame({"click": 1, "x": np.arange(100_000)})
    profile = profile_of(long, layout_of(long))
    assert profile.keys == [column_key("x")]
    assert sum(map(len, stored(profile).values())) < 5500


def test_damaged_arrays_are_refused_or_harmless():
    table = clicks(rows=700)[["click", "site", "price"]]
    layout, rng = layout_of(table), np.random.default_rng(0)
    sound, refused = profile_of(table, layout).arrays(), 0
    for name in list(sound) * 25:
        array = sound[name].copy()
        array.view(np.uint8)[rng.integers(array.nbytes)] = rng.choice([0, 1, 127, 255])
        try:
            profile = Profile.restored(sound | {name: array[: len(array) - (rng.random() < 0.1)]})
        except ValueError:
            refused += 1
            continue
        json.dumps([profile.facts(layout), watch_of(table, layout, profile).figures()], allow_nan=False)
        Profile.restored(profile_of(table, layout, profile).arrays())
    assert refused > 25
