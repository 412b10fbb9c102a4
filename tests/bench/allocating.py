"""What a malloc() and a free() cost under `heap` and under heaptrack, in the target's CPU time."""

import subprocess
from collections import defaultdict
from statistics import median

from bench.measure import Bench, memory_kb as usage_kb
from bench.table import row, verdict, versus
from support.cli import TIMEOUT_S
from support.process import Process, ready
from support.profiles import totals

PAIRS_PER_THREAD = 100_000
TURNS = 6  # One takes a few milliseconds, and the first only warms up.
LONGER = 20

HEAPTRACK_COST_GOAL = 1 / 2
SAMPLED_GOAL_NS = 15


def turn_ns(target: Process) -> float:
    return float(target.ask("", TIMEOUT_S))


def settled_ns(target: Process) -> float:
    return median([turn_ns(target) for _ in range(TURNS)][1:])


def added_ns(bench: Bench, target: Process, twin: Process, threads: int, *options: str) -> float:
    """The bare twin takes turns with it, since a machine's speed can drift by more than we add."""
    bench.cli.ok("heap", target.pid, "--keep", *options)
    cost_ns = median([turn_ns(target) - turn_ns(twin) for _ in range(TURNS)][1:])
    view = bench.cli.json("heap", target.pid, "--snapshot", "--value", "alloc_objects")
    bench.cli.ok("detach", target.pid)
    seen, made = totals(view)["descend"], TURNS * PAIRS_PER_THREAD * max(threads, 1)
    assert not view["truncated"] and (0 < seen < 3 * made if options else seen == made)
    return cost_ns


def heaptrack_ns(bench: Bench, command: list[str]) -> float:
    """Its interpreter and compressor are other processes, whose time is not counted."""
    output = bench.workspace.scratch() / "heaptrack"
    result = subprocess.run(
        ["heaptrack", "-o", output, *command],
        input="\n" * TURNS,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
    )
    assert int(result.stderr.split("allocations:")[1].split()[0]) >= TURNS * PAIRS_PER_THREAD
    return median(map(float, result.stdout.split("ready\n")[1].split()[1:TURNS]))


def pair_ns(bench: Bench, threads: int) -> dict[str, list[float]]:
    command = [str(bench.workspace.program("heap/churn", "-pthread")), str(threads)]
    costs = defaultdict(list)
    for _ in range(bench.runs):
        with ready(Process(command)) as target, ready(Process(command)) as twin:
            costs["bare"].append(bare_ns := settled_ns(twin))
            costs["peer"].append(heaptrack_ns(bench, command) - bare_ns)
            costs["exact"].append(added_ns(bench, target, twin, threads))
            costs["sampled"].append(added_ns(bench, target, twin, threads, "--sample", "512K"))
    return costs


def memory_kb(bench: Bench) -> tuple[int, int]:
    """The anonymous memory that the agent and the tool add: after one turn, and after many."""
    with ready(Process([bench.workspace.program("heap/churn", "-pthread"), 2])) as target:
        turn_ns(target)
        before = usage_kb(target.pid)["Anonymous"]
        bench.cli.ok("heap", target.pid, "--keep")
        added = []
        for _ in range(LONGER):
            turn_ns(target)
            added.append(usage_kb(target.pid)["Anonymous"] - before)
    return added[0], added[-1]


def report(bench: Bench) -> None:
    for threads, where in (2, "2 threads"), (0, "one thread"):
        costs = {name: median(runs) for name, runs in pair_ns(bench, threads).items()}
        exact, sampled, theirs = (costs[name] for name in ("exact", "sampled", "peer"))
        row(f"malloc and free, {where}, bare", f"{costs['bare']:.1f} ns")
        most = HEAPTRACK_COST_GOAL if threads else None
        versus("  added by heap, beside heaptrack", exact, theirs, "ns", most)
        goal = verdict(f"at most {SAMPLED_GOAL_NS} ns", sampled <= SAMPLED_GOAL_NS)
        row("  added with --sample 512K", f"{sampled:.1f} ns", goal=goal if threads else "")
    early, late = memory_kb(bench)
    row("heap's memory in that target", f"{early} kB")
    row(f"  after {LONGER} times as long", f"{late} kB")
