"""Enter and leave hooks, the ready-made ones, and the `calls` tool."""

import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.events import Attach, Event, records, select
from support.footprint import Footprint
from support.glibc import Glibc
from support.needs import require
from support.process import Start, ready
from support.workspace import Workspace
from support.wrapping import Caller, callee, hooks, plugin, wrapper

SHAPES = "add_", "swap_", "reverse", "halve"


def assert_nested(events: list[Event]) -> list[dict[str, Any]]:
    """Each enter has its leave, innermost first. Returns the leaves."""
    stacks: dict[int, list[int]] = {}
    for event in select(events, "record"):
        fields = event["fields"]
        if event["name"] == "enter":
            stacks.setdefault(fields["tid"], []).append(fields["number"])
        else:
            assert stacks[fields["tid"]].pop() == fields["number"], event
    assert not any(stacks.values())
    return records(events, "leave")


def test_arguments_results_and_errno_are_kept(glibc: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, glibc)
    footprint = Footprint(caller.pid)
    clients = [attach(caller.pid, hooks(glibc, "function=*,in=caller")) for _ in range(2)]
    count = caller("shapes")
    for client in clients:
        leaves = records(client.detach(), "leave", returned=1)
        shapes = [each for each in leaves if each["function"].startswith(SHAPES)]
        assert len(shapes) == count
        assert (shapes[0]["first"], shapes[0]["result"], shapes[0]["tid"]) == (12, 78, caller.pid)
    footprint.assert_restored()


@pytest.mark.matrix
def test_hooks_and_wrappers_share_a_chain(host: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, host)
    client = attach(caller.pid, wrapper(host), hooks(host, "function=way"))
    assert caller("way") == 19
    (leave,) = assert_nested(client.detach())
    assert (leave["first"], leave["result"]) == (0, 19)


def test_longjmp_and_the_end_of_a_thread(glibc: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, glibc)
    client = attach(caller.pid, hooks(glibc, "function=*,in=caller"))
    assert (caller("jump 3"), caller("exit"), caller("recurse 2")) == (0, 1, 0)
    leaves = records(client.detach(), "leave", function="call_back")
    assert [each["returned"] for each in leaves] == [0, 0, 0, 0, 1, 1]
    assert leaves[3]["number"] == 1  # That thread's own data began at zero.


@pytest.mark.matrix
def test_calls_deeper_than_we_follow(host: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, host)
    client = attach(caller.pid, hooks(host, "function=call_back"))
    assert caller("recurse 200") == 0
    assert Counter(each["returned"] for each in assert_nested(client.detach())) == {1: 128, 0: 72}


@pytest.mark.parametrize("flags", ["", "-static-libstdc++ -static-libgcc"])
def test_exceptions(
    workspace: Workspace, host: Glibc, start: Start, attach: Attach, flags: str
) -> None:
    words = *flags.split(), "-Wno-psabi", str(callee(host))
    program = ready(start(workspace.program("wrap/throws.cc", *words)))
    assert program.ask("1") == "119 219 3"
    client = attach(program.pid, hooks(host, "function=call_back"), "calls:match=*,summary")
    assert [program.ask("2") for _ in range(2)] == ["129 229 3"] * 2
    events = client.detach()
    assert [each["returned"] for each in records(events, "leave")] == [0] * 6
    assert records(events, "summary", function="way", count=4, returned=4)


def test_a_library_is_found_by_its_openers_own_rules(
    glibc: Glibc, start: Start, attach: Attach, tmp_path: Path
) -> None:
    (tmp_path / "private").mkdir()
    (tmp_path / "private/inner.so").symlink_to(plugin(glibc, "-DNAME=2"))
    outer = plugin(glibc, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/private")
    (tmp_path / "outer.so").write_bytes(outer.read_bytes())
    caller = Caller(start, glibc)
    caller("load", tmp_path / "outer.so")
    commands = "call plugin_open", "call plugin_open_by_tail", "call plugin_find"
    assert [caller(each) for each in commands] == [2, 2, 9]
    client = attach(caller.pid, "calls:match=*")
    assert [caller(each) for each in commands] == [2, 2, 9]
    assert [each["duration_ns"] for each in select(client.detach(), "call", function="dlopen")] == [
        None, None
    ]


@pytest.mark.matrix
@pytest.mark.parametrize("threads", [1, 4])
def test_stack_traces_from_a_fast_timer_amid_dlsym_and_dlopen(
    host: Glibc, start: Start, attach: Attach, threads: int
) -> None:
    caller = Caller(start, host)
    for _ in range(threads):
        caller("churn", plugin(host))
    samples = host.library("tools/samples", "-lrt", "-pthread")
    client = attach(caller.pid, f"{samples}:unwind", "calls:match=*,summary")
    assert (caller("await 1000"), caller("rest")) == (0, 0)
    assert records(client.detach(), "summary", function="dlsym")


def test_ready_made_hooks(glibc: Glibc, start: Start, attach: Attach, tmp_path: Path) -> None:
    caller = Caller(start, glibc)
    client = attach(caller.pid, hooks(glibc))
    fd = caller("operate", tmp_path / "file")
    seen = records(client.detach(), "operation")
    seen = seen[[each["function"] for each in seen].index("calloc"):]
    assert [(each["function"], each["size"], each["fd"], each["failed"]) for each in seen[:13]] == [
        ("calloc", 3003, -1, 0),
        ("realloc", 5005, -1, 0),
        ("posix_memalign", 7007, -1, 0),
        *[("free", 0, -1, 0)] * 2,
        ("pthread_mutex_lock", 0, -1, 0),
        ("pthread_mutex_trylock", 0, -1, 1),
        ("pthread_mutex_unlock", 0, -1, 0),
        ("open", 0, -1, 1),
        ("open", 0, fd, 0),
        ("write", 5, fd, 0),
        ("pread", 4, fd, 0),
        ("close", 0, fd, 0),
    ]
    objects = [each["object"] for each in seen]
    assert (seen[1]["old_object"], objects[1:3]) == (objects[0], objects[3:5])
    assert len(set(objects[5:8])) == 1 and seen[9]["path"] == str(tmp_path / "file")


def test_the_calls_tool(glibc: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, glibc)
    client = attach(caller.pid, "calls:match=way+call_*+MPI_*")
    assert [log["message"].split(" yet")[0] for log in select(client.events, "log")] == [
        "'MPI_*' matches no call in any library"
    ]
    caller("way"), caller("recurse 3"), caller("jump 1"), caller("way")
    events = client.detach()
    calls = select(events, "call", tid=caller.pid)
    assert [each["function"] for each in calls] == ["way", *["call_back"] * 4, "way"]
    times = [each["duration_ns"] for each in calls[1:4]]
    assert 0 < times[0] <= times[1] <= times[2] and calls[4]["duration_ns"] is None
    assert records(events, "summary", function="call_back") == [
        dict(function="call_back", count=4, returned=3, total_ns=sum(times), longest_ns=times[2])
    ]


@pytest.mark.parametrize(
    "options, cause",
    [
        ("", "name the functions"),
        (":match=way+", "empty word"),
        (":match=__tls_get_addr", "cannot be hooked"),
        (":match=way,sumary", "no such option: sumary"),
    ],
)
def test_bad_options(host: Glibc, start: Start, cli: Cli, options: str, cause: str) -> None:
    caller = Caller(start, host)
    footprint = Footprint(caller.pid)
    assert cause in cli.refusal("attach", caller.pid, "--tool", f"calls{options}")
    footprint.await_same_threads()
    footprint.assert_restored()


def test_every_call_of_python(start: Start, attach: Attach) -> None:
    script = (
        "import sys\nprint('ready', flush=True)\nfor line in sys.stdin:\n"
        "    import ctypes, decimal, hashlib, json, sqlite3, subprocess, threading\n"
        "    thread = threading.Thread(target=subprocess.run, args=[['true']]); thread.start()\n"
        "    (sum_,), = sqlite3.connect(':memory:').execute('select 1 + 2'); thread.join()\n"
        "    text = json.dumps([str(decimal.Decimal(1) / 7), sum_, ctypes.CDLL(None).abs(-4)])\n"
        "    print(hashlib.sha256(text.encode()).hexdigest(), flush=True)"
    )
    command = require("/usr/bin/python3"), "-c", script
    expected = subprocess.check_output(command, input="\n", text=True).split()[1]
    python = ready(start(*command))
    client = attach(python.pid, "calls:match=*,summary")
    assert python.ask("") == expected
    assert records(client.detach(), "summary", function="sqlite3_step")
    assert python.ask("") == expected
