"""Keeping tools in, detaching, and attaching again."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.debugger import gdb_command
from support.events import Attach, Client, kinds, living, select
from support.footprint import Footprint, untouched
from support.modes import SOAK
from support.process import Start, ready, wait_until
from support.procfs import mappings
from support.puppet import EXERCISE, Puppet, running_tools, tool
from support.workspace import Workspace

# Each key makes two events, and the channel has room for 65,536 at most.
FLOOD_KEYS = 40000


def test_kept_tools_hold_a_backlog_that_a_later_attach_reads_on(
    cli: Cli, puppet: Puppet, attach: Attach
) -> None:
    footprint = Footprint(puppet.pid)
    assert cli.json("attach", puppet.pid, "--tool", "events", "--keep")["kept"]
    assert cli.json("inspect", puppet.pid)["tools"] == [{"name": "events", "kept": True}]
    puppet.exercise()

    first = attach(puppet.pid)
    first.until("thread_exit")
    assert "another client" in cli.refusal("attach", puppet.pid)
    living(attach(puppet.pid, "events").detach())
    first.detach()
    puppet.exercise()
    second = attach(puppet.pid, until="thread_exit")
    assert cli.json("detach", puppet.pid)["detached"] == 1
    footprint.assert_restored()

    events = first.events + second.rest()
    living(events)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert kinds(first.live() + second.events) == EXERCISE * 2
    puppet.expect_attachable(attach)


def test_a_tool_is_detached_by_the_words_that_attached_it(cli: Cli, puppet: Puppet) -> None:
    for words in "events:only=thread", "./events.so":
        cli.ok("attach", puppet.pid, "--tool", "events:only=thread", "--keep")
        assert "no tool called ./other.so" in cli.refusal("detach", puppet.pid, "./other.so")
        assert cli.json("detach", puppet.pid, words)["detached"] == 1


def test_keep_with_a_duration_streams_first(cli: Cli, puppet: Puppet) -> None:
    for options in "--tool events --keep", "":
        result = cli.run("attach", puppet.pid, *options.split(), "-d", "1ms")
        assert result.returncode == 0 and "the tools stay" in result.stderr
        assert ("replay_end" in result.stdout) == bool(options)
        assert running_tools(cli, puppet.pid) == ["events"]


def test_with_no_tool_there_is_nothing_to_detach_or_read(cli: Cli, puppet: Puppet) -> None:
    with untouched(puppet.process):
        assert "no tool" in cli.refusal("detach", puppet.pid)
        assert "--tool" in cli.run("attach", puppet.pid).stderr


def test_a_full_channel_drops_and_counts(cli: Cli, puppet: Puppet, attach: Attach) -> None:
    cli.ok("attach", puppet.pid, "--tool", "events:only=key", "--keep")
    puppet.do(f"flood {FLOOD_KEYS}")
    client = attach(puppet.pid, stderr=subprocess.PIPE)
    lost = client.until("lost")["count"]
    assert len(client.live()) - 1 + lost == 2 * FLOOD_KEYS
    key = puppet.key()
    assert client.read()["key"] == key
    client.detach()
    assert f"{lost} lost, so the results are inexact" in client.process.read_errors()


def test_a_stalled_client_does_not_block_the_target(puppet: Puppet, attach: Attach) -> None:
    client = attach(puppet.pid, "events:only=key")
    puppet.do(f"flood {FLOOD_KEYS}")
    client.detach()
    losses = select(client.live(), "lost")
    assert losses
    assert len(client.live()) + sum(loss["count"] - 1 for loss in losses) == 2 * FLOOD_KEYS


def test_exact_mode_waits_for_the_client(puppet: Puppet, attach: Attach) -> None:
    client = attach(puppet.pid, "events:only=key", options=["--exact"])
    puppet.process.send(f"flood {FLOOD_KEYS}")
    assert kinds(client.read() for _ in range(2 * FLOOD_KEYS)) == [
        *("key_create", "key_delete")
    ] * FLOOD_KEYS


@pytest.mark.matrix
def test_a_killed_client_is_detached_and_what_stays_does_not_grow(
    puppet: Puppet, attach: Attach
) -> None:
    puppet.exercise()
    footprint, sizes = Footprint(puppet.pid), []
    for _ in range(6):
        client = attach(puppet.pid, "events")
        puppet.process.send("flood 2000")
        client.until("key_delete")
        client.process.close()
        assert puppet.process.read_line() == "ok"
        footprint.await_same_threads()
        footprint.assert_restored()
        sizes.append(sum(mapping.end - mapping.start for mapping in mappings(puppet.pid)))
    assert len(set(sizes)) == 1
    puppet.process.end_input()
    assert (puppet.process.wait(), puppet.process.read_errors()) == (0, "")


@pytest.mark.soak
def test_a_sampling_tool_leaves_no_late_signal(
    workspace: Workspace, puppet: Puppet, attach: Attach
) -> None:
    puppet.do("tick")
    footprint = Footprint(puppet.pid)
    for _ in range(500 if SOAK else 20):
        client = attach(puppet.pid, tool(workspace, "samples"))
        client.until("record", name="sample")
        client.detach()
        client.process.close()
        puppet.do("tick")
    footprint.assert_restored()


def test_clients_that_come_at_once_and_a_copy_share_one_agent(
    workspace: Workspace, cli: Cli, puppet: Puppet, start: Start, attach: Attach, tmp_path: Path
) -> None:
    footprint = Footprint(puppet.pid)
    clients = [attach(puppet.pid, "events", until=None) for _ in range(4)]
    for client in clients:
        client.until("replay_end")
    copy = Cli(shutil.copytree(workspace.prefix, tmp_path / "copy") / "bin" / "lateattach")
    clients.append(Client(start(*copy.command("attach", puppet.pid, "-t", "events", "--json"))))
    clients[-1].until("replay_end")

    assert len(puppet.process.tids()) == 2
    assert len([m for m in mappings(puppet.pid) if "-agent" in m.path and "x" in m.rights]) == 1
    puppet.exercise()
    for client in clients:
        living(client.detach())
        assert kinds(client.live()) == EXERCISE
    footprint.assert_restored()


def test_a_missing_output_directory_is_found_first(
    cli: Cli, puppet: Puppet, tmp_path: Path
) -> None:
    with untouched(puppet.process):
        message = cli.refusal("attach", puppet.pid, "-t", "events", "-o", tmp_path / "no/a.jsonl")
    assert "No such file" in message


def test_an_output_that_fills_up_ends_the_attachment(
    root: None, cli: Cli, puppet: Puppet, start: Start, attach: Attach, tmp_path: Path
) -> None:
    footprint = Footprint(puppet.pid)
    mount = 'mount -t tmpfs -o size=16k none "$0" && exec "$@"'
    cramped = cli.under("unshare", "-m", "sh", "-c", mount, tmp_path)
    command = cramped.command("attach", puppet.pid, "-t", "events", "-o", tmp_path / "a.jsonl")
    client = start(*command, stderr=subprocess.PIPE)
    wait_until(lambda: puppet.ask("flood 100") and client.popen.poll(), "the client has failed")
    assert client.wait() == 1 and "No space left" in client.read_errors()
    footprint.assert_restored()
    puppet.expect_attachable(attach)


@pytest.mark.matrix
@pytest.mark.parametrize("gdb_leaves", ["first", "last"])
def test_gdb_comes_and_goes(
    cli: Cli, puppet: Puppet, start: Start, attach: Attach, gdb_leaves: str
) -> None:
    client = attach(puppet.pid, "events")
    gdb = start(*gdb_command("-readnever"))
    # gdb knows that this signal is glibc's own only if it has a libthread_db for that glibc.
    gdb.send("handle SIG33 nostop noprint pass")
    gdb.send(f"attach {puppet.pid}\ncontinue &\necho running\\n")
    while not gdb.read_line().endswith("running"):
        continue
    puppet.exercise()
    if gdb_leaves == "last":
        assert cli.json("detach", puppet.pid)["detached"] == 1
        puppet.exercise()
    gdb.send("quit")
    assert gdb.wait() == 0
    puppet.exercise()
    living(client.detach() if gdb_leaves == "first" else client.rest())
    assert kinds(client.live()) == EXERCISE * (2 if gdb_leaves == "first" else 1)
    puppet.expect_attachable(attach)


def test_a_neighbour_on_the_same_loader_is_left_alone(
    puppet: Puppet, start: Start, attach: Attach
) -> None:
    neighbour = ready(start(puppet.program))
    footprint = Footprint(neighbour.pid)
    client = attach(puppet.pid, "events")
    assert neighbour.ask(f"load {puppet.plugin}") != "failed"
    footprint.assert_restored()
    client.detach()
    assert client.live() == []


def test_an_idle_agent_goes_to_sleep_for_good(cli: Cli, puppet: Puppet) -> None:
    cli.ok("attach", puppet.pid, "--tool", "events", "--keep")
    [tid] = puppet.process.tids() - {puppet.pid}
    call = Path(f"/proc/{puppet.pid}/task/{tid}/syscall")
    ppoll_without_timeout = ["271", "0x0", "0x0", "0x0"]
    wait_until(lambda: call.read_text().split()[:4] == ppoll_without_timeout, "it sleeps")
    assert running_tools(cli, puppet.pid) == ["events"]
