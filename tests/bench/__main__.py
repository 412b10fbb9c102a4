"""./dev bench: whole commands beside gdb, eu-stack and bpftrace, against the project's goals."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from bench import allocating, gpu_calls, profiling, serving, tracing, unwinding, watching, wrapping
from bench import announcing, merging
from bench.measure import Bench, Timing
from support.workspace import Workspace

INSPECT_SPEEDUP_GOAL = 50
LOAD_SPEEDUP_GOAL = 40
ATTACH_GOAL_MS = 15
PEAK_GOAL_MB = 100
HOLD_GOAL_MS = 2
IDLE_GOAL_KB = 1024
IDLE_S = 3
CALL_GOAL_MS = 2
DAEMON_GOAL_MB = 10
BPFTRACE_COST_GOAL = 1.5
STACKS_SPEEDUP_GOAL = 10
MERGED_SPEEDUP_GOAL = 10
MERGE_GOAL_S = 5
MERGE_GOAL_MB = 500
GPU_CALL_GOAL_NS = 150
GROWTH_GOAL = 12
EVENT_RATE_GOAL = 2_000_000
FLAT_MEMORY_GOAL = 1.05
GDB_COST_GOAL = 1 / 15
TYPED_GOAL_NS = 3
RECORDED_GOAL_NS = 150
DETACHED_GOAL_NS = 0.3  # Nothing, within the noise.
BRANCH_GOAL_NS = 0.5
HOOKS_GOAL_US = 10
PROFILE_GOAL_PERCENT = 1
PROFILE_GROWTH_GOAL = 1.1
HEAPTRACK_COST_GOAL = 1 / 2
SAMPLED_GOAL_NS = 15


def row(what: str, ours: str, gdb: str = "", ratio: str = "", goal: str = "") -> None:
    print(f"{what:42}{ours:>10}{gdb:>12}{ratio:>7}  {goal}".rstrip(), flush=True)


def verdict(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else 'MISSED'}"


def compare(what: str, ours: list[Timing], theirs: list[Timing], speedup: int) -> None:
    our_ms, their_ms = (median(timing.ms for timing in side) for side in (ours, theirs))
    ratio = their_ms / our_ms
    goal = verdict(f"{speedup}x", ratio >= speedup)
    row(what, f"{our_ms:.1f} ms", f"{their_ms:.1f} ms", f"{ratio:.1f}x", goal)


def report_inspect(bench: Bench) -> None:
    for threads, libraries in (256, 200), (2000, 1000):
        ours, theirs = bench.inspect(threads, libraries)
        what = f"inspect, {threads} threads, {libraries} libraries"
        compare(what, ours, theirs, INSPECT_SPEEDUP_GOAL)
        our_mb, their_mb = (max(timing.peak_mb for timing in side) for side in (ours, theirs))
        goal = verdict(f"under {PEAK_GOAL_MB} MB", our_mb < PEAK_GOAL_MB)
        row("  peak resident memory", f"{our_mb:.1f} MB", f"{their_mb:.1f} MB", goal=goal)


def report_load(bench: Bench) -> None:
    ours, theirs = bench.load()
    compare("load", ours, theirs, LOAD_SPEEDUP_GOAL)
    holds_ms = [json.loads(timing.output)["hold_ns"] / 1e6 for timing in ours]
    for what, values_ms in (
        ("  thread held, by our clock", holds_ms),
        ("  longest pause, by the target's clock", bench.longest_gaps_ms()),
    ):
        goal = verdict(f"under {HOLD_GOAL_MS} ms", median(values_ms) < HOLD_GOAL_MS)
        row(what, f"{median(values_ms):.2f} ms", goal=f"{goal} (worst {max(values_ms):.2f} ms)")


def report_attach(bench: Bench) -> None:
    for threads, libraries in (1, 0), (200, 100), (2000, 1000):
        ours_ms, gdb_ms = (median(side) for side in bench.attach_ms(threads, libraries))
        goal = verdict(f"under {ATTACH_GOAL_MS} ms", ours_ms < ATTACH_GOAL_MS)
        figures = f"{ours_ms:.1f} ms", f"{gdb_ms:.1f} ms", f"{gdb_ms / ours_ms:.1f}x"
        what = f"attach, {threads} threads, {libraries} libraries"
        row(what, *figures, goal if threads == 1 else "")


def report_idle(bench: Bench) -> None:
    cost = bench.idle_agent(IDLE_S)
    goal = verdict("under 1 MB", cost.resident_kb < IDLE_GOAL_KB)
    row("idle agent, added resident memory", f"{cost.resident_kb} kB", goal=goal)
    row("  of which anonymous", f"{cost.anonymous_kb} kB")
    goal = verdict("none", not cost.cpu_ns and not cost.wakeups)
    row(f"  CPU in {IDLE_S} s, over {cost.wakeups} wake-ups", f"{cost.cpu_ns} ns", goal=goal)


def versus(what: str, ours: float, theirs: float, unit: str, most: float | None = None) -> None:
    """`most` is the goal for ours, as a share of theirs."""
    goal = "" if most is None else verdict(f"at least {1 / most:.2g}x", ours <= most * theirs)
    row(what, f"{ours:.1f} {unit}", f"{theirs:.1f} {unit}", f"{theirs / ours:.1f}x", goal)


def report_stacks(bench: Bench) -> None:
    costs = {}
    for threads, libraries in (256, 200), (2000, 1000), (200, 1000):
        sides = unwinding.crowd(bench, threads, libraries)
        our_ms, plain_ms, full_ms = (median(timing.ms for timing in side) for side in sides)
        our_mb, plain_mb, _ = (max(timing.peak_mb for timing in side) for side in sides)
        costs[threads] = our_ms, our_mb
        what = f"stacks, {threads} threads, {libraries} libraries"
        versus(what, our_ms, plain_ms, "ms", None if threads == 200 else 1 / STACKS_SPEEDUP_GOAL)
        versus("  beside eu-stack -s -i", our_ms, full_ms, "ms")
        versus("  peak resident memory", our_mb, plain_mb, "MB")
    for what, few, many in zip(("time", "memory"), costs[200], costs[2000]):
        goal = verdict(f"at most {GROWTH_GOAL}x", many <= GROWTH_GOAL * few)
        row(f"  {what} for ten times the threads", "", ratio=f"{many / few:.1f}x", goal=goal)
    for what, ours_us, theirs_us in unwinding.stalls_us(bench):
        versus(f"  longest pause, {what}", median(ours_us), median(theirs_us), "us", 1)


def report_merged(bench: Bench) -> None:
    for what, count, runs, options, most in (
        ("merged stacks, 64 processes", 64, bench.runs, "", 1 / MERGED_SPEEDUP_GOAL),
        ("  with --all, and so libc's lines", 64, bench.runs, "--all", None),
        ("  640 processes", 640, 1, "", None),
    ):
        ours, theirs_ms = merging.beside_eu_stack(bench, count, runs, *options.split())
        our_ms = median(timing.ms for timing in ours)
        versus(what, our_ms, median(theirs_ms), "ms", most)
        row("    peak resident memory", f"{max(timing.peak_mb for timing in ours):.1f} MB")
    if os.geteuid() != 0:
        row("simulated ranks: skipped, since mpirun's network namespace needs root", "")
        return
    views = merging.real_views(bench)
    for per_node, scattered in (64, False), (64, True), (8, True):
        timings = merging.simulated(bench, views, per_node, scattered)
        seconds = median(timing.ms for timing in timings) / 1e3
        peak_mb = max(timing.peak_mb for timing in timings)
        layout = "scattered" if scattered else "in blocks"
        what = f"{merging.RANKS} ranks, {per_node} a node, {layout}"
        goal = verdict(f"under {MERGE_GOAL_S} s", seconds < MERGE_GOAL_S)
        row(what, f"{seconds:.2f} s", goal=goal)
        goal = verdict(f"under {MERGE_GOAL_MB} MB", peak_mb < MERGE_GOAL_MB)
        row("  peak resident memory", f"{peak_mb:.1f} MB", goal=goal)


def report_watch(bench: Bench) -> None:
    if os.geteuid() != 0:
        row("watch: skipped, since bpftrace needs root", "")
        return
    for libraries in 20, 1000:
        costs, has_goals = watching.measure(bench, libraries), libraries == 20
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


def report_daemon(bench: Bench) -> None:
    call_ms, command_ms = (median(times_ms) for times_ms in serving.inspect_ms(bench))
    goal = verdict(f"under {CALL_GOAL_MS} ms", call_ms < CALL_GOAL_MS)
    figures = f"{call_ms:.2f} ms", f"{command_ms:.2f} ms", f"{command_ms / call_ms:.1f}x"
    row("Inspect by socket, beside a command", *figures, goal)
    fanout = serving.fan_out(bench)
    what = f"{fanout.subscribers} subscribers on {serving.TARGETS} targets"
    row(what, f"{fanout.seconds:.1f} s")
    goal = verdict("none", not fanout.missing)
    row(f"  events missing, of {fanout.due}", str(fanout.missing), goal=goal)
    idle = serving.idle(bench, IDLE_S)
    goal = verdict(f"under {DAEMON_GOAL_MB} MB", idle.resident_kb < DAEMON_GOAL_MB * 1024)
    row("idle daemon, resident memory", f"{idle.resident_kb / 1024:.1f} MB", goal=goal)
    row(f"  wake-ups in {IDLE_S} s", str(idle.wakeups), goal=verdict("none", not idle.wakeups))


def report_gpu(bench: Bench) -> None:
    if os.geteuid() != 0:
        row("gpu: skipped, since the stand-in needs root", "")
        return
    costs_ns = {name: median(values) for name, values in gpu_calls.call_ns(bench).items()}
    clocks_ns = 2 * costs_ns["clock"]
    row("a ROCr call; the peer is two clock reads", f"{costs_ns['bare']:.1f} ns")
    for name, what in ("counted", "for a tool that counts"), ("recorded", "for the gpu tool"):
        added_ns = costs_ns[name] - costs_ns["bare"]
        goal = verdict(f"at most {GPU_CALL_GOAL_NS} ns", added_ns <= GPU_CALL_GOAL_NS)
        figures = f"{added_ns:.0f} ns", f"{clocks_ns:.0f} ns", f"{clocks_ns / added_ns:.1f}x"
        row(f"  added {what}", *figures, goal)


def report_wrapping(bench: Bench) -> None:
    runs = wrapping.measure(bench, with_uprobe=os.geteuid() == 0)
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


def report_traces(bench: Bench) -> None:
    short, long = (tracing.record(bench, "ctf", seconds * tracing.RATE) for seconds in (1, 10))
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
    text_ns = tracing.record(bench, "jsonl", tracing.RATE // 2, "--exact").reader_ns
    perfetto_ns = tracing.record(bench, "pftrace", tracing.RATE, "--exact").reader_ns
    versus("  our CPU an event, beside JSON Lines", long.reader_ns, text_ns, "ns")
    versus("  likewise for Perfetto", perfetto_ns, text_ns, "ns")


def report_profile(bench: Bench) -> None:
    for what, options in (
        ("profile at 99 Hz", ()),
        ("  at ten times that", ("--frequency=990",)),
        ("  by ptrace at 99 Hz", ("--via=ptrace",)),
    ):
        percents = profiling.slowdowns(bench, *options)
        met = median(percents) < PROFILE_GOAL_PERCENT
        goal = "" if options else verdict(f"under {PROFILE_GOAL_PERCENT}%", met)
        spread = f"({min(percents):.2f} to {max(percents):.2f})"
        row(f"{what}, slowdown", f"{median(percents):.2f}%", goal=f"{goal} {spread}")
    (early_kb, late_kb), samples = profiling.memory_over_time(bench)
    row(f"  our memory after {profiling.MEMORY_AT_S[0]} s", f"{early_kb / 1024:.1f} MB")
    goal = verdict(f"at most {PROFILE_GROWTH_GOAL}x", late_kb <= PROFILE_GROWTH_GOAL * early_kb)
    what = f"  after {profiling.MEMORY_AT_S[1]} s, and {samples} samples"
    row(what, f"{late_kb / 1024:.1f} MB", ratio=f"{late_kb / early_kb:.2f}x", goal=goal)


def report_heap(bench: Bench) -> None:
    for threads, where in (2, "2 threads"), (0, "one thread"):
        costs = {name: median(runs) for name, runs in allocating.pair_ns(bench, threads).items()}
        exact, sampled, theirs = (costs[n] - costs["bare"] for n in ("exact", "sampled", "peer"))
        row(f"malloc and free, {where}, bare", f"{costs['bare']:.1f} ns")
        most = HEAPTRACK_COST_GOAL if threads else None
        versus("  added by heap, beside heaptrack", exact, theirs, "ns", most)
        goal = verdict(f"at most {SAMPLED_GOAL_NS} ns", sampled <= SAMPLED_GOAL_NS)
        row("  added with --sample 512K", f"{sampled:.1f} ns", goal=goal if threads else "")
    early, late = allocating.memory_kb(bench)
    row("heap's memory in that target", f"{early} kB")
    row(f"  after {allocating.LONGER} times as long", f"{late} kB")


def report_announcing(bench: Bench) -> None:
    costs = {name: median(runs) for name, runs in announcing.measure(bench).items()}
    row("an object made and destroyed, bare", f"{costs['bare']:.2f} ns")
    for name, what in ("unheard", "no tool"), ("heard", "a tool"), ("detached", "it detached"):
        added_ns = (costs[name] - costs["bare"]) / 2
        goal = verdict(f"at most {BRANCH_GOAL_NS} ns", added_ns <= BRANCH_GOAL_NS)
        ratio = f"{costs[name] / costs['bare']:.1f}x"
        what = f"  added by each announcement, {what}"
        row(what, f"{added_ns:.2f} ns", ratio=ratio, goal="" if name == "heard" else goal)


REPORTS = {
    "inspect": report_inspect,
    "stacks": report_stacks,
    "merged": report_merged,
    "load": report_load,
    "attach": report_attach,
    "idle": report_idle,
    "wrapping": report_wrapping,
    "profile": report_profile,
    "heap": report_heap,
    "watch": report_watch,
    "traces": report_traces,
    "daemon": report_daemon,
    "gpu": report_gpu,
    "announcing": report_announcing,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("--runs", type=int, default=9, help="of each command (default 9)")
    parser.add_argument("--only", nargs="+", choices=list(REPORTS), default=list(REPORTS))
    options = parser.parse_args()
    os.environ.pop("DEBUGINFOD_URLS", None)
    gdb = subprocess.check_output(["gdb", "--version"], text=True).splitlines()[0]
    print(f"Medians of {options.runs} runs; {os.cpu_count()} CPUs; {gdb}\n")
    row("", "lateattach", "peer", "ratio", "goal")
    with tempfile.TemporaryDirectory(prefix="lateattach-bench-") as directory:
        bench = Bench(Workspace(Path(directory)), options.runs)
        for name in options.only:
            REPORTS[name](bench)


if __name__ == "__main__":
    main()
