"""The manual's commands that need systemd, taken from its text."""

from collections.abc import Iterator

import pytest

from support import manual
from support.process import Start, as_user
from vm.guest import (
    ALICE,
    ALICE_LOGGED_IN,
    LATEATTACH,
    RULES,
    SERVICE,
    SOCKET,
    run,
    show,
    start_waiter,
    systemctl,
)


@pytest.fixture(autouse=True)
def as_installed() -> Iterator[None]:
    yield
    systemctl("disable", "--now", SERVICE)
    systemctl("reset-failed")
    systemctl("enable", "--now", SOCKET)


def test_running(start: Start) -> None:
    target = start_waiter(start, ALICE)
    stream = LATEATTACH.as_user(ALICE).json("watch", target.pid, "--persist")["id"]
    for command in manual.commands("docs/operating.md", "Running"):
        user = None if command.startswith("sudo ") else ALICE
        words = command.removeprefix("sudo ").replace("end 7", f"end {stream}")
        run(*as_user(user), "sh", "-c", words)
    assert {show(unit, "ActiveState") for unit in (SERVICE, SOCKET)} == {"inactive"}


def test_the_journal(start: Start) -> None:
    target = start_waiter(start, ALICE)
    LATEATTACH.as_user(ALICE).ok("attach", target.pid, "--daemon", "--tool=events", "-d", "1ms")
    run("journalctl", "--sync")
    (command,) = manual.commands("docs/operating.md", "The journal")
    assert f"process {target.pid}" in run("sh", "-c", command)


def test_a_daemon_of_your_own() -> None:
    systemctl("start", f"user@{ALICE}")
    user = *ALICE_LOGGED_IN, "systemctl", "--user"
    try:
        (command,) = manual.commands("docs/operating.md", "A daemon of your own")
        run(*ALICE_LOGGED_IN, "sh", "-c", command)
        assert run(*user, "is-active", SOCKET) == "active"
        run(*user, "disable", SOCKET)
    finally:
        systemctl("stop", f"user@{ALICE}")


def test_a_rule() -> None:
    rule, transcript, *_ = manual.blocks("docs/rules.md")
    systemctl("start", SERVICE)
    (RULES / "shop.conf").write_text(rule.text)
    try:
        for command in manual.commands("docs/rules.md", "Rules"):
            assert run("sh", "-c", command) in transcript.text
    finally:
        (RULES / "shop.conf").unlink()
