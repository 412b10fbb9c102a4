"""The series of trials that both the tests and the soak run."""

import random
import signal
import statistics

from soak.target import Kind
from soak.trial import Command, Outcome, Trials, load_command
from support.cli import Cli
from support.workspace import Workspace

TIMING_RUNS = 3
# The number of steps varies with where the target stands, so one complete run is not the end.
COMPLETE_RUNS = 3
NAIVE_PATIENCE_S = 1.0
# What die_after.c prints as it raises its signal.
LAST_WORDS = "die_after: now"


def lateattach(workspace: Workspace, perf: bool) -> Cli:
    cli = Cli(workspace.lateattach)
    return cli if perf else cli.under(workspace.program("hostile/without_perf"))


def plain_loads(workspace: Workspace, kind: Kind, count: int, perf: bool = True) -> Outcome:
    command = load_command(lateattach(workspace, perf))
    with Trials(workspace, kind) as trials:
        for number in range(count):
            trials.attempt(command, revisit=number % 4 == 3)
    return trials.outcome


def random_kills(workspace: Workspace, kind: Kind, count: int, perf: bool = True) -> Outcome:
    """Goes on until `count` kills have come before the command's own exit."""
    command = load_command(lateattach(workspace, perf))
    with Trials(workspace, kind) as trials:
        usual_s = statistics.median(trials.attempt(command).duration_s for _ in range(TIMING_RUNS))
        while trials.outcome.killed < count and trials.outcome.runs < 20 * count:
            trials.attempt(
                command,
                revisit=trials.outcome.runs % 4 == 3,
                kill_after_s=random.uniform(0, usual_s),
                fatal_signal=signal.SIGKILL,
            )
    return trials.outcome


def dying_after(workspace: Workspace, steps: int, fatal_signal: int = signal.SIGKILL) -> Cli:
    """A lateattach that gets the signal after that many ptrace calls and writes."""
    return Cli(workspace.lateattach).under(
        "env",
        "--default-signal=INT",
        f"LD_PRELOAD={workspace.library('hostile/die_after', '-ldl')}",
        f"DIE_AFTER={steps}",
        f"DIE_SIGNAL={int(fatal_signal)}",
        "ASAN_OPTIONS=verify_asan_link_order=0",
    )


def attach_command(cli: Cli) -> Command:
    return lambda pid, library: cli.command("attach", pid, "--tool", "events", "-d", "5ms")


def stepwise_kills(workspace: Workspace, kind: Kind, verb: str, revisit: bool = False) -> Outcome:
    """Kills `load` or `attach` after its first ptrace call or write, its second, and so on."""
    make_command = {"load": load_command, "attach": attach_command}[verb]
    with Trials(workspace, kind) as trials:
        while trials.outcome.runs - trials.outcome.killed < COMPLETE_RUNS:
            command = make_command(dying_after(workspace, trials.outcome.runs + 1))
            trials.attempt(
                command, revisit=revisit, fatal_signal=signal.SIGKILL, loads=verb == "load"
            )
    return trials.outcome


def naive_loads(workspace: Workspace, kind: Kind, count: int, enough_harm: int = 0) -> Outcome:
    """The control: if these do no harm, the harness cannot see harm."""
    injector = str(workspace.program("hostile/naive_injector", "-ldl"))
    with Trials(workspace, kind, NAIVE_PATIENCE_S) as trials:
        while trials.outcome.runs < count and not 0 < enough_harm <= len(trials.outcome.harmed):
            trials.attempt(lambda pid, library: [injector, str(pid), str(library)])
    return trials.outcome
