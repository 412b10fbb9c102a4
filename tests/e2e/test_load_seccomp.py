"""Loading into a target that has a seccomp filter."""

import errno
import mmap
import shutil
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, select
from support.footprint import Footprint, untouched
from support.glibc import Glibc
from support.loading import expect_sound, marker, waiter
from support.process import UNPRIVILEGED, Process, Start, as_user, ready, wait_until
from support.procfs import thread_status
from support.seccomp import KILL_PROCESS, add_filter, require_readable_filters
from support.workspace import ROOT, Workspace

TRAP = 0x00030000
DENY = 0x00050000 | errno.EPERM
PRETEND_ABSENT = 0x00050000 | errno.ENOSYS


@pytest.fixture
def target(workspace: Workspace, start: Start) -> Process:
    """One whose filters we are allowed to read."""
    require_readable_filters()
    return ready(start(waiter(workspace)))


def expect_load(cli: Cli, target: Process, library: Path, *options: str) -> None:
    cli.ok("load", target.pid, library, *options)
    assert target.read_line() == "loaded 0"
    expect_sound(target)


@pytest.mark.parametrize(
    "call, bits, action",
    [
        ("mmap", mmap.PROT_EXEC, KILL_PROCESS),
        ("mmap", mmap.PROT_EXEC, DENY),
        ("clone3", 0, KILL_PROCESS),
        ("openat", 0, TRAP),
    ],
)
@pytest.mark.parametrize("options", [[], ["--assume-seccomp-ok"]], ids=["plain", "assumed ok"])
def test_a_filter_that_forbids_what_loading_needs(
    workspace: Workspace,
    cli: Cli,
    target: Process,
    call: str,
    bits: int,
    action: int,
    options: list[str],
) -> None:
    add_filter(target, call, action, bits)
    add_filter(target, "reboot")
    maps = Path(f"/proc/{target.pid}/maps").read_text()
    for verb, what in ("load", str(marker(workspace))), ("attach", "--tool=events"):
        message = cli.refusal(verb, target.pid, what, *options)
        assert "seccomp" in message and call in message
    assert Path(f"/proc/{target.pid}/maps").read_text() == maps
    assert thread_status(target.pid, target.pid)["Seccomp"] == "2"
    expect_sound(target)


@pytest.mark.parametrize("libraries", ["", "-pthread"])
def test_a_filter_is_judged_on_every_call_that_we_cause(
    workspace: Workspace, glibc: Glibc, cli: Cli, start: Start, shared_tmp: Path, libraries: str
) -> None:
    """Root's library goes by memfd, since the target cannot read it, and the agent by path."""
    user = UNPRIVILEGED
    table = workspace.program("../../libattach/seccomp/needed_calls", "-c", "-fPIC", f"-I{ROOT}")
    flags = [str(table), "-Wl,--no-as-needed", *libraries.split()]
    program = glibc.program("load/audits_calls", *flags)
    target = ready(start(*as_user(user), program))
    library = Path(shutil.copy(glibc.library("load/marker"), shared_tmp))
    library.chmod(0o600)
    cli.ok("load", target.pid, library, "--assume-seccomp-ok")
    for options in "-d1ms", "-d1ms --isolate":
        cli.ok("attach", target.pid, "--tool=events", "--assume-seccomp-ok", *options.split())
    wait_until(lambda: len(target.tids()) == 1, "our thread has left")
    target.send("")
    lines = list(iter(target.read_line, "ok"))
    assert lines == ["loaded 0"], "\n".join(lines)


def test_a_filter_that_forbids_something_else(
    workspace: Workspace, cli: Cli, target: Process
) -> None:
    add_filter(target, "reboot")
    expect_load(cli, target, marker(workspace))


def test_a_filter_that_hides_clone3_as_containers_do(
    workspace: Workspace, cli: Cli, target: Process
) -> None:
    add_filter(target, "clone3", PRETEND_ABSENT)
    expect_load(cli, target, marker(workspace))


def test_a_filter_against_writable_code(
    workspace: Workspace, cli: Cli, target: Process, attach: Attach
) -> None:
    add_filter(target, "mmap", DENY, mmap.PROT_WRITE | mmap.PROT_EXEC)
    add_filter(target, "mprotect", DENY, mmap.PROT_EXEC)
    expect_load(cli, target, marker(workspace))
    footprint = Footprint(target.pid)
    client = attach(target.pid, "events", "calls:match=free")
    assert target.ask("check") == "ok"
    assert select(client.detach(), "call", function="free")
    expect_sound(target)
    footprint.assert_restored()


def test_a_filter_that_an_ordinary_user_cannot_judge(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    user = UNPRIVILEGED
    target, cli = ready(start(*as_user(user), waiter(workspace))), cli.as_user(user)
    add_filter(target, "reboot")
    maps = Path(f"/proc/{target.pid}/maps").read_text()
    message = cli.refusal("load", target.pid, marker(workspace))
    assert "seccomp" in message and "--assume-seccomp-ok" in message
    assert Path(f"/proc/{target.pid}/maps").read_text() == maps
    with untouched(target):
        assert cli.json("inspect", target.pid)["threads"]
    expect_load(cli, target, marker(workspace), "--assume-seccomp-ok")


def test_a_filter_that_we_share_with_the_target_as_in_one_container(
    workspace: Workspace, cli: Cli, start: Start, user: int | None
) -> None:
    container = workspace.program("hostile/without_perf")
    target = ready(start(*as_user(user), container, waiter(workspace)))
    expect_load(cli.as_user(user).within(container), target, marker(workspace))
