"""Fixtures that every end-to-end test may use."""

import os
import re
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from support.cli import Cli
from support.cluster import Cluster, slurm_cluster
from support.daemon import Daemon, NewDaemon
from support.events import Attach, Client
from support.glibc import HOST, VERSIONS, Glibc
from support.gpu import ROCMS, Rocm
from support.modes import THROUGH_DAEMON
from support.needs import require_success
from support.process import NOBODY, OWN_PIDS, Argument, Start, starter
from support.puppet import Puppet
from support.users import Caller, Connect
from support.watching import KERNEL_ROUTES, Watcher, require_route
from support.workspace import Workspace

# The tests make up jobs, which a scheduler of this machine must not be asked about.
os.environ["LATEATTACH_LAUNCHER"] = "none"


def pytest_configure() -> None:
    """So that a run which `timeout` or CI ends cleans up, as one does after Ctrl-C."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    """A daemon changes nothing for a test that does not use `cli`, nor for another glibc."""

    def is_wanted(item: pytest.Function) -> bool:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return "cli" in item.fixturenames and parameters.get("glibc", VERSIONS[0]) == VERSIONS[0]

    if THROUGH_DAEMON:
        config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
        items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session")
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="lateattach-test-") as directory:
        yield Workspace(Path(directory))


@pytest.fixture
def cluster(workspace: Workspace) -> Iterator[Cluster]:
    """It starts in a moment, so each test has its own to break."""
    with slurm_cluster(workspace) as started:
        yield started


@pytest.fixture
def new_daemon(workspace: Workspace, start: Start) -> Iterator[NewDaemon]:
    """Makes daemons for the test to start. They end before its other processes, in whose
    namespaces they may live."""
    with ExitStack() as stack:

        def make_one(*options: Argument, prefix: Sequence[Argument] = ()) -> Daemon:
            return stack.enter_context(Daemon(workspace, *options, prefix=prefix))

        yield make_one


@pytest.fixture
def daemon(new_daemon: NewDaemon) -> Daemon:
    return new_daemon().start()


@pytest.fixture
def connect(root: None, workspace: Workspace, start: Start) -> Iterator[Connect]:
    """Connects to a daemon as a process that is started through a launcher."""
    with ExitStack() as stack:

        def connect_one(daemon: Daemon, *launcher: Argument) -> Caller:
            return stack.enter_context(Caller(workspace, start, daemon, *launcher))

        yield connect_one


@pytest.fixture
def cli(workspace: Workspace, new_daemon: NewDaemon) -> Cli:
    @cache
    def socket(*prefix: Argument) -> Path:
        return new_daemon(prefix=prefix).start().socket

    return Cli(workspace.lateattach, socket=socket if THROUGH_DAEMON else None)


@pytest.fixture
def local(workspace: Workspace) -> Cli:
    """As `cli`, for what no daemon has a part in. Such a test is not run again through one."""
    return Cli(workspace.lateattach)


@pytest.fixture
def start() -> Iterator[Start]:
    """Starts processes that end with the test."""
    with ExitStack() as stack:
        yield starter(stack)


@pytest.fixture
def root() -> None:
    if os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(params=["caller", "ordinary"])
def user(request: pytest.FixtureRequest) -> int | None:
    """Runs the test as whoever runs the tests and, if that is root, as an ordinary user too."""
    if request.param == "caller":
        return None
    if os.geteuid() != 0:
        pytest.skip("the caller is an ordinary user already")
    return NOBODY


@pytest.fixture(params=VERSIONS)
def glibc(request: pytest.FixtureRequest, workspace: Workspace) -> Glibc:
    """Runs the test on the host's glibc, and on each other one that we support."""
    return Glibc(workspace, request.param)


@pytest.fixture
def host(request: pytest.FixtureRequest, workspace: Workspace) -> Glibc:
    """The host's glibc. Under `./dev matrix`, a test marked `matrix` gets each other instead."""
    return Glibc(workspace, getattr(request, "param", HOST))


@pytest.fixture
def puppet(start: Start, host: Glibc) -> Puppet:
    return Puppet(start, host)


@pytest.fixture
def attach(cli: Cli, start: Start) -> Attach:
    """Starts a client with those tools, and reads its events up to the first of one kind."""

    def attach_one(
        pid: int,
        *tools: Argument,
        options: Sequence[str] = (),
        user: int | None = None,
        until: str | None = "replay_end",
        stderr: int | None = None,
    ) -> Client:
        words = [*options, *(f"--tool={tool}" for tool in tools), "--json"]
        client = Client(start(*cli.as_user(user).command("attach", pid, *words), stderr=stderr))
        if until:
            client.until(until)
        return client

    return attach_one


@pytest.fixture
def namespaces() -> None:
    require_success("the right to make mount and PID namespaces", *OWN_PIDS, "true")


@pytest.fixture
def cgroup_1() -> Iterator[tuple[Path, str]]:
    """A directory, and its cgroup's name. It is below the tests' own, and has a child."""
    own = re.search(r"^\d+:memory:(.*)$", Path("/proc/self/cgroup").read_text(), re.M)
    name = f"{own[1].rstrip('/') if own else ''}/lateattach-test-{os.getpid()}"
    group = Path(f"/sys/fs/cgroup/memory{name}")
    if not own or not os.access(group.parent, os.W_OK):
        pytest.skip("cannot make a memory cgroup of version 1 here")
    with ExitStack() as cleanup:
        for directory in group, group / "inner":
            directory.mkdir()
            cleanup.callback(directory.rmdir)
        yield group, name


@pytest.fixture(params=ROCMS)
def rocm(request: pytest.FixtureRequest, workspace: Workspace, start: Start) -> Rocm:
    """Runs the test on each release of AMD's runtimes, above a stand-in for the driver."""
    request.getfixturevalue("namespaces")
    return Rocm(workspace, start, request.param)


@pytest.fixture
def watch(cli: Cli, start: Start) -> Watcher:
    return Watcher(cli, start)


@pytest.fixture(params=KERNEL_ROUTES)
def route(request: pytest.FixtureRequest, workspace: Workspace) -> str:
    """Runs the test on each way of probing the loader."""
    require_route(workspace, request.param)
    return str(request.param)


@pytest.fixture(params=[*KERNEL_ROUTES, "snapshots"])
def any_route(request: pytest.FixtureRequest, workspace: Workspace) -> str:
    if request.param != "snapshots":
        require_route(workspace, request.param)
    return str(request.param)


@pytest.fixture
def shared_tmp() -> Iterator[Path]:
    """As tmp_path, but any user can read it, and its name is short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="lateattach-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)
