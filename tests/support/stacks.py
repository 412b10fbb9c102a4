"""What the tests of `stacks` share: targets at rest, and replies that are easy to compare."""

import os
import subprocess
from pathlib import Path
from typing import Any

from support.cli import Cli
from support.glibc import Glibc
from support.loading import ready, thread_status
from support.process import Process, Start, as_user, wait_until
from support.workspace import TARGETS, Workspace

MODES: list[list[str]] = [[], ["--consistent"], ["--no-stop"]]
# The frames of the shape "inlined" that are the program's own, from the innermost.
INLINED = ["rest", "inner", "middle", "inlined", "begin"]


def turns(pid: int) -> dict[int, tuple[str, ...]]:
    """Each thread's state, and how often it has left a CPU."""
    tids = map(int, os.listdir(f"/proc/{pid}/task"))
    keys = "State", "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"
    statuses = {tid: thread_status(pid, tid) for tid in tids}
    return {tid: tuple(status[key] for key in keys) for tid, status in statuses.items()}


def await_rest(pid: int, states: str = "S") -> None:
    def is_at_rest() -> bool:
        before = turns(pid)
        return all(each[0][0] in states for each in before.values()) and before == turns(pid)

    wait_until(is_at_rest, "all its threads are at rest")


def at_rest(target: Process, states: str = "S") -> Process:
    await_rest(ready(target).pid, states)
    return target


def shapes_program(glibc: Glibc, *flags: str) -> Path:
    return glibc.program("stacks/shapes", "-pthread", *flags)


def start_shapes(
    start: Start, program: Path, manner: str, *shapes: str, user: int | None = None
) -> Process:
    target = start(*as_user(user), program, manner, *shapes)
    return at_rest(target, "SD") if manner == "pause" else ready(target)


def without_perf(workspace: Workspace, cli: Cli) -> Cli:
    return cli.within(workspace.program("hostile/without_perf"))


def by_name(reply: Any) -> dict[str, Any]:
    return {thread["name"]: thread for thread in reply["threads"]}


def frames_in(thread: Any, file: str | Path) -> list[Any]:
    name = Path(file).name
    return [each for each in thread["frames"] if Path(each["library"] or "").name == name]


def functions(thread: Any, file: str | Path) -> list[str | None]:
    """Those that are in one file, less any suffix of the compiler's."""
    names = [each["function"] for each in frames_in(thread, file)]
    return [name and name.split(".")[0] for name in names]


def reason(holder: Any) -> str:
    """Why a thread or a whole reply is incomplete."""
    return "; ".join(gap["reason"] for gap in holder.get("incomplete", []))


def line_of(source: str, words: str) -> int:
    lines = (TARGETS / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if words in line)
    return number


def expect_untraced(pid: int) -> None:
    for tid in turns(pid):
        status = thread_status(pid, tid)
        assert status["State"][0] in "RSD" and status["TracerPid"] == "0"
        assert int(status["SigPnd"], 16) == 0


def objcopy(*arguments: str | Path) -> None:
    subprocess.run(["objcopy", *arguments], check=True)
