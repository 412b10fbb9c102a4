"""SDT probe points, in programs of ours and in real ones."""

import ctypes
import errno
import re
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.debugger import gdb_command
from support.events import Attach, Event, logs, select
from support.footprint import Footprint
from support.glibc import HOST_LOADER, Glibc
from support.modes import SOAK
from support.probes import runner
from support.process import Start, ready
from support.snapshots import libraries
from support.workspace import ROOT, TARGETS, Workspace

HEADERS = "-idirafter", "/usr/include/x86_64-linux-gnu"  # Other glibcs have no <sys/sdt.h>.
POINTS = str(TARGETS / "probes/points.c"), "-DPROVIDER=own", *HEADERS
FORMS = "forms -128 128 254 -384 -5 -20 30 -9 2 ? ? ?"


def points(glibc: Glibc) -> Path:
    return glibc.library("probes/points", "-DPROVIDER=lib", *HEADERS)


def listens(glibc: Glibc, options: str) -> str:
    return f"{glibc.library('probes/listens')}:{options}"


def hooked_and_count(events: list[Event]) -> list[str]:
    return [line for line in logs(events) if line.startswith(("hooked ", "count "))]


@pytest.mark.parametrize("flags", [("-fPIC", "-pie"), ("-fno-pic", "-no-pie")])
def test_every_passage_is_counted_and_nothing_stays(
    start: Start, glibc: Glibc, attach: Attach, flags: tuple[str, str]
) -> None:
    process = runner(start, glibc, *POINTS, *flags)
    assert process.ask("repeat tick") == "0"
    footprint = Footprint(process.pid)
    for _ in range(2):
        client = attach(process.pid, listens(glibc, "probes=own:tick"))
        assert process.ask("call listeners") == "1"
        assert process.ask("repeat tick") == "0"
        assert logs(client.detach()) == ["hooked 1", "count 10000"]
        assert process.ask("call listeners") == "0"
        footprint.assert_restored()


def test_arguments_of_every_form(start: Start, host: Glibc, attach: Attach) -> None:
    process = runner(start, host, *POINTS, "-fPIC")
    client = attach(process.pid, listens(host, "probes=*:forms,log"))
    process.ask("call forms")
    assert logs(client.detach()) == ["hooked 1", f"own:{FORMS}", "count 1"]


def test_libraries_that_come_and_go(start: Start, glibc: Glibc, attach: Attach) -> None:
    process = runner(start, glibc, *POINTS, "-fPIC")
    client = attach(process.pid, listens(glibc, "probes=*:tick,in=points.so"))
    assert "*:tick" in logs(client.events)[0] and "matches no" in logs(client.events)[0]
    assert process.ask("call tick") == "1"
    for _ in range(3):
        commands = f"open {points(glibc)}", "call listeners", "call tick", "close"
        assert [process.ask(command) for command in commands] == ["0", "1", "1", "0"]
    assert hooked_and_count(client.detach()) == ["hooked 0", "count 3"]


def test_tools_share_a_probe_in_their_order(
    workspace: Workspace, start: Start, host: Glibc, attach: Attach
) -> None:
    def tool(name: str, priority: int) -> str:
        path = workspace.library("probes/listens", f"-DPRIORITY={priority}", name=f"{name}.so")
        return f"{path}:probes=own:tick,log"

    process = runner(start, host, *POINTS, "-fPIC")
    both = attach(process.pid, tool("c", 1), tool("a", 3))
    between = attach(process.pid, tool("b", 2))
    process.ask("call tick")
    passed = select(between.detach(), "log", message="own:tick")
    assert process.ask("call listeners") == "1"
    process.ask("call tick")
    passed += select(both.detach(), "log", message="own:tick")
    assert [tool for _, tool in sorted((e["time_ns"], e["tool"]) for e in passed)] == [*"abcac"]


@pytest.mark.parametrize("name", ["tick", "before_call"])
def test_probes_come_and_go_under_busy_threads(
    start: Start, host: Glibc, attach: Attach, name: str
) -> None:
    process = runner(start, host)
    process.ask(f"open {points(host)}")
    process.ask(f"spin {name}")
    footprint = Footprint(process.pid)
    tool = listens(host, f"probes=lib:{name},flips=200")
    for _ in range(50 if SOAK else 2):
        client = attach(process.pid, tool, options=["--timeout=20s"])
        assert logs(client.detach())[0] == "hooked 1"
    footprint.assert_restored()
    assert process.ask("stop") == "0"


def test_what_cannot_be_patched_is_refused_by_name(
    start: Start, host: Glibc, attach: Attach
) -> None:
    process = runner(start, host, *POINTS, "-fPIC")
    footprint = Footprint(process.pid)
    for pattern, hooked in ("own:stuck", -errno.ENOTSUP), ("own:*ck", 1):
        client = attach(process.pid, listens(host, f"probes={pattern}"))
        assert process.ask("call stuck") == "0"
        refusal, *rest = logs(client.detach())
        assert "own:stuck in runner" in refusal and rest == [f"hooked {hooked}", "count 0"]
    footprint.assert_restored()


def test_a_replaced_file_is_not_believed(
    start: Start, host: Glibc, attach: Attach, shared_tmp: Path
) -> None:
    copy = shared_tmp / "copy.so"
    copy.write_bytes(points(host).read_bytes())
    process = runner(start, host)
    process.ask(f"open {copy}")
    copy.unlink()
    copy.write_bytes(host.library("probes/points", "-DPROVIDER=new", *HEADERS).read_bytes())
    events = attach(process.pid, listens(host, "probes=*:tick")).detach()
    assert "copy.so" in logs(events)[0] and hooked_and_count(events) == ["hooked 0", "count 0"]


def test_a_child_is_left_alone_and_can_be_attached_afresh(
    start: Start, glibc: Glibc, attach: Attach
) -> None:
    process = runner(start, glibc, *POINTS, "-fPIC")
    parent = attach(process.pid, listens(glibc, "probes=own:tick"))
    child = int(process.ask("fork"))
    assert process.ask("repeat tick") == "0"
    client = attach(child, listens(glibc, "probes=own:forms"))
    assert [process.ask(f"call {each}") for each in ("listeners", "tick", "forms")] == [*"010"]
    assert logs(client.detach()) == ["hooked 1", "count 1"]
    assert process.ask("exit") == "0"
    assert logs(parent.detach()) == ["hooked 1", "count 0"]


def test_a_hook_can_unwind_through_the_probe(start: Start, host: Glibc, attach: Attach) -> None:
    flags = *POINTS, "-fno-pic", "-no-pie"
    process = runner(start, host, *flags)
    client = attach(process.pid, listens(host, "probes=own:tick,unwind"))
    process.ask("call tick")
    frames = [line.split()[1] for line in logs(client.detach()) if line.startswith("frame ")]
    program = Path(f"/proc/{process.pid}/exe").resolve()
    lines = subprocess.check_output(["addr2line", "-fe", program, *frames], text=True).split("\n")
    names = [name for name in lines[:-1:2] if name != "??"]
    assert names[0] == "tick" and names[-1] == "_start"


def test_exceptions_of_libstdcxx(
    workspace: Workspace, start: Start, host: Glibc, attach: Attach
) -> None:
    process = runner(start, host)
    process.ask(f"open {workspace.library('probes/throws.cc', '-O0')}")
    example = workspace.library(str(ROOT / "examples/tools/throws"))
    client = attach(process.pid, listens(host, "probes=libstdcxx:*,log"), example)
    assert process.ask("call juggle") == "1"
    lines = logs(client.detach())
    assert f"thread {process.pid} throws St13runtime_error" in lines
    # Where the address that a probe leads to is free is up to the layout of this run.
    refused = [name for name in ("catch", "rethrow") if f"probe libstdcxx:{name} " in str(lines)]
    passed = [line.removeprefix("libstdcxx:").split() for line in lines if line[:4] == "libs"]
    expected = ["throw", "catch", "rethrow", "catch"]
    assert [each[0] for each in passed] == [name for name in expected if name not in refused]
    assert len({tuple(each[1:]) for each in passed}) == 1  # One object, of one type.


def test_collections_of_python(start: Start, host: Glibc, attach: Attach) -> None:
    script = "import gc; gc.disable(); print('ready')\nwhile 1: print(gc.collect(int(input())))"
    process = ready(start("/usr/bin/python3", "-uc", script))
    footprint = Footprint(process.pid)
    client = attach(process.pid, listens(host, "probes=python:gc__*,log"))
    expected = []
    for generation in "201":
        expected += [f"python:gc__start {generation}", f"python:gc__done {process.ask(generation)}"]
    assert logs(client.detach()) == ["hooked 2", *expected, "count 6"]
    footprint.assert_restored()


@pytest.mark.parametrize("offsets", [[0], [1], [4], [1, 2, 3, 4]], ids=str)
def test_breakpoints_at_a_hooked_probe_or_behind_it(
    cli: Cli, start: Start, host: Glibc, attach: Attach, offsets: list[int]
) -> None:
    process = runner(start, host, *POINTS, "-fPIC", "-pie")
    notes = subprocess.check_output(["readelf", "-n", f"/proc/{process.pid}/exe"], text=True)
    address = int(notes.split("Name: crowded")[1].split()[1].rstrip(","), 16)
    address += int(libraries(cli.json("inspect", process.pid))[0]["bias"], 16)
    footprint = Footprint(process.pid)
    client = attach(process.pid, listens(host, "probes=own:crowded"))
    breaks = [f"break *{address + offset}" for offset in offsets]
    steps = *breaks, "echo armed\\n", "continue", "detach"
    options = "-batch", "-readnever", "-p", process.pid
    gdb = start(*gdb_command(*options, *(f"-ex={step}" for step in steps)))
    while gdb.read_line() != "armed":
        continue
    assert process.ask("call crowded") == "0"
    assert gdb.wait() == 0
    assert logs(client.detach()) == ["hooked 1", "count 1"]
    footprint.assert_restored()


@pytest.mark.parametrize("name, cause", [("crowded", "no address"), ("trapped", "a debugger")])
def test_a_point_that_a_breakpoint_could_misdirect_is_refused(
    start: Start, host: Glibc, attach: Attach, name: str, cause: str
) -> None:
    process = runner(start, host, *POINTS, "-fno-pic", "-no-pie")
    refusal, *rest = logs(attach(process.pid, listens(host, f"probes=own:{name}")).detach())
    assert cause in refusal and rest == [f"hooked {-errno.ENOTSUP}", "count 0"]


def test_instruction_lengths_are_objdumps(workspace: Workspace) -> None:
    ours = ctypes.CDLL(str(workspace.library("../../arch/x86_64/agent/lengths")))
    listing = subprocess.check_output(["objdump", "-d", "--insn-width=15", HOST_LOADER], text=True)
    codes = {bytes.fromhex(each) for each in re.findall(r":\t([0-9a-f ]+)\t", listing)}
    lengths = {code: ours.instruction_length(code.ljust(8, b"\0")) for code in codes}
    assert [code.hex() for code, length in lengths.items() if length not in (0, len(code))] == []
    assert sum(map(bool, lengths.values())) > 0.9 * len(codes) > 1000
