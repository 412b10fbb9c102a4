"""The ways in which the same tests are run, and how much of its work a test does in each."""

import os

from support.workspace import is_sanitized

SOAK = os.environ.get("LATEATTACH_SOAK") == "1"
# With this set, the `cli` fixture sends every command to a daemon.
THROUGH_DAEMON = os.environ.get("LATEATTACH_THROUGH_DAEMON") == "1"


def repeats(count: int) -> int:
    """The full count in the first pass, and a tenth of it in those that go over it again."""
    return count // 10 if is_sanitized() or THROUGH_DAEMON else count
