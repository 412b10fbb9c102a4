"""`lateattach load`: delivering a library, with what it needs, to any glibc."""

import shutil
from pathlib import Path

import pytest

from support.cli import Cli
from support.glibc import Glibc
from support.loading import chain, expect_sound, marker, waiter
from support.process import NOBODY, Start, as_user, ready
from support.workspace import Workspace


def lowest_address(pid: int, path: Path) -> int:
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return min(int(line.split("-")[0], 16) for line in maps if line.endswith(str(path)))


def test_a_library_that_the_target_can_see_loads_by_path(
    workspace: Workspace, cli: Cli, start: Start, user: int | None
) -> None:
    target, library = ready(start(*as_user(user), waiter(workspace))), marker(workspace)
    result = cli.as_user(user).json("load", target.pid, library)
    assert target.read_line(timeout_s=0) == "loaded 0"
    assert (result["pid"], result["path"]) == (target.pid, str(library))
    assert int(result["bias"], 16) == lowest_address(target.pid, library)
    assert result["hold_ns"] > 0
    assert not result["by_memfd"] and not result["already_loaded"]
    assert len(target.tids()) == 1
    expect_sound(target)


def test_a_relative_path_is_the_callers(workspace: Workspace, cli: Cli, start: Start) -> None:
    target, library = ready(start(waiter(workspace), cwd="/")), marker(workspace)
    cli.under("env", "-C", library.parent).ok("load", target.pid, library.name)
    assert target.read_line() == "loaded 0"


def test_the_same_build_is_not_loaded_twice(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path
) -> None:
    target = ready(start(waiter(workspace)))
    first = cli.json("load", target.pid, marker(workspace))
    assert target.read_line() == "loaded 0"
    for path in marker(workspace), shutil.copy(marker(workspace), tmp_path):
        again = cli.json("load", target.pid, path)
        assert again["already_loaded"] and again["bias"] == first["bias"]
    expect_sound(target)


def test_a_rebuilt_library_at_the_same_path_loads_afresh(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path
) -> None:
    target, path = ready(start(waiter(workspace))), tmp_path / "rebuilt.so"
    for mark in range(3):
        path.unlink(missing_ok=True)
        shutil.copy(marker(workspace, mark), path)
        assert not cli.json("load", target.pid, path)["already_loaded"]
        assert target.read_line() == f"loaded {mark}"
    expect_sound(target)


def test_dependencies_load_by_path(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path
) -> None:
    target = ready(start(waiter(workspace)))
    assert not cli.json("load", target.pid, chain(workspace, tmp_path))["by_memfd"]
    assert [target.read_line() for _ in range(3)] == ["bottom 1", "middle 2", "top 3"]
    expect_sound(target)


@pytest.mark.usefixtures("root")
def test_what_the_target_cannot_read_goes_by_memfd_with_its_dependencies(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path
) -> None:
    target = ready(start(*as_user(NOBODY), waiter(workspace)))
    tmp_path.chmod(0o700)
    assert cli.json("load", target.pid, chain(workspace, tmp_path))["by_memfd"]
    assert [target.read_line() for _ in range(3)] == ["bottom 1", "middle 2", "top 3"]
    assert cli.json("load", target.pid, tmp_path / "libtop.so")["already_loaded"]
    expect_sound(target)


def test_a_constructor_may_wait_for_a_lock_of_the_programs(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    target = ready(start(workspace.program("load/lock_holder", "-rdynamic", "-pthread")))
    client = start(*cli.command("load", target.pid, workspace.library("load/lock_taker")))
    assert target.read_line() == "waiting for the lock"
    assert client.popen.poll() is None
    assert (target.ask(""), target.read_line()) == ("registered", "ok")
    assert client.wait() == 0


def test_a_constructor_that_outlasts_the_timeout_is_no_success(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    target = ready(start(workspace.program("load/lock_holder", "-rdynamic", "-pthread")))
    library = workspace.library("load/lock_taker")
    assert "constructor" in cli.refusal("load", target.pid, library, "--timeout", "1s")
    assert target.read_line() == "waiting for the lock"
    assert (target.ask(""), target.read_line()) == ("registered", "ok")


@pytest.mark.parametrize("libraries", ["", "-pthread", "-pthread -ldl"])
def test_other_glibcs_with_and_without_libpthread(
    glibc: Glibc, cli: Cli, start: Start, libraries: str
) -> None:
    target = ready(start(glibc.program("load/waiter", "-Wl,--no-as-needed", *libraries.split())))
    for mark in range(2):
        cli.ok("load", target.pid, glibc.library("load/marker", f"-DMARK={mark}"))
        assert target.read_line() == f"loaded {mark}"
        expect_sound(target)


def test_a_program_started_through_its_loader(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start("/lib64/ld-linux-x86-64.so.2", waiter(workspace)))
    cli.ok("load", target.pid, marker(workspace))
    assert target.read_line() == "loaded 0"
    expect_sound(target)
