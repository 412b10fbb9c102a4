"""`print`: values, beside gdb's and beside what the target's source says."""

from collections.abc import Sequence

import pytest

from support.cli import Cli
from support.gdb_values import ask_gdb
from support.glibc import Glibc
from support.needs import require
from support.process import Start, await_rest, ready
from support.procfs import turns
from support.variables import SOURCE, Variables, print_each
from support.workspace import Workspace

IN_C = """
    counter; lowest; highest; tiny; letter; ready; tenth; endless; precise; colour; odd_colour;
    rights; greeting; words; grid; grid[1]; grid[1][2]; first; *orders[1]; orders; handler;
    first.next->customer; first.bits.huge; first.corners[1].y; first.bytes[2]; *opaque; no_order;
    ((struct order *)untyped)->price * 2; *(point_t *)&first.corners; *many@3; many[999];
    &first.code[1]; orders[0] + 1; &many[7] - many; 2 + many; sizeof(struct order); sizeof first;
    sizeof(point_t) * 2; (char)counter; (unsigned char)tiny; (int)tenth; (double)counter / 8;
    (long)third; (enum colour)7; (point_t *)untyped; BLUE; only_here; 'other.c'::twin; tick::ticks;
    mine; spot; optind; -counter % 5; -7 / 2; 1 + 2 * 3 << 2; 10 - 3 - 2; ~0u >> 4; -1 < 1u;
    -1 < 1L; highest + 2; counter & 12 | 1 ^ 3; 0x7fffffff + 1L; 017 + 'a'; 1.5e3 > counter;
    no_order && no_order->id; !no_order || no_order->id; (counter) - 2; (size_t)-1; *&counter;
    third * 3 - 1
"""
IN_LIBC = """
    *environ; errno; stdout->_fileno; main_arena.system_mem; main_arena.bins[3]; mp_.n_mmaps_max;
    tcache->counts; _rtld_global._dl_ns[0]._ns_loaded->l_next->l_name; _nl_global_locale.__names
"""
IN_CXX = """
    shop::cart.id; shop::cart.state; shop::cart.inherited; shop::current.root; shop::Cart::made;
    shop::Box<int>::content; shop::visits; shop::title._M_dataplus._M_p; shop::limit + 1;
    *shop::prices._M_impl._M_start@3; 'shop::total(int)'::calls; sizeof(shop::Cart);
    ((shop::Cart *)&shop::cart)->id
"""


def split(expressions: str) -> list[str]:
    return [each.strip() for each in expressions.split(";")]


def agree_with_gdb(cli: Cli, pid: int, language: str, expressions: Sequence[str]) -> None:
    ours = print_each(cli, pid, expressions)
    theirs = ask_gdb(require("gdb"), pid, language, expressions)
    for expression, our, their in zip(expressions, ours, theirs, strict=True):
        assert our["value"] == their["value"], expression
        assert our["address"] == their["address"] or not expression.isidentifier(), expression
        if language == "c" and expression.isidentifier():
            assert our["type"].replace("short int", "short") == their["type"], expression


@pytest.fixture
def target(workspace: Workspace, start: Start) -> Variables:
    return Variables(start(workspace.program(*SOURCE)))


@pytest.mark.parametrize(
    ("cc", "flags"), [("cc", "-gdwarf-5"), ("cc", "-gdwarf-2 -gz -no-pie"), ("clang", "-O0")]
)
def test_c_agrees_with_gdb(
    workspace: Workspace, start: Start, cli: Cli, cc: str, flags: str
) -> None:
    target = Variables(start(workspace.program(*SOURCE, *flags.split(), cc=cc)))
    agree_with_gdb(cli, target.pid, "c", split(IN_C))
    # gdb 13 cannot read a bit field that touches nine bytes.
    tight = cli.json("print", target.pid, "tight")["value"]
    assert tight == {"lead": 100, "across": -123456789012345, "last": 7}


def test_libc_in_python_agrees_with_gdb(workspace: Workspace, start: Start, cli: Cli) -> None:
    command = [require("/usr/bin/python3"), "-c", "print('ready', flush=True); input()"]
    python = ready(start(workspace.program("traceable"), *command))
    if not cli.json("print", python.pid, "libc.so.6::_IO_2_1_stdout_")["type"]:
        pytest.skip("libc's debug file is not installed")
    await_rest(python.pid)
    agree_with_gdb(cli, python.pid, "c", split(IN_LIBC))


def test_cxx(workspace: Workspace, start: Start, cli: Cli) -> None:
    pid = ready(start(workspace.program("print/classes.cc", "-O0"))).pid
    agree_with_gdb(cli, pid, "c++", split(IN_CXX))
    cart, hidden, calls, mangled, pointer, unnamed = print_each(
        cli,
        pid,
        ["shop::cart", "shop::cart.Base::id", "shop::total::calls", "_ZN4shop4Cart4madeE"]
        + ["&'shop::total(double)'", "unnamed"],
    )
    assert cart["type"] == "shop::Cart"
    assert cart["value"].items() >= {"id": 3, "Base::id": 1, "same": 2, "root": 6}.items()
    assert (hidden["value"], calls["value"], mangled["value"], unnamed["value"]) == (1, 21, 4, 106)
    assert pointer["text"].endswith(" <shop::total(double)>")
    assert "did you mean shop::cart" in cli.refusal("print", pid, "cart")
    choices = cli.refusal("print", pid, "shop::total")
    assert "'shop::total(int)'" in choices and "'shop::total(double)'" in choices


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_rust(workspace: Workspace, start: Start, cli: Cli, flags: list[str]) -> None:
    pid = ready(start(workspace.program("print/statics.rs", *flags))).pid
    first, count, pointer = print_each(
        cli, pid, ["statics::shop::FIRST", "statics::COUNT.v.value", "&statics::COUNT"]
    )
    assert first["type"] == "statics::shop::Order"
    assert first["value"] == {
        "id": 7,
        "customer": "Ada",
        "discount": {"Some": {"__0": -5}},
        "next": {"None": {}},
        "pair": {"__0": 1, "__1": 2.5},
    }
    assert count["value"] == 42 and pointer["text"].endswith(" <statics::COUNT>")
    assert "another variant" in cli.refusal("print", pid, "statics::shop::FIRST.next.Some")


def test_each_threads_own(glibc: Glibc, start: Start, cli: Cli) -> None:
    target = Variables(start(glibc.program(*SOURCE)))
    spot = cli.json("print", target.pid, "spot")
    assert [(each["tid"], each["address"], each["value"]) for each in spot["threads"]] == [
        (tid, address, {"x": 0, "y": y})
        for tid, address, y in zip(target.tids, target.spots, (100, 101, 102))
    ]
    assert (spot["type"], spot["value"]["y"]) == ("point_t", 100)
    last = cli.json("print", target.pid, "mine + counter", "--thread", target.tids[2])
    assert last["value"] == 144
    assert [line.split(": ")[1] for line in cli.ok("print", target.pid, "errno").splitlines()] == [
        "(int) 2 (ENOENT)",
        "(int) 11 (EAGAIN)",
        "(int) 11 (EAGAIN)",
    ]
    assert "threads" not in cli.json("print", target.pid, "counter")


@pytest.mark.matrix
def test_what_is_at_an_address(host: Glibc, start: Start, cli: Cli) -> None:
    program = host.program(*SOURCE)
    target = Variables(start(program))

    def where(address: str) -> dict[str, object]:
        place = cli.json("print", target.pid, address, "--where")["place"]
        return {key: value for key, value in place.items() if value is not None}

    for tid, on_stack, spot in list(zip(target.tids, target.on_stack, target.spots))[:2]:
        assert where(on_stack).keys() == {"stack_of", "mapping"}
        assert where(on_stack)["stack_of"] == tid
        assert where(f"{spot} + 4").items() >= {"tls_of": tid, "symbol": "spot+4"}.items()
    assert where("&first.code").items() >= {"symbol": "first+16", "library": str(program)}.items()
    assert " is tick, in " in cli.ok("print", target.pid, "handler", "--where")
    assert cli.ok("print", target.pid, "at_edge + 2", "--where").endswith(" ---\n")
    assert cli.ok("print", target.pid, "wild", "--where") == "0x8 is not mapped\n"


def test_without_dwarf(workspace: Workspace, start: Start, cli: Cli, target: Variables) -> None:
    pid = Variables(start(workspace.program(*SOURCE, "-g0"))).pid
    reply = cli.json("print", pid, "counter")
    assert [reply[key] for key in ("type", "value", "size", "bytes")] == [None, None, 4, "2a000000"]
    assert "no DWARF" in reply["incomplete"][0]["reason"]
    assert cli.ok("print", pid, "counter").startswith(f"4 bytes at {reply['address']}\n")
    expressions = split("(int)counter; *(int *)&counter; (char *)greeting; (int)mine; (int)ticks")
    values = [each["value"] for each in print_each(cli, pid, expressions)]
    assert values == [42, 42, 'hello, "world"\n', 100, 77]
    assert "cast it" in cli.refusal("print", pid, "counter + 1")
    assert "it has 4 bytes" in cli.refusal("print", pid, "(long)counter", status=2)


def test_dumps_and_limits(cli: Cli, target: Variables) -> None:
    pid = target.pid
    assert cli.ok("print", pid, "first.code", "--dump", 4).split()[1:] == "41 2d 31 00 A-1.".split()
    edge = cli.json("print", pid, "at_edge", "--dump", 100)
    assert edge["bytes"] == "7a7a" and "unreadable" in edge["incomplete"][0]["reason"]
    assert "at most" in cli.refusal("print", pid, "many", "--dump", 2**21, status=2)
    cut, whole = cli.json("print", pid, "many"), cli.json("print", pid, "many", "--all")
    assert len(cut["value"]) == 200 and "--all" in cut["incomplete"][0]["reason"]
    assert (whole["value"], whole["incomplete"]) == ([0] * 999 + [9], [])
    assert whole["text"] == "{0 <repeats 999 times>, 9}"
    edge, wild, unended, third, vast = print_each(
        cli, pid, ["at_edge", "wild", "unended", "third", "vast"]
    )
    assert edge["value"] == "zz" and edge["text"].endswith('"zz"...') and edge["incomplete"]
    assert (wild["value"], unended["value"], third["value"]) == ("0x8", "abc", 0.33333334)
    assert int.from_bytes(bytes.fromhex(vast["bytes"]), "little") == 2**100


def test_text(cli: Cli, target: Variables) -> None:
    assert cli.ok("print", target.pid, "letter") == "(char) 113 'q'\n"
    assert cli.ok("print", target.pid, "-x", "grid[1]") == "(short int [3]) {0x4, 0x5, 0xfffa}\n"
    assert cli.ok("print", target.pid, "hostile").endswith(' "\\x1b[2J\\xff{, }"\n')
    lines = cli.ok("print", target.pid, "first").splitlines()
    assert lines[:2] + lines[-2:] == ["(struct order) {", "  id = 1,", "  price = 9.75", "}"]
    assert "  corners = {{x = 1, y = 2}, {x = 3, y = 4}}," in lines


def test_nothing_is_stopped(cli: Cli, target: Variables) -> None:
    before = turns(target.pid)
    cli.ok("print", target.pid, "mine")
    cli.ok("print", target.pid, target.on_stack[1], "--where")
    assert turns(target.pid) == before
    assert target.process.ask("") == "43"
    await_rest(target.pid)
    assert cli.json("print", target.pid, "counter")["value"] == 43
