"""`shell`: scripts on standard input, and typing at a terminal."""

import os
import select
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.cli import Cli
from support.glibc import Glibc
from support.process import DEADLINE_S, NOBODY, Process, Start, await_rest
from support.variables import SOURCE, Variables, run_script
from support.workspace import Workspace

PROMPT = "(lateattach) "
UP, CONTROL_C, CONTROL_D = "\x1b[A", "\x03", "\x04"


@pytest.fixture
def target(host: Glibc, start: Start) -> Variables:
    return Variables(start(host.program(*SOURCE)))


def output_of(cli: Cli, pid: int, *lines: str) -> str:
    result = run_script(cli, pid, lines)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.matrix
def test_threads(cli: Cli, target: Variables) -> None:
    pid, (main, first, second) = target.pid, target.tids
    assert output_of(cli, pid, "p mine", "thread 2", "p mine", f"t {second}", "print mine") == (
        f"(int) 100\nthread 2 is {first} (variables)\n(int) 101\n"
        f"thread 3 is {second} (variables)\n(int) 102\n"
    )
    rows = [line.split()[:2] for line in output_of(cli, pid, "t 2", "i th").splitlines()[2:]]
    assert rows == [["1", str(main)], ["*", "2"], ["3", str(second)]]
    assert " main at " in output_of(cli, pid, "bt") and " work at " not in output_of(cli, pid, "bt")
    assert " work at " in output_of(cli, pid, "thread apply 3 where")
    everyone = output_of(cli, pid, "t a a bt")
    assert " main at " in everyone and " work at " in everyone
    assert output_of(cli, pid, "bt 1").count("  #") == 1
    assert output_of(cli, pid, "thread apply all p mine", "p mine").count("(int) 10") == 4
    assert output_of(cli, second, "p mine") == "(int) 102\n"


@pytest.mark.matrix
def test_data(cli: Cli, target: Variables) -> None:
    def examine(command: str) -> list[str]:
        lines = output_of(cli, target.pid, command).splitlines()
        return [unit for line in lines for unit in line.split("\t")[1:]]

    assert examine("x &counter") == ["0x0000002a"]
    assert examine("x/6dh grid") == ["1", "2", "3", "4", "5", "-6"]
    assert examine("x/ug &highest") == [str(2**64 - 1)]
    assert examine("x/2c unended") == ["97 'a'", "98 'b'"]
    assert examine("x/tb &counter") + examine("x/o &counter") == ["00101010", "052"]
    assert examine("x/f &first.price") == ["9.75"]
    assert examine("x/s hostile") == ['"\\x1b[2J\\xff{, }"']
    assert [unit.split()[1] for unit in examine("x/2a orders")] == ["<first>", "<second>"]
    lines = ["# a comment", "", "p/x counter", "whatis &grid", "quit", "p never_reached"]
    assert output_of(cli, target.pid, *lines) == "(int) 0x2a\ntype = short int (*)[2][3]\n"
    assert " is first+8, " in output_of(cli, target.pid, "info symbol &first.customer")
    assert output_of(cli, target.pid, "info address spot").startswith(f"{target.spots[0]} is spot")
    assert "/libc.so.6\n" in output_of(cli, target.pid, "info sharedlibrary")
    assert "info threads " in output_of(cli, target.pid, "help")


def test_other_verbs(cli: Cli, target: Variables) -> None:
    pid = target.pid
    assert output_of(cli, pid, "info bindings libc") == cli.ok("bindings", pid, "libc")
    assert output_of(cli, pid, "info probes") == cli.ok("probes", pid)
    assert "heap" in output_of(cli, pid, "info memory")
    assert "phase: main" in output_of(cli, pid, "info proc")


def test_a_script_goes_on_after_a_mistake(cli: Cli, target: Variables) -> None:
    mistakes = {
        "frobnicate": "'frobnicate' is not a command",
        "info s": "'info s' is not a command, or not just one",
        "b main": "never stopped or changed",
        "frame 1": "no frame can be chosen",
        "info locals": "local variables and registers are not read",
        "p": "takes an expression",
        "p/q 1": "no format /q",
        "p 1 +": "column 4",
        "x/0x many": "no such format",
        "x/i main": "no such format",
        "thread 9999999": "no thread 9999999",
        "thread two": "not a thread's number",
        "thread apply all": "a command is missing",
        "bt -": "not a number of frames",
        "quit now": "takes nothing more",
        "p \0": "NUL",
    }
    result = run_script(cli, target.pid, [*mistakes, "p counter"])
    assert (result.returncode, result.stdout) == (1, "(int) 42\n")
    messages = result.stderr.splitlines()
    for number, (message, says) in enumerate(zip(messages, mistakes.values(), strict=True), 1):
        assert message.startswith(f"lateattach: line {number}: ") and says in message


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_other_line_ends(cli: Cli, target: Variables, end: str) -> None:
    script = end.join(["p counter", "", "nonsense", "p 1 + 2"])
    command = cli.command("shell", target.pid)
    result = subprocess.run(command, input=script, capture_output=True, text=True)
    assert result.stdout == "(int) 42\n(int) 3\n" and result.stderr.startswith("lateattach: line 3")


def test_nothing_is_held_between_commands(cli: Cli, start: Start, target: Variables) -> None:
    shell = start(*cli.command("shell", target.pid), stderr=subprocess.PIPE)
    shell.send("thread apply all bt\np counter")
    while shell.read_line() != "(int) 42":
        pass
    for tid in target.tids:
        assert "TracerPid:\t0\n" in Path(f"/proc/{tid}/status").read_text()
    assert target.process.ask("") == "43"
    await_rest(target.pid)
    assert shell.ask("p counter") == "(int) 43"
    target.process.close()
    shell.send("p counter")
    assert shell.wait() == 1 and "has ended" in shell.read_errors()


class Terminal:
    def __init__(self, process: Process, terminal: int) -> None:
        self.process = process
        self.terminal = terminal
        self.unread = ""
        self.expect(PROMPT)

    def expect(self, text: str) -> str:
        """Returns what came before it."""
        deadline = time.monotonic() + DEADLINE_S
        while text not in self.unread:
            left_s = max(0.0, deadline - time.monotonic())
            assert select.select([self.terminal], [], [], left_s)[0], (text, self.unread)
            self.unread += os.read(self.terminal, 65536).decode()
        before, self.unread = self.unread.split(text, 1)
        return before

    def type(self, keys: str, then: str) -> str:
        os.write(self.terminal, keys.encode())
        return self.expect(then)

    def enter(self, keys: str) -> str:
        """Returns the last line that the command printed."""
        self.type(f"{keys}\r", "\n")
        return self.expect(PROMPT).strip().split("\n")[-1]


OpenShell = Callable[[Path], Terminal]


@pytest.fixture
def open_shell(cli: Cli, target: Variables) -> Iterator[OpenShell]:
    with ExitStack() as stack:

        def open_one(home: Path) -> Terminal:
            ours, theirs = os.openpty()
            stack.callback(os.close, ours)
            stack.callback(os.close, theirs)
            launcher = cli.command("shell", target.pid)
            settings = ["env", "-u", "XDG_STATE_HOME", f"HOME={home}", "TERM=vt100"]
            command = [*settings, "setsid", "--ctty", *launcher]
            process = Process(command, stdin=theirs, stdout=theirs, stderr=theirs)
            return Terminal(stack.enter_context(process), ours)

        yield open_one


def test_completion(workspace: Workspace, open_shell: OpenShell) -> None:
    terminal = open_shell(workspace.scratch())
    assert terminal.enter("wha\tonly_he\t") == "type = int"
    assert terminal.enter("p 1 + orders[0]->corn\t[1].y") == "(int) 5"
    assert terminal.enter("p/x first.bits.wi\t") == "(unsigned int) 0x12d687"
    assert terminal.enter("inf\tsh\t").endswith("ld-linux-x86-64.so.2")
    terminal.type("p first.co\t", "code  colour  corners")
    terminal.expect("p first.co")
    assert terminal.enter("l\t") == "(enum colour) RED"


def test_history_and_control_keys(workspace: Workspace, open_shell: OpenShell) -> None:
    home = workspace.scratch()
    terminal = open_shell(home)
    assert terminal.enter("p counter") == "(int) 42"
    assert terminal.enter(f"{UP} + 1") == "(int) 43"
    assert "did you mean" in terminal.enter("p countr")
    for _ in range(20):
        terminal.type("p unfinished", "unfinished")
        terminal.type(CONTROL_C, PROMPT)
    assert terminal.enter("p tiny") == "(signed char) -5"
    terminal.type(CONTROL_D, "\n")
    assert terminal.process.wait() == 0
    *_, local_modes, _, _, keys = termios.tcgetattr(terminal.terminal)
    assert local_modes & termios.ICANON and keys[termios.VINTR] == CONTROL_C.encode()
    assert (home / ".local/state/lateattach/history").stat().st_mode & 0o777 == 0o600
    assert open_shell(home).enter(UP * 3) == "(int) 43"


def test_history_stays_out_of_another_users_home(
    root: None, workspace: Workspace, open_shell: OpenShell
) -> None:
    home = workspace.scratch()
    os.chown(home, NOBODY, NOBODY)
    terminal = open_shell(home)
    assert terminal.enter("p counter") == terminal.enter(UP) == "(int) 42"
    assert not list(home.iterdir())


def test_other_verbs_do_not_load_libedit(workspace: Workspace) -> None:
    needs = subprocess.run(["ldd", workspace.lateattach], capture_output=True, text=True).stdout
    assert "liblateattach" in needs and "libedit" not in needs
