"""What the tests of loading share: an idle target, libraries that announce themselves, and proof
that a target was left alone."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextlib import suppress
from pathlib import Path

from support.process import Process, wait_until
from support.workspace import BUILD, Workspace

BUILD_ID = bytes.fromhex("1a7ea77ac4" * 4)


def is_sanitized() -> bool:
    return "LATEATTACH_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()


def repeats(count: int) -> int:
    """The full count, but a tenth of it for the build with sanitizers, which starts slowly."""
    return count // 10 if is_sanitized() else count


def waiter(workspace: Workspace) -> Path:
    return workspace.program("load/waiter", "-DWITH_DLOPEN", "-DWITH_THREADS", "-pthread", "-ldl")


def marker(workspace: Workspace, mark: int = 0) -> Path:
    """A library whose constructor prints "loaded MARK"."""
    return workspace.library("load/marker", f"-DMARK={mark}")


def fresh_marker(workspace: Workspace, path: Path) -> Path:
    """As marker(), at that path and with a build id that no other has."""
    model = workspace.library("load/marker", f"-Wl,--build-id=0x{BUILD_ID.hex()}")
    path.write_bytes(model.read_bytes().replace(BUILD_ID, os.urandom(len(BUILD_ID))))
    return path


def chain(workspace: Workspace, directory: Path) -> Path:
    """Puts libtop.so, which it returns, beside libmiddle.so and libbottom.so. Each needs the next,
    and finds it through $ORIGIN."""
    needs: list[str] = []
    for name in "bottom", "middle", "top":
        file = f"lib{name}.so"
        library = workspace.library(
            "load/link", f"-DPROVIDES={name}", f"-Wl,-soname,{file}", *needs, name=file
        )
        shutil.copy(library, directory)
        needs = [f"-DNEEDS={name}", str(library), "-Wl,-rpath,$ORIGIN"]
    return directory / file


def ready(target: Process) -> Process:
    assert target.read_line() == "ready"
    return target


def thread_status(pid: int, tid: int) -> dict[str, str]:
    text = Path(f"/proc/{pid}/task/{tid}/status").read_text(errors="backslashreplace")
    return dict(re.findall(r"^(\w+):\s*(.*)$", text, re.MULTILINE))


def state(pid: int) -> str:
    """The main thread's, as a letter."""
    return thread_status(pid, pid)["State"][0]


def descriptors(pid: int) -> dict[str, str]:
    found = {}
    for entry in os.scandir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):  # It has been closed since.
            found[entry.name] = os.readlink(entry)
    return found


def expect_sound(target: Process) -> None:
    """A waiter answers, and our thread and descriptors are gone from it."""
    assert target.ask("check") == "ok"
    wait_until(lambda: len(target.tids()) == 1, "our thread has left")
    assert sorted(descriptors(target.pid)) == ["0", "1", "2"]


@contextmanager
def untouched(target: Process) -> Iterator[None]:
    """An idle target's main thread does not even wake, and its mappings stay as they are."""

    def fingerprint() -> object:
        switches = thread_status(target.pid, target.pid)["voluntary_ctxt_switches"]
        return switches, Path(f"/proc/{target.pid}/maps").read_text(), descriptors(target.pid)

    # Reading this file waits until the thread is off its CPU, and so has been counted.
    wait_until(lambda: state(target.pid) != "R", "the target is idle")
    try:
        Path(f"/proc/{target.pid}/syscall").read_text()
    except PermissionError:
        pass
    before = fingerprint()
    yield
    assert fingerprint() == before
