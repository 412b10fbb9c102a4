"""Clients of the socket: the command line, the examples, and some that we did not write."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.daemon import Daemon, NewDaemon
from support.events import Client, Event, kinds, living
from support.footprint import Footprint
from support.needs import require
from support.process import DEADLINE_S, NO_SUCH_PID, Start, after_mount, wait_until
from support.procfs import thread_status
from support.puppet import EXERCISE, Puppet, running_tools, tool
from support.varlink import encode
from support.watching import paths
from support.workspace import ROOT, Workspace

GO_PATH = Path("/usr/share/gocode")


def build_outsider(workspace: Workspace) -> Cli:
    if not (GO_PATH / "src/github.com/varlink/go").exists():
        pytest.skip("golang-github-varlink-go-dev is not installed")
    return Cli(workspace.program("daemon/outsider.go", f"GOPATH={GO_PATH}"))


def test_debians_varlink_library_lists_the_interface_and_calls_it(
    workspace: Workspace, daemon: Daemon, puppet: Puppet, start: Start
) -> None:
    outsider = build_outsider(workspace)
    service = json.loads(outsider.ok(daemon.socket))
    assert f"lateattach {service['version']}\n" == daemon.cli.ok("--version")
    assert sorted(service["interfaces"]) == ["io.lateattach", "org.varlink.service"]
    interface = service["interfaces"]["io.lateattach"]
    described = {method["Name"]: method for method in interface["Methods"]}
    assert list(described) == sorted(described)
    assert all(method["Doc"] for method in described.values())
    assert {"NoProcess", "OverQuota"} <= {error["Name"] for error in interface["Errors"]}

    def command(method: str, *more: str, **parameters: object) -> list[str]:
        text = json.dumps(parameters, default=str)
        return outsider.command(daemon.socket, f"io.lateattach.{method}", text, *more)

    def as_described(method: str, line: str | bytes) -> Any:
        reply = json.loads(line)
        assert reply.keys() <= {field["Name"] for field in described[method]["Out"]["Fields"]}
        return reply

    def call(method: str, **parameters: object) -> Any:
        output = subprocess.check_output(command(method, **parameters), timeout=DEADLINE_S)
        return as_described(method, output)

    assert call("Inspect", pid=puppet.pid)["process"]["exe"] == str(puppet.program)
    assert call("Load", pid=puppet.pid, path=puppet.plugin)["already_loaded"] is False
    stream = call("Attach", pid=puppet.pid, tools=["events"], persist=True)["id"]
    assert [each["id"] for each in call("List")["streams"]] == [stream]
    reader = start(*command("Subscribe", "more", id=stream))
    assert as_described("Subscribe", reader.read_line())["fresh"]
    events: list[Event] = []
    while "replay_end" not in kinds(events[-1:]):
        events.append(as_described("Subscribe", reader.read_line())["event"])
    assert str(puppet.plugin) in paths(living(events))
    assert call("Detach", pid=puppet.pid)["detached"] == 1
    assert as_described("Subscribe", reader.read_line())["end"]["ended_by"] == "detach"
    assert reader.wait() == 0
    call("End", id=stream)

    refusal = outsider.refusal(daemon.socket, "io.lateattach.Inspect", f'{{"pid":{NO_SUCH_PID}}}')
    assert "io.lateattach.NoProcess" in refusal
    assert "*varlink.MethodNotFound" in outsider.refusal(daemon.socket, "io.lateattach.No", "{}")


def test_socat_gets_each_answer_in_turn(daemon: Daemon, puppet: Puppet) -> None:
    oneway = b'{"method":"io.lateattach.Inspect","oneway":true,"parameters":{"pid":%d}}\0'
    requests = [
        encode("org.varlink.service.GetInfo"),
        encode("Inspect", pid=puppet.pid),
        oneway % puppet.pid,
        encode("Detach", pid=puppet.pid),
        encode("List"),
    ]
    socat = [require("socat"), "-t", str(DEADLINE_S), "-", f"UNIX-CONNECT:{daemon.socket}"]
    output = subprocess.check_output(socat, input=b"".join(requests))
    info, snapshot, failure, listing = map(json.loads, output.split(b"\0")[:-1])
    assert "io.lateattach" in info["parameters"]["interfaces"]
    assert snapshot["parameters"]["process"]["pid"] == puppet.pid
    assert failure["error"] == "io.lateattach.NotFound"
    assert listing == {"parameters": {"streams": []}}


def test_the_shell_example(daemon: Daemon, puppet: Puppet) -> None:
    require("socat")
    require("jq")
    example = Cli(ROOT / "examples" / "libraries.sh")
    [space] = daemon.cli.json("inspect", puppet.pid)["namespaces"]
    lines = example.ok(daemon.socket, puppet.pid).splitlines()
    assert lines == [library["path"] for library in space["libraries"]]
    assert "NoProcess" in example.refusal(daemon.socket, NO_SUCH_PID)


def test_the_python_example(daemon: Daemon, puppet: Puppet, start: Start) -> None:
    example = Cli(ROOT / "examples" / "follow.py", sys.executable)
    follower = start(*example.command(daemon.socket, puppet.pid))
    assert follower.read_line() == f"had {puppet.program}"
    puppet.load()
    while (line := follower.read_line()).startswith("had "):
        continue
    assert line == f"loaded {puppet.plugin}"
    puppet.process.end_input()
    assert follower.wait() == 0
    assert "NoProcess" in example.refusal(daemon.socket, NO_SUCH_PID)


def test_the_output_is_the_same_with_and_without_a_daemon(
    workspace: Workspace, daemon: Daemon, puppet: Puppet
) -> None:
    """Paths are relative, and one is not UTF-8."""
    directory, odd_name = workspace.scratch(), os.fsdecode(b"odd\xff.so")
    shutil.copy(puppet.plugin, directory / odd_name)
    shutil.copy(tool(workspace, "greets"), directory)
    both = [cli.under("env", "-C", directory) for cli in (daemon.cli, Cli(workspace.lateattach))]
    assert not both[0].json("load", puppet.pid, odd_name)["already_loaded"]
    lines = [
        *("inspect --only namespaces,tls,keys --all", "inspect --only namespaces --json"),
        *(f"load {odd_name}", "detach", "attach", "attach -t nonesuch", "watch --events none"),
    ]
    kept = ["attach -t ./greets.so:word=a/b -t events --keep --json", "detach"]
    for commands in *([line] for line in lines), kept:
        results: list[list[object]] = [[], []]
        for cli, found in zip(both, results):
            for verb, *words in map(str.split, commands):
                result = cli.run(verb, puppet.pid, *words)
                found += [result.returncode, result.stdout.split(" (held")[0], result.stderr]
        assert results[0] == results[1]


@pytest.mark.parametrize("verb", ["attach -t events", "watch --via snapshots"])
def test_persist_list_subscribe_and_end(
    daemon: Daemon, puppet: Puppet, start: Start, verb: str
) -> None:
    cli, footprint = daemon.cli, Footprint(puppet.pid)
    assert cli.ok("list") == "streams: none\n"
    assert cli.ok(*verb.split(), puppet.pid, "--persist").startswith("stream 1 follows process")
    what = verb.replace("-t ", "tools=").replace("--via ", "via=")
    row = cli.ok("list").splitlines()[-1].split()
    assert row == f"1 {puppet.pid} {os.geteuid()} open yes {what}".split()

    first = start(*cli.command("subscribe", 1, "--since=0", "--json"), stderr=subprocess.PIPE)
    client = Client(first)
    client.until("replay_end")
    seq = client.detach()[-1]["seq"]
    assert f"goes on following process {puppet.pid}" in first.read_errors()
    assert "replay_end" in cli.ok("subscribe", 1, "-d", "1ms")
    assert "fresh replay" in cli.run("subscribe", 1, "--since", 10**9, "-d", "1ms").stderr

    puppet.load()
    second = Client(start(*cli.command("subscribe", 1, "--since", seq, "--json")))
    assert second.until("library_load")["seq"] == seq + 1
    assert cli.ok("end", 1) == f"ended stream 1 of process {puppet.pid}\n"
    second.rest()
    footprint.assert_restored()
    assert cli.json("list") == {"streams": []}
    assert "you have no stream 1" in cli.refusal("end", 1)


def test_ctrl_c_on_a_subscription_loses_nothing_that_has_happened(
    daemon: Daemon, puppet: Puppet, start: Start
) -> None:
    stream = daemon.cli.json("attach", puppet.pid, "-t", "events", "--persist")["id"]
    client = Client(start(*daemon.cli.command("subscribe", stream, "--since=0", "--json")))
    client.until("replay_end")
    puppet.exercise()
    client.detach()
    assert kinds(client.live()) == EXERCISE
    assert running_tools(daemon.cli, puppet.pid) == ["events"]


def test_daemon_means_the_users_own_socket(
    workspace: Workspace, daemon: Daemon, puppet: Puppet
) -> None:
    (daemon.directory / "lateattach").mkdir()
    (daemon.directory / "lateattach" / "io.lateattach").symlink_to(daemon.socket)
    cli = Cli(workspace.lateattach, "env", f"XDG_RUNTIME_DIR={daemon.directory}")
    cli.ok("inspect", puppet.pid)
    assert not daemon.workers()
    cli.ok("inspect", puppet.pid, "--daemon")
    assert daemon.workers()
    for where in ["--daemon"], ["--socket", str(daemon.socket)], [f"--socket={daemon.socket}"]:
        assert cli.json(*where, "list") == {"streams": []}
    stream = cli.json("watch", puppet.pid, "--via=snapshots", "--persist")["id"]
    assert [each["id"] for each in cli.json("list")["streams"]] == [stream]


@pytest.mark.usefixtures("namespaces")
def test_daemon_otherwise_means_the_systems(workspace: Workspace, daemon: Daemon) -> None:
    run = workspace.scratch()
    cli = Cli(workspace.lateattach, *after_mount("--bind", run, "/run"))
    cli = cli.under("env", f"XDG_RUNTIME_DIR={run}/user")
    assert "cannot reach a daemon at /run/lateattach/io.lateattach" in cli.refusal("list")
    (run / "lateattach").mkdir()
    (run / "lateattach" / "io.lateattach").symlink_to(daemon.socket)
    assert cli.json("list") == {"streams": []}


def test_a_socket_that_is_not_there(new_daemon: NewDaemon) -> None:
    unstarted = new_daemon()
    assert "start lateattachd" in unstarted.cli.refusal("list")
    too_long = unstarted.directory / ("x" * 200)
    assert "too long" in unstarted.cli.refusal("list", "--socket", too_long)


def test_ctrl_c_ends_the_wait_for_a_daemon_that_does_not_answer(
    daemon: Daemon, puppet: Puppet, start: Start
) -> None:
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        command = daemon.cli.command("profile", puppet.pid, "--timeout=100ms")
        client = start(*command, stderr=subprocess.PIPE)

        def holds_it_back() -> bool:
            blocked = int(thread_status(client.pid, client.pid)["SigBlk"], 16)
            return bool(blocked >> (signal.SIGINT - 1) & 1)

        wait_until(holds_it_back, "it has blocked SIGINT")
        client.popen.send_signal(signal.SIGINT)
        assert client.wait() == 1 and "does not answer" in client.read_errors()
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


def test_a_client_gives_up_on_a_worker_that_does_not_answer(
    daemon: Daemon, puppet: Puppet, start: Start
) -> None:
    footprint = Footprint(puppet.pid)
    command = daemon.cli.command("attach", puppet.pid, "-tevents", "--json", "--timeout=400ms")
    client = Client(start(*command, stderr=subprocess.PIPE))
    client.until("replay_end")
    [worker] = daemon.workers()
    os.kill(worker, signal.SIGSTOP)
    client.process.popen.send_signal(signal.SIGINT)
    assert client.process.wait() == 1 and "did not end the stream" in client.process.read_errors()
    os.kill(worker, signal.SIGCONT)
    footprint.await_same_threads()
