"""Arguments, help, and where the results go."""

import json
import os
import re
import shlex
import subprocess

import pytest

from support.cli import VERBS, Cli
from support.process import NO_SUCH_PID, Process, Start, ready
from support.workspace import Workspace

USAGE = 2


@pytest.fixture
def target(workspace: Workspace, start: Start) -> Process:
    return ready(start(workspace.program("inspect/has_threads", "-pthread")))


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("", "no command"),
        ("inspekt PID", "'inspekt' is not a command"),
        ("PID", "is not a command"),
        ("inspect", "needs a process id"),
        ("inspect firefox", "'firefox' is not a process id"),
        ("inspect ''", "not a process id"),
        ("inspect 0", "not a process id"),
        ("inspect -p -1", "not a process id"),
        ("inspect 4294967296000", "not a process id"),
        ("inspect '\x1b[2J\n'", r"'\x1b[2J\x0a' is not"),
        ("inspect PID threads", "one argument too many"),
        ("inspect PID,", "not a process id"),
        ("inspect PID --job 7", "--job stands for the process id"),
        ("inspect --job 7 --job 8", "given twice"),
        ("inspect --name=", "name is empty"),
        ("inspect --rank 3", "needs a process id"),
        ("inspect PID --rank 5-3", "not a set of ranks"),
        ("inspect PID --host n[1-", "not a list of hosts"),
        ("inspect PID PID --only stacks", "'stacks' is not a part"),
        ("inspect PID --keep", "has no option --keep"),
        ("inspect PID -xh", "has no option -x"),
        ("inspect PID --json=yes", "takes no value after --json"),
        ("inspect PID --only", "needs a value after --only"),
        ("inspect PID --only stacks", "'stacks' is not a part"),
        ("inspect PID --only threads,", "'' is not a part"),
        ("inspect PID --format xml", "'xml' is not a format"),
        ("--json inspect PID", "the command must come before --json"),
        ("stacks PID -o /nowhere/a.html", "stands for; end it in .json or .txt"),
        ("profile PID -o /nowhere/a.svg", "end it in .html, .pb.gz"),
        ("heap PID -o /nowhere/a.pftrace", "end it in .html, .pb.gz"),
        ("trace PID --calls read -o /nowhere/a.pb.gz", "end it in .ctf, .pftrace"),
        ("watch PID -o /nowhere/a.jsonl.gz", "end it in .ctf, .pftrace"),
        ("load PID", "needs a library"),
        ("attach PID -t events -d soon", "'soon' is not a time"),
        ("attach PID -t events -d 0", "not a time"),
        ("attach PID -t events -d 1e3", "not a time"),
        ("attach PID -t events --timeout=-1", "not a time"),
        ("attach PID events", "did you mean --tool events"),
        ("run -t events", "needs a command"),
        ("run -t events ls", "all of it after --"),
        ("run -t events --", "needs a command"),
        ("profile --launcher=false -- ls", "stands for the process"),
        ("heap PID --launcher=false --keep -o /nowhere/a.html", "returns at once"),
        ("run -- ls", "needs a tool"),
        ("run -t events --daemon -- ls", "has no option --daemon"),
        ("trace PID", "what to record"),
        ("trace PID --calls=", "pattern is empty"),
        ("trace --gpu", "needs a process id"),
        ("report", "needs a file"),
        ("report a --diff b --diff c", "--diff is given twice"),
        ("report a --callers b --callers c", "--callers is given twice"),
        ("watch PID --persist -d 1s", "leave out --keep and -d"),
        ("list --socket=", "path is empty"),
        ("list 7", "one argument too many"),
        ("end", "needs a stream's id"),
        ("end 0", "'0' is not a stream's id"),
        ("subscribe 7 --since=", "'' is not an event's seq"),
    ],
)
def test_wrong_usage(cli: Cli, target: Process, line: str, says: str) -> None:
    arguments = shlex.split(line.replace("PID", str(target.pid)))
    message = cli.refusal(*arguments, status=USAGE)
    assert says in message and "; " in message


def test_help_and_version(cli: Cli) -> None:
    assert max(map(len, cli.ok("--help").splitlines())) <= 80
    listed = re.findall(r"^  (\w+)  +[A-Z]", cli.ok("--help"), re.MULTILINE)
    assert sorted(listed) == VERBS, "each file of cli/verbs/ has the one verb of its name"
    assert re.fullmatch(r"lateattach \d+\.\d+\.\d+\n", cli.ok("--version"))


@pytest.mark.parametrize("verb", VERBS)
def test_help_of_each_command(workspace: Workspace, verb: str) -> None:
    cli = Cli(workspace.lateattach)
    text = cli.ok(verb, "--help")
    assert text == cli.ok("help", verb)
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("alias", ["--daemon", "--socket x", "--socket=x"])
def test_help_behind_an_alias(workspace: Workspace, alias: str) -> None:
    cli = Cli(workspace.lateattach)
    for words in ["--help"], ["help"], ["help", "ps"], ["ps", "--help"], ["--version"]:
        assert cli.ok(*alias.split(), *words) == cli.ok(*words)


def test_format_follows_the_file_name(workspace: Workspace, cli: Cli, target: Process) -> None:
    directory = workspace.scratch()
    (directory / "a.json").write_text("longer than the result" * 1000)
    for name, *options in (["a.json"], ["b.txt", "--format=json"]):
        assert cli.ok("inspect", "-p", target.pid, "-o", directory / name, *options) == ""
        assert json.loads((directory / name).read_text())["process"]["pid"] == target.pid
    for name, *options in (["c.txt"], ["d.json", "--format=text"], ["e.svg", "--format=text"]):
        cli.ok("inspect", target.pid, "-o", directory / name, *options)
        assert (directory / name).read_text().startswith(f"process {target.pid}:")


def test_a_binary_profile_is_kept_from_the_terminal(cli: Cli, target: Process) -> None:
    ours, theirs = os.openpty()
    with open(ours, "rb", 0), open(theirs, "rb", 0):
        command = cli.command("profile", target.pid, "-d", "1ms", "--format=pprof")
        result = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, text=True)
    assert result.returncode == USAGE and "name a file with -o" in result.stderr


def test_failure_leaves_files_as_they_were(workspace: Workspace, cli: Cli) -> None:
    old = workspace.scratch() / "old"
    old.write_text("precious")
    for path in (old, old.with_name("new")):
        cli.refusal("inspect", NO_SUCH_PID, "-o", path)
    assert [path.read_text() for path in old.parent.iterdir()] == ["precious"]


def test_output_that_cannot_be_written(workspace: Workspace, cli: Cli, target: Process) -> None:
    nowhere = workspace.scratch() / "missing" / "file"
    assert "No such file" in cli.refusal("inspect", target.pid, "-o", nowhere)
    assert "make room" in cli.refusal("inspect", target.pid, "-o", "/dev/full")
    closed = cli.under("sh", "-c", 'exec "$@" >&-', "sh").command("inspect", target.pid)
    result = subprocess.run(closed, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "cannot write to standard output" in result.stderr
