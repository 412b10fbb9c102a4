"""What a target may do while tools run in it: fork, exec, exit, crash, and tidy up."""

import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from soak.target import KINDS, Target
from support.cli import Cli
from support.events import Attach, kinds, living, select
from support.footprint import Footprint
from support.glibc import Glibc
from support.modes import SOAK
from support.process import NOBODY, Start, as_user, ready, wait_until
from support.procfs import descriptors, mappings, state
from support.puppet import EXERCISE, Puppet, plugin, running_tools, tool
from support.watching import Watcher
from support.workspace import Workspace

pytestmark = pytest.mark.matrix


@pytest.mark.parametrize("how", ["fork", "fork raw"])
def test_a_child_runs_on_unseen_and_can_be_attached_afresh(
    glibc: Glibc, cli: Cli, start: Start, attach: Attach, how: str
) -> None:
    puppet = Puppet(start, glibc)
    client = attach(puppet.pid, "events")
    child = int(puppet.ask(how))
    puppet.exercise()
    assert not [mapping for mapping in mappings(child) if "channel" in mapping.path]
    assert running_tools(cli, child) == []

    own = attach(child, "events")
    puppet.exercise()
    assert [event["tid"] for event in select(living(own.detach()), "thread_start")] == [child]
    assert kinds(own.live()) == EXERCISE
    assert puppet.ask("exit 7") == str(7 << 8)

    puppet.exercise()
    living(client.detach())
    assert kinds(client.live()) == ["process_fork"] * (how == "fork") + EXERCISE


def test_a_child_does_not_finish_its_parents_tools(
    workspace: Workspace, puppet: Puppet, attach: Attach
) -> None:
    client = attach(puppet.pid, tool(workspace, "greets"))
    puppet.ask("fork")
    assert puppet.ask("exit 0") == "0"
    assert kinds(client.detach()) == ["record", "replay_end", "log"]


def test_exec_ends_the_attachment(cli: Cli, puppet: Puppet, attach: Attach) -> None:
    client = attach(puppet.pid, "events")
    puppet.key()
    assert puppet.ask(f"exec {puppet.program}") == "ready"
    assert client.rest()[-1]["exe"] == str(puppet.program)
    assert kinds(client.live()) == ["key_create", "process_exec"]
    assert sorted(descriptors(puppet.pid)) == ["0", "1", "2"]
    assert running_tools(cli, puppet.pid) == []
    puppet.expect_attachable(attach)


def test_exit_finishes_the_tools_and_is_reported(
    glibc: Glibc, start: Start, attach: Attach
) -> None:
    puppet = Puppet(start, glibc)
    client = attach(puppet.pid, glibc.library("tools/greets"))
    puppet.process.send("exit 3")
    *_, goodbye, end = client.rest()
    assert goodbye["message"] == "goodbye"
    assert select([end], "process_exit", status=3, signal=None)
    assert puppet.process.wait() == 3


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_a_sudden_death_is_reported_after_the_last_event(
    puppet: Puppet, attach: Attach, number: int
) -> None:
    client = attach(puppet.pid, "events:only=key")
    puppet.key()
    if number == signal.SIGSEGV:
        puppet.process.send("crash")
    else:
        os.kill(puppet.pid, number)
    assert select(client.rest()[-1:], "process_exit", status=None, signal=number)
    assert kinds(client.live()) == ["key_create", "process_exit"]
    assert puppet.process.wait() == -number


@pytest.mark.parametrize("command", ["exit 0", "crash", "crash privately"])
def test_an_exit_status_is_true_or_unknown(
    host: Glibc, start: Start, attach: Attach, user: int | None, command: str
) -> None:
    puppet = Puppet(start, host, *as_user(user))
    client = attach(puppet.pid, "events", user=user)
    puppet.process.send(command)
    end = client.rest()[-1]
    truth = (0, None) if command == "exit 0" else (None, signal.SIGSEGV)
    unknown = (None, None) if command == "crash privately" else truth
    assert (end["status"], end["signal"]) in (truth, unknown)


@pytest.mark.parametrize("successors", [0, 2])
def test_our_thread_does_not_keep_the_process_alive(
    glibc: Glibc, cli: Cli, start: Start, successors: int
) -> None:
    puppet = Puppet(start, glibc)
    cli.ok("attach", puppet.pid, "--tool", "events", "--keep")
    for _ in range(successors):
        assert puppet.ask("leave successor") == "ready"
    puppet.process.send("leave")
    assert puppet.process.wait() == 0


def test_the_last_thread_leaves_while_we_come_in(
    workspace: Workspace, host: Glibc, cli: Cli, start: Start, tmp_path: Path
) -> None:
    os.mkfifo(gate := tmp_path / "gate")
    puppet = Puppet(start, host, "env", f"GATE={gate}")
    assert puppet.ask("leave successor") == "ready"
    wait_until(lambda: state(puppet.pid) == "Z", "the main thread has left")
    slow = tool(workspace, "loads_slowly")
    client = start(*cli.command("attach", puppet.pid, "--tool", slow, "--keep"))
    assert puppet.process.read_line() == "loading"
    puppet.process.send("leave")
    wait_until(lambda: len(puppet.process.tids()) == 2, "only our thread runs")
    gate.write_bytes(b"")
    assert (puppet.process.wait(), client.wait()) == (0, 1)


@pytest.mark.soak
@pytest.mark.parametrize("command", ["exit 0", "leave"])
def test_the_target_ends_at_any_moment_of_an_attach(
    glibc: Glibc, cli: Cli, start: Start, command: str
) -> None:
    model = Puppet(start, glibc)
    began = time.monotonic()
    cli.ok("attach", model.pid, "--tool", "events", "--keep")
    span_s = time.monotonic() - began
    for _ in range(100 if SOAK else 4):
        puppet = Puppet(start, glibc)
        words = cli.command("attach", puppet.pid, "--tool", "events")
        with start(*words, stderr=subprocess.PIPE) as client, puppet.process:
            time.sleep(random.uniform(0, span_s))
            puppet.process.send(command)
            assert puppet.process.wait() == 0
            client.wait()
            assert re.search("exited|exiting|no process", client.read_errors())


def test_the_main_thread_may_leave_before_or_after_we_come(
    glibc: Glibc, start: Start, attach: Attach
) -> None:
    puppet = Puppet(start, glibc)
    client = attach(puppet.pid, "events:only=thread")
    assert puppet.ask("leave successor") == "ready"
    client.until("thread_exit", tid=puppet.pid, role="main")
    [successor] = living(client.detach())

    client = attach(puppet.pid, "events:only=thread")
    assert [event["tid"] for event in living(client.events)] == [successor["tid"]]
    puppet.process.send("leave")
    assert select(client.rest()[-1:], "process_exit", status=0)


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["dlopen-signals", "fork", "jemalloc", "pthread_create"])
def test_hostile_targets_run_through_the_hooks_unharmed(
    workspace: Workspace, attach: Attach, kind: str
) -> None:
    for _ in range(25 if SOAK else 1):
        with Target(workspace, KINDS[kind]) as target:
            target.expect_start()
            for _ in range(4 if SOAK else 2):
                client = attach(target.pid, "events", options=["--exact"])
                target.expect_progress()
                living(client.detach())
                client.process.close()
            target.expect_sound()


def test_the_target_closes_every_descriptor(cli: Cli, puppet: Puppet, attach: Attach) -> None:
    client = attach(puppet.pid, "events")
    puppet.do("close_all")
    own = descriptors(puppet.pid)
    puppet.exercise()
    puppet.expect_attachable(attach)
    assert cli.json("detach", puppet.pid)["detached"] == 1
    client.rest()
    assert kinds(client.live()) == EXERCISE * 2
    assert descriptors(puppet.pid) == own


def test_the_target_drops_its_privileges(root: None, puppet: Puppet, attach: Attach) -> None:
    footprint = Footprint(puppet.pid)
    client = attach(puppet.pid, "events")
    puppet.do(f"become {NOBODY}")
    for tid in puppet.process.tids():
        assert f"Uid:\t{NOBODY}\t" in Path(f"/proc/{puppet.pid}/task/{tid}/status").read_text()
    puppet.exercise()
    client.detach()
    assert kinds(client.live()) == EXERCISE
    footprint.assert_restored()
    puppet.expect_attachable(attach)


def test_a_program_with_its_own_copy_of_r_debug(
    start: Start, attach: Attach, watch: Watcher, glibc: Glibc
) -> None:
    target = ready(start(glibc.program("attach/names_r_debug", "-fno-pie", "-no-pie", "-ldl")))
    clients = watch(target.pid), attach(target.pid, "events")
    assert target.ask(str(plugin(glibc))) == "ok"
    for client in clients:
        client.until("library_load", path=str(plugin(glibc)))
        client.detach()
