"""`lateattachd --check`: which files count, who may have written them, and how faults are named."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from support.process import NOBODY, UNPRIVILEGED, Argument, as_user
from support.rules import rule_text, write_file
from support.workspace import ROOT, Workspace

GOOD = rule_text("Executable=/nowhere/shop")
GOOD_AS_READ = "shop: Executable=/nowhere/shop Tool=events\n"


class Checker:
    def __init__(self, workspace: Workspace, directory: Path) -> None:
        self.program = workspace.prefix / "bin" / "lateattachd"
        self.events = next(workspace.prefix.glob("lib*/**/tools/events.so"))
        self.top = directory
        self.rules = directory / "lateattach" / "rules.d"
        self.rules.parent.mkdir(mode=0o755)
        self.rules.mkdir(mode=0o755)
        self.file = self.rules / "shop.conf"

    def run(self, *options: Argument, user: int | None = None) -> tuple[int, str, str]:
        command = [*as_user(user), str(self.program), "--check", *map(str, options)]
        environment = {**os.environ, "XDG_CONFIG_HOME": str(self.top)}
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=60, env=environment, cwd=self.top
        )
        return result.returncode, result.stdout, result.stderr

    def good(self, user: int | None = None) -> str:
        """The rules as they were read."""
        status, output, errors = self.run("--rules", self.rules, user=user)
        assert (status, errors) == (0, "")
        return output[: output.rindex(f"{self.rules}: ")]

    def faults(self) -> str:
        status, _, errors = self.run("--rules", self.rules)
        assert status == 1
        return errors

    def with_tool(self) -> Path:
        tool = self.top / "tools" / "mine.so"
        tool.parent.mkdir(mode=0o755)
        shutil.copy(self.events, tool)
        write_file(self.file, rule_text("Executable=/nowhere/shop", tools=(f"{tool}:a=b",)))
        return tool


@pytest.fixture
def check(workspace: Workspace, shared_tmp: Path) -> Checker:
    return Checker(workspace, shared_tmp)


def test_the_manual_s_example_is_good(check: Checker) -> None:
    manual = (ROOT / "docs" / "rules.md").read_text()
    write_file(check.file, manual.split("```ini\n")[1].split("```")[0])
    assert check.good() in manual


def test_a_file_from_windows_reads_the_same(check: Checker) -> None:
    write_file(check.file, "\ufeff" + GOOD.replace("=", " =\t").strip().replace("\n", " \r\n"))
    assert check.good() == GOOD_AS_READ


def test_other_files_and_empty_ones_are_no_rules(check: Checker) -> None:
    write_file(check.file, GOOD)
    for name in ("shop.conf~", ".#shop.conf", "shop.conf.dpkg-old", "README"):
        write_file(check.rules / name, "nonsense")
    write_file(check.rules / "off.conf", "# [Rule]\n")
    (check.rules / "masked.conf").symlink_to("/dev/null")
    assert check.good() == GOOD_AS_READ


def test_each_bad_file_is_named_with_its_line(check: Checker) -> None:
    write_file(check.file, GOOD)
    write_file(check.rules / "a.conf", GOOD.replace("Executable", "Exe\033"))
    write_file(check.rules / "b.conf", rule_text("User=nobody-at-all"))
    write_file(check.rules / "c.conf", GOOD.replace("events", "event"))
    write_file(check.rules / "d.conf", GOOD.replace("events", "/nowhere/mine.so"))
    write_file(check.rules / "e.conf", GOOD.encode("utf-16"))
    write_file(check.rules / "f.conf", GOOD + "#" * 65536)
    os.mkfifo(check.rules / "g.conf", 0o644)
    (check.rules / "h.conf").symlink_to("h.conf")
    expected = [
        "a.conf:4: [Match] has no key 'Exe\\x1b'",
        "b.conf:4: there is no user 'nobody-at-all'",
        "c.conf:6: there is no bundled tool called event;",
        "d.conf:6: cannot reach /nowhere:",
        "e.conf:1: it has a NUL byte, as UTF-16 does",
        "f.conf: it is longer than the limit of 65536 bytes",
        "g.conf: it is not a regular file",
        "h.conf: cannot reach",
    ]
    for line, start in zip(check.faults().splitlines(), expected, strict=True):
        assert line.startswith(f"lateattachd: {check.rules}/{start}")


def test_users_go_by_name_or_number(check: Checker) -> None:
    write_file(check.file, rule_text(f"User={pwd.getpwuid(0).pw_name}", "User=4000000000"))
    assert "User=4000000000" in check.good()
    write_file(check.file, rule_text("User=4294967296"))
    assert "there is no user" in check.faults()


def test_a_directory_that_is_named_must_exist(check: Checker) -> None:
    status, _, errors = check.run("--rules", check.top / "typo")
    assert status == 1 and "typo: No such file" in errors
    write_file(check.file, GOOD)
    assert check.run("--rules", "lateattach/./../lateattach/rules.d/")[1].startswith(GOOD_AS_READ)


def test_the_default_directory(check: Checker) -> None:
    write_file(check.file, GOOD)
    user = UNPRIVILEGED
    assert check.run(user=user)[:2] == (0, f"{GOOD_AS_READ}{check.rules}: 1 rule, no faults\n")
    assert check.run("--socket", check.top / "socket", user=user)[0] == 2


PLACES: dict[str, Callable[[Checker, Path], Path]] = {
    "file": lambda check, tool: check.file,
    "directory": lambda check, tool: check.rules,
    "parent": lambda check, tool: check.rules.parent,
    "tool": lambda check, tool: tool,
    "tool's directory": lambda check, tool: tool.parent,
}


@pytest.mark.parametrize("place", PLACES)
def test_nobody_else_may_write(check: Checker, place: str) -> None:
    path = PLACES[place](check, check.with_tool())
    check.good()
    for mode, whom in ((0o775, "its group"), (0o757, "everyone")):
        path.chmod(mode)
        assert f": {path} is writable by {whom}" in check.faults()


@pytest.mark.parametrize("place", PLACES)
def test_another_user_s_files_are_for_that_user_s_daemon(
    root: None, check: Checker, place: str
) -> None:
    path = PLACES[place](check, check.with_tool())
    os.chown(path, NOBODY, NOBODY)
    assert f": {path} belongs to user {NOBODY}" in check.faults()
    check.good(user=NOBODY)


def test_a_sticky_directory_will_do_only_on_the_way(check: Checker) -> None:
    write_file(check.file, GOOD)
    check.rules.parent.chmod(0o1777)
    check.good()
    check.rules.chmod(0o1777)
    assert f"{check.rules} is writable by everyone" in check.faults()


def test_each_link_on_the_way_counts(check: Checker) -> None:
    tool = check.with_tool()
    between = check.top / "between"
    between.mkdir(mode=0o755)
    real = tool.rename(tool.with_name("real.so"))
    (between / "link").symlink_to(real)
    tool.symlink_to("../between/link")
    check.good()
    between.chmod(0o777)
    assert f"shop.conf:6: {between} is writable" in check.faults()
