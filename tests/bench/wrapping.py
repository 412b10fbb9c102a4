"""What a call and a load cost under our wrappers and hooks, a uprobe, and ltrace."""

import os
import shutil
import signal
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench.measure import Bench
from bench.table import row, verdict, versus
from support.cli import TIMEOUT_S
from support.events import Client, records, select
from support.glibc import HOST, Glibc
from support.process import Argument, Process, ready, wait_until
from support.procfs import state
from support.wrapping import callee, wrapper

FAST_CALLS = 20_000_000
RECORDED_CALLS = 20_000  # The channel holds so many, however far behind its reader is.
SLOW_CALLS = 500
LOADS = 1000
EVENTS_PER_LOAD = 9

TYPED_GOAL_NS = 3
RECORDED_GOAL_NS = 150
DETACHED_GOAL_NS = 0.3  # Nothing, within the noise.
HOOKS_GOAL_US = 10


class Timer:
    def __init__(self, bench: Bench, process: Process) -> None:
        self.bench, self.process = bench, process

    def call_ns(self, count: int) -> float:
        return int(self.process.ask(f"calls {count}", TIMEOUT_S)) / 1000

    def load_us(self) -> float:
        return int(self.process.ask(f"loads {LOADS}", TIMEOUT_S)) / 1000

    @contextmanager
    def attached(self, tool: Argument) -> Iterator[Client]:
        command = self.bench.cli.command("attach", self.process.pid, "--tool", tool, "--json")
        with Process(command, stderr=subprocess.DEVNULL) as process:
            client = Client(process)
            client.until("replay_end")
            yield client
            client.detach()

    def recorded_ns(self) -> float:
        """The first lap of the channel also pays for its pages."""
        with self.attached("calls:match=way") as client:
            for _ in range(5):
                cost_ns = self.call_ns(RECORDED_CALLS)
                for _ in range(RECORDED_CALLS):
                    assert client.read()["event"] == "call"
        assert records(client.events, "summary", count=5 * RECORDED_CALLS)
        return cost_ns

    def uprobe_ns(self, library: Path) -> float:
        """On entry and return, as we record both. No other process maps that library."""
        probes = f"uprobe:{library}:way,uretprobe:{library}:way /pid == {self.process.pid}/"
        script = f'interval:ms:50 {{ print("in"); }} {probes} {{ @n = count(); }}'
        with Process(["bpftrace", "-e", script], stderr=subprocess.DEVNULL) as bpftrace:
            while bpftrace.read_line() != "in":
                continue
            wait_until(lambda: state(bpftrace.pid) == "S", "bpftrace is idle")
            cost_ns = self.call_ns(RECORDED_CALLS)
            bpftrace.popen.send_signal(signal.SIGINT)
            output, _ = bpftrace.popen.communicate(timeout=TIMEOUT_S)
        assert f"@n: {2 * RECORDED_CALLS}\n" in output.decode(), output
        return cost_ns


def ltrace_ns(command: list[Argument], log: Path) -> float:
    with ready(Process(["ltrace", "-o", log, "-e", "way", *command])) as process:
        cost_ns = int(process.ask(f"calls {SLOW_CALLS}", TIMEOUT_S)) / 1000
        process.end_input()
        assert process.wait() == 0
    assert log.read_text().count("way(") == SLOW_CALLS
    return cost_ns


def measure(bench: Bench, with_uprobe: bool) -> dict[str, list[float]]:
    """One value for each run. All but the bare ones are what was added to those."""
    host, directory = Glibc(bench.workspace, HOST), bench.workspace.directory
    library = Path(shutil.copy(callee(host), directory / "timed.so"))
    program = host.program("bench/call_timer", str(library), "-ldl")
    command: list[Argument] = [program, host.library("bench/filler", name="cycled.so")]
    costs = defaultdict(list)
    with ready(Process(command)) as process:
        timer = Timer(bench, process)
        for _ in range(bench.runs):
            costs["call"].append(bare_ns := timer.call_ns(FAST_CALLS))
            with timer.attached(wrapper(host)):
                costs["typed"].append(timer.call_ns(FAST_CALLS) - bare_ns)
            costs["recorded"].append(timer.recorded_ns() - bare_ns)
            with timer.attached("calls:match=way,summary"):
                costs["counted"].append(timer.call_ns(FAST_CALLS // 20) - bare_ns)
            costs["detached"].append(timer.call_ns(FAST_CALLS) - bare_ns)
            if with_uprobe:
                costs["uprobe"].append(timer.uprobe_ns(library) - bare_ns)
            costs["ltrace"].append(ltrace_ns(command, directory / "ltrace") - bare_ns)
            before_us = timer.load_us()
            with timer.attached(host.library("bench/loader_hooks")) as client:
                hooked_us = timer.load_us()
            costs["load"].append(bare_us := (before_us + timer.load_us()) / 2)
            costs["hooks"].append(hooked_us - bare_us)
            events, bindings = map(int, select(client.events, "log")[0]["message"].split())
            assert events == EVENTS_PER_LOAD * LOADS and bindings >= LOADS
    return costs


def report(bench: Bench) -> None:
    runs = measure(bench, with_uprobe=os.geteuid() == 0)
    costs = {name: median(values) for name, values in runs.items()}
    row("a call into another library, bare", f"{costs['call']:.1f} ns")
    for what, name, goal_ns in (
        ("a typed wrapper", "typed", TYPED_GOAL_NS),
        ("a recorded call", "recorded", RECORDED_GOAL_NS),
        ("having detached", "detached", DETACHED_GOAL_NS),
    ):
        goal = verdict(f"at most {goal_ns} ns", costs[name] <= goal_ns)
        row(f"  added by {what}", f"{costs[name]:.1f} ns", goal=goal)
    row("  added by counting and timing alone", f"{costs['counted']:.1f} ns")
    for peer in "uprobe", "ltrace":
        if peer in costs:
            versus(f"  a recorded call, beside {peer}", costs["recorded"], costs[peer], "ns")
    row("a load, bare", f"{costs['load']:.1f} us")
    goal = verdict(f"at most {HOOKS_GOAL_US} us", costs["hooks"] <= HOOKS_GOAL_US)
    row("  added by every loader hook", f"{costs['hooks']:.1f} us", goal=goal)
