"""An ordinary user's watch through the daemon, with the broker holding the privilege."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from support.daemon import Daemon, NewDaemon
from support.events import kinds, living, select
from support.footprint import Footprint
from support.glibc import Glibc
from support.process import Start, as_user, kill_and_wait, ready, wait_until
from support.procfs import children, descriptors, state, thread_status, tids_of
from support.puppet import Puppet
from support.users import ALICE, BOB, Caller, Connect, only_broker, setuid_copy
from support.watching import EXERCISE, best_route, paths, programs_of, require_route
from support.workspace import Workspace

Watch = Callable[..., Caller]
BROKERS_CAPABILITIES = 1 << 21 | 1 << 38 | 1 << 39  # SYS_ADMIN, PERFMON, BPF


@pytest.fixture
def best(root: None, workspace: Workspace) -> str:
    return best_route(workspace)


@pytest.fixture
def alices(best: str, start: Start, host: Glibc) -> Puppet:
    return Puppet(start, host, *as_user(ALICE))


@pytest.fixture
def alice_watches(daemon: Daemon, connect: Connect) -> Watch:
    """Starts a watch, and reads its replay."""

    def watch(pid: int, **parameters: object) -> Caller:
        caller = connect(daemon, *as_user(ALICE))
        caller.call("Watch", more=True, pid=pid, **parameters)
        caller.until("replay_end")
        return caller

    return watch


@contextmanager
def stopped(pid: int) -> Iterator[None]:
    def states() -> set[str]:
        return {state(tid) for tid in tids_of(pid)}

    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: states() == {"T"}, "it has stopped")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def expect_exercise(puppet: Puppet, client: Caller) -> None:
    before = len(client.events)
    puppet.exercise()
    client.until("thread_exit")
    assert kinds(client.events[before:]) == EXERCISE


def test_each_route_is_open_to_an_ordinary_user_and_leaves_nothing(
    daemon: Daemon, alices: Puppet, alice_watches: Watch, route: str
) -> None:
    footprint = Footprint(alices.pid)
    client = alice_watches(alices.pid, via=route)
    assert client.events[-1]["route"] == route
    expect_exercise(alices, client)
    living(client.events)
    daemon.call("End", id=daemon.call("List")["streams"][0]["id"])
    client.end()
    footprint.assert_restored()
    assert not any("bpf" in name for name in descriptors(only_broker(daemon)).values())


def test_the_worker_has_only_the_ring_and_the_broker_little_more_than_bpf(
    daemon: Daemon, alices: Puppet, alice_watches: Watch, best: str
) -> None:
    assert alice_watches(alices.pid).events[-1]["route"] == best
    (worker,) = daemon.workers()
    (ring,) = (fd for fd, name in descriptors(worker).items() if "bpf" in name or "perf" in name)
    assert "map_type:\t27\n" in Path(f"/proc/{worker}/fdinfo/{ring}").read_text()
    broker = only_broker(daemon)
    assert int(thread_status(broker, broker)["CapPrm"], 16) == BROKERS_CAPABILITIES
    assert not any(name.endswith("/mem") for name in descriptors(broker).values())
    signalling = subprocess.run([*as_user(ALICE), "sh", "-c", f"kill -0 {broker} 2>&-"])
    assert signalling.returncode
    kill_and_wait(worker)
    kill_and_wait(broker, 0)


def test_a_caller_with_the_privilege_gets_no_broker(daemon: Daemon, alices: Puppet) -> None:
    daemon.call("Watch", pid=alices.pid, persist=True)
    assert [children(worker) for worker in daemon.workers()] == [[]]


def test_kernel_memory_is_lent_within_a_quota(
    new_daemon: NewDaemon, connect: Connect, alices: Puppet
) -> None:
    daemon = new_daemon("--max-watches=1").start()
    alice = connect(daemon, *as_user(ALICE))
    watch: dict[str, Any] = {"pid": alices.pid, "persist": True}
    sharing = [alice.call("Watch", **watch)["id"] for _ in range(2)]
    assert alice.refusal("Watch", **watch, tree=True).name == "OverQuota"
    assert alice.call("Watch", **watch, tree=True, via="snapshots")
    assert all(daemon.call("Watch", **watch, tree=tree) for tree in (False, True))
    for id in sharing:
        alice.call("End", id=id)
    assert alice.call("Watch", **watch, tree=True)


def test_another_loader_gets_breakpoints(
    workspace: Workspace, start: Start, daemon: Daemon, connect: Connect, alice_watches: Watch
) -> None:
    require_route(workspace, "breakpoint")
    puppet = Puppet(start, Glibc(workspace, "2.28"), *as_user(ALICE))
    client = alice_watches(puppet.pid)
    assert client.events[-1]["route"] == "breakpoint"
    expect_exercise(puppet, client)
    refusal = connect(daemon, *as_user(ALICE)).refusal("Watch", pid=puppet.pid, via="uprobe")
    assert "system's loader" in refusal.parameters["message"]


def test_it_follows_exec_and_children(alices: Puppet, alice_watches: Watch, route: str) -> None:
    old = int(alices.ask("fork"))
    client = alice_watches(alices.pid, tree=True, via=route)
    client.until("replay_end", pid=old, route=route)
    new = int(alices.ask("fork"))
    client.until("replay_end", pid=new)
    assert alices.ask(f"exec {alices.program}") == "ready"
    assert client.until("process_exec", pid=new)["exe"] == str(alices.program)
    client.until("replay_end", pid=new, route=route)
    expect_exercise(alices, client)
    assert alices.ask("exit 3") == str(3 << 8)
    assert client.until("process_exit", pid=new)["status"] == 3
    living(programs_of(client.events, new)[-1])


def test_what_happens_before_the_next_check_is_replayed_or_counted(
    daemon: Daemon, alices: Puppet, alice_watches: Watch
) -> None:
    client = alice_watches(alices.pid, tree=True)
    (worker,) = daemon.workers()
    with stopped(worker):
        assert alices.ask(f"exec {alices.program}") == "ready"
        alices.exercise(alices.other_plugin)
        alices.load()
        thread = alices.start()
        child = int(alices.ask("fork"))
    client.until("replay_end", pid=child)
    events = programs_of(client.events, alices.pid)[-1]
    assert str(alices.plugin) in paths(events) and str(alices.other_plugin) not in paths(events)
    assert select(events, "thread_start", tid=thread.tid, replayed=True)
    assert select(events, "process_fork", child=child, replayed=True)
    # A load and an unload, and a thread.
    assert [event["count"] for event in select(events, "lost")] == [3]


def test_a_child_that_runs_a_setuid_program_goes_quiet(
    workspace: Workspace, daemon: Daemon, alices: Puppet, alice_watches: Watch
) -> None:
    """The worker is held up, so it is the kernel that keeps these events from it."""
    program = setuid_copy(workspace, alices.program, BOB)
    client = alice_watches(alices.pid, tree=True)
    child = int(alices.ask("fork"))
    client.until("replay_end", pid=child)
    with stopped(*daemon.workers()):
        assert alices.ask(f"exec {program}") == "ready"
        alices.exercise()
        alices.ask("fork")
        assert alices.ask("exit 0") == "0"
        assert alices.ask("exit 3") == str(3 << 8)
        alices.process.send("exit 0")
        alices.process.wait()
    client.end()
    assert {event["pid"] for event in client.events} == {alices.pid, child}
    assert kinds(programs_of(client.events, child)[-1]) == ["replay_end", "process_exit"]


def test_a_change_of_ids_brings_a_check_and_another_replay(
    best: str, start: Start, host: Glibc, daemon: Daemon, connect: Connect
) -> None:
    puppet = Puppet(start, host)
    both = "+sys_ptrace,+dac_override"
    client = connect(daemon, *as_user(BOB), f"--inh-caps={both}", f"--ambient-caps={both}")
    client.call("Watch", more=True, pid=puppet.pid)
    client.until("replay_end")
    puppet.do(f"become {ALICE}")
    puppet.load()
    assert client.until("library_load", path=str(puppet.plugin))["replayed"]
    assert client.until("replay_end")["route"] == best
    puppet.load(puppet.other_plugin)
    assert client.until("library_load")["time_ns"]


def test_every_short_lived_child_is_told_of(
    best: str, start: Start, alice_watches: Watch
) -> None:
    script = "echo ready; read go; for i in $(seq 100); do /bin/true; done"
    shell = ready(start(*as_user(ALICE), "sh", "-c", script))
    client = alice_watches(shell.pid, tree=True, events=["process"])
    shell.send("go")
    client.end()
    for kind in "process_fork", "process_exec":
        assert len(select(client.events, kind)) == 101
    assert len(select(client.events, "process_exit")) == 102


def test_an_overflow_is_recovered_from(
    daemon: Daemon, alices: Puppet, alice_watches: Watch
) -> None:
    client = alice_watches(alices.pid, events=["thread"])
    with stopped(*daemon.workers()):
        alices.do(f"cycle {alices.plugin}")
        thread = alices.start()
    client.until("thread_start", tid=thread.tid)
    client.until("replay_end")
    assert select(client.events, "lost")


def test_without_its_broker_a_watch_goes_on_with_snapshots(
    daemon: Daemon, alices: Puppet, alice_watches: Watch
) -> None:
    footprint = Footprint(alices.pid)
    client = alice_watches(alices.pid)
    kill_and_wait(only_broker(daemon))
    end = client.until("replay_end")
    assert end["route"] == "snapshots" and "broker has ended" in str(end["incomplete"])
    footprint.assert_restored()
    alices.load()
    client.until("library_load", path=str(alices.plugin))
