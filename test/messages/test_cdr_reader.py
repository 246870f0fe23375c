"""Messages that rclpy serializes are read back with no ROS, and damaged ones are refused."""

import contextlib
import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fibril_sim_py import BadInputError
from fibril_sim_py.core.data.cdr_reader import decode
from fibril_sim_py.expectations.fields import values_at
from fibril_sim_py.messages.definitions import definition, serialize
from fibril_sim_py.messages.interfaces import as_plain_data, filled, interface_class

pytest.importorskip("test_msgs")
TYPES = "Arrays BasicTypes BoundedSequences Builtins Empty Nested Strings UnboundedSequences"


def fields_of(slot):
    """Makes plain data for a message class, or for the type of one of its fields."""
    if hasattr(slot, "SLOT_TYPES"):
        slots = zip(slot.get_fields_and_field_types(), slot.SLOT_TYPES, strict=True)
        return st.fixed_dictionaries({}, optional={name: fields_of(kind) for name, kind in slots})
    if hasattr(slot, "value_type"):
        size = getattr(slot, "size", 0)
        return st.lists(fields_of(slot.value_type), min_size=size, max_size=size or 3)
    if hasattr(slot, "namespaces"):
        return fields_of(interface_class("/".join([*slot.namespaces, slot.name]), "msg"))
    name = getattr(slot, "typename", "string")
    if name == "string":
        return st.text("aé \n", max_size=5)
    if name in ("float", "double", "boolean"):
        return st.booleans() if name == "boolean" else st.floats(-1e6, 1e6, width=32)
    limits = np.iinfo("uint8" if name == "octet" else name)
    return st.integers(int(limits.min), int(limits.max))


def is_alike(ours, theirs):
    if isinstance(ours, SimpleNamespace):
        return vars(ours).keys() == theirs.keys() and all(
            is_alike(value, theirs[name]) for name, value in vars(ours).items()
        )
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(is_alike, ours, theirs))
    return np.float32(ours) == np.float32(theirs) if isinstance(theirs, float) else ours == theirs


@pytest.mark.parametrize("name", TYPES.split())
@given(data=st.data())
def test_any_message_comes_back_and_a_damaged_one_only_raises_bad_input(name, data):
    name = f"test_msgs/msg/{name}"
    kind = interface_class(name, "msg")
    message = filled(kind, data.draw(fields_of(kind)))
    cdr, (text, _) = serialize(message), definition(name)
    assert is_alike(decode(cdr, name, text), as_plain_data(message))
    at = data.draw(st.integers(0, len(cdr) - 1))
    for damaged in (cdr[:at], cdr[:at] + b"\xff" + cdr[at + 1 :]):
        with contextlib.suppress(BadInputError):
            decode(damaged, name, text)


@pytest.mark.parametrize(
    "text", ["int32[4000000000] a", "a/B again", "a/Missing b", "not a definition at all ("]
)
def test_a_definition_from_a_trace_cannot_exhaust_the_reader(text):
    with pytest.raises(BadInputError):
        decode(b"\0\1\0\0" + bytes(64), "a/msg/B", text)


def test_a_path_picks_an_element_or_all_of_them():
    name = "nav_msgs/msg/Path"
    poses = [{"pose": {"position": {"x": x_m}}} for x_m in (1, 2, math.inf)]
    path = decode(serialize(filled(interface_class(name, "msg"), {"poses": poses})), name, None)
    assert values_at(path, "poses.pose.position.x").tolist() == [1, 2, math.inf]
    assert values_at(path, "poses[-2].pose.position.x").tolist() == [2]
    assert values_at(path, "poses[3].pose.position.x").size == 0
    with pytest.raises(BadInputError, match=r'did you mean "poses.pose.position.x"'):
        values_at(path, "position.x")
