"""What all measurements use: a stopwatch for commands, and a process's memory and activity."""

import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from support.cli import TIMEOUT_S, Cli
from support.process import Process
from support.procfs import thread_status
from support.workspace import Workspace

ONE_TLS_MODULE_IN = 10


@dataclass
class Timing:
    ms: float
    peak_mb: float
    output: str


class Bench:
    def __init__(self, workspace: Workspace, runs: int) -> None:
        self.workspace = workspace
        self.runs = runs
        self.cli = Cli(workspace.lateattach)

    def timed(self, command: list[str]) -> Timing:
        report, output = (self.workspace.directory / name for name in ("report", "output"))
        with output.open("w") as file:
            result = subprocess.run(
                [self.workspace.program("bench/stopwatch"), report, *command],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.PIPE,
                timeout=TIMEOUT_S,
            )
        assert result.returncode == 0, (command, result.stderr)
        wall_ns, peak_kb = map(int, report.read_text().split())
        return Timing(wall_ns / 1e6, peak_kb / 1024, output.read_text())

    def fillers(self, count: int) -> list[Path]:
        paths = [self.workspace.directory / f"filler{number}.so" for number in range(count)]
        for number, path in enumerate(paths):
            flags = [] if number % ONE_TLS_MODULE_IN else ["-DWITH_TLS"]
            shutil.copy(self.workspace.library("bench/filler", *flags), path)
        return paths


def memory_kb(pid: int) -> dict[str, int]:
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return {name: int(kb) for name, kb in re.findall(r"^(\w+): +(\d+) kB", text, re.M)}


def activity(target: Process) -> tuple[int, int]:
    """Nanoseconds on a CPU, and the number of sleeps, over all of its threads."""
    # The clock id that clock_getcpuclockid() would give.
    cpu_ns = time.clock_gettime_ns(~target.pid << 3 | 2)
    statuses = [thread_status(target.pid, tid) for tid in target.tids()]
    return cpu_ns, sum(int(status["voluntary_ctxt_switches"]) for status in statuses)
