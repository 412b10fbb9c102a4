"""Hooks on functions that were built with -fpatchable-function-entry."""

from pathlib import Path

import pytest

from support.events import Attach, logs
from support.footprint import Footprint
from support.glibc import Glibc
from support.modes import SOAK
from support.probes import runner
from support.process import Start, ready
from support.workspace import ROOT, TARGETS, Workspace

SOURCE = str(TARGETS / "probes/entries.c")
FIVE = "-fpatchable-function-entry=5"
FIXED = "-fno-pic", "-no-pie"
OUTER = ["> outer", "> inner 6 7", "< inner 50", "< outer 1"]


def enters(glibc: Glibc, options: str, name: str = "enters.so") -> str:
    path = glibc.library("probes/enters", f"-Wl,-soname,{name}", name=name)
    return f"{path}:{options}"


def library(glibc: Glibc) -> Path:
    return glibc.library("probes/entries", FIVE)


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        (FIVE, "-fPIC", "-pie", "-fcf-protection"),
        (FIVE, *FIXED),
        ("-fpatchable-function-entry=11,3", "-fPIC", "-pie"),
    ],
    ids=["pie", "fixed", "longer"],
)
def test_calls_within_a_program_are_seen(
    workspace: Workspace, start: Start, host: Glibc, attach: Attach, cc: str, flags: tuple[str]
) -> None:
    link = "-rdynamic", "-pthread", "-ldl"
    process = ready(start(workspace.program("probes/runner", SOURCE, *flags, *link, cc=cc)))
    footprint = Footprint(process.pid)
    client = attach(process.pid, enters(host, "functions=*er,log"))
    assert process.ask("call outer") == "1"
    assert logs(client.detach()) == [*OUTER, "2 in, 2 out"]
    footprint.assert_restored()
    assert process.ask("call outer") == "1"


def test_counts_are_exact_in_libraries_that_come_and_go(
    start: Start, glibc: Glibc, attach: Attach
) -> None:
    process = runner(start, glibc)
    client = attach(process.pid, enters(glibc, "functions=inner,in=entries.so"))
    assert "'inner' matches no" in logs(client.events)[0]
    for _ in range(2):
        for command in f"open {library(glibc)}", "repeat outer", "close":
            assert process.ask(command) == "0"
    assert logs(client.detach())[1:] == ["20000 in, 20000 out"]


def test_entries_come_and_go_under_busy_threads(start: Start, host: Glibc, attach: Attach) -> None:
    # At a fixed address the nops themselves have to change too.
    process = runner(start, host, SOURCE, FIVE, *FIXED)
    process.ask("spin outer")
    footprint = Footprint(process.pid)
    tool = enters(host, "functions=*er,in=runner,flips=200")
    for _ in range(50 if SOAK else 2):
        attach(process.pid, tool, options=["--timeout=20s"]).detach()
    footprint.assert_restored()
    assert process.ask("stop") == "0"


def test_an_entry_stays_until_its_last_tool_has_left(
    start: Start, host: Glibc, attach: Attach
) -> None:
    process = runner(start, host, SOURCE, FIVE)
    first = attach(process.pid, enters(host, "functions=inner"))
    second = attach(process.pid, enters(host, "functions=*er", "other.so"))
    process.ask("call outer")
    assert logs(first.detach()) == ["1 in, 1 out"]
    process.ask("call outer")
    assert logs(second.detach()) == ["4 in, 4 out"]


def test_a_longjmp_leaves_the_call(start: Start, host: Glibc, attach: Attach) -> None:
    process = runner(start, host, SOURCE, FIVE)
    tools = enters(host, "functions=jumps,log"), enters(host, "functions=escapes", "other.so")
    client = attach(process.pid, *tools)
    assert process.ask("call escapes") == "1"
    assert logs(client.detach())[:2] == ["> jumps", "< jumps -1"]


def test_a_function_with_no_nops_is_named(start: Start, host: Glibc, attach: Attach) -> None:
    process = runner(start, host, SOURCE, FIVE)
    client = attach(process.pid, enters(host, "functions=plain"))
    assert process.ask("call plain") == "1"
    lines = logs(client.detach())
    assert "plain in runner is not hooked" in lines[0] and lines[-1] == "0 in, 0 out"


def test_a_child_is_left_alone_and_can_be_attached_afresh(
    start: Start, glibc: Glibc, attach: Attach
) -> None:
    process = runner(start, glibc, SOURCE, FIVE)
    parent = attach(process.pid, enters(glibc, "functions=*er"))
    child = int(process.ask("fork"))
    assert process.ask("call outer") == "1"
    client = attach(child, enters(glibc, "functions=inner"))
    assert process.ask("call outer") == "1"
    assert logs(client.detach()) == ["1 in, 1 out"]
    assert process.ask("exit") == "0"
    assert logs(parent.detach()) == ["0 in, 0 out"]


def test_the_example(workspace: Workspace, start: Start, host: Glibc, attach: Attach) -> None:
    process = runner(start, host, SOURCE, FIVE)
    example = workspace.library(str(ROOT / "examples/tools/entries"))
    client = attach(process.pid, f"{example}:match=inner")
    process.ask("call outer")
    assert logs(client.detach()) == ["inner(0x6, ...)"]
