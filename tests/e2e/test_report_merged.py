"""`report` of merged views: reopening, merging and comparing them, and files that are damaged."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.merged import as_lsf_rank, worker
from support.process import Process, Start, at_rest, await_rest
from support.workspace import ROOT, Workspace

SAMPLES = ROOT / "tests/fuzz/seeds/merged"


@pytest.fixture
def job(start: Start, workspace: Workspace) -> list[Process]:
    return [at_rest(start(*as_lsf_rank("saved", rank, 5), worker(workspace))) for rank in range(5)]


def save(cli: Cli, verb: str, file: Path, processes: list[Process]) -> Path:
    cli.ok(verb, *(process.pid for process in processes), "-o", file)
    return file


@pytest.mark.parametrize("verb", ["stacks", "inspect"])
def test_parts_merge_into_the_whole(
    cli: Cli, job: list[Process], tmp_path: Path, verb: str
) -> None:
    job[3].ask("west")
    await_rest(job[3].pid)
    whole = save(cli, verb, tmp_path / "whole.json", job)
    even, odd = (save(cli, verb, tmp_path / f"{n}.json", job[n::2]) for n in range(2))
    for files in [whole], [even, odd], [odd, even]:
        assert cli.ok("report", *files, "--json") == whole.read_text()
    assert cli.ok("report", whole) == cli.ok(verb, *(process.pid for process in job))
    odd.write_text(json.dumps(json.loads(whole.read_text()), indent=2, sort_keys=True))
    assert cli.ok("report", odd) == cli.ok("report", whole)


def test_who_has_moved(cli: Cli, job: list[Process], tmp_path: Path) -> None:
    before = save(cli, "stacks", tmp_path / "before.json", job[:4])
    for process in job[1:3]:
        process.ask("west")
        await_rest(process.pid)
    after = save(cli, "stacks", tmp_path / "after.json", job[1:])
    [group] = cli.json("report", after, "--diff", before)["groups"]
    assert [group[key] for key in ("ranks", "unchanged", "gone", "new")] == ["1-3", "3", "0", "4"]
    [change] = group["changes"]
    assert change["ranks"] == "1-2" and "east" in change["from"] and "west" in change["to"]
    text = cli.ok("report", after, "--diff", before)
    assert "unchanged: rank 3\n" in text and f"    now {change['to']}\n" in text


def test_what_has_changed(cli: Cli, job: list[Process], tmp_path: Path) -> None:
    before = save(cli, "inspect", tmp_path / "before.json", job)
    cli.ok("attach", job[2].pid, "--tool=events", "--keep")
    after = save(cli, "inspect", tmp_path / "after.json", job)
    [group] = cli.json("report", after, "--diff", before)["groups"]
    assert group["unchanged"] == "0-1,3-4"
    tool = {"part": "tool", "name": "events", "ranks": "2", "from": None, "to": "kept"}
    assert tool in group["changes"]


DAMAGE: dict[str, Callable[[Any], object]] = {
    "version 2": lambda view: view.update(version=2),
    "no merged view": lambda view: view.update(merged="heap"),
    "'ranks' is damaged": lambda view: view["groups"][0].update(ranks="3-1"),
    "'tree' is damaged": lambda view: view["groups"][0]["tree"][1].update(depth=2),
    "'hosts' is damaged": lambda view: view["groups"][0]["hosts"][0]["pids"].pop(),
    "'size' is damaged": lambda view: view["groups"][0].update(size="n/a"),
    "'failed' is damaged": lambda view: view["failed"].append(None),
}


def test_bad_files_are_refused(workspace: Workspace, tmp_path: Path) -> None:
    cli, good, bad = Cli(workspace.lateattach), SAMPLES / "stacks", tmp_path / "bad.json"
    for words, damage in DAMAGE.items():
        view = json.loads(good.read_text())
        damage(view)
        bad.write_text(json.dumps(view, indent=1))
        assert words in cli.refusal("report", good, bad)
    bad.write_text(good.read_text()[:500])
    assert "byte 500: the file is cut short" in cli.refusal("report", bad)
    bad.write_text(good.read_text() * 2)
    assert "there is more" in cli.refusal("report", bad)
    assert "no merged view of stacks" in cli.refusal("report", good, "--diff", SAMPLES / "inspect")
    assert "for a profile" in cli.refusal("report", good, "--focus=main", status=2)


def test_names_stay_text_and_depth_is_no_danger(workspace: Workspace, tmp_path: Path) -> None:
    view = json.loads((SAMPLES / "stacks").read_text())
    frames = [{"function": "\x1b[2J"}]
    branch = {"main": True, "ranks": "0", "threads": 1}
    view["groups"][0].update(job="\x1b]0;", tree=[{**branch, "depth": 0, "frames": frames * 10**5}])
    (tmp_path / "deep.json").write_text(json.dumps(view))
    text = Cli(workspace.lateattach).ok("report", tmp_path / "deep.json")
    assert "(1-7): the main thread has no frame of the application's" in text
    assert "\x1b" not in text and text.count("  \\x1b[2J\n") == 10**5


def test_two_looks_that_are_merged_are_pointed_out(local: Cli, tmp_path: Path) -> None:
    first, second = SAMPLES / "stacks", tmp_path / "second.json"
    second.write_text(first.read_text())
    assert "several of the views" in local.run("report", first, second).stderr
    assert "several of the views" not in local.run("report", first, "--diff", second).stderr
