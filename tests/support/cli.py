"""Running the command line under test."""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from support.process import Argument, as_user

TIMEOUT_S = 60
# Tests are collected before anything is built. One of them holds this to --help.
VERBS = sorted(file.stem for file in Path(__file__).parents[2].glob("cli/verbs/*.c"))


class Cli:
    """With `socket`, commands go to a daemon. It is given that daemon's launcher, if any."""

    def __init__(
        self, program: Path, *prefix: Argument, socket: Callable[..., Path] | None = None
    ) -> None:
        self.program = program
        self.prefix = prefix
        self.socket = socket

    def under(self, *prefix: Argument) -> "Cli":
        """The same, started through a launcher."""
        return Cli(self.program, *self.prefix, *prefix, socket=self.socket)

    def within(self, *prefix: Argument) -> "Cli":
        """As under(), for what does the work. So a daemon is started through the launchers so far
        and these, and its client through the former alone."""
        if not self.socket:
            return self.under(*prefix)
        socket = partial(self.socket, *self.prefix, *prefix)
        return Cli(self.program, *self.prefix, socket=socket)

    def as_user(self, user: int | None) -> "Cli":
        return self.under(*as_user(user))

    def command(self, *arguments: Argument) -> list[str]:
        is_local = not arguments or arguments[0] in ("run", "report") or "--" in arguments
        if self.socket and not is_local and arguments[0] in VERBS:
            arguments = (arguments[0], f"--socket={self.socket()}", *arguments[1:])
        return [str(word) for word in (*self.prefix, self.program, *arguments)]

    def run(self, *arguments: Argument) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            self.command(*arguments), capture_output=True, text=True, timeout=TIMEOUT_S
        )

    def ok(self, *arguments: Argument) -> str:
        """The output of a command that must succeed."""
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr or result.stdout
        return result.stdout

    def json(self, *arguments: Argument) -> Any:
        return json.loads(self.ok(*arguments, "--json"))

    def refusal(self, *arguments: Argument, status: int = 1) -> str:
        """The message of a command that must fail with one line and no result."""
        result = self.run(*arguments)
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        assert result.stderr.count("\n") == 1, result.stderr
        return result.stderr
