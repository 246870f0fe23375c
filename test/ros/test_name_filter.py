"""The filter of `get_entities`, which `simulation_interfaces` gives as a POSIX expression."""

import pytest

from fibril_sim_py import BadInputError
from fibril_sim_py.ros.services.name_filter import names_matching

NAMES = ("coffee_table", "rover1", "rover2", "crate_of_the_third_shelf_from_the_door_on_the_left")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", NAMES),
        ("over", NAMES[1:3]),
        ("^[[:alpha:]]+[[:digit:]]$", NAMES[1:3]),
        ("^(coffee|tea)_table$|2", (NAMES[0], NAMES[2])),
        ("'\"); é", None),
        ("'\"; é.", ()),
        ("a" * 257, None),
        ("^[a-z]{5}[0-9]{1,2}$", NAMES[1:3]),
        ("((a{9999}){9999}){9999}", None),
        ("(?R)", None),
    ],
    ids=range(10),
)
def test_a_filter_picks_names_or_is_refused(pattern, expected):
    if expected is None:
        with pytest.raises(BadInputError):
            names_matching(pattern, NAMES)
    else:
        assert names_matching(pattern, NAMES) == list(expected)


def test_a_search_that_would_never_end_is_refused():
    with pytest.raises(BadInputError, match="did not end"):
        names_matching("^(.|.)*[0-9]", NAMES)
