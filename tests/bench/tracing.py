"""Events on their way into a trace file."""

import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.measure import Bench, activity
from bench.table import row, verdict, versus
from support.cli import TIMEOUT_S
from support.process import Process, ready
from support.procfs import thread_status

RATE = 2_050_000  # A little over the goal, so that a run which keeps its pace reaches it.
SETTLE_S = 0.3  # For what still waits to be written.

EVENT_RATE_GOAL = 2_000_000
FLAT_MEMORY_GOAL = 1.05


@dataclass
class Run:
    due: int
    written: int
    seconds: float
    reader_ns: float  # Our CPU time, for each event written.
    # Ours and the target's together.
    final_kb: int
    peak_kb: int


def record(bench: Bench, extension: str, count: int, *options: str) -> Run:
    program = bench.workspace.program("bench/paced_calls")
    with tempfile.TemporaryDirectory() as directory, ready(Process([program])) as target:
        path = Path(directory, f"run.{extension}")
        words = ["--calls", "rand_r,nothing", "-o", str(path), *options]
        command = bench.cli.command("trace", target.pid, *words)
        with Process(command, stderr=subprocess.STDOUT) as client:
            assert "'nothing' matches no call" in client.read_line()
            before_ns = activity(client)[0]
            seconds = int(target.ask(f"{count} {RATE}", TIMEOUT_S)) / 1e9
            spent_ns = activity(client)[0] - before_ns
            time.sleep(SETTLE_S)
            statuses = [thread_status(each.pid, each.pid) for each in (client, target)]
            client.popen.terminate()
            assert client.wait() == 0
        summary = bench.cli.json("report", path)
    written = summary["kinds"]["call"]
    assert written + summary["lost"] == count
    final_kb, peak_kb = (
        sum(int(status[key].split()[0]) for status in statuses) for key in ("VmRSS", "VmHWM")
    )
    return Run(count, written, seconds, spent_ns / written, final_kb, peak_kb)


def report(bench: Bench) -> None:
    short, long = (record(bench, "ctf", seconds * RATE) for seconds in (1, 10))
    for run in short, long:
        rate, lost = run.written / run.seconds, run.due - run.written
        goal = verdict("2 M/s, none lost", rate >= EVENT_RATE_GOAL and not lost)
        row(f"calls into CTF for {run.seconds:.1f} s", f"{rate / 1e6:.2f} M/s", goal=goal)
        row("  lost", str(lost))
    growth = long.final_kb / short.final_kb
    sizes = f"{long.final_kb / 1024:.1f} MB", f"{short.final_kb / 1024:.1f} MB"
    goal = verdict("flat", growth <= FLAT_MEMORY_GOAL)
    row("  memory at the end, beside the short run", *sizes, f"{growth:.2f}x", goal)
    row("  at its peak", f"{long.peak_kb / 1024:.1f} MB", f"{short.peak_kb / 1024:.1f} MB")
    text_ns = record(bench, "jsonl", RATE // 2, "--exact").reader_ns
    perfetto_ns = record(bench, "pftrace", RATE, "--exact").reader_ns
    versus("  our CPU an event, beside JSON Lines", long.reader_ns, text_ns, "ns")
    versus("  likewise for Perfetto", perfetto_ns, text_ns, "ns")
