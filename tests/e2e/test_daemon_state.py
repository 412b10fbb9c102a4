"""What the daemon holds between clients: histories, shared probes, and streams after a restart."""

import base64
import gzip
import json
import os
import re
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.daemon import Daemon, NewDaemon
from support.events import (
    Client,
    Event,
    assert_same_as_inspect,
    kinds,
    living,
    living_after_loss,
    select,
)
from support.footprint import Footprint
from support.glibc import Glibc
from support.process import Start, kill_and_wait, wait_until
from support.procfs import children, mappings, state, thread_status, turns
from support.puppet import EXERCISE, Puppet, running_tools, tool
from support.varlink import Connection
from support.watching import assert_true_of, best_route
from support.workspace import Workspace, is_sanitized

# Each key makes two events. The channel has room for one such flood, and a history for a few.
FLOOD_KEYS = 10000
FLOODS_PAST_HISTORY = 4


def persist(daemon: Daemon, puppet: Puppet, tools: str = "events:ours") -> int:
    return int(daemon.call("Attach", pid=puppet.pid, tools=[tools], persist=True)["id"])


def subscribe(daemon: Daemon, stream: int, fresh: bool, **since: int) -> Connection:
    connection, reply = daemon.stream("Subscribe", id=stream, **since)
    assert reply["fresh"] == fresh
    return connection


def replay(daemon: Daemon, stream: int, **since: int) -> Connection:
    connection = subscribe(daemon, stream, True, **since)
    connection.until("replay_end")
    return connection


def live(connection: Connection) -> list[Event]:
    return connection.events[kinds(connection.events).index("replay_end") + 1:]


def states(daemon: Daemon) -> dict[int, str]:
    return {each["id"]: each["state"] for each in daemon.call("List")["streams"]}


def agents(pid: int) -> int:
    return sum("-agent" in mapping.path and "x" in mapping.rights for mapping in mappings(pid))


def test_a_client_goes_on_from_any_seq(daemon: Daemon, puppet: Puppet) -> None:
    stream = persist(daemon, puppet)
    first = subscribe(daemon, stream, False, since=0)
    first.until("replay_end")
    puppet.exercise()
    first.until("thread_exit")
    assert [event["seq"] for event in first.events] == list(range(1, len(first.events) + 1))
    later = {
        seq: subscribe(daemon, stream, False, since=seq)
        for seq in (1, len(first.events) - 1, len(first.events))
    }
    puppet.exercise()
    daemon.call("End", id=stream)
    assert first.end()["ended_by"] == "detach" and kinds(live(first)) == 2 * EXERCISE
    for seq, connection in later.items():
        assert connection.end()["events"] == len(first.events) - seq
        assert connection.events == first.events[seq:]


def test_a_fresh_replay_is_what_is_alive_now(daemon: Daemon, puppet: Puppet) -> None:
    doomed = puppet.load(puppet.other_plugin)
    stream = persist(daemon, puppet)
    replay(daemon, stream)
    puppet.do(f"unload {doomed.handle}")
    puppet.exercise()
    puppet.load(apart=True), puppet.key(), puppet.start()
    late = replay(daemon, stream)
    assert_same_as_inspect(living(late.events), daemon.call("Inspect", pid=puppet.pid))
    resumed = subscribe(daemon, stream, False, since=late.events[-1]["seq"])
    key = puppet.key()
    assert late.read() == resumed.read() and late.events[-1]["key"] == key


def test_a_slow_client_holds_up_nobody_and_the_history_is_bounded(
    daemon: Daemon, puppet: Puppet
) -> None:
    stream = persist(daemon, puppet, "events:only=key")
    slow, quick = replay(daemon, stream), replay(daemon, stream)
    for _ in range(FLOODS_PAST_HISTORY):
        puppet.do(f"flood {FLOOD_KEYS}")
        assert kinds(quick.read() for _ in range(2 * FLOOD_KEYS)).count("key_create") == FLOOD_KEYS
    key = puppet.key()
    last = quick.until("key_create", key=key)

    late = replay(daemon, stream, since=1)
    assert [event["key"] for event in living(late.events)] == [key]
    lost = slow.until("lost", fresh=True)
    assert slow.events[-2]["seq"] + lost["count"] == last["seq"]
    assert [slow.read(), slow.read()] == late.events


def test_a_watcher_that_falls_behind_is_told_what_has_changed(
    workspace: Workspace, daemon: Daemon, puppet: Puppet
) -> None:
    best_route(workspace)
    doomed = puppet.load(puppet.other_plugin)
    slow, reply = daemon.stream("Watch", pid=puppet.pid)
    quick, _ = daemon.stream("Watch", pid=puppet.pid, events=["library"])
    slow.until("replay_end"), quick.until("replay_end")
    # Long events fill the history soon.
    long_path = f"{puppet.plugin.parent}{'/.' * 1900}/{puppet.plugin.name}"
    for _ in range(1400):
        puppet.do(f"unload {puppet.ask(f'load {long_path}').split()[0]}")
        quick.until("library_unload")
    puppet.do(f"unload {doomed.handle}")
    puppet.start()
    quick.until("library_unload", path=str(puppet.other_plugin))
    assert not select(quick.events, "lost")
    daemon.call("End", id=reply["id"])
    assert slow.end()["lost"] > 0
    assert [event["seq"] for event in slow.events] == list(range(1, len(slow.events) + 1))
    assert_true_of(living_after_loss(slow.events), daemon.cli, puppet.pid)


def probe_links(daemon: Daemon) -> int:
    """A link can be held by a worker, or by any other process of the daemon's."""
    found: set[str] = set()
    for pid in daemon.pid, *children(daemon.pid):
        for file in Path(f"/proc/{pid}/fdinfo").glob("*"):
            with suppress(FileNotFoundError, ProcessLookupError):
                found |= set(re.findall(r"^link_id:\s*(\d+)", file.read_text(), re.MULTILINE))
    return len(found)


def test_watchers_of_one_target_share_one_probe(
    workspace: Workspace, daemon: Daemon, puppet: Puppet
) -> None:
    best_route(workspace)
    first, _ = daemon.stream("Watch", pid=puppet.pid)
    first.until("replay_end")
    links = probe_links(daemon)
    puppet.start()
    threads, reply = daemon.stream("Watch", pid=puppet.pid, events=["thread"])
    threads.until("replay_end")
    stream = daemon.call("Watch", pid=puppet.pid, persist=True)["id"]
    assert probe_links(daemon) == links > 0 and len(daemon.workers()) == 1

    first.close()
    wait_until(lambda: len(states(daemon)) == 2, "the first stream has ended")
    puppet.exercise()
    puppet.load()
    daemon.call("End", id=reply["id"])
    assert threads.end()["ended_by"] == "stop"
    assert len(living(threads.events)) == 2
    assert kinds(live(threads)) == ["thread_start", "thread_exit"]
    assert_true_of(living(replay(daemon, stream).events), daemon.cli, puppet.pid)
    daemon.call("End", id=stream)
    wait_until(lambda: probe_links(daemon) == 0, "the probes have gone")


def test_attachments_to_one_target_share_one_agent(daemon: Daemon, puppet: Puppet) -> None:
    footprint = Footprint(puppet.pid)
    stream = persist(daemon, puppet, "events")
    clients = [daemon.connect() for _ in range(3)]
    for client in clients:
        client.send("Attach", more=True, pid=puppet.pid, tools=["events"])
    streams = [client.reply()["id"] for client in clients]
    for client in clients:
        client.until("replay_end")
    assert (agents(puppet.pid), len(puppet.process.tids()), len(daemon.workers())) == (1, 2, 1)
    assert daemon.refusal("Subscribe", more=True, id=streams[0]).name == "Unsupported"
    assert daemon.refusal("Attach", pid=puppet.pid, tools=["events"], persist=True).name == "Busy"

    daemon.call("End", id=stream)
    puppet.exercise()
    for client, each in zip(clients, streams):
        daemon.call("End", id=each)
        client.end()
        assert kinds(live(client)) == EXERCISE
    footprint.assert_restored()
    assert states(daemon) == {}


def test_the_last_events_of_a_target_that_crashes_can_be_read_later(
    daemon: Daemon, puppet: Puppet, start: Start, host: Glibc
) -> None:
    stream = persist(daemon, puppet)
    seq = replay(daemon, stream).events[-1]["seq"]
    key = puppet.key()
    puppet.process.send("crash")
    assert puppet.process.wait() == -signal.SIGSEGV
    wait_until(lambda: states(daemon) == {stream: "ended"}, "the daemon has noticed")
    late = subscribe(daemon, stream, False, since=seq)
    assert late.end()["ended_by"] == "exit"
    assert late.events[0]["key"] == key and late.events[-1]["event"] == "process_exit"
    daemon.call("End", id=stream)
    assert states(daemon) == {} and not list(daemon.state.glob("*.json"))
    assert daemon.call("Inspect", pid=Puppet(start, host).pid)


def test_a_worker_keeps_nothing_of_calls_that_are_over(daemon: Daemon, puppet: Puppet) -> None:
    replay(daemon, stream := persist(daemon, puppet))
    [worker] = daemon.workers()

    def holdings() -> list[int]:
        return [len(os.listdir(f"/proc/{worker}/{part}")) for part in ("fd", "task")]

    before = holdings()
    for _ in range(10):
        daemon.call("Inspect", pid=puppet.pid)
        replay(daemon, stream).close()
        daemon.stream("Attach", pid=puppet.pid, tools=["events"])[0].close()
        daemon.stream("Watch", pid=puppet.pid, via="snapshots")[0].close()
    wait_until(lambda: holdings() == before, "it holds what it did")
    assert running_tools(daemon.cli, puppet.pid) == ["events"]


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer has an allocator of its own")
def test_a_worker_gives_memory_back_and_then_sleeps(daemon: Daemon) -> None:
    def held_kb() -> int:
        return int(thread_status(worker, worker)["RssAnon"].split()[0])

    def is_asleep() -> bool:
        before = turns(worker)
        time.sleep(0.3)
        return turns(worker) == before

    folded = "".join(f"main;f{number} 1\n" for number in range(4000))
    profile = base64.b64encode(gzip.compress(folded.encode())).decode()
    daemon.call("Ps", pids=[os.getpid()])
    [worker] = daemon.workers()
    at_first_kb = held_kb()
    assert daemon.call("Flat", profiles=[profile], top=1)["entry_count"] == 4001
    wait_until(lambda: held_kb() < at_first_kb + 256, "it has given the memory back")
    wait_until(is_asleep, "nothing wakes it")


def interrupt(daemon: Daemon, how: str) -> None:
    if how == "worker killed":
        kill_and_wait(*daemon.workers())
    elif how == "stopped":
        daemon.stop()
    else:
        daemon.kill()


@pytest.mark.parametrize("how", ["stopped", "killed", "worker killed"])
def test_after_a_restart_the_agent_is_found_again(daemon: Daemon, puppet: Puppet, how: str) -> None:
    footprint = Footprint(puppet.pid)
    doomed = puppet.load(puppet.other_plugin)
    stream = persist(daemon, puppet)
    watch = daemon.call("Watch", pid=puppet.pid, via="snapshots", persist=True)["id"]
    before = replay(daemon, stream)
    threads = puppet.process.tids()
    interrupt(daemon, how)
    with pytest.raises(EOFError):
        before.read()
    puppet.do(f"unload {doomed.handle}")
    puppet.load(), puppet.key()
    if not daemon.process:
        daemon.start()

    after = replay(daemon, stream, since=before.events[-1]["seq"])
    assert after.events[-1]["seq"] > before.events[-1]["seq"]
    births = living(after.events)
    assert_same_as_inspect(births, daemon.call("Inspect", pid=puppet.pid))
    assert select(births, "thread_start") == select(before.events, "thread_start")
    assert puppet.process.tids() == threads and agents(puppet.pid) == 1
    key = puppet.key()
    assert after.read()["key"] == key
    assert select(replay(daemon, watch).events, "library_load", path=str(puppet.plugin))
    assert daemon.call("Watch", pid=puppet.pid, via="snapshots", persist=True)["id"] > watch
    daemon.call("End", id=stream)
    footprint.assert_restored()


def test_after_a_restart_a_replay_has_every_kind_that_it_had(
    daemon: Daemon, puppet: Puppet
) -> None:
    stream = persist(daemon, puppet, "events")
    before = kinds(replay(daemon, stream).events)
    interrupt(daemon, "stopped")
    daemon.start()
    assert sorted(kinds(replay(daemon, stream).events)) == sorted(before)
    assert {"library_init_end", "process_phase"} <= set(before)


def test_a_tool_is_not_started_again_and_its_replay_is_said_to_be_gone(
    workspace: Workspace, daemon: Daemon, puppet: Puppet
) -> None:
    stream = persist(daemon, puppet, str(tool(workspace, "greets")))
    assert subscribe(daemon, stream, False, since=0).until("record")["fields"]["starts"] == 1
    daemon.kill()
    after = replay(daemon.start(), stream)
    assert "is gone" in after.events[-1]["incomplete"][0]["reason"]
    daemon.call("End", id=stream)
    after.end()
    assert kinds(live(after)) == ["log"]


def test_a_target_that_is_stopped_at_the_restart_is_waited_for(
    daemon: Daemon, puppet: Puppet
) -> None:
    stream = persist(daemon, puppet)
    daemon.stop()
    os.kill(puppet.pid, signal.SIGSTOP)
    wait_until(lambda: state(puppet.pid) == "T", "it has stopped")
    daemon.start()
    assert daemon.refusal("Load", pid=puppet.pid, path=puppet.plugin).name == "Busy"
    assert states(daemon) == {stream: "opening"}
    os.kill(puppet.pid, signal.SIGCONT)
    living(replay(daemon, stream).events)


def assert_taken_up_again(daemon: Daemon, stream: int, footprint: Footprint) -> None:
    wait_until(lambda: states(daemon)[stream] == "open", "it is open again")
    living(replay(daemon, stream).events)
    daemon.call("End", id=stream)
    footprint.assert_restored()


def test_a_stream_outlasts_a_new_worker_that_dies_before_it_has_its_order(
    workspace: Workspace, new_daemon: NewDaemon, puppet: Puppet, tmp_path: Path
) -> None:
    doom, killer = tmp_path / "doom", workspace.library("daemon/kills_a_worker", "-ldl")
    settings = f"LD_PRELOAD={killer}", f"DOOM={doom}", "ASAN_OPTIONS=verify_asan_link_order=0"
    daemon = new_daemon(prefix=["env", *settings]).start()
    footprint, stream = Footprint(puppet.pid), persist(daemon, puppet)
    doom.touch()
    kill_and_wait(*daemon.workers())
    wait_until(lambda: not doom.exists(), "the next worker has been killed")
    assert_taken_up_again(daemon, stream, footprint)


def test_a_stream_waits_while_the_daemon_has_no_descriptor_for_a_worker(
    daemon: Daemon, puppet: Puppet
) -> None:
    footprint, stream = Footprint(puppet.pid), persist(daemon, puppet)
    _, hard = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, hard))
    kill_and_wait(*daemon.workers())
    wait_until(lambda: f"stream {stream} " in daemon.journal(), "the daemon has tried")
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (hard, hard))
    assert_taken_up_again(daemon, stream, footprint)


def test_a_stream_waits_while_its_owner_is_over_the_quota(
    daemon: Daemon, puppet: Puppet, start: Start, host: Glibc
) -> None:
    first, doomed = persist(daemon, Puppet(start, host)), Puppet(start, host)
    footprint, second = Footprint(puppet.pid), persist(daemon, puppet)
    third = persist(daemon, doomed)
    daemon.stop()
    daemon.command.append("--max-targets=1")
    daemon.start()
    assert states(daemon)[second] == states(daemon)[third] == "opening"
    assert daemon.refusal("End", id=second).name == "Busy"
    doomed.process.close()
    wait_until(lambda: states(daemon) == {first: "open", second: "opening"}, "one has gone")
    daemon.call("End", id=first)
    assert_taken_up_again(daemon, second, footprint)


@pytest.mark.parametrize("change", [{"start_time": 1}, {"version": 2}, {"parameters": 5}])
def test_a_state_file_that_does_not_fit_reaches_no_process(
    daemon: Daemon, puppet: Puppet, change: dict[str, int]
) -> None:
    file = daemon.state / f"{persist(daemon, puppet)}.json"
    daemon.stop()
    saved = json.loads(file.read_text())
    assert saved["version"] == 1
    file.write_text(json.dumps({**saved, **change}))
    assert states(daemon.start()) == {}
    assert file.exists() == ("start_time" not in change)
    assert ("has exited" if "start_time" in change else "later version") in daemon.journal()
    assert running_tools(daemon.cli, puppet.pid) == ["events"]


@pytest.mark.parametrize("how", ["killed", "worker killed"])
def test_being_killed_while_events_flow_leaves_nothing_that_grows(
    daemon: Daemon, puppet: Puppet, start: Start, how: str
) -> None:
    puppet.exercise()
    footprint, sizes = Footprint(puppet.pid), set()
    for _ in range(3):
        command = daemon.cli.command("attach", puppet.pid, "-t", "events", "--json")
        client = Client(start(*command, stderr=subprocess.PIPE))
        client.until("replay_end")
        puppet.process.send("flood 2000")
        client.until("key_delete")
        interrupt(daemon, how)
        assert "hung up" in client.process.popen.communicate()[1].decode()
        assert client.process.wait() == 1 and puppet.process.read_line() == "ok"
        footprint.await_same_threads()
        footprint.assert_restored()
        sizes.add(sum(mapping.end - mapping.start for mapping in mappings(puppet.pid)))
        assert states(daemon if daemon.process else daemon.start()) == {}
    assert len(sizes) == 1
    puppet.process.end_input()
    assert (puppet.process.wait(), puppet.process.read_errors()) == (0, "")
