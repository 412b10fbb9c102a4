"""Disturbed registers, blocked calls and stops."""

import ctypes
import errno
import itertools
import json
import os
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from soak.campaigns import LAST_WORDS, dying_after
from soak.target import KINDS, Kind, Target
from soak.trial import Trials, load_command
from support.cli import Cli
from support.events import Attach
from support.loading import expect_sound, marker, waiter
from support.modes import repeats
from support.process import DEADLINE_S, Process, Start, as_user, ready, wait_until
from support.procfs import state, thread_status
from support.seccomp import require_readable_filters
from support.watching import require_breakpoints
from support.workspace import Workspace

STOP_SIGNALS = sum(1 << number - 1 for number in (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTRAP))
READ, POLL, RESTART_SYSCALL, CLOCK_NANOSLEEP = 0, 7, 219, 230
PIPE_SIZE = 65536
SLEEP_MS = 5000
# Long enough that a sleep which began anew cannot pass for one that woke late.
HEAD_START_MS = 2000


def attach_briefly(cli: Cli, pid: int, *options: str) -> str:
    return cli.ok("attach", pid, "--tool", "events", "-d", "1ms", *options)


def test_registers_flags_and_red_zone_are_bit_identical(workspace: Workspace, cli: Cli) -> None:
    with Target(workspace, KINDS["registers"]) as target:
        target.expect_start()
        for _ in range(20):
            attach_briefly(cli, target.pid)
        target.expect_sound()


def test_blocked_calls_keep_their_results_and_durations(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    # Only one thread is borrowed, so each call also has a process to itself.
    calls = ["join", "waitpid", "read", "sleep"]
    program = workspace.program("load/blocked_calls", "-pthread")
    targets = [(ready(start(program, *some)), some) for some in (calls, *([c] for c in calls))]
    time.sleep(HEAD_START_MS / 1000)
    for target, _ in reversed(targets):
        attach_briefly(cli, target.pid)
        attach_briefly(cli, target.pid)
    for target, _ in targets:
        target.send("go")
        target.end_input()
    for target, some in targets:
        durations_ms = dict(target.read_line().split() for _ in some)
        assert sorted(durations_ms) == sorted(some)
        if "sleep" in some:
            assert SLEEP_MS - 1 <= int(durations_ms["sleep"]) < SLEEP_MS + HEAD_START_MS
        assert target.wait() == 0


WAITS = """poll ppoll select epoll_wait epoll_pwait sigsuspend sigtimedwait recv pthread_mutex_lock
sem_wait flock fcntl open sched_yield ppoll_read_only futex_waitv io_getevents io_pgetevents
io_uring_enter futex_wait nanosleep_read_only epoll_pwait2 timerfd signalfd tee
vmsplice ipc_semop ipc_msgrcv ipc_mq_receive""".split()


def await_call(target: Process, number: int) -> None:
    file = Path(f"/proc/{target.pid}/syscall")
    wait_until(lambda: file.read_text().split()[0] == str(number), f"it is in call {number}")


def waiting_in(workspace: Workspace, start: Start, call: str, directory: Path) -> Process:
    target = start(workspace.program("load/one_wait", "-pthread"), call, directory)
    lines = {target.read_line() for _ in range(1 + (call == "futex_requeued"))}
    if lines == {"unavailable"}:
        pytest.skip(f"we may not prepare {call}")
    assert "ready" in lines
    wait_until(lambda: call == "sched_yield" or state(target.pid) in "SZ", "it waits")
    if state(target.pid) == "Z":
        assert target.read_line() == "unavailable"
        pytest.skip(f"the kernel refuses {call}")
    return target


@pytest.mark.parametrize("call", WAITS)
def test_a_lone_thread_is_borrowed_from_its_wait_and_goes_on_waiting(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path, call: str
) -> None:
    target = waiting_in(workspace, start, call, tmp_path)
    cli = cli.within(workspace.program("hostile/without_perf"))
    for mark in range(2):
        cli.ok("load", target.pid, marker(workspace, mark))
        assert target.read_line() == f"loaded {mark}"
    target.end_input()
    assert (target.read_line(), target.wait()) == ("sound", 0)


@pytest.mark.parametrize(
    "call", ["io_getevents_of_two", "io_uring_enter_submitting", "futex_requeued"]
)
def test_a_wait_that_a_stop_would_end_early_is_left_alone(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path, call: str
) -> None:
    target = waiting_in(workspace, start, call, tmp_path)
    refusal = cli.refusal("load", target.pid, marker(workspace), "--timeout", "200ms")
    assert "a stop could cut short" in refusal
    cli.ok("stacks", target.pid, "--consistent")
    target.end_input()
    assert (target.read_line(), target.wait()) == ("sound", 0)


def test_a_read_whose_descriptor_has_been_closed_is_left_alone(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    target = ready(start(workspace.program("load/reads_closed", "-pthread", "-O0")))
    await_call(target, READ)
    assert target.ask("") == "closed"
    cli.ok("stacks", target.pid, "--consistent")
    cli.ok("load", target.pid, marker(workspace))
    target.end_input()
    assert [target.read_line(), target.read_line(), target.wait()] == ["loaded 0", "sound", 0]


@pytest.mark.parametrize("call", ["poll", "nanosleep"])
def test_a_wait_survives_a_filter_that_forbids_restart_syscall(
    workspace: Workspace, cli: Cli, start: Start, shared_tmp: Path, user: int | None, call: str
) -> None:
    """That is how the kernel goes on with these after a stop. Only root can read the filter."""
    shared_tmp.chmod(0o777)
    sandbox = workspace.program("inspect/without_call"), RESTART_SYSCALL, errno.EPERM
    program = workspace.program("load/one_wait", "-pthread", "-O0")
    target = ready(start(*as_user(user), *sandbox, program, call, shared_tmp))
    await_call(target, POLL if call == "poll" else CLOCK_NANOSLEEP)
    cli = cli.as_user(user)
    assert not cli.json("stacks", target.pid)["hold_ns"]
    cli.ok("stacks", target.pid, "--consistent")
    cli.ok("load", target.pid, marker(workspace), "--assume-seccomp-ok")
    target.end_input()
    assert [target.read_line(), target.read_line(), target.wait()] == ["loaded 0", "sound", 0]


@pytest.mark.parametrize("shared", [False, True], ids=["read", "shared"])
def test_a_wait_keeps_its_deadline_under_a_filter_that_allows_it(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path, shared: bool
) -> None:
    require_readable_filters()
    sandbox = workspace.program("hostile/without_perf")
    target = ready(start(sandbox, workspace.program("load/one_wait", "-pthread"), "poll", tmp_path))
    await_call(target, POLL)
    (cli.within(sandbox) if shared else cli).ok("load", target.pid, marker(workspace))
    await_call(target, RESTART_SYSCALL)


@pytest.mark.parametrize("call, stopped", [("ppoll", True), ("ppoll_read_only", False)])
def test_stacks_stops_no_wait_whose_timeout_would_begin_again(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path, call: str, stopped: bool
) -> None:
    """Without optimisation, its frames need a register that /proc does not show."""
    target = ready(start(workspace.program("load/one_wait", "-pthread", "-O0"), call, tmp_path))
    wait_until(lambda: state(target.pid) == "S", "it waits")
    assert bool(cli.json("stacks", target.pid)["hold_ns"]) == stopped
    target.end_input()
    assert (target.read_line(), target.wait()) == ("sound", 0)


def test_a_thread_that_is_always_in_a_large_write_is_met_between_two(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    require_breakpoints(workspace)
    program = workspace.program("load/never_safe", "-pthread", "-Wl,-z,now")
    target = ready(start(program, "writes", stderr=subprocess.PIPE))
    assert target.popen.stderr
    wait_until(lambda: state(target.pid) == "S", "it is in its write")
    client = start(*cli.command("load", target.pid, marker(workspace), "--timeout", "20s"))
    while client.popen.poll() is None:
        if thread_status(target.pid, target.pid)["TracerPid"] != "0":
            target.popen.stderr.read(PIPE_SIZE)
            with suppress(subprocess.TimeoutExpired):
                client.wait(0.2)
    assert (client.wait(), target.read_line()) == (0, "loaded 0")
    assert target.popen.poll() is None


@pytest.mark.parametrize("kernel", ["new", "old"])
def test_a_restartable_sequence_is_aborted(workspace: Workspace, kernel: str) -> None:
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "__rseq_size") or not ctypes.c_uint.in_dll(libc, "__rseq_size").value:
        pytest.skip("this glibc registers no restartable sequences")
    cli = Cli(workspace.lateattach)
    if kernel == "old":
        cli = cli.under(workspace.program("hostile/odd_kernel"), "no_rseq_request")
    with Trials(workspace, Kind("rseq", "rseq_loop")) as trials:
        for number in range(8):
            trials.attempt(load_command(cli), revisit=number % 4 == 3)
    assert (trials.outcome.harmed, trials.outcome.refused) == ([], [])


def test_1000_attaches_leave_no_thread_stopped_or_traced(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    program = workspace.program("load/blocked_calls", "-pthread")
    target = ready(start(program, "join", "waitpid", "read", "join"))
    wait_until(lambda: len(target.tids()) == 6, "all its threads are there")
    threads = target.tids()
    for _ in range(repeats(1000)):
        attach_briefly(cli, target.pid)
        assert target.tids() == threads
        for tid in threads:
            status = thread_status(target.pid, tid)
            assert status["State"][0] in "RS" and status["TracerPid"] == "0"
            assert not (int(status["SigPnd"], 16) | int(status["ShdPnd"], 16)) & STOP_SIGNALS
    target.send("go")
    target.end_input()
    assert target.wait() == 0


@pytest.mark.parametrize("stop", [signal.SIGTSTP, signal.SIGSTOP], ids=["TSTP", "STOP"])
def test_a_suspended_target_is_refused_and_stays_suspended(
    workspace: Workspace, cli: Cli, start: Start, stop: int
) -> None:
    def become_a_job() -> None:
        os.setpgrp()  # An orphaned process group ignores SIGTSTP.
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)

    target = ready(start(waiter(workspace), preexec_fn=become_a_job))
    target.popen.send_signal(stop)
    wait_until(lambda: state(target.pid) == "T", "it has stopped")
    assert "kill -CONT" in cli.refusal("attach", target.pid, "--tool", "events")
    assert "kill -CONT" in cli.refusal("load", target.pid, marker(workspace))
    assert state(target.pid) == "T"
    target.popen.send_signal(signal.SIGCONT)
    expect_sound(target)
    attach_briefly(cli, target.pid)


def load_while_signalled(
    workspace: Workspace, target: Process, steps: int, number: int
) -> "subprocess.CompletedProcess[str]":
    """The target gets the signal after that many of our ptrace calls and writes."""
    cli = dying_after(workspace, steps, number).under(f"DIE_PID={target.pid}")
    result = cli.run("load", target.pid, marker(workspace), "--timeout", "100ms")
    complaints = [line for line in result.stderr.splitlines() if line != LAST_WORDS]
    assert result.returncode in (0, 1) and len(complaints) == result.returncode, result.stderr
    return result


def test_a_target_that_is_killed_at_any_stage_of_a_load(workspace: Workspace) -> None:
    for steps in itertools.count(1):
        with ready(Process([waiter(workspace)])) as target:
            result = load_while_signalled(workspace, target, steps, signal.SIGKILL)
            if LAST_WORDS not in result.stderr:
                break
            assert target.wait() == -signal.SIGKILL
            if result.returncode:
                assert "exited" in result.stderr
            else:
                assert target.read_line() == "loaded 0"
    assert steps >= 10


def test_a_target_that_is_suspended_in_the_middle_of_a_load_stays_suspended(
    workspace: Workspace, start: Start
) -> None:
    targets = []
    for steps in itertools.count(1, step=9):
        target = ready(start(waiter(workspace)))
        result = load_while_signalled(workspace, target, steps, signal.SIGSTOP)
        if LAST_WORDS not in result.stderr:
            break
        assert result.returncode == 0 or "kill -CONT" in result.stderr, steps
        wait_until(lambda: {state(tid) for tid in target.tids()} == {"T"}, "it has stopped")
        target.popen.send_signal(signal.SIGCONT)
        targets.append(target)
    assert len(targets) >= 3
    for target in targets:
        wait_until(lambda: len(target.tids()) == 1, "our thread has left")
        answer = target.ask("check")
        assert (target.read_line() if answer == "loaded 0" else answer) == "ok"


@pytest.mark.parametrize("main_thread", ["stays", "leaves"])
def test_threads_that_each_start_a_successor_and_exit(
    workspace: Workspace, cli: Cli, start: Start, main_thread: str
) -> None:
    target = ready(start(workspace.program("load/thread_relay", "-pthread"), main_thread))
    command = cli.command("attach", target.pid, "--tool", "events", "--json")
    for _ in range(20):
        client = start(*command, stderr=subprocess.DEVNULL)
        alive: set[int] = set()
        exits = 0
        while exits < 10:
            event = json.loads(client.read_line())
            if event["event"] == "thread_start":
                assert event["tid"] not in alive
                alive.add(event["tid"])
            elif event["event"] == "thread_exit":
                alive.remove(event["tid"])
                exits += 1
        client.popen.send_signal(signal.SIGINT)
        client.popen.communicate(timeout=DEADLINE_S)
        assert client.wait() == 0
    target.end_input()
    assert (target.read_line(), target.wait()) == ("sound", 0)


def test_a_crash_while_attached_is_reported_and_reaches_the_parent(
    workspace: Workspace, cli: Cli, start: Start, attach: Attach
) -> None:
    def forgo_core_dump() -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    target = ready(start(waiter(workspace), preexec_fn=forgo_core_dump))
    client = attach(target.pid, "events")
    target.send("crash")
    event = client.until("process_exit")
    assert (event["signal"], target.wait()) == (signal.SIGSEGV, -signal.SIGSEGV)
    client.rest()
    attach_briefly(cli, ready(start(waiter(workspace))).pid)
