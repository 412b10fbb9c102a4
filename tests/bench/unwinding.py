"""`stacks` beside eu-stack. Each checks that both did their job before it believes their times."""

import json
import os
import re
import signal
from collections.abc import Iterator
from statistics import median

from bench.measure import Bench, Timing
from bench.table import row, verdict, versus
from support.process import Process, at_rest, ready

STACKS_SPEEDUP_GOAL = 10
GROWTH_GOAL = 12


def eu_stack(pid: int, *options: str) -> list[str]:
    return ["eu-stack", *options, "-p", str(pid)]


def crowd(bench: Bench, threads: int, libraries: int) -> list[list[Timing]]:
    """Ours, eu-stack's, and eu-stack's with lines and inlined frames as we give them. They take
    turns on one target, after a turn each to warm up."""
    program = bench.workspace.program("bench/crowd", "-pthread", "-ldl")
    with at_rest(Process([program, threads, *bench.fillers(libraries)])) as target:
        ours = bench.cli.command("stacks", target.pid, "--json")
        commands = ours, eu_stack(target.pid), eu_stack(target.pid, "-s", "-i")
        turns = [[bench.timed(command) for command in commands] for _ in range(1 + bench.runs)]
    for our_timing, *their_timings in turns:
        reply = json.loads(our_timing.output)
        frames = [frame for thread in reply["threads"] for frame in thread["frames"]]
        idle = [frame for frame in frames if frame["function"] == "idle" and frame["line"]]
        assert len(idle) == threads - 1 and not reply["incomplete"]
        for timing in their_timings:
            assert len(re.findall(r"^#\d+ +\w+ idle$", timing.output, re.M)) == threads - 1
    return [list(timings) for timings in zip(*turns[1:])]


def stalls_us(bench: Bench) -> Iterator[tuple[str, list[float], list[float]]]:
    """The longest that a spinning target did not run, by its own clock, during our command and
    during eu-stack's. The target has a CPU to itself, if there are two."""
    cpus = sorted(os.sched_getaffinity(0))
    apart, beside = (["taskset", "-c", str(cpu)] for cpu in (cpus[-1], cpus[0]))
    without_perf = bench.workspace.program("hostile/without_perf")
    with ready(Process([*apart, bench.workspace.program("bench/gap_meter")])) as target:

        def stall_us(command: list[str]) -> float:
            target.popen.send_signal(signal.SIGUSR1)
            target.read_line()
            output = bench.timed([*beside, *command]).output
            target.popen.send_signal(signal.SIGUSR1)
            assert "main" in output and "_start" in output
            return int(target.read_line()) / 1e3

        for what, ours in (
            ("by default", bench.cli.command("stacks", target.pid)),
            ("with no perf events", bench.cli.under(without_perf).command("stacks", target.pid)),
            ("--consistent", bench.cli.command("stacks", target.pid, "--consistent")),
        ):
            turns = [(stall_us(ours), stall_us(eu_stack(target.pid))) for _ in range(bench.runs)]
            yield what, [turn[0] for turn in turns], [turn[1] for turn in turns]


def report(bench: Bench) -> None:
    costs = {}
    for threads, libraries in (256, 200), (2000, 1000), (200, 1000):
        sides = crowd(bench, threads, libraries)
        our_ms, plain_ms, full_ms = (median(timing.ms for timing in side) for side in sides)
        our_mb, plain_mb, _ = (max(timing.peak_mb for timing in side) for side in sides)
        costs[threads] = our_ms, our_mb
        what = f"stacks, {threads} threads, {libraries} libraries"
        versus(what, our_ms, plain_ms, "ms", None if threads == 200 else 1 / STACKS_SPEEDUP_GOAL)
        versus("  beside eu-stack -s -i", our_ms, full_ms, "ms")
        versus("  peak resident memory", our_mb, plain_mb, "MB")
    for what, few, many in zip(("time", "memory"), costs[200], costs[2000]):
        goal = verdict(f"at most {GROWTH_GOAL}x", many <= GROWTH_GOAL * few)
        row(f"  {what} for ten times the threads", "", ratio=f"{many / few:.1f}x", goal=goal)
    for what, ours_us, theirs_us in stalls_us(bench):
        versus(f"  longest pause, {what}", median(ours_us), median(theirs_us), "us", 1)
