"""The flame graph in Chromium, and our files in speedscope."""

import base64
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.browser import Browser
from support.cli import Cli
from support.process import wait_until
from support.profiles import HOSTILE_NAMES, NEW, OLD, chores
from support.workspace import ROOT, Workspace

NPM = Path(os.environ.get("LATEATTACH_NPM", ROOT / "build" / "npm"))


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


def show(workspace: Workspace, browser: Browser, stacks: str, base: str = "") -> Path:
    directory = workspace.scratch()
    (directory / "new").write_text(stacks)
    (directory / "old").write_text(base)
    difference = [f"--diff={directory / 'old'}"] if base else []
    page = directory / "page.html"
    Cli(workspace.lateattach).ok("report", directory / "new", *difference, "-o", page)
    browser.open(page.as_uri())
    return page


def boxes(browser: Browser, selector: str = ".frame") -> set[tuple[str, int, int]]:
    """The name, row and percentage of the width of each."""
    found = browser.value(
        f"""[...document.querySelectorAll('{selector}')].map((box) => [box.textContent,
        box.offsetTop / 22, Math.round(100 * box.offsetWidth / box.parentNode.offsetWidth)])"""
    )
    assert not browser.seen("Runtime.exceptionThrown")
    return {(name, row, width) for name, row, width in found}


def test_zoom_search_and_callers(workspace: Workspace, browser: Browser) -> None:
    page = show(workspace, browser, OLD)
    whole = {("all", 0, 100), ("main", 1, 100), ("parse", 2, 60), ("draw", 2, 40)}
    whole |= {("copy", 3, 20), ("copy", 3, 30)}
    assert boxes(browser) == whole

    browser.click("[aria-label=draw]")
    assert boxes(browser) == {("all", 0, 100), ("main", 1, 100), ("draw", 2, 100), ("copy", 3, 75)}
    assert browser.text("#detail") == "draw: 40 (40.0%)"
    browser.press("Escape")
    assert boxes(browser) == whole

    browser.press("/")
    browser.call("Input.insertText", text="^co.y")
    assert boxes(browser, ".match") == {("copy", 3, 20), ("copy", 3, 30)}
    assert browser.text("#matched") == "50.0% matched"

    browser.click("#callers")
    assert {("copy", 1, 50), ("draw", 2, 30), ("parse", 2, 20), ("parse", 1, 40)} <= boxes(browser)
    requests = browser.seen("Network.requestWillBeSent")
    assert [each["request"]["url"] for each in requests] == [page.as_uri()]


def test_difference(workspace: Workspace, browser: Browser) -> None:
    def redness(name: str) -> int:
        colour = browser.value(f"document.querySelector('[aria-label={name}]').style.background")
        red, _, blue = map(int, re.findall(r"\d+", colour))
        return red - blue

    show(workspace, browser, NEW, OLD)
    assert redness("parse") > 0 > redness("draw") and redness("main") == 0
    assert ("parse", 2, 90) in boxes(browser) and ("copy", 3, 30) not in boxes(browser)
    browser.click("#before")
    assert {("parse", 2, 60), ("copy", 3, 30)} <= boxes(browser)
    browser.click("[aria-label=parse]")
    assert browser.text("#detail") == "parse: 90 (90.0%), was 60: +30"


def test_hostile_names_stay_text(workspace: Workspace, browser: Browser) -> None:
    show(workspace, browser, "".join(f"{name} 1\n" for name in HOSTILE_NAMES))
    assert {name for name, _, _ in boxes(browser)} == {"all", *HOSTILE_NAMES.values()}
    browser.click(".frame:last-child")
    assert browser.value("[typeof owned, document.images.length]") == ["undefined", 0]


@pytest.mark.parametrize("name", ["cpu.speedscope.json", "cpu.folded", "cpu.pb.gz"])
def test_speedscope_has_the_same_totals(
    workspace: Workspace, browser: Browser, tmp_path: Path, name: str
) -> None:
    page = NPM / "node_modules/speedscope/dist/release/index.html"
    if not page.exists():
        pytest.skip("needs speedscope, which ./dev test fetches")
    cli, file, loader = Cli(workspace.lateattach), tmp_path / name, tmp_path / "loader.js"
    words = "-F", "999", "--value=samples", "-o", file, "--", chores(workspace), "leaf"
    table = cli.run("profile", *words).stderr
    content = base64.b64encode(file.read_bytes()).decode()
    loader.write_text(f"speedscope.loadFileFromBase64({json.dumps(name)}, '{content}')")
    browser.open("about:blank")
    browser.open(f"{page.as_uri()}#localProfilePath={loader}&view=sandwich")
    wait_until(lambda: "in_leaf" in browser.text("body"), "it lists the functions")
    text = browser.text("body")
    for function in "in_leaf", "main":
        ours = re.search(rf"(\d+) +\S+ +(\d+) +\S+ +chores +{function}$", table, re.M)
        theirs = re.search(rf"(\d+) \(\S+\)\s+(\d+) \(\S+\)\s+{function}$", text, re.M)
        assert ours and theirs and ours.groups() == theirs.groups()[::-1], text
