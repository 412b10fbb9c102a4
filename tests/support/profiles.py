"""Recording profiles, and reading what comes of it."""

import json
import os
import pty
import select
import signal
import subprocess
import termios
from pathlib import Path
from typing import Any

from support.cli import Cli
from support.needs import require
from support.process import DEADLINE_S, Argument, Start
from support.workspace import Workspace

OLD = "main;parse 40\nmain;parse;copy 20\nmain;draw 10\nmain;draw;copy 30\n"
NEW = "main;parse 70\nmain;parse;copy 20\nmain;draw 10\n"
# Each, and how it is shown.
HOSTILE_NAMES = {
    "</script><script>owned=1</script>": "</script><script>owned=1</script>",
    "<img src=x onerror='owned=1'>": "<img src=x onerror='owned=1'>",
    '<!--<script>"\\&lt': '<!--<script>"\\&lt',
    "__proto__": "__proto__",
    "\x1b[2J\u202eé": "\\x1b[2J\\xe2\\x80\\xaeé",
}


def chores(workspace: Workspace) -> Path:
    apart = "-fno-optimize-sibling-calls", "-fno-ipa-icf", "-fno-ipa-cp", "-fno-ipa-sra"
    flags = "-fomit-frame-pointer", *apart, "-pthread", "-ldl"
    return workspace.program("profile/chores", *flags)


class Recording:
    """A client whose progress line, on a terminal, has said that it is recording."""

    def __init__(self, cli: Cli, start: Start, *arguments: Argument) -> None:
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 100))
        self.terminal = open(ours, "rb", buffering=0)
        self.client = start(*cli.command(*arguments), stderr=theirs)
        os.close(theirs)
        self.shown = b""
        while b" lost" not in self.shown:
            assert self._read(), self.shown

    def _read(self) -> bool:
        assert select.select([self.terminal], [], [], DEADLINE_S)[0], self.shown
        try:
            self.shown += self.terminal.read(4096)
        except OSError:
            return False
        return True

    def wait(self, status: int = 0) -> str:
        """Its standard output."""
        assert self.client.popen.stdout
        with self.terminal:
            output = self.client.popen.stdout.read()
            while self._read():
                pass
        assert self.client.wait() == status, self.shown
        return str(output, "utf-8")

    def interrupt(self, status: int = 0) -> str:
        self.client.popen.send_signal(signal.SIGINT)
        return self.wait(status)

    def flat(self) -> Any:
        return json.loads(self.interrupt())


def totals(view: Any, key: str = "total") -> dict[str, int]:
    return {entry["function"]: entry[key] for entry in view["entries"]}


def folded(text: str) -> dict[str, int]:
    lines = (line.rpartition(" ") for line in text.splitlines())
    return {stack: int(count) for stack, _, count in lines}


def go_pprof(*arguments: str | Path) -> str:
    return subprocess.check_output([require("go"), "tool", "pprof", *arguments], text=True)
