"""What <lateattach/announce.h> costs a runtime, with no tool, with one, and after it."""

import subprocess
from collections import defaultdict

from bench.measure import Bench
from support.cli import TIMEOUT_S
from support.events import Client, select
from support.loading import ready
from support.process import Process

FAST_PAIRS = 100_000_000
HEARD_PAIRS = 5_000  # The channel holds so many.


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
