"""`attach --isolate`: a tool in a loader namespace of its own, which shares only glibc."""

import os
import shutil
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.events import Attach, Event, assert_same_as_inspect, living, logs, records
from support.footprint import Footprint
from support.glibc import Glibc
from support.process import NOBODY, Start
from support.procfs import mappings
from support.puppet import Puppet, running_tools, tool
from support.watching import Watcher
from support.workspace import Workspace

ISOLATE = ["--isolate"]
BRIDGE = "memfd:lateattach-bridge:"


def edition(glibc: Glibc, number: int) -> Path:
    flags = f"-DEDITION={number}", "-Wl,-soname,libedition.so"
    return glibc.library("isolate/edition", *flags, name="libedition.so")


def user_of(glibc: Glibc, number: int, *flags: str, name: str = "") -> Path:
    library = edition(glibc, number)
    flags = str(library), f"-Wl,-rpath,{library.parent}", "-pthread", "-ldl", "-lm", *flags
    return glibc.library("isolate/uses_glibc", *flags, name=name)


def editions(events: list[Event]) -> list[int]:
    return [fields["edition"] for fields in records(events, "started")]


def spaces(cli: Cli, pid: int) -> list[Any]:
    return list(cli.json("inspect", pid, "--only", "namespaces")["namespaces"])


def test_a_tool_has_its_own_edition_and_a_working_glibc(
    start: Start, attach: Attach, glibc: Glibc
) -> None:
    puppet = Puppet(start, glibc)
    puppet.load(edition(glibc, 1))
    programs_key = puppet.key()
    client = attach(puppet.pid, f"{user_of(glibc, 2)}:plugin={puppet.plugin}", options=ISOLATE)
    puppet.key()
    new = puppet.start()
    puppet.do(f"join {new.handle}")
    if os.geteuid() == 0:
        puppet.do(f"become {NOBODY}")  # A second libpthread would have taken over its signal.
    events = client.detach()

    (started,) = records(events, "started")
    assert started["edition"] == 2 and started["key"] != programs_key
    assert started["found"] == 2 and started["has_environment"]
    tools_own, *others = (fields["tid"] for fields in records(events, "used"))
    assert others == [puppet.pid, new.tid]
    assert [fields["tid"] for fields in records(events, "destroyed")] == [tools_own, new.tid]


@pytest.mark.matrix
@pytest.mark.parametrize("model", ["global-dynamic", "initial-exec"])
def test_glibc_works_on_threads_that_are_older_than_the_tool(
    puppet: Puppet, attach: Attach, host: Glibc, model: str
) -> None:
    old = puppet.start()
    everywhere = f"{user_of(host, 2, f'-ftls-model={model}')}:everywhere"
    client = attach(puppet.pid, everywhere, options=ISOLATE)
    puppet.do(f"join {old.handle}")
    events = client.detach()
    assert {each["tid"] for each in records(events, "used")[1:]} == {puppet.pid, old.tid}
    assert records(events, "destroyed")[-1]["tid"] == old.tid


def test_without_it_the_programs_edition_serves(
    puppet: Puppet, attach: Attach, host: Glibc
) -> None:
    puppet.load(edition(host, 1))
    assert editions(attach(puppet.pid, user_of(host, 2)).detach()) == [1]


def test_the_programs_library_path_does_not_choose_the_edition(
    start: Start, attach: Attach, host: Glibc
) -> None:
    puppet = Puppet(start, host, "env", f"LD_LIBRARY_PATH={edition(host, 1).parent}")
    puppet.load(Path("libedition.so"))
    assert editions(attach(puppet.pid, user_of(host, 2), options=ISOLATE).detach()) == [2]


def test_two_tools_by_memfd_have_an_edition_each(
    namespaces: None, start: Start, attach: Attach, cli: Cli, host: Glibc
) -> None:
    tools = user_of(host, 2, name="two.so"), user_of(host, 3, name="three.so")
    files = *tools, edition(host, 2), edition(host, 3)
    hide = "".join(f"mount -t tmpfs none {file.parent} && " for file in files)
    puppet = Puppet(start, host, "unshare", "--mount", "sh", "-c", f'{hide}exec "$0"')
    assert editions(attach(puppet.pid, *tools, options=ISOLATE).detach()) == [2, 3]
    for space in spaces(cli, puppet.pid)[1:]:
        copies = [each["path"].split("@")[0] for each in space["libraries"]]
        assert "memfd:libedition.so" in copies and copies[-1] in ("memfd:two.so", "memfd:three.so")


def test_a_tool_frees_with_the_programs_allocator(
    start: Start, attach: Attach, host: Glibc
) -> None:
    puppet = Puppet(start, host, "env", "LD_PRELOAD=libjemalloc.so.2")
    if not any("libjemalloc" in mapping.path for mapping in mappings(puppet.pid)):
        pytest.skip("needs jemalloc")
    client = attach(puppet.pid, user_of(host, 2), options=ISOLATE)
    assert records(client.detach(), "used")
    puppet.exercise()


def test_fork_and_exit_serve_the_tool_too(
    start: Start, attach: Attach, glibc: Glibc, tmp_path: Path
) -> None:
    puppet, file = Puppet(start, glibc), tmp_path / "output"
    client = attach(puppet.pid, f"{user_of(glibc, 2)}:file={file}", options=ISOLATE)
    child = int(puppet.ask("fork"))
    assert editions(attach(child, user_of(glibc, 2), options=ISOLATE).detach()) == [2]
    assert puppet.ask("exit 0") == "the tool's handler"
    assert puppet.process.read_line() == "0"
    assert puppet.ask("exit 3") == "the tool's handler"
    assert puppet.process.wait() == 3
    client.rest()
    assert file.read_text() == "never flushed" * 2  # As the program's own would be, after a fork.


def test_unwinding_passes_through_libc(
    puppet: Puppet, attach: Attach, workspace: Workspace
) -> None:
    thrower = workspace.library("isolate/throws.cc", "-O0")
    events = attach(puppet.pid, thrower, options=ISOLATE).detach()
    assert logs(events) == ["unwound", "caught 42"]


def test_the_namespace_is_ours_and_inspect_shows_it(
    start: Start, attach: Attach, cli: Cli, glibc: Glibc
) -> None:
    puppet = Puppet(start, glibc)
    plain = attach(puppet.pid, "events:only=namespace+library+tls")
    isolated = attach(puppet.pid, user_of(glibc, 2), options=ISOLATE)
    everything = attach(puppet.pid, "events:ours")
    snapshot = cli.json("inspect", puppet.pid)

    assert not snapshot["incomplete"]
    _, ours = snapshot["namespaces"]
    assert ours["libraries"][0]["path"] == BRIDGE + "libc.so.6"
    assert all(library["ours"] for library in ours["libraries"])
    assert str(edition(glibc, 2)) in [library["path"] for library in ours["libraries"]]
    assert_same_as_inspect(living(everything.events), snapshot)
    assert all(event["ours"] for event in everything.events if event.get("namespace"))
    for client in everything, isolated, plain:
        client.detach()
    assert plain.live() == []


def test_a_watch_marks_the_namespace_as_ours(
    puppet: Puppet, attach: Attach, watch: Watcher, host: Glibc
) -> None:
    watcher = watch(puppet.pid)
    client = attach(puppet.pid, user_of(host, 2), options=ISOLATE)
    watcher.until("library_load", path=str(edition(host, 2)))
    client.detach()
    assert not [each for each in watcher.detach() if each.get("namespace") and "ours" not in each]


def test_namespaces_are_used_again(
    puppet: Puppet, attach: Attach, cli: Cli, host: Glibc, workspace: Workspace
) -> None:
    footprint = Footprint(puppet.pid)
    path = workspace.scratch() / "mine.so"

    def use(build: Path) -> tuple[list[int], list[int]]:
        path.unlink(missing_ok=True)
        shutil.copy(build, path)
        found = editions(attach(puppet.pid, path, options=ISOLATE).detach())
        return found, [len(space["libraries"]) for space in spaces(cli, puppet.pid)[1:]]

    found, (size,) = use(user_of(host, 2))
    assert found == [2]
    assert use(user_of(host, 2)) == ([2], [size])
    assert use(user_of(host, 2, "-O1")) == ([2], [size + 1])
    assert use(user_of(host, 3)) == ([3], [size + 1, size])
    footprint.assert_restored()


def test_no_free_namespace_is_a_refusal(
    start: Start, attach: Attach, cli: Cli, glibc: Glibc
) -> None:
    puppet = Puppet(start, glibc)
    other = attach(puppet.pid, "events")
    held = [puppet.load(apart=True) for _ in range(15)]
    message = cli.refusal("attach", puppet.pid, "--isolate", "--tool", user_of(glibc, 2))
    assert "uses_glibc.so" in message and "no free loader namespace" in message
    assert running_tools(cli, puppet.pid) == ["events"]
    puppet.do(f"unload {held[3].handle}")
    other.until("namespace_destroy")
    assert editions(attach(puppet.pid, user_of(glibc, 2), options=ISOLATE).detach()) == [2]
    living(other.detach())


def test_too_little_static_tls_is_a_refusal(
    start: Start, attach: Attach, cli: Cli, glibc: Glibc
) -> None:
    puppet = Puppet(start, glibc)
    other = attach(puppet.pid, "events")
    greedy = glibc.library("isolate/needs_static_tls")
    for _ in range(2):
        message = cli.refusal("attach", puppet.pid, "--isolate", "--tool", greedy)
        assert "needs_static_tls.so" in message and "static TLS" in message
    assert running_tools(cli, puppet.pid) == ["events"]
    assert editions(attach(puppet.pid, user_of(glibc, 2), options=ISOLATE).detach()) == [2]
    assert len(spaces(cli, puppet.pid)) == 2
    puppet.exercise()
    living(other.detach())


def test_kept_tools_can_be_isolated(puppet: Puppet, cli: Cli, workspace: Workspace) -> None:
    cli.ok("attach", puppet.pid, "--isolate", "--keep", "--tool", tool(workspace, "ten_lines"))
    assert running_tools(cli, puppet.pid) == ["ten_lines"]
    assert spaces(cli, puppet.pid)[1]["libraries"][-1]["path"].endswith("ten_lines.so")
    cli.ok("detach", puppet.pid)
