"""Constructors, destructors, bindings, redirection and look-up."""

import errno
import re
import shutil
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, kinds, living, logs, records, select
from support.footprint import Footprint
from support.glibc import Glibc
from support.needs import require
from support.process import Start, ready
from support.puppet import Puppet
from support.wrapping import Caller, binds, callee, plugin, wrapper

CALL, ADDRESS, DLSYM = 1, 2, 3
INITIALISING, INITIALISED, FINISHING = 3, 4, 5


def test_the_steps_of_a_librarys_life(glibc: Glibc, start: Start, attach: Attach) -> None:
    """Each of its constructors makes a key, and each destructor deletes one."""
    puppet = Puppet(start, glibc)
    flags = "-Wl,-init,first,-fini,last", "-pthread"
    old = puppet.load(glibc.library("wrap/lives", *flags, name="old.so"))
    client = attach(puppet.pid, "events:only=library+init+fini+loader+key")
    puppet.do(f"unload {puppet.load(glibc.library('wrap/lives', *flags)).handle}")
    puppet.do(f"unload {old.handle}")
    stays = puppet.load(glibc.library("wrap/lives", *flags))
    client.detach()
    birth = ["add", "library_load", "consistent", "library_init_begin"]
    birth += [*["key_create"] * 3, "library_init_end"]
    death = ["library_fini_begin", *["key_delete"] * 3, "library_fini_end"]
    death += ["delete", "library_unload", "consistent"]
    assert [each.get("state", each["event"]) for each in client.live()] == birth + 2 * death + birth
    puppet.do(f"unload {stays.handle}")  # It checks the order of its own steps.


def test_thread_create_comes_in_the_parent(glibc: Glibc, start: Start, attach: Attach) -> None:
    puppet = Puppet(start, glibc)
    client = attach(puppet.pid, "events:only=thread")
    thread = puppet.start()
    create, begin = client.until("thread_create"), client.until("thread_start")
    assert (create["tid"], begin["tid"]) == (puppet.pid, thread.tid)
    assert (create["role"], create["start_routine"]) == ("application", thread.start_routine)


def test_constructors_and_bindings_agree_with_ld_debug(
    host: Glibc, start: Start, attach: Attach, tmp_path: Path
) -> None:
    script = "import sys\nprint('ready', flush=True)\nfor line in sys.stdin: exec(line); print()"
    debug = "LD_DEBUG=bindings,files", "LD_BIND_NOW=1", f"LD_DEBUG_OUTPUT={tmp_path}/log"
    python = ready(start("env", *debug, require("/usr/bin/python3"), "-u", "-c", script))
    tools = "events:only=init+fini", binds(host, "list")
    client = attach(python.pid, *tools, options=["--exact"])
    log = tmp_path / f"log.{python.pid}"
    before = log.stat().st_size
    python.send("import ssl, decimal, sqlite3, ctypes, _ctypes")
    python.send("_ctypes.dlclose(ctypes.CDLL('libresolv.so.2')._handle)")
    client.until("library_fini_end")
    python.read_line(), python.read_line()
    events = client.detach()

    text = log.read_text()
    live = [each for each in events if not each["replayed"]]
    for kind in "init", "fini":
        called = re.findall(rf"calling {kind}: (\S+)", text[before:])
        assert called == [each["path"] for each in select(live, f"library_{kind}_begin")]
    assert len(select(live, "library_init_end")) > 6

    # The loader calls the program by the name that it was started with. It logs no weak reference
    # that stays unbound, and looks a few symbols up for itself.
    def name(path: str) -> str:
        return Path(path).name if ".so" in path else "program"

    pattern = r"binding file (\S+) \[0\] to (\S+) \[0\]: \w+ symbol `(\S+)'(?: \[(\S+)\])?"
    logged = {
        (name(source), symbol, version or None, name(target))
        for source, target, symbol, version in re.findall(pattern, text)
    }
    bindings = [each for each in records(events, "binding") if each["to"]]
    ours = {
        (name(each["from"]), each["symbol"], each["version"], name(each["to"]))
        for each in bindings
        if each["kind"] != DLSYM
    }
    assert len(ours) > 3000 and {each["kind"] for each in bindings} >= {CALL, ADDRESS, DLSYM}
    assert not ours - logged
    new = {name(each["path"]) for each in select(live, "library_init_end")}
    looked_up = {each["symbol"] for each in bindings if each["kind"] == DLSYM}
    assert not {each for each in logged - ours if each[0] in new and each[1] not in looked_up}


def test_lazy_bindings_are_told_before_the_first_call(
    glibc: Glibc, start: Start, attach: Attach
) -> None:
    caller = Caller(start, glibc)
    client = attach(caller.pid, binds(glibc, "list"))
    caller("load", plugin(glibc))
    events = client.detach()
    assert [
        (Path(each["from"]).name, each["to"], each["lazy"], each["replayed"])
        for each in records(events, "binding", symbol="way")
    ] == [("caller", str(callee(glibc)), 1, 1), ("plugin.so", str(callee(glibc)), 1, 0)]
    editions = records(events, "binding", symbol="edition")
    assert {each["version"] for each in editions} == {"OLD", "NEW"}


def test_an_answer_changes_calls_data_and_dlsym(glibc: Glibc, start: Start, attach: Attach) -> None:
    caller = Caller(start, glibc)
    old, new = plugin(glibc, "-Wl,-z,now"), plugin(glibc, "-DBY_POINTER")
    caller("load", old)
    footprint = Footprint(caller.pid)

    def look() -> list[int]:
        calls = "call plugin_way", "call plugin_variable"
        return [caller(call) for each in (old, new) if caller("load", each) for call in calls]

    client = attach(caller.pid, binds(glibc, "answer"))
    assert (look(), caller("way")) == ([6, 42, 6, 42], 9)
    assert caller("call plugin_name") % 10 == 6
    client.detach()
    assert (look(), caller("call plugin_name")) == ([9, 7, 9, 7], 1)
    footprint.assert_restored()


@pytest.mark.matrix
@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_rebinding_one_symbol_in_one_library(
    host: Glibc, start: Start, cli: Cli, attach: Attach, first_to_leave: int
) -> None:
    caller = Caller(start, host)
    caller("load", plugin(host))
    wraps = attach(caller.pid, wrapper(host))
    clients = [attach(caller.pid, binds(host, "rebind=plugin.so", digit)) for digit in (7, 6)]
    assert (caller("call plugin_way"), caller("way")) == (1679, 19)
    clients.pop(first_to_leave).detach()
    clients.pop().detach()
    assert caller("call plugin_way") == 19
    message = cli.refusal("attach", caller.pid, "--tool", binds(host, "rebind=libc.so.6"))
    assert f"gave {-errno.ENOENT}" in message
    wraps.detach()
    assert caller("call plugin_way") == 9


def test_redirection(glibc: Glibc, start: Start, attach: Attach, tmp_path: Path) -> None:
    """The new name, too, is found only through the opener's own RUNPATH."""
    private = tmp_path / "private"
    private.mkdir()
    shutil.copy(plugin(glibc, "-DNAME=2"), private / "inner.so")
    shutil.copy(plugin(glibc, "-DNAME=3"), private / "other.so")
    outer = plugin(glibc, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/private")
    caller = Caller(start, glibc)
    caller("load", shutil.copy(outer, tmp_path))
    by_name = attach(caller.pid, binds(glibc, "from=inner.so,to=other.so"))
    by_path = attach(caller.pid, binds(glibc, f"from=/old/place/,to={private}/", 7))
    assert caller("call plugin_open") == 3
    by_name.detach()
    assert caller("call plugin_open") == 2
    assert (caller("load /old/place/other.so"), caller("call plugin_name")) == (1, 3)
    by_path.detach()
    assert caller("load /old/place/inner.so") == 0


def test_redirecting_a_dependency(glibc: Glibc, start: Start, attach: Attach) -> None:
    needed = plugin(glibc, "-Wl,-soname,libneeded.so")
    needs = plugin(glibc, "-Dplugin_name=own_name", "-Wl,--no-as-needed", str(needed))
    caller = Caller(start, glibc)
    assert caller("load", needs) == 0
    options = f"from=libneeded.so,to={plugin(glibc, '-DNAME=3')},needed"
    client = attach(caller.pid, binds(glibc, options))
    assert (caller("load", needs), caller("call plugin_name")) == (1, 3)
    client.detach()
    assert (caller("call plugin_name"), caller("unload"), caller("load", needs)) == (3, 0, 0)


def test_finding_symbols(glibc: Glibc, start: Start, cli: Cli, attach: Attach) -> None:
    caller = Caller(start, glibc)
    keys = attach(caller.pid, "events:only=key", wrapper(glibc))
    for options, answer in (
        ("symbol=way", "9 from callee.so"),
        ("symbol=edition", "8 from callee.so"),
        ("symbol=edition@OLD,in=call*.so", "7 from callee.so"),
    ):
        events = attach(caller.pid, binds(glibc, options)).detach()
        assert logs(events) == [answer]
    message = cli.refusal("attach", caller.pid, "--tool", binds(glibc, "symbol=way,in=libc.so.6"))
    assert f"gave {-errno.ENOENT}" in message
    keys.detach()
    assert "key_create" not in kinds(keys.live())


def test_a_library_has_its_full_path_and_state(
    glibc: Glibc, start: Start, attach: Attach, tmp_path: Path
) -> None:
    path = shutil.copy(plugin(glibc), tmp_path)
    caller = Caller(start, glibc, launcher=("env", "-C", tmp_path))
    client = attach(caller.pid, "events", binds(glibc, "library=plugin.so"))
    caller("load ./plugin.so"), caller("unload")
    events = client.detach()
    living([event for event in events if event["event"] != "record"])
    bias = select(events, "library_load", path="./plugin.so")[0]["bias"]
    assert records(events, "library") == [
        dict(path=path, bias=bias, state=state) for state in (INITIALISING, INITIALISED, FINISHING)
    ]


def test_a_tool_that_stays_sees_the_destructors_at_exit(
    glibc: Glibc, start: Start, attach: Attach, tmp_path: Path
) -> None:
    debug = "env", "LD_DEBUG=files", f"LD_DEBUG_OUTPUT={tmp_path}/log"
    caller = Caller(start, glibc, launcher=debug)
    caller("load", plugin(glibc))
    stays = attach(caller.pid, "events:only=fini,ours", wrapper(glibc))
    caller.process.end_input()
    assert caller.process.wait() == 0
    events = stays.rest()
    called = re.findall(r"calling fini: (\S*) \[", (tmp_path / f"log.{caller.pid}").read_text())
    begun = [each["path"] for each in select(events, "library_fini_begin")]
    assert begun[1:] == [path for path in called[1:] if "/ld-" not in path]
    assert kinds(stays.live()) == ["library_fini_begin", "library_fini_end"] * len(begun) + [
        "process_exit"
    ]
