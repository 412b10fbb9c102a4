"""What the tests of `stacks` share: a target, and replies that are easy to compare."""

import subprocess
from pathlib import Path
from typing import Any

from support.cli import Cli
from support.glibc import Glibc
from support.process import Process, Start, as_user, at_rest, ready
from support.workspace import Workspace

MODES: list[list[str]] = [[], ["--consistent"], ["--no-stop"]]
# The frames of the shape "inlined" that are the program's own, from the innermost.
INLINED = ["rest", "inner", "middle", "inlined", "begin"]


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


def objcopy(*arguments: str | Path) -> None:
    subprocess.run(["objcopy", *arguments], check=True)
