"""Frames agree with eu-stack's and gdb's."""

import json
import os
import re
import signal
import subprocess
from typing import Any

import pytest

from support.cli import Cli
from support.debugger import gdb_command
from support.needs import require
from support.process import Process, Start, at_rest, await_rest
from support.real_programs import start_real_program
from support.workspace import Workspace

# gdb also infers frames for tail calls, which are on no stack.
GDB_SCRIPT = """python
import json, os
def walk(thread):
    thread.switch()
    frame = gdb.newest_frame()
    while frame:
        place = frame.find_sal()
        file = place.symtab and os.path.basename(place.symtab.filename)
        if frame.type() != gdb.TAILCALL_FRAME:
            yield hex(frame.pc()), frame.type() == gdb.INLINE_FRAME, file, place.line or None
        frame = frame.older()
print(json.dumps({each.ptid[1]: list(walk(each)) for each in gdb.selected_inferior().threads()}))
"""
EU_STACK_FRAME = re.compile(r"^#\d+ +(\w+) *(.*)", re.MULTILINE)
OWN_PROGRAMS = {"c++": ("stacks/orders.cc", "-pthread"), "rustc": ("stacks/orders.rs", "-O")}
# The beginning of a name that some frame must have.
LANDMARKS = {
    "python3": "_PyEval_EvalFrameDefault",
    "redis-server": "aeMain",
    "c++": "shop::Queue<std::__cxx11::basic_string<char, std::char_traits<char>, ",
    "rustc": "orders::Queue<",
}


def start_program(name: str, workspace: Workspace, start: Start) -> Process:
    if name not in OWN_PROGRAMS:
        return start_real_program(name, workspace, start, None)
    program = workspace.program(*OWN_PROGRAMS[name])
    return at_rest(start(workspace.program("traceable"), program))


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL, timeout=120)


def ask_eu_stack(pid: int) -> dict[int, list[tuple[int, str]]]:
    parts = re.split(r"^TID (\d+):$", output_of(require("eu-stack"), "-rp", str(pid)), flags=re.M)
    return {
        int(tid): [(int(pc, 16), name) for pc, name in EU_STACK_FRAME.findall(text)]
        for tid, text in zip(parts[1::2], parts[2::2])
    }


def ask_gdb(pid: int, workspace: Workspace) -> Any:
    script = workspace.scratch() / "frames.gdb"
    script.write_text(GDB_SCRIPT + "end\n")
    settings = "auto-load off", "backtrace past-main"
    options = [word for setting in settings for word in ("-iex", f"set {setting}")]
    said = output_of(*gdb_command("-batch", *options, "-p", pid, "-x", script))
    return json.loads(next(line for line in said.splitlines() if line.startswith("{")))


def expect_as_in_gdb(frame: Any, pc: str, inlined: bool, file: str, line: int) -> None:
    assert (frame["pc"], "inlined" in frame) == (pc, inlined)
    own_file = frame["file"] and os.path.basename(frame["file"])
    # gdb passes over lines that begin no statement. So in libc's stdio it puts a call at the line
    # of an inlined function that has already returned.
    if file != "libioP.h":
        assert (own_file, frame["line"]) == (file, line)


@pytest.mark.parametrize("name", LANDMARKS)
def test_agrees_with_eu_stack_and_gdb(
    name: str, workspace: Workspace, cli: Cli, start: Start
) -> None:
    target = start_program(name, workspace, start)
    await_rest(target.pid)
    live = cli.json("stacks", target.pid, "--timeout=30s")
    assert live["incomplete"] == [] and len(live["threads"]) > 3
    names = [frame["function"] or "" for each in live["threads"] for frame in each["frames"]]
    assert any(each.startswith(LANDMARKS[name]) for each in names)
    assert not any(re.match(r"_ZN|_R[A-Z]", each) for each in names)

    # All three look at it standing still.
    os.kill(target.pid, signal.SIGSTOP)
    await_rest(target.pid, "T")
    threads = cli.json("stacks", target.pid, "--timeout=30s")["threads"]
    by_eu_stack = ask_eu_stack(target.pid)
    await_rest(target.pid, "T")
    by_gdb = ask_gdb(target.pid, workspace)

    assert {thread["tid"] for thread in threads} == by_eu_stack.keys()
    for thread in threads:
        real = [frame for frame in thread["frames"] if "inlined" not in frame]
        theirs = by_eu_stack[thread["tid"]]
        assert [int(frame["pc"], 16) for frame in real] == [pc for pc, _ in theirs]
        for frame, (_, symbol) in zip(real, theirs):
            assert bool(frame["function"]) == bool(symbol)
            # libc has many names for each function.
            if "/libc.so" not in frame["library"] and not symbol.startswith(("_Z", "_R")):
                assert (frame["function"] or "") == symbol.split("@")[0]
        for frame, said in zip(thread["frames"], by_gdb[str(thread["tid"])], strict=True):
            expect_as_in_gdb(frame, *said)
