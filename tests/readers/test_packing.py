import numpy as np
import pytest

from streamlearn.readers.packing import pack, unpack


@pytest.mark.parametrize("groups", [1, 127, 128, 5000])
@pytest.mark.parametrize("share_with_values", [0, 0.3, 1])
def test_features_come_back_bit_for_bit(groups, share_with_values):
    random = np.random.default_rng(groups)
    namespaces = random.choice(np.append(random.integers(2**32, size=groups - 1), 0), 20_000).astype(np.uint32)
    values = np.where(random.random(20_000) < share_with_values, random.normal(size=20_000), 1).astype(np.float32)
    values[:3] = -0.0, np.nan, 1e-45

    found = np.empty_like(values), np.empty_like(namespaces)
    unpack(pack(values, namespaces), *found)
    assert found[0].tobytes() == values.tobytes()
    assert found[1].tobytes() == namespaces.tobytes()


def test_a_cache_of_ids_is_smaller_than_their_text(cli, tmp_path):
    ids = np.random.default_rng(0).integers(2**32, size=(3000, 20))
    lines = [f"{row[0] % 2} |c " + " ".join(f"c{each:08x}" for each in row) for row in ids]
    (tmp_path / "rows.vw").write_text("\n".join(lines))
    cli("train", "rows.vw", "--cache", "cache", "-f", "model")
    assert (tmp_path / "cache").stat().st_size < 0.75 * (tmp_path / "rows.vw").stat().st_size
