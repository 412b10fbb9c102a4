"""./dev soak: the full counts, as a table. It fails if a requirement does."""

import argparse
import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from soak import campaigns, cycles, growth
from soak.residents import PROGRAMS
from soak.target import EXCEPTIONS, KINDS, Kind
from soak.trial import Outcome
from support.workspace import Workspace

COLUMNS = ("runs", "killed", "refused", "harmed", *EXCEPTIONS)
CYCLES = "cycles"


@dataclass
class Series:
    title: str
    run: Callable[[Workspace, Kind], Outcome]
    requirement: str
    is_met: Callable[[Outcome], bool]
    only: str = ""


def flawless(outcome: Outcome) -> bool:
    return not outcome.harmed and not outcome.refused


def all_series(count: int, kinds: int) -> dict[str, Series]:
    each = math.ceil(count / kinds)
    few = math.ceil(each / 5)
    return {
        "loads": Series(
            "load",
            partial(campaigns.plain_loads, count=each),
            "none harmed, none refused",
            flawless,
        ),
        "kills": Series(
            "load, killed at a random moment",
            partial(campaigns.random_kills, count=each),
            f"none harmed by {count} kills",
            lambda outcome: flawless(outcome) and outcome.killed >= count,
        ),
        **{
            f"{verb}-steps": Series(
                f"{verb}, killed after each ptrace call and write",
                partial(campaigns.stepwise_kills, verb=verb),
                "none harmed",
                lambda outcome: flawless(outcome) and outcome.killed > 0,
            )
            for verb in ("load", "attach")
        },
        "revisit-steps": Series(
            "a second load, killed after each ptrace call and write",
            partial(campaigns.stepwise_kills, verb="load", revisit=True),
            "none harmed",
            lambda outcome: flawless(outcome) and outcome.killed > 0,
        ),
        "no-perf": Series(
            "load, perf events forbidden",
            partial(campaigns.plain_loads, count=few, perf=False),
            "none harmed",
            lambda outcome: not outcome.harmed,
        ),
        "no-perf-malloc": Series(
            "load, perf events forbidden, on the malloc loop",
            partial(campaigns.plain_loads, count=math.ceil(count / 5), perf=False),
            "none harmed, 95% succeed",
            lambda outcome: not outcome.harmed and len(outcome.refused) <= 0.05 * outcome.runs,
            only="malloc",
        ),
        "no-perf-kills": Series(
            "load, perf events forbidden, killed at a random moment",
            partial(campaigns.random_kills, count=few, perf=False),
            "none harmed",
            lambda outcome: not outcome.harmed and outcome.killed > 0,
        ),
        "naive": Series(
            "control: dlopen wherever the thread stands",
            partial(campaigns.naive_loads, count=math.ceil(each / 8)),
            "some harmed",
            lambda outcome: bool(outcome.harmed),
        ),
    }


def print_row(name: str, cells: tuple[object, ...]) -> None:
    print(f"  {name:18}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def print_outcome(name: str, outcome: Outcome) -> None:
    counts = (outcome.runs, outcome.killed, len(outcome.refused), len(outcome.harmed))
    print_row(name, (*counts, *(outcome.exceptions[key] for key in EXCEPTIONS)))


def run_series(workspace: Workspace, series: Series, kinds: list[str]) -> bool:
    print(f"\n{series.title}")
    print_row("target", COLUMNS)
    start, total = time.monotonic(), Outcome()
    for name in [series.only] if series.only else kinds:
        outcome = series.run(workspace, KINDS[name])
        print_outcome(name, outcome)
        total.add(outcome)
    print_outcome("all", total)
    for label, reasons in (("harmed", total.harmed), ("refused", total.refused)):
        for reason, times in Counter(reasons).most_common(10):
            print(f"  {label} {times}x  {reason}")
    met = series.is_met(total)
    print(f"  {'met' if met else 'NOT MET'}: {series.requirement} "
          f"({time.monotonic() - start:.0f} s)")
    return met


def print_growth(title: str, readings: dict[str, list[growth.Reading]]) -> None:
    print_row(title, tuple(growth.ALLOWED))
    for name, series in readings.items():
        if len(series) == growth.READINGS:
            cells = (f"{series[-1][key]} {amount:+}" for key, amount in growth.rise(series).items())
            print_row(f"  {name}", tuple(cells))


def run_cycles(workspace: Workspace, names: list[str], count: int) -> bool:
    print("\nattach and detach with mixed tools", flush=True)
    start = time.monotonic()
    soak = partial(cycles.soak, workspace, count=math.ceil(count / len(names)))
    with ThreadPoolExecutor(len(names)) as pool:
        results = dict(zip(names, pool.map(soak, names)))
    print_row("target", ("cycles", "refused", "own steps"))
    for name, result in results.items():
        print_row(f"  {name}", (result.cycles, len(result.refused), result.steps))
    print_growth("at the end; rise", {name: each.target for name, each in results.items()})
    print_growth("of its daemon", {name: each.daemon for name, each in results.items()})
    faults = [f"{name}: {fault}" for name, each in results.items() for fault in each.faults()]
    for fault, times in Counter(faults).most_common(30):
        print(f"  {times}x  {fault}")
    print(f"  {'NOT MET' if faults else 'met'}: no harm, no refusal, no growth "
          f"({time.monotonic() - start:.0f} s)")
    return not faults


def main() -> int:
    names = [*all_series(1, 1), CYCLES]
    parser = argparse.ArgumentParser(prog="./dev soak")
    parser.add_argument("--series", nargs="+", choices=names, default=names, help="just these")
    parser.add_argument("--count", type=int, default=1000, help="loads, and kills (default 1000)")
    parser.add_argument("--targets", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument("--cycles", type=int, default=10000, help="in all (default 10000)")
    parser.add_argument("--programs", nargs="+", choices=list(PROGRAMS), default=list(PROGRAMS))
    options = parser.parse_args()
    series = all_series(options.count, len(options.targets))
    with tempfile.TemporaryDirectory(prefix="lateattach-soak-") as directory:
        workspace = Workspace(Path(directory))

        def is_met(name: str) -> bool:
            if name == CYCLES:
                return run_cycles(workspace, options.programs, options.cycles)
            return run_series(workspace, series[name], options.targets)

        failed = [name for name in options.series if not is_met(name)]
    print(f"\nNot met: {', '.join(failed)}" if failed else "\nEvery requirement is met.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
