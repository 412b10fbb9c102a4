"""An install and the tarball, used as someone would who has never seen the checkout."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import manual
from support.cli import Cli
from support.events import select
from support.help_text import commands, options, verbs
from support.loading import expect_sound, waiter
from support.needs import require, require_success
from support.process import NOBODY, Argument, Start, after_mount, as_user, ready, wait_until
from support.procfs import children
from support.snapshots import libraries
from support.workspace import BUILD, ROOT, TARGETS, Workspace, is_sanitized

CONSUMER = """
cmake_minimum_required(VERSION 3.16)
project(consumer C)
find_package(lateattach 0.1 REQUIRED)
add_executable(version version.c)
target_link_libraries(version lateattach::lateattach)
add_executable(filter filter.c)
target_link_libraries(filter lateattach::demangle)
add_library(mine MODULE ten_lines.c)
target_link_libraries(mine lateattach::tool)
"""


def run(*command: Argument) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


@pytest.fixture(scope="module")
def plain_build() -> None:
    if is_sanitized():
        pytest.skip("a sanitized build is not for others' machines")


def do_the_main_job(cli: Cli, pid: int, *options: Argument) -> None:
    snapshot = cli.json("inspect", pid, *options)
    assert snapshot["incomplete"] == [] and snapshot["threads"][0]["pthread"]
    paths = [library["path"] for library in libraries(snapshot) if not library.get("ours")]
    for command in (["attach", "--tool=events"], ["watch"]):
        lines = cli.ok(*command, pid, "-d", "1ms", "--json", *options).splitlines()
        loads = select(map(json.loads, lines), "library_load")
        assert [event["path"] for event in loads][: len(paths)] == paths


def test_moved_prefix_without_the_checkout(
    workspace: Workspace, start: Start, shared_tmp: Path, namespaces: None
) -> None:
    run("cmake", "--install", BUILD, "--prefix", shared_tmp / "first")
    prefix = (shared_tmp / "first").rename(shared_tmp / "some prefix")
    hidden = [*after_mount("-t", "tmpfs", "none", BUILD), *after_mount("-t", "tmpfs", "none", ROOT)]
    cli = Cli(prefix / "bin" / "lateattach", "env", "--chdir=/", *hidden)
    target = ready(start(waiter(workspace)))
    socket = shared_tmp / "socket"
    start(*cli.prefix, prefix / "bin" / "lateattachd", "--socket", socket)
    do_the_main_job(cli, target.pid)
    assert f"{prefix}/lib" in Path(f"/proc/{target.pid}/maps").read_text()
    wait_until(socket.exists, "the daemon listens")
    do_the_main_job(cli, target.pid, "--socket", socket)
    expect_sound(target)


def test_cmake_package(
    workspace: Workspace, cli: Cli, start: Start, shared_tmp: Path, plain_build: None
) -> None:
    (shared_tmp / "CMakeLists.txt").write_text(CONSUMER)
    (shared_tmp / "version.c").write_text(
        "#include <lateattach/lateattach.h>\n#include <stdio.h>\n"
        "int main(void) { puts(latt_version()); }\n"
    )
    shutil.copy(TARGETS / "tools" / "ten_lines.c", shared_tmp)
    shutil.copy(TARGETS / "demangle" / "filter.c", shared_tmp)
    shutil.copy(TARGETS / "target.h", shared_tmp)
    build = shared_tmp / "build"
    run("cmake", "-S", shared_tmp, "-B", build, f"-DCMAKE_PREFIX_PATH={workspace.prefix}")
    run("cmake", "--build", build)
    assert run(build / "version").strip() in run(workspace.lateattach, "--version")
    target = ready(start(waiter(workspace)))
    assert "libc.so.6" in cli.ok("attach", target.pid, "--tool", build / "libmine.so", "-d", "1ms")


@pytest.mark.parametrize("manager", ["system", "user"])
def test_units(workspace: Workspace, manager: str) -> None:
    units = sorted((workspace.prefix / "lib" / "systemd" / manager).iterdir())
    assert f'ExecStart="{workspace.prefix}/bin/lateattachd"' in units[0].read_text()
    command: list[Argument] = ["env", f"XDG_RUNTIME_DIR={workspace.scratch()}"]
    command += [require("systemd-analyze"), f"--{manager}", "verify", "--man=no", *units]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 0 and "lateattachd" not in result.stderr, result.stderr


def test_manual_pages_are_well_formed(workspace: Workspace) -> None:
    pages = list(workspace.prefix.glob("share/man/*/*"))
    assert pages and run(require("mandoc"), "-Tlint", "-Wwarning", *pages) == ""


def test_manual_pages_match_help(workspace: Workspace) -> None:
    prefix = workspace.prefix
    for program, section in (("lateattach", 1), ("lateattachd", 8)):
        page = (prefix / f"share/man/man{section}/{program}.{section}").read_text()
        own = [command for command in commands(prefix) if command.split()[0] == program]
        in_help = {option for command in own for option in options(prefix, command)}
        in_page = re.findall(r"^\.It .*Fl (-[\w-]+)", page, re.M)
        advice = f"list it in packaging/man/{program}.{section}"
        assert {f"-{option}" for option in in_page} == in_help | {"--version"}, advice
        if program == "lateattach":
            assert re.findall(r"^\.It Cm (\w+)", page, re.M) == verbs(prefix), advice


def test_tarball_in_a_bare_container(
    workspace: Workspace, start: Start, shared_tmp: Path, namespaces: None, plain_build: None
) -> None:
    """The container has the target and its libc: no shell, and nothing that we depend on."""
    require_success("the right to become another user", *as_user(NOBODY), "true")
    root, tarball = shared_tmp / "root", shared_tmp / "dropped.tar.gz"
    for directory in ("dev", "proc", "run"):
        (root / directory).mkdir(parents=True)
    run(ROOT / "packaging" / "tarball" / "make-tarball", BUILD, tarball)
    run("tar", "-C", root, "-xf", tarball)
    shutil.copy(waiter(workspace), root / "target")
    run("cp", "--parents", *re.findall(r"/\S+", run("ldd", root / "target")), root)

    # A launcher is given the program to start on each node, which is not the loader that runs it.
    dropped = Cli(root / "dropped/bin/lateattach")
    [itself] = dropped.json("ps", os.getpid(), "--launcher=env")["targets"]
    assert itself["pid"] == os.getpid()

    build_container = f"""
        mount --bind -o ro . . && cd "$PWD" && mount -t proc proc proc && mount -t tmpfs run run &&
        mount -t tmpfs dev dev && touch dev/null && mount --bind /dev/null dev/null &&
        exec unshare --root=. --setuid={NOBODY} --setgid={NOBODY} /target"""
    isolate = ["unshare", "--mount", "--pid", "--net", "--fork", "--kill-child"]
    target = ready(start(*isolate, "sh", "-c", build_container, cwd=root))
    (inside,) = children(target.pid)
    enter = ["nsenter", f"--target={inside}", "--mount", "--pid", "--net", "--root", "--wd"]
    enter += [f"--setuid={NOBODY}", f"--setgid={NOBODY}"]
    mounts = Path(f"/proc/{inside}/mounts").read_text()
    assert re.search(r"^\S+ / \S+ ro,", mounts, re.M)

    cli = Cli(Path("/dropped/bin/lateattach"), *enter)
    do_the_main_job(cli, 1)
    (command,) = manual.commands("docs/install.md", "In a container")
    words = re.sub(r"^/opt/[^/]*", "/dropped", command).split()
    assert "replay_end" in run(*enter, *words, "-d", "1ms")
    start(*enter, "/dropped/bin/lateattachd", "--socket", "/run/socket")
    wait_until(Path(f"/proc/{inside}/root/run/socket").exists, "the daemon listens")
    do_the_main_job(cli, 1, "--socket", "/run/socket")
    expect_sound(target)
