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
