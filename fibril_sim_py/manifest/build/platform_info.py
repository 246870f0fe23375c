"""Describes this machine's libraries and CPU, on which a run's exact results can depend."""

import contextlib
import ctypes
import functools
import os
import platform
from pathlib import Path

# Each feature has its leaf, register and bit, as in glibc's <sys/platform/x86.h>.
_X86_FEATURES = {"avx2": (1, 1, 5), "avx512f": (1, 1, 16), "fma": (0, 2, 12)}
_ACTIVE = 4  # A leaf has four registers as the CPU gives them, and then four as glibc uses them.


def platform_name() -> str:
    return f"{platform.system().lower()}-{platform.machine()}"


def libc_version() -> str | None:
    try:
        return os.confstr("CS_GNU_LIBC_VERSION")
    except (ValueError, OSError):
        return None


@functools.cache
def cpu_features() -> str | None:
    """Give the CPU features by which the C library and NumPy choose their code.

    This asks glibc first, since glibc may be told to hide some.
    """
    if platform.machine() != "x86_64":
        return None
    with contextlib.suppress(AttributeError):
        leaf = ctypes.CDLL(None)["__x86_get_cpuid_feature_leaf"]
        leaf.restype = ctypes.POINTER(ctypes.c_uint * 8)
        active = [
            name
            for name, (index, register, bit) in _X86_FEATURES.items()
            if leaf(index).contents[_ACTIVE + register] >> bit & 1
        ]
        return " ".join(active) or "none"
    with contextlib.suppress(OSError):
        words = set(Path("/proc/cpuinfo").read_text().split())
        return " ".join(name for name in _X86_FEATURES if name in words) or "none"
    return None
