"""The packages coming and going."""

from support.process import Process, Start
from support.procfs import children, command_line
from support.workspace import ROOT
from vm.guest import (
    ALICE,
    LATEATTACH,
    PLUGIN,
    SERVICE,
    SOCKET,
    install,
    run,
    see_a_load,
    show,
    start_waiter,
    systemctl,
)


def test_install_enables_the_socket() -> None:
    assert (show(SOCKET, "UnitFileState"), show(SOCKET, "ActiveState")) == ("enabled", "active")


def test_upgrade_restarts_the_daemon_and_keeps_its_streams(start: Start) -> None:
    target, cli = start_waiter(start, ALICE), LATEATTACH.as_user(ALICE)
    stream = cli.json("attach", target.pid, "--daemon", "--tool=events", "--persist")["id"]
    before = show(SERVICE, "MainPID")
    install()
    assert show(SERVICE, "MainPID") not in (before, "0")
    cli.ok("end", stream, "--daemon")
    assert target.ask("check") == "ok"


def leave_work_running(start: Start) -> Process:
    systemctl("enable", "--now", SERVICE)
    target = start_waiter(start, ALICE)
    LATEATTACH.as_user(ALICE).ok("watch", target.pid, "--daemon", "--persist")
    return target


def expect_nothing_left(target: Process) -> None:
    assert run("find", "/", "/run", "/sys/fs/cgroup", "-xdev", "-name", "*lateattach*") == ""
    assert "lateattach" not in systemctl("list-units", "--all")
    assert [pid for pid in children(1) if b"lateattach" in command_line(pid)] == []
    assert target.ask(f"dlopen {PLUGIN}") == "ok"


def test_removal_leaves_nothing_of_the_deb_or_the_rpm(start: Start) -> None:
    try:
        target = leave_work_running(start)
        run("dpkg", "--purge", "lateattach")
        expect_nothing_left(target)

        # Here rpm knows of no other package.
        run("rpm", "--install", "--nodeps", *ROOT.glob("build/packages/*.rpm"))
        target = leave_work_running(start)
        see_a_load(start, LATEATTACH, start_waiter(start, ALICE), "attach", "--tool=events")
        run("rpm", "--erase", "lateattach")
        expect_nothing_left(target)
    finally:
        install()
