"""The soak in short: the same harness and targets, with small counts."""

from dataclasses import replace

import pytest

from soak import campaigns
from soak.target import KINDS, Kind
from soak.trial import Outcome
from support.glibc import MATRIX, VERSIONS, Glibc
from support.workspace import Workspace


def patient(name: str) -> Kind:
    """On a busy machine, a safe moment can take longer to come than we wait by default."""
    return replace(KINDS[name], options=("--timeout=30s",))


def expect_flawless(outcome: Outcome) -> None:
    assert (outcome.harmed, outcome.refused) == ([], [])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("perf", [True, False], ids=["perf", "no perf"])
def test_loads_are_neither_harmful_nor_refused(workspace: Workspace, kind: str, perf: bool) -> None:
    expect_flawless(campaigns.plain_loads(workspace, patient(kind), 4 if perf else 2, perf))


@pytest.mark.parametrize("kind", ["malloc", "dlopen", "fork", "pthread_create"])
@pytest.mark.parametrize("glibc", VERSIONS if MATRIX else ["2.17", "2.28"], indirect=True)
def test_loads_on_another_glibc(workspace: Workspace, glibc: Glibc, kind: str) -> None:
    flags = (*glibc.flags, f"-Wl,--dynamic-linker={glibc.loader}")
    expect_flawless(campaigns.plain_loads(workspace, replace(patient(kind), flags=flags), 4))


@pytest.mark.parametrize("kind", ["dlopen-signals", "fork", "epoll_wait"])
def test_being_killed_at_a_random_moment_does_no_harm(workspace: Workspace, kind: str) -> None:
    outcome = campaigns.random_kills(workspace, patient(kind), 10)
    expect_flawless(outcome)
    assert outcome.killed == 10


@pytest.mark.parametrize("kind, revisit", [("malloc", False), ("registers-signals", True)])
def test_being_killed_after_any_one_step_does_no_harm(
    workspace: Workspace, kind: str, revisit: bool
) -> None:
    outcome = campaigns.stepwise_kills(workspace, patient(kind), "load", revisit)
    expect_flawless(outcome)
    assert outcome.killed >= 10


def test_loads_without_perf_events_succeed_on_the_malloc_loop(workspace: Workspace) -> None:
    outcome = campaigns.plain_loads(workspace, KINDS["malloc"], 20, perf=False)
    assert outcome.harmed == []
    assert len(outcome.refused) <= 1, outcome.refused


@pytest.mark.parametrize("kind", ["malloc", "dl_iterate_phdr"])
def test_the_harness_sees_the_harm_that_a_naive_injector_does(
    workspace: Workspace, kind: str
) -> None:
    assert campaigns.naive_loads(workspace, KINDS[kind], 100, enough_harm=1).harmed


def test_the_naive_injector_is_harmless_where_its_recipe_is_right(workspace: Workspace) -> None:
    expect_flawless(campaigns.naive_loads(workspace, KINDS["registers"], 3))
