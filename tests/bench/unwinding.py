"""`stacks` beside eu-stack. Each checks that both did their job before it believes their times."""

import json
import os
import re
import signal
from collections.abc import Iterator

from bench.measure import Bench, Timing
from support.loading import ready
from support.process import Process
from support.stacks import at_rest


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
