"""The soak of attach and detach cycles in short: the same harness and programs."""

import pytest

from soak import cycles, growth
from soak.residents import PROGRAMS
from support.loading import is_sanitized
from support.workspace import Workspace


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_kind_of_cycle_is_neither_harmful_nor_refused(workspace: Workspace, name: str) -> None:
    mix = cycles.QUICK + cycles.SLOW
    result = cycles.soak(workspace, name, len(mix), mix)
    assert (result.harm, result.refused) == ("", [])


def test_nothing_grows(workspace: Workspace) -> None:
    result = cycles.soak(workspace, "jemalloc", 60, cycles.QUICK[:5])
    if is_sanitized():  # It keeps what is freed.
        result.daemon = [each | {"mappings": 0, "mapped kB": 0, "memory kB": 0}
                         for each in result.daemon]
    assert result.faults() == []


@pytest.mark.parametrize(
    "options, leaked", [("", set(growth.ALLOWED)), (":bytes=32768", {"memory kB"})]
)
def test_the_harness_sees_a_tool_that_leaks(
    workspace: Workspace, options: str, leaked: set[str]
) -> None:
    cycle = [f"attach -t {workspace.library('cycles/leaks')}{options} -d 1ms"]
    result = cycles.soak(workspace, "jemalloc", 20, [cycle])
    assert (result.harm, result.refused) == ("", [])
    assert set(growth.grown(result.target)) >= leaked
