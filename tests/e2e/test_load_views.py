"""Targets with another view of files, users and process ids than ours."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.debugger import gdb_command
from support.events import Attach, select
from support.footprint import Footprint, untouched
from support.glibc import HOST_LOADER, LOADER, PARTS, STRIPPED, Glibc
from support.loading import chain, expect_sound, marker, waiter
from support.process import (
    DEADLINE_S,
    NOBODY,
    OWN_PIDS,
    Process,
    Start,
    after_mount,
    as_user,
    ready,
)
from support.procfs import first_child, tids_of
from support.puppet import Puppet
from support.workspace import Workspace

# Changes to libpthread's code that do no harm in a quiet program.
UNFAMILIAR_CODE = {
    "no count of threads": (b"\xf0\xff\x05", b"\x90\xff\x05"),
    "another member": (b"\x11\x06\x00\x00", b"\x13\x06\x00\x00"),
    "another table of keys": (b"\x89\xff\x48\x8d\x05", b"\x89\xff\x48\x8d\x85"),
}
# The layout's name for each place that the agent uses, and libpthread's.
PLACES = {
    "stack_used": "stack_used",
    "stack_user": "__stack_user",
    "stack_cache_lock": "stack_cache_lock",
    "thread_count": "__nptl_nthreads",
    "keys": "__pthread_keys",
    "create_event": "__nptl_create_event",
    "death_event": "__nptl_death_event",
    "event_mask": "__nptl_threads_events",
    "last_event": "__nptl_last_event",
}


def replayed(cli: Cli, pid: int, name: str) -> list[dict[str, object]]:
    lines = cli.ok("attach", pid, "--tool", "events", "-d", "1ms", "--json").splitlines()
    return [event for event in map(json.loads, lines) if event["event"] == name]


def on_private_glibc(
    glibc: Glibc,
    start: Start,
    directory: Path,
    user: int | None = None,
    **edits: tuple[bytes, bytes],
) -> Process:
    """A waiter whose program and glibc are all in that directory. `edits` replace bytes there."""
    for part in PARTS:
        file = Path(shutil.copy(glibc.loader.resolve().with_name(part), directory))
        if edit := edits.get(part.split(".")[0]):
            file.write_bytes(file.read_bytes().replace(*edit))
    flags = "-Wl,--no-as-needed", "-pthread", "-ldl", f"-Wl,--dynamic-linker={directory / LOADER}"
    # A RUNPATH, unlike an RPATH, gives way to LD_LIBRARY_PATH.
    program = shutil.copy(glibc.program("load/waiter", *flags, "-Wl,--enable-new-dtags"), directory)
    return ready(start(*as_user(user), "env", f"LD_LIBRARY_PATH={directory}", program))


@pytest.mark.usefixtures("namespaces")
def test_a_target_that_cannot_see_our_files(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path
) -> None:
    hide_product = after_mount("-t", "tmpfs", "empty", workspace.prefix)
    hide_library = after_mount("-t", "tmpfs", "empty", tmp_path)
    target = ready(start(*hide_product, *hide_library, waiter(workspace)))
    assert cli.json("load", target.pid, chain(workspace, tmp_path))["by_memfd"]
    assert [target.read_line() for _ in range(3)] == ["bottom 1", "middle 2", "top 3"]
    assert replayed(cli, target.pid, "library_load")
    expect_sound(target)


@pytest.mark.usefixtures("namespaces")
def test_a_target_that_sees_another_file_at_the_same_path(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    ours, theirs = marker(workspace, 1), marker(workspace, 2)
    target = ready(start(*after_mount("--bind", theirs, ours), waiter(workspace)))
    assert cli.json("load", target.pid, ours)["by_memfd"]
    assert target.read_line() == "loaded 1"


@pytest.mark.usefixtures("root")
def test_a_target_in_an_empty_chroot(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path
) -> None:
    target = ready(start(waiter(workspace)))
    assert target.ask(f"chroot {tmp_path}") == "ok"
    assert "/proc" in cli.refusal("load", target.pid, marker(workspace))
    assert "/proc" in cli.refusal("attach", target.pid, "--tool", "events")
    expect_sound(target)


@pytest.mark.usefixtures("root")
def test_a_tool_that_only_root_can_read(
    workspace: Workspace, cli: Cli, start: Start, shared_tmp: Path
) -> None:
    target = ready(start(*as_user(NOBODY), waiter(workspace)))
    tool = Path(shutil.copy(workspace.installed("events.so"), shared_tmp))
    tool.chmod(0o600)
    footprint = Footprint(target.pid)
    with untouched(target):
        message = cli.as_user(NOBODY).refusal("attach", target.pid, "--tool", tool)
        assert "Permission denied" in message
    assert "library_load" in cli.ok("attach", target.pid, "--tool", tool, "-d", "1ms", "--json")
    expect_sound(target)
    footprint.assert_restored()


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_target_whose_files_are_gone(
    glibc: Glibc, cli: Cli, start: Start, shared_tmp: Path, fate: str, user: int | None
) -> None:
    target = on_private_glibc(glibc, start, shared_tmp, user)
    assert f"{shared_tmp}/libc.so.6" in Path(f"/proc/{target.pid}/maps").read_text()
    for file in list(shared_tmp.iterdir()):
        file.unlink()
        if fate == "replaced":
            shutil.copy(marker(glibc.workspace, 1), file)
    cli.as_user(user).ok("load", target.pid, glibc.library("load/marker"))
    assert target.read_line() == "loaded 0"
    assert replayed(cli.as_user(user), target.pid, "library_load")
    expect_sound(target)


def test_a_libc_that_lacks_an_entry_point(
    workspace: Workspace, host: Glibc, cli: Cli, start: Start, tmp_path: Path
) -> None:
    edit = b"__register_atfork\0", b"__register_atfxxx\0"
    target = on_private_glibc(host, start, tmp_path, libc=edit)
    with untouched(target):
        assert "__register_atfork" in cli.refusal("load", target.pid, marker(workspace))
    expect_sound(target)


@pytest.mark.parametrize("name", ["2.17", "2.28", "2.31"])
def test_what_is_found_in_a_stripped_libpthread_is_what_its_symbols_said(
    workspace: Workspace, start: Start, attach: Attach, name: str
) -> None:
    glibc = Glibc(workspace, name + STRIPPED)
    whole = Glibc(workspace, name).loader.with_name("libpthread.so.0")
    symbols = subprocess.check_output(["nm", whole], text=True)
    offsets = {symbol: int(at, 16) for at, symbol in re.findall(r"(?m)^(\w+) . (\w+)$", symbols)}
    puppet = Puppet(start, glibc)
    loads = select(attach(puppet.pid, "events").events, "library_load")
    [bias] = [int(each["bias"], 16) for each in loads if "libpthread" in each["path"]]
    gdb = gdb_command("-batch", "-p", puppet.pid, "-ex", "print /x 'agent.c'::agent->setup.layout")
    layout = subprocess.run(gdb, capture_output=True, text=True, timeout=DEADLINE_S).stdout
    found = {place: int(at, 16) - bias for place, at in re.findall(r"(\w+) = (0x\w+)", layout)}
    assert {place: found[place] for place in PLACES} == {
        place: offsets[symbol] for place, symbol in PLACES.items()
    }


@pytest.mark.parametrize("edit", UNFAMILIAR_CODE.values(), ids=UNFAMILIAR_CODE.keys())
def test_a_stripped_libpthread_whose_code_is_not_recognised(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path, edit: tuple[bytes, bytes]
) -> None:
    glibc = Glibc(workspace, "2.28" + STRIPPED)
    target = on_private_glibc(glibc, start, tmp_path, libpthread=edit)
    with untouched(target):
        assert "keeps its threads" in cli.refusal("attach", target.pid, "--tool", "events")
    cli.ok("load", target.pid, glibc.library("load/marker"))
    assert target.read_line() == "loaded 0"
    expect_sound(target)


@pytest.mark.usefixtures("namespaces")
def test_a_private_copy_of_the_loader_reports_its_loads(
    workspace: Workspace, attach: Attach, start: Start, tmp_path: Path
) -> None:
    copy = shutil.copy(HOST_LOADER, tmp_path)
    target = ready(start(*after_mount("--bind", copy, HOST_LOADER), waiter(workspace)))
    client = attach(target.pid, "events")
    assert target.ask(f"dlopen {marker(workspace)}") == "loaded 0"
    event = client.until("library_load")
    assert (event["path"], event["replayed"]) == (str(marker(workspace)), False)


@pytest.mark.usefixtures("namespaces")
def test_ids_are_as_the_caller_sees_them(workspace: Workspace, cli: Cli, start: Start) -> None:
    launcher = ready(start(*OWN_PIDS, waiter(workspace)))
    pid = first_child(launcher.pid)
    inside = cli.under("nsenter", "--target", pid, "--pid", "--mount", "--root").within()
    for mark, (caller, seen_as) in enumerate([(cli, pid), (inside, 1)]):
        assert caller.json("load", seen_as, marker(workspace, mark))["pid"] == seen_as
        assert launcher.read_line() == f"loaded {mark}"
        threads = replayed(caller, seen_as, "thread_start")
        assert [(event["pid"], event["tid"]) for event in threads] == [(seen_as, seen_as)]
    assert launcher.ask("check") == "ok"
    assert tids_of(pid) == {pid}
