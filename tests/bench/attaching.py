"""`inspect`, `load` and `attach` beside gdb, and an idle agent. Each checks that the commands did
their job before it believes their times."""

import json
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from itertools import takewhile
from statistics import median
from subprocess import PIPE

from bench.measure import Bench, Timing, activity, memory_kb
from bench.table import row, verdict
from support.cli import TIMEOUT_S
from support.loading import marker, waiter
from support.process import Argument, Process, ready

RTLD_NOW = 2
# The agent checks its list of threads a few times in its first second.
SETTLE_S = 1.5

INSPECT_SPEEDUP_GOAL = 50
LOAD_SPEEDUP_GOAL = 40
ATTACH_GOAL_MS = 15
PEAK_GOAL_MB = 100
HOLD_GOAL_MS = 2
IDLE_GOAL_KB = 1024
IDLE_S = 3


@dataclass
class IdleCost:
    resident_kb: int
    anonymous_kb: int
    cpu_ns: int
    wakeups: int


def gdb(pid: int, *commands: str) -> list[str]:
    options = ["-q", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", str(pid)]
    return ["gdb", *options, *(word for command in commands for word in ("-ex", command))]


def inspect(bench: Bench, threads: int, libraries: int) -> tuple[list[Timing], list[Timing]]:
    """Ours and gdb's, taking turns on one target, after a turn each to warm up."""
    program = bench.workspace.program("bench/crowd", "-pthread", "-ldl")
    ours, theirs = [], []
    with ready(Process([program, threads, *bench.fillers(libraries)])) as target:
        for _ in range(1 + bench.runs):
            ours.append(bench.timed(bench.cli.command("inspect", target.pid, "--json")))
            theirs.append(bench.timed(gdb(target.pid, "info threads", "info sharedlibrary")))
    for timing in ours:
        picture = json.loads(timing.output)
        assert len(picture["threads"]) == threads and not picture["incomplete"]
        assert len(picture["namespaces"][0]["libraries"]) > libraries
    for timing in theirs:
        assert len(re.findall(r"^[* ] +\d+ +Thread 0x", timing.output, re.M)) == threads
        assert timing.output.count("/filler") == libraries
    return ours[1:], theirs[1:]


def load(bench: Bench, command: list[Argument]) -> tuple[list[Timing], list[Timing]]:
    """Ours and gdb's, each time into a fresh idle target."""
    library = marker(bench.workspace)
    call = f'call (void *)dlopen("{library}", {RTLD_NOW})'
    ours, theirs = [], []
    for _ in range(1 + bench.runs):
        with ready(Process(command)) as target:
            ours.append(bench.timed(bench.cli.command("load", target.pid, library, "--json")))
            assert target.read_line() == "loaded 0"
        with ready(Process(command)) as target:
            theirs.append(bench.timed(gdb(target.pid, call)))
            assert target.read_line() == "loaded 0"
    return ours[1:], theirs[1:]


def load_in_crowd(bench: Bench, threads: int, libraries: int) -> tuple[list[Timing], list[Timing]]:
    program = bench.workspace.program("bench/crowd", "-pthread", "-ldl")
    return load(bench, [program, threads, *bench.fillers(libraries)])


def attach_ms(bench: Bench, threads: int, libraries: int) -> tuple[list[float], list[float]]:
    """To `replay_end`, each time in a fresh target; and gdb's listing the same."""
    program = bench.workspace.program("bench/crowd", "-pthread", "-ldl")
    command: list[Argument] = [program, threads, *bench.fillers(libraries)]
    ours, theirs = [], []
    for _ in range(1 + bench.runs):
        with ready(Process(command)) as target:
            theirs.append(bench.timed(gdb(target.pid, "info threads", "info sharedlibrary")).ms)
            attach = bench.cli.command("attach", target.pid, "--tool=events", "--json")
            began_ns = time.monotonic_ns()
            with subprocess.Popen(attach, stdout=PIPE, stderr=subprocess.DEVNULL) as client:
                assert client.stdout
                lines = list(takewhile(lambda line: b"replay_end" not in line, client.stdout))
                ours.append((time.monotonic_ns() - began_ns) / 1e6)
                client.terminate()
                client.communicate(timeout=TIMEOUT_S)
        assert client.returncode == 0
        assert sum(b'"thread_start"' in line for line in lines) == threads
    return ours[1:], theirs[1:]


def longest_gaps_ms(bench: Bench) -> list[float]:
    """The longest that a spinning target did not run during a load, by its own clock."""
    gaps_ms = []
    for _ in range(bench.runs):
        with ready(Process([bench.workspace.program("bench/gap_meter")])) as target:
            target.popen.send_signal(signal.SIGUSR1)
            target.read_line()
            bench.cli.ok("load", target.pid, marker(bench.workspace))
            assert target.read_line() == "loaded 0"
            target.popen.send_signal(signal.SIGUSR1)
            gaps_ms.append(int(target.read_line()) / 1e6)
    return gaps_ms


def idle_agent(bench: Bench, seconds: float) -> IdleCost:
    with ready(Process([waiter(bench.workspace)])) as target:
        memory_before = memory_kb(target.pid)
        bench.cli.ok("attach", target.pid, "--tool", "events", "--keep")
        assert bench.cli.json("inspect", target.pid)["tools"] and len(target.tids()) == 2
        time.sleep(SETTLE_S)
        cpu_before, wakeups_before = activity(target)
        time.sleep(seconds)
        cpu, wakeups = activity(target)
        memory = memory_kb(target.pid)
    return IdleCost(
        memory["Rss"] - memory_before["Rss"],
        memory["Anonymous"] - memory_before["Anonymous"],
        cpu - cpu_before,
        wakeups - wakeups_before,
    )


def compare(what: str, ours: list[Timing], theirs: list[Timing], speedup: int) -> None:
    our_ms, their_ms = (median(timing.ms for timing in side) for side in (ours, theirs))
    ratio = their_ms / our_ms
    goal = verdict(f"{speedup}x", ratio >= speedup)
    row(what, f"{our_ms:.1f} ms", f"{their_ms:.1f} ms", f"{ratio:.1f}x", goal)


def report_inspect(bench: Bench) -> None:
    for threads, libraries in (256, 200), (2000, 1000):
        ours, theirs = inspect(bench, threads, libraries)
        what = f"inspect, {threads} threads, {libraries} libraries"
        compare(what, ours, theirs, INSPECT_SPEEDUP_GOAL)
        our_mb, their_mb = (max(timing.peak_mb for timing in side) for side in (ours, theirs))
        goal = verdict(f"under {PEAK_GOAL_MB} MB", our_mb < PEAK_GOAL_MB)
        row("  peak resident memory", f"{our_mb:.1f} MB", f"{their_mb:.1f} MB", goal=goal)


def report_load(bench: Bench) -> None:
    ours, theirs = load(bench, [waiter(bench.workspace)])
    compare("load", ours, theirs, LOAD_SPEEDUP_GOAL)
    holds_ms = [json.loads(timing.output)["hold_ns"] / 1e6 for timing in ours]
    for what, values_ms in (
        ("  thread held, by our clock", holds_ms),
        ("  longest pause, by the target's clock", longest_gaps_ms(bench)),
    ):
        goal = verdict(f"under {HOLD_GOAL_MS} ms", median(values_ms) < HOLD_GOAL_MS)
        row(what, f"{median(values_ms):.2f} ms", goal=f"{goal} (worst {max(values_ms):.2f} ms)")
    for threads, libraries in (200, 100), (2000, 1000):
        what = f"load, {threads} threads, {libraries} libraries"
        compare(what, *load_in_crowd(bench, threads, libraries), LOAD_SPEEDUP_GOAL)


def report_attach(bench: Bench) -> None:
    for threads, libraries in (1, 0), (200, 100), (2000, 1000):
        ours_ms, gdb_ms = (median(side) for side in attach_ms(bench, threads, libraries))
        goal = verdict(f"under {ATTACH_GOAL_MS} ms", ours_ms < ATTACH_GOAL_MS)
        figures = f"{ours_ms:.1f} ms", f"{gdb_ms:.1f} ms", f"{gdb_ms / ours_ms:.1f}x"
        what = f"attach, {threads} threads, {libraries} libraries"
        row(what, *figures, goal if threads == 1 else "")


def report_idle(bench: Bench) -> None:
    cost = idle_agent(bench, IDLE_S)
    goal = verdict("under 1 MB", cost.resident_kb < IDLE_GOAL_KB)
    row("idle agent, added resident memory", f"{cost.resident_kb} kB", goal=goal)
    row("  of which anonymous", f"{cost.anonymous_kb} kB")
    goal = verdict("none", not cost.cpu_ns and not cost.wakeups)
    row(f"  CPU in {IDLE_S} s, over {cost.wakeups} wake-ups", f"{cost.cpu_ns} ns", goal=goal)
