"""A run never destroys what was there, and its outputs keep their owner and their privacy."""

import errno
import fcntl
import gzip
import os
import stat
from pathlib import Path

import pandas as pd
import pytest

from tests.support import STORED, click_lines, process, spawn, write

LINES = click_lines(300)
TABLE = pd.DataFrame({"name": list("abcdef"), "weight": range(6), "y": [0, 1] * 3})
LEARNERS = ["train", "tune --try l=0.1,0.5", "nb", "discriminant --gamma 0.5", "knn", "pca"]
DATA = {
    "day.vw": LINES,
    "tagged": "0.500000 r1|a x\n",
    "day.libsvm": "1 3:1\n",
    "pairs": "1 3:1 4:0.5\n",
    "day.csv": TABLE.to_csv(index=False),
    "scored.csv": TABLE.assign(prediction=0.5).to_csv(index=False),
    "day.tsv": "1\t2\tx\n",
    "day.parquet": TABLE.to_parquet(),
    "packed": gzip.compress("".join(LINES).encode()),
    "events": '{"y": 1}\n',
}


@pytest.fixture
def model(cli):
    cli("train", write("rows.vw", LINES), "-f", "model")
    return "model"


def rows_of(cli, path):
    return cli("model", "info", path, "--json").json["rows"]


def hidden_files():
    return sorted(map(str, Path().rglob(".*")))


@pytest.mark.parametrize(
    "command",
    [
        *(f"{name} rows.vw -f" for name in LEARNERS),
        "model merge model -f",
        "train rows.vw --checkpoint",
        "train rows.vw --cache",
        "train rows.vw -p",
        "predict rows.vw -i model -p",
        "tsne rows.vw -p",
        "evaluate rows.vw -i model --report",
        "model export model -o",
    ],
)
def test_no_output_replaces_a_data_file(cli, model, command):
    for name, content in DATA.items():
        before = Path(write(name, content)).read_bytes()
        cli(*command.split(), name, code=2)
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("command", ["predict rows.vw -i model -p", "model export model -o"])
def test_results_do_not_replace_another_model(cli, model, command):
    assert "would overwrite" in cli(*command.split(), write("other", STORED[0].read_bytes()), code=2).err


@pytest.mark.parametrize("name", ["out", "out.csv", "out.tsv", "out.parquet"])
def test_earlier_results_are_replaced(cli, name):
    rows = write("t.csv", ["id,y,x,z\n", *(f'a|{n},"Kind, {n % 3}",{n % 3},{n}\n' for n in range(30))])
    for command in ("nb", "pca"):
        cli(command, rows, "--label", "y", "--tag", "id", "-f", "model")
        for options in ([], [], *[["--probabilities"]] * 2 * (command == "nb")):
            cli("predict", rows, "-i", "model", "-p", command + name, *options)
        for _ in range(2):
            cli("model", "export", "model", "-o", f"export-{name}")


@pytest.mark.parametrize("name", ["é" * 127, "x" * 255, "a[1]*?.model", "-", " "])
def test_any_legal_name(cli, model, name):
    path = f"./{name}"
    for _ in range(2):
        cli("train", "rows.vw", "-f", path)
    assert Path(path).read_bytes() == Path(model).read_bytes()
    assert not hidden_files()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("option", ["-f", "-p", "--checkpoint"])
def test_owner_and_mode_stay(cli, model, option):
    os.chown(write("out", ""), 1234, 4321)
    Path("out").chmod(0o640)
    cli("train", "rows.vw", option, "out")
    status = Path("out").stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 4321, 0o640)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_group_that_cannot_be_kept_gains_nothing(cli, model, monkeypatch):
    os.chown(model, -1, 4321)
    Path(model).chmod(0o664)
    monkeypatch.setattr(os, "chown", refusing(errno.EPERM))
    cli("train", "rows.vw", "-f", model)
    assert stat.S_IMODE(Path(model).stat().st_mode) == 0o644


def refusing(number):
    def refuse(*arguments, **options):
        raise OSError(number, os.strerror(number))

    return refuse


def test_a_draft_is_private_and_a_living_one_is_left_alone(cli, model):
    Path(write("scores", "")).chmod(0o600)
    with spawn("predict", "-i", model, "-p", "scores") as child:
        child.stdin.write("".join(LINES * 100).encode())
        child.stdin.flush()
        child.stderr.readline()
        [draft] = hidden_files()
        assert stat.S_IMODE(Path(draft).stat().st_mode) == 0o600
        cli("predict", "rows.vw", "-i", model, "-p", "scores")
        child.stdin.close()
        assert child.wait(60) == 0
    assert len(Path("scores").read_text().splitlines()) == 100 * len(LINES)


@pytest.mark.parametrize("option", ["-f", "-p", "--checkpoint", "--cache"])
def test_a_later_run_removes_dead_drafts(cli, model, option):
    for _ in range(2):
        write(".out.0123abcd.tmp", "left by a killed run")
        cli("train", "rows.vw", option, "out", *["--resume"] * (option == "--checkpoint"))
        assert not hidden_files()


def test_the_folder_is_synced_after_the_rename(cli, model, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, Path("new").exists())))
    cli("train", "rows.vw", "-f", "new")
    assert synced == [(Path("new").stat().st_ino, False), (Path().stat().st_ino, True)]


def test_a_refused_rename_keeps_the_result(cli, model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refusing(errno.EBUSY))
        error = cli("train", "rows.vw", "-i", model, "--relearn", "-f", model, code=1).err
    [kept] = Path().glob("*.unsaved")
    assert kept.name in error
    cli("train", "rows.vw", "-f", model)
    assert (rows_of(cli, kept), rows_of(cli, model)) == (600, 300)


def test_a_lock_on_the_folder_does_not_block_saving(cli, model):
    folder = os.open(".", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    cli("train", "rows.vw", "-i", model, "--relearn", "-f", model)
    os.close(folder)
    assert rows_of(cli, model) == 600


@pytest.mark.parametrize("command", ["train", "nb", "knn"])
@pytest.mark.parametrize("option", ["-f", "--checkpoint"])
def test_of_two_overlapping_runs_the_later_keeps_its_result_apart(cli, command, option):
    cli(command, write("rows.vw", LINES), "-f", "live")
    os.mkfifo("slow")
    with spawn(command, "slow", "-i", "live", option, "./live") as first:
        # Opening the pipe waits until that run has loaded the model.
        with open("slow", "w") as pipe:
            cli(command, "rows.vw", "-i", "live", "--relearn", "-f", "live")
            pipe.writelines(LINES[:50])
        assert first.wait(60) == 1
    [kept] = Path().glob("*.unsaved")
    assert (rows_of(cli, "live"), rows_of(cli, kept)) == (600, 350)


@pytest.mark.parametrize("command", ["train", "nb", "pca"])
@pytest.mark.parametrize("start", [[], ["-i", "live", "--relearn"]])
def test_an_old_job_does_not_roll_the_live_model_back(cli, command, start):
    cli(command, write("rows.vw", LINES), "-f", "live")
    job = [command, "rows.vw", *start, "-f", "live", "--checkpoint", "ck", "--resume"]
    cli(*job)
    cli(*job)
    cli(command, "rows.vw", "-i", "live", "--relearn", "-f", "live")
    latest = Path("live").read_bytes()
    assert "has changed since" in cli(*job, code=1).err
    assert Path("live").read_bytes() == latest
    assert sorted(map(str, Path().iterdir())) == ["ck", "live", "rows.vw"]


@pytest.mark.parametrize("command", ["train", "nb", "discriminant --gamma 0.5", "knn", "pca"])
def test_a_checkpoint_is_resumed_or_continued_but_never_restarted(cli, command):
    job = [*command.split(), write("rows.vw", LINES), "--checkpoint", "ck"]
    cli(*job)
    assert "--resume" in cli(*job, code=2).err
    cli(*job, "-i", "ck", "--relearn")
    assert rows_of(cli, "ck") == 600


@pytest.mark.parametrize("rows", ["", "|a x\n", "".join(sorted(LINES * 5)), "1 |a x\noops\n"], ids=range(4))
@pytest.mark.parametrize("command", LEARNERS[:2])
def test_a_failed_run_keeps_the_cache(cli, command, rows):
    cli("train", write("rows.vw", LINES), "--cache", "cache")
    before = Path("cache").read_bytes()
    cli(*command.split(), write("other.vw", rows), "--cache", "cache", code=1)
    assert Path("cache").read_bytes() == before


@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_a_link_to_stdout_is_stdout(cli, model, target):
    Path("first").symlink_to(target)
    Path("second").symlink_to("first")
    assert cli("predict", "rows.vw", "-i", model, "-p", "second").out == cli("predict", "rows.vw", "-i", model).out
    assert "stdout" in cli("train", "rows.vw", "-p", "second", "--json", code=2).err


@pytest.mark.parametrize(("closed", "code"), [(0, 1), (1, 1), (2, 0)])
def test_a_closed_descriptor_is_not_taken_by_another_file(cli, model, closed, code):
    arguments = ["train", "rows.vw" if closed else "-", "-f", "new", "-p", "-"]
    assert process(*arguments, preexec_fn=lambda: os.close(closed)).code == code
    assert Path("new").read_bytes() == Path(model).read_bytes() if code == 0 else not Path("new").exists()


@pytest.mark.parametrize("command", ["knn", "nb"])
@pytest.mark.parametrize("replacement", [b"", b"\0" * 10**6], ids=["smaller", "larger"])
def test_a_running_predict_keeps_the_model_that_it_opened(cli, command, replacement):
    cli(command, write("rows.vw", LINES), "-f", "live")
    expected = cli("predict", "rows.vw", "-i", "live").out
    os.mkfifo("slow")
    with spawn("predict", "slow", "-i", "live") as child:
        with open("slow", "w") as pipe:
            write("live", replacement)
            pipe.writelines(LINES)
        assert child.communicate(timeout=60)[0].decode() == expected


def test_a_model_too_large_for_memory_is_mapped_from_a_copy(cli, monkeypatch):
    cli("knn", write("rows.vw", LINES), "-f", "live")
    expected = cli("predict", "rows.vw", "-i", "live").out
    monkeypatch.setattr("streamlearn.pipeline.model_file.usable_bytes", lambda: 1000)
    assert cli("predict", "rows.vw", "-i", "live").out == expected
