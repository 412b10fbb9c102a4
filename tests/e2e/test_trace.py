"""The verb `trace`."""

import re
import subprocess

from support.cli import Cli
from support.process import Start, ready
from support.workspace import Workspace


def test_calls_and_their_summary(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("trace/calls_on_request")))
    words = ["--calls", "getpp*,nothing_*", "--calls", "rand_r"]
    client = start(*cli.command("trace", target.pid, *words), stderr=subprocess.STDOUT)
    assert "lateattach: calls: 'nothing_*' matches no call" in client.read_line()
    target.ask("3")
    client.popen.terminate()
    lines = [client.read_line()]
    while "detached" not in lines[-1]:
        lines.append(client.read_line())
    assert client.wait() == 0
    assert sum("call function=getppid" in line for line in lines) == 3
    assert lines[-4].split() == ["COUNT", "TOTAL", "MEAN", "LONGEST", "NAME"]
    rows = {(line.split()[0], line.split()[-1]) for line in lines[-3:-1]}
    assert rows == {("3", "getppid"), ("3", "rand_r")}


def test_a_command(cli: Cli) -> None:
    result = cli.run("trace", "--calls", "getppid", "--", "sh", "-c", "echo $PPID; exit 7")
    assert result.returncode == 7 and re.fullmatch(r"\d+\n", result.stdout)
    assert "call function=getppid" in result.stderr


def test_a_log_names_its_process_if_there_may_be_several(workspace: Workspace, cli: Cli) -> None:
    script = f"echo $$; exec {workspace.program('load/waiter', '-static')} </dev/null"
    result = cli.run("trace", "--follow", "--calls", "nothing_*", "--", "sh", "-c", script)
    prefix = f"lateattach: process {result.stdout.split()[0]}: "
    assert f"{prefix}calls: 'nothing_*' matches no call" in result.stderr
    assert f"{prefix}not followed: it is statically linked" in result.stderr


def test_a_tool_that_is_given_twice(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("trace/calls_on_request")))
    result = cli.run("trace", target.pid, "--calls", "rand_r", "--tool", "calls:match=getppid")
    assert result.returncode == 2 and "two of the tools are called calls" in result.stderr


def test_the_last_line_owns_up_to_descendants(workspace: Workspace, cli: Cli, start: Start) -> None:
    pids = [ready(start(workspace.program("trace/calls_on_request"))).pid for _ in range(2)]
    for words, ending in [
        ("trace --calls rand_r --tree", "2 processes"),
        ("trace --calls rand_r --follow", "2 processes and any descendants"),
        ("watch --tree", "2 processes and any descendants"),
    ]:
        result = cli.run(*words.split(), *pids, "-d", "1ms")
        assert result.stderr.endswith(f" events of {ending}\n"), words


def test_a_nodes_lines_name_their_host_once(workspace: Workspace, cli: Cli, start: Start) -> None:
    pid = ready(start(workspace.program("trace/calls_on_request"))).pid
    result = cli.run("trace", pid, "--calls", "nothing_*", "--launcher", "env", "-d", "100ms")
    assert "name=labels" in result.stdout
    assert all(line.count(" host=") == 1 for line in result.stdout.splitlines())
    assert f": process {pid}: calls: 'nothing_*' matches no call" in result.stderr
