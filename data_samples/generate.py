"""Writes the samples in this folder: made-up ad impressions, in which some users like some topics."""

import csv
import math
import random
from pathlib import Path

FOLDER = Path(__file__).parent
COUNTRIES = {"de": -0.3, "fr": 0.0, "jp": 0.5, "us": 0.2, "br": -0.5}
DEVICES = {"phone": 0.4, "tablet": 0.0, "desktop": -0.4}
TOPICS = {"travel": 0.2, "games": 0.0, "shoes": -0.3, "loans": -1.0}
AFFINITY = {("phone", "games"): 1.5, ("desktop", "loans"): 1.8, ("desktop", "games"): -1.0, ("tablet", "travel"): 1.0}


def impressions(count: int, seed: int) -> list[dict[str, object]]:
    rng = random.Random(seed)
    rows: list[dict[str, object]] = []
    for number in range(count):
        country, device, topic = (rng.choice(list(effects)) for effects in (COUNTRIES, DEVICES, TOPICS))
        visits, position = int(rng.lognormvariate(1, 1)), rng.randint(1, 5)
        logit = -1 + COUNTRIES[country] + DEVICES[device] + TOPICS[topic] + AFFINITY.get((device, topic), 0)
        click = rng.random() < 1 / (1 + math.exp(-logit - 0.3 * math.log1p(visits) + 0.3 * position))
        row = {"id": f"{seed}-{number:04}", "click": int(click), "country": country, "device": device}
        rows.append(row | {"visits": visits, "topic": topic, "position": position})
    return rows


def main() -> None:
    features = "|user country={country} device={device} visits:{visits} |ad topic={topic} position={position}\n"
    train, new = impressions(2000, seed=1), impressions(5, seed=2)
    (FOLDER / "train.vw").write_text("".join(("{click} " + features).format(**row) for row in train))
    (FOLDER / "new.vw").write_text("".join(("'{id} " + features).format(**row) for row in new))
    for name, rows in (("train", train), ("new", new)):
        with (FOLDER / f"{name}.csv").open("w", newline="") as file:
            columns = [column for column in rows[0] if name == "train" or column != "click"]
            writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
