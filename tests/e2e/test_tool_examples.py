"""The examples of the tool writer's guide, as they are installed, built as the guide says."""

import subprocess
from pathlib import Path

import pytest

from support.events import Attach, logs, select
from support.needs import require
from support.process import Start, ready
from support.puppet import Puppet
from support.workspace import ROOT, Workspace

NAMES = sorted(source.stem for source in (ROOT / "examples/tools").glob("*.c"))
SCRIPT = "import os, sys\nprint('ready')\nfor line in sys.stdin: print(eval(line))"


def build(workspace: Workspace, name: str, directory: Path) -> Path:
    package = workspace.installed("lateattach-tool.pc")
    [source] = workspace.prefix.glob(f"share/doc/**/examples/tools/{name}.c")
    flags = subprocess.check_output(["pkg-config", "--cflags", package], text=True).split()
    library = directory / f"{name}.so"
    flags += "-Wall", "-Werror", "-shared", "-fPIC"
    subprocess.run(["cc", *flags, "-o", library, source], check=True)
    return library


@pytest.mark.parametrize("name", NAMES)
def test_each_builds_and_starts(
    workspace: Workspace, puppet: Puppet, attach: Attach, tmp_path: Path, name: str
) -> None:
    client = attach(puppet.pid, build(workspace, name, tmp_path))
    puppet.exercise()
    assert select(client.detach(), "replay_end")


@pytest.mark.parametrize(
    "name, expression, value, message",
    [
        ("counts_bytes", "os.write(1, b'')", "0", "2 bytes"),
        ("failures", "__import__('ctypes').CDLL(None).open(b'/no/such', 0)", "-1", "open failed"),
        ("big_blocks", "len(bytearray(10**7))", "10000000", "alloc gave 10000001 bytes"),
        ("rebinds", "os.getpid()", "1", None),
    ],
)
def test_they_do_what_they_say(
    workspace: Workspace,
    start: Start,
    attach: Attach,
    tmp_path: Path,
    name: str,
    expression: str,
    value: str,
    message: str | None,
) -> None:
    python = ready(start(require("/usr/bin/python3"), "-u", "-c", SCRIPT))
    client = attach(python.pid, build(workspace, name, tmp_path))
    assert python.ask(expression) == value
    python.end_input()
    messages = logs(client.rest())
    assert any(message in each for each in messages) if message else not messages
