"""`watch` under load: exactly once, overflow, and either side dying at any moment."""

import json
import random
import subprocess
import time
from contextlib import nullcontext
from pathlib import Path

import pytest

from support.cli import Cli
from support.daemon import engine_stopped
from support.events import Event, kinds, living, living_after_loss, select
from support.footprint import Footprint
from support.glibc import Glibc
from support.process import Process, Start, ready, wait_until
from support.puppet import Puppet, plugin
from support.watching import Recording, Watcher, assert_true_of, best_route, programs_of
from support.workspace import Workspace

CYCLES = 10_000
NUMBER_BITS = 24
PATIENCE_S = 300


def start_cycles(host: Glibc, start: Start, *others: Path) -> Process:
    program = host.program("watch/cycles", "-pthread", "-ldl")
    return ready(start(program, plugin(host, "cycled.so", *host.churn_flags), *others))


def finish(target: Process, count: int) -> tuple[int, str, list[int]]:
    loads, routine = target.ask(f"finish {count}", PATIENCE_S).split()
    return int(loads), routine, [int(tid) for tid in target.read_line().split()]


def cycled(events: list[Event]) -> list[tuple[str, int]]:
    """Each load and unload, with the number that its path spells."""
    digits = str.maketrans("./", "10")
    return [
        (event["event"], int(event["path"][1:2 * NUMBER_BITS:2].translate(digits), 2))
        for event in events
        if "cycled" in event.get("path", "")
    ]


def assert_whole_from_some_point(events: list[Event], target: tuple[int, str, list[int]]) -> int:
    """Returns the fewer of the libraries and the threads that were seen."""
    loads, routine, tids = target
    living(events)
    seen = cycled(events)
    first = seen[0][1]
    cycle = "library_load", "library_unload"
    assert seen == [(kind, number) for number in range(first, loads) for kind in cycle]
    started = select(events, "thread_start", start_routine=routine)
    assert [event["tid"] for event in started] == tids[-len(started):]
    ended = select(events, "thread_exit", start_routine=routine)
    assert sorted(event["id"] for event in ended) == [event["id"] for event in started]
    return min(loads - first, len(started))


def test_each_short_lived_library_and_thread_comes_once_and_in_order(
    cli: Cli, host: Glibc, start: Start, route: str
) -> None:
    target = start_cycles(host, start)
    assert target.ask("go") == "ok"
    recording = Recording(cli, start, target.pid, "--via", route)
    log = finish(target, CYCLES + 1)
    events = recording.finish()
    assert assert_whole_from_some_point(events, log) >= CYCLES
    assert cycled(events)[0][1] > 0
    assert len({event["build_id"] for event in select(events, "library_unload")} - {None}) == 1


def test_watching_starts_right_in_the_midst_of_them(
    cli: Cli, glibc: Glibc, workspace: Workspace, start: Start
) -> None:
    best_route(workspace)
    for _ in range(3):
        with start_cycles(glibc, start) as target:
            assert target.ask("go") == "ok"
            recording = Recording(cli, start, target.pid)
            log = finish(target, 101)
            events = recording.finish()
            assert assert_whole_from_some_point(events, log) >= 100
            assert_true_of(living(events), cli, target.pid)


def test_a_reader_that_stalls_gets_a_loss_and_a_fresh_picture(
    workspace: Workspace, cli: Cli, host: Glibc, start: Start, watch: Watcher
) -> None:
    best_route(workspace)
    target = start_cycles(host, start)
    client = watch(target.pid)
    # A daemon would read on for a client that stalls.
    with engine_stopped(cli, client.process) if cli.socket else nullcontext():
        loads, _, tids = finish(target, 12_000)
    lost = client.until("lost")["count"]
    client.until("replay_end")
    assert_true_of(living_after_loss(client.events), cli, target.pid)
    # Two threads do the cycling. What lived across the gap is both counted and told.
    told = len(cycled(client.events)) + len([e for e in client.live() if "tid" in e])
    assert 0 <= told + lost - 2 * (loads + len(tids) + 2) <= 4

    before = len(client.events)
    finish(target, 10)
    assert len(cycled(client.detach()[before:])) == 20


def test_what_happens_during_an_overflow_is_found_afterwards(
    workspace: Workspace, cli: Cli, start: Start, puppet: Puppet, watch: Watcher
) -> None:
    best_route(workspace)
    gone, thread = puppet.load(), puppet.start()
    client = watch(puppet.pid, "--tree")
    with engine_stopped(watch.cli, client.process):
        puppet.do(f"cycle {puppet.other_plugin}")
        puppet.do(f"unload {gone.handle}")
        puppet.load(puppet.other_plugin)
        puppet.do(f"join {thread.handle}")
        puppet.start()
        child = int(puppet.ask("fork"))
        assert puppet.ask(f"exec {puppet.program}") == "ready"
    client.until("lost")
    client.until("process_fork", child=child)
    client.until("replay_end", pid=child)
    client.detach()
    for pid in puppet.pid, child:
        events = programs_of(client.events, pid)[-1]
        assert_true_of(living_after_loss(events), cli, pid)
    assert select(client.live(), "library_load", pid=puppet.pid, replayed=True)


def test_an_exit_during_an_overflow_is_reported(
    workspace: Workspace, puppet: Puppet, watch: Watcher
) -> None:
    best_route(workspace)
    client = watch(puppet.pid, "--events", "process")
    with engine_stopped(watch.cli, client.process):
        puppet.do(f"cycle {puppet.plugin}")
        puppet.process.send("exit 5")
        puppet.process.wait()
    assert select(client.rest(), "lost") and client.events[-1]["status"] == 5


def test_snapshots_count_the_libraries_that_they_miss(cli: Cli, host: Glibc, start: Start) -> None:
    target = start_cycles(host, start)
    recording = Recording(cli, start, target.pid, "--via", "snapshots")
    loads, _, _ = finish(target, 2000)
    events = recording.finish()
    assert len(cycled(events)) + sum(e["count"] for e in select(events, "lost")) == 2 * loads


def test_a_killed_watcher_leaves_no_probe(
    cli: Cli, puppet: Puppet, start: Start, watch: Watcher, route: str
) -> None:
    puppet.exercise()
    footprint = Footprint(puppet.pid)
    began = time.monotonic()
    client = watch(puppet.pid, "--via", route)
    set_up_s = time.monotonic() - began
    assert (footprint.read_only_digests() != footprint.digests) == (route != "breakpoint")
    client.process.close()
    for _ in range(3):
        with start(*cli.command("watch", puppet.pid, "--via", route)):
            time.sleep(random.uniform(0.5, 1) * set_up_s)
        puppet.exercise()
    wait_until(lambda: footprint.read_only_digests() == footprint.digests, "the probes have gone")
    footprint.assert_restored()
    # Each thread has four debug registers, so four more clients show that none is still taken.
    for client in [watch(puppet.pid, "--via", route) for _ in range(4 * (route == "breakpoint"))]:
        client.detach()


@pytest.mark.parametrize("options", [[], ["--via", "snapshots"]])
def test_a_target_that_exits_during_set_up(
    workspace: Workspace, cli: Cli, start: Start, watch: Watcher, options: list[str]
) -> None:
    program = workspace.program("watch/opens", "-ldl")
    began = time.monotonic()
    watch(ready(start(program)).pid, *options).process.close()
    set_up_s = time.monotonic() - began
    for _ in range(12):
        target = ready(start(program))
        command = cli.command("watch", target.pid, *options, "--json")
        client = start(*command, stderr=subprocess.PIPE)
        time.sleep(random.uniform(0, set_up_s))
        target.popen.kill()
        output, errors = client.popen.communicate(timeout=PATIENCE_S)
        if client.popen.returncode:
            assert client.popen.returncode == 1 and not output
            assert b"zombie" in errors or b"exited" in errors
        else:
            events = [json.loads(line) for line in output.splitlines()]
            assert kinds(events).count("replay_end") == 1
            assert (events[-1]["event"], events[-1]["signal"]) == ("process_exit", 9)
