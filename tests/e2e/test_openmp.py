"""OpenMP's workers and parallel regions, for tools that come late."""

import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, Event, kinds, living, select
from support.openmp import BUILDS, QUIET, regions
from support.process import Process, Start, ready
from support.workspace import Workspace

TOOL = "events:only=namespace+library+thread+runtime+openmp"


def run_regions(process: Process) -> tuple[int, set[int]]:
    count, *workers = map(int, process.ask("run").split())
    return count, set(workers)


def assert_regions(events: list[Event], count: int) -> None:
    entered, ended = select(events, "openmp_region_enter"), select(events, "openmp_region")
    assert len(entered) == len(ended) == count
    assert {(e["id"], e["tid"], e["time_ns"]) for e in entered} == {
        (e["id"], e["tid"], e["time_ns"]) for e in ended
    }
    assert all(event["duration_ns"] > 0 for event in ended)


@pytest.mark.parametrize("build", BUILDS)
def test_a_late_tool_gets_every_worker_and_every_later_region(
    workspace: Workspace, cli: Cli, start: Start, attach: Attach, build: str
) -> None:
    process = ready(start(regions(workspace, build), env=QUIET))
    count, early_workers = run_regions(process)
    first = attach(process.pid, TOOL)
    still_there = early_workers & process.tids()
    assert run_regions(process)[0] == count == 24
    second = attach(process.pid, TOOL)
    _, workers = run_regions(process)
    assert_regions(first.detach(), 2 * count)
    run_regions(process)
    assert_regions(second.detach(), 2 * count)

    living(first.events)
    assert select(first.events, "runtime_init", implementation=build.split("-")[1], replayed=True)
    # libgomp ends the workers of a nested region, and those that a smaller team leaves over.
    told = {event["tid"] for event in select(first.events, "thread_start", role="openmp")}
    assert told >= workers - early_workers and told >= still_there & process.tids()
    assert select(first.events, "thread_start", role="openmp", replayed=True)
    others = [e for e in select(first.events, "thread_start") if e["role"] != "openmp"]
    assert [event["tid"] for event in others] == [process.pid]
    assert {event["tid"] for event in select(first.events, "openmp_region")} <= told | {process.pid}
    threads = cli.json("inspect", process.pid, "--only=threads")["threads"]
    assert {thread["role"] for thread in threads} - {"ours", None} == {"main", "openmp"}
    assert run_regions(process)[0] == count


def test_regions_that_began_before_the_tool_are_not_counted(
    workspace: Workspace, start: Start, attach: Attach
) -> None:
    process = ready(start(regions(workspace, "clang-libomp"), env=QUIET))
    early = attach(process.pid, TOOL)
    assert process.ask("wait") == "waiting"
    assert kinds(early.detach()).count("openmp_region_enter") == 2
    late = attach(process.pid, TOOL)
    process.ask("")
    count, _ = run_regions(process)
    assert_regions(late.detach(), count)


@pytest.mark.parametrize("suffix", ["ctf", "pftrace", "jsonl"])
def test_report_sums_up_regions_by_their_place(
    workspace: Workspace, cli: Cli, tmp_path: Path, suffix: str
) -> None:
    program, trace = regions(workspace, "clang-libomp"), tmp_path / f"run.{suffix}"
    command = cli.command("run", "--tool=events:only=openmp", "-o", trace, "--", program)
    output = subprocess.check_output(command, input="run\nrun\n", text=True, env=QUIET)
    rows = cli.json("report", trace)["times"]["openmp_region"]
    assert sum(row["count"] for row in rows) == 2 * int(output.splitlines()[1].split()[0])
    assert "OpenMP parallel regions" in cli.ok("report", trace)
    places = [row["name"].removeprefix("regions+") for row in rows]
    lines = subprocess.check_output(["addr2line", "-e", program, *places], text=True)
    assert lines.count("regions.c:") == len(rows)
