"""`watch` through fork, exec and exit."""

import os
import signal

import pytest

from support.cli import Cli
from support.events import Client, kinds, living, select
from support.glibc import Glibc
from support.process import Start, ready
from support.puppet import Puppet
from support.watching import (
    EXERCISE,
    Watcher,
    assert_true_of,
    best_route,
    paths,
    programs_of,
    require_route,
)
from support.workspace import Workspace


def picture(client: Client, pid: int) -> list[dict[str, object]]:
    """What is alive in the process's latest program."""
    events = programs_of(client.events, pid)[-1]
    for end in select(events, "replay_end", route="snapshots"):
        end["incomplete"] = []
    return living(events)


def replace(puppet: Puppet, client: Client, program: object) -> None:
    assert puppet.ask(f"exec {program}") == "ready"
    assert client.until("process_exec")["exe"] == str(program)
    client.until("replay_end")


def test_it_follows_exec(cli: Cli, puppet: Puppet, watch: Watcher, any_route: str) -> None:
    puppet.load()
    thread = puppet.start()
    client = watch(puppet.pid, "--via", any_route)
    for _ in range(2):
        replace(puppet, client, puppet.program)
        assert client.events[-1]["route"] == any_route
        puppet.load()
        client.until("tls_module")
        assert_true_of(picture(client, puppet.pid), cli, puppet.pid)
    assert select(client.events, "thread_exit", tid=thread.tid)
    ids = [event["id"] for event in select(client.events, "library_load")]
    assert len(ids) == len(set(ids))


def test_a_program_that_is_caught_while_it_loads_is_understood(
    workspace: Workspace, puppet: Puppet, watch: Watcher
) -> None:
    """A breakpoint ends at exec, so each new program is read as it starts."""
    require_route(workspace, "breakpoint")
    client = watch(puppet.pid, "--via", "breakpoint")
    for _ in range(100):
        replace(puppet, client, puppet.program)
        assert select(picture(client, puppet.pid), "tls_module")


@pytest.mark.matrix
def test_it_follows_exec_to_another_glibc_and_from_another_thread(
    workspace: Workspace, cli: Cli, start: Start, puppet: Puppet, watch: Watcher
) -> None:
    best_route(workspace)
    other = Puppet(start, Glibc(workspace, "2.17"))
    client = watch(puppet.pid)
    assert puppet.ask("leave now") == "ready"
    replace(puppet, client, other.program)
    puppet.exercise(other.plugin)
    client.detach()
    assert kinds(client.events)[-len(EXERCISE):] == EXERCISE
    assert_true_of(picture(client, puppet.pid), cli, puppet.pid)


def test_a_program_that_is_gone_at_once_is_still_seen_whole(
    workspace: Workspace, puppet: Puppet, watch: Watcher
) -> None:
    best_route(workspace)
    brief = workspace.program("watch/brief", f'-DLIBRARY="{puppet.plugin}"', "-ldl")
    client = watch(puppet.pid)
    client.process.popen.send_signal(signal.SIGSTOP)
    puppet.process.send(f"exec {brief}")
    assert puppet.process.wait() == 7
    client.process.popen.send_signal(signal.SIGCONT)
    events = programs_of(client.rest(), puppet.pid)[-1]
    living(events)
    assert paths(events)[0] == str(brief) and paths(events, replayed=False) == [str(puppet.plugin)]
    assert all(event["build_id"] and event["time_ns"] for event in select(events, "library_load"))
    assert (events[-1]["event"], events[-1]["status"]) == ("process_exit", 7)


@pytest.mark.parametrize("how, status, cause", [("exit 3", 3, None), ("crash", None, 11)])
def test_the_end_is_reported(
    puppet: Puppet, watch: Watcher, any_route: str, how: str, status: int, cause: int
) -> None:
    puppet.start()
    client = watch(puppet.pid, "--via", any_route)
    puppet.process.send(how)
    last = client.rest()[-1]
    assert (last["event"], last["status"], last["signal"]) == ("process_exit", status, cause)
    assert not select(picture(client, puppet.pid), "thread_start")


def test_without_tree_a_child_is_only_named(puppet: Puppet, watch: Watcher, route: str) -> None:
    client = watch(puppet.pid, "--via", route)
    child = int(puppet.ask("fork"))
    puppet.exercise()
    assert puppet.ask("exit 0") == "0"
    client.detach()
    assert [(e["event"], e["pid"], e["child"]) for e in client.live()] == [
        ("process_fork", puppet.pid, child)
    ]


def test_tree_follows_old_and_new_children(
    cli: Cli, puppet: Puppet, watch: Watcher, any_route: str
) -> None:
    """Whichever process is the youngest takes the puppet's commands."""
    old = int(puppet.ask("fork"))
    client = watch(puppet.pid, "--tree", "--via", any_route)
    assert select(client.events, "process_fork", child=old, replayed=True)
    client.until("replay_end", pid=old)
    puppet.load()
    client.until("tls_module", pid=old)
    new = int(puppet.ask("fork raw"))
    client.until("process_fork", pid=old, child=new, replayed=False)
    client.until("replay_end", pid=new)
    assert str(puppet.plugin) in paths(client.events, pid=new, replayed=True)
    puppet.load(puppet.other_plugin)
    client.until("library_load", pid=new, path=str(puppet.other_plugin), replayed=False)
    replace(puppet, client, puppet.program)
    for pid in puppet.pid, old, new:
        assert_true_of(picture(client, pid), cli, pid)
    for pid in new, old:
        assert puppet.ask("exit 0") == "0"
        client.until("process_exit", pid=pid)
    puppet.process.send("exit 0")
    assert client.rest()[-1]["pid"] == puppet.pid


def test_tree_misses_no_short_lived_child(
    workspace: Workspace, start: Start, watch: Watcher
) -> None:
    best_route(workspace)
    script = "echo ready; read go; for i in $(seq 200); do /bin/true; done"
    shell = ready(start("sh", "-c", script))
    client = watch(shell.pid, "--tree", "--events", "process")
    shell.send("go")
    events = client.rest()
    children = [event["child"] for event in select(events, "process_fork")]
    assert len(children) == 201 and not select(events, "lost")
    for child in children:
        own = [event for event in events if event["pid"] == child]
        assert kinds(own) == ["replay_end", "process_exec", "replay_end", "process_exit"], own


def test_a_tree_outlives_its_root(puppet: Puppet, watch: Watcher, any_route: str) -> None:
    child = int(puppet.ask("fork"))
    try:
        puppet.do("orphanable")
        client = watch(puppet.pid, "--tree", "--via", any_route)
        client.until("replay_end", pid=child)
        puppet.process.popen.kill()
        client.until("process_exit", pid=puppet.pid)
        puppet.load()
        client.until("library_load", pid=child)
    finally:
        os.kill(child, signal.SIGKILL)
    assert client.rest()[-1]["pid"] == child
