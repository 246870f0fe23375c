"""Provides a ROS domain that nobody else uses, and that no message leaves."""

import contextlib
import itertools
import os
import re
import socket
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...errors import BadInputError

_DOMAINS = range(32, 102)  # Above most that people pick, and below Linux's ephemeral ports.
_FIRST_PORT = 7400
_PORTS_PER_DOMAIN = 250
# Cycling avoids reusing at once a domain that was just left, and may still carry messages.
_next_domains = itertools.islice(itertools.cycle(_DOMAINS), os.getpid() % len(_DOMAINS), None)

# Each of these finds peers whatever the domain and the discovery range are.
_DISCOVERY_VARIABLES = (
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_STATIC_PEERS",
    "ROS2_EASY_MODE",
    "FASTDDS_ENVIRONMENT_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "CYCLONEDDS_URI",
    "NDDS_DISCOVERY_PEERS",
    "NDDS_QOS_PROFILES",
    "RMW_CONNEXT_INITIAL_PEERS",
)
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_DEFAULT_PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
# A participant, a reader and a writer can each name addresses, always in a list of locators.
_NAMES_PEERS = re.compile(r"discoveryServersList|discoveryProtocol|initialPeersList|[Ll]ocator")
_read_profiles_in_private = False  # Fast DDS reads them once in a process, with its first node.


@contextlib.contextmanager
def private_domain() -> Iterator[int]:
    """Set the environment for a private domain, yield its id, and restore the environment.

    Discovery is kept to this machine.
    """
    global _read_profiles_in_private
    had_started = _dds_has_started()
    if had_started and not _read_profiles_in_private:
        _check_profiles_in_force()
    if "zenoh" in os.environ.get("RMW_IMPLEMENTATION", ""):
        warnings.warn("under Zenoh, a test's domain is as open as your router", stacklevel=1)
    with _lease() as domain_id, _environment(_settings(domain_id)):
        try:
            yield domain_id
        finally:
            if not had_started and _dds_has_started():
                _read_profiles_in_private = True


@contextlib.contextmanager
def _lease() -> Iterator[int]:
    """Reserve a free domain id against other processes, by binding an abstract socket."""
    taken = {os.environ.get("ROS_DOMAIN_ID"), *map(str, _domains_in_use())}
    with socket.socket(socket.AF_UNIX) as lease:
        for domain_id in itertools.islice(_next_domains, len(_DOMAINS)):
            with contextlib.suppress(OSError):
                if str(domain_id) not in taken:
                    lease.bind(f"\0fibril_sim_domain_{domain_id}")  # It is freed when we exit.
                    break
        else:
            raise BadInputError(f"all {len(_DOMAINS)} private ROS domains are in use")
        yield domain_id


def _domains_in_use() -> set[int]:
    """Find the domains on this machine. Every DDS node listens on a port that tells its domain."""
    text = _read_text("/proc/net/udp") + _read_text("/proc/net/udp6")
    ports = re.findall(r"^ *\d+: \w+:(\w+)", text, re.MULTILINE)
    return {(int(port, 16) - _FIRST_PORT) // _PORTS_PER_DOMAIN for port in ports}


def _settings(domain_id: int) -> dict[str, str | None]:
    """Give the environment variables for a private domain. None unsets a variable.

    A file of DDS profiles is kept if it only tunes readers and writers, and names no address.
    """
    settings: dict[str, str | None] = dict.fromkeys(_DISCOVERY_VARIABLES)
    for name in _PROFILE_VARIABLES:
        profiles = _read_text(os.environ.get(name, ""))
        if "<participant" in profiles or _NAMES_PEERS.search(profiles):
            settings[name] = None
    return settings | {
        "ROS_DOMAIN_ID": str(domain_id),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOCALHOST_ONLY": None,  # It would overrule the range.
        "SKIP_DEFAULT_XML_FILE": "1",
    }


@contextlib.contextmanager
def _environment(settings: Mapping[str, str | None]) -> Iterator[None]:
    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in settings}
    apply(settings)
    try:
        yield
    finally:
        apply(before)


def _dds_has_started() -> bool:
    """Tell whether Fast DDS has started in this process.

    One of its threads stays from its first node to the end of the process.
    """
    return any(
        _read_text(file).startswith("dds.") for file in Path("/proc/self/task").glob("*/comm")
    )


def _check_profiles_in_force() -> None:
    """Raise `BadInputError` if the DDS profiles that this process has read name other peers."""
    files = [os.environ.get(name, "") for name in _PROFILE_VARIABLES]
    if os.environ.get("SKIP_DEFAULT_XML_FILE") != "1":
        files += _DEFAULT_PROFILE_FILES
    for file in files:
        if _NAMES_PEERS.search(_read_text(file)):
            raise BadInputError(
                f"a node was made in this process under the DDS profiles of {file}, which name "
                "other peers and cannot be taken back, so no domain here would be private; run "
                "these tests by themselves, or without that file"
            )


def _read_text(file: str | Path) -> str:
    """Give a file's text without NUL bytes, or an empty string if it cannot be read."""
    with contextlib.suppress(OSError):
        if os.path.isfile(file):
            return Path(file).read_bytes().replace(b"\0", b"").decode(errors="replace")
    return ""
