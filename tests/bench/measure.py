"""The measurements. Each checks that the commands did their job before it believes their times."""

import json
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from subprocess import PIPE

from support.cli import TIMEOUT_S, Cli
from support.loading import marker, ready, thread_status, waiter
from support.process import Argument, Process
from support.workspace import Workspace

ONE_TLS_MODULE_IN = 10
RTLD_NOW = 2
# The agent checks its list of threads a few times in its first second.
SETTLE_S = 1.5


@dataclass
class Timing:
    ms: float
    peak_mb: float
    output: str


@dataclass
class IdleCost:
    resident_kb: int
    anonymous_kb: int
    cpu_ns: int
    wakeups: int


def gdb(pid: int, *commands: str) -> list[str]:
    options = ["-q", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", str(pid)]
    return ["gdb", *options, *(word for command in commands for word in ("-ex", command))]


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

    def inspect(self, threads: int, libraries: int) -> tuple[list[Timing], list[Timing]]:
        """Ours and gdb's, taking turns on one target, after a turn each to warm up."""
        program = self.workspace.program("bench/crowd", "-pthread", "-ldl")
        ours, theirs = [], []
        with ready(Process([program, threads, *self.fillers(libraries)])) as target:
            for _ in range(1 + self.runs):
                ours.append(self.timed(self.cli.command("inspect", target.pid, "--json")))
                theirs.append(self.timed(gdb(target.pid, "info threads", "info sharedlibrary")))
        for timing in ours:
            picture = json.loads(timing.output)
            assert len(picture["threads"]) == threads and not picture["incomplete"]
            assert len(picture["namespaces"][0]["libraries"]) > libraries
        for timing in theirs:
            assert len(re.findall(r"^[* ] +\d+ +Thread 0x", timing.output, re.M)) == threads
            assert timing.output.count("/filler") == libraries
        return ours[1:], theirs[1:]

    def load(self) -> tuple[list[Timing], list[Timing]]:
        """Ours and gdb's, each time into a fresh idle target."""
        library = marker(self.workspace)
        call = f'call (void *)dlopen("{library}", {RTLD_NOW})'
        ours, theirs = [], []
        for _ in range(1 + self.runs):
            with ready(Process([waiter(self.workspace)])) as target:
                ours.append(self.timed(self.cli.command("load", target.pid, library, "--json")))
                assert target.read_line() == "loaded 0"
            with ready(Process([waiter(self.workspace)])) as target:
                theirs.append(self.timed(gdb(target.pid, call)))
                assert target.read_line() == "loaded 0"
        return ours[1:], theirs[1:]

    def attach_ms(self, threads: int, libraries: int) -> tuple[list[float], list[float]]:
        """To `replay_end`, each time in a fresh target; and gdb's listing the same."""
        program = self.workspace.program("bench/crowd", "-pthread", "-ldl")
        command: list[Argument] = [program, threads, *self.fillers(libraries)]
        ours, theirs = [], []
        for _ in range(1 + self.runs):
            with ready(Process(command)) as target:
                theirs.append(self.timed(gdb(target.pid, "info threads", "info sharedlibrary")).ms)
                attach = self.cli.command("attach", target.pid, "--tool=events", "--json")
                began_ns = time.monotonic_ns()
                with subprocess.Popen(attach, stdout=PIPE, stderr=subprocess.DEVNULL) as client:
                    assert client.stdout
                    lines = list(takewhile(lambda line: b"replay_end" not in line, client.stdout))
                    ours.append((time.monotonic_ns() - began_ns) / 1e6)
                    client.terminate()
                    client.communicate(timeout=TIMEOUT_S)
            assert client.returncode == 0
            assert sum(b'"thread_start"' in line for line in lines) == threads
        return ours[1:], theirs[1:]

    def longest_gaps_ms(self) -> list[float]:
        """The longest that a spinning target did not run during a load, by its own clock."""
        gaps_ms = []
        for _ in range(self.runs):
            with ready(Process([self.workspace.program("bench/gap_meter")])) as target:
                target.popen.send_signal(signal.SIGUSR1)
                target.read_line()
                self.cli.ok("load", target.pid, marker(self.workspace))
                assert target.read_line() == "loaded 0"
                target.popen.send_signal(signal.SIGUSR1)
                gaps_ms.append(int(target.read_line()) / 1e6)
        return gaps_ms

    def idle_agent(self, seconds: float) -> IdleCost:
        with ready(Process([waiter(self.workspace)])) as target:
            memory_before = memory_kb(target.pid)
            self.cli.ok("attach", target.pid, "--tool", "events", "--keep")
            assert self.cli.json("inspect", target.pid)["tools"] and len(target.tids()) == 2
            time.sleep(SETTLE_S)
            cpu_before, wakeups_before = activity(target)
            time.sleep(seconds)
            cpu, wakeups = activity(target)
            memory = memory_kb(target.pid)
        return IdleCost(
            memory["Rss"] - memory_before["Rss"],
            memory["Anonymous"] - memory_before["Anonymous"],
            cpu - cpu_before,
            wakeups - wakeups_before,
        )


def memory_kb(pid: int) -> dict[str, int]:
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return {name: int(kb) for name, kb in re.findall(r"^(\w+): +(\d+) kB", text, re.M)}


def activity(target: Process) -> tuple[int, int]:
    """Nanoseconds on a CPU, and the number of sleeps, over all of its threads."""
    # The clock id that clock_getcpuclockid() would give.
    cpu_ns = time.clock_gettime_ns(~target.pid << 3 | 2)
    statuses = [thread_status(target.pid, tid) for tid in target.tids()]
    return cpu_ns, sum(int(status["voluntary_ctxt_switches"]) for status in statuses)
