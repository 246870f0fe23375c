"""What a trace keeps, what its digests cover, and what it may not make a replay read."""

import json
from typing import Any

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec import Struct

from fibril_sim_py import (
    BadInputError,
    Device,
    DeviceOutputContract,
    PeriodicConfig,
    SimulationInstance,
    load_plan,
)
from fibril_sim_py.files.yaml_document import Document
from fibril_sim_py.trace import TraceRecorder, replay
from fibril_sim_py.trace.format import to_yaml

from support import FIRST_RELEASE, advance, cli, device, installed, slider
from traces import replacing, rewrite


def record(manifest_path, trace, seconds=0.05):
    instance = SimulationInstance(load_plan(manifest_path))
    with TraceRecorder(trace, instance):
        advance(instance, seconds)
    return trace


def gauge(payload_type, *values, **members):
    """A device that always gives this sample."""
    body = {
        "config_type": PeriodicConfig,
        "outputs": (DeviceOutputContract("test/gauge/v1", payload_type),),
        "measure": lambda self, world: payload_type(*values),
    }
    return type("Gauge", (Device,), body | members)


def struct(*fields):
    return msgspec.defstruct("Sample", fields, frozen=True)


POINT, WIDER_POINT = struct(("x", float), ("name", str)), struct(("x", float), ("y", float))
NESTED = struct(("points", tuple[POINT, ...]), ("extra", Any))
WIDER_NESTED = struct(("points", tuple[WIDER_POINT, ...]), ("extra", Any))


@pytest.mark.parametrize(
    ("before", "after", "identical"),
    [
        (gauge(POINT, 1.0, "so"), gauge(POINT, 1.0, "reworded"), True),
        (gauge(POINT, 1.0, "so"), gauge(WIDER_POINT, 1.0, 5.0), True),
        (gauge(POINT, 1.0, "so"), gauge(POINT, 1.0000000000000002, "so"), False),
        (gauge(WIDER_POINT, 1.0, 5.0), gauge(POINT, 1.0, "so"), False),
        (
            gauge(NESTED, (POINT(1.0, "a"),), {"k": [2, "text"]}),
            gauge(WIDER_NESTED, (WIDER_POINT(1.0, 5.0),), {"k": [2, "other text"]}),
            True,
        ),
        (gauge(NESTED, (POINT(1.0, "a"),), 0), gauge(NESTED, (POINT(2.0, "a"),), 0), False),
        (
            gauge(NESTED, (), {"k": [POINT(1.0, "")]}),
            gauge(NESTED, (), {"k": [POINT(2.0, "")]}),
            False,
        ),
    ],
)
def test_digests_cover_the_recorded_numbers_alone(manifest, tmp_path, before, after, identical):
    with installed(gauge=before):
        trace = record(manifest(device("g", "test/gauge", rate_hz=100)), tmp_path / "t.mcap")
    with installed(gauge=after):
        assert replay(trace).identical == identical


class Tuning(Struct, frozen=True):
    force_n: float


def pusher(force_n, mass_kg, **members):
    """A device whose load-time code decides a force, and adds a mass to the model."""

    def declare(cls, config, builder):
        builder.spec.body("cart").add_geom(
            size=(0.01, 0, 0), mass=mass_kg, contype=0, conaffinity=0
        )
        return Tuning(force_n)

    def bind(self, config, context):
        self.force_n = context.declared.force_n

    def actuate(self, controls, time_ns):
        controls.qfrc_applied[0] = self.force_n

    body = {"declare": classmethod(declare), "__init__": bind, "actuate": actuate}
    return type("Pusher", (Device,), body | members)


@pytest.mark.parametrize("declared_type", [Tuning, None])
def test_a_trace_keeps_the_model_and_a_declaration_that_has_a_type(
    manifest, tmp_path, declared_type
):
    with installed(p=pusher(1.0, 1.0, declared_type=declared_type)):
        trace = record(manifest(device("p", "test/p"), **slider()), tmp_path / "t.mcap")
    with installed(p=pusher(1.0, 2.0, declared_type=declared_type)):
        assert replay(trace).identical
    with installed(p=pusher(2.0, 1.0, declared_type=declared_type)):
        assert replay(trace).identical == (declared_type is not None)
    with installed(p=pusher(1.0, 1.0, declared_type=declared_type, behaviour_revision=3)):
        assert "test/p at revision 1, replayed with 3" in replay(trace).warnings[0]


@pytest.mark.parametrize("key", ["step_revision", "fibril_sim/joint_state"])
def test_a_revision_of_a_later_release_asks_for_an_upgrade(manifest, tmp_path, key):
    trace = record(
        manifest(device("j", "joint_state", rate_hz=50), **slider()), tmp_path / "t.mcap"
    )
    later = replacing("decisions.json", f'"{key}":'.encode(), f'"{key}":9'.encode())
    assert "upgrade" in cli(
        "replay", rewrite(trace, tmp_path / "later.mcap", archive=later), status=2
    )


def test_a_robot_with_compiler_settings_of_its_own_is_kept_too(manifest, tmp_path):
    (tmp_path / "r.xml").write_text(
        '<mujoco><compiler inertiafromgeom="true"/><worldbody><body><joint/><geom size=".1" pos=".3 0 0"/>'
        '<inertial mass="99" pos="0 0 0" diaginertia="1 1 1"/></body></worldbody></mujoco>'
    )
    path = manifest(
        robots=[{"id": "r", "path": "r.xml", "pose": {"rpy_deg": [70, 0, 0], "xyz_m": [0, 0, 1]}}]
    )
    plan = load_plan(path)
    assert (plan.final is not None, plan.warnings) == (True, ())
    assert plan.model.body_mass[1] == pytest.approx(4 / 3 * 3.14159265 * 0.1**3 * 1000)
    assert replay(record(path, tmp_path / "t.mcap")).identical


_TEXT = st.text(
    st.characters(exclude_categories=["Cs"]) | st.sampled_from("\x85\u2028\ufeff \n#:<'\"\\")
)
_SCALARS = _TEXT | st.sampled_from(
    ["yes", "1e3", "0x1f", "~", "<<", "2001-01-01", "?a", ":a", "a " * 99]
)


@given(
    st.dictionaries(_SCALARS, st.lists(_SCALARS | st.floats(allow_nan=False) | st.integers(-9, 9)))
)
@example({":a": ["?a", ":a"]})
def test_any_text_or_number_survives_the_stored_manifest(data):
    assert repr(Document.parse(to_yaml(data), "stored", from_trace=True).data) == repr(data)


def test_a_joint_name_with_a_next_line_character_replays(manifest, tmp_path):
    world = '<body><joint name="a&#x85;b" type="slide"/><geom size=".1"/></body>'
    path = manifest(device("j", "joint_state", rate_hz=50, joints=["NAME"]), world=world)
    path.write_text(path.read_text().replace("NAME", '"a\\x85b"'))
    assert replay(record(path, tmp_path / "t.mcap")).identical


HASH = "0" * 24
INCLUDE = '<mujoco><include file="{secret}"/></mujoco>'


@pytest.mark.parametrize(
    ("element", "assets"),
    [
        (f'<asset><model name="m" file="{HASH}.urdf"/></asset>', {f"{HASH}.urdf": INCLUDE}),
        (
            f'<asset><model name="m" file="{HASH}.x" content_type="text/xml"/></asset>',
            {f"{HASH}.x": INCLUDE},
        ),
        (f'<asset><model name="m" file="{HASH}.xml"/></asset>', {f"{HASH}.xml": INCLUDE}),
        (
            f'<asset><model name="m" file="{HASH}.xml"/></asset>',
            {
                f"{HASH}.xml": '<robot><link><visual><geometry><mesh filename="{secret}"/></geometry></visual></link></robot>'
            },
        ),
        (f'<compiler meshdir="/"/><asset><mesh file="{HASH}.stl"/></asset>', {f"{HASH}.stl": ""}),
        ('<asset><mesh file="../a.stl"/></asset>', {"../a.stl": ""}),
        ('<INCLUDE file="{secret}"/>', {}),
        ('<?a ><include file="{secret}"/><? ?>', {}),
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_a_model_that_would_read_the_replayer_s_disk_is_refused(
    manifest, tmp_path, version, element, assets
):
    (secret := tmp_path / "secret.xml").write_text("<mujoco/>")

    def plant(files):
        planted = lambda text: text.replace(
            "</mujoco>", element.format(secret=secret) + "</mujoco>"
        )
        files |= {f"assets/{name}": text.format(secret=secret) for name, text in assets.items()}
        if version == 2:
            return files | {"final.xml": planted(files["final.xml"].decode())}
        model = json.loads(files["model.json"])
        return files | {
            "model.json": json.dumps(model | {"world_mjcf": planted(model["world_mjcf"])})
        }

    trace = FIRST_RELEASE / "odd_name.mcap"
    if version == 2:
        trace = record(manifest(**slider()), tmp_path / "t.mcap")
    with pytest.raises(BadInputError, match=r"is damaged: .*(does not hold|not MJCF|never write)"):
        replay(rewrite(trace, tmp_path / "planted.mcap", archive=plant))


def test_a_sub_model_of_the_user_s_own_replays(manifest, tmp_path):
    (tmp_path / "part.xml").write_text(
        '<mujoco><worldbody><body name="b"><freejoint/><geom size=".1"/></body></worldbody></mujoco>'
    )
    path = manifest(
        world='<attach model="part" body="b" prefix="p"/>',
        mjcf='<asset><model name="part" file="part.xml"/></asset>',
    )
    trace = record(path, tmp_path / "t.mcap")
    (tmp_path / "part.xml").unlink()
    assert replay(trace).identical
