"""Typed wrappers: which calls come to them, in which order, and what they leave behind."""

import errno
import os
import shutil
from itertools import permutations
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, assert_same_as_inspect, kinds, living, records, select
from support.footprint import Footprint, pages
from support.glibc import Glibc
from support.modes import SOAK
from support.process import Start, wait_until
from support.procfs import mappings
from support.workspace import TARGETS
from support.wrapping import Caller, binds, caller_program, plugin, wrapper

RELRO = "-Wl,-z,norelro", "-Wl,-z,relro"
BINDING = "-Wl,-z,lazy", "-Wl,-z,now"
SHAPES = [(relro, binding, plt) for relro in RELRO for binding in BINDING for plt in ("", "no-")]


def rewriter(glibc: Glibc) -> Path:
    return glibc.library("wrap/rewrites", "-ldl", "-pthread")


def test_every_way_of_linking(glibc: Glibc, start: Start, attach: Attach) -> None:
    """Partial RELRO is lazy, and full RELRO is not. Some plugins are there before we come."""
    caller = Caller(start, glibc)
    shapes = [plugin(glibc, relro, binding, f"-f{plt}plt") for relro, binding, plt in SHAPES]
    shapes.append(plugin(glibc, "-DBY_POINTER"))
    for each in shapes[::2]:
        caller("load", each)
    footprint = Footprint(caller.pid)
    client = attach(caller.pid, wrapper(glibc))
    for each in shapes:
        assert (caller("load", each), caller("call plugin_way")) == (1, 19), each
    assert caller("way") == 19
    rights = pages([each for each in mappings(caller.pid) if "channel" not in each.path])
    assert kinds(client.detach()) == ["replay_end"]
    for each in shapes:
        assert (caller("load", each), caller("call plugin_way")) == (1, 9), each
    assert caller("way") == 9
    assert rights == pages(mappings(caller.pid))
    footprint.assert_restored()


@pytest.mark.matrix
@pytest.mark.parametrize("flags", ["-no-pie -fno-pic", "-fno-plt -Wl,-z,now", "-fcf-protection"])
def test_programs_of_other_shapes(host: Glibc, start: Start, attach: Attach, flags: str) -> None:
    caller = Caller(start, host, *flags.split())
    client = attach(caller.pid, wrapper(host))
    assert (caller("way"), caller("found")) == (19, 19)
    client.detach()
    assert (caller("way"), caller("found")) == (9, 9)


def test_what_dlsym_returns_follows_the_chain(glibc: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, glibc)
    first = attach(caller.pid, wrapper(glibc, 2))
    assert caller("found") == 29
    second = attach(caller.pid, wrapper(glibc, 1))
    assert caller("found") == 129
    first.detach()
    assert caller("found") == 19
    assert (caller("load", plugin(glibc)), caller("call plugin_find")) == (1, 19)
    second.detach()


def test_versions(glibc: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, glibc)
    old = attach(caller.pid, wrapper(glibc, 2, "function=edition@OLD"))
    assert caller("editions") == 27008
    both = attach(caller.pid, wrapper(glibc, 1, "function=edit*"))
    assert caller("editions") == 127018
    old.detach()
    assert caller("editions") == 17018
    both.detach()
    assert caller("editions") == 7008


def test_chosen_libraries_and_namespaces(glibc: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, glibc)
    tools = wrapper(glibc, 2, "in=plug*"), wrapper(glibc)
    clients = [attach(caller.pid, tool) for tool in tools]
    for command in "load", "apart":
        assert caller(command, plugin(glibc)) == 1
        assert (caller("way"), caller("call plugin_way")) == (19, 129)
        caller("unload")
    caller("load", plugin(glibc))
    clients.pop().detach()
    assert (caller("way"), caller("call plugin_way")) == (9, 29)


@pytest.mark.matrix
def test_a_pattern_that_matches_nothing_is_reported_and_stays_armed(
    host: Glibc, start: Start, attach: Attach
) -> None:
    caller = Caller(start, host)
    client = attach(caller.pid, wrapper(host, 1, "function=wa?,in=plugin.so"))
    (log,) = select(client.events, "log")
    assert "'wa?' matches no call in plugin.so yet" in log["message"]
    assert (caller("load", plugin(host)), caller("call plugin_way")) == (1, 19)


@pytest.mark.matrix
def test_a_wildcard_leaves_addresses_that_the_program_may_compare(
    host: Glibc, start: Start, attach: Attach
) -> None:
    caller = Caller(start, host)
    assert (caller("load", plugin(host, "-DBY_POINTER")), caller("call plugin_compares")) == (1, 1)
    attach(caller.pid, wrapper(host, 1, "function=wa?"))
    assert (caller("call plugin_compares"), caller("way")) == (1, 19)
    assert (caller("load", plugin(host, "-fno-plt")), caller("call plugin_way")) == (1, 19)


@pytest.mark.matrix
def test_unwrapping_from_a_callback(host: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, host)
    client = attach(caller.pid, wrapper(host, 1, "unwrap"), wrapper(host, 2))
    for answer in 0, -errno.ENOENT:
        caller("load", plugin(host))
        caller("unload")
        assert client.until("log")["message"] == f"unwrap {answer}"
        assert caller("way") == 29


@pytest.mark.parametrize(
    "options, cause",
    [("function=dlopen", -errno.ENOTSUP), ("function=@OLD", -errno.EINVAL), ("fail", None)],
)
def test_a_refused_tool_leaves_no_wrapper_and_the_others_run_on(
    host: Glibc, start: Start, cli: Cli, attach: Attach, options: str, cause: int | None
) -> None:
    caller = Caller(start, host)
    attach(caller.pid, wrapper(host, 2))
    message = cli.refusal("attach", caller.pid, "--tool", wrapper(host, 1, options))
    assert "cannot start wraps1" in message and (not cause or f"gave {cause}" in message)
    assert caller("way") == 29


def test_a_child_has_no_wrappers(glibc: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, glibc)
    attach(caller.pid, wrapper(glibc), "calls:match=call_back+fork")
    assert (caller("fork"), caller("way")) == (9, 19)


@pytest.mark.soak
@pytest.mark.matrix
def test_three_tools_leave_in_every_order_under_busy_threads(
    host: Glibc, start: Start, cli: Cli
) -> None:
    """The program checks each call's digits: their order, and that none is missing or extra."""
    caller = Caller(start, host)
    assert caller("expect /") == 0
    footprint = Footprint(caller.pid)
    for _ in range(1000 if SOAK else 1):
        for order in permutations("123"):
            assert caller("expect /123") == 0
            tools = [f"--tool={wrapper(host, int(digit))}" for digit in order]
            cli.ok("attach", caller.pid, "--keep", *tools)
            staying = "123"
            for digit in order:
                assert caller(f"expect {staying}/{staying}") == 0
                assert caller(f"expect {staying.replace(digit, '')}/{staying}") == 0
                cli.ok("detach", caller.pid, f"wraps{digit}")
                staying = staying.replace(digit, "")
            assert caller("expect /") == 0
    footprint.assert_restored()


def test_interposers_keep_their_order(glibc: Glibc, start: Start, attach: Attach) -> None:
    preloads = (glibc.library("wrap/interposes", f"-DDIGIT={digit}", "-ldl") for digit in (4, 5))
    launcher = "env", f"LD_PRELOAD={':'.join(map(str, preloads))}"
    caller = Caller(start, glibc, launcher=launcher)
    client = attach(caller.pid, wrapper(glibc), "calls:match=dlsym")
    assert (caller("way"), caller("way")) == (1459, 1459)
    client.detach()
    assert caller("way") == 459


@pytest.mark.parametrize("flags, digits", [((), "39"), (("-DWATCHES_CALLS",), "239")])
def test_an_auditor_keeps_its_say_in_a_lazy_slot(
    glibc: Glibc, start: Start, attach: Attach, flags: tuple[str, ...], digits: str
) -> None:
    launcher = "env", f"LD_AUDIT={glibc.library('wrap/auditor', *flags)}"
    caller = Caller(start, glibc, launcher=launcher)
    client = attach(caller.pid, wrapper(glibc))
    assert [caller("way"), caller("way")] == [int(f"1{digits}")] * 2
    client.detach()
    assert caller("way") == int(digits)


@pytest.mark.parametrize("first", ["we", "it"])
@pytest.mark.parametrize("leaves", ["we", "it"])
@pytest.mark.matrix
def test_beside_a_library_that_rewrites_the_same_slot(
    host: Glibc, start: Start, attach: Attach, first: str, leaves: str
) -> None:
    caller = Caller(start, host)
    caller("load", rewriter(host))
    if first == "it":
        caller("call rewrite")
    client = attach(caller.pid, wrapper(host))
    if first == "we":
        caller("call rewrite")
    attach(caller.pid, "events").detach()  # Each attach makes us check the slots.
    assert caller("way") == (159 if first == "it" else 519)
    if leaves == "it":
        caller("call rewrite_back")
        attach(caller.pid, "events").detach()
        assert caller("way") == 19
    client.detach()
    assert caller("way") == (9 if leaves == "it" else 59)


@pytest.mark.matrix
def test_run_beside_a_library_that_rewrites_the_same_slot(
    host: Glibc, start: Start, cli: Cli, tmp_path: Path
) -> None:
    command = "run", "-o", tmp_path / "out.jsonl", "--tool", wrapper(host), "--"
    program = start(*cli.command(*command, caller_program(host)))
    assert program.read_line() == "ready"
    lines = "way", f"load {rewriter(host)}", "call rewrite", "way"
    assert [program.ask(line) for line in lines] == ["19", "1", "0", "519"]


@pytest.mark.soak
def test_wrapping_while_four_threads_load_and_unload(
    glibc: Glibc, start: Start, cli: Cli, attach: Attach, tmp_path: Path
) -> None:
    caller = Caller(start, glibc)
    for number in range(4):
        caller("churn", shutil.copy(plugin(glibc), tmp_path / f"plugin{number}.so"))
    tools = wrapper(glibc), "calls:match=*,summary", binds(glibc, "library=none")
    for _ in range(200 if SOAK else 2):
        client = attach(caller.pid, *tools)
        caller("await 100")
        assert records(client.detach(), "summary", function="way")
    client = attach(caller.pid, "events:ours", *tools, options=["--exact"])
    caller("await 50")
    caller("rest")
    caller("load", plugin(glibc))
    snapshot = cli.json("inspect", caller.pid)
    births = living(client.detach())
    assert_same_as_inspect(births, snapshot, with_threads=False)


def test_a_process_that_is_bound_to_one_cpu_and_loads_without_pause(
    glibc: Glibc, start: Start, attach: Attach
) -> None:
    """Our thread there never runs beside the lock's holder, so it cannot watch for a gap."""
    caller = Caller(start, glibc, launcher=("taskset", "-c", max(os.sched_getaffinity(0))))
    caller("churn", plugin(glibc, str(TARGETS / "wrap" / "slow_to_load.c")))
    caller("await 1")
    client = attach(caller.pid, wrapper(glibc))
    assert caller("way") == 19
    client.detach()
    assert caller("way") == 9


def test_a_lazy_slot_that_the_loader_writes_over_is_taken_back(
    host: Glibc, start: Start, attach: Attach
) -> None:
    """The program does what a resolver would that was under way as we came."""
    caller = Caller(start, host)
    caller("load", rewriter(host))
    caller("call rewrite_on_sight")
    attach(caller.pid, wrapper(host))
    assert caller("call await_rewrite") == 0
    wait_until(lambda: caller("way") == 19, "the slot is wrapped again")
