"""What glibc's loader does with no lateattach near it. docs/loader-notes.md explains each."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.glibc import Glibc
from support.process import DEADLINE_S, Argument
from support.workspace import ROOT

pytestmark = pytest.mark.matrix
COMMON = "-fno-optimize-sibling-calls", "-pthread", "-ldl"  # The loader looks at who calls.


def program(glibc: Glibc, name: str, *flags: str) -> Path:
    return glibc.program(f"loader_notes/{name}", *flags, *COMMON)


def library(glibc: Glibc, name: str, *flags: str) -> Path:
    return glibc.library(f"loader_notes/{name}", *flags, *COMMON)


def run(*command: Argument, **variables: str) -> "subprocess.CompletedProcess[str]":
    words, env = [str(word) for word in command], os.environ | variables
    return subprocess.run(words, capture_output=True, text=True, timeout=DEADLINE_S, env=env)


def lines(*command: Argument, **variables: str) -> list[str]:
    result = run(*command, **variables)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def expect(seen: object, bug: object, fixed: object) -> None:
    if seen == fixed:
        pytest.skip("this build of glibc does not have that bug")
    assert seen == bug


def moments(glibc: Glibc) -> list[str]:
    return lines(program(glibc, "moments"), library(glibc, "plugin", "-DNOISY"))[2:]


def second_libc(glibc: Glibc) -> list[str]:
    return lines(program(glibc, "second_libc"), library(glibc, "opener"))


def audited(glibc: Glibc) -> Path:
    return program(glibc, "audited", str(library(glibc, "plugin")), "-Wl,-z,lazy")


def test_consistent_comes_before_relocation(host: Glibc) -> None:
    expect(moments(host)[1], "consistent, not relocated", fixed="consistent, relocated")


def test_no_hook_surrounds_constructors(host: Glibc) -> None:
    seen = [line.split(",")[0] for line in moments(host)]
    assert seen == ["add", "consistent", "constructor", "destructor", "delete", "consistent"]


def test_a_copy_of_r_debug_is_stale(host: Glibc) -> None:
    stale = program(host, "stale_r_debug", "-fno-pie", "-no-pie")
    expect(lines(stale), ["different"], fixed=["same"])


def test_loading_during_an_unload_is_fatal(host: Glibc) -> None:
    plugins = library(host, "plugin"), library(host, "plugin", "-DNOISY")
    result = run(program(host, "load_in_delete"), *plugins)
    expect(result.returncode, 127, fixed=0)
    assert "Inconsistency detected by ld.so" in result.stderr


def test_fork_does_not_wait_for_the_loader(host: Glibc) -> None:
    assert lines(program(host, "fork_in_load"), library(host, "plugin")) == ["half done"]


def test_a_raw_clone_inherits_the_loaders_lock(host: Glibc) -> None:
    assert lines(program(host, "fork_in_load"), library(host, "plugin"), "raw") == ["waits"]


def test_wrapping_dlopen_loses_the_run_path(host: Glibc) -> None:
    opener = library(host, "opener", f"-Wl,-rpath,{library(host, 'plugin').parent}")
    assert lines(program(host, "wrapped_dlopen"), opener) == ["found"]
    assert lines(program(host, "wrapped_dlopen", "-DWRAP", "-rdynamic"), opener) == ["not found"]


def test_the_lazy_resolver_overwrites_a_patch(host: Glibc) -> None:
    patched = host.library("loader_notes/lazy_overwrite", "-nostdlib", "-Wl,-z,lazy")
    assert lines(program(host, "lazy_caller", str(patched), "-Wl,-z,lazy")) == ["lost"]


def test_a_weak_reference_is_bound_only_once(host: Glibc) -> None:
    late = program(host, "late_definition", "-fPIE", "-pie")
    assert lines(late, library(host, "plugin")) == ["unbound"]


def test_an_auditor_cannot_start_late(host: Glibc) -> None:
    auditor = library(host, "auditor")
    assert lines(audited(host), LD_AUDIT=str(auditor))[0] == "started"
    assert lines(audited(host), auditor, library(host, "opener")) == []


def test_an_auditor_misses_data_relocations(host: Glibc) -> None:
    seen = set(lines(audited(host), LD_AUDIT=str(library(host, "auditor"))))
    assert seen & {"called", "variable", "pointed_to"} == {"called"}


def test_a_second_libc_hands_out_the_same_key(host: Glibc) -> None:
    assert second_libc(host)[0] == "keys 0 and 0"


def test_a_second_libc_has_no_locale_on_old_threads(host: Glibc) -> None:
    expect(second_libc(host)[1], "no locale", fixed="locale")


def test_dl_iterate_phdr_lists_one_namespace(host: Glibc) -> None:
    assert second_libc(host)[2] == "program not listed"


def test_rtld_global_crashes_in_a_namespace(host: Glibc) -> None:
    result = run(program(host, "second_libc"), library(host, "opener"), library(host, "plugin"))
    assert result.returncode == -signal.SIGSEGV and len(result.stdout.splitlines()) == 3


def test_static_tls_runs_out_before_namespaces_do(host: Glibc) -> None:
    many = program(host, "many_namespaces")
    count, why = lines(many, host.library("loader_notes/plugin", "-nostdlib"))
    assert count == "15" and "no more namespaces" in why
    count, why = lines(many, library(host, "opener"))
    assert int(count) < 15 and "static TLS" in why, (count, why)


def test_rtld_global_crashes_before_constructors(host: Glibc) -> None:
    early, plugin = program(host, "early_global"), library(host, "plugin")
    assert lines(early, plugin) == ["main"]
    assert run(early, plugin, "global").returncode == -signal.SIGSEGV


def test_a_path_gives_the_library_that_was_there(host: Glibc, tmp_path: Path) -> None:
    copies = [shutil.copy(library(host, name), tmp_path) for name in ("plugin", "opener")]
    assert lines(program(host, "replaced_file"), *copies) == ["old"]


def test_a_short_file_kills_the_loader(host: Glibc, tmp_path: Path) -> None:
    short = tmp_path / "short.so"
    short.write_bytes(library(host, "plugin").read_bytes()[:2048])
    result = run(program(host, "many_namespaces"), short)
    expect(result.returncode, -signal.SIGBUS, fixed=0)


def test_the_page_names_each_of_these() -> None:
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/loader-notes.md").read_text()))
    ours = {name for name in globals() if name.startswith("test_")}
    assert named == ours - {"test_the_page_names_each_of_these"}
