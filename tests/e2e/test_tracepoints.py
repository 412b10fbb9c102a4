"""`trace --tracepoint`."""

import json
import signal
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.footprint import untouched
from support.needs import require_success
from support.process import (
    NOBODY,
    PROVIDE_TRACEFS,
    Process,
    Start,
    after_mount,
    in_own_mounts,
    ready,
    wait_until,
)
from support.procfs import state
from support.traces import kinds, read_back
from support.workspace import Workspace

KILL = "syscalls:sys_enter_kill"
FIRST_PID_NAMESPACE = 0xEFFFFFFC  # The one in whose numbers a tracepoint gives ids.


@pytest.fixture
def tracer(root: None, namespaces: None, cli: Cli) -> Cli:
    """It has tracefs, in a mount namespace of its own, and so cannot use the tests' daemon."""
    prefix = in_own_mounts(PROVIDE_TRACEFS)
    path = "/sys/kernel/tracing/events/" + KILL.replace(":", "/")
    require_success("tracefs, and the tracepoints of system calls", *prefix, "test", "-d", path)
    return Cli(cli.program, *prefix)


@pytest.fixture
def program(workspace: Workspace) -> Path:
    return workspace.program("trace/kills_in_threads", "-pthread")


def recording(tracer: Cli, start: Start, target: Process, path: Path, *words: str) -> Process:
    """The old content goes once the tracepoints have been started."""
    path.write_text("old")
    client = start(*tracer.command("trace", target.pid, "-o", path, *words))
    wait_until(lambda: path.read_bytes() != b"old", "the recording has begun")
    return client


def records(events: list[dict[str, Any]], name: str) -> list[dict[str, Any]]:
    return [event for event in events if event.get("name") == name]


def test_just_the_target_and_among_its_calls(
    tracer: Cli, start: Start, program: Path, tmp_path: Path
) -> None:
    target, neighbour = ready(start(program)), ready(start(program))
    path = tmp_path / "run.pftrace"
    words = ["--calls", "kill", "--tracepoint", f"{KILL},syscalls:sys_*_kill"]
    client = recording(tracer, start, target, path, *words)
    neighbour.ask("5")
    tids = [int(tid) for tid in target.ask("5").split()]
    client.popen.terminate()
    assert client.wait() == 0
    events = read_back(tracer, path)
    assert kinds(path) == Counter(event["event"] for event in events)
    entries = records(events, KILL)
    assert Counter(entry["fields"]["tid"] for entry in entries) == dict.fromkeys(tids, 5)
    assert {exit["fields"]["ret"] for exit in records(events, "syscalls:sys_exit_kill")} == {-3}
    calls = [event for event in events if event["event"] == "call"]
    for call, entry in zip(
        sorted(calls, key=lambda call: (call["tid"], call["time_ns"])),
        sorted(entries, key=lambda entry: (entry["fields"]["tid"], entry["time_ns"])),
        strict=True,
    ):
        assert 0 < entry["time_ns"] - call["time_ns"] < call["duration_ns"]


def test_alone_it_loads_nothing_and_counts_losses(
    tracer: Cli, start: Start, program: Path, tmp_path: Path
) -> None:
    target, path = ready(start(program)), tmp_path / "run.pftrace"
    with untouched(target):
        client = recording(tracer, start, target, path, "--tracepoint", KILL)
    client.popen.send_signal(signal.SIGSTOP)
    wait_until(lambda: state(client.pid) == "T", "the client has stopped")
    target.ask("20000")
    target.end_input()
    client.popen.send_signal(signal.SIGCONT)
    assert client.wait() == 0
    summary = tracer.json("report", path)
    assert summary["lost"] and summary["kinds"]["record"] + summary["lost"] == 40000


def test_a_command_and_its_children(tracer: Cli) -> None:
    words = ["--tracepoint", "sched:sched_process_exec", "--follow", "--json"]
    result = tracer.run("trace", *words, "--", "sh", "-c", "/bin/true; exit 3")
    (event,) = map(json.loads, result.stderr.splitlines())
    assert result.returncode == 3 and event["tool"] == "kernel"
    assert (event["fields"]["filename"], event["fields"]["tid"]) == ("/bin/true", event["pid"])
    if Path("/proc/self/ns/pid").stat().st_ino == FIRST_PID_NAMESPACE:
        assert event["fields"]["pid"] == event["pid"]


def test_refusals(tracer: Cli, start: Start, program: Path) -> None:
    target = ready(start(program, user=NOBODY, group=NOBODY, extra_groups=[]))
    words: list[str | int] = ["trace", target.pid, "--calls", "kill", "--tracepoint"]
    bare = Cli(tracer.program, *after_mount("-t", "tmpfs", "tmpfs", "/sys/kernel"))
    with untouched(target):
        assert "no tracepoint matches" in tracer.refusal(*words, "nothing:*")
        assert "write it as" in tracer.refusal(*words, "../x:y", status=2)
        assert "sudo" in tracer.as_user(NOBODY).refusal(*words, KILL)
        assert "mount -t tracefs" in bare.refusal(*words, KILL)
        assert "ulimit" in tracer.under("prlimit", "--nofile=40").refusal(*words, "syscalls:*")
