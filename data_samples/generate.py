"""Writes the samples in this folder: made-up ad impressions, in which some users like some topics, and shapes."""

import csv
import math
import random
from pathlib import Path

FOLDER = Path(__file__).parent
COUNTRIES = {"de": -0.3, "fr": 0.0, "jp": 0.5, "us": 0.2, "br": -0.5}
DEVICES = {"phone": 0.4, "tablet": 0.0, "desktop": -0.4}
TOPICS = {"travel": 0.2, "games": 0.0, "shoes": -0.3, "loans": -1.0}
AFFINITY = {("phone", "games"): 1.5, ("desktop", "loans"): 1.8, ("desktop", "games"): -1.0, ("tablet", "travel"): 1.0}

# The area and the perimeter of each shape in a box of side 1, and the usual ratio of its height to its width.
SHAPES = {
    "circle": (0.785, 3.14, 1.0),
    "square": (1.0, 4.0, 1.0),
    "triangle": (0.5, 3.24, 0.9),
    "star": (0.33, 3.8, 0.95),
}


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


def shapes(count: int, seed: int) -> list[dict[str, object]]:
    """Noisy measurements of shapes in pictures."""
    rng = random.Random(seed)
    rows: list[dict[str, object]] = []
    for number in range(count):
        shape = rng.choice(list(SHAPES))
        fill, outline, aspect = SHAPES[shape]
        width = rng.gauss(40, 3)
        height = width * rng.gauss(aspect, 0.05)
        sizes = {"width": width, "height": height, "area": fill * width * height * rng.gauss(1, 0.08)}
        sizes["perimeter"] = outline * (width + height) / 2 * rng.gauss(1, 0.05)
        sizes["brightness"] = rng.gauss(100 + 40 * fill, 20)
        rows.append({"id": f"s{number:03}", "shape": shape} | {name: round(size, 1) for name, size in sizes.items()})
    return rows


def main() -> None:
    features = "|user country={country} device={device} visits:{visits} |ad topic={topic} position={position}\n"
    train, new = impressions(2000, seed=1), impressions(5, seed=2)
    (FOLDER / "train.vw").write_text("".join(("{click} " + features).format(**row) for row in train))
    (FOLDER / "new.vw").write_text("".join(("'{id} " + features).format(**row) for row in new))
    for name, rows in (("train", train), ("new", new), ("shapes", shapes(400, seed=3))):
        with (FOLDER / f"{name}.csv").open("w", newline="") as file:
            columns = [column for column in rows[0] if name == "train" or column != "click"]
            writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
