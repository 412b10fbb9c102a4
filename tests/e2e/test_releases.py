"""What each release in tests/releases/ has promised still holds, and a break would be seen."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

from releases import abi, replies, samples, words
from releases.facts import RELEASES, Facts, broken, read
from support.cli import Cli
from support.daemon import Daemon, NewDaemon
from support.events import Client, kinds, logs, read_events, select
from support.glibc import Glibc
from support.loading import waiter
from support.process import Start, ready, wait_until
from support.profiles import folded, go_pprof
from support.rules import Ruled, write_file
from support.workspace import ROOT, Workspace

LATEST = RELEASES[-1]


@pytest.fixture(params=RELEASES, ids=[path.name for path in RELEASES])
def release(request: pytest.FixtureRequest) -> Path:
    return Path(request.param)


@pytest.fixture(scope="module")
def headers(workspace: Workspace) -> Facts:
    return abi.of_headers(workspace.prefix / "include")


def expect_none(findings: list[str], release: Path) -> None:
    if findings:
        remedy = f"Undo that; or, if {release.name} is not out yet, run ./dev freeze --again."
        pytest.fail("\n  ".join([f"{release.name} has promised otherwise:", *findings, remedy]))


def expect_kept(part: str, today: Facts) -> None:
    for release in RELEASES:
        expect_none(broken(read(release, part), today), release)


def test_headers(headers: Facts) -> None:
    expect_kept("headers", headers)


def test_library_and_agent(workspace: Workspace) -> None:
    today = abi.of_binaries(workspace.prefix)
    expect_kept("binaries", today)
    expect_none(abi.added_to_old_versions(read(LATEST, "binaries"), today), LATEST)


def test_protocol_with_an_agent_that_is_there() -> None:
    expect_kept("protocol", abi.of_protocol())


def test_options_and_methods(workspace: Workspace, daemon: Daemon) -> None:
    expect_kept("words", words.of_all(workspace.prefix, daemon))


def test_json_keys(workspace: Workspace, start: Start, daemon: Daemon) -> None:
    scene = replies.Scene(workspace, start)
    expect_kept("json", replies.of_all(scene, daemon, LATEST / "samples"))


def test_option_structs_lead_with_their_size_and_have_no_padding(workspace: Workspace) -> None:
    include = workspace.prefix / "include"
    text = abi.public_headers(include).text
    structs = re.findall(r"^struct latt_\w*opts \{.*?^\};", text, re.M | re.S)
    assert len(structs) >= 9 and all("{\n\tsize_t size;" in struct for struct in structs)
    source = "".join(["#include <stdint.h>\n#include <sys/types.h>\n", *structs])
    command = ["cc", "-xc", "-Werror=padded", "-fsyntax-only", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def build(workspace: Workspace, release: Path, name: str, *flags: str) -> Path:
    """With that release's headers, and none of today's."""
    output = workspace.scratch() / name
    source = release / "programs" / f"{name}.c"
    command = ["cc", "-D_GNU_SOURCE", "-pthread", f"-I{release}/include", str(source), *flags]
    subprocess.run([*command, "-o", output], check=True)
    return output


def test_programs_built_for_it(
    workspace: Workspace, release: Path, local: Cli, start: Start
) -> None:
    client = Cli(build(workspace, release, "client", *workspace.linking()))
    tool = build(workspace, release, "tool", "-shared", "-fPIC")
    pool = start(workspace.program("traceable"), build(workspace, release, "pool"))
    pool.ask("early")

    snapshot = local.json("inspect", pool.pid)
    assert [runtime["name"] for runtime in snapshot["runtimes"]] == ["example.pool"]
    libraries = snapshot["namespaces"][0]["libraries"]
    assert client.ok("inspect", pool.pid).splitlines() == [
        *(f"{library['path']} {library['bias']}" for library in libraries),
        *(f"{thread['tid']} {thread['pthread']}" for thread in snapshot["threads"]),
    ]
    assert client.ok("misuse", pool.pid) == ""
    assert client.ok("attach", pool.pid, tool).split() == [each["path"] for each in libraries]

    stream = Client(start(*local.command("attach", pool.pid, f"--tool={tool}:word=old", "--json")))
    stream.until("replay_end")
    pool.ask("late")
    stream.until("call", function="fflush", tid=pool.pid, duration_ns=5)
    assert logs(stream.detach()) == ["job early", "job late"]
    [fields] = (event["fields"] for event in select(stream.events, "record", name="found"))
    assert (fields["word"], Path(fields["libc"]).name, fields["in_main"]) == ("old", "libc.so.6", 1)


@pytest.mark.parametrize("name", samples.TRACES)
def test_traces_open_whole(release: Path, local: Cli, tmp_path: Path, name: str) -> None:
    local.ok("report", release / "samples" / name, "-o", tmp_path / "now.jsonl")
    then, now = read_events(release / "samples/trace.jsonl"), read_events(tmp_path / "now.jsonl")
    assert kinds(now) == kinds(then)
    for old, new in zip(then, now):
        assert {key: new.get(key, "gone") for key in old} == old


def test_totals(release: Path, local: Cli) -> None:
    today = samples.totals(local, release / "samples")
    expect_none(broken(read(release, "totals"), today), release)


def test_pprof_opens_whole(release: Path, local: Cli, tmp_path: Path) -> None:
    """Go's reader finds in our copy all that it finds in the sample."""
    sample, copy = release / "samples/heap.pb.gz", tmp_path / "now.pb.gz"
    local.ok("report", sample, "-o", copy)
    then, now = (go_pprof("-raw", "-symbolize=none", file).splitlines() for file in (sample, copy))
    assert [line for line in then if line not in now] == []
    assert local.json("report", sample, "--focus=^allocate$")["total"] == 10 * 100


def test_folded_stacks_open_whole(release: Path, local: Cli) -> None:
    sample = release / "samples/heap.folded"
    assert folded(local.ok("report", sample, "--format=folded")) == folded(sample.read_text())


@pytest.mark.parametrize("name", samples.MERGED)
def test_merged_views_open_whole(release: Path, local: Cli, name: str) -> None:
    file = release / "samples" / name
    assert local.json("report", file) == json.loads(file.read_text())
    assert "2 ranks (0-1)" in local.ok("report", file)


def test_rule(release: Path, new_daemon: NewDaemon) -> None:
    daemon, text = new_daemon(), (release / "samples/rule.conf").read_text()
    write_file(daemon.rules / "sample.conf", text)
    program, *options = daemon.command
    said = Cli(Path(str(program))).ok(*options, "--check")
    assert "1 rule, no faults" in said
    assert [line for line in text.split("[Match]")[1].split() if line not in said] == ["[Attach]"]


def rewrite_as_released(release: Path, file: Path, **changes: str) -> Any:
    """Puts the release's saved stream there, made to be about the same process and user."""
    then, now = (json.loads(each.read_text()) for each in (release / "samples/stream.json", file))
    pid = then["parameters"]["pid"] = now["pid"]
    then |= {"id": now["id"], "pid": pid, "start_time": samples.start_time(pid), **changes}
    then["owner"] = {key: now["owner"][key] for key in then["owner"]}
    file.write_text(json.dumps(then))
    return then


def test_a_rules_saved_stream(
    release: Path, new_daemon: NewDaemon, start: Start, host: Glibc
) -> None:
    ruled = Ruled(new_daemon(), start, host)
    ruled.write("shop")
    pid = ruled.run("shop").pid
    ruled.daemon.start()
    first = ruled.attached(pid)
    ruled.daemon.stop()
    rewrite_as_released(release, ruled.daemon.state / f"{first['id']}.json", rule="shop")
    ruled.daemon.start()
    second = ruled.attached(pid)
    assert (second["id"], second["rule"]) == (first["id"], "shop")


def test_daemons_state(workspace: Workspace, release: Path, daemon: Daemon, start: Start) -> None:
    pid = ready(start(waiter(workspace))).pid
    file = samples.saved_stream(daemon, pid)
    daemon.stop()
    then = rewrite_as_released(release, file)
    last_id = int(Path(shutil.copy(release / "samples/last-id", daemon.state)).read_text())

    assert daemon.start().call("List")["streams"], daemon.journal()
    wait_until(lambda: "open" in (s["state"] for s in daemon.call("List")["streams"]), "it opens")
    then["generation"] += 1
    saved = json.loads(file.read_text())
    assert {key: saved.get(key, "gone") for key in then} == then
    assert daemon.call("Watch", pid=pid, via="snapshots", persist=True)["id"] == last_id + 1
    assert daemon.call("End", id=then["id"])["pid"] == pid


@pytest.mark.parametrize(
    ("header", "old", "new", "finding"),
    [
        ("attach.h", "latt_attachment_fd(", "latt_attachment_file(", "attachment_fd is gone"),
        ("stacks.h", "int64_t line;", "int32_t line;", "latt_frame.line was long at 40"),
        ("event.h", "int64_t from, to;", "int64_t to, from;", "gpu_copy.from was long at 80"),
        ("event.h", "reserved[18];", "reserved[18], more[19];", "size of latt_event was 192"),
        ("process.h", "LATT_KEEP = 1 << 1", "LATT_KEEP = 1 << 9", "LATT_KEEP was 2"),
        ("tool.h", "\tint (*subscribe)", "\tint (*first)(void), (*subscribe)", "api.every was"),
        ("stacks.h", "\tconst pid_t *tids;", "\tconst pid_t *tids;\n\tint64_t more;", None),
    ],
)
def test_a_changed_header_is_seen_unless_it_only_grows(
    tmp_path: Path, header: str, old: str, new: str, finding: str | None
) -> None:
    file = shutil.copytree(LATEST / "include", tmp_path / "include") / "lateattach" / header
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    findings = broken(read(LATEST, "headers"), abi.of_headers(tmp_path / "include"))
    assert any(finding in each for each in findings) if finding else findings == []


def test_a_removed_export_is_seen(workspace: Workspace, tmp_path: Path) -> None:
    prefix = shutil.copytree(workspace.prefix, tmp_path / "prefix", symlinks=True)
    for name, symbol in ("liblateattach.so", b"latt_doctor"), ("*-agent.so", b"latt_agent_main"):
        [file] = prefix.rglob(name)
        file.write_bytes(file.read_bytes().replace(symbol + b"\0", symbol[:-1] + b"_\0"))
    before, after = abi.of_binaries(workspace.prefix), abi.of_binaries(prefix)
    assert sorted(broken(before, after)) == [
        "symbol latt_agent_main is gone",
        "symbol latt_doctor@@LATEATTACH_0.1 is gone",
    ]
    assert abi.added_to_old_versions(before, after) == [
        "symbol latt_docto_@@LATEATTACH_0.1 is new, and needs a new symbol version"
    ]


def test_a_reordered_mailbox_is_seen(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    file = shutil.copytree(ROOT / "proto", tmp_path / "proto") / "mailbox.h"
    swapped = re.sub(r"\b(taken|answered);", lambda m: "answered;" if m[1] == "taken" else "taken;",
                     file.read_text())
    file.write_text(swapped)
    (tmp_path / "libattach").symlink_to(ROOT / "libattach")
    before = abi.of_protocol()
    monkeypatch.setattr(abi, "ROOT", tmp_path)
    assert sorted(broken(before, abi.of_protocol())) == [
        "struct mailbox_status.answered was unsigned long at 8, and is unsigned long at 0",
        "struct mailbox_status.taken was unsigned long at 0, and is unsigned long at 8",
    ]


def test_a_changed_key_or_parameter_is_seen() -> None:
    today = read(LATEST, "json")
    del today["load: .bias"], today["load: .path"]
    replies.add_keys(today, "load: ", {"bias": 4096, "file": "a.so"})
    assert broken(read(LATEST, "json"), today) == [
        "load: .bias was string, and is number",
        "load: .path is gone",
    ]
    today = read(LATEST, "words") | words.of_interface("method List(all: bool) -> ()")
    assert broken(read(LATEST, "words"), today) == ["method List was (), and is (all)"]
