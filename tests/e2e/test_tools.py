"""The tool interface, and the life of tools: several at once, and those that cannot start."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, kinds, living, logs, select
from support.footprint import Footprint, untouched
from support.glibc import Glibc
from support.process import Start
from support.puppet import EXERCISE, Puppet, running_tools, tool
from support.workspace import TARGETS, Workspace

WITNESSED = [kind for kind in EXERCISE if "_init_" not in kind and kind != "thread_create"]


def test_ten_lines_built_as_the_manual_says(
    workspace: Workspace, cli: Cli, puppet: Puppet, tmp_path: Path
) -> None:
    package = workspace.installed("lateattach-tool.pc")
    flags = subprocess.check_output(["pkg-config", "--cflags", package], text=True).split()
    library = tmp_path / "mine.so"
    source = TARGETS / "tools" / "ten_lines.c"
    subprocess.run(["cc", "-shared", "-fPIC", *flags, "-o", library, source], check=True)
    text = cli.ok("attach", puppet.pid, "--tool", library, "-d", "1ms")
    assert f"log tool=mine message={puppet.program} (already there)\n" in text
    assert "replay_end" in text.splitlines()[-1]


def test_records_options_and_a_second_start(
    workspace: Workspace, puppet: Puppet, attach: Attach
) -> None:
    greets = tool(workspace, "greets")
    first = attach(puppet.pid, f"{greets}:word=a=b\tc").detach()
    assert kinds(first) == ["record", "replay_end", "log"]
    assert (first[0]["tool"], first[0]["name"], first[2]["message"]) == (
        *("greets", "hello", "goodbye"),
    )
    assert first[0]["fields"] == {
        "build": 0,
        "starts": 1,
        "old_handle": None,
        "bad_kind": -errno.EINVAL,
        "too_much": 0,
        "address": "0xfedcba9876543210",
        "word": "a=b\tc",
    }
    second = attach(puppet.pid, f"{greets}:too_much").detach()
    fields = select(second, "record")[0]["fields"]
    assert [fields[key] for key in ("starts", "old_handle", "too_much", "word")] == [
        *(2, -errno.ESHUTDOWN, -errno.EMSGSIZE, None)
    ]
    assert [event["count"] for event in select(second, "lost")] == [1]


def test_a_rebuilt_tool_loads_afresh(
    workspace: Workspace, puppet: Puppet, attach: Attach, tmp_path: Path
) -> None:
    path, seen = tmp_path / "mine.so", []
    for build in 1, 2, 1:
        path.unlink(missing_ok=True)
        shutil.copy(tool(workspace, "greets", f"-DBUILD={build}"), path)
        fields = attach(puppet.pid, path).detach()[0]["fields"]
        seen.append((fields["build"], fields["starts"]))
    assert seen == [(1, 1), (2, 1), (1, 2)]


def test_tools_come_and_go_in_any_order(
    workspace: Workspace, cli: Cli, puppet: Puppet, attach: Attach
) -> None:
    footprint = Footprint(puppet.pid)
    first = attach(puppet.pid, "events", tool(workspace, "greets"))
    key = puppet.key()
    second = attach(puppet.pid, tool(workspace, "witness"))
    assert running_tools(cli, puppet.pid) == ["events", "greets", "witness"]
    assert cli.json("detach", puppet.pid, "greets")["detached"] == 1
    first.until("log", message="goodbye")
    puppet.exercise()
    first.detach()
    assert running_tools(cli, puppet.pid) == ["witness"]
    third = attach(puppet.pid, "events")
    puppet.do(f"delete {key}")
    assert cli.json("detach", puppet.pid)["detached"] == 2
    footprint.assert_restored()

    for client, expected in (
        (first, ["key_create", *EXERCISE]),
        (second, [*WITNESSED, "key_delete"]),
        (third, ["key_delete"]),
    ):
        living(client.rest())
        assert [kind for kind in kinds(client.live()) if kind in EXERCISE] == expected
    born = [select(client.events, "key_create", key=key)[0] for client in (first, second, third)]
    assert len({(event["id"], event["time_ns"]) for event in born}) == 1


def test_a_tool_with_statics_runs_only_once_at_a_time(
    workspace: Workspace, cli: Cli, puppet: Puppet, attach: Attach
) -> None:
    greets = tool(workspace, "greets")
    client = attach(puppet.pid, greets)
    assert "already" in cli.refusal("attach", puppet.pid, "--tool", greets)
    assert kinds(client.detach()) == ["record", "replay_end", "log"]


def test_ticks_are_ended_with_no_interval(
    workspace: Workspace, puppet: Puppet, attach: Attach
) -> None:
    client = attach(puppet.pid, tool(workspace, "ticks"))
    while len(select(client.events, "log")) < 3:
        client.until("log")
    client.detach()
    assert logs(client.events) == ["tick", "tick", "ended with 0"]


def test_a_loader_callback_defers_loading(
    workspace: Workspace, puppet: Puppet, attach: Attach
) -> None:
    defers = f"{tool(workspace, 'defers')}:path={puppet.other_plugin}"
    client = attach(puppet.pid, "events:only=library", defers)
    puppet.do(f"unload {puppet.load().handle}")
    assert client.until("log")["message"] == "cycled"
    client.detach()
    paths = [event["path"] for event in client.live() if event["id"]]
    assert paths == [str(puppet.plugin)] * 2 + [str(puppet.other_plugin)] * 2


def test_the_program_does_not_wait_for_a_replay(
    workspace: Workspace, puppet: Puppet, attach: Attach, tmp_path: Path
) -> None:
    os.mkfifo(gate := tmp_path / "gate")
    puppet.key()
    client = attach(puppet.pid, f"{tool(workspace, 'witness')}:gate={gate}", until="key_create")
    puppet.exercise()
    with open(gate, "wb", buffering=0) as writer:
        writer.write(b"..")
        living(client.detach())
    assert kinds(event for event in client.live() if event["id"]) == WITNESSED


def test_fini_waits_for_a_callback_in_progress(
    workspace: Workspace, cli: Cli, puppet: Puppet, attach: Attach, tmp_path: Path
) -> None:
    os.mkfifo(gate := tmp_path / "gate")
    footprint = Footprint(puppet.pid)
    client = attach(puppet.pid, f"{tool(workspace, 'witness')}:gate={gate}")
    puppet.process.send("key")
    client.until("key_create")
    cli.refusal("detach", puppet.pid, "--timeout", "100ms")
    gate.write_bytes(b".")
    assert puppet.process.read_line().isdigit()
    assert [event["name"] for event in client.rest()[-2:]] == ["on", "fini"]
    footprint.assert_restored()


@pytest.mark.parametrize(
    "wanted, cause",
    [
        ("{greets}:fail", "latt_tool_init failed: told to fail"),
        ("{greets}:colour=red", "no such option: colour"),
        ("events:only=threads", "'threads' is not a group"),
    ],
)
def test_a_tool_that_does_not_start_leaves_what_a_detach_leaves(
    workspace: Workspace, cli: Cli, puppet: Puppet, attach: Attach, wanted: str, cause: str
) -> None:
    footprint = Footprint(puppet.pid)
    tools = "--tool", tool(workspace, "witness"), "--tool"
    wanted = wanted.format(greets=tool(workspace, "greets"))
    assert cause in cli.refusal("attach", puppet.pid, *tools, wanted)
    footprint.assert_restored()
    assert running_tools(cli, puppet.pid) == []
    puppet.expect_attachable(attach)


def test_what_is_no_tool_or_lacks_a_dependency_is_refused_untouched(
    workspace: Workspace, cli: Cli, puppet: Puppet
) -> None:
    needy = tool(workspace, "greets", "-DNEEDS_PLUGIN", str(puppet.plugin))
    with untouched(puppet.process):
        assert "plugin.so" in cli.refusal("attach", puppet.pid, "--tool", needy)
        assert "latt_tool_init" in cli.refusal("attach", puppet.pid, "--tool", puppet.plugin)
        assert "nonesuch" in cli.refusal("attach", puppet.pid, "--tool", "nonesuch")


@pytest.mark.parametrize("audited", [False, True])
def test_a_target_with_no_spare_static_tls(
    glibc: Glibc, cli: Cli, start: Start, attach: Attach, tmp_path: Path, audited: bool
) -> None:
    auditor = glibc.library("attach/auditor", "-nostdlib")
    puppet = Puppet(start, glibc, "env", f"LD_AUDIT={auditor if audited else ''}")
    for size in 512, 64:
        hog = glibc.library("attach/hogs_static_tls", f"-DSIZE={size}")
        for count in range(1000):
            if puppet.ask(f"load {shutil.copy(hog, tmp_path / f'{size}-{count}.so')}") == "failed":
                break
    needy = glibc.library("attach/hogs_static_tls", "-DSIZE=256", "-DAS_TOOL")
    assert "static TLS" in cli.refusal("attach", puppet.pid, "--tool", needy)
    puppet.expect_attachable(attach)


@pytest.mark.matrix
def test_a_plugin_is_still_found_through_its_callers_runpath(
    host: Glibc, puppet: Puppet, attach: Attach, tmp_path: Path
) -> None:
    (tmp_path / "plugins").mkdir()
    hidden = shutil.copy(puppet.plugin, tmp_path / "plugins")
    opener = host.library("attach/opens_plugin", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins")
    client = attach(puppet.pid, "events")
    puppet.load(Path(shutil.copy(opener, tmp_path)))
    assert select(client.detach(), "library_load", path=str(hidden))


@pytest.mark.matrix
def test_interposers_keep_their_order(host: Glibc, start: Start, attach: Attach) -> None:
    preloads = [host.library("attach/interposes", f"-DMARK={mark}") for mark in (1, 2)]
    puppet = Puppet(start, host, "env", f"LD_PRELOAD={preloads[0]}:{preloads[1]}")
    client = attach(puppet.pid, "events:only=key")
    puppet.process.send("key")
    *marks, key = (int(puppet.process.read_line()) for _ in range(3))
    assert marks == [1, 2]
    client.detach()
    assert [(event["key"], bool(event["time_ns"])) for event in client.live()] == [(key, True)]
