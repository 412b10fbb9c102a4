"""`lateattach watch`: what it reports, on each route, and beside others."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.cli import Cli
from support.debugger import gdb_command
from support.events import Attach, Event, kinds, living, select
from support.footprint import Footprint, untouched
from support.glibc import Glibc
from support.loading import marker
from support.needs import require
from support.process import NOBODY, Start, as_user, ready
from support.puppet import Puppet, plugin
from support.watching import EXERCISE, Watcher, assert_true_of, best_route, paths, require_route
from support.workspace import Workspace

pytestmark = pytest.mark.matrix


def check_picture(cli: Cli, puppet: Puppet, watch: Watcher, route: str) -> None:
    puppet.load()
    puppet.load(apart=True)
    puppet.start()
    client = watch(puppet.pid, "--via", route)
    assert client.events[-1]["route"] == route
    assert_true_of(living(client.events), cli, puppet.pid)

    apart, thread = puppet.load(puppet.other_plugin, apart=True), puppet.start()
    load = client.until("library_load", path=str(puppet.other_plugin))
    assert (load["bias"], load["namespace"]) == (apart.bias, apart.namespace)
    born = client.until("thread_start")
    assert (born["tid"], born["pthread"], born["start_routine"]) == thread[1:]
    assert load["time_ns"] < born["time_ns"]
    assert_true_of(living(client.events), cli, puppet.pid)

    puppet.do(f"unload {apart.handle}")
    puppet.do(f"join {thread.handle}")
    client.until("namespace_destroy", namespace=apart.namespace)
    client.until("thread_exit", id=born["id"])
    assert_true_of(living(client.detach()), cli, puppet.pid)


def test_the_picture_equals_inspect_on_each_route(
    cli: Cli, puppet: Puppet, watch: Watcher, route: str
) -> None:
    check_picture(cli, puppet, watch, route)


def test_the_picture_equals_inspect_on_each_glibc(
    workspace: Workspace, cli: Cli, start: Start, glibc: Glibc, watch: Watcher
) -> None:
    check_picture(cli, Puppet(start, glibc), watch, best_route(workspace))


def test_nothing_is_loaded_stopped_or_left(puppet: Puppet, watch: Watcher, route: str) -> None:
    puppet.exercise()
    footprint = Footprint(puppet.pid)
    with untouched(puppet.process):
        watch(puppet.pid, "--via", route).detach()
    footprint.assert_restored()


def test_the_best_route_is_chosen_and_shown(workspace: Workspace, cli: Cli, puppet: Puppet) -> None:
    route = best_route(workspace)
    result = cli.run("watch", puppet.pid, "-d", "1ms")
    assert result.returncode == 0
    assert f"replay_end route={route}\n" in result.stdout
    assert f"watching process {puppet.pid} via {route}\n" in result.stderr


def test_the_order_is_the_loaders_own_on_python(
    start: Start, watch: Watcher, route: str, tmp_path: Path
) -> None:
    modules = "_ssl _sqlite3 _decimal _json _lzma _bz2 _hashlib _uuid _queue _curses mmap resource"
    script = (
        "import ctypes, sys; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1))\n"
        "print('ready', flush=True)\n"
        "for line in sys.stdin: [__import__(m) for m in line.split()]; print('ok', flush=True)"
    )
    log = tmp_path / "loader"
    environment = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(log)}
    target = ready(start(require("/usr/bin/python3"), "-c", script, env=environment))

    def logged() -> list[tuple[str, int]]:
        text = Path(f"{log}.{target.pid}").read_text()
        found = re.findall(r"file=(\S+) \[0\];\s+generating link map\n.*base: (0x\w+)", text)
        return [(Path(name).name, int(base, 16)) for name, base in found]

    before = len(logged())
    client = watch(target.pid, "--via", route)
    assert target.ask(modules) == "ok"
    live = select(client.detach(), "library_load", replayed=False)
    assert [(Path(each["path"]).name, int(each["bias"], 16)) for each in live] == logged()[before:]
    assert sum("lib-dynload" in each["path"] for each in live) >= 12


def test_a_long_path_with_odd_bytes_is_whole(
    puppet: Puppet, watch: Watcher, route: str, tmp_path: Path
) -> None:
    directory = tmp_path.joinpath(*["d" * 250] * 14, "\x1b[31m")
    directory.mkdir(parents=True)
    path = Path(shutil.copy(puppet.plugin, directory))
    client = watch(puppet.pid, "--via", route)
    puppet.exercise(path)
    assert paths(client.detach(), replayed=False) == [str(path)]


def test_a_failed_load_leaves_nothing_alive(
    workspace: Workspace, host: Glibc, puppet: Puppet, watch: Watcher, route: str
) -> None:
    needed = workspace.library("load/link", "-Wl,-soname,libnowhere.so")
    broken = workspace.library("load/link", "-DPROVIDES=top", "-Wl,--no-as-needed", str(needed))
    client = watch(puppet.pid, "--via", route)
    assert puppet.ask(f"load {broken}") == "failed"
    puppet.exercise()
    living(client.detach())
    # A newer loader may call its list consistent before it has taken the library out again.
    glimpse = [] if host.is_before("2.37") else ["library_load", "library_unload"]
    assert kinds(client.live()) in (EXERCISE, glimpse + EXERCISE)


def test_events_narrows_the_stream(puppet: Puppet, watch: Watcher, route: str) -> None:
    client = watch(puppet.pid, "--via", route, "--events", "library,thread")
    only_threads = watch(puppet.pid, "--via", route, "--events", "thread")
    puppet.exercise()
    assert set(kinds(client.detach())) == {"replay_end", *EXERCISE} - {"tls_module"}
    assert kinds(only_threads.detach()) == ["thread_start", "replay_end", *EXERCISE[3:]]


@pytest.mark.parametrize("option, value", [("--events", "library,keys"), ("--via", "ptrace")])
def test_an_unknown_group_or_route(cli: Cli, puppet: Puppet, option: str, value: str) -> None:
    message = cli.refusal("watch", puppet.pid, option, value, status=2)
    assert f"'{value.split(',')[-1]}'" in message and "; use " in message


def test_musl_and_static_programs(
    workspace: Workspace, cli: Cli, start: Start, watch: Watcher, route: str
) -> None:
    library = workspace.library("attach/plugin", cc="musl-gcc")
    musl = ready(start(workspace.program("watch/opens", cc="musl-gcc")))
    client = watch(musl.pid, "--via", route)
    assert musl.ask(str(library)) == "ok"
    assert paths(client.detach(), replayed=False) == [str(library)]
    libraries = cli.json("inspect", musl.pid)["namespaces"][0]["libraries"]
    assert paths(living(client.events)) == [each["path"] for each in libraries]

    program = workspace.program("watch/opens", "-static", "-DSTATIC")
    events = watch(ready(start(program)).pid, "--via", route).detach()
    assert paths(events) == [str(program)] and events[-1]["route"] == "tracepoints"


def essence(events: list[Event]) -> list[Event]:
    """What the agent and a watch must agree on."""
    differing = "seq", "time_ns", "id", "tool", "library", "route"
    return [
        {key: value for key, value in event.items() if key not in differing}
        for event in events
        if not event.get("ours") and event["event"] in (*EXERCISE, "namespace_create", "replay_end")
    ]


@pytest.mark.parametrize("first", ["agent", "watch"])
def test_beside_the_agent(
    puppet: Puppet, watch: Watcher, attach: Attach, route: str, first: str
) -> None:
    puppet.exercise()
    footprint = Footprint(puppet.pid)
    if first == "agent":
        agent, client = attach(puppet.pid, "events"), watch(puppet.pid, "--via", route)
    else:
        client, agent = watch(puppet.pid, "--via", route), attach(puppet.pid, "events")
    puppet.exercise()
    leaves, stays = (agent, client) if first == "agent" else (client, agent)
    so_far = essence(leaves.detach())
    puppet.exercise()
    assert essence(stays.detach())[: len(so_far)] == so_far
    assert kinds(essence(stays.live())) == 2 * EXERCISE
    ours = [event for event in client.events if event.get("ours")]
    assert [Path(path).name for path in paths(ours)] == ["lateattach-agent.so", "events.so"]
    assert select(ours, "thread_start", role="ours")
    footprint.assert_restored()


@pytest.mark.usefixtures("root")
def test_a_library_that_we_load_as_a_copy_has_its_final_name(
    workspace: Workspace, cli: Cli, start: Start, host: Glibc, watch: Watcher, tmp_path: Path
) -> None:
    best_route(workspace)
    puppet = Puppet(start, host, *as_user(NOBODY))
    client = watch(puppet.pid)
    tmp_path.chmod(0o700)
    assert cli.json("load", puppet.pid, shutil.copy(marker(workspace), tmp_path))["by_memfd"]
    assert client.until("library_load")["path"].startswith("memfd:marker.so@")
    assert_true_of(living(client.detach()), cli, puppet.pid)


def test_several_watchers_come_and_go(
    workspace: Workspace, puppet: Puppet, watch: Watcher, route: str
) -> None:
    clients = [watch(puppet.pid, "--via", each) for each in (route, best_route(workspace), route)]
    for count, client in enumerate(clients, 1):
        puppet.exercise()
        living(client.detach())
        assert kinds(client.live()) == count * EXERCISE


@pytest.mark.parametrize("first", ["gdb", "watch"])
def test_a_pending_breakpoint_in_gdb_still_fires(
    workspace: Workspace, puppet: Puppet, host: Glibc, start: Start, watch: Watcher, first: str
) -> None:
    route = best_route(workspace)
    if first == "gdb":
        require_route(workspace, route := "breakpoint")
    client = watch(puppet.pid) if first == "watch" else None
    gdb = start(*gdb_command())

    def tell_gdb(commands: str, awaited: str) -> None:
        gdb.send(commands)
        while awaited not in gdb.read_line():
            continue

    tell_gdb(
        f"attach {puppet.pid}\nset breakpoint pending on\nbreak announce\ncontinue &\necho on\\n",
        "(gdb) on",
    )
    client = client or watch(puppet.pid)
    assert client.events[-1]["route"] == route
    puppet.process.send(f"load {marker(workspace)}")
    tell_gdb("", "Breakpoint 1, announce")
    client.until("library_load", path=str(marker(workspace)))

    # What gdb writes back as it leaves must not be a trap of ours.
    client.detach()
    gdb.send("quit")
    assert gdb.wait() == 0
    assert puppet.process.read_line() == "loaded 0"
    puppet.process.read_line()
    puppet.exercise(plugin(host))


@pytest.mark.usefixtures("root")
def test_without_rights_it_compares_snapshots_and_says_so(
    cli: Cli, start: Start, host: Glibc, watch: Watcher
) -> None:
    puppet, ordinary = Puppet(start, host, *as_user(NOBODY)), cli.as_user(NOBODY).within()
    client = watch(puppet.pid, cli=ordinary)
    assert client.events[-1]["route"] == "snapshots"
    reason = client.events[-1]["incomplete"].pop()["reason"]
    assert "short-lived" in reason and "CAP_BPF" in reason and "sudo" in reason
    library, thread = puppet.load(), puppet.start()
    client.until("thread_start", tid=thread.tid, pthread=thread.pthread, time_ns=None)
    puppet.do(f"unload {library.handle}")
    puppet.load(puppet.other_plugin)
    client.until("library_load", path=str(puppet.other_plugin))
    assert_true_of(living(client.detach()), cli, puppet.pid)
    assert reason in ordinary.run("watch", puppet.pid, "-d", "1ms").stderr
    assert "CAP_BPF" in ordinary.refusal("watch", puppet.pid, "--via", "uprobe")


def test_two_capabilities_are_enough(
    workspace: Workspace, cli: Cli, start: Start, host: Glibc, watch: Watcher
) -> None:
    require_route(workspace, "uprobe_multi")
    puppet = Puppet(start, host, *as_user(NOBODY))
    rights = [f"--{kind}-caps=+bpf,+perfmon" for kind in ("inh", "ambient")]
    client = watch(puppet.pid, cli=cli.under(*as_user(NOBODY), *rights))
    assert client.events[-1]["route"] == "uprobe_multi"
    puppet.exercise()
    client.detach()
    assert kinds(client.live()) == EXERCISE


def test_a_kernel_without_btf_is_named(workspace: Workspace, cli: Cli, puppet: Puppet) -> None:
    best_route(workspace)
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    blind = cli.within("unshare", "--mount", "sh", "-c", hide, "-")
    assert "CONFIG_DEBUG_INFO_BTF" in blind.refusal("watch", puppet.pid, "--via", "uprobe")
    end = json.loads(blind.ok("watch", puppet.pid, "-d", "1ms", "--json").splitlines()[-1])
    assert end["route"] == "snapshots" and "BTF" in end["incomplete"][0]["reason"]
