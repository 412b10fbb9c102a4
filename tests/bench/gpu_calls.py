"""What tracing adds to a call of the real ROCr's API, above the stand-in for the driver."""

import json
import os
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench.measure import Bench
from bench.table import row, verdict
from support.gpu import GpuProgram, Rocm
from support.process import starter, wait_until

BURST = 20_000  # It fits in the channel, so no call is made cheap by being dropped.

GPU_CALL_GOAL_NS = 150


def bursts_ns(bench: Bench, program: GpuProgram, output: Path | None = None) -> list[float]:
    times_ns = []
    for done in range(bench.runs + 1):
        times_ns.append(float(program.do("time_calls", BURST)))
        while output and output.read_bytes().count(b'"gpu_call"') < (done + 1) * BURST:
            time.sleep(0.1)
    return times_ns[1:]  # The first has touched the channel's pages.


def call_ns(bench: Bench) -> dict[str, list[float]]:
    """Bare; with a tool that only counts; and with the gpu tool, which sends each to its client."""
    with ExitStack() as stack:
        start = starter(stack)
        workspace = bench.workspace
        program = Rocm(workspace, start, "5.2").hsa()
        results = {"bare": bursts_ns(bench, program)}
        results["clock"] = [program.do("time_clock", BURST) for _ in range(bench.runs)]
        tools = {"counted": str(workspace.library("gpu/counts_calls")), "recorded": "gpu"}
        for name, tool in tools.items():
            output = workspace.scratch() / "calls.jsonl"
            client = start(workspace.lateattach, "attach", program.pid, "-t", tool, "-o", output)
            wait_until(lambda: output.exists() and "replay_end" in output.read_text(), "it runs")
            results[name] = bursts_ns(bench, program, output if tool == "gpu" else None)
            client.popen.send_signal(signal.SIGINT)
            assert client.wait() == 0
            assert "lost" not in (json.loads(line)["event"] for line in output.open())
    return results


def report(bench: Bench) -> None:
    if os.geteuid() != 0:
        row("gpu: skipped, since the stand-in needs root", "")
        return
    costs_ns = {name: median(values) for name, values in call_ns(bench).items()}
    clocks_ns = 2 * costs_ns["clock"]
    row("a ROCr call; the peer is two clock reads", f"{costs_ns['bare']:.1f} ns")
    for name, what in ("counted", "for a tool that counts"), ("recorded", "for the gpu tool"):
        added_ns = costs_ns[name] - costs_ns["bare"]
        goal = verdict(f"at most {GPU_CALL_GOAL_NS} ns", added_ns <= GPU_CALL_GOAL_NS)
        figures = f"{added_ns:.0f} ns", f"{clocks_ns:.0f} ns", f"{clocks_ns / added_ns:.1f}x"
        row(f"  added {what}", *figures, goal)
