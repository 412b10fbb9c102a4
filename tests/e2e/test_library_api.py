"""liblateattach as an outside program meets it: installed, and found through pkg-config."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.loading import expect_sound, marker, waiter
from support.needs import require
from support.process import NO_SUCH_PID, Process, Start, ready
from support.snapshots import libraries, library_at
from support.workspace import ROOT, Workspace, is_sanitized

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def headers(folder: str) -> list[str]:
    return sorted(path.name for path in (ROOT / folder / "include" / "lateattach").iterdir())


def pkg_config(workspace: Workspace, *arguments: str) -> list[str]:
    only_ours = {"PKG_CONFIG_LIBDIR": str(workspace.installed("pkgconfig"))}
    output = subprocess.check_output(["pkg-config", *arguments], env=os.environ | only_ours)
    return output.decode().split()


def build_flags(workspace: Workspace) -> list[str]:
    library = workspace.installed("liblateattach.so")
    flags = [*pkg_config(workspace, "--cflags", "--libs", "lateattach")]
    if is_sanitized():
        flags.append("-fsanitize=address,undefined")
    return [*flags, f"-Wl,-rpath,{library.parent}"]


def build(workspace: Workspace, source: str, *flags: str, compiler: str = "cc") -> Path:
    """Unlike Workspace.program(), it has only pkg-config's word for where we are."""
    program = workspace.scratch() / "program"
    command = [require(compiler), *flags, "-", "-o", str(program), *build_flags(workspace)]
    subprocess.run(command, input=source, text=True, check=True)
    return program


@pytest.fixture(scope="module")
def client(workspace: Workspace) -> Cli:
    return Cli(workspace.program("api/client", "-pthread", *build_flags(workspace)))


@pytest.fixture
def target(workspace: Workspace, start: Start) -> Process:
    return ready(start(workspace.program("inspect/has_threads", "-pthread"), "worker"))


@pytest.mark.parametrize(
    ("compiler", "language"), [("cc", "-xc -std=c11"), ("c++", "-xc++ -std=c++11")]
)
@pytest.mark.parametrize(
    ("package", "header"),
    [
        *(("lateattach", header) for header in headers("libattach") + headers("proto")),
        *(("lateattach-tool", header) for header in headers("agent")),
        ("lateattach-demangle", "demangle.h"),
    ],
)
def test_header_compiles_alone(
    workspace: Workspace, compiler: str, language: str, package: str, header: str
) -> None:
    flags = [*language.split(), *STRICT, *pkg_config(workspace, "--cflags", package)]
    source = f"#include <lateattach/{header}>\n" * 2
    command = [require(compiler), *flags, "-fsyntax-only", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_all_headers_go_together(workspace: Workspace) -> None:
    """No name means one thing to a tool and another to a client."""
    include = workspace.prefix / "include"
    source = "".join(f"#include <lateattach/{path.name}>\n" for path in include.glob("*/*.h"))
    command = ["cc", "-xc", *STRICT, f"-I{include}", "-fsyntax-only", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_links_from_cxx(workspace: Workspace) -> None:
    source = "#include <lateattach/lateattach.h>\n#include <cstdio>\n"
    source += "int main() { std::puts(latt_version()); }\n"
    version = Cli(build(workspace, source, "-xc++", compiler="c++")).ok()
    assert version.split() == pkg_config(workspace, "--modversion", "lateattach")


def test_exports_are_what_the_header_declares(workspace: Workspace) -> None:
    text = "".join(workspace.installed(name).read_text() for name in headers("libattach"))
    header = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", workspace.installed("liblateattach.so")], text=True
    )
    exported = set(re.findall(r" T (\w+)@@LATEATTACH_\d", listing))
    assert exported == set(re.findall(r"\b(latt_\w+)\(", header))
    manual = (ROOT / "docs" / "library.md").read_text()
    assert [name for name in exported if name not in manual] == []


def test_inspect(client: Cli, cli: Cli, target: Process) -> None:
    snapshot = cli.json("inspect", target.pid)
    assert client.ok("inspect", target.pid).splitlines() == [
        *(f"{library['path']} {library['bias']}" for library in libraries(snapshot)),
        *(f"{thread['tid']} {thread['pthread']}" for thread in snapshot["threads"]),
    ]


def test_caller_with_its_own_thread_db_callbacks(
    workspace: Workspace, client: Cli, target: Process
) -> None:
    flags = ["-pthread", "-DOWN_DEBUGGER", "-rdynamic", *build_flags(workspace)]
    debugger = Cli(workspace.program("api/client", *flags))
    assert debugger.ok("inspect", target.pid) == client.ok("inspect", target.pid)


def test_errors_are_returned_and_not_printed(client: Cli) -> None:
    result = client.run("inspect", NO_SUCH_PID)
    assert result.stdout.startswith("error 3: there is no process") and result.stderr == ""


def test_options_of_other_versions_and_misuse(client: Cli, target: Process) -> None:
    assert client.ok("misuse", target.pid) == ""


def test_several_threads_at_once(client: Cli, target: Process) -> None:
    assert client.ok("threads", target.pid) == ""


def test_load_and_attach(workspace: Workspace, client: Cli, cli: Cli, start: Start) -> None:
    target = ready(start(waiter(workspace)))
    bias = client.ok("load", target.pid, marker(workspace)).strip()
    assert target.read_line() == "loaded 0"
    snapshot = cli.json("inspect", target.pid)
    assert library_at(snapshot, marker(workspace))["bias"] == bias

    replayed = client.ok("attach", target.pid, "events").splitlines()
    assert replayed == [library["path"] for library in libraries(snapshot)]
    expect_sound(target)


def test_examples_in_the_manual(workspace: Workspace, target: Process) -> None:
    manual = (ROOT / "docs" / "library.md").read_text()
    listing, following = (
        Cli(build(workspace, source, "-xc", *STRICT))
        for source in re.findall(r"```c\n(#include.*?)```", manual, re.DOTALL)
    )
    assert "worker" in listing.ok(target.pid)
    assert "libc.so.6" in following.ok(target.pid)
