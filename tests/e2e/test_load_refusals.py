"""Bad input to `load`: one line with the cause, exit status 1, and an untouched target."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from support.cli import Cli
from support.footprint import untouched
from support.glibc import Glibc
from support.loading import chain, expect_sound, marker, waiter
from support.needs import require
from support.process import Process, Start, ready, wait_until
from support.procfs import state, thread_status
from support.workspace import Workspace


@pytest.fixture
def target(workspace: Workspace, start: Start) -> Process:
    return ready(start(waiter(workspace)))


def refusal(cli: Cli, target: Process, library: Path) -> str:
    with untouched(target):
        message = cli.refusal("load", target.pid, library)
    expect_sound(target)
    return message


def cut_at(size: int) -> Callable[[Workspace, Path], object]:
    return lambda workspace, path: path.write_bytes(marker(workspace).read_bytes()[:size])


def built_with(*flags: str) -> Callable[[Workspace, Path], object]:
    return lambda workspace, path: shutil.copy(workspace.program("load/waiter", *flags), path)


NOT_LIBRARIES: dict[str, tuple[Callable[[Workspace, Path], object], str]] = {
    "absent": (lambda workspace, path: None, "No such file"),
    "text": (lambda workspace, path: path.write_text("INPUT(-lc)\n" * 100), "not a shared library"),
    "empty": (cut_at(0), "not a shared library"),
    "cut in its header": (cut_at(40), "not a shared library"),
    "cut in its code": (cut_at(5000), "truncated"),
    "directory": (lambda workspace, path: path.mkdir(), "not a regular file"),
    "FIFO": (lambda workspace, path: os.mkfifo(path), "not a regular file"),
    "executable": (built_with("-no-pie"), "not a shared library"),
    "position-independent executable": (built_with("-fPIE", "-pie"), "not a shared library"),
    "object file": (built_with("-c"), "not a shared library"),
    "32-bit": (built_with("-m32", "-shared", "-fPIC"), "32-bit"),
}


@pytest.mark.parametrize("what", NOT_LIBRARIES)
def test_a_file_that_is_not_a_library(
    workspace: Workspace, cli: Cli, target: Process, tmp_path: Path, what: str
) -> None:
    make, cause = NOT_LIBRARIES[what]
    path = tmp_path / "candidate.so"
    make(workspace, path)
    message = refusal(cli, target, path)
    assert str(path) in message and cause in message.replace(str(path), "")


@pytest.mark.parametrize("missing", ["libmiddle.so", "libbottom.so"])
def test_a_missing_dependency(
    workspace: Workspace, cli: Cli, target: Process, tmp_path: Path, missing: str
) -> None:
    library = chain(workspace, tmp_path)
    (tmp_path / missing).unlink()
    assert missing in refusal(cli, target, library)


def test_a_symbol_version_that_a_dependency_lacks(
    workspace: Workspace, cli: Cli, target: Process, tmp_path: Path
) -> None:
    def bottom(version: str) -> Path:
        script = tmp_path / f"{version}.map"
        script.write_text(f"{version} {{ global: bottom; }};")
        flags = ("-Wl,-soname,libbottom.so", f"-Wl,--version-script={script}")
        return workspace.library("load/link", *flags, name="libbottom.so")

    older = f"-Wl,-rpath,{bottom('BOTTOM_1').parent}"
    top = workspace.library(
        "load/link", "-DPROVIDES=top", "-DNEEDS=bottom", str(bottom("BOTTOM_2")), older
    )
    assert "BOTTOM_2" in refusal(cli, target, top)


def test_a_library_for_a_newer_glibc(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(Glibc(workspace, "2.17").program("load/waiter")))
    library = Glibc(workspace, "2.39").library("load/waiter", "-DWITH_DLOPEN")
    assert "GLIBC_2.3" in refusal(cli, target, library)


def test_an_undefined_symbol_fails_the_load_and_not_the_target(
    workspace: Workspace, cli: Cli, target: Process
) -> None:
    library = workspace.library("load/link", "-DNEEDS=defined_nowhere")
    assert "defined_nowhere" in cli.refusal("load", target.pid, library)
    assert str(library) not in Path(f"/proc/{target.pid}/maps").read_text()
    expect_sound(target)


def test_a_traced_target(workspace: Workspace, cli: Cli, target: Process, start: Start) -> None:
    tracer = start(require("strace"), "-qq", "-o", os.devnull, "-p", target.pid)
    wait_until(lambda: thread_status(target.pid, target.pid)["TracerPid"] != "0", "it is traced")
    assert f"strace (pid {tracer.pid})" in cli.refusal("load", target.pid, marker(workspace))
    tracer.popen.terminate()
    tracer.wait()
    expect_sound(target)
    cli.ok("load", target.pid, marker(workspace))


def test_a_target_that_has_exited(workspace: Workspace, cli: Cli, target: Process) -> None:
    target.popen.kill()
    wait_until(lambda: state(target.pid) == "Z", "it is a zombie")
    assert "zombie" in cli.refusal("load", target.pid, marker(workspace))


@pytest.mark.parametrize(
    "cc, flags, cause",
    [
        ("musl-gcc", [], "musl"),
        ("musl-gcc", ["-static"], "static"),
        ("cc", ["-static"], "static"),
        ("cc", ["-static-pie"], "static"),
        ("cc", ["-m32"], "32-bit"),
    ],
)
def test_a_program_without_a_shared_glibc(
    workspace: Workspace, cli: Cli, start: Start, cc: str, flags: list[str], cause: str
) -> None:
    # musl brings no kernel headers of its own.
    headers = ["-idirafter", "/usr/include", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    target = ready(start(workspace.program("load/waiter", *flags, *headers, cc=cc)))
    assert cause in refusal(cli, target, marker(workspace))
    with untouched(target):
        assert cause in cli.refusal("attach", target.pid, "--tool=events")


def test_a_go_program(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("load/waiter.go")))
    message = cli.refusal("load", target.pid, marker(workspace))
    assert "Go" in message or "static" in message
    assert target.ask("check") == "ok"
