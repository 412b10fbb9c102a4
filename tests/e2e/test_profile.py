"""The verb `profile`."""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from support.cli import Cli
from support.daemon import engine_stopped
from support.needs import require
from support.process import NOBODY, Process, Start, after_mount, as_user, ready, wait_until
from support.procfs import first_child, thread_status
from support.profiles import Recording, chores, folded, totals
from support.workspace import Workspace

FAST = "--frequency=999"
MS = 1_000_000


@pytest.fixture
def target(workspace: Workspace, start: Start) -> Process:
    return ready(start(chores(workspace)))


def plugin(workspace: Workspace, name: str) -> Path:
    return workspace.library("profile/plugin", f"-DNAME={name}", name=f"{name}.so")


@pytest.mark.parametrize("route", ["perf", "ptrace"])
def test_shares_are_right(cli: Cli, start: Start, target: Process, route: str) -> None:
    recording = Recording(cli, start, "profile", target.pid, FAST, "--via", route, "--json")
    # A look by ptrace can come late on a busy machine, and more rounds even that out.
    rounds = 1 if route == "perf" else 3
    for _ in range(rounds):
        assert target.ask("shares") == "done"
    flat = recording.flat()
    spent = totals(flat)
    for function, percent in ("seventy", 70), ("twenty", 20), ("ten", 10):
        assert 100 * spent[function] / flat["total"] == pytest.approx(percent, abs=3)
    assert flat["total"] == pytest.approx(rounds * 500 * MS, rel=0.25)
    assert spent["_start"] > 0.97 * flat["total"] and flat["lost"] <= 20


def test_what_comes_and_goes_is_covered(
    workspace: Workspace, cli: Cli, start: Start, user: int | None
) -> None:
    target = ready(start(*as_user(user), chores(workspace)))
    words = "profile", target.pid, FAST, "--format=folded"
    recording = Recording(cli.as_user(user), start, *words)
    for chore in "thread", "child", plugin(workspace, "first"), plugin(workspace, "second"):
        assert target.ask(str(chore)) == "done"
    stacks = folded(recording.interrupt())
    for ending in "start_thread;in_thread", "run_child;in_child", "work;first", "work;second":
        found = [stack for stack in stacks if stack.endswith(ending)]
        assert any(not stack.startswith("[truncated]") for stack in found), (ending, stacks)


def test_a_program_that_has_gone_is_still_unwound(workspace: Workspace, cli: Cli) -> None:
    script = f"{chores(workspace)} {plugin(workspace, 'first')}; exit 7"
    result = cli.run("profile", FAST, "--format=folded", "--", "sh", "-c", script)
    assert (result.returncode, result.stdout) == (7, "done\n")
    assert any(s.startswith("_start;") and s.endswith("work;first") for s in folded(result.stderr))


def test_what_the_loader_calls_has_a_whole_stack(workspace: Workspace, cli: Cli) -> None:
    script = f"LD_PRELOAD={workspace.library('profile/plugin', '-DAT_LOAD')} /bin/true; true"
    result = cli.run("profile", FAST, "--format=folded", "--", "sh", "-c", script)
    found = [stack for stack in folded(result.stderr) if stack.endswith("in_plugin")]
    assert found and not any(stack.startswith("[truncated]") for stack in found), found


def test_a_stack_of_go_is_whole_where_its_runtime_begins_it(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    target = ready(start(workspace.program("load/waiter.go")))
    roots: set[str] = set()

    def all_are_at_rest() -> bool:
        result = cli.run("profile", target.pid, "--wall", "-d", "100ms", "--format=folded")
        roots.clear()
        roots.update(stack.split(";")[0].removesuffix(".abi0") for stack in folded(result.stdout))
        return roots == {"runtime.goexit", "runtime.mcall", "runtime.mstart"}

    wait_until(all_are_at_rest, "the reader, an idle thread and the monitor have whole stacks")


def test_a_commands_progress_line_keeps_to_the_bottom_row(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    recording = Recording(cli.under("env", "TERM=xterm"), start, "profile", "--", chores(workspace))
    recording.client.end_input()
    assert recording.wait() == "ready\n"
    shown = recording.shown
    assert shown.rindex(b"\x1b[1;23r") < shown.rindex(b"\x1b[r") < shown.index(b"samples: ")


def test_time_that_gets_no_sample_is_told(workspace: Workspace, cli: Cli, root: None) -> None:
    result = cli.run("profile", "-F", "150", "--json", "--", chores(workspace), "brief")
    flat = json.loads(result.stderr)
    assert flat["total"] > 400 * MS or "brief threads" in flat["notes"][0]


def test_what_is_briefer_than_a_period_is_sampled(cli: Cli, start: Start, target: Process) -> None:
    recording = Recording(cli, start, "profile", target.pid, "--json")
    for chore in "brief", "brief-children", "shares":
        assert target.ask(chore) == "done"
    spent = totals(recording.flat())
    # It is a tenth of some 900 quick samples, by chance. What runs for long still counts once.
    assert 400 * MS < spent["briefly"] < 1500 * MS
    assert spent["seventy"] + spent["twenty"] + spent["ten"] < 900 * MS


@pytest.mark.parametrize("name, made_up", [("possible", "0-255"), ("online", "0")])
def test_events_are_for_the_cpus_that_are_really_there(
    cli: Cli,
    start: Start,
    target: Process,
    tmp_path: Path,
    namespaces: None,
    name: str,
    made_up: str,
) -> None:
    os.sched_setaffinity(target.pid, {max(os.sched_getaffinity(0))})
    (tmp_path / name).write_text(made_up + "\n")
    cli = cli.within(*after_mount("--bind", tmp_path / name, f"/sys/devices/system/cpu/{name}"))
    recording = Recording(cli, start, "profile", target.pid, FAST, "--via=perf", "--json")
    target.ask("leaf")
    assert "in_leaf" in totals(recording.flat())


def test_wall_time_counts_up_to_the_end(cli: Cli, target: Process) -> None:
    flat = cli.json("profile", target.pid, "--wall", "--frequency=1", "-d", "200ms")
    assert flat["total"] >= 190 * MS


def test_a_deleted_program(workspace: Workspace, cli: Cli, start: Start, tmp_path: Path) -> None:
    copy = Path(shutil.copy(chores(workspace), tmp_path))
    target = ready(start(copy))
    copy.unlink()
    recording = Recording(cli, start, "profile", target.pid, FAST, "--json")
    target.ask("leaf")
    assert {"in_leaf", "main"} <= totals(recording.flat()).keys()


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_a_deleted_program_that_waits(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path, flags: tuple[str, ...]
) -> None:
    program = workspace.program("inspect/has_threads", "-pthread", *flags)
    copy = Path(shutil.copy(program, tmp_path / "two\nlines"))
    target = ready(start(copy))
    copy.unlink()
    entries = cli.json("profile", target.pid, "--wall", "-d", "50ms")["entries"]
    assert [entry["library"] for entry in entries if entry["function"] == "main"] == [str(copy)]
    frames = cli.json("stacks", target.pid)["threads"][0]["frames"]
    assert "main" in [frame["function"] for frame in frames]


@pytest.mark.parametrize("user", [None, NOBODY])
def test_a_deleted_library_keeps_its_exported_names(
    workspace: Workspace, cli: Cli, start: Start, user: int | None
) -> None:
    library = workspace.library("profile/plugin", "-DNAME=gone")
    copy = Path(shutil.copy(library, workspace.scratch()))
    target = ready(start(*as_user(user), "env", f"LD_PRELOAD={copy}", chores(workspace)))
    copy.unlink()
    recording = Recording(cli.as_user(user), start, "profile", target.pid, FAST, "--json")
    assert target.ask(str(copy)) == "done"
    assert "work" in totals(recording.flat(), "total")


def test_generated_code_is_named(cli: Cli, start: Start, target: Process) -> None:
    recording = Recording(cli, start, "profile", target.pid, FAST, "--format=folded")
    try:
        target.ask("jit")
        stacks = folded(recording.interrupt())
    finally:
        os.unlink(f"/tmp/perf-{target.pid}.map")
    assert any(stack.endswith("Shop::total (jit);in_leaf") for stack in stacks), stacks


@pytest.mark.parametrize("chore, caller", [("wrong", "with_wrong_rules"), ("deep", "descend")])
def test_a_stack_that_cannot_be_unwound_is_kept(
    cli: Cli, start: Start, target: Process, chore: str, caller: str
) -> None:
    recording = Recording(cli, start, "profile", target.pid, FAST, "--json")
    target.ask(chore)
    flat = recording.flat()
    spent = totals(flat)
    assert flat["truncated"] == spent["[truncated]"] >= spent[caller] >= spent["in_leaf"] > 20 * MS


def test_lost_samples_are_counted(workspace: Workspace, start: Start, target: Process) -> None:
    cli = Cli(workspace.lateattach)
    recording = Recording(cli, start, "profile", target.pid, "-F", "4000", "--json")
    subprocess.run(["kill", "-STOP", str(recording.client.pid)], check=True)
    target.ask("thread")
    subprocess.run(["kill", "-CONT", str(recording.client.pid)], check=True)
    flat = recording.flat()
    assert flat["lost"] > 100
    assert flat["types"][0]["total"] + flat["lost"] == pytest.approx(600, rel=0.3)


@pytest.mark.parametrize("route", ["perf", "ptrace"])
def test_wall_time_has_blocked_threads_and_wakes_none(
    cli: Cli, start: Start, target: Process, route: str
) -> None:
    target.ask("block")
    (tid,) = target.tids() - {target.pid}
    wait_until(lambda: "S" in thread_status(target.pid, tid)["State"], "it blocks")
    switches = thread_status(target.pid, tid)["voluntary_ctxt_switches"]
    recording = Recording(cli, start, "profile", target.pid, "--wall", "--via", route, "--json")
    target.ask("thread")
    flat = recording.flat()
    spent = totals(flat)
    assert flat["type"] == "wall" and spent["in_thread"] > 0
    assert 0.5 * flat["duration_ns"] < spent["blocked"] < 1.1 * flat["duration_ns"]
    assert thread_status(target.pid, tid)["voluntary_ctxt_switches"] == switches


def test_wall_time_that_we_were_too_late_for_counts_as_lost(
    cli: Cli, start: Start, target: Process
) -> None:
    recording = Recording(cli, start, "profile", target.pid, "--wall", "--json")
    target.ask("thread")
    with engine_stopped(cli, recording.client):
        time.sleep(0.3)
        target.popen.kill()
        target.wait()
    assert json.loads(recording.wait())["lost"] >= 25


def test_where_perf_events_are_forbidden(
    workspace: Workspace, cli: Cli, start: Start, target: Process
) -> None:
    confined = cli.within(workspace.program("hostile/without_perf"))
    assert "perf event" in confined.refusal("profile", target.pid, "--via=perf")
    recording = Recording(confined, start, "profile", target.pid, "--json")
    for chore in "thread", "child", "child":
        target.ask(chore)
    flat = recording.flat()
    assert {"in_thread", "in_child"} <= totals(flat).keys() and "ptrace" in flat["notes"][0]


def test_a_thread_that_cannot_be_stopped_gets_one_note(cli: Cli, start: Start) -> None:
    script = "import time\nprint('ready', flush=True)\n"
    script += "while True: sum(range(10**6)); time.sleep(0.02)"  # Some looks find it idle.
    target = ready(start(sys.executable, "-c", script))
    start(require("strace"), "-qo", "/dev/null", "-p", target.pid)
    wait_until(lambda: thread_status(target.pid, target.pid)["TracerPid"] != "0", "it is traced")
    spoiling = cli.under("env", "MALLOC_PERTURB_=65")  # So that a freed text shows.
    flat = spoiling.json("profile", target.pid, FAST, "--via=ptrace", "-d", "700ms")
    assert ["traced by strace" in note for note in flat["notes"]] == [True]


def test_name_and_tree(workspace: Workspace, cli: Cli, start: Start, tmp_path: Path) -> None:
    name = uuid.uuid4().hex[:12]
    program = shutil.copy(chores(workspace), tmp_path / f"a-{name}")
    assert name in cli.refusal("profile", "--name", name)
    named = [ready(start(program)), ready(start(program))]
    shell = ready(start("sh", "-c", f"{chores(workspace)}; true"))
    assert first_child(shell.pid)
    by_name = Recording(cli, start, "profile", "--name", name, FAST, "--json")
    by_tree = Recording(cli, start, "profile", shell.pid, "--tree", FAST, "--json")
    alone = Recording(cli, start, "profile", shell.pid, FAST, "--json")
    for target, chore in (named[0], "thread"), (named[1], "child"), (shell, "leaf"):
        target.ask(chore)
    chosen = {"in_thread", "in_child", "in_leaf"}
    assert chosen & totals(by_name.flat()).keys() == {"in_thread", "in_child"}
    assert chosen & totals(by_tree.flat()).keys() == {"in_leaf"}
    assert alone.flat()["entries"] == []


def test_no_selection_takes_lateattach(workspace: Workspace, tmp_path: Path) -> None:
    name = uuid.uuid4().hex[:12]
    (tmp_path / name).symlink_to(workspace.lateattach)
    assert "no process" in Cli(tmp_path / name).refusal("profile", "--name", name)


def test_the_targets_exit_keeps_the_recording(
    cli: Cli, start: Start, target: Process, tmp_path: Path
) -> None:
    file = tmp_path / "cpu.pb.gz"
    recording = Recording(cli, start, "profile", target.pid, FAST, "-o", file)
    target.ask("leaf")
    target.end_input()
    table = recording.wait().splitlines()
    assert b"exited" in recording.shown and "in truncated stacks, 0.0% lost" in table[1]
    assert next(line for line in table if line.endswith("in_leaf"))
    assert totals(cli.json("report", file))["in_leaf"] > 20 * MS


def test_an_unwritable_output_is_found_first(cli: Cli) -> None:
    assert "cannot write" in cli.refusal("profile", "2147483647", "-o", "/nowhere/cpu.pb.gz")


def test_a_full_disk_keeps_the_recording(
    workspace: Workspace, cli: Cli, namespaces: None, tmp_path: Path
) -> None:
    small = workspace.scratch()
    cramped = cli.under(*after_mount("-t", "tmpfs", "-o", "size=4k", "none", small))
    words = "profile", FAST, "-o", small / "cpu.html", "--", chores(workspace), "leaf"
    result = cramped.under("env", f"TMPDIR={tmp_path}").run(*words)
    (saved,) = tmp_path.iterdir()
    assert result.returncode == 1 and "No space" in result.stderr and str(saved) in result.stderr
    assert "in_leaf" in totals(cli.json("report", saved))


def test_a_duration(cli: Cli, target: Process) -> None:
    flat = json.loads(cli.ok("profile", target.pid, "--wall", "-d", "300ms", "--json"))
    assert flat["duration_ns"] >= 300 * MS and "main" in totals(flat)
    assert "too fast" in cli.refusal("profile", target.pid, "-F", "20000", status=2)
    assert "perf or ptrace" in cli.refusal("profile", target.pid, "--via", "magic", status=2)
