"""Generated logs, and the profiles and watches of tables."""

import numpy as np
import pandas as pd

from streamlearn.labels.target import Target
from streamlearn.profiles.profile import Profile
from streamlearn.profiles.watch import Watch
from streamlearn.settings.input import Reading
from tests.support import files, recipe, write

RULES = ("fine", "hashed", "mixed")


def clicks(night=0, rows=2000):
    """A night's sound rows, with every kind of column that changes from night to night."""
    rng = np.random.default_rng(night)
    serial = night * rows + np.arange(rows)
    seconds = 1_700_000_000 + night * 86400 + np.arange(rows) * 86400 // rows
    country = rng.choice(["us", "de", "fr", "br", "jp"], rows, p=[0.4, 0.2, 0.2, 0.1, 0.1])
    mobile = rng.random(rows) < 0.5
    return pd.DataFrame(
        {
            "click": (rng.random(rows) < np.where(mobile, 0.3, 0.1)).astype(int),
            "n": serial,
            "request": [f"r{each}" for each in serial],
            "stamp": seconds,
            "at": pd.to_datetime(seconds, unit="s").astype(str),
            "dt": f"night-{night}",
            "slot": [f"h{each // 3600}" for each in seconds],
            "total": serial * 37 + 5,
            "session": [f"s{each // 12}" for each in serial],
            "user": [f"u{each}" for each in rng.zipf(1.2, rows) % 10**6],
            "country": country,
            "state": np.where(country == "us", rng.choice(["ca", "ny", "tx"], rows), None),
            "mobile": mobile,
            "site": [f"s{each}" for each in rng.integers(40, size=rows)],
            "ad": 1000 + 7 * rng.integers(30, size=rows),
            "price": rng.lognormal(3, 1, rows).round(2),
            "age": rng.integers(18, 80, rows),
            "warmth": (15 * np.sin(night / 2) + rng.normal(5, 3, rows)).round(1),
        }
    )


def saved(rows):
    """The file of a frame, or of VW lines."""
    if isinstance(rows, list):
        return write("rows.vw", rows)
    rows.to_csv("rows.csv", index=False)
    return "rows.csv"


def layout_of(rows, cells="fine", **settings):
    source = files(saved(rows))
    labelled = {} if isinstance(rows, list) else {"label": "click"}
    layout = recipe(**labelled | settings).blank_layout(source)
    return source.completed(layout.with_schema(layout.schema.replace(cells=cells)), Reading())


def read(rows, layout, **reading):
    return files(saved(rows)).batches(layout, Target.ANY, Reading(**reading))


def profile_of(rows, layout, before=None, **reading):
    profile = before.copy() if before else Profile()
    for batch in read(rows, layout, **reading):
        profile.add(batch, layout)
    return profile


def watch_of(rows, layout, profile=None, **reading):
    watch = Watch(profile or Profile(), layout, finds_leaks=True)
    for batch in read(rows, layout, **reading):
        watch.add(batch)
    return watch


def compared(past, rows, cells="fine", **settings):
    """The watch of some rows, against the profile of others."""
    layout = layout_of(past, cells, **settings)
    return watch_of(rows, layout, profile_of(past, layout))


def problems(watch):
    return {name: each["problem"] for name, each in watch.figures()["columns"].items() if each["broken"]}
