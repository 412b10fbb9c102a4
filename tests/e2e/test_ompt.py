"""Several OMPT tools at once, under run."""

import subprocess

import pytest

from support.cli import TIMEOUT_S, Cli
from support.openmp import QUIET, ompt_tool, regions
from support.process import Argument, Start, ready
from support.workspace import TARGETS, Workspace

INPUT = "run\ntasks\nrun\n"


def run(*command: Argument, **variables: str) -> "subprocess.CompletedProcess[str]":
    words, env = list(map(str, command)), QUIET | variables
    return subprocess.run(
        words, input=INPUT, env=env, capture_output=True, text=True, timeout=TIMEOUT_S
    )


def counts(result: "subprocess.CompletedProcess[str]") -> list[str]:
    assert result.returncode == 0, result.stderr
    return [line for line in result.stdout.splitlines() if line.startswith("tool")]


@pytest.mark.parametrize("own", ["none", "named", "preloaded", "linked"])
def test_each_tool_sees_what_it_would_alone(workspace: Workspace, cli: Cli, own: str) -> None:
    plain = program = regions(workspace, "clang-libomp")
    tools = [ompt_tool(workspace, stamp) for stamp in range(4)]
    alone = [counts(run(plain, OMP_TOOL_LIBRARIES=str(tool)))[0] for tool in tools[1:]]
    assert alone[0].split()[2:6] == ["1", "49", "49", str(3 * (2**13 - 2) + 6)]

    variables = {
        "named": {"OMP_TOOL_LIBRARIES": f"/no/such.so:{tools[0]}:{tools[1]}"},
        "preloaded": {"LD_PRELOAD": str(tools[1])},
    }.get(own, {})
    if own == "linked":
        program = regions(workspace, "clang-libomp", str(TARGETS / "runtimes/ompt_tool.c"))
    if own == "preloaded":  # A sanitized lateattach wants its own library first.
        variables["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    options = [f"--tool={tools[stamp]}" for stamp in (2, 0, 3)]
    result = run(*cli.command("run", *options, "--", program), **variables)
    assert counts(result) == alone[own == "none":][::-1]
    assert "its ompt_start_tool declined" in result.stdout + result.stderr


def test_one_that_cannot_start_is_refused_or_reported(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    tool, program = ompt_tool(workspace, 1), regions(workspace, "clang-libomp")
    process = ready(start(program, env=QUIET))
    assert "OpenMP has started" in cli.refusal("attach", process.pid, "--tool", tool)
    assert process.ask("run").startswith("24 ")

    result = run(*cli.command("run", "--tool", tool, "--", regions(workspace, "gcc-libgomp")))
    assert result.returncode != 0 and "libgomp has no OMPT" in result.stderr
    result = run(*cli.command("run", "--tool", tool, "--", program), OMP_TOOL="disabled")
    assert not counts(result) and "it never ran" in result.stdout + result.stderr
