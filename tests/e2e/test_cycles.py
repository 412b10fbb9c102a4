"""The soak of attach and detach cycles in short: the same harness and programs."""

import pytest

from soak import cycles, growth
from soak.residents import PROGRAMS
from support.workspace import Workspace


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_kind_of_cycle_is_neither_harmful_nor_refused(workspace: Workspace, name: str) -> None:
    mix = cycles.QUICK + cycles.SLOW
    result = cycles.soak(workspace, name, len(mix), mix)
    assert (result.harm, result.refused) == ("", [])


def test_nothing_grows(workspace: Workspace) -> None:
    """In so few cycles the daemon's memory does not settle, so that is left to the soak."""
    cycle = [f"attach -t events -t heap -t {cycles.CALLS} -d 1ms"]
    result = cycles.soak(workspace, "redis-server", 20, [cycle])
    assert (result.harm, result.refused, growth.grown(result.target)) == ("", [], {})
    assert not growth.grown(result.daemon).keys() & {"threads", "descriptors"}


@pytest.mark.parametrize(
    "options, leaked",
    [("", set(growth.ALLOWED) - {"memory kB"}), (":bytes=65536", {"memory kB"})],
    ids=["a thread and a descriptor", "memory"],
)
def test_the_harness_sees_a_tool_that_leaks(
    workspace: Workspace, options: str, leaked: set[str]
) -> None:
    cycle = [f"attach -t {workspace.library('cycles/leaks')}{options} -d 1ms"]
    result = cycles.soak(workspace, "redis-server", 10, [cycle])
    assert (result.harm, result.refused) == ("", [])
    assert set(growth.grown(result.target)) >= leaked
