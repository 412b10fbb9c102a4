"""The daemon grants nothing: each caller reaches only what it could trace itself."""

import os
import select as polling
import socket
import subprocess
from pathlib import Path
from typing import Any

import pytest

from support.daemon import Daemon, NewDaemon
from support.events import kinds, select
from support.footprint import untouched
from support.glibc import Glibc
from support.loading import marker, waiter
from support.needs import require_success
from support.process import OWN_PIDS, Argument, Start, as_user, ready, wait_until
from support.procfs import thread_status
from support.puppet import Puppet
from support.users import ALICE, BOB, Caller, Connect, setuid_copy
from support.watching import paths
from support.workspace import Workspace

pytestmark = pytest.mark.usefixtures("root")

WITHOUT_CAPABILITIES = "setpriv", "--bounding-set=-all", "--inh-caps=-all"


@pytest.fixture
def alices(start: Start, host: Glibc) -> Puppet:
    return Puppet(start, host, *as_user(ALICE))


def expect_all_refused(caller: Caller, pid: int, library: Path) -> None:
    refusals = [
        caller.refusal("Inspect", pid=pid),
        caller.refusal("Load", pid=pid, path=library),
        caller.refusal("Detach", pid=pid),
        caller.refusal("Attach", pid=pid, tools=["events"]),
        caller.refusal("Attach", pid=pid, tools=["events"], keep=True),
        caller.refusal("Attach", pid=pid, tools=["events"], persist=True),
        caller.refusal("Attach", pid=pid),
        caller.refusal("Watch", pid=pid),
        caller.refusal("Watch", pid=pid, via="snapshots"),
        caller.refusal("Watch", pid=pid, tree=True, persist=True),
    ]
    assert {refusal.name for refusal in refusals} == {"PermissionDenied"}


def test_each_user_reaches_only_their_own(
    workspace: Workspace, start: Start, daemon: Daemon, connect: Connect
) -> None:
    targets = {user: ready(start(*as_user(user), waiter(workspace))) for user in (ALICE, BOB, None)}
    for user in ALICE, BOB:
        caller = connect(daemon, *as_user(user))
        for owner, target in targets.items():
            if owner != user:
                with untouched(target):
                    expect_all_refused(caller, target.pid, marker(workspace))
        assert caller.stream_ids() == []
        assert caller.call("Inspect", pid=targets[user].pid)["process"]["pid"] == targets[user].pid


@pytest.mark.parametrize("method, parameters", [("Attach", {"tools": ["events"]}), ("Watch", {})])
def test_anothers_stream_is_as_good_as_none(
    daemon: Daemon, connect: Connect, alices: Puppet, method: str, parameters: dict[str, Any]
) -> None:
    alice = connect(daemon, *as_user(ALICE))
    stream = alice.call(method, pid=alices.pid, persist=True, **parameters)["id"]
    alices.load()
    for other in connect(daemon, *as_user(BOB)), connect(daemon, *WITHOUT_CAPABILITIES):
        assert other.stream_ids() == []
        for refused in "Subscribe", "End":
            real, none = (other.refusal(refused, id=each) for each in (stream, 987654))
            assert real.name == none.name == "NotFound"
            assert real.parameters["message"] == none.parameters["message"].replace(
                "987654", str(stream)
            )
    assert alice.stream_ids() == connect(daemon).stream_ids() == [stream]
    alice.call("Subscribe", more=True, id=stream, since=0)
    alice.until("library_load", path=str(alices.plugin))


def test_roots_history_of_a_process_is_not_its_owners(
    daemon: Daemon, connect: Connect, alices: Puppet
) -> None:
    roots = daemon.call("Watch", pid=alices.pid, persist=True)["id"]
    alices.exercise()
    alice = connect(daemon, *as_user(ALICE))
    assert alice.refusal("Subscribe", id=roots).name == "NotFound"
    own = alice.call("Watch", pid=alices.pid, persist=True)["id"]
    assert alice.stream_ids() == [own]
    alice.call("Subscribe", more=True, id=own, since=0)
    alice.until("replay_end")
    assert paths(alice.events) and str(alices.plugin) not in paths(alice.events)


@pytest.mark.parametrize(
    "method, parameters",
    [("Attach", {"tools": ["events"]}), ("Watch", {}), ("Watch", {"via": "snapshots"})],
)
def test_a_setuid_program_is_out_of_reach(
    workspace: Workspace,
    daemon: Daemon,
    connect: Connect,
    alices: Puppet,
    method: str,
    parameters: dict[str, Any],
) -> None:
    program = setuid_copy(workspace, alices.program, BOB)
    alice, reader, bob = (connect(daemon, *as_user(user)) for user in (ALICE, ALICE, BOB))
    stream = alice.call(method, pid=alices.pid, persist=True, **parameters)["id"]
    reader.call("Subscribe", more=True, id=stream)
    reader.until("replay_end")
    before = len(reader.events)
    assert alices.ask(f"exec {program}") == "ready"
    assert thread_status(alices.pid, alices.pid)["Uid"].split()[:2] == [str(ALICE), str(BOB)]
    alices.load()
    alices.start()
    reader.end()
    assert set(kinds(reader.events[before:])) - {"replay_end"} == {"process_exec"}
    assert alice.refusal("Subscribe", id=stream, since=0).name == "PermissionDenied"
    for caller in alice, bob:
        expect_all_refused(caller, alices.pid, marker(workspace))


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_a_reused_pid_is_another_process(
    workspace: Workspace,
    start: Start,
    host: Glibc,
    new_daemon: NewDaemon,
    connect: Connect,
    restart: bool,
) -> None:
    pid = 5000
    init = "echo ready; while read line; do :; done"
    outer = ready(start(*OWN_PIDS, "sh", "-c", init)).pid
    inside = "nsenter", f"--pid=/proc/{outer}/ns/pid_for_children", f"--mount=/proc/{outer}/ns/mnt"

    def puppet_with_that_pid(user: int) -> Puppet:
        script = f'echo {pid - 1} >/proc/sys/kernel/ns_last_pid; "$@"; exit'
        return Puppet(start, host, *inside, "sh", "-c", script, "-", *as_user(user))

    daemon = new_daemon(prefix=inside).start()
    first = puppet_with_that_pid(ALICE)
    alice = connect(daemon, *inside, *as_user(ALICE))
    streams = [
        alice.call("Watch", pid=pid, persist=True)["id"],
        alice.call("Attach", pid=pid, tools=["events"], persist=True)["id"],
    ]
    if restart:
        daemon.stop()
    first.process.send("exit 0")
    assert first.process.wait() == 0
    second = puppet_with_that_pid(BOB)
    second.load()
    if restart:
        alice = connect(daemon.start(), *inside, *as_user(ALICE))
    bob = connect(daemon, *inside, *as_user(BOB))

    assert bob.call("Inspect", pid=pid)["tools"] == [] and bob.stream_ids() == []
    for stream in streams:
        assert bob.refusal("Subscribe", id=stream).name == "NotFound"
        if restart:
            assert alice.refusal("Subscribe", id=stream).name == "NotFound"
        else:
            alice.call("Subscribe", more=True, id=stream, since=0)
            alice.end()
            assert alice.events[-1]["event"] == "process_exit"
    assert not select(alice.events, "library_load", path=str(second.plugin))
    expect_all_refused(alice, pid, marker(workspace))
    daemon.stop()


def test_root_without_capabilities_is_just_a_user(
    workspace: Workspace, start: Start, daemon: Daemon, connect: Connect, alices: Puppet
) -> None:
    caller = connect(daemon, *WITHOUT_CAPABILITIES)
    for pid in alices.pid, ready(start(waiter(workspace))).pid, daemon.pid:
        expect_all_refused(caller, pid, marker(workspace))
    own = ready(start(*WITHOUT_CAPABILITIES, waiter(workspace)))
    assert caller.call("Inspect", pid=own.pid)["process"]["pid"] == own.pid


def test_a_capability_that_the_caller_has_does_count(
    daemon: Daemon, connect: Connect, alices: Puppet
) -> None:
    both = "+sys_ptrace,+dac_override"
    bob = connect(daemon, *as_user(BOB), f"--inh-caps={both}", f"--ambient-caps={both}")
    assert bob.call("Inspect", pid=alices.pid)["process"]["pid"] == alices.pid


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize(
    "launcher",
    [
        OWN_PIDS,
        ("unshare", "--pid", "--kill-child", *as_user(ALICE)),
        (*as_user(ALICE), "unshare", "--user", "--map-root-user"),
    ],
    ids=["root", "user", "rootless"],
)
def test_a_caller_in_a_container_is_refused(
    daemon: Daemon, connect: Connect, alices: Puppet, launcher: tuple[Argument, ...]
) -> None:
    require_success("user namespaces", *launcher, "true")
    caller = connect(daemon, *launcher)
    for refusal in caller.refusal("Inspect", pid=alices.pid), caller.refusal("List"):
        assert refusal.name == "PermissionDenied" and "namespace" in refusal.parameters["message"]
    assert daemon.workers() == []


@pytest.mark.parametrize(
    "change, cause",
    [
        (f"user {BOB}", "changed your ids"),
        (f"group {BOB}", "changed your ids or groups"),
        ("root /usr", "root directory"),
        ("filter on", "seccomp"),
        ("unshare user", "namespace"),
    ],
)
def test_a_caller_is_identified_afresh_for_each_request(
    daemon: Daemon, connect: Connect, alices: Puppet, change: str, cause: str
) -> None:
    caller = connect(daemon)
    caller.call("Inspect", pid=alices.pid)
    if caller.peer.ask(change) != "ok":
        pytest.skip(f"needs the right to do `{change}`")
    assert cause in caller.refusal("Inspect", pid=alices.pid).parameters["message"]


def test_a_connection_gains_nothing_from_what_its_peer_becomes(
    workspace: Workspace, daemon: Daemon, connect: Connect, alices: Puppet
) -> None:
    alice = connect(daemon, *as_user(ALICE))
    assert alice.peer.ask(f"exec {setuid_copy(workspace, alices.program, BOB)}") == "ready"
    assert "changed your ids" in alice.refusal("List").parameters["message"]
    alice = connect(daemon, *as_user(ALICE))
    alice.peer.close()
    assert "another process" in alice.refusal("List").parameters["message"]


@pytest.mark.parametrize(
    "launcher, user, groups",
    [
        (("setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--groups=7,9"), ALICE, "7 9"),
        (("setpriv", f"--euid={ALICE}", f"--egid={ALICE}", "--clear-groups"), ALICE, ""),
        ((*WITHOUT_CAPABILITIES, "--clear-groups"), 0, ""),
    ],
    ids=["user", "root for now a user", "root without capabilities"],
)
def test_a_worker_holds_no_more_than_its_caller(
    workspace: Workspace,
    start: Start,
    daemon: Daemon,
    connect: Connect,
    launcher: tuple[str, ...],
    user: int,
    groups: str,
) -> None:
    owner = as_user(user) if user else WITHOUT_CAPABILITIES
    target = ready(start(*owner, waiter(workspace)))
    caller = connect(daemon, *launcher)
    caller.call("Attach", pid=target.pid, tools=["events"], persist=True)
    (worker,) = daemon.workers()
    status = thread_status(worker, worker)
    assert status["Uid"].split() == status["Gid"].split() == 4 * [str(user)]
    assert Path(f"/proc/{worker}/status").read_text().count(f"\nGroups:\t{groups} \n") == 1
    assert {int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")} == {0}
    assert status["NoNewPrivs"] == "1"
    peek = subprocess.run([*owner, "cat", f"/proc/{worker}/maps"], capture_output=True)
    assert b"Permission denied" in peek.stderr
    assert caller.refusal("Inspect", pid=worker).name == "PermissionDenied"


def test_each_load_and_each_refusal_is_in_the_journal(
    workspace: Workspace, start: Start, daemon: Daemon, connect: Connect
) -> None:
    target = ready(start(*as_user(ALICE), waiter(workspace)))
    alice, bob = connect(daemon, *as_user(ALICE)), connect(daemon, *as_user(BOB))
    before = len(daemon.journal().splitlines())
    alice.call("Inspect", pid=target.pid)
    alice.call("Load", pid=target.pid, path=marker(workspace))
    stream = alice.call("Attach", pid=target.pid, tools=["events"], persist=True)["id"]
    alice.call("Heap", pid=target.pid, keep=True)
    bob.refusal("Load", pid=target.pid, path="/forged\nlateattachd: loaded nothing")
    bob.refusal("Watch", pid=target.pid)
    bob.refusal("End", id=stream)
    hers, his = f"for user {ALICE} (pid {alice.peer.pid})", f"for user {BOB} (pid {bob.peer.pid})"
    expected = [
        f'loaded "{marker(workspace)}" into process {target.pid} {hers}',
        f'loaded ["events"] into process {target.pid} {hers}',
        f'loaded ["heap"] into process {target.pid} {hers}',
        f"refused Load {his}: process {target.pid} has another owner",
        f"refused Watch {his}: process {target.pid} has another owner",
        f"refused End {his}: ",
    ]
    wait_until(lambda: expected[-1] in daemon.journal(), "the last refusal is in the journal")
    lines = daemon.journal().splitlines()[before:]
    assert len(lines) == len(expected)
    assert all(line.startswith(f"lateattachd: {text}") for line, text in zip(lines, expected))


def test_debuginfod_is_never_asked(
    workspace: Workspace, start: Start, new_daemon: NewDaemon
) -> None:
    target = ready(start(waiter(workspace)))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        daemon = new_daemon(prefix=["env", f"DEBUGINFOD_URLS={url}"]).start()
        daemon.call("Inspect", pid=target.pid)
        daemon.call("Attach", pid=target.pid, tools=["events"], persist=True)
        assert not polling.select([server], [], [], 0)[0]
    (worker,) = daemon.workers()
    assert os.fsencode(url) not in Path(f"/proc/{worker}/environ").read_bytes()
