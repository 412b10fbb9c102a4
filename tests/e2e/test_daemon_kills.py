"""SIGKILL for the daemon or a worker, at random moments of their work on hostile targets."""

import random
import subprocess
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from soak.target import KINDS, Target
from support.daemon import Daemon
from support.loading import marker
from support.modes import SOAK
from support.process import Process, kill_and_wait, wait_until
from support.workspace import Workspace

KILLS = 500 if SOAK else 12
# Our thread takes seconds to give up on a killed worker, so targets wait for that side by side.
BATCH = 25
WORK = {
    "load": "load PID LIBRARY",
    "attach": "attach PID -t events -d 5ms",
    "persist": "attach PID -t events --persist",
    "watch": "watch PID -d 5ms",
    # This kill comes while the stream is being restored after another.
    "restore": "attach PID -t events --persist",
}


class Campaign:
    def __init__(self, workspace: Workspace, daemon: Daemon) -> None:
        self.daemon = daemon
        self.library = marker(workspace)
        self.usual_s: dict[str, float] = {}
        self.kills: Counter[tuple[str, str]] = Counter()

    def begin(self, work: str, target: Target) -> Process:
        words = WORK[work].replace("PID", str(target.pid)).replace("LIBRARY", str(self.library))
        return Process(self.daemon.cli.command(*words.split()), stderr=subprocess.DEVNULL)

    def attempt(self, work: str, target: Target) -> None:
        """The first time for each kind of work only shows how long it takes. Later, a kill counts
        if it cuts the command short, or hits a stream that persists."""
        daemon, victim = self.daemon, random.choice(["hub", "worker"])
        known = set(daemon.workers())

        def new_worker() -> int:
            return wait_until(lambda: set(daemon.workers()) - known, "there is a worker").pop()

        with self.begin(work, target) as client:
            worker, began = new_worker(), time.monotonic()
            if work not in self.usual_s:
                client.popen.communicate()
                assert client.wait() == 0
                self.usual_s[work] = time.monotonic() - began
                return
            if work == "restore":
                assert client.wait() == 0
                kill_and_wait(worker)
                known.add(worker)
                worker = new_worker()
            time.sleep(random.uniform(0, self.usual_s[work]))
            if victim == "hub":
                daemon.kill()
                daemon.start()
            else:
                kill_and_wait(worker)
            client.popen.communicate()
            self.kills[work, victim] += client.wait() == 1 or "--persist" in WORK[work]

    def end_all_streams(self) -> bool:
        streams = self.daemon.call("List")["streams"]
        for stream in streams:
            self.daemon.cli.run("end", stream["id"])
        return not streams


@pytest.mark.soak
def test_killing_the_daemon_or_a_worker_harms_no_target(
    workspace: Workspace, daemon: Daemon
) -> None:
    campaign, attempts = Campaign(workspace, daemon), 0
    kinds = list(KINDS.values()) if SOAK else [KINDS["malloc"], KINDS["dlopen-signals"]]
    while campaign.kills.total() < KILLS:
        with ExitStack() as stack:
            targets: list[Target] = []
            while len(targets) < BATCH and campaign.kills.total() < KILLS:
                assert (attempts := attempts + 1) < 10 * KILLS
                targets.append(stack.enter_context(Target(workspace, random.choice(kinds))))
                targets[-1].expect_start()
                campaign.attempt(list(WORK)[attempts % len(WORK)], targets[-1])
                targets[-1].expect_progress()
                targets[-1].rest()
            wait_until(campaign.end_all_streams, "no stream is left")
            for target in targets:
                target.expect_nothing_left()
                assert "replay_end" in daemon.cli.ok("attach", target.pid, "-tevents", "-d1ms")
                target.finish()
    print(f"{KILLS} kills on {attempts} targets, none harmed: {dict(campaign.kills)}")
