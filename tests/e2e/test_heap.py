"""`heap`: allocations by stack."""

import json
import re
import signal
from pathlib import Path
from typing import Any

import pytest

from soak.target import JEMALLOC
from support.cli import Cli
from support.events import Attach
from support.footprint import Footprint
from support.glibc import Glibc
from support.modes import SOAK
from support.process import Argument, Process, Start, ready, wait_until
from support.profiles import Recording, folded, totals
from support.workspace import Workspace

ALLOCATORS = {
    "glibc": (),
    "jemalloc": JEMALLOC,
    "tcmalloc": ("-Wl,--no-as-needed", "-l:libtcmalloc_minimal.so.4"),
}
THREADS, ROUNDS, PAGE = 8, 8000, 4096
MIB = 1 << 20


def program(workspace: Workspace, allocator: str = "glibc", name: str = "") -> Path:
    flags = "-O1", "-pthread", "-ldl", *ALLOCATORS[allocator]
    return workspace.program("heap/allocates.cc", *flags, name=name)


@pytest.fixture
def target(start: Start, workspace: Workspace) -> Process:
    return ready(start(program(workspace)))


def do(target: Process, *words: Argument) -> None:
    for word in words:
        assert target.ask(str(word)) == "done"


def values(cli: Cli, file: Path, value: str, key: str = "self") -> dict[str, int]:
    return totals(cli.json("report", file, "--value", value), key)


def unexplained_mib(view: Any) -> float:
    return sum(map(float, re.findall(r"do not explain ([\d.]+) MiB", " ".join(view["notes"]))))


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_eight_threads_give_exact_counts(
    cli: Cli, start: Start, workspace: Workspace, tmp_path: Path, allocator: str
) -> None:
    target, file = ready(start(program(workspace, allocator))), tmp_path / "heap.pb.gz"
    recording = Recording(cli, start, "heap", target.pid, "-o", file)
    do(target, "known")
    assert "0.0% in truncated stacks, 0.0% lost" in recording.interrupt()
    types = "alloc_objects", "alloc_space", "inuse_objects", "inuse_space"
    columns = [values(cli, file, value) for value in types]
    for function, expected in {
        "pairs": [ROUNDS, ROUNDS * 100, 0, 0],
        "leaks": [ROUNDS, ROUNDS * 48, ROUNDS, ROUNDS * 48],
        "aligned": [ROUNDS * 4, ROUNDS * 960, 0, 0],
        "objects": [ROUNDS * 3, ROUNDS * 96, 0, 0],
        "grows": [THREADS * 2, THREADS * 5010, THREADS, THREADS * 5000],
        "maps": [THREADS, THREADS * 3 * PAGE, THREADS, THREADS * 2 * PAGE],
        "peaks": [100, 100_000, 0, 0],
        "maps_to_move": [1, 3 * PAGE, 1, 2 * PAGE],
        "remaps": [1, 5 * PAGE, 1, 5 * PAGE],
        "own_calls": [0] * 4 if allocator == "glibc" else [5, 1000, 1, 300],
    }.items():
        assert [column.get(function, 0) for column in columns] == expected, function
    assert values(cli, file, "peak_space")["peaks"] == 100_000
    # What the allocator maps for itself is not counted a second time.
    assert sum(columns[3].values()) < ROUNDS * 48 + THREADS * (5000 + 2 * PAGE) + 50_000


def test_a_crowd_of_threads_gives_exact_counts(cli: Cli, start: Start, target: Process) -> None:
    """So many that some must share a place in the tool's table of threads."""
    recording = Recording(cli, start, "heap", target.pid, "--value=alloc_objects", "--json")
    do(target, "crowd")
    assert totals(recording.flat(), "self")["pairs"] == 400


def test_old_blocks_are_no_leak_and_nothing_stays(cli: Cli, start: Start, target: Process) -> None:
    footprint = Footprint(target.pid)
    recording = Recording(cli, start, "heap", target.pid, "--json")
    do(target, "old")
    view = recording.flat()
    assert [each["total"] for each in view["types"][:4]] == [1000, 64_000, 0, 0]
    assert view["lost"] == 0
    footprint.assert_restored()


def test_snapshots_rank_by_growth(cli: Cli, target: Process, tmp_path: Path) -> None:
    assert "begin with --keep" in cli.refusal("heap", target.pid, "--snapshot")
    assert "lateattach-agent" not in Path(f"/proc/{target.pid}/maps").read_text()
    assert target.ask("snapshot") == "0 done"
    assert "--snapshot" in cli.ok("heap", target.pid, "--keep")
    do(target, 5000, "known")
    first = cli.json("heap", target.pid, "--snapshot")
    assert first["type"] == "growth" and totals(first, "self")["leaks"] == 5000 + ROUNDS * 48

    do(target, 700)
    assert target.ask("snapshot") == "1 done"
    do(target, 90, "hidden")
    cli.ok("heap", target.pid, "--snapshot", "-o", tmp_path / "night.pb.gz")
    second = cli.json("report", tmp_path / "night.2.pb.gz")
    assert second["total"] == totals(second, "self")["leaks"] == 700
    last = cli.json("report", tmp_path / "night.pb.gz")
    assert (last["type"], last["total"], last["entries"][0]["function"]) == ("growth", 90, "leaks")
    assert values(cli, tmp_path / "night.pb.gz", "inuse_space")["leaks"] == 5790 + ROUNDS * 48
    assert unexplained_mib(first) < 8 and 30 < unexplained_mib(last) < 40

    assert "other sampling" in cli.refusal("heap", target.pid, "--sample", "1M")
    assert cli.json("detach", target.pid, "heap")["detached"] == 1


def test_growth_is_ranked_by_stack(cli: Cli, target: Process, tmp_path: Path) -> None:
    file = tmp_path / "heap.pb.gz"
    cli.ok("heap", target.pid, "--keep")
    do(target, "callers")
    table = cli.ok("heap", target.pid, "--snapshot", "-o", file)
    stacks = cli.json("report", file)["stacks"]
    assert [(s["total"], *(frame["function"] for frame in s["frames"][:2])) for s in stacks] == [
        (3000, "leaks", "leaks_for_orders"),
        (1000, "leaks", "leaks_for_users"),
        (200, "leaks", "leaks_for_users"),
    ]
    assert stacks[1]["frames"][1]["line"] == stacks[2]["frames"][1]["line"] + 1
    rows = re.findall(r"(\+[\d.]+ \w+) +allocates.cc:\d+ +leaks\n +\S+ +leaks_for_(\w+)", table)
    assert rows == [("+2.93 KiB", "orders"), ("+1000 B", "users"), ("+200 B", "users")]
    assert "stacks" not in cli.json("report", file, "--value=inuse_space")


def test_every_writes_numbered_files(
    cli: Cli, start: Start, target: Process, tmp_path: Path
) -> None:
    file = tmp_path / "heap.folded"
    recording = Recording(cli, start, "heap", target.pid, "--every", "100ms", "-o", file)
    do(target, 1234)
    count = len(list(tmp_path.iterdir()))
    wait_until((tmp_path / f"heap.{count + 2}.folded").exists, "more snapshots are taken")
    recording.interrupt()
    growths = [sum(folded(each.read_text()).values()) for each in tmp_path.glob("heap.*.folded")]
    assert [growth for growth in growths if growth] == [1234]
    assert list(folded(file.read_text()).values()) == [1234]


def test_every_needs_a_plain_file(cli: Cli, target: Process, tmp_path: Path) -> None:
    (tmp_path / "null").symlink_to("/dev/null")
    words = "heap", target.pid, "--every", "1ms", "-d", "50ms", "-o", tmp_path / "null"
    assert "no plain file" in cli.refusal(*words, status=2)


def test_every_ends_when_its_reader_has_gone(cli: Cli, start: Start, target: Process) -> None:
    client = start(*cli.command("heap", target.pid, "--every", "20ms"))
    client.read_line()
    assert client.popen.stdout
    client.popen.stdout.close()
    assert client.wait() == 1
    assert not cli.json("inspect", target.pid)["tools"]


def test_a_hang_up_keeps_the_recording(
    cli: Cli, start: Start, target: Process, tmp_path: Path
) -> None:
    file = tmp_path / "heap.pb.gz"
    exposed = cli.under("env", "--default-signal=HUP")
    recording = Recording(exposed, start, "heap", target.pid, "-o", file)
    do(target, 1234)
    recording.terminal.close()
    recording.client.popen.send_signal(signal.SIGHUP)
    assert recording.client.wait() == 0
    view = cli.json("report", file)
    assert view["total"] == 1234 and not view["notes"]


def test_nohup_is_honoured(cli: Cli, start: Start, target: Process, tmp_path: Path) -> None:
    arguments = "heap", target.pid, "--every", "20ms", "-o", tmp_path / "heap.folded"
    recording = Recording(cli.under("env", "--ignore-signal=HUP"), start, *arguments)
    recording.client.popen.send_signal(signal.SIGHUP)
    count = len(list(tmp_path.iterdir()))
    wait_until((tmp_path / f"heap.{count + 10}.folded").exists, "it goes on")
    recording.interrupt()


def test_like_notes_are_summed_up(local: Cli, tmp_path: Path) -> None:
    script = "for i in 1 2 3 4 5; do dd if=/dev/zero of=/dev/null bs=4M count=1 status=none; done"
    file = tmp_path / "heap.pb.gz"
    assert local.run("heap", "-o", file, "--", "sh", "-c", script).returncode == 0
    count = local.ok("report", file, "--all").count("has grown by")
    text = local.ok("report", file)
    assert count >= 5 and text.count("has grown by") == 3 and f"and {count - 3} more like" in text


def test_sampling_estimates(cli: Cli, start: Start, target: Process, tmp_path: Path) -> None:
    file = tmp_path / "heap.pb.gz"
    recording = Recording(cli, start, "heap", target.pid, "--sample", "16K", "-o", file)
    do(target, "many", 100_000)
    assert "estimates" in recording.interrupt()
    assert values(cli, file, "alloc_objects")["pairs"] == pytest.approx(800_000, rel=0.05)
    assert values(cli, file, "alloc_space")["pairs"] == pytest.approx(80_000_000, rel=0.05)
    live = values(cli, file, "inuse_space")
    assert live["leaks"] == 100_000 and not live.get("pairs")


def test_memory_does_not_follow_the_length_of_the_run(attach: Attach, target: Process) -> None:
    client = attach(target.pid, "heap:report_ms=20")

    def report_after(word: str) -> Any:
        do(target, word)
        assert target.ask("snapshot") == "1 done"
        while client.until("record", name="report")["fields"]["reason"] != "program":
            continue
        return client.until("record", name="report")["fields"]

    sizes = [report_after("many")["memory"] for _ in range(3)]
    assert max(sizes) < MIB  # After 2.4 million blocks.
    client.detach()


def test_past_the_cap_it_says_so(cli: Cli, start: Start, target: Process) -> None:
    options = "--limit", "2M", "--value", "alloc_objects", "--json"
    recording = Recording(cli, start, "heap", target.pid, *options)
    do(target, "stacks")
    view = recording.flat()
    counts = totals(view, "self")
    assert counts["branch"] + counts["[over the limit]"] == 1 << 15
    assert counts["branch"] * 256 < 2 * MIB and view["truncated"] == counts["[over the limit]"]
    assert view["lost"] and any("--limit raises" in note for note in view["notes"])


def test_the_cap_follows_the_cgroup(
    cgroup_1: tuple[Path, str], workspace: Workspace, cli: Cli, attach: Attach
) -> None:
    group, _ = cgroup_1
    enter = ["sh", "-c", f'echo $$ >{group}/inner/cgroup.procs && exec "$@"', "sh"]
    with ready(Process([*enter, program(workspace)])) as target:

        def cap(limit: int, tool: str = "heap:report_ms=20") -> int:
            (group / "memory.limit_in_bytes").write_text(str(limit))
            client = attach(target.pid, tool, until=None)
            report = client.until("record", name="report")["fields"]
            client.detach()
            return int(report["limit"])

        assert cap(4096 * MIB) == 256 * MIB
        do(target, "hidden")  # It uses 32 MiB more.
        assert 20 * MIB < cap(132 * MIB) < 25 * MIB
        assert cap(132 * MIB, f"heap:report_ms=20,limit={40 * MIB}") == 40 * MIB
        # With no cap, the counters of these stacks would not fit in what is left.
        usage = int((group / "memory.usage_in_bytes").read_text())
        (group / "memory.limit_in_bytes").write_text(str(usage + 8 * MIB))
        cli.ok("heap", target.pid, "--keep")
        do(target, "stacks")
        view = cli.json("heap", target.pid, "--snapshot")
        assert any("its limit is 2 MiB" in note for note in view["notes"])
        do(target, 1)


def test_libraries_that_share_an_address(
    cli: Cli, start: Start, target: Process, workspace: Workspace
) -> None:
    first, other = (workspace.library("heap/plugin", f"-DNAME={n}") for n in ("first", "other"))
    recording = Recording(cli, start, "heap", target.pid, "--json")
    do(target, first, other, first, other, other)
    live = totals(recording.flat(), "self")
    assert (live["first"], live["other"]) == (2 * 333, 3 * 333)


@pytest.mark.parametrize("ending", ["exit", "_exit", "kill"])
def test_the_targets_end_keeps_what_was_recorded(
    cli: Cli, start: Start, target: Process, ending: str
) -> None:
    recording = Recording(cli, start, "heap", target.pid, "--json")
    do(target, 4321)
    if ending == "kill":
        assert target.ask("snapshot") == "1 done"
        target.popen.send_signal(signal.SIGKILL)
    elif ending == "_exit":
        target.send(ending)
    else:
        target.end_input()
    view = json.loads(recording.wait().splitlines()[-1])
    assert totals(view, "self")["leaks"] == 4321
    assert any("did not get to finish" in note for note in view["notes"]) == (ending == "kill")


def test_a_command_a_tree_and_a_name(
    cli: Cli, start: Start, workspace: Workspace, tmp_path: Path
) -> None:
    file = tmp_path / "heap.pb.gz"
    cli.ok("heap", "-o", file, "--", "env", program(workspace), 11, "fork")
    assert values(cli, file, "inuse_space")["leaks"] == 11 + 7777
    named = tmp_path / f"heap-{tmp_path.stat().st_ino}-only"
    named.symlink_to(program(workspace))
    targets = [ready(start(named)) for _ in range(2)]
    recording = Recording(cli, start, "heap", "--name", named.name, "-y", "--tree", "--json")
    for target in targets:
        do(target, 500, "fork")
    assert totals(recording.flat(), "self")["leaks"] == 2 * (500 + 7777)


def test_a_command_is_not_charged_for_the_agent(cli: Cli, tmp_path: Path) -> None:
    file = tmp_path / "heap.pb.gz"
    cli.ok("heap", "-o", file, "--", "true")
    assert [each["total"] for each in cli.json("report", file)["types"][:4]] == [0] * 4


def test_each_glibc(cli: Cli, glibc: Glibc, tmp_path: Path) -> None:
    command = "sh", "-c", 'echo | "$0" 2', glibc.program("heap/churn", "-pthread", "-DROUNDS=1")
    cli.ok("heap", "-o", tmp_path / "heap.pb.gz", "--", *command)
    assert values(cli, tmp_path / "heap.pb.gz", "alloc_objects")["descend"] == 8000


def test_bad_input_touches_nothing(cli: Cli, target: Process, tmp_path: Path) -> None:
    cases: list[tuple[list[Argument], int, str]] = [
        (["-o", tmp_path / "none" / "heap.html"], 1, "cannot write to"),
        (["--sample", "lots"], 2, "is not a size"),
        (["--limit", "1K"], 2, "give 2M or more"),
        (["--keep", "--snapshot"], 2, "give one"),
        (["--keep", "-o", tmp_path / "heap.html"], 2, "--keep"),
    ]
    for options, status, text in cases:
        assert text in cli.refusal("heap", target.pid, *options, status=status)
    assert "lateattach-agent" not in Path(f"/proc/{target.pid}/maps").read_text()


@pytest.mark.soak
@pytest.mark.parametrize("megabytes", [0, 2048 if SOAK else 64])
def test_wrong_unwind_information_and_large_forks(
    cli: Cli, start: Start, workspace: Workspace, megabytes: int
) -> None:
    target = ready(start(workspace.program("heap/lies", "-pthread"), megabytes))
    for _ in range(20 if SOAK else 1):
        recording = Recording(cli, start, "heap", target.pid, "--value=alloc_objects", "--json")
        assert target.ask("") == "forked"
        view = recording.flat()
        assert view["truncated"] >= totals(view)["allocate"] > 0
    assert target.ask("") == "forked"
