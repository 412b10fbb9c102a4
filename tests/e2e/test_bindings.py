"""bindings beside the loader's own account and readelf, and probes beside readelf."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.events import Attach
from support.footprint import untouched
from support.glibc import Glibc
from support.loading import waiter
from support.needs import require
from support.process import NOBODY, Argument, Process, Start, as_user, ready
from support.snapshots import libraries
from support.workspace import Workspace

LAZY = "-Wl,-z,lazy"


def provider(glibc: Glibc, name: str = "libprovider.so") -> Path:
    return glibc.library("bindings/provider", LAZY, name=name)


def importer(glibc: Glibc, *flags: str) -> Path:
    needs = [str(provider(glibc)), "-pthread", "-ldl"]
    return glibc.program("bindings/importer", LAZY, *flags, *needs)


class Logged:
    """A target whose loader writes down each binding that it makes."""

    def __init__(self, workspace: Workspace, start: Start, *command: Argument, **more: str) -> None:
        log = workspace.scratch() / "log"
        environment = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(log), **more}
        self.process = ready(start(*command, env=environment))
        self.pid = self.process.pid
        self.log = Path(f"{log}.{self.pid}")

    def definers(self, path: str) -> dict[tuple[str, str], set[str]]:
        pattern = r"binding file (\S+) \[(\d+)\] to (\S+) .*symbol `([^']+)'(?: \[(.*)\])?"
        found: dict[tuple[str, str], set[str]] = {}
        for user, space, definer, symbol, version in re.findall(pattern, self.log.read_text()):
            if space == "0" and "/" in user and os.path.samefile(user, path):
                found.setdefault((symbol, version), set()).add(os.path.realpath(definer))
        return found


def by_name(cli: Cli, pid: int, *library: Argument) -> dict[str, Any]:
    """Of several slots for one symbol, the first."""
    reply = cli.json("bindings", pid, *library)
    assert reply["incomplete"] == []
    return {each["name"]: each for each in reversed(reply["libraries"][-1]["bindings"])}


def readelf(option: str, path: Argument) -> str:
    return subprocess.check_output([require("readelf"), "-W", option, str(path)], text=True)


def check_against_peers(cli: Cli, target: Logged) -> int:
    """Every slot of every library. Returns how many the loader has vouched for."""
    compared = 0
    for library in libraries(cli.json("inspect", target.pid)):
        if "/" not in library["path"]:
            continue
        reply = cli.json("bindings", target.pid, library["path"])
        assert reply["incomplete"] == []
        ours = reply["libraries"][0]["bindings"]
        pattern = r"^(\w+) +\w+ (R_X86_64_(?!DTPOFF|I?RELATIVE)\w+) +\S+ +([^\s@]+)(?:@+(\S+))? \+"
        theirs = re.findall(pattern, readelf("-r", library["path"]), re.M)
        bias = int(library["bias"], 16)
        assert sorted(
            (int(each["slot"], 16), each["relocation"], each["symbol"], each["version"] or "")
            for each in ours
        ) == sorted((int(offset, 16) + bias, *rest) for offset, *rest in theirs)
        definers = target.definers(library["path"])
        for each in ours:
            chosen = definers.get((each["symbol"], each["version"] or ""), set())
            if each["state"] == "unresolved":
                assert not chosen, each
            elif each["state"] != "lazy" or chosen:
                assert os.path.realpath(each["defined_in"]) in chosen, each
                assert each["state"] != "changed" or each["relocation"] == "R_X86_64_64", each
                compared += 1
    return compared


def test_each_kind_of_import(workspace: Workspace, cli: Cli, start: Start, glibc: Glibc) -> None:
    target, library = Logged(workspace, start, importer(glibc)), str(provider(glibc))
    with untouched(target.process):
        before = by_name(cli, target.pid)
    assert {
        name: (before[name]["kind"], before[name]["state"], before[name]["defined_in"])
        for name in ("called_early", "called_late", "shop::open(int)", "shared_local", "nowhere")
    } == {
        "called_early": ("function", "bound", library),
        "called_late": ("function", "lazy", library),
        "shop::open(int)": ("function", "lazy", library),
        "shared_local": ("tls", "bound", library),
        "nowhere": (None, "unresolved", None),
    }
    assert (before["shared_count"]["state"], before["shared_count"]["library"]) == (
        "copied",
        library,
    )
    copy = by_name(cli, target.pid, "libprovider")["shared_count"]
    assert (copy["address"], copy["hides"]) == (before["shared_count"]["slot"], [library])

    assert target.process.ask("call") == "ok"
    after = by_name(cli, target.pid)
    assert after["called_late"]["state"] == after["pthread_key_create"]["state"] == "bound"
    assert all(after[name]["defined_in"] == before[name]["defined_in"] for name in before)
    assert check_against_peers(cli, target) > 50


@pytest.mark.parametrize(
    "flags",
    [
        ["-Wl,-z,now"],
        ["-fno-plt"],
        ["-fno-pie", "-no-pie"],
        ["-fcf-protection", "-Wl,-z,ibtplt"],
        ["-fPIC", "-mtls-dialect=gnu2", "-fuse-ld=gold"],
    ],
    ids=" ".join,
)
def test_each_way_of_linking(
    workspace: Workspace, cli: Cli, start: Start, host: Glibc, flags: list[str]
) -> None:
    target = Logged(workspace, start, importer(host, *flags))
    is_eager = flags[0] in ("-Wl,-z,now", "-fno-plt")
    assert by_name(cli, target.pid)["called_late"]["state"] == ("bound" if is_eager else "lazy")
    assert check_against_peers(cli, target) > 50


def test_a_real_program(workspace: Workspace, cli: Cli, start: Start) -> None:
    script = "import ssl; print('ready', flush=True); input()"
    target = Logged(workspace, start, "/usr/bin/python3", "-c", script)
    assert check_against_peers(cli, target) > 1000


@pytest.mark.matrix
def test_a_preloaded_interposer(workspace: Workspace, cli: Cli, start: Start, host: Glibc) -> None:
    preload, original = str(provider(host, "libpreload.so")), str(provider(host))
    target = Logged(workspace, start, importer(host), LD_PRELOAD=preload)
    bindings = by_name(cli, target.pid)
    for name in "called_early", "called_late", "shared_local":
        assert (bindings[name]["defined_in"], bindings[name]["hides"]) == (preload, [original])
    text = cli.ok("bindings", target.pid)
    assert re.search(r"lazy +function +libpreload.so +libprovider.so +shop::open\(int\)\n", text)
    assert check_against_peers(cli, target) > 50


@pytest.mark.parametrize(
    ("how", "winner"), [("local", "libprovider.so"), ("deep", "libown.so"), ("apart", "libown.so")]
)
def test_a_lazy_slot_is_foretold_by_the_loaders_scope(
    workspace: Workspace, cli: Cli, start: Start, glibc: Glibc, how: str, winner: str
) -> None:
    target = ready(start(importer(glibc)))
    # This one comes earlier and has the symbol too, but is in no scope of the plugin's.
    assert target.ask(f"local {provider(glibc, 'libbystander.so')}") == "ok"
    plugin = glibc.library("bindings/plugin", LAZY, str(provider(glibc, "libown.so")))
    assert target.ask(f"{how} {plugin}") == "ok"
    before = by_name(cli, target.pid, "plugin.so")["called_late"]
    assert (before["state"], Path(before["defined_in"]).name) == ("lazy", winner)
    assert len(before["hides"]) == (how != "apart") and "bystander" not in str(before)
    assert target.ask("run") == "ok"
    after = by_name(cli, target.pid, "plugin.so")["called_late"]
    assert (after["state"], after["library"]) == ("bound", before["defined_in"])


def test_a_definition_that_came_too_late(cli: Cli, start: Start, host: Glibc) -> None:
    own, late = (
        host.library("bindings/provider", "-Dcalled_late=rare", name=name)
        for name in ("libown.so", "liblate.so")
    )
    plugin = host.library("bindings/plugin", "-Dcalled_late=rare", str(own))
    target = ready(start(importer(host)))
    for line in f"local {plugin}", "run", f"global {late}":
        assert target.ask(line) == "ok"
    rare = by_name(cli, target.pid, "plugin.so")["rare"]
    assert (rare["state"], rare["defined_in"], rare["hides"]) == ("bound", str(own), [])


def test_a_slot_that_the_program_has_changed(cli: Cli, start: Start, host: Glibc) -> None:
    target = ready(start(importer(host)))
    assert target.ask("change") == "ok"
    bindings = cli.json("bindings", target.pid)["libraries"][0]["bindings"]
    (changed,) = (each for each in bindings if each["state"] == "changed")
    assert (changed["name"], changed["target"]) == ("called_early", "stand_in")
    assert re.search(r"stand_in in importer +libprovider.so", cli.ok("bindings", target.pid))


@pytest.mark.matrix
def test_our_thunks(cli: Cli, start: Start, host: Glibc, attach: Attach) -> None:
    target = ready(start(importer(host)))
    client = attach(target.pid, "events")
    wrapped = by_name(cli, target.pid)["pthread_key_create"]
    assert wrapped["state"] == "wrapped" and "lateattach-agent" in wrapped["library"]
    assert re.search(r"wrapped +function +our thunk, then lib", cli.ok("bindings", target.pid))
    client.detach()
    restored = by_name(cli, target.pid)["pthread_key_create"]
    assert (restored["state"], restored["library"]) == ("bound", wrapped["defined_in"])


def test_an_unknown_library(cli: Cli, start: Start, host: Glibc) -> None:
    target = ready(start(importer(host)))
    for verb in "bindings", "probes":
        assert "did you mean libprovider.so?" in cli.refusal(verb, target.pid, "libprovidor")
        assert "inspect lists" in cli.refusal(verb, target.pid, "\x1b")


def test_a_static_program(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("load/waiter", "-static")))
    assert "statically linked" in cli.ok("bindings", target.pid)


def test_a_musl_program(root: None, workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("inspect/undumpable", cc="musl-gcc")))
    reply = cli.json("bindings", target.pid)
    (puts,) = (each for each in reply["libraries"][0]["bindings"] if each["name"] == "puts")
    assert puts["state"] == "bound" and "musl" in puts["library"]
    assert "load order" in reply["incomplete"][0]["reason"]


def probed(workspace: Workspace) -> Path:
    return workspace.library("bindings/probed")


def load(target: Process, library: Argument) -> None:
    assert target.ask(f"dlopen {library}") == "ok"


def test_probe_points(workspace: Workspace, cli: Cli, start: Start, glibc: Glibc) -> None:
    target = ready(start(glibc.program("load/waiter", "-DWITH_DLOPEN", "-ldl")))
    load(target, probed(workspace))
    if not glibc.flags:
        load(target, "libstdc++.so.6")
    with untouched(target):
        reply = cli.json("probes", target.pid)
    pattern = r"Provider: (.*)\s+Name: (.*)\s+Location: (\w+),.* Semaphore: (\w+)\s+Arguments: (.*)"
    expected = []
    for library in libraries(cli.json("inspect", target.pid)):
        bias, path = int(library["bias"], 16), library["path"]
        notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True).stdout
        for provider_name, name, address, semaphore, arguments in re.findall(pattern, notes):
            counter = hex(bias + int(semaphore, 16)) if int(semaphore, 16) else None
            place = hex(bias + int(address, 16))
            expected.append([provider_name, name, path, place, counter, arguments])
    keys = "provider", "name", "library", "address", "semaphore", "arguments"
    assert [[probe[key] for key in keys] for probe in reply["probes"]] == expected
    assert reply["incomplete"] == []
    own = cli.json("probes", target.pid, "probed")["probes"]
    assert [(probe["name"], probe["listeners"]) for probe in own] == [("sale", 2), ("closing", 0)]
    assert "shop::sell(int, char const*)" in cli.ok("probes", target.pid, "probed.so")


def test_a_deleted_file(root: None, workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(*as_user(NOBODY), waiter(workspace)))
    copy = shutil.copy(probed(workspace), workspace.scratch())
    load(target, copy)
    os.unlink(copy)
    assert len(cli.json("probes", target.pid, copy)["probes"]) == 2
    assert "out of reach" in cli.as_user(NOBODY).ok("probes", target.pid, copy)
    assert by_name(cli.as_user(NOBODY), target.pid, copy)["__cxa_finalize"]["state"] == "bound"


def test_damaged_notes(workspace: Workspace, cli: Cli, start: Start) -> None:
    content = probed(workspace).read_bytes()
    size = content.rindex(b"stapsdt\0", 0, content.index(b"shop\0closing\0")) - 8
    damaged = workspace.scratch() / "damaged.so"
    damaged.write_bytes(content[:size] + b"\xff" * 4 + content[size:][4:])
    target = ready(start(waiter(workspace)))
    load(target, damaged)
    reply = cli.json("probes", target.pid, damaged)
    assert [probe["name"] for probe in reply["probes"]] == ["sale"]
    assert "damaged" in reply["incomplete"][0]["reason"]
