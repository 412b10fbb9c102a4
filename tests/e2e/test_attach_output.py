"""What attach, detach and load print, and how a stream of events ends."""

import re
import signal
import subprocess

import pytest

from support.cli import Cli
from support.events import read_events
from support.loading import expect_sound, marker, waiter
from support.process import Process, Start, ready
from support.snapshots import library_at
from support.workspace import Workspace


@pytest.fixture
def target(workspace: Workspace, start: Start) -> Process:
    return ready(start(waiter(workspace)))


def follow(cli: Cli, start: Start, target: Process, *options: str) -> Process:
    """Returns once the replay has been printed."""
    reader = start(*cli.command("attach", target.pid, *options), stderr=subprocess.PIPE)
    while "replay_end" not in reader.read_line():
        pass
    return reader


def last_words(reader: Process, status: int = 0) -> str:
    assert reader.wait() == status
    return reader.read_errors()


def test_load_says_where(workspace: Workspace, cli: Cli, target: Process) -> None:
    library = marker(workspace)
    first, again = (cli.ok("load", target.pid, library) for _ in range(2))
    bias = library_at(cli.json("inspect", target.pid), library)["bias"]
    assert first.startswith(f"{library} is now in process {target.pid}, at {bias} (held one")
    assert again.startswith(f"{library} was already in process {target.pid}, at {bias}")


def test_text_has_a_line_for_each_event(workspace: Workspace, cli: Cli, target: Process) -> None:
    attach, file = ["attach", str(target.pid), "-t", "events", "-d", "1ms"], workspace.scratch()
    assert cli.ok(*attach, "-o", file / "run.jsonl") == ""
    events = read_events(file / "run.jsonl")
    result = cli.run(*attach)
    lines = result.stdout.splitlines()

    assert [line.split()[1] for line in lines] == [event["event"] for event in events]
    assert re.search(rf"replayed  thread_start +#\d+ +tid={target.pid} role=main", result.stdout)
    assert re.fullmatch(r" +\d+\.\d{6}  replay_end", lines[-1])
    assert f"detached from process {target.pid}: {len(lines)} events\n" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_detaches(cli: Cli, start: Start, target: Process, number: int) -> None:
    reader = follow(cli, start, target, "--tool=events")
    reader.popen.send_signal(number)
    assert "detached from process" in last_words(reader)
    assert len(target.tids()) == 1
    expect_sound(target)


def test_reader_that_leaves_detaches_quietly(cli: Cli, start: Start, target: Process) -> None:
    reader = follow(cli, start, target, "--tool=events")
    assert reader.popen.stdout
    reader.popen.stdout.close()
    assert last_words(reader, status=1) == ""
    expect_sound(target)


def test_full_disk_detaches(cli: Cli, target: Process) -> None:
    assert "No space left" in cli.refusal("attach", target.pid, "-t", "events", "-o", "/dev/full")
    expect_sound(target)


def test_reading_on_leaves_the_tools_in(cli: Cli, start: Start, target: Process) -> None:
    assert f"lateattach detach {target.pid}" in cli.ok("attach", target.pid, "-tevents", "--keep")
    reader = follow(cli, start, target)
    reader.popen.send_signal(signal.SIGINT)
    assert "the tools stay in process" in last_words(reader)
    assert "tools: events (kept)" in cli.ok("inspect", target.pid)
    assert cli.ok("detach", target.pid) == f"detached 1 tool from process {target.pid}\n"


def test_reading_on_ends_with_a_detach(cli: Cli, start: Start, target: Process) -> None:
    cli.ok("attach", target.pid, "--tool=events", "--keep")
    reader = follow(cli, start, target)
    assert cli.json("detach", target.pid, "events") == {"pid": target.pid, "detached": 1}
    assert "detached from process" in last_words(reader)


def test_end_of_the_target(cli: Cli, start: Start, target: Process) -> None:
    reader = follow(cli, start, target, "--tool=events")
    target.popen.kill()
    assert reader.read_line().endswith(f"process_exit signal={int(signal.SIGKILL)}")
    assert f"process {target.pid} exited" in last_words(reader)
