"""Each command, from outside, on a process in a container; by root, and by its owner."""

from pathlib import Path

import pytest

from support.cli import Cli
from support.container import Container
from support.events import Attach, Client, assert_same_as_inspect, kinds, living, select
from support.glibc import Glibc
from support.needs import is_pinned
from support.process import Start, await_rest, wait_until
from support.snapshots import build_id, libraries, threads_by_id
from support.stacks import frames_in
from support.watching import Watcher, assert_true_of, best_route
from support.workspace import Workspace


@pytest.fixture
def container(start: Start, glibc: Glibc) -> Container:
    return Container(start, glibc)


def test_inspect(glibc: Glibc, container: Container, cli: Cli, user: int | None) -> None:
    worker = container.start_thread()
    container.ask(f"load {container.PLUGIN}")
    snapshot = cli.as_user(user).json("inspect", container.pid)

    assert snapshot["incomplete"] == []
    if is_pinned():
        snapshot["process"].pop("core", None)
    assert snapshot["process"] == {
        "pid": container.pid,
        "exe": container.PROGRAM,
        "libc": f"glibc {glibc.version}",
        "phase": "main",
    }
    files = {each["path"]: each["build_id"] for each in libraries(snapshot) if "/" in each["path"]}
    assert {container.PROGRAM, container.PLUGIN} < files.keys()
    for path in files:
        inside = path.replace("/lib/x86_64-linux-gnu/", "/lib64/")
        assert files[path] == build_id(f"{container.root}{inside}")
    threads = threads_by_id(snapshot)
    assert threads.keys() == container.tids()
    assert threads[worker]["start_routine_library"] == container.PROGRAM
    assert threads[worker]["start_routine_name"] == (None if glibc.stripped else "work")


def test_stacks(glibc: Glibc, container: Container, cli: Cli, user: int | None) -> None:
    worker = container.start_thread()
    await_rest(container.pid)
    reply = cli.as_user(user).json("stacks", container.pid)
    threads = threads_by_id(reply)
    assert threads.keys() == container.tids() and reply["incomplete"] == []
    (*_, outermost) = frames_in(threads[worker], container.PROGRAM)
    assert outermost["function"] == (None if glibc.stripped else "work")
    assert bool(outermost["line"]) != glibc.stripped and threads[worker]["wait"]["kind"]


def test_load(glibc: Glibc, container: Container, cli: Cli, user: int | None) -> None:
    result = cli.as_user(user).json("load", container.pid, glibc.library("load/marker"))
    assert (result["pid"], result["by_memfd"]) == (container.pid, True)
    assert container.process.read_line() == "loaded 0"
    wait_until(lambda: container.tids() == {container.pid}, "our thread has left")
    assert container.ask(f"load {container.PLUGIN}") != "failed"


def expect_live_events(container: Container, client: Client) -> None:
    container.ask(f"load {container.PLUGIN}")
    client.until("library_load", path=container.PLUGIN)
    worker = container.start_thread()
    client.until("thread_start", tid=worker, pid=container.pid)
    seen = [kind for kind in kinds(client.live()) if "_init_" not in kind]
    assert seen in (
        ["library_load", "tls_module", "thread_start"],
        ["library_load", "tls_module", "thread_create", "thread_start"],
    )
    assert all(each["tid"] == container.pid for each in select(client.events, "thread_create"))


def test_attach(container: Container, cli: Cli, attach: Attach, user: int | None) -> None:
    early = container.start_thread()
    client = attach(container.pid, "events:ours", user=user)
    assert select(client.events, "thread_start", tid=early, replayed=True)
    expect_live_events(container, client)
    assert_same_as_inspect(living(client.events), cli.json("inspect", container.pid))
    client.detach()
    wait_until(lambda: len(container.tids()) == 3, "our thread has left")
    assert "lateattach-channel" not in Path(f"/proc/{container.pid}/maps").read_text()


def test_watch(workspace: Workspace, container: Container, cli: Cli, watch: Watcher) -> None:
    best_route(workspace)
    container.start_thread()
    client = watch(container.pid)
    expect_live_events(container, client)
    assert_true_of(living(client.events), cli, container.pid)
