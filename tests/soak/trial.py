"""Running commands against fresh hostile targets, and counting what came of it."""

import subprocess
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from soak.target import Harm, Kind, Target
from support.cli import TIMEOUT_S, Cli
from support.process import DEADLINE_S
from support.workspace import Workspace

# Our thread takes seconds to give up on a killed client, so targets wait for that side by side.
MAX_RESTING = 100

# The command line that puts a library into a process.
Command = Callable[[int, Path], list[str]]


@dataclass
class Outcome:
    runs: int = 0
    killed: int = 0
    refused: list[str] = field(default_factory=list)
    harmed: list[str] = field(default_factory=list)
    exceptions: "Counter[str]" = field(default_factory=Counter)

    def add(self, other: "Outcome") -> None:
        self.runs += other.runs
        self.killed += other.killed
        self.refused += other.refused
        self.harmed += other.harmed
        self.exceptions += other.exceptions


@dataclass
class Run:
    status: int
    message: str
    duration_s: float

    @property
    def killed(self) -> bool:
        return self.status < 0


def run(command: list[str], kill_after_s: float | None = None) -> Run:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as popen:
        start = time.monotonic()
        try:
            if kill_after_s is not None:
                time.sleep(kill_after_s)
                popen.kill()
            message = popen.communicate(timeout=TIMEOUT_S)[1].decode(errors="replace").strip()
        finally:
            popen.kill()
    return Run(popen.returncode, message, time.monotonic() - start)


def load_command(cli: Cli) -> Command:
    return lambda pid, library: cli.command("load", pid, library)


class Trials:
    """A series on one kind of target. The outcome is whole once the `with` block has ended."""

    def __init__(self, workspace: Workspace, kind: Kind, patience_s: float = DEADLINE_S) -> None:
        self.workspace = workspace
        self.kind = kind
        self.patience_s = patience_s
        self.outcome = Outcome()
        self._load = load_command(Cli(workspace.lateattach))
        self._markers = [workspace.library("load/marker", f"-DMARK={n}") for n in range(3)]
        self._resting: deque[tuple[Target, Run, bool]] = deque()

    def __enter__(self) -> "Trials":
        return self

    def __exit__(self, exception: object, *details: object) -> None:
        try:
            while self._resting and not exception:
                self._finish_oldest()
        finally:
            for target, _, _ in self._resting:
                target.close()

    def attempt(
        self,
        command: Command,
        *,
        revisit: bool = False,
        kill_after_s: float | None = None,
        fatal_signal: int = 0,
        loads: bool = True,
    ) -> Run:
        """Runs the command on a fresh target, or with `revisit` on one that was loaded into once.

        `fatal_signal` is one that the command may die of, and `loads` whether its success means
        that the library's constructor has run.
        """
        result = Run(1, "it never ran", 0)
        self.outcome.runs += 1
        target = Target(self.workspace, self.kind, self.patience_s)
        with self._judging(target):
            target.expect_start()
            if revisit:
                self._count_refusal(self._run(self._load, target, 1))
            result = self._run(command, target, 0, kill_after_s)
            if fatal_signal and result.status == -fatal_signal:
                self.outcome.killed += 1
            else:
                self._count_refusal(result)
            target.expect_progress()
            target.rest()
            self._resting.append((target, result, loads))
        while self._resting and (
            len(self._resting) > MAX_RESTING or self._resting[0][0].is_alone()
        ):
            self._finish_oldest()
        return result

    def _run(
        self, command: Command, target: Target, mark: int, kill_after_s: float | None = None
    ) -> Run:
        return run([*command(target.pid, self._markers[mark]), *self.kind.options], kill_after_s)

    def _count_refusal(self, result: Run) -> None:
        if result.status:
            self.outcome.refused.append(f"{self.kind.name}: {result.message or result.status}")

    @contextmanager
    def _judging(self, target: Target) -> Iterator[None]:
        try:
            yield
        except Harm as harm:
            self.outcome.harmed.append(f"{self.kind.name}: {harm}")
            target.close()
        except BaseException:
            target.close()
            raise

    def _finish_oldest(self) -> None:
        target, result, loads = self._resting.popleft()
        with target, self._judging(target):
            target.expect_nothing_left()
            if result.killed:
                # Whatever state a dead client left must not stand in the next one's way.
                self._count_refusal(self._run(self._load, target, 2))
            target.finish()
            if loads and not result.status and target.loaded.count("loaded 0") != 1:
                raise Harm(f"the load succeeded, but the constructors said {target.loaded}")
            self.outcome.exceptions += target.exceptions()
            if not result.killed and target.exceptions()["EINTR"]:
                raise Harm("a call failed with EINTR although nobody was killed")
