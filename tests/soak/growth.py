"""What a process holds, and whether that grows."""

import os
from collections import Counter
from pathlib import Path

from support.procfs import thread_status

Reading = dict[str, int]

# The rise that is put down to the program's own allocator and compiler.
ALLOWED = {"threads": 0, "descriptors": 0, "mappings": 0, "mapped kB": 1024, "memory kB": 128}
ALLOWED_SHARE_OF_MEMORY = 0.01  # If that is more: a JVM that nobody touches creeps up too.
READINGS = 10
ENDS = 3


def read(*pids: int) -> Reading:
    """Their sum. Memory is what is resident or swapped, and is not a file's."""
    total = dict.fromkeys(ALLOWED, 0)
    for pid in pids:
        status = thread_status(pid, pid)
        total["threads"] += int(status["Threads"])
        total["descriptors"] += len(os.listdir(f"/proc/{pid}/fd"))
        total["mappings"] += Path(f"/proc/{pid}/maps").read_text().count("\n")
        total["mapped kB"] += int(status["VmSize"].split()[0])
        for part in "RssAnon", "RssShmem", "VmSwap":
            total["memory kB"] += int(status[part].split()[0])
    return total


def mappings(*pids: int) -> Counter[str]:
    """By size, rights and name, so that two readings show what has come."""
    found: Counter[str] = Counter()
    for pid in pids:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, rights, _, _, _, *name = line.split()
            start, end = (int(each, 16) for each in addresses.split("-"))
            found[" ".join([f"{(end - start) // 1024} kB", rights, *name])] += 1
    return found


def rise(readings: list[Reading]) -> Reading:
    """From the highest of the first readings to the lowest of the last. What merely varies has
    none, while a leak shows with what half of the run has lost."""
    first, last = readings[:ENDS], readings[-ENDS:]
    return {
        key: min(each[key] for each in last) - max(each[key] for each in first) for key in ALLOWED
    }


def grown(readings: list[Reading]) -> Reading:
    share = int(readings[0]["memory kB"] * ALLOWED_SHARE_OF_MEMORY)
    allowed = ALLOWED | {"memory kB": max(ALLOWED["memory kB"], share)}
    return {key: amount for key, amount in rise(readings).items() if amount > allowed[key]}
