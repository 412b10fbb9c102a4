"""doctor's verdicts beside what the verbs then do, and its remedies."""

import errno
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from typing import Any

import pytest

from support.cgroups import FREEZERS, frozen
from support.cli import Cli
from support.daemon import Daemon
from support.debugger import hold_in_gdb
from support.events import Attach
from support.footprint import untouched
from support.glibc import Glibc
from support.loading import expect_sound, marker, waiter
from support.modes import THROUGH_DAEMON
from support.process import (
    NO_SUCH_PID,
    NOBODY,
    Argument,
    Process,
    Start,
    as_user,
    ready,
    wait_until,
)
from support.procfs import state
from support.seccomp import SYSTEM_CALLS, add_filter, require_readable_filters
from support.watching import KERNEL_ROUTES, require_route
from support.workspace import Workspace

VERBS = ["inspect", "stacks", "watch", "attach", "load", "print", "profile"]


@pytest.fixture(autouse=True)
def own_socket(shared_tmp: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Where doctor looks for a daemon, so that it never finds this machine's. None listens."""
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(shared_tmp))
    path = shared_tmp / "lateattach" / "io.lateattach"
    path.parent.mkdir()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    return path


class Diagnosis:
    def __init__(self, cli: Cli, *pid: Argument) -> None:
        reply = cli.json("doctor", *pid)
        self.checks: dict[str, Any] = {check["name"]: check for check in reply["checks"]}
        self.verbs: dict[str, Any] = {verb["verb"]: verb for verb in reply["verbs"]}
        self.failing = [verb for verb in VERBS if self.verbs[verb]["status"] == "failed"]

    def reasons(self, verb: str) -> list[str]:
        return [self.checks[cause]["detail"] for cause in self.verbs[verb]["causes"]]


def agree(workspace: Workspace, cli: Cli, target: Process) -> Diagnosis:
    """Each verb fails if doctor said so and no other does, and in the very words."""
    diagnosis = Diagnosis(cli, target.pid)
    assert list(diagnosis.verbs) == VERBS
    more: dict[str, list[Argument]] = {
        "watch": ["-d", "1ms"],
        "attach": ["-d", "1ms", "--tool=events"],
        "load": [workspace.library("bindings/provider")],
        "print": ["(char)1"],
        "profile": ["-d", "1ms"],
    }
    for verb in VERBS:
        result = cli.run(verb, target.pid, *more.get(verb, []))
        assert bool(result.returncode) == (verb in diagnosis.failing), result.stderr
        if result.returncode:
            assert result.stderr.removeprefix("lateattach: ").strip() in diagnosis.reasons(verb)
        elif verb == "watch":
            is_limited = diagnosis.verbs[verb]["status"] == "limited"
            assert ("snapshots" in result.stdout + result.stderr) == is_limited
    return diagnosis


def apply(workspace: Workspace, command: str) -> str:
    """Runs a remedy as it stands. The tests are root already where it says sudo."""
    script = f'sudo() {{ "$@"; }}; PATH={workspace.lateattach.parent}:$PATH; {command}'
    return subprocess.check_output(["sh", "-c", script], text=True)


def test_a_healthy_process(workspace: Workspace, cli: Cli, start: Start, glibc: Glibc) -> None:
    target = ready(start(glibc.program("load/waiter")))
    with untouched(target):
        diagnosis = Diagnosis(cli, target.pid)
    assert diagnosis.checks["libc"]["detail"] == f"glibc {glibc.version}"
    assert diagnosis.failing == []
    cli.ok("attach", target.pid, "-d", "1ms", "--tool=events")
    expect_sound(target)


def test_routes(workspace: Workspace, cli: Cli, start: Start) -> None:
    require_route(workspace, "uprobe")
    target = ready(start(waiter(workspace)))
    diagnosis = agree(workspace, cli, target)
    for route in KERNEL_ROUTES:
        works = cli.run("watch", target.pid, "--via", route, "-d", "1ms").returncode == 0
        assert works == (diagnosis.checks[route]["status"] == "ok")
    assert diagnosis.verbs["watch"]["status"] == "ok"


def test_without_a_process(cli: Cli, user: int | None) -> None:
    diagnosis = Diagnosis(cli.as_user(user))
    assert diagnosis.failing == [] and "debug_info" not in diagnosis.checks
    assert {"access", "libc", "ptrace", "tools", "perf", "bpf", "daemon"} <= set(diagnosis.checks)
    if user and not THROUGH_DAEMON:
        assert diagnosis.verbs["watch"]["causes"][-1] == "bpf"
        assert diagnosis.checks["bpf"]["command"] == "sudo lateattach doctor"


@pytest.mark.parametrize("denied", ["reboot", "ptrace"])
def test_run(workspace: Workspace, denied: str) -> None:
    sandbox = workspace.program("inspect/without_call"), SYSTEM_CALLS[denied], errno.EPERM
    cli = Cli(workspace.lateattach).under("env", "LSAN_OPTIONS=detect_leaks=0", *sandbox)
    fails = cli.run("run", "--tool=events", "--", "true").returncode != 0
    assert (Diagnosis(cli).verbs["run"]["status"] == "failed") == fails == (denied == "ptrace")


def test_no_such_process(cli: Cli) -> None:
    assert "there is no process" in cli.refusal("doctor", NO_SUCH_PID)


def test_another_owner(root: None, workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(waiter(workspace)))
    diagnosis = agree(workspace, cli.as_user(NOBODY), target)
    assert diagnosis.failing == VERBS
    assert "failed" not in apply(workspace, diagnosis.checks["access"]["command"])


def test_stopped(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(waiter(workspace)))
    os.kill(target.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    diagnosis = agree(workspace, cli, target)
    assert diagnosis.failing == ["attach", "load"]
    wait_until(lambda: state(target.pid) == "T", "it is still stopped")
    text = cli.ok("doctor", target.pid)
    assert re.search(rf"failed +state .*\n +remedy: .*\n +\$ kill -CONT {target.pid}\n", text)
    assert re.search(r"failed +attach +see state\n", text)
    apply(workspace, diagnosis.checks["state"]["command"])
    assert agree(workspace, cli, target).failing == []


def test_frozen(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(waiter(workspace)))
    with frozen(target, FREEZERS["version 2"], "lateattach test $x;"):
        diagnosis = agree(workspace, cli, target)
        assert diagnosis.failing == ["attach", "load"]
        apply(workspace, diagnosis.checks["state"]["command"])
        cli.ok("load", target.pid, marker(workspace))


@pytest.mark.parametrize("has_tool", [False, True])
def test_a_debugger(
    workspace: Workspace, cli: Cli, start: Start, attach: Attach, has_tool: bool
) -> None:
    target = ready(start(waiter(workspace)))
    if has_tool:
        attach(target.pid, "events")
    gdb = hold_in_gdb(start, target.pid)
    if has_tool:
        gdb.send("handle all nostop noprint pass\ncontinue")
        wait_until(lambda: state(target.pid) == "S", "gdb lets it run")
    diagnosis = agree(workspace, cli, target)
    assert f"gdb (pid {gdb.pid})" in diagnosis.checks["ptrace"]["detail"]
    assert diagnosis.failing == ([] if has_tool else ["attach", "load"])
    assert ("runs events" in diagnosis.checks["tools"]["detail"]) == has_tool


def test_a_static_program(workspace: Workspace, cli: Cli, start: Start) -> None:
    diagnosis = agree(workspace, cli, ready(start(workspace.program("load/waiter", "-static"))))
    assert diagnosis.failing == ["attach", "load"]
    assert diagnosis.verbs["inspect"]["causes"] == ["libc"]


@pytest.mark.parametrize(("call", "failing"), [("reboot", []), ("mmap", ["attach", "load"])])
def test_a_filter_that_can_be_read(
    root: None, workspace: Workspace, cli: Cli, start: Start, call: str, failing: list[str]
) -> None:
    require_readable_filters()
    target = ready(start(waiter(workspace)))
    add_filter(target, call)
    diagnosis = Diagnosis(cli, target.pid)
    assert diagnosis.failing == failing
    if failing:
        refusal = cli.refusal("load", target.pid, marker(workspace))
        assert diagnosis.checks["seccomp"]["detail"] in refusal
        assert "forbids mmap" in cli.refusal("attach", target.pid, "--tool=events")
    else:
        agree(workspace, cli, target)


def test_a_filter_that_cannot(root: None, workspace: Workspace, cli: Cli, start: Start) -> None:
    require_readable_filters()
    target = ready(start(*as_user(NOBODY), waiter(workspace)))
    add_filter(target, "reboot")
    diagnosis = agree(workspace, cli.as_user(NOBODY), target)
    assert diagnosis.failing == ["attach", "load"]
    assert "failed" not in apply(workspace, diagnosis.checks["seccomp"]["command"])


@pytest.mark.parametrize(
    ("call", "check", "failing"),
    [("ptrace", "ptrace", ["attach", "load"]), ("perf_event_open", "perf", []), ("bpf", "bpf", [])],
)
def test_a_sandbox_of_our_own(
    workspace: Workspace, cli: Cli, start: Start, call: str, check: str, failing: list[str]
) -> None:
    target = ready(start(waiter(workspace)))
    sandbox = workspace.program("inspect/without_call"), SYSTEM_CALLS[call], errno.EPERM
    # LeakSanitizer would have to trace us.
    diagnosis = agree(workspace, cli.within("env", "LSAN_OPTIONS=detect_leaks=0", *sandbox), target)
    assert diagnosis.failing == failing and diagnosis.checks[check]["status"] != "ok"
    assert (check in diagnosis.verbs["profile"]["causes"]) == (check == "perf")


@pytest.mark.parametrize(
    ("setting", "check"), [("yama/ptrace_scope=1", "access"), ("perf_event_paranoid=3", "perf")]
)
def test_kernel_settings(
    namespaces: None, workspace: Workspace, setting: str, check: str
) -> None:
    """They are kernel-wide, so these are mocks."""
    name, value = setting.split("=")
    mock = "mount -t tmpfs none /proc/sys/kernel && cd /proc/sys/kernel && mkdir yama"
    cli = Cli(workspace.lateattach, "unshare", "-m", "sh", "-c")
    cli = cli.under(f'{mock} && echo {value} >{name} && exec "$@"', "sh").as_user(NOBODY)
    cli = cli.under(workspace.program("hostile/without_perf"))
    found = Diagnosis(cli).checks[check]
    assert found["status"] == "limited"
    assert found["command"] == f"sudo sysctl kernel.{name.replace('/', '.')}={int(value) - 1}"


@pytest.mark.parametrize("file", ["lateattach-agent.so", "events.so"])
def test_a_broken_install(workspace: Workspace, start: Start, file: str) -> None:
    prefix = shutil.copytree(workspace.prefix, workspace.scratch() / "prefix", symlinks=True)
    (path,) = prefix.rglob(file)
    path.unlink()
    diagnosis = agree(workspace, Cli(prefix / "bin/lateattach"), ready(start(waiter(workspace))))
    assert diagnosis.failing == ["attach"]


def test_debug_information(workspace: Workspace, cli: Cli, start: Start) -> None:
    for flag, has_lines in ("-g0", False), ("-g", True):
        target = ready(start(workspace.program("load/waiter", flag)))
        detail = Diagnosis(cli, target.pid).checks["debug_info"]["detail"]
        frames = cli.json("stacks", target.pid)["threads"][0]["frames"]
        (main,) = (frame for frame in frames if frame["function"] == "main")
        assert bool(main["line"]) == has_lines == ("waiter" not in detail)


def test_the_daemon(workspace: Workspace, own_socket: Path, daemon: Daemon, start: Start) -> None:
    cli, target = Cli(workspace.lateattach), ready(start(workspace.program("load/waiter")))
    assert Diagnosis(cli, target.pid).checks["daemon"]["detail"] in cli.refusal("list")
    own_socket.unlink()
    own_socket.symlink_to(daemon.socket)
    assert Diagnosis(cli, target.pid).checks["daemon"]["status"] == "ok"
    assert "made these checks" in cli.ok("doctor", "--daemon")
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        assert "does not answer" in cli.ok("doctor", target.pid, "--timeout=500ms")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("folder", ["proc", "other"])
def test_a_chroot_without_proc(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path, folder: str
) -> None:
    (tmp_path / folder).mkdir()
    target = ready(start(waiter(workspace)))
    assert target.ask(f"chroot {tmp_path}") == "ok"
    diagnosis = Diagnosis(cli, target.pid)
    assert diagnosis.failing == ["attach"] and diagnosis.verbs["load"]["status"] == "limited"
    (reason,) = diagnosis.reasons("attach")
    assert cli.refusal("attach", target.pid, "--tool=events") == f"lateattach: {reason}\n"
