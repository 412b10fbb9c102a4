"""`stacks` on targets that are hostile, out of the ordinary, or held by someone else."""

import itertools
import os
import signal
from pathlib import Path

import pytest

from soak.campaigns import LAST_WORDS, dying_after
from soak.target import KINDS, Target
from support.cli import Cli
from support.footprint import expect_untraced
from support.glibc import Glibc
from support.modes import SOAK
from support.needs import require
from support.process import NO_SUCH_PID, NOBODY, UNPRIVILEGED, Start, ready, wait_until
from support.procfs import thread_status
from support.stacks import (
    INLINED,
    MODES,
    by_name,
    functions,
    reason,
    shapes_program,
    start_shapes,
    without_perf,
)
from support.workspace import Workspace


@pytest.mark.soak
@pytest.mark.parametrize("kind", KINDS)
def test_hostile_targets_are_unharmed(workspace: Workspace, cli: Cli, kind: str) -> None:
    ways = [(cli, ""), (without_perf(workspace, cli), ""), (cli, "--consistent")]
    with Target(workspace, KINDS[kind]) as target:
        target.expect_start()
        for each, options in ways * (50 if SOAK else 1):
            threads = each.json("stacks", target.pid, *options.split())["threads"]
            assert all(thread["frames"] or reason(thread) for thread in threads)
        target.expect_sound()
        assert not target.exceptions()["EINTR"]


@pytest.mark.parametrize("options", ["", "--consistent"])
def test_we_are_killed_at_any_step(workspace: Workspace, options: str) -> None:
    with Target(workspace, KINDS["registers-signals"]) as target:
        target.expect_start()
        for steps in itertools.count(1):
            cli = dying_after(workspace, steps).under(workspace.program("hostile/without_perf"))
            result = cli.run("stacks", target.pid, *options.split())
            target.expect_progress()
            if LAST_WORDS not in result.stderr:
                break
        assert result.returncode == 0 and steps > 3
        target.expect_sound()


def test_a_target_that_is_killed_at_any_step(host: Glibc, start: Start) -> None:
    for steps in itertools.count(1):
        target = start_shapes(start, shapes_program(host), "spin", "inlined")
        cli = dying_after(host.workspace, steps).under(f"DIE_PID={target.pid}")
        result = cli.run("stacks", target.pid, "--consistent")
        assert result.returncode == 0 or "exited" in result.stderr, result.stderr
        if LAST_WORDS not in result.stderr:
            break
        assert target.wait() == -signal.SIGKILL
    assert steps > 3


def test_a_target_under_another_tracer(host: Glibc, start: Start) -> None:
    user = UNPRIVILEGED  # BPF might catch the thread off its CPU.
    cli = Cli(host.workspace.lateattach).as_user(user)
    target = start_shapes(start, shapes_program(host), "spin", "inlined", user=user)
    tracer = start(require("strace"), "-qfo/dev/null", "-p", target.pid)
    wait_until(
        lambda: all(thread_status(target.pid, tid)["TracerPid"] != "0" for tid in target.tids()),
        "it is traced",
    )
    reply = without_perf(host.workspace, cli).json("stacks", target.pid, "--consistent")
    threads = by_name(reply)
    assert "main" in functions(threads["shapes"], "shapes")
    assert str(tracer.pid) in reason(threads["inlined"])
    assert "not all from one instant" in reason(reply)


def test_a_musl_program(workspace: Workspace, cli: Cli, start: Start) -> None:
    program = workspace.program("stacks/shapes", "-pthread", cc="musl-gcc")
    target = start_shapes(start, program, "spin", "inlined")
    thread = by_name(cli.json("stacks", target.pid))["inlined"]
    assert functions(thread, "shapes")[-5:] == INLINED


def test_a_go_program(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("load/waiter.go")))

    def has_a_sleeper() -> bool:
        reply = cli.json("stacks", target.pid)
        threads = reply["threads"]
        names = {frame["function"] for thread in threads for frame in thread["frames"]}
        roots = {frame["function"] for thread in threads for frame in thread["frames"][-1:]}
        return (
            {"runtime.futexsleep", "runtime.notesleep", "runtime.stopm"} <= names
            and roots == {"runtime.goexit.abi0", "runtime.mcall", "runtime.mstart.abi0"}
            and not reply["incomplete"]
        )

    wait_until(has_a_sleeper, "a thread of the runtime sleeps, and each stack is whole")
    assert target.ask("check") == "ok"


def test_a_32_bit_program_is_refused(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("stacks/contention", "-m32", "-pthread")))
    assert "32-bit" in cli.refusal("stacks", target.pid)


def test_processes_that_are_not_ours(root: None, host: Glibc, cli: Cli, start: Start) -> None:
    target = start_shapes(start, shapes_program(host), "pause")
    assert str(target.pid) in cli.as_user(NOBODY).refusal("stacks", target.pid)
    assert str(NO_SUCH_PID) in cli.refusal("stacks", NO_SUCH_PID)


def test_the_targets_text_is_escaped(host: Glibc, cli: Cli, start: Start, tmp_path: Path) -> None:
    program = tmp_path / os.fsdecode(b"a\x1b[2J\n\xff")
    program.write_bytes(shapes_program(host).read_bytes().replace(b"middle\0", b"m\x1b[2J\n\0"))
    program.chmod(0o755)
    target = start_shapes(start, program, "pause", "inlined")
    for output in cli.ok("stacks", target.pid), cli.ok("stacks", target.pid, "--json"):
        assert "\x1b" not in output and "[2J\n" not in output and output.count("[2J") >= 3


def test_a_deadline_that_is_too_short(host: Glibc, cli: Cli, start: Start) -> None:
    target = start_shapes(start, shapes_program(host), "spin", "too_deep", "deep")
    for options in MODES:
        reply = cli.json("stacks", target.pid, "--timeout=1ms", *options)
        # On a busy machine, time runs out before there is any frame to name.
        has_frames = any(thread["frames"] for thread in reply["threads"])
        assert len(reply["threads"]) == 3
        assert ("raise --timeout" if has_frames else "3 of 3 stacks") in reason(reply)
        expect_untraced(target.pid)
