"""What the tests of loading share: an idle target, and libraries that announce themselves."""

import os
import shutil
from pathlib import Path

from support.process import Process, wait_until
from support.procfs import descriptors
from support.workspace import Workspace

BUILD_ID = bytes.fromhex("1a7ea77ac4" * 4)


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


def expect_sound(target: Process) -> None:
    """A waiter answers, and our thread and descriptors are gone from it."""
    assert target.ask("check") == "ok"
    wait_until(lambda: len(target.tids()) == 1, "our thread has left")
    assert sorted(descriptors(target.pid)) == ["0", "1", "2"]
