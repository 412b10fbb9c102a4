"""Requests that are wrong, clients that misbehave, and quotas. Others are served throughout."""

import json
import select
from contextlib import suppress

import pytest

from support.daemon import Daemon, NewDaemon
from support.footprint import untouched
from support.loading import waiter
from support.process import DEADLINE_S, NOBODY, Process, Start, ready, wait_until
from support.procfs import descriptors, thread_status
from support.varlink import Connection, Refusal, encode
from support.workspace import Workspace, is_sanitized

MAX_REQUEST = 64 << 10
BAD_MESSAGE = "io.lateattach.BadMessage"
INVALID = "io.lateattach.InvalidParameter"
LIST = b'{"method":"io.lateattach.List",'
DESCRIBE = "org.varlink.service.GetInterfaceDescription"
MALFORMED = [
    *(b"", b"{", b"nonsense", b"\xff\xfe", b"[]", b"5", b"null", b"{}", b'{"method":7}'),
    *(LIST + b"}", LIST + b'"parameters":[]}', LIST + b'"more":1}', LIST + b'"upgrade":true}'),
    *(LIST + b'"parameters":{}} {}', b'{"method":"io.lateattach.List\\u0000"}'),
    *(b"[" * 60000, b'{"a":' * 10000 + b"1" + b"}" * 10000),
]


@pytest.fixture
def target(workspace: Workspace, start: Start) -> Process:
    return ready(start(waiter(workspace)))


def expect_service(daemon: Daemon, target: Process) -> None:
    assert daemon.call("Inspect", pid=target.pid)["process"]["pid"] == target.pid


def expect_hang_up(connection: Connection) -> None:
    """Without reading anything."""
    poller = select.poll()
    poller.register(connection.socket, select.POLLHUP)
    assert poller.poll(DEADLINE_S * 1000)


def send_all_that_fits(connection: Connection, data: bytes) -> None:
    connection.socket.setblocking(False)
    with suppress(BlockingIOError, ConnectionError):
        connection.socket.sendall(data)
    connection.socket.settimeout(DEADLINE_S)


def expect_little_memory(pid: int, limit_mb: int) -> None:
    """A sanitizer holds on to what is freed, so only the plain build is judged."""
    assert is_sanitized() or int(thread_status(pid, pid)["VmHWM"].split()[0]) < limit_mb << 10


def test_a_wrong_request_gets_a_typed_error_and_the_next_is_served(
    daemon: Daemon, target: Process
) -> None:
    pid = target.pid
    not_pids = ["1", 1.5, True, [pid], {}, None, 0, -pid, 2**32 + pid, 2**64 + pid]
    wrong = [
        *((text + b"\0", BAD_MESSAGE) for text in MALFORMED),
        *((encode("Inspect", pid=value), INVALID) for value in not_pids),
        *((encode("Inspect", pid=pid, only=value), INVALID) for value in ("tls", [1], [None])),
        *((encode("Load", pid=pid, path=value), INVALID) for value in (5, "/a\0b", "relative.so")),
        (encode("Inspect", pid=pid, colour="red"), INVALID),
        (encode("Attach", pid=pid, tools=["./mine.so"], keep=True), INVALID),
        (encode("Attach", pid=pid, tools=["events"], keep="yes"), INVALID),
        (encode("Attach", pid=pid, tools=["events"] * 1000, keep=True), INVALID),
        (encode("Watch", pid=pid, events=["weather"], persist=True), INVALID),
        (encode("Subscribe", more=True, id=1, since=-1), INVALID),
        (encode("Subscribe", more=True, id=99), "io.lateattach.NotFound"),
        (encode("Attach", pid=pid, tools=["events"]), "org.varlink.service.ExpectedMore"),
        (encode("Explode"), "org.varlink.service.MethodNotFound"),
        (encode("org.example.Inspect"), "org.varlink.service.InterfaceNotFound"),
        (encode(DESCRIBE, interface="org.example"), "org.varlink.service.InterfaceNotFound"),
        (encode(DESCRIBE, interface=5), "org.varlink.service.InvalidParameter"),
    ]
    connection = daemon.connect()
    with untouched(target):
        for request, error in wrong:
            connection.socket.sendall(request)
            assert connection.receive().get("error") == error, request[:200]
    assert connection.call("List") == {"streams": []}


def test_a_request_may_come_in_pieces_and_be_as_long_as_the_limit(daemon: Daemon) -> None:
    connection, request = daemon.connect(), encode("List")
    for byte in request:
        connection.socket.sendall(bytes([byte]))
        daemon.call("List")
    assert connection.reply() == {"streams": []}
    connection.socket.sendall(request.rjust(MAX_REQUEST + 1))
    assert connection.reply() == {"streams": []}
    connection.socket.sendall(request.rjust(MAX_REQUEST + 2))
    assert connection.receive()["error"] == BAD_MESSAGE
    expect_hang_up(connection)


def test_a_message_without_end_is_cut_off(daemon: Daemon, target: Process) -> None:
    connection = daemon.connect()
    with pytest.raises(ConnectionError):
        connection.socket.sendall(b" " * (64 << 20))
    assert connection.receive()["error"] == BAD_MESSAGE
    expect_service(daemon, target)
    expect_little_memory(daemon.pid, 16)


def test_half_a_message_and_replies_that_are_never_read(daemon: Daemon, target: Process) -> None:
    idle = daemon.connect()
    stream, _ = daemon.stream("Watch", pid=target.pid, via="snapshots")
    rude = [daemon.connect() for _ in range(3)]
    rude[0].socket.sendall(encode("List")[:-5])
    send_all_that_fits(rude[1], encode(DESCRIBE, interface="io.lateattach") * 10000)
    send_all_that_fits(rude[2], encode("Inspect", pid=target.pid) * 10000)
    with daemon.connect() as quitter:
        quitter.socket.sendall(encode("Inspect", pid=target.pid) + b'{"meth')
    expect_service(daemon, target)
    for connection in rude:
        expect_hang_up(connection)
    for pid in daemon.pid, *daemon.workers():
        expect_little_memory(pid, 16)
    assert len(idle.call("List")["streams"]) == 1
    stream.until("replay_end")


def test_large_replies_that_are_never_read_do_not_pile_up(daemon: Daemon, target: Process) -> None:
    groups = ["library"] * 5000
    for _ in range(16):
        daemon.call("Watch", pid=target.pid, via="snapshots", events=groups, persist=True)
    for _ in range(100):
        daemon.connect().send("List")
    expect_service(daemon, target)
    expect_little_memory(daemon.pid, 56)


def test_a_flood_of_connections_uses_up_only_that_users_share(
    root: None, new_daemon: NewDaemon, target: Process
) -> None:
    daemon = new_daemon("--max-connections=20").start()
    held = [daemon.connect() for _ in range(20)]
    for _ in range(2000):
        with Connection(daemon.socket) as connection:
            assert connection.receive()["error"] == "io.lateattach.OverQuota"
    assert len(descriptors(daemon.pid)) < 4 * len(held)
    expect_little_memory(daemon.pid, 16)
    assert "20 connections, which is the limit" in daemon.cli.refusal("list")
    assert daemon.cli.as_user(NOBODY).json("list") == {"streams": []}
    assert held[0].call("Inspect", pid=target.pid)
    held[0].close()
    wait_until(lambda: daemon.cli.run("list").returncode == 0, "there is room again")


def test_running_out_of_descriptors_passes(new_daemon: NewDaemon, target: Process) -> None:
    daemon = new_daemon(prefix=["prlimit", "--nofile=64"]).start()
    flood = [daemon.connect() for _ in range(100)]
    wait_until(lambda: len(descriptors(daemon.pid)) >= 63, "it has none left")
    with pytest.raises(Refusal):
        flood[0].call("Inspect", pid=target.pid)
    for connection in flood:
        connection.close()
    wait_until(lambda: daemon.cli.run("inspect", target.pid).returncode == 0, "it serves again")


def test_the_quotas_of_targets_and_of_persistent_streams(
    workspace: Workspace, new_daemon: NewDaemon, start: Start
) -> None:
    daemon = new_daemon("--max-targets=2", "--max-persistent=3").start()
    pids = [ready(start(waiter(workspace))).pid for _ in range(3)]
    watch = {"via": "snapshots", "persist": True}
    for pid in pids:
        assert daemon.cli.json("inspect", pid)["process"]["pid"] == pid
    streams = [daemon.call("Watch", pid=pid, **watch)["id"] for pid in (pids[1], pids[0], pids[0])]
    for refusal, says in (
        (daemon.refusal("Inspect", pid=pids[2]), "2 processes"),
        (daemon.refusal("Watch", pid=pids[0], **watch), "3 persistent"),
    ):
        assert refusal.name == "OverQuota" and says in json.dumps(refusal.parameters)
        assert says in daemon.journal()
    daemon.call("End", id=streams[0])
    assert daemon.call("Watch", pid=pids[2], **watch)
