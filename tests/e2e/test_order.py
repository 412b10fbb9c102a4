"""The order of tools, their claims, and tools that are refused while others run on."""

import errno
import itertools
import os
import re
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, Event, select
from support.footprint import Footprint
from support.puppet import Puppet, running_tools, tool
from support.workspace import Workspace


def ordered(workspace: Workspace, name: str, **info: int | str) -> Path:
    members = [f'.{k}="{v}"' if isinstance(v, str) else f".{k}={v}" for k, v in info.items()]
    flags = f"-DINFO={','.join(members)}", f"-Wl,-soname,{name}.so"
    return workspace.library("tools/ordered", *flags, name=f"{name}.so")


def who(events: list[Event], step: str) -> str:
    return "".join(event["tool"] for event in select(events, "log", message=step))


def keep(cli: Cli, puppet: Puppet, *tools: Path) -> None:
    cli.ok("attach", puppet.pid, "--keep", *(f"--tool={each}" for each in tools))


def live_order(cli: Cli, puppet: Puppet, attach: Attach) -> str:
    """Of the kept tools, which this ends."""
    client = attach(puppet.pid)
    puppet.do(f"delete {puppet.key()}")
    cli.ok("detach", puppet.pid)
    order = who(client.rest(), "live")
    assert who(client.events, "fini") == order[::-1]
    return order


@pytest.mark.parametrize(
    "a, b, c",
    [
        ({"priority": 2**40}, {}, {"priority": -1}),
        ({"before": "absent, b"}, {"priority": 5}, {"after": "b,c", "priority": 9}),
    ],
)
def test_one_order_however_the_command_names_them(
    workspace: Workspace,
    puppet: Puppet,
    attach: Attach,
    a: dict[str, int | str],
    b: dict[str, int | str],
    c: dict[str, int | str],
) -> None:
    tools = [ordered(workspace, name, **info) for name, info in zip("abc", (a, b, c))]
    for named in itertools.permutations(tools):
        client = attach(puppet.pid, *named)
        puppet.do(f"delete {puppet.key()}")
        events = client.detach()
        assert [who(events, step) for step in ("init", "replay", "live")] == ["abc"] * 3
        assert who(events, "fini") == "cba"


def test_a_later_tool_takes_its_place_among_running_ones(
    workspace: Workspace, cli: Cli, puppet: Puppet, attach: Attach
) -> None:
    keep(cli, puppet, ordered(workspace, "d"), ordered(workspace, "b"))
    keep(cli, puppet, ordered(workspace, "e", priority=1))
    keep(cli, puppet, ordered(workspace, "f", after="d", before="b", priority=7))
    keep(cli, puppet, ordered(workspace, "g"))
    assert live_order(cli, puppet, attach) == "edfbg"


def test_running_tools_keep_their_order_when_its_reason_has_left(
    workspace: Workspace, cli: Cli, puppet: Puppet, attach: Attach
) -> None:
    between = ordered(workspace, "f", after="d", before="b", priority=7)
    keep(cli, puppet, ordered(workspace, "b", priority=5), ordered(workspace, "d"), between)
    cli.ok("detach", puppet.pid, "f")
    keep(cli, puppet, ordered(workspace, "g"))
    client = attach(puppet.pid, until=None)
    puppet.do(f"delete {puppet.key()}")
    client.until("log", tool="g", message="live")
    assert who(client.events, "live") == "dbg"


@pytest.mark.parametrize(
    "info, cause",
    [
        ({"claims": "timer,SIGPROF"}, "it claims 'SIGPROF' for itself, and so does p;"),
        ({"before": "p"}, "it must run both before and after p;"),
        ({"before": "b", "after": "d"}, "it must run before b and after d, which run the other"),
    ],
)
def test_a_conflict_or_cycle_names_both_and_the_others_run_on(
    workspace: Workspace,
    cli: Cli,
    puppet: Puppet,
    attach: Attach,
    info: dict[str, int | str],
    cause: str,
) -> None:
    holder = ordered(workspace, "p", claims="SIGPROF2,SIGPROF", before="x")
    for each in ordered(workspace, "b"), ordered(workspace, "d"), holder:
        keep(cli, puppet, each)
    message = cli.refusal("attach", puppet.pid, "--tool", ordered(workspace, "x", **info))
    assert f"cannot start x in process {puppet.pid}: {cause}" in message
    assert live_order(cli, puppet, attach) == "bdp"
    # Alone, there is nothing wrong with it.
    assert who(attach(puppet.pid, ordered(workspace, "x", **info)).detach(), "init") == "x"


def test_a_cycle_within_one_command_leaves_nothing(
    workspace: Workspace, cli: Cli, puppet: Puppet
) -> None:
    footprint = Footprint(puppet.pid)
    ring = [f"--tool={ordered(workspace, name, before=to)}" for name, to in zip("hij", "ijh")]
    message = cli.refusal("attach", puppet.pid, *ring)
    assert "cannot start j" in message and "before h and after i" in message
    footprint.assert_restored()


def test_a_bad_option_names_its_tool_wherever_that_is_in_order(
    workspace: Workspace, cli: Cli, puppet: Puppet, attach: Attach
) -> None:
    keep(cli, puppet, ordered(workspace, "b"))
    tools = f"--tool={ordered(workspace, 'd')}", f"--tool={ordered(workspace, 'e', priority=1)}:hue"
    message = cli.refusal("attach", puppet.pid, *tools)
    assert "cannot start e" in message and "no such option: hue" in message
    assert live_order(cli, puppet, attach) == "b"


def test_a_tool_built_for_a_newer_interface(
    workspace: Workspace, cli: Cli, puppet: Puppet, attach: Attach, tmp_path: Path
) -> None:
    text = (workspace.prefix / "include/lateattach/tool.h").read_text()
    text = text.replace("#define LATT_TOOL_INTERFACE 1", "#define LATT_TOOL_INTERFACE 2")
    for struct, member in ("api", "int (*novelty)(void *, int)"), ("info", "long novelty"):
        text = re.sub(rf"(?s)(struct latt_tool_{struct} {{.*?)\n}};", rf"\1\n{member};\n}};", text)
    (header := tmp_path / "tool.h").write_text(text)

    def build(*flags: str) -> Path:
        flags = "-DHAS_NOVELTY", f"-include{header}", *flags
        return workspace.library("order/from_the_future", *flags, name="future.so")

    keep(cli, puppet, ordered(workspace, "b"))
    modest = "-DLATT_TOOL_INTERFACE=1"
    for refused in build(), build(modest, "-DMEMBER=1"):
        message = cli.refusal("attach", puppet.pid, "--tool", refused)
        assert "cannot start future" in message and "built for a newer lateattach" in message
    [answer] = select(attach(puppet.pid, build(modest, "-DMEMBER=0")).detach(), "log")
    assert answer["message"] == str(-errno.ENOSYS)
    assert running_tools(cli, puppet.pid) == ["b"]
    assert live_order(cli, puppet, attach) == "b"


def test_a_stuck_callback_does_not_keep_earlier_tools_from_finishing(
    workspace: Workspace, cli: Cli, puppet: Puppet, attach: Attach, tmp_path: Path
) -> None:
    os.mkfifo(gate := tmp_path / "gate")
    witness = f"{tool(workspace, 'witness')}:gate={gate}"
    client = attach(puppet.pid, ordered(workspace, "b"), witness)
    puppet.process.send("key")
    client.until("key_create")
    cli.refusal("detach", puppet.pid, "--timeout", "10ms")
    client.until("log", tool="b", message="fini")
    gate.write_bytes(b".")
    assert client.rest()[-1]["name"] == "fini"
