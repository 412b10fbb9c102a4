"""inspect agrees with gdb on programs that were not written for it."""

import os
import re
import signal
import subprocess

import pytest

from support.cli import Cli
from support.debugger import gdb_command
from support.process import Start, as_user
from support.real_programs import REAL_PROGRAMS, start_real_program
from support.snapshots import libraries
from support.workspace import Workspace

GDB_THREAD = re.compile(r'Thread (0x\w+) \(LWP (\d+)\) "(.*?)" ')
GDB_LIBRARY = re.compile(r"^(0x\w+) +0x\w+ +(?:Yes|No)(?: \(\*\))? +(\S+)$", re.MULTILINE)


def code_starts(path: str) -> set[int]:
    """Where gdb may say that a library begins: at .text or, in later versions, at its start."""
    sections = subprocess.check_output(["readelf", "-SW", path], text=True)
    return {0, int(re.findall(r"\] \.text +\w+ +(\w+)", sections)[0], 16)}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_agrees_with_gdb(
    name: str, workspace: Workspace, cli: Cli, start: Start, user: int | None
) -> None:
    gdb = [*as_user(user), *gdb_command("-batch", "-readnever")]
    target = start_real_program(name, workspace, start, user)
    assert cli.as_user(user).json("inspect", target.pid)["process"]["phase"] == "main"

    # A JVM starts and ends threads as it sees fit, so both look at it standing still.
    os.kill(target.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    snapshot = cli.as_user(user).json("inspect", target.pid)
    said = subprocess.check_output(
        [*gdb, "-p", str(target.pid), "-ex", "info threads", "-ex", "info sharedlibrary"],
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=120,
    )

    assert snapshot["incomplete"] == []
    threads = [(each["pthread"], str(each["tid"]), each["name"]) for each in snapshot["threads"]]
    assert len(threads) > 3
    assert sorted(threads) == sorted(GDB_THREAD.findall(said))
    # gdb leaves out the program and the vDSO.
    found = [library for library in libraries(snapshot)[1:] if "/" in library["path"]]
    listed = GDB_LIBRARY.findall(said)
    assert [library["path"] for library in found] == [path for _, path in listed]
    for library, (address, path) in zip(found, listed):
        assert int(address, 16) - int(library["bias"], 16) in code_starts(path)
