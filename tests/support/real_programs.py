"""Programs that were not written for the tests, started with no preparation but Yama's opt-in."""

import shutil
from collections.abc import Callable
from pathlib import Path

from support.needs import require
from support.process import Process, Start, as_user
from support.workspace import TARGETS, Workspace

PYTHON_SCRIPT = """
import ssl, sys, threading
for _ in range(3):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    print(line, end="", flush=True)
"""


def _python(directory: Path) -> tuple[list[str], str]:
    return [require("/usr/bin/python3"), "-c", PYTHON_SCRIPT], "ready"


def _redis(directory: Path) -> tuple[list[str], str]:
    options = ["--port", "0", "--unixsocket", str(directory / "redis.socket"), "--save", ""]
    return [require("redis-server"), *options], "ready to accept connections"


def _java(directory: Path) -> tuple[list[str], str]:
    require("javac")
    source = shutil.copy(TARGETS / "Idles.java", directory)
    return [require("java"), "-XX:-UsePerfData", str(source)], "ready"


REAL_PROGRAMS: dict[str, Callable[[Path], tuple[list[str], str]]] = {
    "python3": _python,
    "redis-server": _redis,
    "java": _java,
}


def start_real_program(name: str, workspace: Workspace, start: Start, user: int | None) -> Process:
    """Returns once it is up. Python and Java then echo their input."""
    directory = workspace.scratch()
    command, greeting = REAL_PROGRAMS[name](directory)
    process = start(*as_user(user), workspace.program("traceable"), *command, cwd=directory)
    while greeting not in process.read_line().lower():
        pass
    return process
