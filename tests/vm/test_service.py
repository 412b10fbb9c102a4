"""The system unit and the user unit, under systemd."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import select
from support.process import NOBODY, Start, wait_until
from vm.guest import (
    ALICE,
    ALICE_LOGGED_IN,
    LATEATTACH,
    RULES,
    SERVICE,
    SOCKET,
    SOCKET_PATH,
    WAITER,
    drop_in,
    journal,
    run,
    see_a_load,
    show,
    start_cat,
    start_waiter,
    systemctl,
    tools_in,
)


def test_the_first_client_starts_it(start: Start) -> None:
    systemctl("stop", SERVICE)
    assert (show(SOCKET, "SubState"), show(SERVICE, "SubState")) == ("listening", "dead")
    target = start_waiter(start, ALICE)
    snapshot = LATEATTACH.as_user(ALICE).json("inspect", target.pid, "--daemon")
    assert snapshot["process"]["exe"] == str(WAITER) and snapshot["incomplete"] == []
    # A unit of this type stays "activating" until it says that it is ready.
    assert (show(SERVICE, "Type"), show(SERVICE, "ActiveState")) == ("notify", "active")


@pytest.mark.parametrize("caller", [ALICE, None], ids=["owner", "root"])
def test_attach_and_watch(start: Start, caller: int | None) -> None:
    cli = LATEATTACH.as_user(caller)
    see_a_load(start, cli, start_waiter(start, ALICE), "attach", "--daemon", "--tool=events")
    events = see_a_load(start, cli, start_waiter(start, ALICE), "watch", "--daemon")
    assert select(events, "replay_end", route="uprobe", incomplete=[])


def test_a_tool_in_tmp(start: Start) -> None:
    (bundled,) = Path("/usr/lib").glob("*/lateattach/tools/events.so")
    tool = shutil.copy(bundled, "/tmp/mine.so")
    target = start_waiter(start, ALICE)
    see_a_load(start, LATEATTACH.as_user(ALICE), target, "attach", "--daemon", f"--tool={tool}")


@pytest.fixture
def hardened() -> Iterator[int]:
    settings = ["DynamicUser=yes", "SystemCallFilter=@system-service", "Type=exec"]
    run("systemd-run", "--unit=hardened", *(f"-p{each}" for each in settings), "sleep", "1h")
    yield int(show("hardened", "MainPID"))
    assert show("hardened", "SubState") == "running"
    systemctl("stop", "hardened")


def test_root_reaches_a_hardened_service(hardened: int) -> None:
    assert "libc.so.6" in LATEATTACH.ok("attach", hardened, "--daemon", "--tool=events", "-d1ms")


@pytest.mark.parametrize(
    ("setting", "route"),
    [
        ("CapabilityBoundingSet=~CAP_BPF CAP_PERFMON CAP_SYS_ADMIN", "snapshots"),
        ("SystemCallFilter=@system-service @debug bpf", "uprobe"),
    ],
    ids=["capabilities", "filter"],
)
def test_the_price_of_more_hardening(start: Start, hardened: int, setting: str, route: str) -> None:
    cli = LATEATTACH.as_user(ALICE)
    with drop_in(setting):
        see_a_load(start, cli, start_waiter(start, ALICE), "attach", "--daemon", "--tool=events")
        events = see_a_load(start, cli, start_waiter(start, ALICE), "watch", "--daemon")
        assert select(events, "replay_end", route=route)
        assert "seccomp" in LATEATTACH.refusal("attach", hardened, "--daemon", "--tool=events")


def test_journal_fields(start: Start) -> None:
    target = start_waiter(start, ALICE)
    LATEATTACH.as_user(ALICE).ok("attach", target.pid, "--daemon", "--tool=events", "-d", "1ms")
    LATEATTACH.as_user(NOBODY).refusal("inspect", target.pid, "--daemon")
    entries = journal(f"_SYSTEMD_UNIT={SERVICE}", f"LATEATTACH_TARGET_PID={target.pid}")
    assert [(e["LATEATTACH_CALLER_UID"], e["LATEATTACH_METHOD"]) for e in entries] == [
        (str(ALICE), "Attach"),
        (str(NOBODY), "Inspect"),
    ]


def test_a_persistent_attachment_outlasts_a_restart(start: Start) -> None:
    target, cli = start_waiter(start, ALICE), LATEATTACH.as_user(ALICE)
    stream = cli.json("attach", target.pid, "--daemon", "--tool=events", "--persist")["id"]
    systemctl("restart", SERVICE)
    assert [each["id"] for each in cli.json("list", "--daemon")["streams"]] == [stream]
    assert str(WAITER) in cli.ok("subscribe", stream, "--daemon", "-d", "2s")
    cli.ok("end", stream, "--daemon")
    assert tools_in(target.pid) == []


def test_watchdog() -> None:
    with drop_in("WatchdogSec=4s", "WatchdogSignal=KILL"):
        pid, feeds = show(SERVICE, "MainPID"), set()

        def was_fed_for_longer_than_the_limit() -> bool:
            feeds.add(int(show(SERVICE, "WatchdogTimestampMonotonic")))
            return max(feeds) - min(feeds) > 4_000_000

        wait_until(was_fed_for_longer_than_the_limit, "the watchdog has been fed")
        assert show(SERVICE, "MainPID") == pid
        os.kill(int(pid), signal.SIGSTOP)
        wait_until(lambda: show(SERVICE, "MainPID") not in (pid, "0"), "systemd restarts it")
        assert journal(f"UNIT={SERVICE}", "UNIT_RESULT=watchdog")
        assert LATEATTACH.json("list", "--daemon") == {"streams": []}


def test_a_rule_for_a_unit(add_rule: Callable[[str], None]) -> None:
    def start_unit(name: str) -> int:
        run("systemd-run", f"--unit={name}", f"--uid={ALICE}", "-pType=exec", "sleep", "1h")
        return int(show(name, "MainPID"))

    bystander, early = start_unit("bystander"), start_unit("chosen")
    add_rule("Unit=chosen.service")
    wait_until(lambda: tools_in(early) == ["events"], "the running service has the tool")
    systemctl("stop", "chosen")
    late = start_unit("chosen")
    wait_until(lambda: tools_in(late) == ["events"], "the new service has the tool")
    assert tools_in(bystander) == []
    systemctl("stop", "chosen", "bystander")


def test_reload_fails_on_a_bad_rule(start: Start, add_rule: Callable[[str], None]) -> None:
    program = Path(shutil.copy("/usr/bin/cat", "/opt/before"))
    add_rule(f"Executable={program}")
    bad = RULES / "bad.conf"
    bad.write_text("[Rule]\nVersion=1\nnonsense\n")
    try:
        assert subprocess.run(["systemctl", "reload", SERVICE]).returncode
        assert f"{bad}:3:" in run("journalctl", "--unit", SERVICE)
        target = start_cat(start, ALICE, program)
        wait_until(lambda: tools_in(target.pid) == ["events"], "the old rule applies")
    finally:
        bad.unlink()


def test_user_unit(start: Start) -> None:
    systemctl("stop", SOCKET, SERVICE)
    systemctl("start", f"user@{ALICE}")
    alice = ALICE_LOGGED_IN
    try:
        assert not SOCKET_PATH.exists()
        run(*alice, "systemctl", "--user", "start", SOCKET)
        cli = Cli(LATEATTACH.program, *alice)
        see_a_load(start, cli, start_waiter(start, ALICE), "attach", "--daemon", "--tool=events")
        events = see_a_load(start, cli, start_waiter(start, ALICE), "watch", "--daemon")
        assert select(events, "replay_end", route="snapshots")
        run(*alice, "systemctl", "--user", "reload", SERVICE)
        assert run(*alice, "systemctl", "--user", "is-active", SERVICE) == "active"
    finally:
        systemctl("stop", f"user@{ALICE}")
        systemctl("start", SOCKET)
