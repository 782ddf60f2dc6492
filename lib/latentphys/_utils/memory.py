"""Refuse a computation that cannot fit in memory before it starts."""

import os
import resource
from pathlib import Path

CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
# The file that holds the limit, by controller. Version 2 of control groups has one unnamed controller.
CGROUP_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
# The interpreter itself needs more than this, so smaller requests skip the system calls.
MIN_CHECKED_BYTES = 10**7
BYTES_PER_GB = 1e9


def check_memory(byte_count: float, description: str) -> None:
    """Raise ValueError, with `description` as its subject, if `byte_count` exceeds the memory limit."""
    if byte_count < MIN_CHECKED_BYTES:
        return
    limit = get_memory_limit()
    if byte_count > limit:
        raise ValueError(
            f"{description} would need {byte_count / BYTES_PER_GB:,.1f} GB of memory; "
            f"there are {limit / BYTES_PER_GB:.1f} GB"
        )


def get_memory_limit() -> int:
    """Return the smallest of the physical memory, ``ulimit -v`` and the control groups' limits, in bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_read_cgroup_limits()]
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)


def _read_cgroup_limits() -> list[int]:
    """Return the memory limits of this process's Linux control group and of its ancestors."""
    if not CGROUP_MEMBERSHIP_FILE.exists():
        return []
    limit_files = []
    for line in CGROUP_MEMBERSHIP_FILE.read_text().splitlines():
        _, controller, group_name = line.split(":", 2)
        if controller in CGROUP_LIMIT_FILES:
            group = Path(group_name.lstrip("/"))
            for ancestor in (group, *group.parents):
                limit_files.append(CGROUP_ROOT / controller / ancestor / CGROUP_LIMIT_FILES[controller])
    values = [file.read_text().strip() for file in limit_files if file.exists()]
    return [int(value) for value in values if value.isdecimal()]  # an unlimited group holds "max"
