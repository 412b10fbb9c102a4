"""Where start-up stands, forks, and the order of things at exit."""

import pytest

from support.cli import Cli
from support.events import Attach, select
from support.glibc import Glibc
from support.launching import announcing_program, breeder
from support.process import OWN_PIDS, Start, ready
from support.procfs import first_child


def test_each_phase_comes_in_its_place(cli: Cli, glibc: Glibc) -> None:
    tool = f"{glibc.library('launch/speaks')}:phases"
    lines = cli.ok("run", "-t", tool, "--", announcing_program(glibc), "x").splitlines()
    assert lines[:11] == [
        *("tool", "phase loading 1 replayed"),
        *("phase constructors 2", "first -", "plain -", "program -"),
        *("phase main 3", "main announces x"),
        *("phase exiting 4", "~tool", "~program"),
    ]


def test_every_constructor_is_bracketed(cli: Cli, glibc: Glibc) -> None:
    tool = f"{glibc.library('launch/speaks')}:brackets"
    lines = cli.ok("run", "-t", tool, "--", announcing_program(glibc), "x").splitlines()
    assert lines[1:lines.index("main announces x")] == [
        *("{ libfirst.so", "first -", "} libfirst.so"),
        *("{ libplain.so", "plain -", "} libplain.so"),
        *("{ announces", "program -", "} announces"),
    ]


def test_late_tool_is_told_the_phase_and_each_fork(
    start: Start, attach: Attach, glibc: Glibc
) -> None:
    target = ready(start(breeder(glibc)))
    client = attach(target.pid, "events:only=process")
    child = int(target.ask("fork").split()[0])
    target.end_input()
    events = client.rest()
    assert [(e["event"], e["replayed"], e.get("phase") or e.get("child")) for e in events] == [
        ("process_phase", True, "main"),
        ("replay_end", False, None),
        ("process_fork", False, child),
        ("process_phase", False, "exiting"),
        ("process_exit", False, None),
    ]


@pytest.mark.parametrize("way", ["return", "thread", "constructor"])
def test_tools_finish_before_any_destructor(cli: Cli, glibc: Glibc, way: str) -> None:
    program, tool = glibc.program("launch/ends", "-pthread", "-ldl"), glibc.library("launch/speaks")
    # On glibc 2.17, what main has loaded is destroyed first if main returns.
    sees_all = way == "thread" or way == "return" and not glibc.is_before("2.18")
    library = [glibc.library("launch/ends", "-DLIBRARY")] * sees_all
    lines = cli.ok("run", "-t", tool, "--", program, way, *library).splitlines()
    assert lines == ["tool", "~tool", "~static", *["~static"] * sees_all]


def test_main_has_no_frame_of_ours_below_it(cli: Cli, start: Start, host: Glibc) -> None:
    def functions(pid: int) -> list[str]:
        (main,) = cli.json("stacks", pid, "--thread", pid)["threads"]
        names = [frame["function"] for frame in main["frames"]]
        return names[names.index("main"):]

    alone = ready(start(breeder(host)))
    command = cli.command("run", "-t", "events", "-o", "/dev/null", "--", breeder(host))
    client = ready(start(*command))
    assert functions(first_child(client.pid)) == functions(alone.pid)


def test_child_in_a_container_has_our_number(
    namespaces: None, start: Start, attach: Attach, host: Glibc
) -> None:
    outer = ready(start(*OWN_PIDS, breeder(host)))
    pid = first_child(outer.pid)
    client = attach(pid, "events:only=process", options=["--follow"])
    inner = int(outer.ask("spawn").split()[0])
    child = client.until("process_fork")["child"]
    assert child != inner and client.until("process_exit")["pid"] == child
    assert select(client.detach(), "replay_end", pid=child)
