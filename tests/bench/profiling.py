"""What `profile` costs its target, and what it costs itself over time."""

import time
from contextlib import ExitStack
from statistics import median

from bench.measure import Bench, memory_kb
from bench.table import row, verdict
from support.process import Process, ready, starter
from support.profiles import Recording, totals

ROUNDS = 4
MEMORY_AT_S = 2, 20
MEMORY_HZ = 2000

PROFILE_GOAL_PERCENT = 1
PROFILE_GROWTH_GOAL = 1.1


def record(bench: Bench, stack: ExitStack, target: Process, *options: str) -> Recording:
    return Recording(bench.cli, starter(stack), "profile", target.pid, "--json", *options)


def work_ns(target: Process) -> float:
    return median(int(target.ask("").split()[0]) for _ in range(ROUNDS))


def slowdowns(bench: Bench, *options: str) -> list[float]:
    """In percent. Each profiled turn is set against the bare ones before and after it."""
    program, results = bench.workspace.program("bench/steady_work"), []
    with ready(Process([program])) as target, ExitStack() as stack:
        before = work_ns(target)
        for _ in range(bench.runs):
            recording = record(bench, stack, target, *options)
            profiled = work_ns(target)
            assert totals(recording.flat())["work"]
            after = work_ns(target)
            results.append(100 * (2 * profiled / (before + after) - 1))
            before = after
    return results


def memory_over_time(bench: Bench) -> tuple[list[int], int]:
    """The client's anonymous kB at each of MEMORY_AT_S, and how many samples it took in all."""
    program, sizes_kb = bench.workspace.program("bench/steady_work"), []
    with ready(Process([program])) as target, ExitStack() as stack:
        recording = record(bench, stack, target, f"--frequency={MEMORY_HZ}")
        start = time.monotonic()
        for moment_s in MEMORY_AT_S:
            while time.monotonic() < start + moment_s:
                target.ask("")
            time.sleep(0.5)  # Until its queue is empty.
            sizes_kb.append(memory_kb(recording.client.pid)["Anonymous"])
        samples = recording.flat()["types"][0]["total"]
    return sizes_kb, samples


def report(bench: Bench) -> None:
    for what, options in (
        ("profile at 99 Hz", ()),
        ("  at ten times that", ("--frequency=990",)),
        ("  by ptrace at 99 Hz", ("--via=ptrace",)),
    ):
        percents = slowdowns(bench, *options)
        met = median(percents) < PROFILE_GOAL_PERCENT
        goal = "" if options else verdict(f"under {PROFILE_GOAL_PERCENT}%", met)
        spread = f"({min(percents):.2f} to {max(percents):.2f})"
        row(f"{what}, slowdown", f"{median(percents):.2f}%", goal=f"{goal} {spread}")
    (early_kb, late_kb), samples = memory_over_time(bench)
    row(f"  our memory after {MEMORY_AT_S[0]} s", f"{early_kb / 1024:.1f} MB")
    goal = verdict(f"at most {PROFILE_GROWTH_GOAL}x", late_kb <= PROFILE_GROWTH_GOAL * early_kb)
    what = f"  after {MEMORY_AT_S[1]} s, and {samples} samples"
    row(what, f"{late_kb / 1024:.1f} MB", ratio=f"{late_kb / early_kb:.2f}x", goal=goal)
