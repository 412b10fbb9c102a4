"""Programs that stay for a whole soak of cycles, at steady work whose results they check."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from soak.target import Harm
from support.needs import require
from support.process import Argument, Process
from support.workspace import TARGETS, Workspace

SOURCES = TARGETS / "cycles"
PATIENCE_S = 120
# Left alone, a JVM would grow its heap, add threads and compile for a long time. Its stacks are
# given a size that none of ours has.
STEADY_JVM = """-Xms32m -Xmx32m -XX:+AlwaysPreTouch -XX:-UsePerfData -XX:TieredStopAtLevel=1
-XX:-UseDynamicNumberOfCompilerThreads -XX:-UseDynamicNumberOfGCThreads
-XX:CompileThresholdScaling=0.05 -Xss600k""".split()


def _python(workspace: Workspace, directory: Path) -> list[Argument]:
    return [require("/usr/bin/python3"), SOURCES / "steady.py"]


def _redis(workspace: Workspace, directory: Path) -> list[Argument]:
    return [require("redis-server"), "--port", 0, "--unixsocket", "socket", "--save", ""]


def _java(workspace: Workspace, directory: Path) -> list[Argument]:
    with workspace.shared("steady-java") as classes:
        if not classes.exists():
            subprocess.run([require("javac"), "-d", classes, SOURCES / "Steady.java"], check=True)
    return [require("java"), *STEADY_JVM, "-cp", classes, "Steady"]


def _go(workspace: Workspace, directory: Path) -> list[Argument]:
    return [workspace.program("cycles/steady.go", "CGO_ENABLED=1")]


def _jemalloc(workspace: Workspace, directory: Path) -> list[Argument]:
    loop = str(TARGETS / "hostile" / "malloc_loop.c")
    program = workspace.program("cycles/steady", loop, "-l:libjemalloc_pic.a", "-pthread", "-lm")
    return [program]


PROGRAMS: dict[str, Callable[[Workspace, Path], list[Argument]]] = {
    "redis-server": _redis,
    "python3": _python,
    "java": _java,
    "go": _go,
    "jemalloc": _jemalloc,
}


class Resident:
    """`checker` is the process itself, or its client. Each method raises Harm if it sees any."""

    def __init__(self, process: Process, checker: Process) -> None:
        self.process, self.checker = process, checker
        self.pid = process.pid
        self.steps = 0

    def _ask(self, line: str) -> int:
        try:
            answer = self.checker.ask(line, PATIENCE_S)
        except TimeoutError:
            raise Harm("hung") from None
        except (EOFError, BrokenPipeError):
            raise Harm(f"ended with {self.checker.wait()}") from None
        if not answer.isdigit():
            raise Harm(f"said: {answer}")
        return int(answer)

    def expect_alive(self) -> None:
        if self.process.popen.poll() is not None or self.checker.popen.poll() is not None:
            self._ask("rest")

    @contextmanager
    def resting(self) -> Iterator[None]:
        """After it has made one more step at least."""
        before, deadline = self.steps, time.monotonic() + PATIENCE_S
        while (steps := self._ask("rest")) == before:
            if time.monotonic() > deadline:
                raise Harm("made no progress")
            self._ask("go on")
            time.sleep(0.005)
        self.steps = steps
        yield
        self._ask("go on")


@contextmanager
def resident(workspace: Workspace, name: str) -> Iterator[Resident]:
    directory = workspace.scratch()
    with ExitStack() as stack:

        def start(greeting: str, *command: Argument) -> Process:
            process = stack.enter_context(Process(command, cwd=directory, stderr=subprocess.STDOUT))
            while greeting not in process.read_line(PATIENCE_S).lower():
                continue
            return process

        command = workspace.program("traceable"), *PROGRAMS[name](workspace, directory)
        if name == "redis-server":
            server = start("ready to accept", *command)
            yield Resident(server, start("ready", sys.executable, SOURCES / "steady.py", "socket"))
        else:
            process = start("ready", *command)
            yield Resident(process, process)
