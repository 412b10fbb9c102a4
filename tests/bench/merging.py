"""Merged views: real processes beside eu-stack, and the replies of a very large simulated job."""

import json
import os
import random
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from bench.measure import Bench, Timing
from bench.table import row, verdict, versus
from bench.unwinding import eu_stack
from support.merged import as_lsf_rank, hung_ring, members, once_hung, ranges, ring_line, worker
from support.process import Process, at_rest

REAL_RANKS, REAL_ODD_RANK, LOOKS = 16, 3, 8
RANKS, ODD_RANK = 100_000, 61_803

MERGED_SPEEDUP_GOAL = 10
MERGE_GOAL_S = 5
MERGE_GOAL_MB = 500


def beside_eu_stack(
    bench: Bench, count: int, runs: int, *options: str
) -> tuple[list[Timing], list[float]]:
    """Ours for all at once, and the sum of eu-stack's times. Each has a turn to warm up."""
    program = worker(bench.workspace)
    with ExitStack() as stack:
        commands = ([*as_lsf_rank("bench", rank, count), str(program)] for rank in range(count))
        pids = [at_rest(stack.enter_context(Process(command))).pid for command in commands]
        ours, theirs = [], []
        for _ in range(1 + runs):
            ours.append(bench.timed(bench.cli.command("stacks", *pids, "--json", *options)))
            timings = [bench.timed(eu_stack(pid)) for pid in pids]
            assert all(" east\n" in timing.output for timing in timings)
            theirs.append(sum(timing.ms for timing in timings))
    for timing in ours:
        [place] = json.loads(timing.output)["groups"][0]["places"]
        assert place["ranks"] == ranges(range(count)) and place["frame"]["line"]
    return ours[1:], theirs[1:]


def real_views(bench: Bench) -> list[Any]:
    """Looks at a hung job of Open MPI, whose ranks spin in other places each time."""
    with hung_ring(bench.workspace, "openmpi", REAL_RANKS, REAL_ODD_RANK) as pids:
        return [once_hung(bench.cli, pids) for _ in range(LOOKS)]


def node_reply(view: Any, node: int, models: dict[int, int]) -> Any:
    """`models` has, for each rank of the node, the real one whose stacks it gets."""
    tree = []
    for branch in view["groups"][0]["tree"]:
        real = members(branch["ranks"])
        if ranks := [rank for rank, model in models.items() if model in real]:
            threads = len(ranks) * branch["threads"] // len(real)
            tree.append({**branch, "ranks": ranges(ranks), "threads": threads})
    host = {"host": f"node{node}", "ranks": list(models), "pids": [1000 + r for r in models]}
    own = {"size": RANKS, "ranks": ranges(models), "tree": tree, "hosts": [host]}
    return {**view, "narrowed": False, "groups": [{**view["groups"][0], **own}]}


def node_replies(views: list[Any], per_node: int, scattered: bool) -> Iterator[Any]:
    chance = random.Random(1)
    order = chance.sample(range(RANKS), RANKS) if scattered else list(range(RANKS))
    odd = {ODD_RANK: REAL_ODD_RANK, ODD_RANK + 1: REAL_ODD_RANK + 1}
    usual = [rank for rank in range(REAL_RANKS) if rank not in odd.values()]
    for node, first in enumerate(range(0, RANKS, per_node)):
        ranks = order[first:first + per_node]
        models = {rank: odd.get(rank, chance.choice(usual)) for rank in ranks}
        yield node_reply(chance.choice(views), node, models)


def simulated(bench: Bench, views: list[Any], per_node: int, scattered: bool) -> list[Timing]:
    directory = bench.workspace.scratch()
    files: list[Path] = []
    for reply in node_replies(views, per_node, scattered):
        files.append(directory / f"{len(files)}.json")
        files[-1].write_text(json.dumps(reply, separators=(",", ":")))
    command = bench.cli.command("report", *files, "--json")
    timings = [bench.timed(command) for _ in range(min(bench.runs, 3))]
    for timing in timings:
        [group] = json.loads(timing.output)["groups"]
        assert group["ranks"] == f"0-{RANKS - 1}" and len(group["hosts"]) == len(files)
        assert [each["ranks"] for each in group["odd"]] == [str(ODD_RANK), str(ODD_RANK + 1)]
        assert group["odd"][0]["frame"]["line"] == ring_line("It sleeps")
    for file in files:
        file.unlink()
    return timings


def report(bench: Bench) -> None:
    for what, count, runs, options, most in (
        ("merged stacks, 64 processes", 64, bench.runs, "", 1 / MERGED_SPEEDUP_GOAL),
        ("  with --all, and so libc's lines", 64, bench.runs, "--all", None),
        ("  640 processes", 640, 1, "", None),
    ):
        ours, theirs_ms = beside_eu_stack(bench, count, runs, *options.split())
        our_ms = median(timing.ms for timing in ours)
        versus(what, our_ms, median(theirs_ms), "ms", most)
        row("    peak resident memory", f"{max(timing.peak_mb for timing in ours):.1f} MB")
    if os.geteuid() != 0:
        row("simulated ranks: skipped, since mpirun's network namespace needs root", "")
        return
    views = real_views(bench)
    for per_node, scattered in (64, False), (64, True), (8, True):
        timings = simulated(bench, views, per_node, scattered)
        seconds = median(timing.ms for timing in timings) / 1e3
        peak_mb = max(timing.peak_mb for timing in timings)
        layout = "scattered" if scattered else "in blocks"
        what = f"{RANKS} ranks, {per_node} a node, {layout}"
        goal = verdict(f"under {MERGE_GOAL_S} s", seconds < MERGE_GOAL_S)
        row(what, f"{seconds:.2f} s", goal=goal)
        goal = verdict(f"under {MERGE_GOAL_MB} MB", peak_mb < MERGE_GOAL_MB)
        row("  peak resident memory", f"{peak_mb:.1f} MB", goal=goal)
