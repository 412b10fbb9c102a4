"""latt_backtrace(): the unwinder inside the target."""

import pytest

from support.events import Attach
from support.glibc import Glibc
from support.process import Start


class Shapes:
    def __init__(self, start: Start, attach: Attach, glibc: Glibc) -> None:
        self.process = start(glibc.program("unwind/shapes", "-fPIC", "-pthread", "-ldl"))
        self.lie_count = int(self.process.read_line())
        self.client = attach(self.process.pid, glibc.library("tools/backtraces"))

    def take(self, shape: object) -> tuple[list[int], bool, list[int]]:
        """Our frames, whether they are truncated, and libgcc's, from the leaf's caller on."""
        theirs = [int(word, 16) for word in self.process.ask(str(shape)).split()]
        fields = self.client.until("record")["fields"]
        ours = [int(word, 16) + 1 for word in fields["frames"].split()]
        return ours[1:], bool(fields["truncated"]), theirs[1:]


def test_stacks_are_whole_on_each_glibc(start: Start, attach: Attach, glibc: Glibc) -> None:
    shapes = Shapes(start, attach, glibc)
    for shape in "frames", "thread", "signal", "hooked":
        ours, truncated, _ = shapes.take(shape)
        assert not truncated and len(ours) > 5, shape


def test_stacks_equal_those_that_libgcc_finds(start: Start, attach: Attach, host: Glibc) -> None:
    shapes = Shapes(start, attach, host)
    for shape in ["frames", "thread"] * 2:
        ours, truncated, theirs = shapes.take(shape)
        assert (ours, truncated) == (theirs, False) and len(ours) > 5

    ours, truncated, theirs = shapes.take("signal")
    assert not truncated and len(ours) == len(theirs)
    assert sum(ours) == sum(theirs) + 1  # One frame was interrupted, and has made no call.

    ours, truncated, theirs = shapes.take("hooked")
    assert not truncated and len(theirs) == len(ours) + 1  # The return stub.
    assert ours == [frame for frame in theirs if frame in ours]

    ours, truncated, theirs = shapes.take("deep")
    assert (ours, truncated) == (theirs[:99], True)

    ours, _, theirs = shapes.take("coroutine")
    assert ours == theirs != []


def test_rules_go_with_their_library(start: Start, attach: Attach, host: Glibc) -> None:
    shapes = Shapes(start, attach, host)
    plugins = [host.library("unwind/plugin", f"-DFRAME_SIZE={size}") for size in (1000, 3000)]
    places = []
    for plugin in plugins * 3:
        ours, truncated, theirs = shapes.take(plugin)
        assert (ours, truncated) == (theirs, False)
        places.append(ours[0])
    assert places[-1] == places[-2]


def test_wrong_unwind_information_truncates(start: Start, attach: Attach, host: Glibc) -> None:
    shapes = Shapes(start, attach, host)
    for lie in range(shapes.lie_count):
        for place in "lie", "coroutine-lie":
            ours, truncated, _ = shapes.take(f"{place}={lie}")
            assert truncated and 1 <= len(ours) <= 2, (place, lie)
    shapes.client.detach()


@pytest.mark.matrix
def test_a_handler_unwinds_amid_dlclose(start: Start, attach: Attach, host: Glibc) -> None:
    program = host.program("unwind/reloads", "-pthread", "-ldl")
    process = start(program, host.library("unwind/plugin"))
    assert process.read_line() == "ready"
    client = attach(process.pid, f"{host.library('tools/samples', '-lrt')}:walk")
    depths = [client.until("record")["fields"]["frames"] for _ in range(2000)]
    client.detach()
    assert process.ask("") == "alive"
    assert sum(depth > 2 for depth in depths) > 0.8 * len(depths)
