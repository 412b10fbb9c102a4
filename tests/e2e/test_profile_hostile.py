"""`profile` and `heap` on the hostile targets: none crashes, hangs or stalls, and nor do we."""

import os
import re
import signal
import time

import pytest

from soak.target import KINDS, Harm, Kind, Target
from support.cli import Cli
from support.modes import SOAK
from support.process import DEADLINE_S, wait_until
from support.workspace import Workspace

MEGABYTES = 2048 if SOAK else 64
ALL_KINDS = {
    **KINDS,
    "wrong-rules": Kind("wrong-rules", "../profile/wrong_rules_loop"),
    "large-fork": Kind(
        "large-fork", "../profile/large_fork_loop", flags=(f"-DLARGE_MB={MEGABYTES}",)
    ),
}
RUNS = 34  # Over 500 in all, of each verb.
# On top of a few times the longest fork with nobody attached. The tests may share a busy machine.
STALL_S = 1.0 if SOAK else DEADLINE_S / 2


class Endurance:
    def __init__(self, target: Target) -> None:
        self.target = target
        target.expect_start()
        for _ in range(5):
            target.expect_progress()
        self.usual_s, self.longest_s = target.take_longest_fork_s(), 0.0

    def check(self, stall_s: float = STALL_S) -> None:
        self.target.expect_progress()
        self.longest_s = max(self.longest_s, self.target.take_longest_fork_s())
        if self.longest_s > 3 * self.usual_s + stall_s:
            raise Harm(f"a fork stalled for {self.longest_s:.2f} s")

    def finish(self, what: str) -> None:
        self.target.expect_sound()
        forks = f", longest fork {self.longest_s:.3f} s, alone {self.usual_s:.3f} s"
        name, exceptions = self.target.kind.name, dict(self.target.exceptions())
        print(f"{name}: {what}{forks * ('fork' in name)}, {exceptions}")


@pytest.mark.soak
@pytest.mark.parametrize(
    "kind", ALL_KINDS if SOAK else ["dlopen-signals", "fork", "pthread_create", "wrong-rules"]
)
def test_profile(workspace: Workspace, cli: Cli, kind: str) -> None:
    ways, samples, lost = ["--via=perf", "--via=ptrace", "--wall"], 0, 0
    with Target(workspace, ALL_KINDS[kind]) as target:
        endurance = Endurance(target)
        for run in range(RUNS if SOAK else len(ways)):
            way, before = ways[run % len(ways)], target.exceptions()
            flat = cli.json("profile", target.pid, way, "-F", "999", "-d", "100ms")
            samples += flat["types"][0]["total"]
            lost += flat["lost"]
            endurance.check()
            # Only a stop can cut a transfer short.
            assert way == "--via=ptrace" or target.exceptions()["short"] == before["short"]
        endurance.finish(f"{run + 1} runs of profile, {samples} samples")
    assert samples or (lost and not SOAK)  # On a busy machine it may not have had a turn.


@pytest.mark.soak
@pytest.mark.parametrize(
    "kind", ALL_KINDS if SOAK else ["jemalloc", "dlopen-signals", "fork", "large-fork"]
)
def test_heap(workspace: Workspace, cli: Cli, kind: str) -> None:
    ways, blocks = ["--all", "--sample=4K", "--tree"], 0
    with Target(workspace, ALL_KINDS[kind]) as target:
        endurance = Endurance(target)
        for run in range(RUNS if SOAK else 2):
            way = ways[run % len(ways)]
            duration_s = 0.05 + 2 * endurance.usual_s  # Time for a whole fork.
            flat = cli.json("heap", target.pid, "-d", f"{duration_s:.3f}", "--timeout=20s", way)
            blocks += flat["types"][0]["total"]
            endurance.check()
        endurance.finish(f"{run + 1} runs of heap, {blocks} blocks")
    assert blocks or not SOAK or not re.search("malloc|wrong|large", kind)


def test_a_stalled_fork_would_be_seen(workspace: Workspace) -> None:
    def is_seen() -> bool:
        os.kill(target.pid, signal.SIGSTOP)  # It is mostly in fork().
        time.sleep(3 * endurance.usual_s + 0.2)
        os.kill(target.pid, signal.SIGCONT)
        try:
            endurance.check(stall_s=0.1)
        except Harm as harm:
            return "stalled" in str(harm)
        return False

    with Target(workspace, ALL_KINDS["large-fork"]) as target:
        endurance = Endurance(target)
        wait_until(is_seen, "a stop falls in a fork", timeout_s=6 * DEADLINE_S)
