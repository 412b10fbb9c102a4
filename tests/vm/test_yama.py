"""With kernel.yama.ptrace_scope at 1, as Ubuntu has it."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from support.process import Start, as_user, wait_until
from support.workspace import ROOT
from vm.guest import ALICE, LATEATTACH, run, see_a_load, start_cat, start_waiter, tools_in

pytestmark = pytest.mark.usefixtures("yama")

each_way = pytest.mark.parametrize("way", [[], ["--daemon"]], ids=["alone", "daemon"])
COMMANDS = [["inspect"], ["attach", "--tool=events", "-d", "1ms"], ["watch", "-d", "1ms"]]


@each_way
def test_root_works(start: Start, way: list[str]) -> None:
    target = start_cat(start, ALICE)
    for command in COMMANDS:
        assert "libc.so.6" in LATEATTACH.ok(*command, target.pid, *way)
    assert target.ask("still there") == "still there"


@each_way
def test_an_ordinary_user_is_told_the_remedy(start: Start, way: list[str]) -> None:
    target = start_cat(start, ALICE)
    for command in COMMANDS:
        message = LATEATTACH.as_user(ALICE).refusal(*command, target.pid, *way)
        assert "ptrace_scope is 1" in message and "sudo" in message
    assert "lateattach" not in Path(f"/proc/{target.pid}/maps").read_text()


def test_a_process_that_opts_in(start: Start) -> None:
    target = start_waiter(start, ALICE)
    see_a_load(start, LATEATTACH.as_user(ALICE), target, "attach", "--daemon", "--tool=events")


def test_a_rule_works(start: Start, add_rule: Callable[[str], None]) -> None:
    program = Path(shutil.copy("/usr/bin/cat", "/opt/chosen"))
    early = start_cat(start, ALICE, program)
    add_rule(f"Executable={program}")
    late = start_cat(start, ALICE, program)
    for target in (early, late):
        wait_until(lambda: tools_in(target.pid) == ["events"], "it has the tool")
        assert target.ask("still there") == "still there"


def test_the_demo() -> None:
    demo = shutil.copytree(ROOT / "demo", "/opt/demo")
    run("chmod", "-R", "a+rX", demo)
    output = run(*as_user(ALICE), f"{demo}/run", "/usr")
    assert "cashier" in output and "replay_end" in output and "plugin.so" in output
