"""Jobs on a real scheduler with two worker processes, against the same jobs in one process."""

import asyncio
import functools
import gzip
import os
import re
import signal
import socket
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from streamlearn.build import build_id
from streamlearn.cluster import connection, job, replica, shares
from streamlearn.models.gradient.changes import GradientChanges
from streamlearn.pipeline.storage import load
from tests.support import ROOT, click_lines, learned_content, write

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
SHAPES = ROOT / "data_samples" / "shapes.csv"
LINES = click_lines(3000)


def warnings_of(result):
    return re.findall(r"^(?:warning|error): .*", result.err, re.MULTILINE)


def parts(folder):
    return [path.read_text() for path in sorted(Path(folder).iterdir())]


def assert_same_figures(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = list(ours.values()), [theirs[key] for key in ours]
    if isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same_figures(*pair)
    else:
        assert ours == (pytest.approx(theirs, rel=1e-9) if isinstance(theirs, float) else theirs)


@pytest.mark.parametrize(
    "command", [("nb", "--kind", "gaussian"), ("discriminant", "--kind", "qda"), ("pca",)], ids=lambda each: each[0]
)
def test_one_pass_models_merge_exactly(cli, on, monkeypatch, command):
    monkeypatch.setattr(job, "LEAST_SHARE_BYTES", 4000)

    arguments = [*command, SHAPES, "--label", "shape", "--tag", "id", "--json"]
    assert_same_figures(cli(*arguments, "-f", "many", *on).json, cli(*arguments, "-f", "one").json)
    for name in ("one", "many"):
        cli("predict", SHAPES, "-i", name, "-p", f"{name}.csv", *["--probabilities"] * (command[0] != "pca"))
    one, many = (pa.csv.read_csv(f"{name}.csv").to_pydict() for name in ("one", "many"))
    assert list(one) == list(many)
    for name, column in one.items():
        assert many[name] == pytest.approx(column, abs=1e-6)


def test_counts_and_names_from_mixed_parts(cli, on):
    write("in/0.vw", LINES[:10])
    write("in/1.vw", [])
    write("in/2.vw.gz", gzip.compress("".join(LINES[10:1500]).encode()))
    write("in/3.vw", LINES[1500:])
    write("in/_SUCCESS", [])
    assert cli("nb", "in", "--names", "-f", "many", "--json", *on).json["rows"] == len(LINES)
    cli("nb", "in", "--names", "-f", "one")
    assert cli("model", "top", "many").out == cli("model", "top", "one").out


def test_predict_writes_parts_and_evaluate_adds_up(cli, on):
    write("in/a.vw", [*LINES[:2000], "bad\n", *LINES[2000:]])
    write("in/b.vw", LINES[:5])
    common = "in", "--skip-bad", 1
    cli("train", *common, "-f", "model")
    cli("train", *common, "-f", "old", "--hash-seed", 1)
    cli("predict", *common, "-i", "model", "-p", "out", *on)
    assert len(parts("out")) > 3
    assert "".join(parts("out")) == cli("predict", *common, "-i", "model").out

    assert "a.vw, line 2001" in cli("predict", "in", "-i", "model", "-p", "out", *on, code=1).err
    assert len(parts("out")) > 3
    cli("predict", "in/b.vw", "-i", "model", "-p", "out", *on)
    assert len(parts("out")) == 1
    assert "holds only an earlier run's" in cli("predict", "in/b.vw", "-i", "model", "-p", "old", *on, code=2).err
    assert "would overwrite" in cli("predict", "in", "-i", "model", "-p", "in", *on, code=2).err
    assert sorted(path.name for path in Path().iterdir()) == ["in", "model", "old", "out"]

    arguments = "evaluate", *common, "-i", "model", "--baseline", "old", "--by", "user", "--json"
    # Each share samples the columns for itself.
    assert_same_figures(cli(*arguments, *on).json | {"columns": {}}, cli(*arguments).json | {"columns": {}})


def test_quoted_line_breaks_and_row_groups_are_never_misread(cli, on, monkeypatch):
    monkeypatch.setattr(job, "LEAST_SHARE_BYTES", 2500)
    # The lines inside a cell would pass for rows, and one cell is longer than a share.
    notes = ["a\n1,fake,b\n" * (row % 7 + 400 * (row == 90)) + '"' * (row % 3) for row in range(200)]
    table = pa.table({"y": [row % 2 for row in range(200)], "id": [f"r{row}" for row in range(200)], "note": notes})
    pa.csv.write_csv(table, "a.csv")
    pa.parquet.write_table(table, "a.parquet", row_group_size=150)
    cli("train", "a.csv", "--label", "y", "--tag", "id", "-f", "model")
    for name in ("a.csv", "a.parquet"):
        cli("predict", name, "-i", "model", "-p", "out", *on)
        assert len(parts("out")) > 1
        assert "".join(parts("out")) == cli("predict", "a.csv", "-i", "model").out
    write("a.csv", Path("a.csv").read_text() + '1,x,"never closed\n0,y,z\n')
    arguments = "evaluate", "a.csv", "-i", "model"
    assert warnings_of(cli(*arguments, *on, code=1)) == warnings_of(cli(*arguments, code=1))


@pytest.mark.parametrize(("command", "allowed"), [("nb", 0), ("nb", 6), ("train", 2), ("train", 7)])
def test_bad_rows_are_reported_as_by_one_process(cli, on, command, allowed):
    lines = [
        f"1 |a x:{row}y\n" if row in (900, 1700, 2500, 2501, 2502, 2990) else line for row, line in enumerate(LINES)
    ]
    inputs = write("a.vw", lines), write("b.vw", [LINES[0], "1 |a x:\n"])
    arguments = [command, *inputs, "--skip-bad", allowed, "--cross", "user,none", "-f", "model"]
    arguments += ["-l", 0.5] * (command == "train")
    many = cli(*arguments, *on, code=int(allowed < 7))
    assert Path("model").exists() == (allowed == 7)
    assert "a.vw, line 901" in many.err
    assert warnings_of(many) == warnings_of(cli(*arguments, code=many.code))


def test_one_copy_is_one_process(cli, on):
    write("a.vw", LINES)
    many = cli("train", "a.vw", "--passes", 2, "-f", "many", "--json", *on, "--workers", 1).json
    assert len(many.pop("rounds")) > 2
    assert_same_figures(many, cli("train", "a.vw", "--passes", 2, "--holdout-off", "-f", "one", "--json").json)
    assert learned_content("many", "profile.") == learned_content("one", "profile.")


@pytest.mark.parametrize(
    ("options", "figure"),
    [(("--model", "ffm", "-b", 12), "log_loss"), (("--loss", "squared"), "rmse"), (("--loss", "softmax"), "log_loss")],
    ids=["ffm", "squared", "softmax"],
)
@pytest.mark.parametrize("rate", [(), ("-l", 0.3)], ids=["bayes", "adagrad"])
def test_rounds_come_close_to_one_process(cli, on, options, figure, rate):
    # A second namespace turns up late, and the first shares meet their classes in different orders.
    lines = [line.replace("\n", " |late x\n") if row > 2500 else line for row, line in enumerate(LINES)]
    lines[:600] = sorted(lines[:200]) + sorted(lines[200:600], reverse=True)
    arguments = "train", write("a.vw", lines), *options, *rate
    cli(*arguments, "-f", "one")
    cli(*arguments, "-f", "many", *on, "--workers", 2)
    one, many = (load(name).model for name in ("one", "many"))
    assert many.rows == len(lines)
    assert sorted(many.arrays()["labels"]) == pytest.approx(sorted(one.arrays()["labels"]), rel=0.01)
    write("test.vw", click_lines(2000, seed=1))
    one, many = (cli("evaluate", "test.vw", "-i", name, "--json").json[figure] for name in ("one", "many"))
    assert many < one + 0.015


def test_sorted_rows_are_refused(cli, on):
    assert "sorted by label" in cli("train", write("a.vw", sorted(LINES)), "-l", 0.5, *on, "--workers", 2, code=1).err
    assert not warnings_of(cli("train", write("a.vw", LINES), "-l", 0.5, *on, "--workers", 2))


def test_a_round_sends_only_what_changed(cli, on):
    cli("train", write("wide.vw", [f"{row % 2} |w w{row}\n" for row in range(20_000)]), "-l", 0.5, "-f", "base")
    figures = cli("train", write("a.vw", LINES), "-i", "base", "-f", "more", "--json", *on).json
    assert figures["rounds"][0]["workers"] == 4
    # 62 features, each an index and three floats, and the totals.
    assert all(each["merged_bytes"] <= 62 * 16 + 100 for each in figures["rounds"])
    base, more = (load(name).model.arrays() for name in ("base", "more"))
    changes = GradientChanges(load("base").model.settings)
    change = changes.since(base, more)
    assert len(change["indices"]) == 62
    assert all(np.array_equal(array, more[name]) for name, array in changes.applied(base, change).items())


def test_a_worker_that_missed_a_round_asks_for_the_whole_model():
    assert replica.learn(None, None, 1, None, replica.Update("unknown", 3, {}, is_whole=False)).value is None


def test_a_file_that_workers_see_differently_is_refused(cli, on, monkeypatch):
    def cut_and_append(*arguments):
        files = shares.cut_files(*arguments)
        write("a.vw", LINES[:11])
        return files

    monkeypatch.setattr(job, "cut_files", cut_and_append)
    assert "a worker finds" in cli("nb", write("a.vw", LINES[:10]), "-f", "model", *on, code=1).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --dask local", "stdin is not one"),
        ("train a.vw --workers 2", "--workers needs --dask"),
        ("train a.vw --dask=", "--dask takes"),
        ("train a.vw --dask local -p out", "-p can't be used"),
        ("train a.vw --dask local --shuffle", "--shuffle can't be used"),
        ("train a.vw --dask local --batch-size all", "--batch-size all"),
        ("nb a.vw --dask local --checkpoint c", "--checkpoint can't be used"),
        ("pca a.vw --dask local --plot a.png", "--plot can't be used"),
        ("evaluate a.vw --dask local --predictions a.vw", "--predictions can't be used"),
        ("predict a.vw -i model --dask local", "-p FOLDER"),
    ],
)
def test_refusals(cli, arguments, cause):
    write("a.vw", LINES[:3])
    assert cause in cli(*arguments.split(), code=2).err


def test_local_workers_run_no_profiler(cluster):
    with distributed.Client(cluster, set_as_default=False) as client:
        assert list(client.run(dask.config.get, "distributed.worker.profile.enabled").values()) == [False, False]


def dask_addresses(cluster):
    nannies = cluster.workers.values()
    return [cluster.scheduler_address, *(each.address for each in nannies), *(each.worker_address for each in nannies)]


def test_a_local_cluster_admits_only_its_own_key(cluster):
    async def answers(address, security, seconds=0.2):
        try:
            async with distributed.rpc(address, timeout=seconds, connection_args=security) as peer:
                return bool(await asyncio.wait_for(peer.identity(), seconds))
        except OSError:
            return False

    own = cluster.security.get_connection_args("client")
    # This client accepts the cluster's certificate, so it is the cluster that refuses.
    other = distributed.Security.temporary()
    other.tls_ca_file = cluster.security.tls_ca_file
    for address in dask_addresses(cluster):
        assert asyncio.run(answers(address, own, seconds=60))
        assert not asyncio.run(answers(address, other.get_connection_args("client")))
        assert not asyncio.run(answers(address.replace("tls:", "tcp:"), {}))


def test_a_local_cluster_serves_no_http(cluster):
    processes = [psutil.Process(), *(psutil.Process(nanny.pid) for nanny in cluster.workers.values())]
    sockets = [each for process in processes for each in process.net_connections("tcp") if each.status == "LISTEN"]
    assert {f"tls://{each.laddr.ip}:{each.laddr.port}" for each in sockets} == set(dask_addresses(cluster))


def test_a_local_run_leaves_no_key_or_other_file(cli, monkeypatch, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    result = cli("nb", write("a.vw", LINES[:9]), "--json", "--dask", "local", "--workers", 1)
    assert result.json["rows"] == 9
    assert not list(scratch.iterdir())


def test_a_local_cluster_never_starts_without_keys(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography", None)
    assert "needs the extra 'dask'" in cli("nb", write("a.vw", LINES[:3]), "--dask", "local", code=1).err


def test_a_worker_with_other_source_is_refused(cli, on, monkeypatch):
    submit = connection.Cluster.submit

    def submit_as_another_build(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(connection, "build_id", lambda: "0.1.0+other")
            return submit(*arguments, **options)

    monkeypatch.setattr(connection.Cluster, "submit", submit_as_another_build)
    error = cli("nb", write("a.vw", LINES[:3]), *on, code=1).err
    assert f"has streamlearn {build_id()}, and the job needs 0.1.0+other" in error


def test_a_system_error_in_a_task_is_no_lost_connection(on):
    with connection.connect(on[1], None) as cluster:
        failed = cluster.submit(functools.partial(os.stat, "/no/such/file"))
        for future in (failed, cluster.submit(str, failed)):
            with pytest.raises(connection.ClusterError, match=r"a worker on .* failed: .*No such file.*/no/such/file"):
                cluster.result(future)


def test_a_job_with_no_workers_gives_up(cli, monkeypatch):
    monkeypatch.setattr(connection, "_SECONDS_BETWEEN_CHECKS", 0.01)
    monkeypatch.setattr(connection, "_PATIENCE", (0.05, "a moment"))
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        result = cli("train", write("a.vw", LINES[:3]), "-f", "model", "--dask", empty.scheduler_address, code=1)
    warning, error = warnings_of(result)
    assert "waiting up to a moment" in warning
    assert "has had no workers for a moment" in error
    assert not Path("model").exists()


def test_no_scheduler(cli):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert "can't reach a Dask scheduler" in cli("nb", write("a.vw", LINES[:3]), "--dask", address, code=1).err


@pytest.mark.slow
def test_a_killed_worker_changes_nothing(cli, on, cluster, monkeypatch):
    """It comes last, so that no test waits for the worker's successor."""
    arguments = "train", write("a.vw", LINES), "--model", "fm", "-b", 12, "-l", 0.3, *on, "--workers", 3
    cli(*arguments, "-f", "unbroken")
    submit, submitted = job.Job.submit, []
    victim = cluster.workers[0].pid

    def submit_and_kill(self, *arguments, **options):
        # Stopped first, it is sure to die holding a task of the second round.
        if len(submitted) == 3:
            os.kill(victim, signal.SIGSTOP)
        submitted.append(submit(self, *arguments, **options))
        if len(submitted) == 6:
            self.cluster.slots()  # A round trip, after which the scheduler has handed the tasks out.
            os.kill(victim, signal.SIGKILL)
        return submitted[-1]

    monkeypatch.setattr(job.Job, "submit", submit_and_kill)
    cli(*arguments, "-f", "broken")
    assert len(submitted) > 6
    assert Path("broken").read_bytes() == Path("unbroken").read_bytes()
