"""`io`, `locks`, and `profile --calls`."""

from pathlib import Path

import pytest

from support.cli import Cli
from support.footprint import Footprint
from support.process import Argument, Start, ready, wait_until
from support.procfs import state
from support.profiles import Recording, folded, totals
from support.puppet import Puppet
from support.watching import require_route
from support.workspace import Workspace

MS = 1_000_000


def record(cli: Cli, start: Start, program: Path, work: str, file: Path, *words: Argument) -> None:
    target = ready(start(program, cwd=file.parent))
    recording = Recording(cli, start, *words, target.pid, "-o", file)
    assert target.ask(work) == "done"
    recording.interrupt()
    assert target.ask(work) == "done"


def leaves(cli: Cli, file: Path, value: str) -> dict[tuple[str, ...], int]:
    """By the innermost two frames."""
    sums: dict[tuple[str, ...], int] = {}
    for stack, count in folded(cli.ok("report", file, "--value", value, "--format=folded")).items():
        key = tuple(stack.split(";")[-2:])
        sums[key] = sums.get(key, 0) + count
    return sums


def test_io_by_file_and_stack(cli: Cli, start: Start, workspace: Workspace, tmp_path: Path) -> None:
    file, first, second = (tmp_path / name for name in ("io.pb.gz", "first", "second"))
    record(cli, start, workspace.program("heap/waits", "-pthread"), "io", file, "io")
    assert leaves(cli, file, "written") == {("saves", str(first)): 100, ("saves", str(second)): 200}
    assert leaves(cli, file, "read") == {("loads", str(first)): 30}
    assert leaves(cli, file, "calls")["use_files", str(second)] == 3  # An open, and two closes.
    assert leaves(cli, file, "time")["saves", str(second)] > 0


def test_waits_by_lock_and_stack(
    cli: Cli, start: Start, workspace: Workspace, tmp_path: Path
) -> None:
    file = tmp_path / "locks.pb.gz"
    record(cli, start, workspace.program("heap/waits", "-pthread"), "locks", file, "locks")
    assert leaves(cli, file, "delay")["contends", "[lock busy]"] >= 100 * MS
    counts = leaves(cli, file, "contentions")
    assert counts["contends", "[lock busy]"] == 1
    assert counts.get(("use_locks", "[lock idle]"), 0) < 100  # An interrupt looks like a wait.


@pytest.mark.parametrize(
    "route, flags, functions",
    [
        ("wrappers", [], "usleep"),
        ("entries", ["-fpatchable-function-entry=5"], "naps,rests"),
        ("instrumentation", ["-finstrument-functions"], "naps,rests"),
    ],
)
def test_chosen_functions(
    cli: Cli,
    start: Start,
    workspace: Workspace,
    tmp_path: Path,
    route: str,
    flags: list[str],
    functions: str,
) -> None:
    program, file = workspace.program("heap/waits", "-pthread", *flags), tmp_path / "calls.pb.gz"
    record(cli, start, program, "calls", file, "profile", "--calls", functions, "--via", route)
    counts = totals(cli.json("report", file, "--value", "calls"), "self")
    expected = {"usleep": 10} if route == "wrappers" else {"naps": 10, "rests": 1}
    assert {name: count for name, count in counts.items() if count} == expected
    view = cli.json("report", file)
    own, whole = totals(view, "self"), totals(view)
    assert own[next(iter(expected))] >= 20 * MS
    assert whole["rests"] == view["total"] and own["rests"] < own[next(iter(expected))]


def test_each_takes_a_command(cli: Cli, tmp_path: Path) -> None:
    file, data = tmp_path / "out.pb.gz", tmp_path / "data"
    command = "--", "sh", "-c", f"dd if=/dev/zero of={data} bs=100 count=7; true"
    cli.ok("io", "-o", file, *command)
    assert totals(cli.json("report", file, "--value=written"), "self")[str(data)] == 700
    cli.ok("profile", "--calls", "write", "-o", file, *command)
    assert totals(cli.json("report", file, "--value=calls"), "self")["write"] == 7
    assert "contentions" in cli.run("locks", "--", "true").stderr


def test_uprobes_see_inner_calls_and_survive_exceptions(
    cli: Cli, start: Start, workspace: Workspace, tmp_path: Path
) -> None:
    require_route(workspace, "uprobe_multi")
    program = workspace.program("heap/throws.cc")
    target, neighbour = ready(start(program)), ready(start(program))
    footprints = Footprint(target.pid), Footprint(neighbour.pid)
    file, options = tmp_path / "calls.pb.gz", ("--via", "uprobes", target.pid)
    absent = cli.run("profile", "--calls", "absent", "-d", "1ms", *options)
    assert absent.returncode == 1 and "no function" in absent.stderr
    recording = Recording(cli, start, "profile", "--calls", "naps*", *options, "-o", file)
    assert target.ask("") == neighbour.ask("") == "done"
    wait_until(lambda: target.ask("probed") == "yes", "the return has its probe")
    assert target.ask("") == "done"
    footprints[1].assert_restored()
    recording.interrupt()
    footprints[0].assert_restored()
    assert leaves(cli, file, "calls") == {("main", "naps(bool)"): 40}
    assert leaves(cli, file, "time")["main", "naps(bool)"] >= 40 * 2 * MS


def test_uprobes_need_the_main_thread(cli: Cli, start: Start, workspace: Workspace) -> None:
    require_route(workspace, "uprobe_multi")
    target = start(workspace.program("inspect/leader_exits", "-pthread"))
    target.read_line()
    wait_until(lambda: state(target.pid) == "Z", "it left")
    words = "profile", target.pid, "--calls=read", "--via=uprobes", "-d", "1ms"
    assert "the main thread of process" in cli.refusal(*words)


def test_uprobes_say_that_the_main_thread_left(
    cli: Cli, start: Start, workspace: Workspace, puppet: Puppet
) -> None:
    require_route(workspace, "uprobe_multi")
    words = "profile", "--calls=dlopen", "--via=uprobes", "--value=calls", "--json"
    recording = Recording(cli, start, *words, puppet.pid)
    puppet.load(puppet.plugin)
    assert puppet.ask("leave now") == "ready"
    wait_until(lambda: state(puppet.pid) == "Z", "it left")
    assert any("end with the main thread" in note for note in recording.flat()["notes"])


@pytest.mark.parametrize("tree", [[], ["--tree"]])
def test_uprobes_reach_later_libraries_and_children(
    cli: Cli, start: Start, workspace: Workspace, tree: list[str]
) -> None:
    require_route(workspace, "uprobe_multi")
    target = ready(start(workspace.program("heap/comes_later", "-fno-ipa-icf", "-ldl")))
    words = "profile", "--calls=enter", "--via=uprobes", "--value=calls", "--json", *tree
    recording = Recording(cli, start, *words, target.pid)
    for _ in range(2):  # The second time, it has its probe from the start.
        assert target.ask(str(workspace.library("heap/plugin", "-DNAME=first"))) == "done"
    assert target.ask("child" if tree else "unprobed child") == "done"
    view = recording.flat()
    callers = {"in_parent": 20, "in_child": 10} if tree else {"in_parent": 20}
    assert totals(view) == {"enter": sum(callers.values()), **callers}
    assert any("first calls may be missing" in note for note in view["notes"])


def test_batches_of_messages(cli: Cli, start: Start, workspace: Workspace, tmp_path: Path) -> None:
    file = tmp_path / "io.pb.gz"
    record(cli, start, workspace.program("heap/waits", "-pthread"), "batch", file, "io")
    assert leaves(cli, file, "written") == {("sends_batch", "[socket]"): 14}
    assert leaves(cli, file, "read") == {("sends_batch", "[socket]"): 7}


def test_a_call_that_was_not_timed_is_still_shown(
    cli: Cli, start: Start, workspace: Workspace, tmp_path: Path
) -> None:
    require_route(workspace, "uprobe_multi")
    target = ready(start(workspace.program("heap/waits", "-pthread"), cwd=tmp_path))
    recording = Recording(cli, start, "profile", "--calls=loads", "--via=uprobes", target.pid)
    assert target.ask("io") == "done"
    assert " loads\n" in recording.interrupt()


@pytest.mark.parametrize("selection", [[], ["--tree"]], ids=["one", "selection"])
def test_a_recording_that_is_ended_by_another_says_so(
    cli: Cli, start: Start, workspace: Workspace, selection: list[str]
) -> None:
    target = ready(start(workspace.program("heap/waits", "-pthread")))
    first = Recording(cli, start, "io", target.pid)
    second = Recording(cli, start, "io", target.pid, *selection)
    first.interrupt()
    second.wait()
    assert b"ended early" in second.shown and b"ended early" not in first.shown
