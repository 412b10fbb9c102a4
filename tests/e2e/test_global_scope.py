"""Tools that the program must find: the global scope, and weak references."""

from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach
from support.footprint import Footprint, pages
from support.glibc import Glibc
from support.process import Process, Start, ready
from support.procfs import mappings
from support.puppet import running_tools

GLOBAL, BINDS, UNBINDS = "LATT_TOOL_GLOBAL", "LATT_TOOL_BINDS_WEAK", "LATT_TOOL_UNBINDS_WEAK"
NOTHING, FOUND, BOUND = "end", "found end", "found code pointer data end"
NOW = "-Wl,-z,relro,-z,now"


def annotated(start: Start, glibc: Glibc, *flags: str, launcher: tuple[str, ...] = ()) -> Process:
    program = glibc.program("isolate/annotated", "-fPIE", "-pie", "-pthread", "-ldl", *flags)
    return ready(start(*launcher, program))


def tool(glibc: Glibc, *flags: str) -> Path:
    return glibc.library("isolate/is_found", f"-DFLAGS={'|'.join(flags) or 0}")


@pytest.mark.parametrize("flags, seen", [((), NOTHING), ((GLOBAL,), FOUND)])
def test_a_tool_gets_no_more_than_it_asks_for(
    start: Start, attach: Attach, host: Glibc, flags: tuple[str, ...], seen: str
) -> None:
    program = annotated(start, host)
    client = attach(program.pid, tool(host, *flags))
    assert program.ask("show") == seen
    client.detach()


def test_a_call_that_was_tested_before_detach_survives_it(
    start: Start, attach: Attach, glibc: Glibc
) -> None:
    program = annotated(start, glibc, NOW)
    client = attach(program.pid, tool(glibc, GLOBAL, BINDS))
    assert program.ask("show") == BOUND
    assert program.ask("linger") == "tested"
    client.detach()
    assert program.ask("") == "1"
    assert program.ask("show") == BOUND


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [NOW, "-Wl,-z,lazy", "-Wl,-z,norelro", "-fno-plt"])
def test_references_are_bound_and_on_request_unbound(
    start: Start, attach: Attach, host: Glibc, flags: str
) -> None:
    program = annotated(start, host, flags)
    before = Footprint(program.pid)
    for _ in range(2):
        client = attach(program.pid, tool(host, GLOBAL, BINDS, UNBINDS))
        assert program.ask("show") == BOUND
        client.detach()
        assert program.ask("show") == FOUND
    assert pages(before.files) <= pages(mappings(program.pid))


def test_a_busy_thread_never_calls_what_is_still_unbound(
    start: Start, attach: Attach, host: Glibc
) -> None:
    program = annotated(start, host, NOW)
    assert program.ask("spin") == "ok"
    attach(program.pid, tool(host, GLOBAL, BINDS)).detach()
    assert program.ask("show") == BOUND


def test_a_copy_by_memfd_is_found_too(
    namespaces: None, start: Start, attach: Attach, host: Glibc
) -> None:
    path = tool(host, GLOBAL, BINDS)
    hide = f'mount -t tmpfs none {path.parent} && exec "$0"'
    program = annotated(start, host, launcher=("unshare", "--mount", "sh", "-c", hide))
    attach(program.pid, path).detach()
    assert program.ask("show") == BOUND


def test_refusals_name_the_tool_and_leave_the_scope_alone(
    start: Start, attach: Attach, cli: Cli, host: Glibc
) -> None:
    program = annotated(start, host)
    other, good = attach(program.pid, "events"), tool(host, GLOBAL, BINDS)

    def refusal(*words: str) -> str:
        message = cli.refusal("attach", program.pid, *words)
        assert "is_found" in message and running_tools(cli, program.pid) == ["events"]
        return message

    assert "leave out --isolate" in refusal("--isolate", f"--tool={good}")
    assert f"needs {GLOBAL}" in refusal(f"--tool={tool(host, BINDS)}")
    assert "latt_tool_init failed" in refusal(f"--tool={good}:fails")
    assert program.ask("show") == NOTHING
    attach(program.pid, good).detach()
    assert "another build" in refusal(f"--tool={tool(host, GLOBAL)}")
    other.detach()


def test_under_run_the_program_finds_it_from_the_start(
    start: Start, cli: Cli, glibc: Glibc
) -> None:
    run = cli.command("run", "-t", tool(glibc, GLOBAL, BINDS), "-o", "/dev/null", "--")
    program = annotated(start, glibc, NOW, launcher=tuple(run))
    assert program.ask("show") == BOUND
    program.send("exit")
    assert program.wait() == 0
