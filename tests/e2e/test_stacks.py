"""Frames, by each way of getting at a thread, from sound stacks and from damaged ones."""

import os
import resource
import signal
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.footprint import expect_untraced
from support.glibc import Glibc
from support.modes import SOAK
from support.process import Start, as_user, at_rest, await_rest, ready, wait_until
from support.procfs import state
from support.stacks import (
    INLINED,
    MODES,
    by_name,
    frames_in,
    functions,
    reason,
    shapes_program,
    start_shapes,
    without_perf,
)
from support.workspace import Workspace, line_of

SOUND = {
    "inlined": INLINED,
    "deep": ["rest", *["descend"] * 1000, "begin"],
    "signalled": ["rest", "handler", "faults", "signalled", "begin"],
    "on_own_stack": ["rest", "handler", "faults", "on_own_stack", "begin"],
}
# The frames that can be had, and why no more.
DAMAGED = {
    "smashed": (["rest", "smashed"], "the next return address is 0x4141414141414141"),
    "no_rules": (["rest", "without_rules", "no_rules", "begin"], "its caller is a guess"),
    "leaf": (["rest", "handler", "leaf_without_rules", "leaf", "begin"], "its caller is a guess"),
    "calls_null": (["rest", "handler", "calls_null", "begin"], "through a null pointer"),
    "nothing": (["rest", "without_anything"], "no valid unwind information"),
    "bad_rules": (["rest", "with_bad_rules"], "lead to 0x48, which is unreadable"),
    "circular": (["rest", "with_circular_rules"], "is its own caller"),
    "too_deep": (["rest", *["descend"] * 4094], "the limit of 4096 frames"),
}
# What the threads do, whether we have perf events, and our options.
WAYS: dict[str, tuple[str, bool, list[str]]] = {
    "in place": ("pause", True, []),
    "sampled": ("spin", True, []),
    "stopped": ("spin", False, []),
    "together": ("spin", True, ["--consistent"]),
}


def look(way: str, host: Glibc, cli: Cli, start: Start, shapes: Any) -> Any:
    manner, has_perf, options = WAYS[way]
    target = start_shapes(start, shapes_program(host), manner, *shapes)
    cli = cli if has_perf else without_perf(host.workspace, cli)
    reply = cli.json("stacks", target.pid, "--timeout=30s", *options)
    assert {thread["tid"] for thread in reply["threads"]} == target.tids()
    expect_untraced(target.pid)
    assert target.ask("alive") == "alive"
    return reply


def own_functions(thread: Any) -> list[str | None]:
    """A thread that has only just arrived may still be in the PLT."""
    names = functions(thread, "shapes")
    return names[names.index("rest"):]


@pytest.mark.matrix
@pytest.mark.parametrize("way", WAYS)
def test_sound_stacks_are_whole(way: str, host: Glibc, cli: Cli, start: Start) -> None:
    reply = look(way, host, cli, start, SOUND)
    threads = by_name(reply)
    assert {name: own_functions(threads[name]) for name in SOUND} == SOUND
    assert reply["incomplete"] == []
    assert functions(threads["shapes"], "shapes")[-2:] == ["main", "_start"]
    for name in "signalled", "on_own_stack":
        frames = threads[name]["frames"]
        (at,) = (index for index, frame in enumerate(frames) if frame.get("signal"))
        assert (frames[at - 1]["function"], frames[at + 1]["function"]) == ("handler", "faults")
    if way != "sampled":  # That takes a stop only for a stack that is too large for a sample.
        assert bool(reply["hold_ns"]) == (way != "in place")


@pytest.mark.parametrize("way", WAYS)
def test_damaged_stacks_are_partial_and_say_why(
    way: str, host: Glibc, cli: Cli, start: Start
) -> None:
    reply = look(way, host, cli, start, DAMAGED)
    threads = by_name(reply)
    for name, (frames, why) in DAMAGED.items():
        assert own_functions(threads[name])[:100] == frames[:100]
        assert why in reason(threads[name]), name
    assert len([each for each in threads["too_deep"]["frames"] if "inlined" not in each]) == 4096
    assert "incomplete" not in threads["shapes"]
    assert "8 of 9 stacks may lack frames" in reason(reply)


def test_every_glibc(glibc: Glibc, cli: Cli, start: Start, user: int | None) -> None:
    shapes = "inlined", "signalled"
    target = start_shapes(start, shapes_program(glibc), "pause", *shapes, user=user)
    reply = cli.as_user(user).json("stacks", target.pid)
    assert reply["incomplete"] == []
    assert functions(by_name(reply)["shapes"], "shapes")[-2:] == ["main", "_start"]
    for name in shapes:
        assert functions(by_name(reply)[name], "shapes") == SOUND[name]
        assert by_name(reply)[name]["wait"] == {"call": "pause", "kind": "signal"}


@pytest.mark.parametrize(
    "cc, flags",
    [
        ("cc", ""),
        ("cc", "-gdwarf-4 -gz -no-pie"),
        ("cc", "-O0"),
        ("cc", "-static"),
        ("cc", "-fno-asynchronous-unwind-tables"),
        ("clang", ""),
    ],
)
def test_files_lines_and_inlined_frames(
    workspace: Workspace, cli: Cli, start: Start, cc: str, flags: str
) -> None:
    program = workspace.program("stacks/shapes", "-pthread", *flags.split(), cc=cc)
    target = start_shapes(start, program, "pause", "inlined")
    thread = by_name(cli.json("stacks", target.pid))["inlined"]
    assert "incomplete" not in thread
    frames = [each for each in thread["frames"] if each["function"] in INLINED[1:4]]
    assert [(each["function"], each["line"], "inlined" in each) for each in frames] == [
        (name, line_of("stacks/shapes.c", f"// In {name}."), name != "inlined")
        for name in INLINED[1:4]
    ]
    (place,) = {(each["pc"], each["library"], Path(each["file"]).name) for each in frames}
    assert place[1:] == (str(program), "shapes.c")


def test_uninterruptible_sleep(host: Glibc, cli: Cli, start: Start, user: int | None) -> None:
    target = start_shapes(start, shapes_program(host), "pause", "in_vfork", user=user)
    for options in MODES:
        reply = cli.as_user(user).json("stacks", target.pid, "--timeout=1s", *options)
        thread = by_name(reply)["in_vfork"]
        assert thread["wait"]["kind"] == "child" and "uninterruptible" in thread["state"]
        assert "vfork" in thread["frames"][0]["function"]
        assert functions(thread, "shapes") == ["in_vfork", "begin"]
        expect_untraced(target.pid)


def test_one_thread(host: Glibc, cli: Cli, start: Start) -> None:
    target = start_shapes(start, shapes_program(host), "pause", "inlined", "signalled")
    wanted = by_name(cli.json("stacks", target.pid))["signalled"]
    for options in MODES:
        reply = cli.json("stacks", target.pid, "--thread", wanted["tid"], *options)
        assert reply["threads"] == [{**wanted, "group": 0}]
    stranger = start_shapes(start, shapes_program(host), "pause").pid
    message = cli.refusal("stacks", target.pid, "--thread", stranger)
    assert f"process {target.pid} has no thread {stranger}" in message


def test_wrong_usage(host: Glibc, cli: Cli, start: Start) -> None:
    pid = start_shapes(start, shapes_program(host), "pause").pid
    assert "--no-stop" in cli.refusal("stacks", pid, "--consistent", "--no-stop", status=2)
    for tid in "0", "-1", "main", "99999999999":
        assert "thread" in cli.refusal("stacks", pid, f"--thread={tid}", status=2)


def test_equal_stacks_are_grouped(host: Glibc, cli: Cli, start: Start) -> None:
    shapes = *["inlined"] * 6, "signalled", "smashed"
    target = start_shapes(start, shapes_program(host), "pause", *shapes)
    threads = cli.json("stacks", target.pid)["threads"]
    assert [thread["group"] for thread in threads] == [0, *[1] * 6, 2, 3]
    assert all(thread["frames"] == threads[1]["frames"] for thread in threads[1:7])

    text = cli.ok("stacks", target.pid)
    assert text.startswith(f"process {target.pid}: 9 threads, 4 different stacks")
    assert "\n6 threads: " in text and text.count(" middle at ") == 1
    assert f"shapes.c:{line_of('stacks/shapes.c', '// In middle.')}\n" in text
    assert "<signal handler called>" in text
    assert "frames may be missing: the next return address" in text and "is damaged" in text
    text = cli.ok("stacks", target.pid, "--all")
    assert all(f"thread {thread['tid']} (" in text for thread in threads)


@pytest.mark.soak
def test_consistent_stacks_are_of_one_instant(host: Glibc, cli: Cli, start: Start) -> None:
    target = ready(start(host.program("stacks/relay", "-pthread")))
    holders = []
    for _ in range(300 if SOAK else 8):
        reply = cli.json("stacks", target.pid, "--consistent", "--timeout=30s")
        assert reply["incomplete"] == []
        holders.append(sum("with_token" in functions(each, "relay") for each in reply["threads"]))
    assert max(holders) <= 1
    expect_untraced(target.pid)


def test_a_suspended_target_stays_suspended(host: Glibc, cli: Cli, start: Start) -> None:
    target = start_shapes(start, shapes_program(host, "-O0"), "spin", "inlined")
    os.kill(target.pid, signal.SIGSTOP)
    await_rest(target.pid, "T")
    for options in MODES:
        thread = by_name(cli.json("stacks", target.pid, *options))["inlined"]
        assert (own_functions(thread), thread["state"]) == (INLINED, "stopped")
        await_rest(target.pid, "T")
    os.kill(target.pid, signal.SIGCONT)
    assert target.ask("alive") == "alive"


@pytest.mark.parametrize("main_thread", ["stays", "leaves"])
def test_threads_that_come_and_go(
    workspace: Workspace, cli: Cli, start: Start, main_thread: str
) -> None:
    target = ready(start(workspace.program("load/thread_relay", "-pthread"), main_thread))
    if main_thread == "leaves":
        wait_until(lambda: state(target.pid) == "Z", "its main thread has left")
    for options in MODES * 2:
        threads = cli.json("stacks", target.pid, *options)["threads"]
        assert len({thread["tid"] for thread in threads}) == len(threads) > 0
        assert all(thread["frames"] or reason(thread) for thread in threads)
    target.end_input()
    assert (target.read_line(), target.wait()) == ("sound", 0)


def test_more_libraries_than_descriptors(
    workspace: Workspace, cli: Cli, start: Start, shared_tmp: Path, user: int | None
) -> None:
    paths = [shared_tmp / f"hop{number}.so" for number in range(100)]
    for path in paths:
        path.write_bytes(workspace.library("stacks/hop").read_bytes())
    program = workspace.program("stacks/hops", "-pthread", "-ldl")
    target = at_rest(start(*as_user(user), program, len(paths), *paths))
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    limited = cli.as_user(user).within("prlimit", f"--nofile={min(hard, 64)}")
    reply = limited.json("stacks", target.pid)
    assert reply["incomplete"] == []
    for thread, path in zip(reply["threads"][1:], paths, strict=True):
        assert functions(thread, path) == ["leap", "hop"]
        assert all(frame["line"] for frame in frames_in(thread, path))
