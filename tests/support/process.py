"""Processes that a test starts, talks to by lines, and always ends."""

import os
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from support.procfs import tids_of, turns

DEADLINE_S = 20.0
NOBODY = 65534
UNPRIVILEGED = NOBODY if os.geteuid() == 0 else None  # A user, for as_user().
NO_SUCH_PID = 2**22 + 1  # Past the highest that Linux gives out.
# Command prefixes: run with process ids of its own, and in a network of its own.
OWN_PIDS = "unshare", "--pid", "--kill-child", "--mount-proc"
OFFLINE = "unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "-"

Argument = str | int | Path
T = TypeVar("T")


def as_user(user: int | None) -> list[str]:
    """A command prefix that drops to that user, or nothing for None."""
    if user is None:
        return []
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


# Most systems mount it as they start, and it cannot be mounted on itself.
PROVIDE_TRACEFS = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing"


def in_own_mounts(script: str) -> list[str]:
    """A command prefix: run in a mount namespace of its own, once this has succeeded there."""
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "-"]


def after_mount(*mount: str | Path) -> list[str]:
    return in_own_mounts(shlex.join(["mount", *map(str, mount)]))


def wait_until(condition: Callable[[], T], what: str, timeout_s: float = DEADLINE_S) -> T:
    """For states that nothing announces. Returns the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.002)
    return value


class Process:
    """A child with pipes for its input and output."""

    def __init__(self, command: Sequence[Argument], **options: Any) -> None:
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        self.popen = subprocess.Popen([str(word) for word in command], bufsize=0, **options)
        self.pid = self.popen.pid
        self._unread = b""

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def read_line(self, timeout_s: float = DEADLINE_S) -> str:
        """Raises TimeoutError if none comes, and EOFError once the output has ended."""
        assert self.popen.stdout
        deadline = time.monotonic() + timeout_s
        while b"\n" not in self._unread:
            left_s = max(0.0, deadline - time.monotonic())
            poller = select.poll()
            poller.register(self.popen.stdout, select.POLLIN)
            if not poller.poll(left_s * 1e3):
                raise TimeoutError(f"no line from {self.popen.args!r}")
            data = os.read(self.popen.stdout.fileno(), 65536)
            if not data:
                raise EOFError(f"{self.popen.args!r} ended its output: {self.popen.poll()}")
            self._unread += data
        line, self._unread = self._unread.split(b"\n", 1)
        return line.decode(errors="backslashreplace")

    def send(self, line: str) -> None:
        assert self.popen.stdin
        self.popen.stdin.write(line.encode() + b"\n")

    def ask(self, line: str, timeout_s: float = DEADLINE_S) -> str:
        self.send(line)
        return self.read_line(timeout_s)

    def end_input(self) -> None:
        assert self.popen.stdin
        self.popen.stdin.close()

    def read_errors(self) -> str:
        """All of them, from a process that has ended and was started with a pipe for them."""
        assert self.popen.stderr
        return str(self.popen.stderr.read(), "utf-8")

    def wait(self, timeout_s: float = DEADLINE_S) -> int:
        return self.popen.wait(timeout_s)

    def tids(self) -> set[int]:
        return tids_of(self.pid)

    def close(self) -> None:
        self.popen.kill()
        self.popen.wait()
        for pipe in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if pipe:
                pipe.close()


Start = Callable[..., Process]


def starter(stack: ExitStack) -> Start:
    """What it starts ends with the stack."""
    return lambda *command, **options: stack.enter_context(Process(command, **options))


def ready(target: Process) -> Process:
    assert target.read_line() == "ready"
    return target


def await_rest(pid: int, states: str = "S") -> None:
    def is_at_rest() -> bool:
        before = turns(pid)
        return all(each[0][0] in states for each in before.values()) and before == turns(pid)

    wait_until(is_at_rest, "all its threads are at rest")


def at_rest(target: Process, states: str = "S") -> Process:
    await_rest(ready(target).pid, states)
    return target


def kill_and_wait(pid: int, number: int = signal.SIGKILL) -> None:
    """For a process that need not be our child."""
    with suppress(ProcessLookupError), open(os.pidfd_open(pid), "rb", 0) as pidfd:
        signal.pidfd_send_signal(pidfd.fileno(), number)
        assert select.select([pidfd], [], [], DEADLINE_S)[0], f"process {pid} did not end"
