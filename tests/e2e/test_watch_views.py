"""`watch` on targets with other files and ids than ours, and on nobody else."""

import shutil
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Client, kinds, living, logs, select
from support.footprint import Footprint
from support.glibc import HOST_LOADER, LOADER, Glibc
from support.process import OWN_PIDS, Start, after_mount, ready, wait_until
from support.procfs import first_child, state
from support.puppet import Puppet, plugin
from support.watching import EXERCISE, Watcher, assert_true_of, best_route, paths, require_route
from support.workspace import Workspace


def expect_exercise(puppet: Puppet, client: Client) -> None:
    puppet.exercise()
    living(client.detach())
    assert kinds(client.live()) == EXERCISE


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_loader_that_is_no_longer_on_disk(
    start: Start, host: Glibc, watch: Watcher, route: str, tmp_path: Path, fate: str
) -> None:
    loader = Path(shutil.copy(HOST_LOADER, tmp_path / LOADER))
    puppet = Puppet(start, host, loader)
    loader.unlink()
    if fate == "replaced":
        shutil.copy(puppet.plugin, loader)
    expect_exercise(puppet, watch(puppet.pid, "--via", route))


@pytest.mark.usefixtures("namespaces")
def test_the_probe_sits_on_a_private_copy_of_the_loader(
    start: Start, host: Glibc, watch: Watcher, route: str, tmp_path: Path
) -> None:
    copy = shutil.copy(HOST_LOADER, tmp_path)
    puppet = Puppet(start, host, *after_mount("--bind", copy, HOST_LOADER))
    expect_exercise(puppet, watch(puppet.pid, "--via", route))


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("where", ["outside", "inside"])
def test_ids_are_as_the_caller_sees_them(
    cli: Cli, start: Start, host: Glibc, watch: Watcher, route: str, where: str
) -> None:
    """The process has the id 1 in its namespace, as does a neighbour in another."""
    puppet, neighbour = Puppet(start, host, *OWN_PIDS), Puppet(start, host, *OWN_PIDS)
    pid = first_child(puppet.pid)
    if where == "inside":
        cli, pid = cli.under("nsenter", "--target", pid, "--pid", "--mount").within(), 1
    client = watch(pid, "--via", route, cli=cli)
    neighbour.exercise()
    puppet.load()
    inner = puppet.start().tid
    born = client.until("thread_start")
    assert kinds(client.live()) == ["library_load", "tls_module", "thread_start"]
    assert {event["pid"] for event in client.events} == {pid}
    assert (born["tid"] == inner) == (where == "inside")
    assert_true_of(living(client.events), cli, pid)


def leave_main_thread(puppet: Puppet) -> None:
    assert puppet.ask("leave now") == "ready"
    wait_until(lambda: state(puppet.pid) == "Z", "the main thread has exited")


@pytest.mark.parametrize("via", [None, "uprobe"])
def test_a_main_thread_that_has_exited(
    workspace: Workspace, cli: Cli, puppet: Puppet, watch: Watcher, via: str | None
) -> None:
    require_route(workspace, via or "breakpoint")
    leave_main_thread(puppet)
    client = watch(puppet.pid, *(["--via", via] if via else []))
    assert client.events[-1]["route"] == (via or "breakpoint")
    assert not select(client.events, "thread_start", tid=puppet.pid)
    expect_exercise(puppet, client)
    assert "--via breakpoint" in cli.refusal("watch", puppet.pid, "--via", "uprobe_multi")


@pytest.mark.matrix
def test_a_main_thread_that_exits_meanwhile(
    workspace: Workspace, puppet: Puppet, watch: Watcher
) -> None:
    best_route(workspace)
    require_route(workspace, "breakpoint")
    client = watch(puppet.pid)
    leave_main_thread(puppet)
    client.until("thread_exit", tid=puppet.pid)
    assert client.until("log")["message"] == "the route is now breakpoint"
    before = len(client.events)
    puppet.exercise()
    living(client.detach())
    assert kinds(client.events[before:]) == EXERCISE


def test_a_forced_route_outlasts_the_main_thread(
    start: Start, host: Glibc, puppet: Puppet, watch: Watcher, route: str
) -> None:
    """And the end of a neighbour's probes, at which the kernel clears away those with no thread."""
    client = watch(puppet.pid, "--via", route)
    leave_main_thread(puppet)
    watch(Puppet(start, host).pid, "--via", route).detach()
    for path in puppet.plugin, puppet.other_plugin:
        puppet.load(path)
        client.until("library_load", path=str(path))
    living(client.detach())
    gave_way = [line for line in logs(client.events) if "the route is now snapshots" in line]
    assert len(gave_way) == (route == "uprobe_multi")


def test_a_neighbour_on_the_same_loader_has_no_probe_and_no_events(
    start: Start, host: Glibc, puppet: Puppet, watch: Watcher, route: str
) -> None:
    older = Puppet(start, host)
    older.exercise()
    footprint = Footprint(older.pid)
    client = watch(puppet.pid, "--via", route)
    younger = Puppet(start, host)
    for neighbour in older, younger:
        neighbour.exercise(puppet.other_plugin)
    footprint.assert_restored()

    def loader_code(pid: int) -> list[bytes]:
        digests = Footprint(pid).digests
        return [digests[m] for m in digests if m.path == str(HOST_LOADER) and "x" in m.rights]

    assert loader_code(younger.pid) == loader_code(older.pid) != []
    expect_exercise(puppet, client)


def test_our_probes_make_no_system_call_in_anyone(
    host: Glibc, start: Start, watch: Watcher, route: str
) -> None:
    program = host.program("watch/allow_list", "-ldl")
    target, neighbour = (ready(start(program, plugin(host))) for _ in range(2))
    client = watch(target.pid, "--via", route)
    for _ in range(20):
        assert (target.ask(""), neighbour.ask("")) == ("ok", "ok")
    assert paths(client.detach(), replayed=False) == 20 * [str(plugin(host))]


def test_a_process_cannot_choose_where_uprobes_go(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    """They would stay there through its exec of a setuid program."""
    route = best_route(workspace)
    target = ready(start(workspace.program("watch/moves_r_brk", "-ldl")))
    assert "cannot probe" in cli.refusal("watch", target.pid, "--via", route, "-d", "1ms")
