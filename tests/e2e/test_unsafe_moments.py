"""Injecting at an unsafe moment."""

import itertools
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from soak.campaigns import LAST_WORDS, dying_after
from soak.target import KINDS, Kind, Target
from support.cli import Cli
from support.glibc import Glibc
from support.loading import fresh_marker, marker
from support.modes import SOAK, repeats
from support.process import DEADLINE_S, Process, Start, ready, wait_until
from support.procfs import state
from support.workspace import Workspace


def test_500_loads_into_one_malloc_loop(workspace: Workspace, cli: Cli, tmp_path: Path) -> None:
    unresolved = workspace.library("load/link", "-DNEEDS=defined_nowhere")
    with Target(workspace, KINDS["malloc"]) as target:
        target.expect_start()
        for number in range(repeats(500)):
            # Each load borrows a thread, also if the library is there already.
            if number % 10 == 0:
                library = fresh_marker(workspace, tmp_path / f"{number}.so")
                assert "defined_nowhere" in cli.refusal("load", target.pid, unresolved)
            assert cli.json("load", target.pid, library)["hold_ns"] > 0
        target.expect_sound()
        assert len(target.loaded) == repeats(500) // 10


@pytest.mark.soak
def test_an_allocator_whose_lock_another_thread_mostly_holds(
    workspace: Workspace, cli: Cli
) -> None:
    for _ in range(100 if SOAK else 5):
        with Target(workspace, Kind("held lock", "own_allocator", workers=2)) as target:
            target.expect_start()
            cli.ok("load", target.pid, marker(workspace), "--timeout", "20s")
            target.expect_sound()
            assert target.loaded == ["loaded 0"]


def test_each_queued_signal_arrives_once_from_attach_to_detach(
    workspace: Workspace, cli: Cli
) -> None:
    with Target(workspace, KINDS["malloc-signals"]) as target:
        target.expect_start()
        for _ in range(10):
            cli.ok("attach", target.pid, "--tool", "events", "-d", "20ms")
        target.expect_sound()


@pytest.mark.parametrize("storm", [False, True], ids=["calm", "under signals"])
def test_a_fault_on_the_borrowed_thread_is_reported_and_undone(
    workspace: Workspace, cli: Cli, storm: bool
) -> None:
    kind = Kind("faulty", "own_allocator", storm=storm, flags=("-DFAULTY",))
    with Target(workspace, kind) as target:
        target.expect_start()
        assert "fault" in cli.refusal("load", target.pid, marker(workspace))
        target.expect_progress()
        target.rest()
        cli.ok("load", target.pid, marker(workspace))
        target.expect_nothing_left()
        target.finish()
        assert target.loaded == ["loaded 0"]


@pytest.mark.parametrize("fate", ["return", "fault", "deadlock"])
def test_an_old_loader_stands_still_while_our_thread_is_made(
    workspace: Workspace, cli: Cli, start: Start, fate: str
) -> None:
    glibc = Glibc(workspace, "2.28")
    program = glibc.program("load/sees_threads_made", "-pthread", "-ldl", "-rdynamic")
    target = ready(start(program, fate))
    result = cli.run("load", target.pid, glibc.library("load/marker"), "--timeout", "500ms")
    assert result.returncode == (fate != "return"), result.stderr
    assert target.read_line() == "held"
    target.send("check")
    assert set(iter(target.read_line, "ok")) <= {"held", "loaded 0"}


@pytest.mark.parametrize(
    "place, cause",
    [
        ("handler", "inside libc"),
        ("callback", "inside libc"),
        ("coroutine", "coroutine"),
        ("short-stack", "short of stack"),
        ("write", "a stop could cut short"),
    ],
)
def test_a_lone_thread_that_is_never_safe_is_refused_until_it_is(
    workspace: Workspace, cli: Cli, start: Start, place: str, cause: str
) -> None:
    # Lazy binding would need more stack than is left.
    program = workspace.program("load/never_safe", "-pthread", "-Wl,-z,now")
    target = ready(start(program, place, stderr=subprocess.PIPE))
    wait_until(lambda: all(state(tid) != "R" for tid in target.tids()), "it waits")
    assert cause in cli.refusal("load", target.pid, marker(workspace), "--timeout", "200ms")
    assert target.popen.stderr
    unread = 2 * 65536 if place == "write" else 0
    while unread:
        data = target.popen.stderr.read(unread)
        assert data
        unread -= len(data)
    assert target.ask("") == "safe"
    cli.ok("load", target.pid, marker(workspace))
    assert target.read_line() == "loaded 0"


def expect_service(path: Path) -> None:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(DEADLINE_S)
        client.connect(str(path))
        assert client.recv(16) == b"hello"


@pytest.mark.parametrize("fatal_signal", [signal.SIGINT, signal.SIGKILL], ids=["INT", "KILL"])
def test_an_idle_server_outlives_a_signal_to_us_at_each_stage(
    workspace: Workspace, start: Start, shared_tmp: Path, fatal_signal: int
) -> None:
    servers: dict[Path, Process] = {}
    for stage in itertools.count(1):
        path = shared_tmp / str(stage)
        server = ready(start(workspace.program("load/blocked_in_accept"), path))
        servers[path] = server
        result = dying_after(workspace, stage, fatal_signal).run(
            "attach", server.pid, "--tool", "events", "-d", "5ms"
        )
        expect_service(path)
        if LAST_WORDS not in result.stderr:
            assert result.returncode == 0, result.stderr
            break
    assert len(servers) >= 10
    for path, server in servers.items():
        wait_until(lambda: len(server.tids()) == 1, "our thread has left")
        expect_service(path)
