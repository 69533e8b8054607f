"""Days of a click log whose true probabilities are known."""

from pathlib import Path

import numpy as np
import pandas as pd


def day(number, rows=4000):
    world, rng = np.random.default_rng(7), np.random.default_rng(100 + number)
    site, ad, device = (rng.integers(size, size=rows) for size in (30, 20, 3))
    logits = -1 + 1.2 * world.normal(size=30)[site] + world.normal(size=20)[ad] + 0.5 * device
    return pd.DataFrame(
        {
            "click": (rng.random(rows) < 1 / (1 + np.exp(-logits))).astype(int),
            "site": np.char.add("s", site.astype(str)),
            "ad": np.char.add("a", ad.astype(str)),
            "device": np.array(["phone", "tablet", "desktop"])[device],
            "bid": rng.lognormal(size=rows).round(3),
        }
    )


def poisoned(frame):
    return frame.assign(click=np.random.default_rng(0).permutation(frame["click"]))


def put(frame, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path) if path.endswith(".parquet") else frame.to_csv(path, index=False)
    return path


def in_lake(frame, number, ending="csv"):
    return put(frame, f"lake/dt=2024-03-{number:02}/part-0.{ending}")
