"""These tests install packages and change the kernel's settings, so they run only in the guest."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from support.process import Start, starter
from support.rules import rule_text
from support.workspace import TARGETS
from vm.guest import ALICE, RULES, SERVICE, WAITER, YAMA, install, is_guest, run, systemctl


@pytest.fixture(scope="package", autouse=True)
def guest() -> None:
    if not is_guest():
        pytest.skip("runs only under ./dev vm-test systemd")
    run("useradd", "--create-home", "--user-group", f"--uid={ALICE}", "alice")
    source = TARGETS / "load" / "waiter.c"
    run("cc", "-D_GNU_SOURCE", "-DWITH_DLOPEN", f"-I{TARGETS}", "-o", WAITER, source)
    install()


@pytest.fixture(autouse=True)
def show_the_journal(guest: None) -> Iterator[None]:
    """Pytest prints it if the test fails."""
    yield
    print(run("journalctl", "--lines=25", "--output=short-monotonic"))


@pytest.fixture
def start() -> Iterator[Start]:
    with ExitStack() as stack:
        yield starter(stack)


@pytest.fixture
def yama() -> Iterator[None]:
    YAMA.write_text("1")
    yield
    YAMA.write_text("0")


@pytest.fixture
def add_rule() -> Iterator[Callable[[str], None]]:
    """Puts the events tool into what that line matches, until the test ends."""
    rule = RULES / "test.conf"

    def add(match: str) -> None:
        rule.write_text(rule_text(match))
        systemctl("reload-or-restart", SERVICE)

    yield add
    rule.unlink()
    systemctl("reload", SERVICE)
