"""Attaching and detaching again and again, with mixed tools, on one process that stays."""

import itertools
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from soak import growth
from soak.residents import Resident, resident
from soak.target import Harm
from soak.trial import run
from support.cli import Cli
from support.daemon import Daemon
from support.workspace import ROOT, Workspace

BRIEFLY = "-d 20ms"
CALLS = "calls:match=read+write+malloc+free+pthread_mutex_*"
# Each is one cycle: its commands, with the process left out. A name in braces is an example tool.
QUICK = [
    [f"attach -t events {BRIEFLY}"],
    [f"attach -t {CALLS} {BRIEFLY}"],
    [f"attach -t heap {BRIEFLY}"],
    [f"attach -t io -t locks -t functions:match=read+close {BRIEFLY}"],
    [f"attach -t {{counts_bytes}} -t {{failures}} -t {{big_blocks}} {BRIEFLY}"],
    ["attach -t events -t {goes_first} --keep", "inspect", "detach"],
    [f"attach -t {{failures}} --isolate {BRIEFLY}"],
    [f"attach -t events -t {{waits_for_openmp}} --follow --exact {BRIEFLY}"],
    [f"attach -t {{annotations}} -t heap:sample=4096 -t {CALLS} {BRIEFLY}"],
]
SLOW = [
    [f"heap {BRIEFLY}"],
    [f"io {BRIEFLY}"],
    [f"locks {BRIEFLY}"],
    [f"profile --calls read,write,usleep,close {BRIEFLY}"],
    ["heap --keep --sample 4K", "heap --snapshot", "detach"],
    ["attach -t events --keep", f"attach {BRIEFLY}", "stacks", "detach"],
    ["attach -t {counts_bytes} --keep", f"attach -t events {BRIEFLY}", "detach counts_bytes"],
    # Some threads are never safe to borrow, and this waits for them until the timeout.
    [f"attach -t {{each_thread}} {BRIEFLY} --timeout 1s", f"profile {BRIEFLY}"],
    [f"attach -t calls:summary,match=mem*+str*+pthread_* {BRIEFLY}"],
    ["attach -t {big_blocks} -t {failures} --keep", f"watch {BRIEFLY}", "detach"],
]
MIX = [cycle for slow in SLOW for cycle in (*QUICK, slow)]
EXAMPLES = [source.stem for source in (ROOT / "examples/tools").glob("*.c")]
# It has no factor in common with the length of the mix, so each cycle goes both ways.
DAEMONS_TURN = 3


@dataclass
class Cycled:
    cycles: int = 0
    steps: int = 0
    harm: str = ""
    refused: list[str] = field(default_factory=list)
    target: list[growth.Reading] = field(default_factory=list)
    daemon: list[growth.Reading] = field(default_factory=list)
    workers: set[int] = field(default_factory=set)
    mappings: dict[str, list[Counter[str]]] = field(default_factory=dict)

    def new_mappings(self, whose: str) -> str:
        readings = self.mappings[whose]
        return ", ".join((readings[-1] - readings[growth.ENDS - 1]).elements())

    def progress(self) -> str:
        target, daemon = (list(each[-1].values()) for each in (self.target, self.daemon))
        return f"{self.cycles} cycles, {len(self.refused)} refused; {target}, its daemon {daemon}"

    def faults(self) -> list[str]:
        if self.harm:
            return [f"harm after {self.cycles} cycles: {self.harm}", *self.refused]
        replaced = ["the daemon's worker was replaced"] * (len(self.workers) > 1)
        return self.refused + replaced + [
            f"the {whose}'s {key} rose by {amount}: {[each[key] for each in readings]}; "
            f"new mappings: {self.new_mappings(whose)}"
            for whose, readings in (("target", self.target), ("daemon", self.daemon))
            for key, amount in growth.grown(readings).items()
        ]


def commands(
    workspace: Workspace, daemon: Daemon, pid: int, mix: list[list[str]]
) -> Iterator[list[list[str]]]:
    """Those of each cycle, without end."""
    tools = {name: workspace.library(f"../../examples/tools/{name}") for name in EXAMPLES}
    for number, cycle in enumerate(itertools.cycle(mix)):
        cli = Cli(workspace.lateattach) if number % DAEMONS_TURN else daemon.cli
        lines = [shlex.split(line.format(**tools)) for line in cycle]
        yield [cli.command(verb, pid, *words) for verb, *words in lines]


def take_readings(target: Resident, daemon: Daemon, cycled: Cycled) -> None:
    with target.resting():
        cycled.target.append(growth.read(target.pid))
        cycled.mappings.setdefault("target", []).append(growth.mappings(target.pid))
    cycled.steps = target.steps
    cycled.workers.update(workers := daemon.workers())
    cycled.daemon.append(growth.read(daemon.pid, *workers))
    cycled.mappings.setdefault("daemon", []).append(growth.mappings(daemon.pid, *workers))


def soak(workspace: Workspace, name: str, count: int, mix: list[list[str]] = MIX) -> Cycled:
    cycled = Cycled()
    with resident(workspace, name) as target, Daemon(workspace, quiet=True).start() as daemon:
        cycles = commands(workspace, daemon, target.pid, mix)
        try:
            # A worker keeps the symbols of each library that it has met, up to a limit.
            for _ in range(count // 2):
                daemon.call("Stacks", pid=target.pid)
            for reading in range(1, growth.READINGS + 1):
                while cycled.cycles < count * reading // growth.READINGS:
                    for command in next(cycles):
                        if (result := run(command)).status:
                            cycled.refused.append(f"{shlex.join(command[1:])}: {result.message}")
                    cycled.cycles += 1
                    target.expect_alive()
                    # An idle worker would end, and take with it whatever it had leaked.
                    daemon.call("Inspect", pid=target.pid, only=["tools"])
                take_readings(target, daemon, cycled)
                print(f"  {name}: {cycled.progress()}", file=sys.stderr)
        except Harm as harm:
            cycled.harm = str(harm)
    return cycled
