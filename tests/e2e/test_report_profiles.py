"""`report` on profiles, and the methods that give its views."""

import base64
import gzip
import json
import re
from collections.abc import Callable
from pathlib import Path

import pytest

from support.cli import Cli
from support.daemon import Daemon
from support.profiles import HOSTILE_NAMES, NEW, OLD, chores, folded, go_pprof, totals
from support.workspace import Workspace

Write = Callable[[str, str | bytes], Path]


@pytest.fixture
def write(tmp_path: Path) -> Write:
    def write_one(name: str, content: str | bytes) -> Path:
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_one


def go_totals(file: Path, *options: str) -> dict[str, tuple[int, int]]:
    text = go_pprof("-top", "-nodefraction=0", *options, file)
    rows = re.findall(r"^ *(-?\d+)\S* +\S+% +\S+% +(-?\d+)\S* +\S+% +(.*)$", text, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def our_totals(local: Cli, file: Path, *options: str) -> dict[str, tuple[int, int]]:
    flat = local.json("report", file, *options)
    merged: dict[str, tuple[int, int]] = {}
    for entry in flat["entries"]:
        own, total = merged.get(entry["function"], (0, 0))
        merged[entry["function"]] = own + entry["self"], max(total, entry["total"])
    return merged


def test_equal_callers_are_listed_innermost_first(local: Cli, write: Write) -> None:
    entries = local.json("report", write("chain", "a;c;b;z;leaf 5\n"))["entries"]
    assert [entry["function"] for entry in entries] == ["leaf", "z", "b", "c", "a"]


@pytest.mark.parametrize("view", ["--callers", "--callees"])
def test_a_view_of_no_function_fails(local: Cli, write: Write, view: str) -> None:
    assert "no function matches 'nil'" in local.refusal("report", write("old", OLD), view, "nil")


def test_views(local: Cli, write: Write) -> None:
    file = write("old", OLD + "main;draw;draw;draw 5\n")
    flat = local.json("report", file)
    assert list(totals(flat, "self").items()) == [
        *(("copy", 50), ("parse", 40), ("draw", 15), ("main", 0))
    ]
    assert totals(flat) == {"main": 105, "parse": 60, "copy": 50, "draw": 45}
    callers = local.json("report", file, "--callers", "^copy$")
    assert totals(callers) == {"draw": 30, "parse": 20} and callers["chosen"]["total"] == 50
    callees = local.json("report", file, "--callees", "main")
    assert (totals(callees), totals(callees, "self")["draw"]) == ({"parse": 60, "draw": 45}, 10)
    assert re.search(r"\n +50 +47\.6 +50 +47\.6 +copy\n", local.ok("report", file))


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--focus=^dr", {"main;draw": 10, "main;draw;copy": 30}),
        ("--drop=parse|draw", {"main": 50, "main;copy": 50}),
        ("--collapse=parse", {"main;parse": 60, "main;draw": 10, "main;draw;copy": 30}),
        ("--focus=copy --collapse=draw --drop=main|parse", {"copy": 20, "draw": 30}),
        ("--drop=.", {"[no frames]": 100}),
    ],
)
def test_filters(local: Cli, write: Write, options: str, expected: dict[str, int]) -> None:
    text = local.ok("report", write("old", OLD), *options.split(), "--format=folded")
    assert folded(text) == expected


def test_merging_does_not_depend_on_the_cores(local: Cli, write: Write) -> None:
    files = [write(f"{n}.folded", f"main;f{n % 7} {n}\nmain 1\n") for n in range(1, 41)]
    text = local.ok("report", *files, "--format=folded")
    assert sum(folded(text).values()) == 820 + 40 and len(folded(text)) == 8
    assert local.under("taskset", "1").ok("report", *files, "--format=folded") == text


def test_difference_and_gate(local: Cli, write: Write, tmp_path: Path) -> None:
    old, new = write("old", OLD), write("new", NEW)
    entries = local.json("report", new, "--diff", old)["entries"]
    changes = [(each["function"], each["base_self"], each["self"]) for each in entries]
    assert changes[:2] == [("copy", 50, 20), ("parse", 40, 70)]
    local.ok("report", new, "--diff", old, "--fail-above=30")
    result = local.run("report", new, "--diff", old, "--fail-above=29.9%")
    assert result.returncode == 1 and "parse has grown by 30.0%" in result.stderr
    result = local.run("report", old, write("again", OLD), "--diff", old, "--fail-above=60")
    assert result.returncode == 1 and "the total has grown by 100.0%" in result.stderr

    file = tmp_path / "change.pb.gz"
    local.ok("report", new, "--diff", old, "-o", file)
    assert local.json("report", file) == local.json("report", new, "--diff", old)
    assert go_totals(file)["parse"] == (30, 30)


@pytest.mark.parametrize(
    "options, status, complaint",
    [
        ("--fail-above=5", 2, "add --diff"),
        ("--diff=FILE --fail-above=lots", 2, "not a percentage"),
        ("--diff=FILE --format=folded", 2, "cannot hold a difference"),
        ("--focus=(", 2, "no regular expression"),
        ("--focus=a --focus=b", 2, "given twice"),
        ("--focus=absent", 1, "no function matches"),
        ("--value=bytes", 2, "choose from samples"),
        ("--callers=a --callees=b", 2, "give one"),
    ],
)
def test_wrong_questions(
    local: Cli, write: Write, options: str, status: int, complaint: str
) -> None:
    file = write("old", OLD)
    words = options.replace("FILE", str(file)).split()
    assert complaint in local.refusal("report", file, *words, status=status)


def test_go_and_we_read_each_others_files(workspace: Workspace, local: Cli, tmp_path: Path) -> None:
    ours, theirs = tmp_path / "ours.pb.gz", tmp_path / "theirs.pb.gz"
    local.ok("profile", "-F", "999", "-o", ours, "--", chores(workspace), "leaf", "deep")
    assert go_totals(ours, "-unit=ns") == our_totals(local, ours)
    assert "lateattach profile version 1" in go_pprof("-comments", ours)
    go_pprof("-proto", f"-output={theirs}", "-hide=^run$", ours)
    assert our_totals(local, theirs, "--value=samples") == go_totals(theirs, "-sample_index=0")
    assert "run" in our_totals(local, ours) and "run" not in our_totals(local, theirs)


def test_untidy_folded_files_change_nothing(local: Cli, write: Write) -> None:
    expected = local.json("report", write("plain", OLD))
    contents: tuple[str | bytes, ...] = (
        "\ufeff" + OLD.replace("\n", "\r\n"),
        "\n\n# A comment\n" + OLD.replace("\n", " \n\n").replace(" ", "\t"),
        OLD.rstrip().replace("0\n", "0.0\n"),
        gzip.compress(OLD.encode()),
    )
    for content in contents:
        assert local.json("report", write("untidy", content)) == expected


def test_damage_is_named_with_its_position(local: Cli, write: Write, tmp_path: Path) -> None:
    good = tmp_path / "good.pb.gz"
    local.ok("report", write("old", OLD), "-o", good)
    packed = good.read_bytes()
    plain = gzip.decompress(packed)
    cases: tuple[tuple[str | bytes, str], ...] = (
        (OLD + "main;oops\n", "line 5: it is not a folded stack"),
        ("a 999999999999999999\n" * 9, "line 5: its values add up"),
        (packed[:40], "byte 40: its gzip data is cut short"),
        (packed[:-8] + bytes(8), r"byte \d+: its gzip data is damaged"),
        (plain[:-9], r"byte \d+ of its pprof data: a field is cut short"),
        (plain.replace(b"version 1", b"version 2"), "a newer lateattach"),
        (OLD.encode("utf-16"), "byte 0: it is in UTF-16"),
        (b"\x89PNG\r\n\x1a\n\0\0", r"byte \d+"),
    )
    copy = write("copy.pb.gz", good.read_bytes())
    for content, complaint in cases:
        bad = write("bad.pb.gz", content)
        assert re.search(f"{bad}: .*{complaint}", local.refusal("report", good, copy, bad))


def test_hostile_names_stay_text_on_a_terminal(local: Cli, write: Write) -> None:
    text = local.ok("report", write("names", "".join(f"{name} 1\n" for name in HOSTILE_NAMES)))
    assert all(shown in text for shown in HOSTILE_NAMES.values())
    assert "\x1b" not in text and "\u202e" not in text


def test_views_by_socket(local: Cli, daemon: Daemon, write: Write) -> None:
    old, new = ([base64.b64encode(text.encode()).decode()] for text in (OLD, NEW))
    file = write("old", OLD)
    assert daemon.call("Flat", profiles=old) == local.json("report", file)
    for method in "Callers", "Callees":
        expected = local.json("report", file, f"--{method.lower()}=draw")
        assert daemon.call(method, profiles=old, function="draw") == expected
    change = daemon.call("Flat", profiles=new + new, base=old, collapse="parse", top=1)
    assert (change["base_total"], totals(change, "self")) == (100, {"parse": 180})
    assert "profiles[1]: character 0" in str(daemon.refusal("Flat", profiles=[*old, "?"]))


def test_a_file_counts_once(local: Cli, write: Write, tmp_path: Path) -> None:
    file, copy = write("file", "a;b 5\n"), write("copy", "a;b 5\n")
    (tmp_path / "soft").symlink_to(file)
    (tmp_path / "hard").hardlink_to(file)
    result = local.run("report", file, tmp_path / "soft", copy, file, tmp_path / "hard", "--json")
    assert json.loads(result.stdout)["total"] == 10
    assert (result.returncode, result.stderr.count("counts once")) == (0, 3)


def test_a_focus_on_what_is_new_is_still_a_difference(local: Cli, write: Write) -> None:
    words = "report", write("new", "a 1\nb 3\n"), "--diff", write("old", "a 1\n"), "--focus=b"
    view = local.json(*words)
    assert view["base_total"] == 0
    assert [(each["base_self"], each["self"]) for each in view["entries"]] == [(0, 3)]
    assert "the base has none of it" in local.ok(*words)
