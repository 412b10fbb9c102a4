"""Hostile targets: starting one, and telling whether it has been harmed."""

import mmap
import os
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass

from support.process import DEADLINE_S, Process, wait_until
from support.workspace import TARGETS, Workspace


@dataclass(frozen=True)
class Kind:
    name: str
    source: str
    workers: int = 1
    storm: bool = False
    flags: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # For each command of its trials.


JEMALLOC = ("-Wl,--no-as-needed", "-l:libjemalloc.so.2")
SPIN = (str(TARGETS / "hostile" / "register_spin.S"),)
KINDS = {
    kind.name: kind
    for kind in (
        Kind("malloc", "malloc_loop"),
        Kind("malloc-threads", "malloc_loop", workers=4),
        Kind("jemalloc", "malloc_loop", workers=2, flags=JEMALLOC),
        Kind("dlopen", "dlopen_loop"),
        Kind("dl_iterate_phdr", "phdr_loop"),
        Kind("fork", "fork_loop"),
        Kind("pthread_create", "thread_loop"),
        Kind("registers", "register_loop", flags=SPIN),
        Kind("epoll_wait", "epoll_loop"),
        Kind("pipe-write", "pipe_loop"),
        Kind("malloc-signals", "malloc_loop", storm=True),
        Kind("dlopen-signals", "dlopen_loop", storm=True),
        Kind("registers-signals", "register_loop", storm=True, flags=SPIN),
    )
}

# The 64-bit words of struct board.
REST = 0
EXCEPTIONS = {"EINTR": 1, "stretched": 2, "short": 3}
LONGEST_FORK_NS = 4
STEPS = 5


class Harm(Exception):
    pass


class Target:
    """It runs, then rests, then finishes. Each method raises Harm if it sees any."""

    def __init__(self, workspace: Workspace, kind: Kind, patience_s: float = DEADLINE_S) -> None:
        self.kind = kind
        self.patience_s = patience_s
        self.loaded: list[str] = []
        shared = [str(TARGETS / "hostile" / name) for name in ("runner.c", "storm.c")]
        program = workspace.program(
            f"hostile/{kind.source}", *shared, *kind.flags, "-pthread", "-ldl"
        )
        plugin = workspace.library("hostile/plugin")
        with open(os.memfd_create("board"), "wb") as file:
            file.truncate(mmap.PAGESIZE)
            self._board = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
            weather = "storm" if kind.storm else "calm"
            self.process = Process(
                [program, file.fileno(), plugin, kind.workers, weather],
                pass_fds=[file.fileno()],
                stderr=subprocess.STDOUT,
            )
        self.pid = self.process.pid

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.process.close()

    def expect_start(self) -> None:
        self._expect("running")
        self.expect_progress()

    def expect_progress(self) -> None:
        """Every worker finishes the step that it is in, and one more."""
        workers = range(STEPS, STEPS + self.kind.workers)
        goals = {word: self._board[word] + 2 for word in workers}

        def reached() -> bool:
            if self.process.popen.poll() is not None:
                self._expect("the end of its output")
            return all(self._board[word] >= goal for word, goal in goals.items())

        try:
            wait_until(reached, "it makes progress", self.patience_s)
        except TimeoutError:
            raise Harm("hung") from None

    def rest(self) -> None:
        self._board[REST] = 1
        self._expect("resting")

    def is_alone(self) -> bool:
        """Whether a resting target is down to its one thread."""
        return len(self.process.tids()) == 1

    def expect_nothing_left(self) -> None:
        try:
            wait_until(self.is_alone, "our thread leaves", self.patience_s)
        except TimeoutError:
            raise Harm("a thread was left in it") from None
        for fd in os.scandir(f"/proc/{self.pid}/fd"):
            link = os.readlink(fd)
            if not link.startswith(("pipe:", "anon_inode:[eventpoll]")):
                raise Harm(f"a descriptor was left in it: {link}")

    def finish(self) -> None:
        try:
            self.process.send("")
        except BrokenPipeError:
            pass  # Its status says why.
        self._expect("sound")
        if self.process.wait():
            raise Harm(self._ending())

    def expect_sound(self) -> None:
        """All the remaining stages, for a running target."""
        self.expect_progress()
        self.rest()
        self.expect_nothing_left()
        self.finish()

    def exceptions(self) -> "Counter[str]":
        return +Counter({name: self._board[word] for name, word in EXCEPTIONS.items()})

    def take_longest_fork_s(self) -> float:
        """Since the last such call."""
        longest_ns, self._board[LONGEST_FORK_NS] = self._board[LONGEST_FORK_NS], 0
        return longest_ns / 1e9

    def _expect(self, expected: str) -> None:
        try:
            while (line := self.process.read_line(self.patience_s)).startswith("loaded "):
                self.loaded.append(line)
        except TimeoutError:
            raise Harm("hung") from None
        except EOFError:
            raise Harm(self._ending()) from None
        if line != expected:
            raise Harm(f"said: {line}")

    def _ending(self) -> str:
        status = self.process.wait()
        return f"died: {signal.strsignal(-status)}" if status < 0 else f"exited with {status}"
