"""Where a run came from."""

from collections.abc import Mapping

from msgspec import Struct, structs

_PREFIX = "fibril_sim."


class RunProvenance(Struct, frozen=True, kw_only=True):
    """What is needed to tell two runs apart. A value that is not known is None."""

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
    values = structs.asdict(provenance)
    return {_PREFIX + key: str(value) for key, value in values.items() if value is not None}


def from_strings(strings: Mapping[str, str]) -> RunProvenance | None:
    fields = RunProvenance.__struct_fields__
    values = {key: str(strings[_PREFIX + key]) for key in fields if _PREFIX + key in strings}
    if not values:
        return None
    seed = values.pop("seed", "")
    return RunProvenance(seed=int(seed) if seed.isdecimal() and len(seed) < 20 else None, **values)
