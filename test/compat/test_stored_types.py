"""The types that stored files are read with keep the names and meanings that were released."""

import pytest
from msgspec import Struct, field, inspect

import stored_types
from support import SECOND_RELEASE, THIRD_RELEASE


@pytest.mark.parametrize("release", [SECOND_RELEASE, THIRD_RELEASE])
def test_every_stored_type_still_reads_what_was_released(release):
    released = (release / "stored_types.txt").read_text().splitlines()
    assert stored_types.breaks(released, set(stored_types.describe())) == []


class Released(Struct, omit_defaults=True):
    most_load: float = 1.0


class Renamed(Struct, omit_defaults=True):
    max_load: float = 1.0


class RenamedInCodeAlone(Struct, omit_defaults=True):
    max_load: float = field(name="most_load", default=1.0)


class Retuned(Struct, omit_defaults=True):
    most_load: float = 2.0


class Grown(Released):
    slip: float = 0.0


class GrownWithNoDefault(Released, kw_only=True):
    slip: float


@pytest.mark.parametrize(
    ("changed", "is_safe"),
    [
        (Renamed, False),
        (Retuned, False),
        (GrownWithNoDefault, False),
        (RenamedInCodeAlone, True),
        (Grown, True),
    ],
)
def test_the_pin_tells_a_break_from_a_safe_change(changed, is_safe):
    old, new = ([*stored_types.facts_of(inspect.type_info(k), "it")] for k in (Released, changed))
    assert (not stored_types.breaks(old, new)) == is_safe
