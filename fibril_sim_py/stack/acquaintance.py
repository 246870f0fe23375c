"""Tells whether a stack's processes have found each other, which our view of the graph hides.

Two that miss each other's first announcements meet only at a later one, seconds on, and what they
send until then is lost. Under Fast DDS each sends from a segment of shared memory, and keeps its
lock file open. Whoever has had a message from it has mapped that segment.
"""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

_SEGMENT = rb"/dev/shm/fast(?:rtps|dds)_([0-9a-f]{16})"


def have_all_met(pids: Iterable[int]) -> bool:
    """Of those that we have heard from ourselves. Others are on another domain, or transport."""
    known = _mapped(os.getpid())
    own = {pid: segments for pid in pids if (segments := _owned(pid) & known)}
    wanted = set[bytes]().union(*own.values())
    return len(own) < 2 or all(wanted <= _mapped(pid) for pid in own)


def _mapped(pid: int) -> set[bytes]:
    with contextlib.suppress(OSError):
        return set(re.findall(_SEGMENT, Path(f"/proc/{pid}/maps").read_bytes()))
    return set()


def _owned(pid: int) -> set[bytes]:
    found: set[bytes] = set()
    with contextlib.suppress(OSError):
        for file in list(os.scandir(b"/proc/%d/fd" % pid)):
            with contextlib.suppress(OSError):
                found.update(re.findall(_SEGMENT + b"_el", os.readlink(file)))
    return found
