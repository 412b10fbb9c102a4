"""What blocked threads wait for, deadlocks, and that looking disturbs no wait."""

import os
from typing import Any

import pytest

from support.cli import Cli
from support.daemon import Daemon
from support.glibc import STRIPPED, Glibc
from support.modes import SOAK
from support.process import NOBODY, OWN_PIDS, Start, as_user, at_rest, await_rest, ready
from support.procfs import first_child, turns
from support.stacks import (
    MODES,
    by_name,
    functions,
    reason,
    shapes_program,
    start_shapes,
    without_perf,
)
from support.watching import require_route
from support.workspace import Workspace

# A thread's name; its wait's kind, the variable, and the thread that it waits for.
WAITS = {
    "mutex": ("mutex", "plain", "waits"),
    "robust": ("mutex", "robust", "waits"),
    "inheriting": ("mutex", "inheriting", "waits"),
    "reader": ("rwlock", "shared", "waits"),
    "writer": ("rwlock", "shared", "waits"),
    "stream": ("stream", None, "waits"),
    "join": ("join", None, "pause"),
    "condition": ("condition", "condition", None),
    "semaphore": ("semaphore", "semaphore", None),
    "barrier": ("barrier", "barrier", None),
    "sleep": ("sleep", None, None),
    "pause": ("signal", None, None),
    "read": ("read", None, None),
    "write": ("write", None, None),
    "recv": ("read", None, None),
    "epoll": ("poll", None, None),
}
CYCLES = [["itself"], ["left", "right"], ["ring-1", "ring-2", "ring-3"]]


def expect_waits(reply: Any) -> None:
    names = {thread["tid"]: thread["name"] for thread in reply["threads"]}
    threads, found = by_name(reply), {}
    for name in WAITS:
        wait = threads[name]["wait"]
        variable = (wait.get("symbol") or "").split("+")[0] or None
        found[name] = wait["kind"], variable, names.get(wait.get("owner"))
        own = functions(threads[name], "waits")
        assert own[-1] == f"in_{name}" if own else reason(threads[name])
    assert found == WAITS
    for name in "read", "write", "recv", "epoll":
        wait = threads[name]["wait"]
        assert wait["file"] == os.readlink(f"/proc/{reply['pid']}/fd/{wait['fd']}")
    assert reply["deadlocks"] == []
    # In glibc 2.17, pthread_barrier_wait is assembly with no unwind rules.
    assert {name for name in threads if reason(threads[name])} <= {"barrier"}


def cycles(reply: Any) -> list[list[str]]:
    threads = {thread["tid"]: thread for thread in reply["threads"]}
    for tids in (deadlock["tids"] for deadlock in reply["deadlocks"]):
        assert [threads[tid]["wait"]["owner"] for tid in tids] == [*tids[1:], tids[0]]
    return sorted(
        sorted(threads[tid]["name"] for tid in each["tids"]) for each in reply["deadlocks"]
    )


def test_each_kind_of_wait(glibc: Glibc, cli: Cli, start: Start, user: int | None) -> None:
    target = at_rest(start(*as_user(user), glibc.program("stacks/waits", "-pthread")))
    for options in MODES:
        expect_waits(cli.as_user(user).json("stacks", target.pid, *options))
        await_rest(target.pid)
    assert target.ask("alive") == "alive"


def test_waits_in_a_stripped_libc(workspace: Workspace, cli: Cli, start: Start) -> None:
    glibc = Glibc(workspace, f"2.39{STRIPPED}")
    expect_waits(cli.json("stacks", at_rest(start(glibc.program("stacks/waits", "-pthread"))).pid))


def test_blocked_threads_do_not_even_wake(host: Glibc, cli: Cli, start: Start) -> None:
    target = at_rest(start(host.program("stacks/waits", "-pthread")))
    cli.ok("stacks", target.pid, "--no-stop")  # By now each is counted as off its CPU.
    before = turns(target.pid)
    for options in MODES:
        assert cli.json("stacks", target.pid, *options)["hold_ns"] == 0
    assert turns(target.pid) == before


@pytest.mark.matrix
@pytest.mark.parametrize("options", ["", "--consistent", "--no-stop"])
def test_waits_in_code_that_needs_its_frame_pointer(
    host: Glibc, cli: Cli, start: Start, user: int | None, options: str
) -> None:
    """/proc does not show that register. No wait may end, however we get at it."""
    target = at_rest(start(*as_user(user), host.program("stacks/waits", "-pthread", "-O0")))
    expect_waits(cli.as_user(user).json("stacks", target.pid, *options.split()))
    await_rest(target.pid)
    assert target.ask("alive") == "alive"


def test_deadlocks(glibc: Glibc, cli: Cli, start: Start) -> None:
    target = at_rest(start(glibc.program("stacks/deadlocks", "-pthread")))
    for options in MODES:
        assert cycles(cli.json("stacks", target.pid, *options)) == CYCLES


def test_a_deadlock_as_text(host: Glibc, cli: Cli, start: Start) -> None:
    target = at_rest(start(host.program("stacks/deadlocks", "-pthread")))
    threads = by_name(cli.json("stacks", target.pid))
    left, right = threads["left"], threads["right"]
    assert (
        f"deadlock of 2 threads:\n  thread {left['tid']} (left) waits for the mutex locks+0x28 "
        f"at {left['wait']['address']}, held by thread {right['tid']}\n"
    ) in cli.ok("stacks", target.pid)


def test_owners_in_a_pid_namespace_have_our_ids(
    namespaces: None, host: Glibc, cli: Cli, start: Start
) -> None:
    program = host.program("stacks/deadlocks", "-pthread")
    pid = first_child(ready(start(*OWN_PIDS, program)).pid)
    await_rest(pid)
    assert cycles(cli.json("stacks", pid)) == CYCLES


@pytest.mark.soak
def test_busy_locks_are_no_deadlock(host: Glibc, cli: Cli, start: Start) -> None:
    target = ready(start(host.program("stacks/contention", "-pthread")))
    for _ in range(200 if SOAK else 8):
        assert cli.json("stacks", target.pid)["deadlocks"] == []


def test_registers_come_from_bpf_or_the_broker(
    root: None, workspace: Workspace, host: Glibc, daemon: Daemon, start: Start
) -> None:
    require_route(workspace, "iterator")
    target = start_shapes(start, shapes_program(host), "pause", "by_register", user=NOBODY)
    whole = ["rest", "with_register_rules", "by_register", "begin"]
    direct = Cli(workspace.lateattach)
    direct.ok("stacks", target.pid, "--no-stop")
    before = turns(target.pid)
    for cli in direct, daemon.cli.as_user(NOBODY):
        reply = cli.json("stacks", target.pid, "--no-stop")
        assert (functions(by_name(reply)["by_register"], "shapes"), reason(reply)) == (whole, "")

    thread = by_name(direct.as_user(NOBODY).json("stacks", target.pid, "--no-stop"))["by_register"]
    assert functions(thread, "shapes") == whole[:2]
    assert "--no-stop forbids a stop" in reason(thread) and "BPF" in reason(thread)
    assert turns(target.pid) == before

    reply = direct.as_user(NOBODY).json("stacks", target.pid)
    assert functions(by_name(reply)["by_register"], "shapes") == whole and reply["hold_ns"]


def test_no_stop_never_stops_a_running_thread(
    workspace: Workspace, host: Glibc, cli: Cli, start: Start, user: int | None
) -> None:
    target = start_shapes(start, shapes_program(host), "spin", "inlined", user=user)
    for each in cli, without_perf(workspace, cli):
        reply = each.as_user(user).json("stacks", target.pid, "--no-stop")
        thread = by_name(reply)["inlined"]
        assert (reply["hold_ns"], thread["state"]) == (0, "running")
        assert "begin" in functions(thread, "shapes") or "it kept running" in reason(thread)
        assert turns(target.pid)[thread["tid"]][1] == "0"
