"""The real runtimes work on the stand-in for the driver, so that the other tests can rest on it."""

from support.gpu import Rocm


def test_rocr_dispatches_and_copies(rocm: Rocm) -> None:
    program = rocm.hsa()
    assert [worker["launched"] for worker in program.do("run", 80)] == [80] * 4
    program.do("copy", 1001)
    listed = program.do("list")
    assert listed["agents"][1][1] == "gfx90a"
    assert [written for _, written in listed["queues"]] == [80, 80, 160]
    program.do("shut_down")
    program.do("init")
    assert [worker["launched"] for worker in program.do("run", 8)] == [8] * 4
    program.finish()


def test_hip_launches(rocm: Rocm) -> None:
    program = rocm.hip()
    assert [worker["launched"] for worker in program.do("run", 80)] == [80] * 4
    assert program.do("list")["devices"] == 1
    program.finish()
