"""`print` given wrong expressions, and damaged DWARF."""

import random
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import json_lines
from support.modes import SOAK
from support.process import NO_SUCH_PID, Process, Start
from support.variables import SOURCE, Variables, print_each, run_script
from support.workspace import Workspace


@pytest.fixture(scope="module")
def pid(workspace: Workspace) -> Iterator[int]:
    with Process([workspace.program(*SOURCE)]) as process:
        yield Variables(process).pid


SYNTAX_ERRORS = [
    ("", 1, "a name or a number is expected"),
    ("counter +", 10, "a name or a number is expected"),
    ("many[1", 7, "] is expected"),
    ("(counter + 1", 13, ") is expected"),
    ("(int counter", 6, ") is expected"),
    ("(struct)counter", 8, "a type's name is expected"),
    ("first.", 7, "a member's name is expected"),
    ("größe ? 1", 7, "an operator is expected"),
    ("1 + 'libc", 5, "never closed"),
    ("[[x]]::counter", 3, "a namespace's id"),
    ("09", 1, "not a number"),
    ("99999999999999999999", 1, "out of range"),
    ("counter = 1", 9, "nothing in the process is changed"),
    ("++counter", 2, "nothing in the process is changed"),
    ("tick()", 5, "no function is called"),
    ("$rip", 1, "no registers"),
    ("(" * 100 + "1", 65, "nests more than 64"),
    ("1+" * 200 + "1", 257, "more than 256 parts"),
]


def test_syntax_errors_name_their_column(cli: Cli, pid: int) -> None:
    for expression, column, says in SYNTAX_ERRORS:
        message = cli.refusal("print", pid, expression, status=2)
        assert f"at column {column}, " in message and says in message, expression
    assert "longer than 4096" in cli.refusal("print", pid, "x" * 5000, status=2)


REFUSALS = [
    ("countr", 1, "did you mean counter?"),
    ("Greetnig", 1, "did you mean greeting?"),
    ("first.custmer", 1, "column 7: struct order has no member 'custmer'; did you mean customer?"),
    ("(struct ordr *)untyped", 1, "did you mean order?"),
    ("'other.c'::only_here", 1, "try it without the file"),
    ("'libnone.so'::counter", 1, "there is no library 'libnone.so'"),
    ("[[5]]::counter", 1, "there is no namespace 5"),
    ("no_order->id", 1, "a pointer is null"),
    ("at_edge[2]", 1, "is unreadable"),
    ("counter.x", 2, "its type is int, which has no members"),
    ("counter[1]", 2, "has no elements"),
    ("*untyped", 2, "points to no type"),
    ("first + 1", 2, "is not a number"),
    ("orders[0] * 2", 2, "does not suit"),
    ("&first.bits.wide", 2, "has no address"),
    ("1 + counter / 0", 2, "at column 13: it divides by zero"),
    ("1 << 32", 2, "shifts by 32"),
    ("*many@0", 2, "no count"),
    ("(int)endless", 2, "fits no integer"),
]


def test_what_has_no_value(cli: Cli, pid: int) -> None:
    for expression, status, says in REFUSALS:
        assert says in cli.refusal("print", pid, expression, status=status), expression
    assert "has no thread" in cli.refusal("print", pid, "counter", "--thread", NO_SUCH_PID)
    assert cli.json("print", pid, "lowest / -1")["value"] == -(2**63)


def test_the_choices_for_an_ambiguous_name_work(cli: Cli, pid: int) -> None:
    choices = cli.refusal("print", pid, "twin").split("say which: ")[1].strip().split(", ")
    values = [each["value"] for each in print_each(cli, pid, choices)]
    assert dict(zip(choices, values)) == {"'variables.c'::twin": 1, "'other.c'::twin": 2}


def test_a_librarys_unused_copy_is_pointed_out(cli: Cli, pid: int) -> None:
    ours, theirs = print_each(cli, pid, ["&optind", "&libc.so.6::optind"])
    assert ours["value"] != theirs["value"] and not ours["incomplete"]
    assert "a copy of its own" in theirs["incomplete"][0]["reason"]


def damaged_copy(workspace: Workspace, section: str, change: Callable[[bytes], bytes]) -> Path:
    program = Path(shutil.copy(workspace.program(*SOURCE), workspace.scratch()))
    table = subprocess.run(["readelf", "-SW", program], capture_output=True, text=True).stdout
    found = re.search(rf" {section} +PROGBITS +\w+ (\w+) (\w+)", table)
    assert found
    offset, size = (int(number, 16) for number in found.groups())
    with program.open("r+b") as file:
        content = change(file.read()[offset:][:size])
        file.seek(offset)
        file.write(content)
    return program


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev"])
def test_ruined_dwarf_leaves_the_bytes(
    workspace: Workspace, start: Start, cli: Cli, section: str
) -> None:
    pid = Variables(start(damaged_copy(workspace, section, lambda old: b"\xff" * len(old)))).pid
    reply = cli.json("print", pid, "counter")
    assert (reply["type"], reply["bytes"]) == (None, "2a000000")
    assert "variables: its DWARF is damaged" in [gap["reason"] for gap in reply["incomplete"]]
    assert "its DWARF is damaged" in cli.refusal("print", pid, "first.id")


@pytest.mark.soak
def test_scratched_dwarf(workspace: Workspace, cli: Cli) -> None:
    """Whatever the types have become, each line gets a value or an error, and nothing crashes."""
    lines = ["p first", "p *orders[1]", "p grid", "p handler", "p tight", "p rights", "p (int)mine"]
    for seed in range(400 if SOAK else 12):
        chance = random.Random(seed)

        def scratch(old: bytes) -> bytes:
            return bytes(chance.randrange(256) if chance.random() < 0.004 else b for b in old)

        section = ".debug_abbrev" if seed % 4 == 0 else ".debug_info"
        with Process([damaged_copy(workspace, section, scratch)]) as process:
            result = run_script(cli, Variables(process).pid, [*lines, "p 7"], "--json")
        replies = json_lines(result.stdout)
        errors = re.findall(r"^lateattach: line \d: (?!the daemon).*\n", result.stderr, re.M)
        assert "".join(errors) == result.stderr, seed
        assert len(replies) + len(errors) == len(lines) + 1 and replies[-1]["value"] == 7, seed
