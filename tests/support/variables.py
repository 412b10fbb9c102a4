"""The target of the tests of `print` and `shell`, and scripts for the shell."""

import subprocess
from collections.abc import Sequence
from typing import Any

from support.cli import TIMEOUT_S, Cli
from support.events import json_lines
from support.process import Process, await_rest
from support.workspace import TARGETS

SOURCE = ("print/variables", f"{TARGETS}/print/other.c", "-pthread")


class Variables:
    """Each list is of the main thread, and then of the two others."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.pid = process.pid
        first, second, main = (process.read_line().split() for _ in range(3))
        self.tids = [int(line[0]) for line in (main, first, second)]
        self.on_stack = [line[1] for line in (main, first, second)]
        self.spots = [line[2] for line in (main, first, second)]
        await_rest(process.pid)  # Each has then set what it sets.


def run_script(
    cli: Cli, pid: int, lines: Sequence[str], *options: str
) -> "subprocess.CompletedProcess[str]":
    command = cli.command("shell", pid, *options)
    script = "".join(f"{line}\n" for line in lines)
    return subprocess.run(command, input=script, capture_output=True, text=True, timeout=TIMEOUT_S)


def print_each(cli: Cli, pid: int, expressions: Sequence[str]) -> list[Any]:
    """The reply to each, for the main thread. One shell is quicker than a command for each."""
    result = run_script(cli, pid, [f"p {each}" for each in expressions], "--json")
    assert result.returncode == 0, result.stderr
    return json_lines(result.stdout)
