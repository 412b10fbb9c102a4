"""Kernels and CPUs that lack something. A seccomp filter gives their answers here, and
`./dev vm-test kernel` can boot the real thing."""

import shutil
from pathlib import Path

import pytest

from support.cli import Cli
from support.container import Container
from support.glibc import Glibc
from support.loading import chain, expect_sound, marker, waiter
from support.process import Start, ready
from support.workspace import Workspace


def test_loading_without_xsave(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(waiter(workspace)))
    cli = cli.within(workspace.program("hostile/odd_kernel"), "no_xsave")
    cli.ok("load", target.pid, marker(workspace))
    assert target.read_line() == "loaded 0"
    expect_sound(target)


@pytest.mark.parametrize("quirk", ["no_openat2", "busy_renaming"])
def test_a_containers_own_libraries_without_openat2(
    workspace: Workspace, host: Glibc, cli: Cli, start: Start, shared_tmp: Path, quirk: str
) -> None:
    container = Container(start, host)
    top = shutil.move(chain(workspace, container.root / "lib64"), shared_tmp)
    cli = cli.within(workspace.program("hostile/odd_kernel"), quirk)
    cli.ok("load", container.pid, top)
    assert "/lib64/libbottom.so" in Path(f"/proc/{container.pid}/maps").read_text()
