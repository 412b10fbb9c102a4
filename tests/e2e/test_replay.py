"""Each object reaches a tool once: by replay if it was there before, else live."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, assert_same_as_inspect, kinds, living, select
from support.footprint import Footprint
from support.glibc import HOST, Glibc
from support.process import Start, as_user, ready
from support.procfs import mappings
from support.puppet import EXERCISE, Puppet, tool
from support.real_programs import REAL_PROGRAMS, start_real_program
from support.workspace import Workspace

pytestmark = pytest.mark.matrix


def test_replay_equals_inspect_and_the_targets_own_word(
    glibc: Glibc, cli: Cli, start: Start, attach: Attach, user: int | None
) -> None:
    puppet = Puppet(start, glibc, *as_user(user))
    copies = [puppet.load(), puppet.load(apart=True), puppet.load(apart=True)]
    threads, keys = [puppet.start(), puppet.start()], [puppet.key(), puppet.key()]
    puppet.exercise(puppet.other_plugin)
    footprint = Footprint(puppet.pid)

    client = attach(puppet.pid, "events:ours", user=user)
    births = living(client.events)
    assert_same_as_inspect(births, cli.json("inspect", puppet.pid))
    assert {(event["time_ns"], event["pid"]) for event in births if not event.get("ours")} == {
        (None, puppet.pid)
    }
    assert [copy.namespace for copy in copies] == [0, 1, 2]
    for copy in copies:
        [library] = select(births, "library_load", path=str(puppet.plugin), bias=copy.bias)
        assert library["namespace"] == copy.namespace
        assert select(births, "tls_module", library=library["id"], module=copy.module, size=40)
    for _, tid, pthread, routine in threads:
        assert select(births, "thread_start", tid=tid, pthread=pthread, start_routine=routine)
    assert all(select(births, "key_create", key=key) for key in keys)

    assert client.detach()[-1]["event"] == "replay_end"
    footprint.assert_restored()


def test_live_events(glibc: Glibc, start: Start, attach: Attach) -> None:
    puppet = Puppet(start, glibc)
    old_thread, old_key, old_library = puppet.start(), puppet.key(), puppet.load()
    client = attach(puppet.pid, "events")
    before_ns = time.monotonic_ns()
    puppet.do(f"cancel {old_thread.handle}")
    puppet.do(f"delete {old_key}")
    puppet.do(f"unload {old_library.handle}")
    puppet.exercise()
    puppet.do(f"unload {puppet.load(apart=True).handle}")
    after_ns = time.monotonic_ns()

    living(client.detach())
    assert kinds(client.live()) == [
        *("thread_exit", "key_delete", "library_unload", *EXERCISE),
        *("namespace_create", *EXERCISE[:5], "namespace_destroy"),
    ]
    times = [before_ns, *(event["time_ns"] for event in client.live()), after_ns]
    assert times == sorted(times)


def test_what_is_ours_is_hidden_unless_asked_for(puppet: Puppet, attach: Attach) -> None:
    plain, whole = attach(puppet.pid, "events"), attach(puppet.pid, "events:ours")
    births = living(whole.events)
    ours = [event for event in births if event.get("ours")]
    assert [(event.get("path") or event["role"]).split("/")[-1] for event in ours] == [
        *("lateattach-agent.so", "events.so", "ours")
    ]
    assert [event["id"] for event in living(plain.events)] == [
        event["id"] for event in births if event not in ours
    ]


def test_replay_runs_on_our_thread_and_live_events_on_their_own(
    workspace: Workspace, puppet: Puppet, attach: Attach
) -> None:
    client = attach(puppet.pid, tool(workspace, "witness"))
    [control_tid] = puppet.process.tids() - {puppet.pid}
    assert {event["fields"]["tid"] for event in select(client.events, "record")} == {control_tid}
    puppet.exercise()
    client.detach()
    [thread] = select(client.live(), "thread_start")
    assert [event["fields"]["tid"] for event in select(client.live(), "record")] == [
        *[puppet.pid] * 5, thread["tid"], thread["tid"], control_tid
    ]


def test_a_later_subscription_gets_its_own_replay(
    workspace: Workspace, puppet: Puppet, attach: Attach
) -> None:
    client = attach(puppet.pid, tool(workspace, "subscribes_late"))
    early = puppet.load()
    puppet.key()
    client.until("log", message="replay_end")
    late = puppet.load(apart=True)
    found = select(client.detach(), "library_load", path=str(puppet.plugin))
    assert [(event["bias"], event["replayed"]) for event in found] == [
        (early.bias, True),
        (late.bias, False),
    ]


@pytest.mark.parametrize("binding", ["-Wl,-z,lazy,-z,norelro", "-Wl,-z,now,-z,relro", "-fno-plt"])
def test_keys_that_a_new_librarys_constructors_make_are_live(
    glibc: Glibc, start: Start, attach: Attach, binding: str
) -> None:
    puppet = Puppet(start, glibc)
    flags = "-Wl,-init,first", "-pthread", binding
    puppet.load(glibc.library("attach/makes_key", *flags, name="early.so"))
    footprint = Footprint(puppet.pid)
    client = attach(puppet.pid, "events")
    puppet.load(glibc.library("attach/makes_key", *flags))
    client.detach()
    assert kinds(client.live()) == [
        "library_load", "library_init_begin", "key_create", "key_create", "library_init_end"
    ]
    assert all(event["time_ns"] for event in client.live())
    footprint.assert_restored()


def test_a_key_that_bypasses_the_wrappers_comes_late_and_with_no_time(
    puppet: Puppet, attach: Attach
) -> None:
    client = attach(puppet.pid, "events:only=key")
    key = int(puppet.ask("key hidden"))
    client.detach()
    assert [(e["event"], e["key"], e["time_ns"]) for e in client.live()] == [
        ("key_create", key, None)
    ]


def test_a_load_that_fails_leaves_nothing_alive(
    glibc: Glibc, start: Start, attach: Attach
) -> None:
    puppet = Puppet(start, glibc)
    client = attach(puppet.pid, "events")
    before = living(client.events)
    unresolved = glibc.library("tools/greets", "-DNEEDS_PLUGIN", "-Dlatt_tool_init=other")
    assert puppet.ask(f"load {unresolved}") == "failed"
    puppet.exercise()
    assert living(client.detach()) == before
    assert kinds(client.live())[-len(EXERCISE):] == EXERCISE


def test_a_thread_of_another_namespaces_libc(
    workspace: Workspace, start: Start, attach: Attach
) -> None:
    glibc = Glibc(workspace, HOST)
    puppet = Puppet(start, glibc)
    library = puppet.load(glibc.library("attach/makes_key", "-Wl,-init,first"), apart=True)
    early = puppet.start(by=library)
    client = attach(puppet.pid, "events:only=thread")
    late = puppet.start(by=library)
    assert [(event["tid"], event["replayed"]) for event in living(client.detach())] == [
        *((puppet.pid, True), (early.tid, True), (late.tid, False))
    ]


def test_a_library_between_the_segments_of_an_old_loader(
    workspace: Workspace, cli: Cli, start: Start, attach: Attach, tmp_path: Path
) -> None:
    glibc = Glibc(workspace, "2.17")
    puppet = Puppet(start, glibc)
    loader = [mapping for mapping in mappings(puppet.pid) if mapping.path == str(glibc.loader)]
    model = glibc.library("attach/starts_thread", "-pthread")
    # The kernel first fills what room there is above the loader.
    for copies in range(1, 20):
        library = puppet.load(shutil.copy(model, tmp_path / f"libgomp.so.{copies}"))
        if loader[0].start < int(library.bias, 16) < loader[-1].end:
            break
    else:
        pytest.skip("the kernel puts libraries elsewhere")
    client = attach(puppet.pid, "events:ours")
    assert len(select(client.events, "thread_start", role="openmp")) == copies
    assert_same_as_inspect(living(client.events), cli.json("inspect", puppet.pid))


def test_threads_made_by_raw_clone(glibc: Glibc, cli: Cli, start: Start, attach: Attach) -> None:
    puppet = Puppet(start, glibc)
    early = int(puppet.ask("clone"))
    client = attach(puppet.pid, "events:ours")
    assert_same_as_inspect(living(client.events), cli.json("inspect", puppet.pid))
    late = int(puppet.ask("clone"))
    strays = select(living(client.detach()), "thread_start", pthread=None, time_ns=None)
    assert [(event["tid"], event["replayed"]) for event in strays] == [(early, True), (late, False)]


def test_a_target_without_libpthread(
    glibc: Glibc, cli: Cli, start: Start, attach: Attach, user: int | None
) -> None:
    target = ready(start(*as_user(user), glibc.program("attach/single")))
    footprint = Footprint(target.pid)
    for _ in range(2):
        client = attach(target.pid, "events:ours", user=user)
        births = living(client.events)
        assert_same_as_inspect(births, cli.json("inspect", target.pid))
        assert [int(event["bias"], 16) for event in select(births, "library_load")] == [
            int(bias, 16) for bias in target.ask("").split()
        ]
        client.detach()
        footprint.assert_restored()
    target.end_input()
    assert target.wait() == 0


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_programs(
    name: str, workspace: Workspace, cli: Cli, start: Start, attach: Attach, user: int | None
) -> None:
    target = start_real_program(name, workspace, start, user)
    # A JVM starts and ends threads as it sees fit, so it may take more than one try.
    for _ in range(10):
        client = attach(target.pid, "events:ours", user=user)
        snapshot = cli.json("inspect", target.pid)
        births = living(client.detach())
        if not client.live():
            break
    assert_same_as_inspect(births, snapshot)
    assert len(select(births, "thread_start")) > 4
    assert "ours" not in [thread["role"] for thread in cli.json("inspect", target.pid)["threads"]]
    if name == "redis-server":
        target.popen.terminate()
    else:
        assert target.ask("still there") == "still there"
        target.end_input()
    assert target.wait() == 0


def test_our_libraries_need_only_glibc_2_17_and_no_tls(workspace: Workspace) -> None:
    files = list(workspace.prefix.glob("lib*/**/lateattach/**/*.so"))
    assert {"lateattach-agent.so", "events.so"} <= {file.name for file in files}
    for file in files:
        text = subprocess.check_output(["readelf", "-W", "-l", "-d", "-V", file], text=True)
        assert re.findall(r"\(NEEDED\).*\[(.*)\]", text) == ["libc.so.6"]
        versions = re.findall(r"Name: (\S+)", text)
        assert versions and all(re.match(r"GLIBC_2\.(\d|1[0-7])\b", each) for each in versions)
        assert not re.search(r"^ +TLS |STATIC_TLS", text, re.MULTILINE)


def test_no_table_of_lines_in_the_agent_is_huge(workspace: Workspace) -> None:
    """Whoever names a frame there keeps that table, at some 50 bytes for each of these."""
    (agent,) = workspace.prefix.rglob("lateattach-agent.so")
    text = subprocess.check_output(["readelf", "--debug-dump=rawline", agent], text=True)
    assert max(map(int, re.findall(r"^  Length: +(\d+)", text, re.MULTILINE))) < 32768
