"""Real-time programs. Our thread inherits its policy and its CPUs from the one that we borrow."""

import os

import pytest

from support.cli import Cli
from support.events import Attach
from support.footprint import untouched
from support.loading import expect_sound, marker, waiter
from support.modes import SOAK
from support.needs import require_success, require_two_cpus
from support.process import Process, Start, ready, wait_until
from support.procfs import tids_of
from support.workspace import Workspace

FIFO = "chrt", "--fifo", 1
DEADLINE = "--deadline", "--sched-runtime", 2_000_000, "--sched-period", 10_000_000, 0


@pytest.fixture(autouse=True)
def right_to_real_time() -> None:
    require_success("the right to use real-time policies", *FIFO, "true")


def poller(workspace: Workspace, start: Start, *arguments: str) -> Process:
    return ready(start(*FIFO, workspace.program("load/polls", "-pthread"), *arguments))


def policies_of_ours(target: Process, attach: Attach) -> list[int]:
    before = tids_of(target.pid)
    client = attach(target.pid, "events")
    policies = [os.sched_getscheduler(tid) for tid in tids_of(target.pid) - before]
    client.detach()
    return policies


def test_an_ordinary_thread_is_borrowed_first(
    workspace: Workspace, start: Start, attach: Attach
) -> None:
    target = poller(workspace, start, "two threads")
    (second,) = tids_of(target.pid) - {target.pid}
    os.sched_setscheduler(second, os.SCHED_OTHER, os.sched_param(0))
    assert policies_of_ours(target, attach) == [os.SCHED_OTHER]


def test_a_real_time_thread_will_do(workspace: Workspace, start: Start, attach: Attach) -> None:
    assert policies_of_ours(poller(workspace, start), attach) == [os.SCHED_FIFO]


def test_a_deadline_thread_needs_reset_on_fork(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    require_success("room for a deadline thread", "chrt", *DEADLINE, "true")
    target = ready(start("chrt", *DEADLINE, waiter(workspace)))
    with untouched(target):
        assert "--reset-on-fork" in cli.refusal("load", target.pid, marker(workspace))
    expect_sound(target)
    target = ready(start("chrt", "--reset-on-fork", *DEADLINE, waiter(workspace)))
    cli.ok("load", target.pid, marker(workspace))
    assert target.read_line() == "loaded 0"


@pytest.mark.soak
@pytest.mark.skipif(not SOAK, reason="it would starve the tests beside it; ./dev soak runs it")
def test_our_thread_gets_no_cpu(workspace: Workspace, cli: Cli, start: Start) -> None:
    cpus = require_two_cpus()
    target = poller(workspace, start)
    os.sched_setaffinity(target.pid, {max(cpus)})
    assert target.ask("") == "polling"
    message = cli.refusal("load", target.pid, marker(workspace), "--timeout", "300ms")
    assert "gets no CPU" in message and "taskset" in message
    for tid in tids_of(target.pid):
        os.sched_setaffinity(tid, cpus)
    cli.ok("load", target.pid, marker(workspace))
    assert (target.read_line(), target.ask("")) == ("loaded 0", "ok")
    wait_until(lambda: len(target.tids()) == 1, "our thread has left")
