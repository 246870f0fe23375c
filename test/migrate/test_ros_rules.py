"""Parameter files and remappings are read as rcl reads them, with rcl itself as the oracle."""

import itertools
import math

import pytest

from fibril_sim_py import BadInputError
from fibril_sim_py.migrate.ros_rules import ParameterFiles, remapped
from fibril_sim_py.ros.env.context import private_node

SCALARS = """yes No ON off y n true TRUE tRue 1 -7 +3 010 0x1F 08 1_000 1.0 1. .5 1e3 -1E-2 .inf
    -.Inf .nan nan inf 1:30 2024-01-01 text 'yes' "1" [1,2] [on,off] [1.0,2.5] [a,b]"""
SECTIONS = ["/**", "/*", "/a/node", "node", "/a/*", "/**/node", "/*/node", "/b/**", "b/c/node"]


def by_rcl(words, namespace=""):
    given = ["--ros-args", "-r", f"__ns:=/{namespace}", *map(str, words)]
    return private_node("node", given, automatically_declare_parameters_from_overrides=True)


def values_of(node):
    found = {name: given.value for name, given in node.get_parameters_by_prefix("").items()}
    return {name: value for name, value in found.items() if name.startswith("k")}


def shown(values):
    def text(value):
        if isinstance(value, float) and math.isnan(value):
            return "nan"
        return repr(value if isinstance(value, str | int | float) else list(value))

    return {name: text(value) for name, value in values.items()}


def test_each_scalar_has_rcls_type_and_value(domain, tmp_path):
    lines = [f"    k{index}: {text}" for index, text in enumerate(SCALARS.split())]
    (path := tmp_path / "p.yaml").write_text("\n".join(["node:", "  ros__parameters:", *lines]))
    with by_rcl(["--params-file", path]) as node:
        assert shown(ParameterFiles([path], {}).of("/node")) == shown(values_of(node))


@pytest.mark.parametrize("namespace", ["", "a", "b/c"])
def test_the_sections_that_apply_are_rcls(domain, tmp_path, namespace):
    sections = [
        f'"{name}":\n  ros__parameters:\n    k{index}: 1\n    k: {{last: {index}}}'
        for index, name in enumerate(SECTIONS)
    ]
    (path := tmp_path / "p.yaml").write_text("\n".join(sections))
    with by_rcl(["--params-file", path], namespace) as node:
        assert ParameterFiles([path], {}).of(node.get_fully_qualified_name()) == values_of(node)


def test_a_remapping_gives_rcls_name(domain):
    names = ["x", "/x", "~/x", "/a/x", "/a/node/x"]
    for old, new in zip(names * 2, itertools.cycle(["y", "/y", "~/y"])):
        rules = [f"other:{old}:=never", f"{old}:={new}", "x:=second"]
        with by_rcl([word for rule in rules for word in ("-r", rule)], "a") as node:
            for name in names:
                assert "/" + remapped(name, rules, "node", "/a") == node.resolve_topic_name(name)


def test_a_decimal_comma_is_named(tmp_path):
    (path := tmp_path / "p.yaml").write_text("arm: {ros__parameters: {limits: {goal_time: 0,5}}}")
    with pytest.raises(BadInputError, match="decimal comma"):
        ParameterFiles([path], {})
