"""latt_on_each_thread(): a tool's callback, exactly once on every thread."""

import json
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from soak import campaigns
from soak.target import KINDS, Target
from soak.trial import run
from support.cli import Cli
from support.events import Attach, Event, records, select
from support.footprint import Footprint
from support.glibc import Glibc
from support.modes import SOAK
from support.process import OWN_PIDS, Argument, Process, Start, ready, wait_until
from support.procfs import first_child, tids_of
from support.puppet import Puppet
from support.workspace import Workspace

WAITS = "reads", "waits", "polls", "sleeps"
SOON = ["--timeout", "1s"]


def tool(glibc: Glibc, name: str = "each.so") -> Path:
    return glibc.library("tools/on_each_thread", "-pthread", "-lm", f"-Wl,-h,{name}", name=name)


def task(pid: int, tid: int, file: str) -> str:
    return Path(f"/proc/{pid}/task/{tid}/{file}").read_text().strip()


def waiters(start: Start, glibc: Glibc, *kinds: str) -> Process:
    """Each of its threads has got as far as its wait."""
    unwinding = ["-fexceptions"] if "cancelled" in kinds else []
    program = glibc.program("each_thread/waiters", "-pthread", "-lm", *unwinding)
    process = ready(start(program, *kinds))

    def is_waiting(tid: int) -> bool:
        name, call = task(process.pid, tid, "comm"), task(process.pid, tid, "syscall")
        return name == "spins" or call.split()[0] not in ("running", "-1")

    wait_until(lambda: all(map(is_waiting, process.tids())), "its threads wait")
    return process


def reached(events: list[Event], **where: object) -> list[int]:
    found = select(events, "record", name="reached", **where)
    return sorted(event["fields"]["tid"] for event in found)


def missed(events: list[Event]) -> dict[int, str]:
    """The client and the tool are both told."""
    reports = select(events, "thread_missed")
    assert [each["tid"] for each in reports] == [each["tid"] for each in records(events, "told")]
    return {each["tid"]: each["reason"] for each in reports}


def expect_sound(process: Process) -> None:
    assert process.ask("") == "sound"
    assert process.wait() == 0


@pytest.mark.matrix
def test_threads_are_reached_whatever_they_wait_in(
    start: Start, attach: Attach, host: Glibc
) -> None:
    process = waiters(start, host, "spins", *WAITS * 3)
    tids, footprint = sorted(process.tids()), Footprint(process.pid)
    for _ in range(2):
        events = attach(process.pid, tool(host), tool(host, "other.so")).detach()
        assert reached(events, tool="each") == reached(events, tool="other") == tids
        assert all(fields["replayed"] for fields in records(events, "reached"))
        assert not missed(events)
    footprint.assert_restored()
    expect_sound(process)


def test_later_threads_get_it_as_they_start(start: Start, attach: Attach, glibc: Glibc) -> None:
    puppet = Puppet(start, glibc)
    old = puppet.start()
    client = attach(puppet.pid, tool(glibc))
    new = puppet.start()
    for thread in old, new:
        puppet.do(f"join {thread.handle}")
    found = [(each["tid"], each["replayed"]) for each in records(client.detach(), "reached")]
    assert sorted(found) == sorted([(puppet.pid, 1), (old.tid, 1), (new.tid, 0)])


def test_under_run_the_first_thread_gets_it_before_main(
    cli: Cli, host: Glibc, tmp_path: Path
) -> None:
    words: list[Argument] = ["-t", f"{tool(host)}:speaks", "-o", tmp_path / "events.jsonl"]
    assert cli.ok("run", *words, "--", "/bin/echo", "main").split() == ["reached", "main"]


def test_ids_are_the_callers(namespaces: None, start: Start, attach: Attach, host: Glibc) -> None:
    program = host.program("each_thread/waiters", "-pthread", "-lm")
    outer = ready(start(*OWN_PIDS, program, "reads"))
    pid = first_child(outer.pid)
    events = attach(pid, f"{tool(host)}:faults").detach()
    tids = tids_of(pid)
    assert {each["tid"] for each in select(events, "thread_missed")} == tids
    expect_sound(outer)


def test_a_thread_that_cannot_be_reached_is_reported(
    start: Start, attach: Attach, host: Glibc
) -> None:
    process = waiters(start, host, "clones", *["writes"] * 30)
    wait_until(lambda: len(process.tids()) == 33, "the raw thread is there")
    tids = process.tids()
    writers = [tid for tid in tids if task(process.pid, tid, "comm") == "writes"]
    events = attach(process.pid, tool(host), options=SOON).detach()
    reasons = missed(events)
    assert all("a stop could cut short" in reasons.pop(tid) for tid in writers)
    assert list(reasons.values()) == ["glibc did not make it"]
    assert sorted([*writers, *reasons, *reached(events)]) == sorted(tids)
    expect_sound(process)


@pytest.mark.parametrize("fault", ["faults", "deadlocks"])
def test_a_callback_that_cannot_end_is_cut_short(
    start: Start, attach: Attach, host: Glibc, fault: str
) -> None:
    process = waiters(start, host, *WAITS)
    tids = sorted(process.tids())
    events = attach(process.pid, f"{tool(host)}:{fault}", tool(host, "other.so")).detach()
    assert sorted(missed(events)) == reached(events, tool="other") == tids
    assert all("cut short" in reason for reason in missed(events).values())
    expect_sound(process)


def test_a_callback_that_sleeps_does_not_end_the_threads_own_sleep(
    start: Start, attach: Attach, host: Glibc
) -> None:
    process = waiters(start, host, *WAITS)
    events = attach(process.pid, f"{tool(host)}:sleeps").detach()
    assert reached(events) == sorted(process.tids())
    expect_sound(process)


def test_a_thread_that_is_cancelled_meanwhile_unwinds_as_usual(
    start: Start, attach: Attach, host: Glibc
) -> None:
    process = waiters(start, host, "cancelled")
    tids = sorted(process.tids())
    client = attach(process.pid, f"{tool(host)}:cancels")
    wait_until(lambda: not set(tids) <= set(process.tids()), "the thread has ended")
    assert reached(client.detach()) == tids
    expect_sound(process)


def test_kept_tools_hear_of_threads_that_a_killed_client_left(
    start: Start, attach: Attach, cli: Cli, host: Glibc, workspace: Workspace
) -> None:
    process = waiters(start, host, "writes")
    words: list[Argument] = ["--keep", *SOON, "--tool", f"{tool(host)}:speaks"]
    with Process(Cli(workspace.lateattach).command("attach", process.pid, *words)):
        assert process.read_line() == "reached"
    client = attach(process.pid)
    assert task(process.pid, client.until("thread_missed")["tid"], "comm") == "writes"
    client.detach()
    cli.ok("detach", process.pid)
    expect_sound(process)


def expect_each_once(events: list[Event]) -> None:
    """A thread that starts as the tool stops may have had its thread_start alone."""
    had = Counter(fields["id"] for fields in records(events, "reached"))
    had.update(each["id"] for each in select(events, "thread_missed"))
    started = {each["id"] for each in select(events, "thread_start")}
    owed = select(events, "thread_start", replayed=True) + select(events, "thread_exit")
    assert set(had.values()) == {1}
    assert {each["id"] for each in owed} <= set(had)
    # One that is born after the tool has stopped is missed with no thread_start.
    unborn = select(events, "thread_missed", reason="the tool was finished first")
    assert set(had) <= started | {each["id"] for each in unborn}


@pytest.mark.soak
@pytest.mark.parametrize("kind", KINDS)
def test_hostile_threads_get_it_once_and_survive(
    workspace: Workspace, cli: Cli, host: Glibc, kind: str
) -> None:
    with Target(workspace, KINDS[kind]) as target:
        target.expect_start()
        for _ in range(50 if SOAK else 1):
            words: list[Argument] = ["--tool", tool(host), "-d", "5ms", "--exact", "--json"]
            output = subprocess.check_output(cli.command("attach", target.pid, *words))
            events = [json.loads(line) for line in output.splitlines()]
            expect_each_once(events)
            # One that is being made just as the hooks go in, or the tool ends, is out of reach.
            assert kind == "pthread_create" or not missed(events)
            assert set(missed(events).values()) <= {
                "it was found too late, or no client was left to try",
                "the tool was finished first",
            }
        target.expect_sound()
        assert not target.exceptions()["EINTR"]


@pytest.mark.soak
@pytest.mark.parametrize("kind", KINDS if SOAK else ["registers-signals"])
def test_being_killed_after_any_one_step_does_no_harm(
    workspace: Workspace, host: Glibc, kind: str
) -> None:
    """A kept tool is in already, so the only thread that is borrowed is for the callback.

    Outside the soak, only every third step is tried.
    """
    cli = Cli(workspace.lateattach)
    with Target(workspace, KINDS[kind]) as target:
        target.expect_start()
        cli.ok("attach", target.pid, "--keep", "--tool", "events:only=namespace")
        steps = kills = 0
        while steps - kills < campaigns.COMPLETE_RUNS:
            steps += 1
            dying = campaigns.dying_after(workspace, steps * (1 if SOAK else 3))
            result = run(dying.command("attach", target.pid, "--tool", tool(host), "-d", "1ms"))
            assert result.status in (0, -signal.SIGKILL), result.message
            kills += result.killed
            target.expect_progress()
            run(cli.command("detach", target.pid, "each"))  # It may have gone by itself.
        assert kills >= 5
        cli.ok("detach", target.pid)
        target.expect_sound()
