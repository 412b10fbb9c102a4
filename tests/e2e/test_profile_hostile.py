"""`profile` on the hostile targets: none crashes, hangs or stalls, and nor do we."""

import pytest

from soak.target import KINDS, Kind, Target
from support.cli import Cli
from support.puppet import SOAK
from support.workspace import Workspace

ALL_KINDS = {
    **KINDS,
    "wrong-rules": Kind("wrong-rules", "../profile/wrong_rules_loop"),
    "large-fork": Kind("large-fork", "../profile/large_fork_loop"),
}
BRIEF_KINDS = ["dlopen-signals", "fork", "pthread_create", "wrong-rules"]
WAYS = ["--via=perf", "--via=ptrace", "--wall"]
RUNS = 34 if SOAK else len(WAYS)  # Over 500 in all.


@pytest.mark.soak
@pytest.mark.parametrize("kind", ALL_KINDS if SOAK else BRIEF_KINDS)
def test_hostile_targets(workspace: Workspace, cli: Cli, kind: str) -> None:
    samples, lost = 0, 0
    with Target(workspace, ALL_KINDS[kind]) as target:
        target.expect_start()
        for run in range(RUNS):
            way, before = WAYS[run % len(WAYS)], target.exceptions()
            flat = cli.json("profile", target.pid, way, "-F", "999", "-d", "100ms")
            samples += flat["types"][0]["total"]
            lost += flat["lost"]
            target.expect_progress()
            # Only a stop can cut a transfer short.
            assert way == "--via=ptrace" or target.exceptions()["short"] == before["short"]
        target.expect_sound()
        print(f"{kind}: {RUNS} runs, {samples} samples, {dict(target.exceptions())}")
    assert samples or (lost and not SOAK)  # On a busy machine it may not have had a turn.
