"""Rules at work: finding processes, reloading, restarting, and whose rights it all runs with."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.cgroups import new_cgroup
from support.cli import Cli
from support.daemon import NewDaemon
from support.events import living
from support.footprint import Footprint
from support.glibc import Glibc
from support.loading import waiter
from support.process import (
    NOBODY,
    UNPRIVILEGED,
    Argument,
    Start,
    as_user,
    kill_and_wait,
    ready,
    wait_until,
)
from support.puppet import running_tools, tool
from support.rules import Ruled, write_file
from support.seccomp import add_filter
from support.workspace import Workspace

DEAF = "the kernel does not tell us of new processes"
FIRST_NAMESPACES = (("pid", 0xEFFFFFFC), ("user", 0xEFFFFFFD))
NewRuled = Callable[..., Ruled]


@pytest.fixture
def new_ruled(new_daemon: NewDaemon, start: Start, host: Glibc) -> NewRuled:
    def make_one(*options: Argument, prefix: Sequence[Argument] = ()) -> Ruled:
        return Ruled(new_daemon(*options, prefix=prefix), start, host)

    return make_one


@pytest.fixture
def ruled(new_ruled: NewRuled) -> Ruled:
    return new_ruled()


@pytest.fixture
def tools_in(workspace: Workspace) -> Callable[[int], list[str]]:
    return lambda pid: running_tools(Cli(workspace.lateattach), pid)


@pytest.fixture
def greets(workspace: Workspace) -> Path:
    path = tool(workspace, "greets")
    for each in (path, path.parent):
        each.chmod(0o755)
    return path


def status(pid: int) -> dict[str, list[str]]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {line.split(":")[0]: line.split()[1:] for line in lines}


def test_running_and_later_processes(ruled: Ruled) -> None:
    early, other = ruled.run("shop"), ruled.run("other")
    ruled.write("shop", "Name=shop", "Name=last")
    ruled.daemon.start()
    late, late_other = ruled.run("shop"), ruled.run("other")
    for process in (early, late):
        stream = ruled.attached(process.pid)
        assert (stream["rule"], stream["persist"]) == ("shop", True)
        client, _ = ruled.daemon.stream("Subscribe", id=stream["id"])
        client.until("replay_end")
        assert living(client.events)
        client.until("key_create", key=int(process.ask("key")))
    ruled.catch_up()
    assert set(ruled.streams()) == {early.pid, late.pid}
    assert other.tids() == {other.pid} and late_other.tids() == {late_other.pid}


def test_fork_and_exec(ruled: Ruled, tools_in: Callable[[int], list[str]]) -> None:
    ruled.write("shop", "Name=shop", "Name=last")
    ruled.daemon.start()
    parent = ruled.run("shop")
    ruled.attached(parent.pid)
    child = int(parent.ask("fork"))
    first = ruled.attached(child)
    assert parent.ask(f"exec {ruled.program('shop')}") == "ready"
    ruled.attached(child, unlike=first)
    assert tools_in(child) == ["events"]
    assert parent.ask(f"exec {ruled.program('other')}") == "ready"
    ruled.catch_up()
    assert set(ruled.streams()) == {parent.pid} and tools_in(child) == []
    assert parent.ask("exit 0") == "0"


def test_an_executable_through_a_link_and_after_an_upgrade(ruled: Ruled) -> None:
    process = ruled.run("shop")
    ruled.program("shop").unlink()
    (ruled.daemon.directory / "current").symlink_to(ruled.programs)
    ruled.write("shop", f"Executable={ruled.daemon.directory}/current/sh*")
    ruled.daemon.start()
    ruled.attached(process.pid)


def test_a_process_whose_main_thread_has_left(ruled: Ruled) -> None:
    process = ruled.run("shop")
    process.send("leave with-successor")
    wait_until(lambda: status(process.pid)["State"][0] == "Z", "the main thread has left")
    ruled.write("shop", "Name=shop", f"User={os.geteuid()}")
    ruled.daemon.start()
    ruled.attached(process.pid)


@pytest.fixture
def unit() -> Iterator[Path]:
    """A cgroup that is named as systemd would name a service's."""
    with ExitStack() as stack:
        yield new_cgroup(stack, suffix=".service")


@pytest.mark.parametrize("key", ["Unit=", "Cgroup=/"])
def test_by_cgroup_or_unit(unit: Path, ruled: Ruled, key: str) -> None:
    ruled.write("shop", key + unit.name)
    ruled.daemon.start()
    ruled.run("shop")
    inside = ruled.run("shop", "sh", "-c", f'echo $$ >{unit}/cgroup.procs && exec "$0"')
    ruled.attached(inside.pid)
    assert set(ruled.streams()) == {inside.pid}


def test_the_worker_has_the_target_s_credentials(root: None, ruled: Ruled) -> None:
    ruled.write("shop", f"User={NOBODY}")
    ruled.daemon.start()
    ruled.run("shop")
    target = ruled.run("shop", "setpriv", f"--reuid={NOBODY}", "--regid=7", "--groups=8,9")
    assert ruled.attached(target.pid)["uid"] == NOBODY
    (worker,) = map(status, ruled.daemon.workers())
    for field in ("Uid", "Gid", "Groups"):
        assert worker[field] == status(target.pid)[field]
    assert int(worker["CapPrm"][0], 16) == 1 << 19  # CAP_SYS_PTRACE


def test_capabilities_in_a_user_namespace_count_for_nothing(root: None, ruled: Ruled) -> None:
    ruled.write("shop")
    ruled.daemon.start()
    try:
        target = ruled.run("shop", *as_user(NOBODY), "unshare", "--map-root-user")
    except EOFError:
        pytest.skip("needs user namespaces")
    assert int(status(target.pid)["CapEff"][0], 16)
    ruled.attached(target.pid)
    (worker,) = map(status, ruled.daemon.workers())
    assert (int(worker["Uid"][1]), int(worker["CapPrm"][0], 16)) == (NOBODY, 1 << 19)


def test_a_process_that_drops_root(root: None, ruled: Ruled) -> None:
    before, after = ruled.run("shop"), ruled.run("shop")
    assert before.ask(f"become {NOBODY}") == "ok"
    ruled.write("shop", "User=0", "Name=shop")
    ruled.write("last", "Name=last")
    ruled.daemon.start()
    stream = ruled.attached(after.pid)
    assert after.ask(f"become {NOBODY}") == "ok"
    ruled.catch_up()
    assert ruled.streams() == {after.pid: stream}
    ruled.write("shop")
    ruled.reload()
    ruled.logged(f"process {before.pid} is non-dumpable")
    assert before.tids() == {before.pid}


def test_a_tool_that_only_root_can_read(root: None, ruled: Ruled, greets: Path) -> None:
    mine = Path(shutil.copy(greets, ruled.daemon.directory))
    mine.chmod(0o600)
    ruled.write("shop", tools=(mine,))
    ruled.daemon.start()
    process = ruled.run("shop", *as_user(NOBODY))
    ruled.logged("Permission denied")
    assert process.tids() == {process.pid}


def test_a_user_s_own_daemon(root: None, new_ruled: NewRuled) -> None:
    ruled = new_ruled(prefix=as_user(NOBODY))
    os.chown(ruled.write("shop"), NOBODY, NOBODY)
    ruled.daemon.start()
    roots, own = ruled.run("shop"), ruled.run("shop", *as_user(NOBODY))
    ruled.logged(f" into process {own.pid} for rule shop")
    assert roots.tids() == {roots.pid} and "refused" not in ruled.daemon.journal()


def test_all_rules_must_agree_to_assume_seccomp_ok(ruled: Ruled, workspace: Workspace) -> None:
    program = shutil.copy(waiter(workspace), ruled.programs)
    process = ready(ruled.start(*as_user(UNPRIVILEGED), program))
    add_filter(process, "reboot")
    bold, careful = ruled.write("bold"), ruled.write("careful")
    write_file(bold, bold.read_text() + "AssumeSeccompOK=yes\nExact=yes\n")
    ruled.daemon.start()
    ruled.logged(f"for rule bold,careful: process {process.pid} has a seccomp filter")
    careful.unlink()
    ruled.reload()
    assert ruled.attached(process.pid)["parameters"]["exact"]


def test_the_kernel_announces_processes(root: None, ruled: Ruled) -> None:
    connector = Path("/proc/net/connector")
    if any(os.stat(f"/proc/self/ns/{name}").st_ino != first for name, first in FIRST_NAMESPACES):
        pytest.skip("the process connector does not serve containers")
    if not connector.exists() or "cn_proc" not in connector.read_text():
        pytest.skip("needs the process connector")
    ruled.write("shop", "Name=renamed")
    ruled.daemon.start()
    script = "read _ && printf renamed >/proc/$$/comm && read _"
    process = ruled.start(shutil.copy("/bin/sh", ruled.programs), "-c", script)
    ruled.write("last", "Name=last")
    ruled.reload()
    ruled.catch_up()
    process.send("")
    ruled.attached(process.pid)
    assert DEAF not in ruled.daemon.journal()


def test_without_the_kernel_s_help(namespaces: None, new_ruled: NewRuled) -> None:
    ruled = new_ruled(prefix=["unshare", "--net"])
    ruled.write("shop")
    ruled.daemon.start()
    ruled.logged(DEAF)
    process = ruled.run("shop")
    first = ruled.attached(process.pid)
    assert process.ask(f"exec {ruled.program('shop')}") == "ready"
    ruled.attached(process.pid, unlike=first)


def test_reload(ruled: Ruled, greets: Path, tools_in: Callable[[int], list[str]]) -> None:
    shop, till = ruled.run("shop"), ruled.run("till")
    footprint = Footprint(shop.pid)
    ruled.daemon.start()
    file = ruled.write("one")
    ruled.reload()
    first = ruled.attached(shop.pid)
    ruled.attached(till.pid)

    # Another name and a narrower match, with the same tools.
    file.unlink()
    file = ruled.write("two", "Name=shop")
    ruled.reload()
    wait_until(lambda: till.pid not in ruled.streams(), "the till is let go")
    assert ruled.attached(shop.pid) == {**first, "rule": "two"}
    assert (tools_in(shop.pid), tools_in(till.pid)) == (["events"], [])

    # A second rule, which has one tool in common with the first.
    ruled.write("more", "Name=shop", tools=(greets, "events:only=key"))
    ruled.reload()
    second = ruled.attached(shop.pid, unlike=first)
    assert (second["rule"], tools_in(shop.pid)) == ("more,two", ["events", "greets"])
    assert second["parameters"]["tools"] == [str(greets), "events"]

    client, _ = ruled.daemon.stream("Subscribe", id=second["id"])
    shutil.rmtree(ruled.daemon.rules)
    ruled.reload()
    client.end()
    assert client.events[-1]["message"] == "goodbye"
    footprint.await_same_threads()
    footprint.assert_restored()
    assert ruled.loads(shop.pid) == 2


def test_the_old_rules_stay_while_a_file_is_bad(ruled: Ruled) -> None:
    file = ruled.write("shop", "Name=shop")
    ruled.daemon.start()
    early = ruled.run("shop")
    stream = ruled.attached(early.pid)
    write_file(file, file.read_text() + "Tools=events\n")
    ruled.write("other", "Name=other")
    ruled.reload()
    assert f"{file}:8: [Attach] has no key 'Tools'" in ruled.daemon.journal()
    other, late = ruled.run("other"), ruled.run("shop")
    ruled.attached(late.pid)
    assert set(ruled.streams()) == {early.pid, late.pid}

    # A new daemon has no old rules, but it leaves their tools in.
    ruled.daemon.stop()
    ruled.daemon.start()
    ruled.attached(other.pid)
    assert ruled.attached(early.pid) == stream
    file.unlink()
    ruled.reload()
    wait_until(lambda: set(ruled.streams()) == {other.pid}, "the rule's tools have gone")


@pytest.mark.parametrize("how", ["reload", "stop", "kill", "worker", "state lost"])
def test_never_twice(
    ruled: Ruled, greets: Path, tools_in: Callable[[int], list[str]], how: str
) -> None:
    ruled.write("shop", tools=(greets, "events:only=thread"))
    ruled.daemon.start()
    process = ruled.run("shop")
    stream = ruled.attached(process.pid)
    if how == "reload":
        ruled.reload()
    elif how == "worker":
        kill_and_wait(*ruled.daemon.workers())
    else:
        ruled.daemon.kill() if how == "kill" else ruled.daemon.stop()
        if how == "state lost":
            shutil.rmtree(ruled.daemon.state)
        ruled.daemon.start()
    ruled.catch_up()
    after = ruled.attached(process.pid)
    assert tools_in(process.pid) == ["events", "greets"]
    assert how == "state lost" or (after, ruled.loads(process.pid)) == (stream, 1)


def test_a_rule_that_went_while_the_daemon_was_down(
    ruled: Ruled, tools_in: Callable[[int], list[str]]
) -> None:
    file = ruled.write("shop")
    ruled.daemon.start()
    process = ruled.run("shop")
    ruled.attached(process.pid)
    ruled.daemon.kill()
    file.unlink()
    ruled.daemon.start()
    wait_until(lambda: not ruled.streams(), "its stream has gone")
    assert tools_in(process.pid) == []


def test_what_was_ended_or_refused_waits_for_a_reload(ruled: Ruled, greets: Path) -> None:
    ruled.write("good", "Name=shop", "Name=last")
    ruled.write("bad", "Name=till", tools=(f"{greets}:fail",))
    ruled.daemon.start()
    shop, _ = ruled.run("shop"), ruled.run("till")
    ruled.daemon.call("End", id=ruled.attached(shop.pid)["id"])
    ruled.logged("refused Attach for rule bad")
    ruled.catch_up()
    assert not ruled.streams() and ruled.daemon.journal().count("told to fail") == 1
    ruled.reload()
    ruled.attached(shop.pid)
    wait_until(lambda: ruled.daemon.journal().count("told to fail") == 2, "it has tried again")


def test_a_stopped_process_is_tried_again(ruled: Ruled) -> None:
    process = ruled.run("shop")
    process.popen.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    ruled.write("shop")
    ruled.daemon.start()
    ruled.logged(f"process {process.pid} is stopped")
    process.popen.send_signal(signal.SIGCONT)
    ruled.attached(process.pid)


def test_a_tool_is_checked_again_before_each_load(ruled: Ruled, greets: Path) -> None:
    mine = Path(shutil.copy(greets, ruled.daemon.directory))
    ruled.write("shop", tools=(mine,))
    ruled.daemon.start()
    mine.chmod(0o777)
    process = ruled.run("shop")
    ruled.logged(f"refused Attach for rule shop: {mine} is writable by everyone")
    assert process.tids() == {process.pid}


def test_a_crowd_takes_turns_up_to_the_quota(new_ruled: NewRuled) -> None:
    ruled = new_ruled("--max-targets=9")
    for _ in range(10):
        ruled.run("shop")
    ruled.write("shop")
    ruled.daemon.start()
    ruled.logged("raise --max-targets")
    streams = ruled.streams()
    assert len(streams) == 9 and all(map(ruled.attached, streams))


def test_never_the_daemon_itself(ruled: Ruled, workspace: Workspace) -> None:
    ruled.write("all", f"Executable={workspace.prefix}/bin/*d", f"Executable={ruled.programs}/*")
    ruled.daemon.start()
    process = ruled.run("shop")
    ruled.attached(process.pid)
    ruled.reload()
    ruled.catch_up()
    assert set(ruled.streams()) == {process.pid} and "refused" not in ruled.daemon.journal()


def test_with_no_rules_new_processes_do_not_wake_it(ruled: Ruled) -> None:
    def is_woken() -> bool:
        wait_until(lambda: status(ruled.daemon.pid)["State"][0] == "S", "the daemon sleeps")
        before = status(ruled.daemon.pid)["voluntary_ctxt_switches"]
        ruled.run("other").close()
        with suppress(TimeoutError):
            return wait_until(
                lambda: status(ruled.daemon.pid)["voluntary_ctxt_switches"] != before, "", 1.2
            )
        return False

    file = ruled.write("shop", "Name=shop")
    ruled.daemon.start()
    assert is_woken()
    file.unlink()
    ruled.reload()
    assert not is_woken()
