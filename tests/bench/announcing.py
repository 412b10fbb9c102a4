"""What <lateattach/announce.h> costs a runtime, with no tool, with one, and after it."""

import subprocess
from collections import defaultdict
from statistics import median

from bench.measure import Bench
from bench.table import row, verdict
from support.cli import TIMEOUT_S
from support.events import Client, select
from support.process import Process, ready

FAST_PAIRS = 100_000_000
HEARD_PAIRS = 5_000  # The channel holds so many.

BRANCH_GOAL_NS = 0.5


def pair_ns(process: Process, way: str, count: int) -> float:
    return int(process.ask(f"{way} {count}", TIMEOUT_S)) / 1000


def measure(bench: Bench) -> dict[str, list[float]]:
    """For making and destroying one object: a value for each run."""
    costs = defaultdict(list)
    for _ in range(bench.runs):
        with ready(Process([bench.workspace.program("bench/announce_timer")])) as process:
            costs["bare"].append(pair_ns(process, "bare", FAST_PAIRS))
            costs["unheard"].append(pair_ns(process, "told", FAST_PAIRS))
            words = "attach", process.pid, "--tool=events:only=runtime", "--json"
            with Process(bench.cli.command(*words), stderr=subprocess.DEVNULL) as attached:
                client = Client(attached)
                client.until("replay_end")
                costs["heard"].append(pair_ns(process, "told", HEARD_PAIRS))
                assert len(select(client.detach(), "object_destroy")) == HEARD_PAIRS
            costs["detached"].append(pair_ns(process, "told", FAST_PAIRS))
    return costs


def report(bench: Bench) -> None:
    costs = {name: median(runs) for name, runs in measure(bench).items()}
    row("an object made and destroyed, bare", f"{costs['bare']:.2f} ns")
    for name, what in ("unheard", "no tool"), ("heard", "a tool"), ("detached", "it detached"):
        added_ns = (costs[name] - costs["bare"]) / 2
        goal = verdict(f"at most {BRANCH_GOAL_NS} ns", added_ns <= BRANCH_GOAL_NS)
        ratio = f"{costs[name] / costs['bare']:.1f}x"
        what = f"  added by each announcement, {what}"
        row(what, f"{added_ns:.2f} ns", ratio=ratio, goal="" if name == "heard" else goal)
