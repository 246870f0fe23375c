"""Records the inputs, software versions and platform that a run came from."""

from collections.abc import Mapping

from msgspec import Struct, structs

_PREFIX = "fibril_sim."


class RunProvenance(Struct, frozen=True, kw_only=True):
    """Holds what is needed to tell two runs apart. A value that is not known is None."""

    model_hash: str | None = None
    manifest_hash: str | None = None
    revision: str | None = None
    seed: int | None = None
    platform: str | None = None
    package_version: str | None = None
    mujoco_version: str | None = None
    numpy_version: str | None = None
    libc_version: str | None = None
    cpu_features: str | None = None


def to_strings(provenance: RunProvenance) -> dict[str, str]:
    """Give the known values as strings, under prefixed keys, for a file's metadata."""
    values = structs.asdict(provenance)
    return {_PREFIX + key: str(value) for key, value in values.items() if value is not None}


def from_strings(strings: Mapping[str, str]) -> RunProvenance | None:
    """Read back what `to_strings` gave, or give None if none of its keys is there."""
    fields = RunProvenance.__struct_fields__
    values = {key: str(strings[_PREFIX + key]) for key in fields if _PREFIX + key in strings}
    if not values:
        return None
    seed = values.pop("seed", "")
    is_valid_seed = seed.isdecimal() and len(seed) < 20
    return RunProvenance(seed=int(seed) if is_valid_seed else None, **values)
