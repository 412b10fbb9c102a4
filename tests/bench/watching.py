"""What a load and unload costs under `watch`, a counting bpftrace probe, and gdb."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bench.measure import Bench
from bench.table import row, verdict, versus
from support.cli import TIMEOUT_S
from support.debugger import gdb_command
from support.events import select
from support.glibc import HOST_LOADER, LOADER
from support.process import Process, ready, starter, wait_until
from support.procfs import state
from support.watching import Recording

CYCLES = 2000
GDB_CYCLES = 40
HITS_PER_CYCLE = 4
LIBRARIES_OF_ITS_OWN = 4  # The program, the vDSO, libc and the loader.

BPFTRACE_COST_GOAL = 1.5
GDB_COST_GOAL = 1 / 15


@dataclass
class WatchCosts:
    """One value for each run. Costs are beyond those of the bare cycle just before."""

    route: str = ""
    bare_us: list[float] = field(default_factory=list)
    watch_us: list[float] = field(default_factory=list)
    bpftrace_us: list[float] = field(default_factory=list)
    gdb_us: list[float] = field(default_factory=list)
    neighbour_us: list[float] = field(default_factory=list)
    neighbour_has_trap: bool = False
    watch_start_ms: list[float] = field(default_factory=list)
    bpftrace_start_ms: list[float] = field(default_factory=list)


class Timer:
    """A target on a copy of the loader, since bpftrace probes every process that maps the file."""

    def __init__(self, bench: Bench, stack: ExitStack, libraries: int) -> None:
        self.loader = bench.workspace.directory / LOADER
        if not self.loader.exists():
            shutil.copy(HOST_LOADER, self.loader)
        flags = "-ldl", f"-Wl,--dynamic-linker={self.loader}"
        program = bench.workspace.program("bench/load_timer", *flags)
        cycled = bench.workspace.library("bench/filler", name="cycled.so")
        others = [
            bench.workspace.directory / f"filler{number}.so"
            for number in range(libraries - LIBRARIES_OF_ITS_OWN)
        ]
        self.process = ready(stack.enter_context(Process([program, cycled, *others])))
        self.pid = self.process.pid
        self.r_brk = int(self.process.read_line(), 16)
        self.memory = stack.enter_context(open(f"/proc/{self.pid}/mem", "rb"))
        self.code = self.loader_code()

    def cycle_us(self, count: int = CYCLES) -> float:
        return int(self.process.ask(str(count), TIMEOUT_S)) / 1000

    def loader_code(self) -> bytes:
        maps = Path(f"/proc/{self.pid}/maps").read_text()
        found = re.search(rf"^(\w+)-(\w+) r-xp .* {re.escape(str(self.loader))}$", maps, re.M)
        assert found
        start, end = (int(address, 16) for address in found.groups())
        return os.pread(self.memory.fileno(), end - start, start)

    def has_trap_at_r_brk(self) -> bool:
        return os.pread(self.memory.fileno(), 1, self.r_brk) == b"\xcc"


def measure_watch(bench: Bench, target: Timer, neighbour: Timer, costs: WatchCosts) -> None:
    with ExitStack() as stack:
        start = starter(stack)
        bare_us, before_us = target.cycle_us(), neighbour.cycle_us()
        began = time.monotonic()
        recording = Recording(bench.cli, start, target.pid)
        costs.watch_start_ms.append((time.monotonic() - began) * 1000)
        costs.watch_us.append(target.cycle_us() - bare_us)
        during_us = neighbour.cycle_us()
        costs.neighbour_has_trap |= neighbour.loader_code() != neighbour.code
        costs.bare_us.append(bare_us)
        events = recording.finish()
        costs.neighbour_us.append(during_us - (before_us + neighbour.cycle_us()) / 2)
    assert len(select(events, "library_unload")) == CYCLES and not select(events, "lost")
    costs.route = select(events, "replay_end")[0]["route"]


def measure_bpftrace(target: Timer, costs: WatchCosts) -> None:
    script = f"uprobe:{target.loader}:_dl_debug_state /pid == {target.pid}/ {{ @hits = count(); }}"
    bare_us, began = target.cycle_us(), time.monotonic()
    with Process(["bpftrace", "-e", script], stderr=subprocess.DEVNULL) as bpftrace:
        wait_until(target.has_trap_at_r_brk, "bpftrace has attached")
        costs.bpftrace_start_ms.append((time.monotonic() - began) * 1000)
        wait_until(lambda: state(bpftrace.pid) == "S", "bpftrace is idle")
        costs.bpftrace_us.append(target.cycle_us() - bare_us)
        bpftrace.popen.send_signal(signal.SIGINT)
        output, _ = bpftrace.popen.communicate(timeout=TIMEOUT_S)
    assert f"@hits: {HITS_PER_CYCLE * CYCLES}\n" in output.decode(), output


def measure_gdb(target: Timer, costs: WatchCosts) -> None:
    bare_us = target.cycle_us()
    with Process(gdb_command(), stderr=subprocess.DEVNULL) as gdb:
        gdb.send(f"attach {target.pid}\ncontinue &\necho running\\n")
        while not gdb.read_line(TIMEOUT_S).endswith("running"):
            continue
        costs.gdb_us.append(target.cycle_us(GDB_CYCLES) - bare_us)
        gdb.send("quit")
        assert gdb.wait() == 0


def measure(bench: Bench, libraries: int) -> WatchCosts:
    """The three take turns on one target."""
    costs = WatchCosts()
    bench.fillers(libraries)
    with ExitStack() as stack:
        target, neighbour = Timer(bench, stack, libraries), Timer(bench, stack, libraries)
        for _ in range(bench.runs):
            measure_watch(bench, target, neighbour, costs)
            measure_bpftrace(target, costs)
            measure_gdb(target, costs)
    return costs


def report(bench: Bench) -> None:
    if os.geteuid() != 0:
        row("watch: skipped, since bpftrace needs root", "")
        return
    for libraries in 20, 1000:
        costs, has_goals = measure(bench, libraries), libraries == 20
        ours_us = median(costs.watch_us)
        row(f"watch via {costs.route}, {libraries} libraries", "")
        row("  a load and unload, bare", f"{median(costs.bare_us):.1f} us")
        for peer, theirs_us, share in (
            ("bpftrace", costs.bpftrace_us, BPFTRACE_COST_GOAL),
            ("gdb", costs.gdb_us, GDB_COST_GOAL),
        ):
            what = f"  added to that, beside {peer}"
            versus(what, ours_us, median(theirs_us), "us", share if has_goals else None)
        most = 1 if has_goals else None
        starts_ms = median(costs.watch_start_ms), median(costs.bpftrace_start_ms)
        versus("  to replay_end, beside bpftrace's attach", *starts_ms, "ms", most)
        goal = verdict("its code has no probe", not costs.neighbour_has_trap)
        row("  added in another process", f"{median(costs.neighbour_us):.1f} us", goal=goal)
