"""inspect equals what targets report of themselves, on every glibc."""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.glibc import Glibc
from support.needs import is_pinned
from support.process import Start, as_user, ready
from support.snapshots import build_id, gaps, libraries, library_at, threads_by_id
from support.workspace import Workspace

INITIAL_EXEC = "-ftls-model=initial-exec"


class SelfReport:
    """A running reports_itself, and its lines by kind."""

    def __init__(self, glibc: Glibc, start: Start, user: int | None, *flags: str) -> None:
        self.program = glibc.program("inspect/reports_itself", *flags, "-ldl")
        self.dynamic_plugin = glibc.library("inspect/tls_plugin")
        self.static_plugin = glibc.library("inspect/tls_plugin", INITIAL_EXEC)
        self.process = start(*as_user(user), self.program, self.dynamic_plugin, self.static_plugin)
        self.said: dict[str, list[Any]] = defaultdict(list)
        while (line := self.process.read_line()) != "ready":
            fact = json.loads(line)
            self.said[fact["is"]].append(fact)

    def check_libraries(self, snapshot: Any) -> None:
        found = [
            (space["id"], each["path"], int(each["bias"], 16), each["tls_module"] or 0)
            for space in snapshot["namespaces"]
            for each in space["libraries"]
        ]
        said = self.said["library"]
        # An old loader has no name for the vDSO, and leaves the bias out of its own entry in
        # further namespaces.
        biases = {each["path"]: each["bias"] for each in said if each["bias"]}
        assert found == [(0, str(self.program), said[0]["bias"], said[0]["module"])] + [
            (each["namespace"], each["path"], each["bias"] or biases[each["path"]], each["module"])
            for each in said[1:]
        ]
        assert [space["id"] for space in snapshot["namespaces"]] == [0, 1, 2]
        for library in libraries(snapshot):
            if "/" in library["path"]:
                assert library["state"] == "constructors_started"
                assert library["build_id"] == build_id(library["path"])

    def check_tls(self, snapshot: Any) -> None:
        modules = {module["module"]: module for module in snapshot["tls"]["modules"]}
        assert {(id, each["namespace"], each["library"]) for id, each in modules.items()} == {
            (each["module"], each["namespace"], each["path"] or str(self.program))
            for each in self.said["library"]
            if each["module"]
        }
        for module in modules.values():
            assert module["static"] == (module["library"] != str(self.dynamic_plugin))
            if module["library"].endswith("tls_plugin.so"):
                assert module["size"] == 24
        static = {id for id, module in modules.items() if module["static"]}
        for tid, thread in threads_by_id(snapshot).items():
            said = {b["module"]: b["address"] for b in self.said["block"] if b["tid"] == tid}
            found = {block["module"]: int(block["address"], 16) for block in thread["tls"]}
            assert said.items() <= found.items()
            # dlinfo knows of a static block only once the thread has asked for it.
            assert found.keys() == said.keys() | static


def test_threaded_target(glibc: Glibc, cli: Cli, start: Start, user: int | None) -> None:
    target = SelfReport(glibc, start, user, "-pthread")
    pid = target.process.pid
    snapshot = cli.as_user(user).json("inspect", pid)

    assert snapshot["incomplete"] == []
    if is_pinned():
        snapshot["process"].pop("core", None)
    assert snapshot["process"] == {
        "pid": pid,
        "exe": str(target.program),
        "libc": f"glibc {glibc.version}",
        "phase": "main",
    }
    target.check_libraries(snapshot)
    target.check_tls(snapshot)

    # Before glibc 2.34 libdl may have a key of its own, for dlerror.
    libdl = {key["key"] for key in snapshot["keys"] if "libdl" in str(key["destructor_library"])}
    assert [key for key in snapshot["keys"] if key["key"] not in libdl] == [
        {
            "key": key["key"],
            "namespace": 0,
            "destructor": hex(key["destructor"]) if key["destructor"] else None,
            "destructor_name": "forget_value" if key["destructor"] else None,
            "destructor_library": str(target.program) if key["destructor"] else None,
        }
        for key in target.said["key"]
    ]
    threads = threads_by_id(snapshot)
    assert threads.keys() == {thread["tid"] for thread in target.said["thread"]}
    for said in target.said["thread"]:
        thread = threads[said["tid"]]
        low, high = (int(thread["stack"][end], 16) for end in ("low", "high"))
        assert (thread["pthread"], thread["name"]) == (hex(said["pthread"]), said["name"])
        assert low < said["local"] < high
        assert [value for value in thread["keys"] if value["key"] not in libdl] == [
            {"key": value["key"], "value": hex(value["value"])}
            for value in target.said["value"]
            if value["tid"] == said["tid"]
        ]
        if said["tid"] == pid:
            assert (thread["role"], thread["start_routine"]) == ("main", None)
            continue
        assert (low, high) == (said["low"], said["high"])
        assert thread["role"] == "application"
        assert thread["start_routine"] == hex(target.said["routine"][0]["address"])
        assert thread["start_routine_name"] == "reporter"
        assert thread["start_routine_library"] == str(target.program)
    assert target.process.ask("alive") == "alive"


def test_target_without_libpthread(glibc: Glibc, cli: Cli, start: Start, user: int | None) -> None:
    target = SelfReport(glibc, start, user, "-DLONE")
    snapshot = cli.as_user(user).json("inspect", target.process.pid)

    assert not any("libpthread" in library["path"] for library in libraries(snapshot))
    assert (snapshot["incomplete"], snapshot["keys"]) == ([], [])
    assert snapshot["process"]["phase"] == "main"
    target.check_libraries(snapshot)
    target.check_tls(snapshot)
    (thread,) = snapshot["threads"]
    assert thread["pthread"] == hex(target.said["thread"][0]["pthread"])


@pytest.mark.parametrize("threads", [["-Wl,--no-as-needed", "-pthread"], []], ids=["nptl", "lone"])
def test_spare_static_tls_is_exactly_what_fits(
    glibc: Glibc, cli: Cli, start: Start, threads: list[str]
) -> None:
    target = ready(start(glibc.program("inspect/opens_on_request", *threads, "-ldl")))
    spare = cli.json("inspect", target.pid)["tls"]["spare_static"]

    def fits(size: int) -> bool:
        plugin = glibc.library("inspect/tls_plugin", INITIAL_EXEC, f"-DSIZE={size}")
        return target.ask(f"open {plugin}") != "0"

    assert not fits(spare + 1)
    assert fits(spare)
    assert cli.json("inspect", target.pid)["tls"]["spare_static"] == 0


def test_block_of_an_unloaded_module_is_not_its_successors(
    glibc: Glibc, cli: Cli, start: Start
) -> None:
    target = ready(start(glibc.program("inspect/opens_on_request", "-ldl")))
    first, second = (glibc.library("inspect/tls_plugin", f"-DSIZE={size}") for size in (24, 32))

    def module_and_blocks(plugin: Path) -> tuple[int, list[int]]:
        snapshot = cli.json("inspect", target.pid)
        module = library_at(snapshot, plugin)["tls_module"]
        blocks = snapshot["threads"][0]["tls"]
        return module, [int(each["address"], 16) for each in blocks if each["module"] == module]

    target.ask(f"open {first}")
    block = int(target.ask("touch"))
    module, blocks = module_and_blocks(first)
    assert blocks == [block]
    target.ask("close")
    target.ask(f"open {second}")
    assert module_and_blocks(second) == (module, [])


def test_each_namespace_has_its_own_keys(glibc: Glibc, cli: Cli, start: Start) -> None:
    program = glibc.program("inspect/opens_on_request", "-Wl,--no-as-needed", "-pthread", "-ldl")
    target = ready(start(program))
    plugin = glibc.library("inspect/key_plugin", "-pthread")
    assert target.ask(f"open {plugin}") != "0"
    assert target.ask(f"isolate {plugin}") != "0"
    snapshot = cli.json("inspect", target.pid)

    ours = [key for key in snapshot["keys"] if key["destructor_name"] == "plugin_forget"]
    assert [key["namespace"] for key in ours] == [0, 1]
    assert ours[0]["destructor"] != ours[1]["destructor"]
    values = [value for value in snapshot["threads"][0]["keys"] if value["value"] == "0x1234"]
    assert sorted(value["key"] for value in values) == sorted({key["key"] for key in ours})


def test_emptied_namespace_is_gone(glibc: Glibc, cli: Cli, start: Start) -> None:
    target = ready(start(glibc.program("inspect/opens_on_request", "-ldl")))
    plugin = glibc.library("bench/filler", "-nostdlib")
    assert target.ask(f"isolate {plugin}") != "0"
    assert [space["id"] for space in cli.json("inspect", target.pid)["namespaces"]] == [0, 1]
    assert target.ask("close") != "0"
    snapshot = cli.json("inspect", target.pid)
    assert [space["id"] for space in snapshot["namespaces"]] == [0]
    assert snapshot["incomplete"] == []


def test_phases(glibc: Glibc, cli: Cli, start: Start) -> None:
    target = start(glibc.program("inspect/pauses_in_each_phase"))
    for phase in ("constructors", "main", "exiting", "exiting"):
        assert target.read_line() == phase
        assert cli.json("inspect", target.pid)["process"]["phase"] == phase
        target.send("")
    assert target.wait() == 0


def test_phase_before_libc_is_mapped(
    glibc: Glibc, workspace: Workspace, cli: Cli, start: Start
) -> None:
    fifo = workspace.scratch() / "never.so"
    os.mkfifo(fifo)
    program = glibc.program("inspect/pauses_in_each_phase")
    target = start(workspace.program("traceable"), "env", f"LD_PRELOAD={fifo}", program)
    # This returns once the loader has opened the other end, where it then waits to read.
    with open(fifo, "wb"):
        snapshot = cli.json("inspect", target.pid)
    assert snapshot["process"]["phase"] == "loading"
    assert libraries(snapshot)[0]["path"] == str(program)
    assert "not loaded yet" in gaps(snapshot)["tls"]
    assert (snapshot["tls"], snapshot["keys"]) == (None, None)


def test_phase_while_relocating(glibc: Glibc, workspace: Workspace, cli: Cli, start: Start) -> None:
    plugin = glibc.library("inspect/pausing_plugin")
    program = glibc.program("inspect/pauses_in_each_phase", "-Wl,--no-as-needed", str(plugin))
    target = start(workspace.program("traceable"), program)
    for said, phase in (("relocating", "loading"), ("constructing", "constructors")):
        assert target.read_line() == said
        assert cli.json("inspect", target.pid)["process"]["phase"] == phase
        target.send("")


def test_library_states(glibc: Glibc, cli: Cli, start: Start) -> None:
    inner = glibc.library("inspect/pausing_plugin")
    outer = glibc.library("inspect/tls_plugin", "-Wl,--no-as-needed", str(inner))
    target = ready(start(glibc.program("inspect/opens_on_request", "-ldl")))

    def states() -> list[str]:
        snapshot = cli.json("inspect", target.pid)
        return [library_at(snapshot, path)["state"] for path in (inner, outer)]

    assert target.ask(f"open {outer}") == "relocating"
    assert states() == ["mapped", "mapped"]
    assert target.ask("") == "constructing"
    assert states() == ["constructors_started", "relocated"]
    assert target.ask("") != "0"
    assert states() == ["constructors_started", "constructors_started"]


def test_program_started_through_its_loader(glibc: Glibc, cli: Cli, start: Start) -> None:
    # Started this way, glibc 2.17 crashes on a position-independent program.
    program = glibc.program("inspect/has_threads", "-pthread", "-no-pie")
    target = ready(start(glibc.loader, program, "worker"))
    snapshot = cli.json("inspect", target.pid)
    assert snapshot["incomplete"] == []
    assert libraries(snapshot)[0]["path"] == str(program)
    assert snapshot["threads"][1]["start_routine_name"] == "sleep_for_ever"


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_files_that_changed_after_start(
    workspace: Workspace, cli: Cli, start: Start, user: int | None, fate: str
) -> None:
    directory = workspace.scratch()
    program, plugin = directory / "program", directory / "plugin.so"
    os.link(workspace.program("inspect/opens_on_request", "-ldl"), program)
    os.link(workspace.library("inspect/key_plugin", "-pthread"), plugin)
    mapped_ids = [build_id(program), build_id(plugin)]
    target = ready(start(*as_user(user), program))
    assert target.ask(f"open {plugin}") != "0"
    for path in (program, plugin):
        path.unlink()
        if fate == "replaced":
            other = workspace.library("inspect/key_plugin", "-Dplugin_forget=another_build")
            os.link(other, path)

    snapshot = cli.as_user(user).json("inspect", target.pid)
    assert snapshot["process"]["exe"] == f"{program} (deleted)"
    found_ids = [libraries(snapshot)[0]["build_id"], library_at(snapshot, plugin)["build_id"]]
    assert found_ids == mapped_ids
    assert "plugin_forget" in [key["destructor_name"] for key in snapshot["keys"]]


def test_longest_path(workspace: Workspace, cli: Cli, start: Start) -> None:
    directory = workspace.scratch()
    while len(str(directory)) < 3900:
        directory /= "d" * 100
    directory.mkdir(parents=True)
    plugin = directory / ("p" * (4094 - len(str(directory))))
    os.link(workspace.library("inspect/tls_plugin"), plugin)
    target = ready(start(workspace.program("inspect/opens_on_request", "-ldl")))
    assert target.ask(f"open {plugin}") != "0"
    assert library_at(cli.json("inspect", target.pid), plugin)["build_id"] == build_id(plugin)


def test_role_follows_the_start_routines_library(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    runtime = workspace.library("inspect/has_threads", "-pthread", name="libgomp.so.1")
    program = workspace.program("inspect/tls_plugin", str(runtime))
    target = ready(start(program, "worker"))
    roles = [thread["role"] for thread in cli.json("inspect", target.pid)["threads"]]
    assert roles == ["main", "openmp"]
