"""Exactly once, while the target loads, unloads, makes keys and starts threads without pause."""

import random
import re
import subprocess
import time
from collections import Counter
from typing import NamedTuple

import pytest

from support.cli import Cli
from support.events import BIRTH_OF, Attach, Client, Event, assert_same_as_inspect, living, select
from support.glibc import Glibc
from support.modes import SOAK
from support.process import Process, Start, ready, wait_until
from support.procfs import descriptors
from support.puppet import plugin, tool
from support.snapshots import libraries
from support.workspace import Workspace

Name = tuple[str, int]


class Life(NamedTuple):
    """A line of the target's log."""

    name: Name
    namespace: int
    module: int
    before_birth: int
    after_birth: int
    before_death: int
    after_death: int


def start_churn(glibc: Glibc, start: Start) -> Process:
    plugins = [plugin(glibc, f"churned{i}.so", *glibc.churn_flags) for i in range(4)]
    return ready(start(glibc.program("attach/churns", "-pthread", "-ldl"), *plugins))


def read_log(target: Process) -> list[Life]:
    target.send("end")
    lines = (line.split() for line in iter(target.read_line, ""))
    return [Life((kind, int(name)), *map(int, rest)) for kind, name, *rest in lines]


def name_of(event: Event) -> Name | None:
    """As the target's log has it, or None for an object that the target does not churn."""
    kind = event["event"].split("_")[0]
    if event["event"] not in (*BIRTH_OF, *BIRTH_OF.values()):
        return None
    if kind == "library" and "churned" in event["path"]:
        return kind, int(event["path"][1:64:2].replace(".", "1").replace("/", "0"), 2)
    if kind == "key" and event["destructor"] and int(event["destructor"], 16) < 1 << 32:
        return kind, int(event["destructor"], 16)
    return (kind, event["tid"]) if kind == "thread" else None


def assert_matches_log(events: list[Event], log: list[Life], stop_ns: int, steady: set[int]) -> int:
    """Returns how many objects had to be there. Thread ids come round again, hence the counting."""
    living(events)
    cut_ns = select(events, "replay_end")[0]["time_ns"]
    # A key that was half made when the hooks went in may be replayed with an older destructor.
    last = {event["id"]: event["destructor"] for event in select(events, "key_delete")}
    for key in select(events, "key_create", replayed=True):
        key["destructor"] = last.get(key["id"], key["destructor"])
    named = [(name, event) for event in events if (name := name_of(event))]
    births = Counter(name for name, event in named if event["event"] not in BIRTH_OF)
    deaths = Counter(name for name, event in named if event["event"] in BIRTH_OF)
    lasting = Counter(("thread", tid) for tid in steady)
    due = [life for life in log if life.before_death > cut_ns and life.after_birth < stop_ns]

    faults = {
        "no birth": Counter(life.name for life in due) + lasting - births,
        "no death": Counter(life.name for life in due if life.after_death < stop_ns) - deaths,
        "a duplicate or a phantom": births - lasting - Counter(life.name for life in log),
    }
    story = [
        f"{fault}: {name}\n  log: {[life for life in log if life.name == name]}"
        f"\n  events: {[event for each, event in named if each == name]}"
        for fault, names in faults.items()
        for name in list(names)[:5]
    ]
    assert not story, "\n".join([f"cut at {cut_ns}, stop at {stop_ns}", *story])

    born = dict(reversed(named))
    modules = {event["library"]: event["module"] for event in select(events, "tls_module")}
    for life in due:
        birth = born[life.name]
        if life.name[0] == "library":
            assert birth["namespace"] == life.namespace
            assert modules.get(birth["id"], 0) == life.module
        if life.name[0] != "thread" and life.before_birth > cut_ns:
            assert not birth["replayed"], (life, birth)
    return len(due)


def watch_some_of_each(client: Client) -> None:
    for kind in "library_unload", "namespace_destroy", "thread_exit", "key_delete":
        client.until(kind)


@pytest.mark.soak
def test_attaches_show_no_gap_and_no_duplicate(glibc: Glibc, start: Start, attach: Attach) -> None:
    """Every fifth attach is to a fresh target, so that it includes the loading of the agent."""
    attaches, objects = 200 if SOAK else 3, 0
    target = None
    for count in range(attaches):
        if count % 5 == 0 or not target:
            if target:
                target.close()
            target = start_churn(glibc, start)
            steady = {target.pid, *map(int, target.read_line().split())}
        assert target.ask("begin") == "ok"
        client = attach(target.pid, "events", options=["--exact"])
        watch_some_of_each(client)
        stop_ns = time.monotonic_ns()
        events = client.detach()
        objects += assert_matches_log(events, read_log(target), stop_ns, steady)
        client.process.close()
    print(f"glibc {glibc.version}: {attaches} attaches, {objects} objects, no gap or duplicate")


@pytest.fixture
def key_maker(host: Glibc, start: Start) -> Process:
    if host.is_before("2.34"):
        pytest.skip("the target cannot find glibc's table of keys")
    return ready(start(host.program("attach/pauses_in_key")))


def destructors(events: list[Event], key: str) -> list[tuple[str, str]]:
    return [(each["event"], each["destructor"]) for each in events if each.get("key") == int(key)]


def test_a_sweep_leaves_a_half_made_key_to_its_maker(key_maker: Process, attach: Attach) -> None:
    clients = [attach(key_maker.pid, "events")]
    assert key_maker.ask("begin") == "ok"
    hidden = key_maker.ask("hidden")
    clients.append(attach(key_maker.pid, "events"))
    key = key_maker.ask("finish")
    for client in clients:
        client.until("thread_exit")
        assert destructors(client.live(), key) == [("key_create", "0x2")]
        assert select(client.events, "key_create", key=int(key))[0]["time_ns"]
        assert destructors(client.events, hidden) == [("key_create", "0x3")]


def test_a_key_that_was_half_made_at_the_cut_is_put_right(
    key_maker: Process, attach: Attach
) -> None:
    assert key_maker.ask("begin") == "ok"
    first = attach(key_maker.pid, "events")
    key = key_maker.ask("finish")
    assert destructors(attach(key_maker.pid, "events").events, key) == [("key_create", "0x2")]
    assert key_maker.ask("delete") == "ok"
    assert destructors(first.detach(), key) == [("key_create", "0x1"), ("key_delete", "0x2")]


def test_the_final_list_is_right_after_four_threads_have_churned(
    glibc: Glibc, cli: Cli, start: Start, attach: Attach
) -> None:
    target = start_churn(glibc, start)
    target.read_line()
    client = attach(target.pid, "events:ours", options=["--exact"])
    watch_some_of_each(client)
    assert target.ask("halt") == "ok"
    snapshot = cli.json("inspect", target.pid)
    births = living(client.detach())
    assert_same_as_inspect(births, snapshot)
    assert sum(bool(re.search(r"churned\d", event.get("path", ""))) for event in births) == 4


@pytest.mark.soak
def test_clients_that_overlap_and_are_killed_at_random_leave_nothing(
    glibc: Glibc, cli: Cli, start: Start, attach: Attach
) -> None:
    target = start_churn(glibc, start)
    target.read_line()
    commands = ["attach -t events -d 5ms", "attach -t events --keep", "attach", "detach"]
    for _ in range(100 if SOAK else 4):
        pair = [cli.command(*each.split(), target.pid) for each in random.choices(commands, k=2)]
        for client in [start(*command, stderr=subprocess.DEVNULL) for command in pair]:
            time.sleep(random.uniform(0, 0.04))
            client.close()
    assert target.ask("halt") == "ok"
    cli.run("detach", target.pid)
    wait_until(lambda: len(target.tids()) == 1, "our thread has left")
    assert sorted(descriptors(target.pid)) == ["0", "1", "2"]
    births = living(attach(target.pid, "events:ours").events)
    assert_same_as_inspect(births, cli.json("inspect", target.pid))


def test_a_replay_callback_calls_us_while_the_target_loads(
    workspace: Workspace, host: Glibc, cli: Cli, start: Start, attach: Attach
) -> None:
    target = start_churn(host, start)
    target.read_line()
    client = attach(target.pid, tool(workspace, "reenters"), options=["--exact"])
    client.until("library_unload")
    assert target.ask("halt") == "ok"
    remaining = libraries(cli.json("inspect", target.pid))
    events = client.detach()
    assert select(events, "log", message="deferred")
    for name in "library_load", "library_unload":
        ids = [event["id"] for event in select(events, name)]
        assert len(ids) == len(set(ids))
    alive = {event["id"]: event for event in select(events, "library_load")}
    for event in select(events, "library_unload"):
        del alive[event["id"]]
    ours = "lateattach-agent", "reenters"
    assert sorted(each["bias"] for each in alive.values()) == sorted(
        each["bias"] for each in remaining if not any(name in each["path"] for name in ours)
    )
    assert len(select(events, "thread_start", tid=target.pid)) == 1


def test_a_tool_that_unwinds_in_a_signal_handler_does_not_deadlock_the_loader(
    workspace: Workspace, host: Glibc, start: Start, attach: Attach
) -> None:
    target = start_churn(host, start)
    target.read_line()
    client = attach(target.pid, f"{tool(workspace, 'samples')}:unwind", "events:only=library")
    for _ in range(50):
        client.until("library_unload")
        assert client.until("record")["fields"]["frames"] > 1
    client.detach()
    assert target.ask("halt") == "ok"
