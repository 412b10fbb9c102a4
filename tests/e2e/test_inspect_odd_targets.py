"""inspect on processes that are damaged, restless, confined, or not glibc's."""

import errno
import os
import signal
from pathlib import Path

import pytest

from support.cli import Cli
from support.glibc import Glibc
from support.process import Process, Start, await_rest, ready, wait_until
from support.procfs import first_child, tids_of, turns
from support.snapshots import build_id, gaps, libraries, library_at, threads_by_id
from support.workspace import Workspace


def states(cli: Cli, process: Process) -> set[str]:
    return {thread["state"] for thread in cli.json("inspect", process.pid)["threads"]}


def test_looking_wakes_no_thread(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("inspect/has_threads", "-pthread"), "a", "b"))
    await_rest(target.pid)
    before = turns(target.pid)
    cli.ok("inspect", target.pid)
    assert turns(target.pid) == before


def test_stopped_process_stays_stopped(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("inspect/has_threads", "-pthread"), "a", "b"))
    os.kill(target.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    assert cli.json("inspect", target.pid)["incomplete"] == []
    assert states(cli, target) == {"stopped"}
    os.kill(target.pid, signal.SIGCONT)
    assert target.ask("alive") == "alive"


def test_static_program(workspace: Workspace, cli: Cli, start: Start) -> None:
    program = workspace.program("inspect/has_threads", "-pthread", "-static")
    target = ready(start(program, "worker"))
    wait_until(lambda: states(cli, target) == {"sleeping"}, "the worker has started")
    snapshot = cli.json("inspect", target.pid)

    (library,) = libraries(snapshot)
    assert (library["path"], library["state"]) == (str(program), None)
    assert library["build_id"]
    assert (snapshot["process"]["libc"], snapshot["tls"], snapshot["keys"]) == (None, None, None)
    for part in ("libc", "libraries", "threads", "tls", "keys"):
        assert "statically linked" in gaps(snapshot)[part]
    worker = snapshot["threads"][1]
    assert (worker["name"], worker["tls"], worker["keys"]) == ("worker", None, None)
    assert int(worker["stack"]["high"], 16) - int(worker["stack"]["low"], 16) == 65536


@pytest.mark.parametrize("placement", ["-pie", "-no-pie"])
def test_musl_program(workspace: Workspace, cli: Cli, start: Start, placement: str) -> None:
    flags = ("-pthread", placement, "-Wl,--build-id=0x1234")
    program = workspace.program("inspect/has_threads", *flags, cc="musl-gcc")
    target = ready(start(program, "worker"))
    snapshot = cli.json("inspect", target.pid)

    assert snapshot["process"]["libc"] == "musl"
    assert library_at(snapshot, program)["build_id"] == "1234"
    assert any("ld-musl" in library["path"] for library in libraries(snapshot))
    assert [thread["name"] for thread in snapshot["threads"]] == ["has_threads", "worker"]
    assert snapshot["threads"][1]["pthread"] is None
    for part in ("phase", "libraries", "threads", "tls", "keys"):
        assert "musl" in gaps(snapshot)[part]
    assert "musl" in cli.ok("inspect", target.pid)


@pytest.mark.parametrize("flags", [[], ["-ldflags=-buildid="]])
def test_go_program(workspace: Workspace, cli: Cli, start: Start, flags: list[str]) -> None:
    target = ready(start(workspace.program("load/waiter.go", *flags)))
    before = target.tids()
    snapshot = cli.json("inspect", target.pid)
    assert before <= threads_by_id(snapshot).keys() <= target.tids()
    assert "Go" in gaps(snapshot)["goroutines"]
    assert target.ask("check") == "ok"


def start_damaged(glibc: Glibc, start: Start, damage: str) -> tuple[Process, Path, Path]:
    first, second = (glibc.library("inspect/tls_plugin", f"-DSIZE={size}") for size in (24, 32))
    program = glibc.program("inspect/damages_its_link_map", "-ldl", "-Wl,-z,now")
    return ready(start(program, first, second, damage)), first, second


@pytest.mark.parametrize("damage", ["loop", "self", "wild"])
def test_damaged_link_map(glibc: Glibc, cli: Cli, start: Start, damage: str) -> None:
    target, first, second = start_damaged(glibc, start, damage)
    snapshot = cli.json("inspect", target.pid)
    paths = [library["path"] for library in libraries(snapshot)]
    assert paths[-1] == str(first) and len(paths) == len(set(paths))
    assert "damaged" in gaps(snapshot)["namespaces"]
    assert "missing" in gaps(snapshot)["tls"]
    assert snapshot["threads"][0]["pthread"]
    assert "damaged" in cli.ok("inspect", target.pid)


def test_more_libraries_than_the_limit(workspace: Workspace, cli: Cli, start: Start) -> None:
    target, _, _ = start_damaged(Glibc(workspace, "host"), start, "endless")
    text = cli.ok("inspect", target.pid, "--only=libraries")
    assert "namespace 0: 65536 libraries" in text and "past the limit of 65536" in text


@pytest.mark.parametrize(
    ("description", "word"), [("pthread_schedpolicy", 2), ("list_t_next", 2), ("pthread_list", 0)]
)
def test_damaged_description_for_debuggers(
    workspace: Workspace, cli: Cli, start: Start, description: str, word: int
) -> None:
    program = workspace.program("inspect/damages_a_description", "-pthread", "-ldl")
    target = start(program, f"_thread_db_{description}", word)
    handle = target.read_line()
    if handle == "none":
        pytest.skip("this glibc does not export its descriptions")
    wait_until(lambda: states(cli, target) == {"sleeping"}, "the thread has started")
    assert cli.json("inspect", target.pid)["threads"][1]["pthread"] == handle
    copies = cli.json("print", target.pid, "errno")["threads"]
    assert [each["value"] for each in copies] == [errno.EDOM, 0]


def test_odd_library_names(workspace: Workspace, cli: Cli, start: Start) -> None:
    glibc = Glibc(workspace, "host")
    target, _, second = start_damaged(glibc, start, "nameless")
    snapshot = cli.json("inspect", target.pid)
    assert [library["path"] for library in libraries(snapshot)[-2:]] == [None, str(second)]
    assert "unreadable" in gaps(snapshot)["libraries"]
    assert str(second) in cli.ok("inspect", target.pid)

    target, _, _ = start_damaged(glibc, start, "long")
    assert libraries(cli.json("inspect", target.pid))[-2]["path"] == "n" * 100000


def test_exited_leader(glibc: Glibc, cli: Cli, start: Start) -> None:
    target = start(glibc.program("inspect/leader_exits", "-pthread"))
    handle = target.read_line()
    ready(target)
    stat = Path(f"/proc/{target.pid}/stat")
    wait_until(lambda: ") Z " in stat.read_text(), "the leader has gone")
    snapshot = cli.json("inspect", target.pid)

    leader, worker = snapshot["threads"]
    assert (leader["state"], leader["stack"], leader["tls"]) == ("exited", None, None)
    assert (worker["pthread"], worker["start_routine_name"]) == (handle, "outlive")
    assert snapshot["process"]["exe"].endswith("leader_exits")
    assert gaps(snapshot).keys() == {"threads"}


def test_thread_made_by_raw_clone(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = start(workspace.program("inspect/clones_raw"))
    tid = int(target.read_line())
    snapshot = cli.json("inspect", target.pid)
    thread = threads_by_id(snapshot)[tid]
    assert [thread[key] for key in ("pthread", "role", "stack", "tls", "keys")] == [None] * 5
    assert "clone" in gaps(snapshot)["threads"]


def test_threads_and_libraries_in_churn(glibc: Glibc, cli: Cli, start: Start) -> None:
    plugin = glibc.library("inspect/tls_plugin", *glibc.churn_flags)
    target = start(glibc.program("inspect/churns_around_keepers", "-pthread", "-ldl"), plugin)
    keepers = {int(tid): handle for tid, handle in map(str.split, iter(target.read_line, "ready"))}
    lasting, plugin_id = None, build_id(plugin)
    for _ in range(10):
        snapshot = cli.json("inspect", target.pid)
        threads = threads_by_id(snapshot)
        assert {tid: threads[tid]["pthread"] for tid in keepers} == keepers
        paths = [each["path"] for each in libraries(snapshot) if each["path"] != str(plugin)]
        assert paths == (lasting := lasting or paths)
        for library in libraries(snapshot):
            if library["path"] == str(plugin) and library["build_id"] != plugin_id:
                assert library["build_id"] is None and snapshot["incomplete"]
    assert target.ask("alive") == "alive"


def test_thread_is_not_missed_while_older_ones_exit(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    target = start(workspace.program("inspect/older_threads_exit", "-pthread"))
    stayers = set()
    for _ in range(12):
        stayers.add(int(target.ask("")))
        assert stayers <= threads_by_id(cli.json("inspect", target.pid, "--only=threads")).keys()


def test_pid_and_mount_namespaces(namespaces: None, glibc: Glibc, cli: Cli, start: Start) -> None:
    # The program exists only in the target's own view of the files.
    hidden = glibc.workspace.scratch()
    program = glibc.program("inspect/has_threads", "-pthread")
    script = f"mount -t tmpfs none {hidden} && cp {program} {hidden}/p && exec {hidden}/p a b"
    outer = ready(start("unshare", "-pf", "--mount-proc", "--kill-child", "sh", "-c", script))
    pid = first_child(outer.pid)
    snapshot = cli.json("inspect", pid)

    assert (snapshot["process"]["pid"], snapshot["incomplete"]) == (pid, [])
    threads = threads_by_id(snapshot)
    assert threads.keys() == tids_of(pid)
    assert threads.pop(pid)["role"] == "main"
    assert [thread["start_routine_name"] for thread in threads.values()] == ["sleep_for_ever"] * 2
