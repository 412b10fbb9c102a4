"""An ordinary user's daemon, whose groups need not be those of its user's later logins."""

from support.cli import Cli
from support.daemon import Daemon
from support.loading import waiter
from support.process import NOBODY, Start, ready
from support.workspace import Workspace


def in_groups(groups: str) -> list[str]:
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", f"--groups={groups}"]


def test_caller_with_other_groups(workspace: Workspace, start: Start, root: None) -> None:
    target = ready(start(*in_groups("20"), waiter(workspace)))
    with Daemon(workspace, prefix=in_groups("20,40")) as daemon:
        daemon.start()
        command = ["inspect", str(target.pid), f"--socket={daemon.socket}"]
        for groups in ("20,40", "10,20,30,40,50"):
            assert "libc.so.6" in Cli(workspace.lateattach, *in_groups(groups)).ok(*command)
        for groups in ("20", "40,50"):
            assert "lack a group" in Cli(workspace.lateattach, *in_groups(groups)).refusal(*command)
