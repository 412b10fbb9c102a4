"""`run`: tools from before the first constructor, in a command that is otherwise as it would be."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, Event, living, read_events, select
from support.glibc import Glibc
from support.launching import announcer, announcing_program
from support.needs import require
from support.process import NOBODY, Argument, Start, ready, wait_until
from support.procfs import first_child
from support.puppet import Puppet, plugin
from support.workspace import Workspace

QUIET = "run", "--tool=events", "-o", "/dev/null", "--"


def test_ids_are_in_one_column_of_the_text(cli: Cli) -> None:
    text = cli.run("run", "--tool=events", "--", "true").stderr
    assert " library_init_begin " in text and " thread_start " in text
    assert len({line.index(" #") for line in text.splitlines() if " #" in line}) == 1


def test_tools_come_before_every_constructor(cli: Cli, glibc: Glibc) -> None:
    program = announcing_program(glibc)
    preload = f"LD_PRELOAD={announcer(glibc, 'preloaded')}"
    alone = subprocess.run(["env", "WORD=w", preload, program, "x"], capture_output=True, text=True)
    # Alone, the library that goes before libc has no environment yet.
    expected = alone.stdout.replace("first -", "first w").splitlines()
    assert expected[:5] == ["first w", "plain w", "preloaded w", "program w", "main announces x"]

    tool = glibc.library("launch/speaks")
    unchecked = "ASAN_OPTIONS=verify_asan_link_order=0"
    text = cli.under("env", "WORD=w", preload, unchecked).ok("run", "-t", tool, "--", program, "x")
    lines = text.splitlines()[1:]  # The first is from the preload in the client.
    assert lines[:11] == ["tool", *expected[:5], "~tool", *expected[5:]]


def test_command_that_is_started_through_its_loader(cli: Cli, glibc: Glibc) -> None:
    lines = cli.ok(*QUIET, glibc.loader, announcing_program(glibc), "x").splitlines()
    assert "main announces x" in lines


def picture(events: list[Event]) -> list[str]:
    """What is alive, less what differs from one process to the next."""
    keys = "event", "path", "build_id", "namespace", "size", "key", "role"
    return sorted(str([birth.get(key) for key in keys]) for birth in living(events))


def work(puppet: Puppet) -> None:
    puppet.exercise()
    puppet.load()
    puppet.start()
    puppet.load(puppet.other_plugin, apart=True)
    puppet.key()
    puppet.start()


def test_early_and_late_end_with_one_picture(
    cli: Cli, start: Start, attach: Attach, glibc: Glibc, tmp_path: Path
) -> None:
    file = tmp_path / "early.jsonl"
    early = Puppet(start, glibc, *cli.command("run", "-t", "events", "-o", file, "--"))
    late = Puppet(start, glibc)
    work(early)
    work(late)
    expected = picture(attach(late.pid, "events").detach())
    cli.ok("detach", first_child(early.pid))
    assert early.process.popen.stderr and b"detached" in early.process.popen.stderr.readline()
    assert picture(read_events(file)) == expected
    assert len(select(read_events(file), "thread_start", replayed=False)) == 3


@pytest.mark.parametrize("how", ["run", "attach"])
def test_beside_an_auditor_that_redirects(
    cli: Cli, start: Start, attach: Attach, workspace: Workspace, glibc: Glibc, how: str
) -> None:
    cache, file = workspace.scratch(), workspace.scratch() / "events.jsonl"
    ours = [*workspace.prefix.rglob("lateattach-agent.so"), *workspace.prefix.rglob("events.so")]
    for library in (plugin(glibc), *ours):
        shutil.copy(library, cache)
    libc = "-nostdlib" if glibc.flags else "-Wl,--no-as-needed,-lc"
    auditor = workspace.library("launch/redirects", f'-DCACHE="{cache}"', libc)
    launcher = cli.command("run", "-t", "events", "-o", file, "--") if how == "run" else []
    puppet = Puppet(start, glibc, "env", f"LD_AUDIT={auditor}", *launcher)
    client = attach(puppet.pid, "events") if how == "attach" else None
    puppet.exercise()
    puppet.load()
    puppet.process.end_input()
    assert puppet.process.wait() == 0
    events = client.rest() if client else read_events(file)
    assert len(select(events, "library_load", path=str(cache / "plugin.so"))) == 2
    assert select(living(events), "library_load", path=str(auditor))
    assert len(select(events, "thread_exit")) == len(select(events, "key_delete")) == 1


def test_status_and_stdio_pass_through(cli: Cli, user: int | None) -> None:
    command = cli.as_user(user).command(*QUIET, "sh", "-c", 'read a; echo "$a"; echo e >&2; exit 7')
    result = subprocess.run(command, input="line\n", capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (7, "line\n", "e\n")
    assert cli.run(*QUIET, "sh", "-c", "kill -USR1 $$").returncode == -signal.SIGUSR1


def test_events_go_to_stderr_unless_told(cli: Cli) -> None:
    result = cli.run("run", "-t", "events", "--", "echo", "-n", "--json")
    assert result.stdout == "--json" and "process_exit status=0" in result.stderr
    assert "replay_end" in cli.ok("run", "-t", "events", "-o", "-", "--", "true")


@pytest.mark.parametrize(
    "command",
    ["env", "ls /proc/self/fd", "cat /proc/self/limits", "grep -E ^(Sig[BI]|Tr) /proc/self/status"],
)
def test_command_inherits_nothing_of_ours(cli: Cli, command: str) -> None:
    launcher = "prlimit", "--nofile=500:", "env", "--ignore-signal=HUP,CHLD", "--block-signal=INT"
    alone = subprocess.run([*launcher, *command.split()], capture_output=True, text=True)
    assert cli.under(*launcher).ok(*QUIET, *command.split()) == alone.stdout != ""


def test_pipe_closes_when_the_command_closes_it(cli: Cli, start: Start) -> None:
    client = start(*cli.command(*QUIET, "sh", "-c", "exec >&-; read a; exit 3"))
    with pytest.raises(EOFError):
        client.read_line()
    client.send("")
    assert client.wait() == 3


def test_signals_reach_the_command(cli: Cli, start: Start, workspace: Workspace) -> None:
    client = ready(start(*cli.command(*QUIET, workspace.program("launch/reports_signals"))))
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGWINCH):
        client.popen.send_signal(number)
        assert client.read_line() == f"{number} 0"
    subprocess.run([require("kill"), "-s", "RTMIN+1", "-q", "42", str(client.pid)], check=True)
    assert client.read_line() == f"{signal.SIGRTMIN + 1} 42"
    client.popen.terminate()
    assert client.wait() == -signal.SIGTERM


def test_ctrl_c_comes_once(cli: Cli, start: Start, workspace: Workspace) -> None:
    ours, theirs = os.openpty()
    with open(ours, "wb", 0) as keys, open(theirs, "rb", 0):
        command = cli.command(*QUIET, workspace.program("launch/reports_signals"))
        client = ready(start("setsid", "--ctty", *command, stdin=theirs))
        keys.write(b"\x03")
        assert client.read_line() == f"{signal.SIGINT} 0"
        client.popen.send_signal(signal.SIGWINCH)
        assert client.read_line() == f"{signal.SIGWINCH} 0"
        client.popen.terminate()
        client.wait()


def test_command_outlives_its_tools_and_its_client(cli: Cli, start: Start) -> None:
    command = cli.command("run", "-t", "events", "-o", "/dev/null", "-d", "1ms", "--", "cat")
    client = start(*command, stderr=subprocess.STDOUT)
    assert "detached" in client.read_line()
    assert client.ask("one") == "one"
    client.popen.kill()
    client.wait()
    assert client.ask("two") == "two"


def test_sanitized_program(cli: Cli, host: Glibc) -> None:
    program = host.program("launch/announces", "-DMAIN", "-fsanitize=address")
    assert "main announces x" in cli.ok(*QUIET, program, "x")


def test_command_that_cannot_run(cli: Cli, host: Glibc, tmp_path: Path) -> None:
    assert "no such command" in cli.refusal(*QUIET, "no-such-command", status=127)
    assert "no such file" in cli.refusal(*QUIET, "./no-such-file", status=127)
    assert "Permission denied" in cli.refusal(*QUIET, tmp_path)
    script = tmp_path / "script"
    script.write_text("#!/no/such/shell\n")
    script.chmod(0o755)
    assert "interpreter" in cli.refusal(*QUIET, script, status=127)
    lacking = "-DMAIN", f"-Wl,--no-as-needed,{announcer(host, 'plain')}"
    result = cli.run(*QUIET, host.program("launch/announces", *lacking))
    assert result.returncode == 127
    assert "libplain.so" in result.stderr and "before its first constructor" in result.stderr


@pytest.mark.parametrize(
    ("cc", "flags", "says"), [("cc", ["-static"], "statically linked"), ("musl-gcc", [], "musl")]
)
def test_other_libc_is_refused_unrun(
    cli: Cli, workspace: Workspace, cc: str, flags: list[str], says: str
) -> None:
    program = workspace.program("launch/announces", "-DMAIN", *flags, cc=cc)
    assert says in cli.refusal(*QUIET, program)


@pytest.mark.parametrize(("mode", "says"), [(0o4755, "is setuid"), (0o2755, "is setgid")])
def test_setuid_is_refused_unrun(
    root: None, cli: Cli, shared_tmp: Path, mode: int, says: str
) -> None:
    program, script = Path(shutil.copy("/bin/echo", shared_tmp)), shared_tmp / "script"
    program.chmod(mode)
    script.write_text(f"#!{program}\n")
    script.chmod(0o755)
    assert f"it {says}" in cli.as_user(NOBODY).refusal(*QUIET, program)
    assert f"its interpreter {says}" in cli.as_user(NOBODY).refusal(*QUIET, script)
    assert cli.ok(*QUIET, program, "gains nothing") == "gains nothing\n"


def test_command_does_not_run_without_all_its_tools(cli: Cli, host: Glibc) -> None:
    for tool, says in (
        (f"{host.library('launch/speaks')}:fail", "asked to fail"),
        ("events:nothing", "no such option"),
        ("./missing.so", "missing.so"),
    ):
        message = cli.refusal("run", "-t", tool, "--", announcing_program(host))
        assert says in message


@pytest.fixture
def holder(workspace: Workspace) -> list[Argument]:
    return [workspace.program("launch/holds", *workspace.linking()), "echo", "ran"]


def test_held_process_can_be_read(cli: Cli, start: Start, holder: list[Argument]) -> None:
    client = start(*holder)
    pid = client.read_line()
    assert cli.json("inspect", pid)["process"]["phase"] == "loading"
    assert "TracerPid:\t0" in Path(f"/proc/{pid}/status").read_text()
    assert [client.ask("r"), client.read_line()] == ["ran", "status 0"]


def test_held_process_ends_with_its_holder(start: Start, holder: list[Argument]) -> None:
    client = start(*holder)
    client.read_line()
    assert client.ask("close") == "status -1"
    client = start(*holder)
    client.read_line()
    client.popen.kill()
    wait_until(lambda: client.popen.poll(), "the holder has gone")
    with pytest.raises(EOFError):
        client.read_line()
