"""How much memory this process may still take, so that too much data is refused, not killed."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from lit_alt.errors import InputError

PROC = Path("/proc")
CGROUPS = Path("/sys/fs/cgroup")


def require_memory(needed: int, what: str, remedy: str) -> None:
    free, limit = free_memory()
    if needed > free:
        raise InputError(
            f"Loading {what} needs {_amount(needed)} of memory, "
            f"and only {_amount(free)} is free {limit}. {remedy}"
        )


def free_memory() -> tuple[float, str]:
    """Bytes under the tightest limit, and that limit in words."""
    return min([(_free_on_machine(), "on this machine"), *_cgroup_limits(), *_ulimits()])


def _free_on_machine() -> float:
    if (available := _number(PROC / "meminfo", r"^MemAvailable:\s+(\d+)")) is not None:
        return available * 1024
    if "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ()):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return math.inf


def _cgroup_limits() -> Iterator[tuple[float, str]]:
    """A container's or a job's limit, which may be set on any group above this process."""
    for version_1, group in re.findall(r"^\d+:(memory)?:/(.*)", _text(PROC / "self/cgroup"), re.M):
        name = "memory.limit_in_bytes" if version_1 else "memory.max"
        for level in Path(group), *Path(group).parents:
            folder = CGROUPS / version_1 / level
            if limit := _number(folder / name, r"^(\d+)"):
                # Not the group's whole usage: its file cache gives way.
                used = _number(folder / "memory.stat", r"^(?:anon|total_rss) (\d+)") or 0
                yield max(limit - used, 0), f"under the cgroup's limit of {_amount(limit)}"


def _ulimits() -> Iterator[tuple[float, str]]:
    for name, usage in ("address space", "VmSize"), ("data size", "VmData"):
        if limit := _number(PROC / "self/limits", rf"^Max {name}\s+(\d+)"):
            used = (_number(PROC / "self/status", rf"^{usage}:\s+(\d+)") or 0) * 1024
            yield max(limit - used, 0), f"under the ulimit of {_amount(limit)}"


def _number(path: Path, pattern: str) -> int | None:
    match = re.search(pattern, _text(path), re.M)
    return int(match[1]) if match else None


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
