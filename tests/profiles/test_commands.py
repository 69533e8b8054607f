"""Broken and leaking columns, as the commands report them."""

import pytest

from tests.profiles.tables import clicks


@pytest.fixture
def model(cli):
    """A model of a sound night. Beside it are the next night, and that night with a column gone null."""
    columns = ["click", "country", "mobile", "site", "price"]
    clicks()[columns].to_csv("first.csv", index=False)
    clicks(1)[columns].to_csv("sound.csv", index=False)
    clicks(1)[columns].assign(site=None).to_csv("broken.csv", index=False)
    assert "warning" not in cli("train", "first.csv", "--label", "click", "-f", "m").err
    return "m"


@pytest.mark.parametrize("command", [("train", "-f", "next"), ("evaluate",)], ids=lambda command: command[0])
def test_a_broken_column_is_named_and_can_fail_a_gate(cli, model, command):
    assert "warning" not in cli(*command, "sound.csv", "-i", model, "--require", "broken_columns==0").err
    result = cli(*command, "broken.csv", "-i", model, "--json")
    assert result.err.count("warning: the column 'site' has gone missing") == 1
    assert result.json["columns"]["site"]["missing"] == 1
    for gate in ("broken_columns==0", "columns.*.missing<0.5", "columns.site.drift<0.5"):
        cli(*command, "broken.csv", "-i", model, "--require", gate, code=1)


def test_predict_names_a_broken_column_and_still_predicts(cli, model):
    assert "warning" not in cli("predict", "sound.csv", "-i", model).err
    result = cli("predict", "broken.csv", "-i", model)
    assert result.err.count("warning: the column 'site' has gone missing") == 1
    assert len(result.numbers) == 2000


def test_training_names_a_leak(cli):
    rows = clicks()[["click", "country", "price"]]
    rows.assign(spend=rows.click * rows.price).to_csv("rows.csv", index=False)
    train = ("train", "rows.csv", "--label", "click", "-f", "m", "--require", "leaking_columns==0")
    assert "warning: the column 'spend' gives the label away" in cli(*train, code=1).err
    assert "warning" not in cli(*train, "--drop", "spend").err


def test_model_info_has_the_profile(cli, model):
    profile = cli("model", "info", model, "--json").json["profile"]
    assert profile["mobile"] == {"missing": 0, "booleans": 1}
    assert profile["country"]["sampled_categories"] == 5
