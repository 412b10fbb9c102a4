"""A daemon of a test's own, with its socket, state and rules in a private directory."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pytest

from support.cli import Cli
from support.process import Argument, Process, kill_and_wait, wait_until
from support.procfs import children, command_line
from support.varlink import Connection, Refusal
from support.workspace import Workspace

SANITIZER_REPORTS = ("ERROR: AddressSanitizer", "ERROR: LeakSanitizer", "runtime error:")


class Daemon:
    """It has not started yet, so that rules can be written first. `prefix` is a launcher.
    Unless it is `quiet`, its journal is printed at the end."""

    def __init__(
        self,
        workspace: Workspace,
        *options: Argument,
        prefix: Sequence[Argument] = (),
        quiet: bool = False,
    ) -> None:
        self.quiet = quiet
        self.directory = workspace.scratch()
        self.directory.chmod(0o1777)  # Or anyone could swap the rules.
        self.socket = self.directory / "socket"
        self.state = self.directory / "state"
        self.rules = self.directory / "rules"
        self.log = self.directory / "log"
        self.rules.mkdir(mode=0o755)
        places = [f"--socket={self.socket}", f"--state={self.state}", f"--rules={self.rules}"]
        program = workspace.prefix / "bin" / "lateattachd"
        self.command: list[Argument] = [*prefix, program, *places, *options]
        self.cli = Cli(workspace.lateattach, socket=lambda: self.socket)
        self.process: Process | None = None
        self.pid = 0  # The daemon's own, even if its launcher forks.
        self._connections = ExitStack()

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *exception: object) -> None:
        self._connections.close()
        try:
            self.stop()
        finally:
            self.kill()
            print("" if self.quiet else self.journal(), end="")
        assert not any(report in self.journal() for report in SANITIZER_REPORTS)

    def start(self) -> "Daemon":
        """Returns once it answers."""
        with open(self.log, "ab") as log:
            self.process = Process(self.command, stdout=log, stderr=log, cwd="/")
        self.pid = wait_until(self._answering_pid, "the daemon answers")
        return self

    def _answering_pid(self) -> int:
        assert self.process and self.process.popen.poll() is None, self.journal()
        with suppress(FileNotFoundError, ConnectionError, EOFError):
            with Connection(self.socket) as connection:
                connection.send("org.varlink.service.GetInfo")
                connection.receive()
                return connection.listener_pid()
        return 0

    def _end(self, number: int) -> int | None:
        """Its exit status, or None if it had been ended before."""
        if not self.process:
            return None
        with self.process as process:
            if process.popen.poll() is None:
                kill_and_wait(self.pid or process.pid, number)
            self.process, self.pid = None, 0
            return process.wait()

    def stop(self) -> None:
        """It must have lived until now, and must end with success."""
        assert not self._end(signal.SIGTERM), self.journal()

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def journal(self) -> str:
        return self.log.read_text(errors="backslashreplace") if self.log.exists() else ""

    def workers(self) -> list[int]:
        return workers_of(self.pid)

    def connect(self) -> Connection:
        """A connection that is closed with the test, if not before."""
        return self._connections.enter_context(Connection(self.socket))

    def call(self, method: str, **parameters: Any) -> Any:
        with Connection(self.socket) as connection:
            return connection.call(method, **parameters)

    def refusal(self, method: str, **parameters: Any) -> Refusal:
        with pytest.raises(Refusal) as caught:
            self.call(method, **parameters)
        return caught.value

    def stream(self, method: str, **parameters: Any) -> tuple[Connection, Any]:
        """Calls with `more`, and returns the connection and the first reply."""
        connection = self.connect()
        return connection, connection.call(method, more=True, **parameters)


def workers_of(hub: int) -> list[int]:
    return [pid for pid in children(hub) if b"--worker" in command_line(pid)]


@contextmanager
def engine_stopped(cli: Cli, client: Process) -> Iterator[None]:
    """Stops whichever process reads events for that client: itself, or the daemon's one worker."""
    pid = client.pid
    if cli.socket:
        with Connection(cli.socket()) as connection:
            [pid] = workers_of(connection.listener_pid())
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


NewDaemon = Callable[..., Daemon]
