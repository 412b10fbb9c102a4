"""inspect as a person reads it, and text of the target's that a terminal would act on."""

import itertools
import json
import os
import re
import shutil
import subprocess
import unicodedata

import pytest

from support.cli import Cli
from support.process import Start, ready
from support.snapshots import libraries
from support.workspace import Workspace

SCREENFUL = 50
# A name, then how it reads in JSON once parsed, and in text.
HOSTILE_NAMES = [
    (b"\x1b[2J\r\n\x07", "\x1b[2J\r\n\x07", r"\x1b[2J\x0d\x0a\x07"),
    (b"\xff\xc0\xaf\xed\xa0\x80", r"\xff\xc0\xaf\xed\xa0\x80", r"\xff\xc0\xaf\xed\xa0\x80"),
    ("\x9b\u202e\x7f".encode(), "\x9b\u202e\x7f", r"\xc2\x9b\xe2\x80\xae\x7f"),
    (b') Z 1 ("%s%n', ') Z 1 ("%s%n', ') Z 1 ("%s%n'),
    ("größe-線".encode(), "größe-線", "größe-線"),
]


def harmless(output: bytes) -> str:
    """It must be UTF-8, with no control or direction character but the ends of lines."""
    text = output.decode()
    assert not [c for c in text if c != "\n" and unicodedata.category(c) in ("Cc", "Cf")]
    return text


def test_hostile_thread_names(workspace: Workspace, cli: Cli, start: Start) -> None:
    names = [os.fsdecode(raw) for raw, _, _ in HOSTILE_NAMES]
    target = ready(start(workspace.program("inspect/has_threads", "-pthread"), *names))
    inspect = cli.command("inspect", target.pid)

    threads = json.loads(harmless(subprocess.check_output([*inspect, "--json"])))["threads"][1:]
    assert [thread["name"] for thread in threads] == [name for _, name, _ in HOSTILE_NAMES]
    assert "exited" not in [thread["state"] for thread in threads]
    text = harmless(subprocess.check_output(inspect))
    for thread, (_, _, shown) in zip(threads, HOSTILE_NAMES):
        assert re.search(rf"^  {thread['tid']} +{re.escape(shown)} ", text, re.MULTILINE)


def test_hostile_paths(workspace: Workspace, cli: Cli, start: Start) -> None:
    program = workspace.scratch() / os.fsdecode(b"\x1b]0;title\x07\n\xff")
    os.link(workspace.program("inspect/has_threads", "-pthread"), program)
    names = ["worker"] * 20
    target = ready(start(program, *names))
    inspect = cli.command("inspect", target.pid)

    snapshot = json.loads(harmless(subprocess.check_output([*inspect, "--json"])))
    path = f"{program.parent}/\x1b]0;title\x07\n\\xff"
    assert snapshot["process"]["exe"] == libraries(snapshot)[0]["path"] == path
    for command in (inspect, [*inspect, "--all"]):
        text = harmless(subprocess.check_output(command))
        assert r"sleep_for_ever in \x1b]0;title\x07\x0a\xff" in text


def test_few_threads_are_listed_one_by_one(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("inspect/has_threads", "-pthread"), "left", "right"))
    snapshot, text = cli.json("inspect", target.pid), cli.ok("inspect", target.pid)
    for thread in snapshot["threads"]:
        assert re.search(rf"{thread['tid']} +{thread['name']} .* {thread['pthread']} ", text)
    for library in libraries(snapshot):
        assert re.search(rf"{library['bias']} .* {re.escape(library['path'])}\n", text)


def test_crowd_fits_a_screen(workspace: Workspace, cli: Cli, start: Start) -> None:
    directory, model = workspace.scratch(), workspace.library("bench/filler", "-DWITH_TLS")
    fillers = [shutil.copy(model, directory / f"{number}.so") for number in range(200)]
    target = ready(start(workspace.program("bench/crowd", "-pthread", "-ldl"), 2000, *fillers))

    text = cli.ok("inspect", target.pid)
    assert text.count("\n") < SCREENFUL
    assert re.search(r"^  1999 .* application +idle in crowd$", text, re.MULTILINE)
    assert f"196 more in {directory}/" in text and "196 more dynamic" in text
    everything = cli.ok("inspect", target.pid, "--all")
    listed = re.findall(r"^  (\d+) +crowd ", everything, re.MULTILINE)
    assert sorted(map(int, listed)) == sorted(target.tids())
    assert all(everything.count(f" {path}\n") == 3 for path in fillers)


@pytest.mark.parametrize(
    ("names", "rows"),
    [
        ([f"{pool}-{n}" for pool in ("io", "net") for n in range(30)], ["30 io-*", "30 net-*"]),
        ([a + b for a in "abcdefgh" for b in "abcdefgh"], ["64 *"]),
    ],
    ids=["pools", "all different"],
)
def test_alike_threads_are_one_row(
    workspace: Workspace, cli: Cli, start: Start, names: list[str], rows: list[str]
) -> None:
    target = ready(start(workspace.program("inspect/has_threads", "-pthread"), *names))
    text = cli.ok("inspect", target.pid, "--only=threads")
    found = re.findall(r"^  (\d+) +\S+ +(\S+) ", text, re.MULTILINE)
    assert [" ".join(row) for row in found] == ["1 has_threads", *rows]


def test_any_two_parts_go_together(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("inspect/has_threads", "-pthread")))
    parts = "namespaces", "threads", "tls", "keys", "memory", "runtimes", "gpu", "tools"
    for pair in itertools.combinations(parts, 2):
        reply = cli.json("inspect", target.pid, "--only", ",".join(pair))
        assert set(reply) == {"process", *pair, "incomplete"}


def test_only_narrows_it(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("inspect/has_threads", "-pthread")))
    whole = cli.json("inspect", target.pid)
    for part in ("namespaces", "tls", "keys", "runtimes", "tools"):
        narrow = cli.json("inspect", target.pid, "--only", part)
        assert narrow == {key: whole[key] for key in ("process", part, "incomplete")}
    (thread,) = cli.json("inspect", target.pid, "--only=threads,tls")["threads"]
    assert thread["tls"] == whole["threads"][0]["tls"] and "keys" not in thread

    lists = "agents", "queues", "code_objects", "allocations", "usage"
    assert cli.json("inspect", target.pid, "--only=gpu")["gpu"] == {key: [] for key in lists}
