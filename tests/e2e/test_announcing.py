"""Runtimes that announce themselves through <lateattach/announce.h>."""

import re
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, kinds, living, logs, select
from support.glibc import Glibc
from support.process import Process, Start, ready
from support.workspace import ROOT, Workspace

EXAMPLE = ROOT / "examples/announcing/pool.c"
TOOL = "events:only=namespace+library+thread+runtime"


def announcer(start: Start, glibc: Glibc, *calls: str, name: str = "test.churn") -> Process:
    process = ready(start(glibc.program("runtimes/driver", "-ldl", "-pthread")))
    process.ask(f"open {library(glibc, name)}")
    for call in calls:
        process.ask(f"call {call}")
    return process


def library(glibc: Glibc, name: str = "test.churn") -> Path:
    return glibc.library("runtimes/announces", f'-DNAME="{name}"', "-pthread")


def roles(cli: Cli, process: Process) -> list[str]:
    threads = cli.json("inspect", process.pid, "--only=threads")["threads"]
    return sorted(each["role"] for each in threads if each["role"] not in ("ours", None))


@pytest.mark.parametrize(
    "cc, flags",
    [
        ("cc", "-s -flto -ffunction-sections -fdata-sections -Wl,--gc-sections"),
        ("clang", "-s -flto -fuse-ld=lld -Wl,--gc-sections -no-pie"),
    ],
)
def test_the_example_is_inspected_and_replayed(
    workspace: Workspace, cli: Cli, start: Start, attach: Attach, cc: str, flags: str
) -> None:
    common = "-Wall", "-Wextra", "-Werror", "-pthread"
    program = workspace.program(str(EXAMPLE), *common, *flags.split(), cc=cc)
    process = start(workspace.program("traceable"), program)
    process.ask("early")
    [runtime] = cli.json("inspect", process.pid)["runtimes"]
    assert runtime.items() >= dict(name="example.pool", version="1.0", state="initialised").items()
    assert roles(cli, process) == ["main", "pool worker"]
    assert "lateattach-agent" not in Path(f"/proc/{process.pid}/maps").read_text()

    client = attach(process.pid, TOOL)
    assert select(client.events, "thread_start", role="pool worker")
    assert select(client.events, "role_take", role="pool worker")
    process.ask("late")
    process.end_input()
    living(client.rest())
    jobs = select(client.events, "object_create", type="job")
    assert [(job["name"], job["replayed"]) for job in jobs] == [("early", True), ("late", False)]
    assert kinds(client.live()) == [
        *("object_create", "role_drop", "thread_exit", "object_destroy", "object_destroy"),
        *("runtime_fini", "process_exit"),
    ]


def test_each_object_reaches_each_tool_once(
    cli: Cli, start: Start, glibc: Glibc, attach: Attach
) -> None:
    process = announcer(start, glibc, "start", "begin_churn")
    streams = []
    for _ in range(3):
        client = attach(process.pid, TOOL)
        client.until("object_create")
        streams.append(client.detach())
        assert process.ask("call is_heard") == "0"
    clients = [attach(process.pid, TOOL) for _ in range(2)]
    clients[-1].until("object_create")
    alive, last = int(process.ask("call rest")), int(process.ask("call last_serial"))
    assert roles(cli, process) == ["main", "resting", "resting"]
    for client in clients:
        births = living(client.detach())
        assert sum(1 << int(e["handle"], 16) for e in select(births, "object_create")) == alive
        assert [event["role"] for event in select(births, "role_take")] == ["resting"] * 2
        assert int(select(client.events, "object_create")[-1]["name"]) == last
    for events in *streams, *(client.events for client in clients):
        living(events)
        serials = [int(event["name"]) for event in select(events, "object_create")]
        live = [int(event["name"]) for event in select(events, "object_create", replayed=False)]
        assert len(set(serials)) == len(serials) and live == list(range(live[0], live[-1] + 1))


def test_its_whole_life_is_followed(
    workspace: Workspace, cli: Cli, start: Start, host: Glibc, attach: Attach
) -> None:
    process = ready(start(host.program("runtimes/driver", "-ldl", "-pthread")))
    client = attach(process.pid, TOOL)
    user = attach(process.pid, workspace.library("runtimes/uses_api"))
    process.ask(f"open {library(host)}")
    for calls, state in ((), "loaded"), (("start",), "initialised"), (("stop",), "finalised"):
        for call in calls:
            process.ask(f"call {call}")
        runtimes = cli.json("inspect", process.pid, "--only=runtimes")["runtimes"]
        assert {each["name"]: (each["version"], each["state"]) for each in runtimes} == {
            "test.churn": ("2.5", state),
            "test.idle": (None, "loaded"),
        }
    assert logs(user.detach()) == ["answer 42"]
    for call in "start", "begin_churn", "rest", "join":
        process.ask(f"call {call}")
    process.ask("close")
    assert not {"runtime_init", "role_take", "object_create"} & set(kinds(living(client.detach())))
    assert len(select(client.events, "runtime_init", replayed=False)) == 2
    assert len(select(client.events, "role_drop", role="resting")) == 2


@pytest.mark.parametrize("fault", ["keep_lock", "damage"])
def test_what_cannot_be_listed_is_said(
    cli: Cli, start: Start, host: Glibc, attach: Attach, fault: str
) -> None:
    process = announcer(start, host, "start", fault)
    [end] = select(attach(process.pid, TOOL).detach(), "replay_end")
    assert "announces" in end["incomplete"][0]["reason"]
    gaps = cli.json("inspect", process.pid, "--only=threads")["incomplete"]
    assert any("test.churn announces" in gap["reason"] for gap in gaps) == (fault == "damage")
    assert process.ask("call is_heard") == "0"


def test_a_name_of_ours_is_not_taken(cli: Cli, start: Start, host: Glibc) -> None:
    reply = cli.json("inspect", announcer(start, host, "start", name="mpi").pid, "--only=runtimes")
    assert [each["name"] for each in reply["runtimes"]] == ["test.idle"]
    assert "no dot in its name" in reply["incomplete"][0]["reason"]


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_an_object_costs_one_branch_and_no_import(
    workspace: Workspace, tmp_path: Path, language: str, standard: str
) -> None:
    source = """#include "announce.h"
        LATT_ANNOUNCER(it, "a.b", "1", 1);
        void make(uint64_t handle) { latt_announce_create(&it, handle, "thing", NULL); }
    """
    flags = "-O2", "-fPIC", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-std={standard}"
    include, output = f"-I{workspace.prefix}/include/lateattach", tmp_path / "it.o"
    command = ["cc", *flags, include, "-x", language, "-c", "-o", str(output), "-"]
    subprocess.run(command, input=source, text=True, check=True)
    assert not subprocess.check_output(["nm", "--undefined-only", output])
    code = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", output], text=True)
    steps = re.findall(r"^ +\w+:\t(\w+)", code, re.MULTILINE)
    assert [step for step in steps[: steps.index("ret")] if step != "mov"] == ["test", "jne"]
