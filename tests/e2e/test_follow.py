"""--follow: tools go through fork and exec, each time with a fresh replay."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, Event, kinds, living, read_events, select
from support.footprint import Footprint
from support.glibc import Glibc
from support.launching import breeder
from support.modes import SOAK
from support.process import NOBODY, Start, ready, wait_until
from support.users import setuid_copy
from support.workspace import Workspace

FOLLOW = ["--follow"]


def lives(events: list[Event], pid: int) -> list[list[Event]]:
    """The process's events, cut after each exec."""
    found: list[list[Event]] = [[]]
    for event in events:
        if event["pid"] == pid:
            found[-1].append(event)
            if event["event"] == "process_exec":
                found.append([])
    return found


def assert_whole_life(life: list[Event], phase: str) -> None:
    """Of a brief child: a replay from that phase, and then live all that it did."""
    assert len(select(living(life), "thread_start")) == 1
    assert select(life, "process_phase", replayed=True)[0]["phase"] == phase
    assert len(select(life, "key_create", replayed=False)) == 1
    assert life[-1]["event"] == "process_exit" and life[-1]["status"] in (5, None)


def test_every_way_to_make_a_child(start: Start, attach: Attach, glibc: Glibc) -> None:
    target = ready(start(breeder(glibc)))
    client = attach(target.pid, "events", options=FOLLOW)
    children = {}
    for way in ("fork", "fork_exec", "vfork_exec", "spawn"):
        children[way], status = map(int, target.ask(way).split())
        assert status == 5
    target.end_input()
    events = client.rest()
    assert not select(events, "lost"), select(events, "log")
    forks = select(events, "process_fork", pid=target.pid)
    assert sorted(event["child"] for event in forks) == sorted(children.values())
    assert_whole_life(lives(events, children.pop("fork"))[0], "main")
    for way, child in children.items():
        before, after = lives(events, child)
        assert before[-1]["exe"] == str(breeder(glibc))
        assert ("replay_end" in kinds(before)) == (way == "fork_exec")
        assert_whole_life(after, "loading")


@pytest.mark.parametrize("way", ["exec", "thread_exec"])
def test_exec(start: Start, attach: Attach, glibc: Glibc, way: str) -> None:
    target = ready(start(breeder(glibc)))
    client = attach(target.pid, "events", options=FOLLOW)
    target.send(way)
    before, after = lives(client.rest(), target.pid)
    living(before)
    assert_whole_life(after, "loading")
    assert target.wait() == 5


def test_exec_past_our_hook_is_joined_late(start: Start, attach: Attach, host: Glibc) -> None:
    target = ready(start(breeder(host)))
    client = attach(target.pid, "events", options=FOLLOW)
    assert target.ask("fexecve") == "ready"
    client.until("process_exec")
    client.until("replay_end")
    child = int(target.ask("fork").split()[0])
    assert client.until("process_exit")["pid"] == child


def test_failed_exec_changes_nothing(
    start: Start, attach: Attach, host: Glibc, user: int | None, cli: Cli
) -> None:
    target = ready(start(*cli.as_user(user).prefix, breeder(host)))
    client = attach(target.pid, "events", options=FOLLOW, user=user)
    assert target.ask("/no/such/file") == "No such file or directory"
    assert target.ask("/etc/passwd") == "Permission denied"
    target.send("exec")
    _, after = lives(client.rest(), target.pid)
    assert_whole_life(after, "loading")


def test_child_that_outlives_its_parent(start: Start, attach: Attach, host: Glibc) -> None:
    target = ready(start(breeder(host)))
    client = attach(target.pid, "events", options=FOLLOW)
    target.send("daemon")
    events = client.rest()
    (fork,) = select(events, "process_fork")
    assert_whole_life(lives(events, fork["child"])[0], "main")


def test_many_children_at_once(start: Start, attach: Attach, host: Glibc) -> None:
    target = ready(start(breeder(host)))
    client = attach(target.pid, "events", options=[*FOLLOW, "--timeout=30s"])
    target.send("crowd")
    target.end_input()
    events = client.rest()
    assert len(select(events, "process_fork")) == 20
    for fork in select(events, "process_fork"):
        assert_whole_life(lives(events, fork["child"])[0], "main")


def test_run_follows_a_script(cli: Cli, host: Glibc, tmp_path: Path) -> None:
    file, script = tmp_path / "events.jsonl", tmp_path / "script"
    script.write_text(f"#!/usr/bin/env sh\necho one | cat\nexec {breeder(host)} ran\n")
    script.chmod(0o755)
    result = cli.run("run", "-t", "events", "--follow", "-o", file, "--", script)
    assert (result.returncode, result.stdout, result.stderr) == (5, "one\n", "")
    events = read_events(file)
    programs = [Path(event["exe"]).name for event in select(events, "process_exec")]
    assert sorted(programs) == sorted([Path("/bin/sh").resolve().name, "cat", "breeds"])
    assert_whole_life(lives(events, events[0]["pid"])[2], "loading")


def test_run_stays_for_what_is_left_until_interrupted(
    cli: Cli, start: Start, tmp_path: Path
) -> None:
    file = tmp_path / "events.jsonl"
    script = "exec 3<&0; cat <&3 & exit 4"
    client = start(*cli.command("run", "-t", "events", "-f", "-o", file, "--", "sh", "-c", script))
    assert client.ask("one") == "one"
    wait_until(lambda: select(read_events(file), "process_exit"), "the command has exited")
    client.popen.send_signal(signal.SIGINT)
    assert client.wait() == 4
    assert client.ask("two") == "two"


def test_program_that_takes_no_tools_runs_and_is_reported(
    cli: Cli, workspace: Workspace, tmp_path: Path
) -> None:
    file, program = tmp_path / "e.jsonl", workspace.program("launch/announces", "-DMAIN", "-static")
    result = cli.run("run", "-t", "events", "-f", "-o", file, "--", "env", program, "x")
    assert result.returncode == 0 and "main announces x" in result.stdout
    assert "inexact" in result.stderr
    assert "statically linked" in select(read_events(file), "log")[0]["message"]


@pytest.mark.parametrize("script", ["exec {} -u", "{} -u; true"])
def test_setuid_program_keeps_its_rights(
    root: None, cli: Cli, workspace: Workspace, script: str
) -> None:
    directory = workspace.scratch()
    program = setuid_copy(workspace, Path("/usr/bin/id"), NOBODY - 1)
    words = "-f", "-o", directory / "e.jsonl", "--", "sh", "-c", script.format(program)
    assert cli.as_user(NOBODY).ok("run", "-t", "events", *words) == f"{NOBODY - 1}\n"
    (log,) = select(read_events(directory / "e.jsonl"), "log")
    assert "is setuid" in log["message"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left(
    start: Start, attach: Attach, host: Glibc, ending: signal.Signals
) -> None:
    target = ready(start(breeder(host)))
    footprint = Footprint(target.pid)
    client = attach(target.pid, "events", options=FOLLOW)
    target.ask("spawn")
    target.send("crowd")
    client.until("process_fork")
    client.process.popen.send_signal(ending)
    assert ending == signal.SIGKILL or client.rest()
    target.read_line()
    footprint.await_same_threads()
    footprint.assert_restored()
    assert target.ask("spawn").endswith(" 5")


@pytest.mark.soak
def test_client_may_be_killed_at_any_moment(start: Start, attach: Attach, host: Glibc) -> None:
    target = ready(start(breeder(host)))
    ways = ["spawn", "fork_exec", "vfork_exec"]
    for trial in range(300 if SOAK else 6):
        client = attach(target.pid, "events", options=FOLLOW)
        target.send(ways[trial % len(ways)])
        time.sleep(random.expovariate(1 / 0.01))
        client.process.close()
        assert target.read_line().endswith(" 5")


def test_suspended_client_holds_the_program_up_once(
    workspace: Workspace, start: Start, host: Glibc
) -> None:
    target = ready(start(breeder(host)))
    words = "-t", "events", "-f", "--timeout=1s", "--json"
    client = start(workspace.lateattach, "attach", target.pid, *words, stderr=subprocess.STDOUT)
    while "replay_end" not in client.read_line():
        continue
    client.popen.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, client.pid, os.WSTOPPED)
    for _ in range(30):
        assert target.ask("spawn").endswith(" 5")
    client.popen.send_signal(signal.SIGCONT)
    while '"lost"' not in (line := client.read_line()):
        continue
    assert '"count":30' in line


def test_one_follower_at_a_time(cli: Cli, start: Start, attach: Attach, host: Glibc) -> None:
    target = ready(start(breeder(host)))
    first = attach(target.pid, "events", options=FOLLOW)
    assert "another client follows" in cli.refusal("attach", target.pid, "-t", "events", "-f")
    assert "--keep" in cli.refusal("attach", target.pid, "-t", "events", "-f", "--keep", status=2)
    first.detach()
    second = attach(target.pid, "events", options=FOLLOW)
    target.ask("spawn")
    second.until("process_exit")


def test_wrappers_start_afresh_in_each_child(start: Start, attach: Attach, glibc: Glibc) -> None:
    target = ready(start(breeder(glibc)))
    client = attach(target.pid, "calls:match=pthread_key_create", options=FOLLOW)
    children = [int(target.ask(way).split()[0]) for way in ("fork", "fork_exec")]
    target.end_input()
    assert sorted(event["pid"] for event in select(client.rest(), "call")) == sorted(children)
