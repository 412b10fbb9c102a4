"""Timers and counters of the real PerfStubs, from the attach on."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, Event, read_events, select
from support.process import Start, ready
from support.workspace import ROOT, Workspace

LIBRARIES = Path(os.environ.get("LATEATTACH_PERFSTUBS", ROOT / "build" / "perfstubs")) / "lib"
TOOL = "events:only=runtime+perfstubs"
NAMES = "scope", "step", "fortran", "text", "current", "phase"
HAS_TOOL, HAS_NO_TOOL = "1", "2"


def timers(workspace: Workspace, *flags: str) -> Path:
    library = LIBRARIES / "libadios2_perfstubs.so"
    if not library.exists():
        pytest.skip(f"needs {library}, which ./dev test fetches with micromamba")
    links = str(library), f"-Wl,-rpath,{LIBRARIES}", "-Wl,--no-as-needed", "-lm"
    return workspace.program("runtimes/timers", *links, *flags)


def counts(events: list[Event]) -> Counter[str]:
    """A timer that is older than the first tool goes by the place where it is started."""
    assert all(event["duration_ns"] >= 0 for event in select(events, "perfstubs_timer"))
    return Counter(event["name"].split("+")[0] for event in select(events, "perfstubs_timer"))


def samples(events: list[Event]) -> list[float | None]:
    return [event["value"] for event in select(events, "perfstubs_counter")]


def test_a_program_that_has_no_tool(workspace: Workspace, start: Start, attach: Attach) -> None:
    process = ready(start(timers(workspace)))
    process.ask("initialise")
    for _ in range(2):
        assert process.ask("3").startswith(HAS_NO_TOOL)
        first = attach(process.pid, TOOL)
        process.ask("4")
        second = attach(process.pid, TOOL)
        process.ask("1")
        assert counts(first.detach()) == dict.fromkeys(("timers", *NAMES[1:]), 5)
        process.ask("2")
        assert set(counts(second.detach()).values()) == {3}
        assert samples(first.events) == [None, 1, 1 / 2, 1 / 3, None]
        assert len(select(first.events, "perfstubs_counter", name="residual")) == 5
        assert select(first.events, "runtime_init", name="perfstubs", replayed=True)
    assert process.ask("0").startswith(HAS_NO_TOOL)


def test_its_own_tool_misses_nothing(workspace: Workspace, start: Start, attach: Attach) -> None:
    process = ready(start(timers(workspace, "-DTOOL", "-rdynamic")))
    assert process.ask("initialise").startswith("Found") and process.read_line() == "1 0 0 0"
    process.ask("3")
    client = attach(process.pid, TOOL)
    process.ask("3")
    assert counts(client.detach()) == {"timers": 9, "text": 3, "current": 3, "phase": 3}
    assert samples(client.events) == [None, 1, 1 / 2]
    assert process.ask("3") == f"{HAS_TOOL} 27 27 4.5"


@pytest.mark.parametrize("suffix", ["ctf", "pftrace", "jsonl"])
def test_trace_files_keep_timers_and_values(
    workspace: Workspace, cli: Cli, tmp_path: Path, suffix: str
) -> None:
    trace, text = tmp_path / f"run.{suffix}", tmp_path / "converted.jsonl"
    command = cli.command("run", "--tool", TOOL, "-o", trace, "--", timers(workspace))
    subprocess.run(command, input=b"initialise\n4\n", stdout=subprocess.DEVNULL, check=True)
    rows = cli.json("report", trace)["times"]["perfstubs_timer"]
    assert {row["name"]: row["count"] for row in rows} == dict.fromkeys(NAMES, 4)
    cli.ok("report", trace, "-o", text)
    assert samples(read_events(text)) == [None, 1, 1 / 2, 1 / 3]
    if suffix == "ctf":
        assert "value = 0.5 }" in subprocess.check_output(["babeltrace2", trace], text=True)
