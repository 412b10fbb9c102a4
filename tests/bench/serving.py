"""The daemon: a repeated call, many subscribers, and what it costs when nobody wants anything."""

import os
import time
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median

from bench.measure import Bench, activity, memory_kb
from bench.table import row, verdict
from support.cli import TIMEOUT_S
from support.daemon import Daemon
from support.events import select
from support.loading import waiter
from support.process import Process, ready, wait_until

CALLS = 500
TARGETS = 100
SUBSCRIBERS_EACH = 2
CYCLES = 200

IDLE_S = 3
CALL_GOAL_MS = 2
DAEMON_GOAL_MB = 10


@dataclass
class Fanout:
    subscribers: int
    due: int
    missing: int
    seconds: float


@dataclass
class Idle:
    resident_kb: int
    wakeups: int


def running(bench: Bench, stack: ExitStack) -> Daemon:
    daemon = Daemon(bench.workspace).start()
    stack.callback(daemon.kill)
    return daemon


def inspect_ms(bench: Bench) -> tuple[list[float], list[float]]:
    """Calls on one connection, by the client's clock; and whole commands with no daemon."""
    with ExitStack() as stack:
        target = ready(stack.enter_context(Process([waiter(bench.workspace)])))
        connection = stack.enter_context(running(bench, stack).connect())
        calls_ms = []
        for _ in range(1 + CALLS):
            began = time.perf_counter()
            picture = connection.call("Inspect", pid=target.pid)
            calls_ms.append((time.perf_counter() - began) * 1000)
            assert picture["threads"][0]["tid"] == target.pid and not picture["incomplete"]
        command = bench.cli.command("inspect", target.pid, "--json")
        commands_ms = [bench.timed(command).ms for _ in range(bench.runs)]
    return calls_ms[1:], commands_ms


def fan_out(bench: Bench) -> Fanout:
    """All targets load, unload and start threads at once. For root, every second one is watched."""
    program = bench.workspace.program("watch/cycles", "-pthread", "-ldl")
    library = bench.workspace.library("bench/filler", name="cycled.so")
    with ExitStack() as stack:
        daemon = running(bench, stack)
        targets = [ready(stack.enter_context(Process([program, library]))) for _ in range(TARGETS)]
        streams = [
            daemon.call("Watch", pid=target.pid, persist=True)
            if number % 2 and os.geteuid() == 0
            else daemon.call("Attach", pid=target.pid, persist=True, tools=["events"])
            for number, target in enumerate(targets)
        ]
        subscribers = [
            stack.enter_context(daemon.stream("Subscribe", id=stream["id"], since=0)[0])
            for stream in SUBSCRIBERS_EACH * streams
        ]
        for subscriber in subscribers:
            subscriber.until("replay_end")
        began = time.monotonic()
        for target in targets:
            target.send(f"finish {CYCLES}")
        routines = {target.pid: target.read_line(TIMEOUT_S).split()[1] for target in targets}
        for target in targets:
            wait_until(lambda: len(target.tids()) <= 2, "its threads have gone")
            target.popen.kill()
        due, came = 4 * CYCLES * len(subscribers), 0
        for subscriber in subscribers:
            pid, events = subscriber.end()["pid"], subscriber.events
            assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
            for kind in "library_load", "library_unload":
                came += sum("cycled" in event["path"] for event in select(events, kind))
            for kind in "thread_start", "thread_exit":
                came += len(select(events, kind, start_routine=routines[pid]))
        seconds = time.monotonic() - began
    return Fanout(len(subscribers), due, due - came, seconds)


def idle(bench: Bench, seconds: float) -> Idle:
    """After it has done some work, and its worker has gone."""
    with ExitStack() as stack:
        daemon = running(bench, stack)
        target = ready(stack.enter_context(Process([waiter(bench.workspace)])))
        daemon.call("Inspect", pid=target.pid)
        wait_until(lambda: not daemon.workers(), "the worker has gone")
        time.sleep(0.5)  # It is still to collect that.
        assert daemon.process
        _, before = activity(daemon.process)
        time.sleep(seconds)
        cost = Idle(memory_kb(daemon.pid)["Rss"], activity(daemon.process)[1] - before)
    return cost


def report(bench: Bench) -> None:
    call_ms, command_ms = (median(times_ms) for times_ms in inspect_ms(bench))
    goal = verdict(f"under {CALL_GOAL_MS} ms", call_ms < CALL_GOAL_MS)
    figures = f"{call_ms:.2f} ms", f"{command_ms:.2f} ms", f"{command_ms / call_ms:.1f}x"
    row("Inspect by socket, beside a command", *figures, goal)
    fanout = fan_out(bench)
    what = f"{fanout.subscribers} subscribers on {TARGETS} targets"
    row(what, f"{fanout.seconds:.1f} s")
    goal = verdict("none", not fanout.missing)
    row(f"  events missing, of {fanout.due}", str(fanout.missing), goal=goal)
    rest = idle(bench, IDLE_S)
    goal = verdict(f"under {DAEMON_GOAL_MB} MB", rest.resident_kb < DAEMON_GOAL_MB * 1024)
    row("idle daemon, resident memory", f"{rest.resident_kb / 1024:.1f} MB", goal=goal)
    row(f"  wake-ups in {IDLE_S} s", str(rest.wakeups), goal=verdict("none", not rest.wakeups))
