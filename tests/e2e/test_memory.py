"""The memory part of inspect, beside what the target filled and what the kernel says."""

import errno
import os
import re
import shlex
from pathlib import Path
from typing import Any

import pytest

from support.cgroups import VERSION_2, mount_point
from support.cli import Cli
from support.footprint import untouched
from support.glibc import Glibc
from support.loading import waiter
from support.process import Process, Start, as_user, ready
from support.workspace import Workspace

MIB = 1 << 20
IOCTL = 16


def start_filler(
    start: Start, glibc: Glibc, *words: str, user: int | None = None
) -> tuple[Process, Path]:
    file = glibc.workspace.scratch() / "a file"
    program = glibc.program("inspect/uses_memory", "-pthread")
    return ready(start(*as_user(user), program, file, *words)), file


def memory_of(cli: Cli, pid: int) -> Any:
    return cli.json("inspect", pid, "--only", "memory")["memory"]


def smaps(pid: int) -> list[tuple[str, int]]:
    """Each mapping's name, and how much of it is resident."""
    pattern = r"^\w+-\w+ \S+ \S+ \S+ \S+ *(.*)\n(?:.*\n)*?Rss: +(\d+)"
    text = Path(f"/proc/{pid}/smaps").read_text()
    return [(name, int(kb) * 1024) for name, kb in re.findall(pattern, text, re.M)]


def check_filler(memory: Any, pid: int, file: Path) -> None:
    uses = {(use["kind"], use["name"]): use["resident"] for use in memory["uses"]}
    expected_mib = {
        ("heap", None): 8 + 4 + 16,
        ("stacks", None): 2,
        ("anonymous", None): 5 + 4,
        ("file", str(file)): 6,
        ("library", os.readlink(f"/proc/{pid}/exe")): 3,
    }
    assert {key: uses[key] // MIB for key in expected_mib} == expected_mib
    assert sorted(uses.values(), reverse=True) == list(uses.values())
    assert memory["resident"] == sum(uses.values()) == sum(size for _, size in smaps(pid))
    (libc,) = (name for _, name in uses if name and name.endswith("/libc.so.6"))
    mapped = sum(size for name, size in smaps(pid) if name == os.path.realpath(libc))
    assert 0 <= uses["library", libc] - mapped < 64 * 1024  # Its zeroed data has no file.


def test_each_kind(cli: Cli, start: Start, glibc: Glibc) -> None:
    target, file = start_filler(start, glibc)
    cli.ok("inspect", target.pid)  # Reading a library's tables can bring pages in.
    with untouched(target):
        check_filler(memory_of(cli, target.pid), target.pid, file)
        check_filler(cli.json("inspect", target.pid)["memory"], target.pid, file)


def test_a_kernel_that_cannot_scan_pages(
    workspace: Workspace, cli: Cli, start: Start, host: Glibc, user: int | None
) -> None:
    target, file = start_filler(start, host, "apart", user=user)
    cli = cli.as_user(user)
    cli.ok("inspect", target.pid)
    check_filler(memory_of(cli, target.pid), target.pid, file)
    older = cli.within(workspace.program("inspect/without_call"), IOCTL, errno.ENOTTY)
    check_filler(memory_of(older, target.pid), target.pid, file)


def test_text(cli: Cli, start: Start, host: Glibc) -> None:
    target, file = start_filler(start, host)
    text = cli.ok("inspect", target.pid, "--only", "memory")
    assert re.search(r"^memory: \d\d\.\d MiB resident", text, re.M)
    assert re.search(r"^ +28\.\d MiB  heap", text, re.M)
    assert re.search(rf"^ +6\.0 MiB  file +{file}$", text, re.M)
    assert "threads" not in text


def test_a_static_program(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("load/waiter", "-static")))
    snapshot = cli.json("inspect", target.pid, "--only", "memory")
    assert {"library", "heap", "stacks"} <= {use["kind"] for use in snapshot["memory"]["uses"]}
    assert "memory" in [gap["part"] for gap in snapshot["incomplete"]]


def test_cgroup_version_1(cgroup_1: tuple[Path, str], workspace: Workspace, cli: Cli) -> None:
    group, name = cgroup_1
    enter = ["sh", "-c", f'echo $$ >{group}/inner/cgroup.procs && exec "$@"', "sh"]
    program = workspace.program("inspect/uses_memory", "-pthread")
    with Process([*enter, program, workspace.scratch() / "file"]) as target:
        ready(target)
        (group / "memory.limit_in_bytes").write_text(str(200 * MIB))
        cgroup = memory_of(cli, target.pid)["cgroup"]
        assert (cgroup["path"], cgroup["limit"]) == (name, 200 * MIB)
        assert 48 * MIB <= cgroup["usage"] < 64 * MIB
        (group / "inner/memory.limit_in_bytes").write_text(str(100 * MIB))
        text = cli.ok("inspect", target.pid)
        assert re.search(rf"cgroup {name}/inner: .* of a limit of 100.0 MiB \(\d\d%\)", text)


@pytest.mark.parametrize(
    ("member", "limits", "expected"),
    [
        ("/a/b", {"a": "4096", "a/b": "max"}, {"path": "/a", "limit": 4096, "usage": 1}),
        ("/a/b", {"a": "8192", "a/b": "4096"}, {"path": "/a/b", "limit": 4096, "usage": 3}),
        ("/a/b", {"a": "max"}, {"path": "/a", "limit": None, "usage": 1}),
        ("/", {".": "4096"}, {"path": "/", "limit": 4096, "usage": 1}),
        ("/", {}, {"path": "/", "limit": None, "usage": None}),
        ("/../x", {}, {"path": None, "reason": "its cgroup is outside our cgroup namespace"}),
        ("/x", {}, {"path": None, "reason": "its cgroup is not mounted where we can read it"}),
    ],
)
def test_cgroup_version_2(
    namespaces: None,
    workspace: Workspace,
    cli: Cli,
    start: Start,
    member: str,
    limits: dict[str, str],
    expected: object,
) -> None:
    """On mock files, since a machine's memory is counted by one version only."""
    target, mock = ready(start(waiter(workspace))), workspace.scratch()
    (mock / "a/b").mkdir(parents=True)
    (mock / "member").write_text(f"0::{member}\n")
    for name, limit in limits.items():
        (mock / name / "memory.max").write_text(f"{limit}\n")
        (mock / name / "memory.current").write_text(f"{len(name)}\n")
    membership = f"/proc/{target.pid}/task/{target.pid}/cgroup"
    top = shlex.quote(mount_point(VERSION_2))
    script = f"mount -B {mock} {top} && mount -B {mock}/member {membership}"
    mocked = cli.within("unshare", "-m", "sh", "-c", f'{script} && exec "$@"', "sh")
    assert memory_of(mocked, target.pid)["cgroup"] == expected
