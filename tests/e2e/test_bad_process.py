"""A process that is out of reach gets one line with the cause and the remedy, and is left alone."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.cgroups import FREEZERS, Freezer, frozen
from support.cli import Cli
from support.debugger import hold_in_gdb
from support.footprint import untouched
from support.loading import expect_sound, marker, waiter
from support.modes import THROUGH_DAEMON
from support.process import (
    NO_SUCH_PID,
    NOBODY,
    UNPRIVILEGED,
    Process,
    Start,
    as_user,
    ready,
    wait_until,
)
from support.procfs import state, thread_status
from support.workspace import Workspace

KERNEL_THREAD_FLAG = 0x00200000
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def refusal(cli: Cli, pid: int) -> str:
    """All verbs must say the same, and each message has its remedy after a semicolon."""
    verbs = (["inspect"], ["detach"], ["attach", "--tool=events"], ["load", "/no/such.so"])
    (message,) = {cli.refusal(verb, pid, *rest) for verb, *rest in verbs}
    assert str(pid) in message and "; " in message
    return message


def refusal_to_enter(workspace: Workspace, cli: Cli, pid: int) -> str:
    """For a process that can be looked at, but cannot run our code."""
    assert cli.json("inspect", pid)["incomplete"] == []
    (message,) = {
        cli.refusal("load", pid, marker(workspace)),
        cli.refusal("attach", pid, "--tool=events"),
    }
    assert str(pid) in message and "; " in message
    return message


def or_skip(cli: Cli, why: str) -> Cli:
    if cli.run("--version").returncode:
        pytest.skip(why)
    return cli


def idler(workspace: Workspace, start: Start, *flags: str) -> Process:
    return ready(start(workspace.program("inspect/has_threads", "-pthread", *flags), "worker"))


def test_no_such_process(cli: Cli) -> None:
    assert "there is no process" in refusal(cli, NO_SUCH_PID)


def test_zombie(cli: Cli, start: Start) -> None:
    target = start("true")
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    assert f"zombie: it has exited, and its parent {os.getpid()}" in refusal(cli, target.pid)


def test_kernel_thread(root: None, workspace: Workspace, cli: Cli, start: Start) -> None:
    """Tests aim only at what they started, so a process of ours is made to look like one."""
    target = idler(workspace, start)
    stat = Path(f"/proc/{target.pid}/task/{target.pid}/stat")
    fields = stat.read_text().split(" ")
    fields[8] = str(int(fields[8]) | KERNEL_THREAD_FLAG)
    mock = workspace.scratch() / "stat"
    mock.write_text(" ".join(fields))
    masked = cli.within("unshare", "-m", "sh", "-c", f'mount -B {mock} {stat} && exec "$@"', "sh")
    assert "kernel thread" in refusal(or_skip(masked, "cannot mount here"), target.pid)


def test_another_owner(root: None, workspace: Workspace, cli: Cli, start: Start) -> None:
    target = idler(workspace, start)
    assert "another owner (user 0)" in refusal(cli.as_user(NOBODY), target.pid)
    assert target.ask("alive") == "alive"


def test_non_dumpable(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(*as_user(UNPRIVILEGED), workspace.program("inspect/undumpable")))
    assert "is non-dumpable, since" in refusal(cli.as_user(UNPRIVILEGED), target.pid)
    assert target.ask("alive") == "alive"


def test_yama(cli: Cli, start: Start) -> None:
    if not YAMA.exists() or YAMA.read_text().strip() == "0":
        pytest.skip("Yama does not restrict tracing here")
    target = start(*as_user(UNPRIVILEGED), "cat")
    assert target.ask("alive") == "alive"
    assert "Yama" in refusal(cli.as_user(UNPRIVILEGED), target.pid)
    assert target.ask("alive") == "alive"


@pytest.mark.skipif(THROUGH_DAEMON, reason="a daemon refuses a caller in another user namespace")
@pytest.mark.parametrize(
    ("scope", "says"),
    [(0, "user namespace"), (1, "PR_SET_PTRACER"), (2, "is 2); use sudo, or"), (3, "a reboot")],
)
def test_each_yama_scope_has_its_remedy(
    workspace: Workspace, cli: Cli, start: Start, scope: int, says: str
) -> None:
    """The setting is kernel-wide. So it is a user namespace that refuses us, and in there we see a
    mock of the setting."""
    target = ready(start(*as_user(UNPRIVILEGED), waiter(workspace)))
    mock = f"mount -t tmpfs none {YAMA.parents[1]} && mkdir {YAMA.parent} && echo {scope} >{YAMA}"
    # LeakSanitizer would have to trace us.
    confined = cli.as_user(UNPRIVILEGED).under(
        *("env", "LSAN_OPTIONS=detect_leaks=0", "unshare", "-Urm"),
        *("sh", "-c", f'{mock} && exec setpriv --bounding-set=-all "$@"', "sh"),
    )
    message = refusal(or_skip(confined, "cannot make a user namespace here"), target.pid)
    assert says in message and ("Yama" in message) == (scope > 0)


def test_capabilities_that_we_lack(
    root: None, workspace: Workspace, cli: Cli, start: Start
) -> None:
    target = idler(workspace, start)
    powerless = or_skip(cli.under("setpriv", "--bounding-set=-all"), "cannot drop capabilities")
    assert "has capabilities that we lack" in refusal(powerless, target.pid)


def test_traced_by_a_debugger(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(waiter(workspace)))
    gdb = hold_in_gdb(start, target.pid)
    assert f"traced by gdb (pid {gdb.pid})" in refusal_to_enter(workspace, cli, target.pid)
    gdb.send("detach")
    wait_until(lambda: thread_status(target.pid, target.pid)["TracerPid"] == "0", "gdb lets go")
    assert target.ask("check") == "ok"


def test_stopped(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(waiter(workspace)))
    os.kill(target.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    with untouched(target):
        assert f"kill -CONT {target.pid}" in refusal_to_enter(workspace, cli, target.pid)
    assert state(target.pid) == "T"


@pytest.mark.parametrize("freezer", FREEZERS.values(), ids=FREEZERS.keys())
def test_frozen_cgroup(workspace: Workspace, cli: Cli, start: Start, freezer: Freezer) -> None:
    target = ready(start(waiter(workspace)))
    with frozen(target, freezer) as group:
        with untouched(target):
            message = refusal_to_enter(workspace, cli, target.pid)
        assert f"frozen cgroup /{group.name}" in message
        assert f"{freezer.thaw} to its {freezer.control}" in message
        (group / freezer.control).write_text(freezer.thaw)
        expect_sound(target)
        cli.ok("load", target.pid, marker(workspace))


def test_32_bit_program(workspace: Workspace, cli: Cli, start: Start) -> None:
    try:
        target = idler(workspace, start, "-m32")
    except (subprocess.CalledProcessError, OSError):
        pytest.skip("cannot build or run 32-bit programs here")
    assert "32-bit" in refusal(cli, target.pid)
    assert target.ask("alive") == "alive"


def test_thread_id_finds_its_process(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = idler(workspace, start)
    (tid,) = target.tids() - {target.pid}
    result = cli.run("inspect", tid)
    assert result.returncode == 0 and result.stdout.startswith(f"process {target.pid}:")
    assert f"{tid} is a thread of process {target.pid}" in result.stderr
    assert cli.run("inspect", target.pid).stderr == ""
    assert f"{tid} is a thread of process" in cli.run("profile", tid, "-d", "1ms").stderr


def test_a_lack_of_descriptors_is_not_taken_for_an_exit(
    workspace: Workspace, local: Cli, start: Start
) -> None:
    target = idler(workspace, start)
    said = [
        local.under("prlimit", f"--nofile={limit}").run("stacks", target.pid).stderr
        for limit in range(6, 10)
    ]
    assert any("run out of descriptors" in each for each in said), said
    assert not any("no process" in each or "exited" in each for each in said), said
