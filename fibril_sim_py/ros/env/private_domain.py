"""A ROS domain that nobody else uses, and that no message leaves."""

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
_FIRST_PORT, _PORTS_OF_A_DOMAIN = 7400, 250
# Going round keeps a domain that was just left, and may still echo, from being used at once.
_next_domains = itertools.islice(itertools.cycle(_DOMAINS), os.getpid() % len(_DOMAINS), None)

# Each of these finds peers whatever the domain and the discovery range are.
_WAYS_OUT = (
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
_PROFILES_HERE = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
# A participant, a reader and a writer can each name addresses, always in a list of locators.
_NAMES_PEERS = re.compile(r"discoveryServersList|discoveryProtocol|initialPeersList|[Ll]ocator")
_read_profiles_in_private = False  # Fast DDS reads them once in a process, with its first node.


@contextlib.contextmanager
def private_domain() -> Iterator[int]:
    """Sets the environment for it, with discovery kept to this machine, and then restores that."""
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
            _read_profiles_in_private |= not had_started and _dds_has_started()


@contextlib.contextmanager
def _lease() -> Iterator[int]:
    taken = {os.environ.get("ROS_DOMAIN_ID"), *map(str, _domains_in_use())}
    with socket.socket(socket.AF_UNIX) as lease:
        for domain_id in itertools.islice(_next_domains, len(_DOMAINS)):
            with contextlib.suppress(OSError):
                if str(domain_id) not in taken:
                    lease.bind(f"\0fibril_sim_domain_{domain_id}")  # The kernel frees it with us.
                    break
        else:
            raise BadInputError(f"all {len(_DOMAINS)} private ROS domains are in use")
        yield domain_id


def _domains_in_use() -> set[int]:
    """Every DDS node listens on a port that tells its domain."""
    text = _text("/proc/net/udp") + _text("/proc/net/udp6")
    ports = re.findall(r"^ *\d+: \w+:(\w+)", text, re.MULTILINE)
    return {(int(port, 16) - _FIRST_PORT) // _PORTS_OF_A_DOMAIN for port in ports}


def _settings(domain_id: int) -> dict[str, str | None]:
    """A file of profiles is kept where it only tunes readers and writers, and names no address."""
    settings: dict[str, str | None] = dict.fromkeys(_WAYS_OUT)
    for name in _PROFILE_VARIABLES:
        profiles = _text(os.environ.get(name, ""))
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
    """One of Fast DDS's threads stays from its first node to the end of the process."""
    return any(_text(file).startswith("dds.") for file in Path("/proc/self/task").glob("*/comm"))


def _check_profiles_in_force() -> None:
    files = [os.environ.get(name, "") for name in _PROFILE_VARIABLES]
    if os.environ.get("SKIP_DEFAULT_XML_FILE") != "1":
        files += _PROFILES_HERE
    for file in files:
        if _NAMES_PEERS.search(_text(file)):
            raise BadInputError(
                f"a node was made in this process under the DDS profiles of {file}, which name "
                "other peers and cannot be taken back, so no domain here would be private; run "
                "these tests by themselves, or without that file"
            )


def _text(file: str | Path) -> str:
    with contextlib.suppress(OSError):
        if os.path.isfile(file):
            return Path(file).read_bytes().replace(b"\0", b"").decode(errors="replace")
    return ""
