"""`print` among libraries: namespaces, thread-local blocks, and files that have changed."""

import errno
import shutil
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.daemon import Daemon
from support.glibc import Glibc
from support.loading import waiter
from support.process import Start, as_user, at_rest, ready
from support.variables import print_each
from support.workspace import Workspace

LOADER = ("print/loads_copies", "-ldl")


def test_three_copies_in_a_process_with_no_thread(glibc: Glibc, start: Start, cli: Cli) -> None:
    plugin = glibc.library("print/plugin")
    pid = at_rest(start(glibc.program(*LOADER), plugin, plugin, plugin)).pid
    choices = cli.refusal("print", pid, "plugged").split("say which: ")[1].strip().split(", ")
    assert choices == [f"[[{namespace}]]::plugged" for namespace in range(3)]
    names = ["plugged", "plugin.so::private_to_it", "'plugin'::plugged_here"]
    for offset, name in enumerate(names):
        replies = print_each(cli, pid, [f"[[{namespace}]]::{name}" for namespace in range(3)])
        assert [each["value"] - offset for each in replies] == [10, 20, 30]
        assert [each["namespace"] for each in replies] == [0, 1, 2]
        assert {each["library"] for each in replies} == {str(plugin)}
    own, error = print_each(cli, pid, ["own_here", "errno"])
    assert (own["value"], error["value"]) == (4, errno.EDOM)
    place = cli.json("print", pid, "&[[2]]::plugged_here", "--where")["place"]
    assert (place["symbol"], place["namespace"], place["tls_of"]) == ("plugged_here", 2, pid)


@pytest.mark.matrix
def test_thread_that_has_no_block(host: Glibc, start: Start, cli: Cli) -> None:
    program = host.program(*LOADER, "-DIDLE_THREAD", "-pthread")
    process = ready(start(program, host.library("print/plugin")))
    (idle,) = process.tids() - {process.pid}
    reply = cli.json("print", process.pid, "plugged_here")
    assert [(each["tid"], each["value"]) for each in reply["threads"]] == [
        (process.pid, 12),
        (idle, None),
    ]
    assert reply["incomplete"] == [{"part": "threads", "reason": "1 of 2 have no value"}]
    assert "no copy yet" in cli.refusal("print", process.pid, "plugged_here", "--thread", idle)


@pytest.mark.parametrize("cc", ["musl-gcc", "cc -static"])
def test_without_libthread_db(workspace: Workspace, start: Start, cli: Cli, cc: str) -> None:
    compiler, *flags = cc.split()
    pid = ready(start(workspace.program(*LOADER, *flags, "-DNO_LOADING", cc=compiler))).pid
    assert "is unavailable; " in cli.refusal("print", pid, "own_here")
    assert "is unavailable; " in cli.refusal("print", pid, "errno")
    assert cli.json("print", pid, "own")["value"] == 3


@pytest.mark.matrix
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_files_that_changed(
    workspace: Workspace, host: Glibc, start: Start, cli: Cli, user: int | None, fate: str
) -> None:
    directory = workspace.scratch()
    files = [
        Path(shutil.copy(each, directory))
        for each in (host.program(*LOADER), host.library("print/plugin"))
    ]
    pid = ready(start(*as_user(user), *files)).pid
    cli = cli.as_user(user)
    expressions = ["own", "(int)plugged", "(int)plugged_here", "plugged"]
    before = print_each(cli, pid, expressions)
    for file in files:
        file.unlink()
        if fate == "replaced":
            shutil.copy(host.library("print/plugin", "-DREBUILT"), file)
    after = print_each(cli, pid, expressions)
    assert [each["value"] for each in after[:3]] == [3, 10, 12]
    assert after[3]["address"] == before[3]["address"]
    # Only root can open a deleted library. For others, its memory still has what it exports.
    assert after[3]["value"] == 10 or (after[3]["type"], after[3]["bytes"]) == (None, "0a000000")


def test_separate_debug_file(workspace: Workspace, start: Start, cli: Cli) -> None:
    plugin = Path(shutil.copy(workspace.library("print/plugin"), workspace.scratch()))
    debug = plugin.with_suffix(".debug")
    subprocess.run(["objcopy", "--only-keep-debug", plugin, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", plugin], check=True)
    pid = ready(start(workspace.program(*LOADER), plugin)).pid
    assert cli.ok("print", pid, "private_to_it") == "(int) 11\n"
    debug.unlink()
    assert "stripped" in cli.refusal("print", pid, "plugin.so::private_to_it")


def test_two_libraries_with_one_name(workspace: Workspace, start: Start, cli: Cli) -> None:
    first, second = (workspace.library("print/plugin", name=f"lib{n}.so") for n in "ab")
    program = workspace.program(*LOADER)
    pid = ready(start("env", f"LD_PRELOAD={first}", program, second)).pid
    choices = cli.refusal("print", pid, "private_to_it").split("say which: ")[1].strip().split(", ")
    assert choices == ["'liba.so'::private_to_it", "'libb.so'::private_to_it"]
    assert [each["value"] for each in print_each(cli, pid, choices)] == [0, 11]


def test_our_own_names_are_not_the_programs(
    workspace: Workspace, start: Start, cli: Cli, daemon: Daemon
) -> None:
    pid = ready(start(waiter(workspace))).pid

    def offers(text: str) -> list[str]:
        return list(daemon.call("Print", pid=pid, expression=text, complete=True)["completions"])

    before = offers("la")
    cli.ok("attach", pid, "--tool=events", "--keep")
    assert offers("la") == before != []
    assert offers("'events.so'::latt_tool_ini") == ["'events.so'::latt_tool_init"]
    assert cli.json("print", pid, "latt_tool_init")["library"].endswith("events.so")
    assert "no variable or function" in cli.refusal("print", pid, "latt_agent_main")
    cli.ok("print", pid, "'lateattach-agent.so'::latt_agent_main")
