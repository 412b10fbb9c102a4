"""The cluster that other tests run on keeps to itself."""

import os
from pathlib import Path

import pytest

from support.cluster import NODES, slurm_cluster
from support.workspace import Workspace


def namespace_of(process: Path, kind: str) -> str | None:
    try:
        return os.readlink(process / "ns" / kind)
    except OSError:
        return None


def members(kind: str, namespaces: set[str | None]) -> set[Path]:
    return {each for each in Path("/proc").glob("[0-9]*") if namespace_of(each, kind) in namespaces}


def test_it_has_networks_of_its_own_and_ends_whole_after_a_failure(workspace: Workspace) -> None:
    with pytest.raises(ZeroDivisionError), slurm_cluster(workspace) as cluster:
        assert sorted(cluster.login.run("srun", "--nodes=2", "hostname").split()) == list(NODES)
        firsts = [Path(f"/proc/{host.first}") for host in cluster.hosts.values()]
        networks = {namespace_of(first, "net") for first in firsts}
        assert len(networks) == 3 and namespace_of(Path("/proc/self"), "net") not in networks
        processes = members("pid", {namespace_of(first, "pid") for first in firsts})
        assert len(processes) > 6
        assert {namespace_of(each, "net") for each in processes} - {None} == networks
        raise ZeroDivisionError
    assert not [each for each in processes if each.exists()]
