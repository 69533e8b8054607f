"""Seeded damage. STREAMLEARN_FUZZ=N runs N times as many cases as the quick default."""

import os
import random

SCALE = int(os.environ.get("STREAMLEARN_FUZZ", "1"))
_PIECES = [*(bytes([byte]) for byte in b" \t\r\n|:,;\"'#-.e09\0\x01\xff"), b"nan", b"1e999", b"\xef\xbb\xbf", b"9" * 40]


def seeds(count):
    return map(random.Random, range(count * SCALE))


def damaged(content, rng):
    """With a few bytes changed, dropped, added or repeated."""
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, size = rng.randrange(len(content) + 1), rng.choice([0, 1, 1, 1, 4, 30])
        repeated = content[at : at + size] * rng.choice([2, 300])
        content[at : at + size] = rng.choice(
            [rng.choice(_PIECES), rng.choice(_PIECES), rng.randbytes(size), repeated, b""]
        )
    return bytes(content)
