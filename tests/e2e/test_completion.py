"""The installed completions, by typing at interactive shells."""

import os
import re
import select
import shlex
from collections.abc import Iterator

import pytest

from support.help_text import commands, options, verbs
from support.needs import require
from support.process import Process
from support.workspace import Workspace

# Each makes Tab put all that is on offer into the line.
SETUP = {
    "bash": "source {share}/bash-completion/completions/lateattach; bind TAB:insert-completions",
    "zsh": "fpath=({share}/zsh/site-functions $fpath); autoload -U compinit; compinit -uD;"
    " all() {{ _main_complete; compstate[insert]=all; }}; zle -C all complete-word all;"
    " bindkey -e '^I' all; zstyle ':completion:*' command 'ps -e'",
}
NO_STARTUP_FILES = {"bash": "--norc", "zsh": "-f"}
START_OF_LINE = "\x01"


class Shell:
    def __init__(self, process: Process, terminal: int) -> None:
        self.process = process
        self.terminal = terminal

    def type(self, keys: str) -> str:
        """Returns the line that the command printed."""
        while select.select([self.terminal], [], [], 0)[0]:
            os.read(self.terminal, 65536)
        os.write(self.terminal, f"{keys}\n".encode())
        return self.process.read_line()

    def offers(self, line: str) -> set[str]:
        words = self.type(f"{line}\t{START_OF_LINE}echo ").split()
        return set(words[line.count(" "):])


@pytest.fixture(scope="module", params=SETUP)
def shell(request: pytest.FixtureRequest, workspace: Workspace) -> Iterator[Shell]:
    name = request.param
    command = ["setsid", "--ctty", require(name), NO_STARTUP_FILES[name], "-i"]
    home = workspace.scratch()
    (home / "mine.so").touch()
    (home / "more").mkdir()
    environment = {"PATH": f"{workspace.prefix}/bin:/usr/bin:/bin", "HOME": home, "TERM": "vt100"}
    ours, theirs = os.openpty()
    with open(ours, "rb", 0), open(theirs, "rb", 0):
        with Process(command, stdin=theirs, stderr=theirs, cwd=home, env=environment) as process:
            shell = Shell(process, ours)
            setup = SETUP[name].format(share=shlex.quote(f"{workspace.prefix}/share"))
            assert shell.type(f"{setup}; echo ready") == "ready"
            yield shell


def test_verbs(shell: Shell, workspace: Workspace) -> None:
    assert shell.offers("lateattach ") == set(verbs(workspace.prefix))


def test_options_are_those_in_help(shell: Shell, workspace: Workspace) -> None:
    for command in commands(workspace.prefix):
        assert shell.offers(f"{command} --") == set(options(workspace.prefix, command)), command


@pytest.mark.parametrize(
    ("command", "option"),
    [("inspect", "--only"), ("watch", "--events"), ("watch", "--via"), ("inspect", "--format")],
)
def test_choices_are_those_in_help(
    shell: Shell, workspace: Workspace, command: str, option: str
) -> None:
    line = options(workspace.prefix, f"lateattach {command}")[option]
    listing = re.split(r": |  +", line)[-1].split(", whatever")[0]
    offered = {word.rstrip(",") for word in shell.offers(f"lateattach {command} 1 {option} ")}
    assert offered == set(re.split(r", | or ", listing))


def test_bundled_tools(shell: Shell, workspace: Workspace) -> None:
    tools = {path.stem for path in workspace.prefix.rglob("lateattach/tools/*.so")}
    assert shell.offers("lateattach attach 1 --tool ") == tools != set()


def test_process_ids(shell: Shell) -> None:
    pid = str(os.getpid())
    for line in ("inspect ", "inspect --timeout 1s --json ", "load -p "):
        assert pid in shell.offers(f"lateattach {line}{pid[:-1]}"), line


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("lateattach load 1 mi", "mine.so"),
        ("lateattach report a b mi", "mine.so"),
        ("lateattach load -p 1 mi", "mine.so"),
        ("lateattach attach 1 -t ./mi", "./mine.so"),
        ("lateattach run -t events -- sha512s", "sha512sum"),
        ("lateattach run -t events -- cat mi", "mine.so"),
        ("lateattach inspect 1 --only tls,k", "tls,keys"),
        ("lateattach inspect 1 --format=t", "--format=text"),
        ("lateattachd --state m", "more"),
    ],
)
def test_words(shell: Shell, line: str, expected: str) -> None:
    assert {word.rstrip("/,") for word in shell.offers(line)} == {expected}
