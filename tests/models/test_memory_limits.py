"""Control groups, as a made-up /proc/self and /sys/fs/cgroup describe them."""

import os
from pathlib import Path

import pytest

from streamlearn.models import memory
from tests.support import write

V1 = "36 27 0:36 {root} {folder} rw,relatime shared:9 - cgroup cgroup rw,cpu,memory\n"
V2 = "46 27 0:42 {root} {folder} rw - cgroup2 cgroup2 rw,nsdelegate\n"
OTHER = b"20 1 8:1 / /media/caf\xe9\\040disk rw - ext4 /dev/sda1 rw\n"
UNLIMITED = {V1: 2**63 - 4096, V2: "max"}
MACHINE = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@pytest.fixture(autouse=True)
def uncached(monkeypatch):
    monkeypatch.setattr(memory, "_limit_files", memory._limit_files.__wrapped__)


@pytest.fixture(params=[V1, V2], ids=["v1", "v2"])
def confine(request, monkeypatch):
    def lay_out(group, limits, root="/"):
        mount = request.param.format(root=root, folder="tree")
        write("proc/mountinfo", OTHER + mount.encode())
        write("proc/cgroup", f"4:cpu,memory:{group}\n1:pids:/x\n0::/\n" if request.param == V1 else f"0::{group}\n")
        name = "memory.limit_in_bytes" if request.param == V1 else "memory.max"
        for folder, limit in limits.items():
            write(f"tree/{folder}/{name}", f"{limit or UNLIMITED[request.param]}\n")

    monkeypatch.setattr(memory, "_PROCESS", Path("proc"))
    return lay_out


@pytest.mark.parametrize(
    ("group", "limits", "root", "usable"),
    [
        ("/", {".": 500}, "/", 500),
        ("/system.slice/a:b.service", {"system.slice/a:b.service": 500}, "/", 500),
        ("/slurm/job/step/task", {"slurm/job": 500, "slurm/job/step": 900, "slurm/job/step/task": None}, "/", 500),
        ("/slurm/job", {".": None, "slurm/other": 500, "slurm/job/child": 500}, "/", MACHINE),
        ("/docker/abc", {".": 500}, "/docker/abc", 500),
        ("/docker/abc/job", {".": 900, "job": 500}, "/docker/abc", 500),
        ("/", {".": 500}, "/..", 500),
    ],
    ids=["root", "systemd", "slurm", "others' limits", "container", "nested in a container", "namespace"],
)
def test_the_least_limit_above_the_process_holds(confine, group, limits, root, usable):
    confine(group, limits, root)
    assert memory.usable_bytes() == usable


def test_without_proc_the_machine_is_the_limit(monkeypatch):
    monkeypatch.setattr(memory, "_PROCESS", Path("missing"))
    assert memory.usable_bytes() == MACHINE


def test_a_model_beyond_the_limit_is_refused(cli, confine):
    confine("/slurm/job/step", {"slurm/job": 2**27})
    assert "there are 0.1 GiB" in cli("train", write("a.vw", "1 |a x\n"), "-b", 24, code=1).err
