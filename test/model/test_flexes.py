"""A flex has no geom, and is never taken for one."""

import pytest

from fibril_sim_py import BadInputError, load_plan

from scenarios import NO_COLLISION, yard
from support import device, run, samples, write_yaml

# It hangs from its top edge, across the rover's way.
CURTAIN = """<mujoco><worldbody><geom type="plane" size="0 0 1"/><body name="rail" pos="0.3 0 0.22">
  <flexcomp name="cloth" type="grid" count="3 3 1" spacing=".2 .1 .1" dim="2" radius=".01" mass="2"
    xyaxes="0 1 0 0 0 1" pos="0 0 -0.1"><edge equality="true"/><pin id="2 5 8"/></flexcomp>
  </body></worldbody></mujoco>"""
# It glides into the curtain at 1 m/s. Its cup, which has the model's last geom, trails behind.
PROBE = """<mujoco><worldbody><body name="nose" pos="0 0 .1"><joint type="slide" axis="1 0 0"/>
  <geom size=".05"/><body name="cup" pos="-2 0 0"><geom size=".05"/></body></body></worldbody>
  <keyframe><key name="moving" qvel="1"/></keyframe></mujoco>"""


def beside_a_curtain(folder, **keys):
    (folder / "curtain.xml").write_text(CURTAIN)
    return yard(folder, model={"path": "curtain.xml"}, **{"expect": []} | keys)


def test_a_flex_does_not_lift_a_robot_that_it_does_not_touch(tmp_path):
    assert not [w for w in load_plan(beside_a_curtain(tmp_path)).warnings if 'robot "bot"' in w]


def test_a_bumper_feels_a_flex_and_a_cup_does_not_feel_what_another_touches(tmp_path):
    (tmp_path / "curtain.xml").write_text(CURTAIN)
    (tmp_path / "probe.xml").write_text(PROBE)
    manifest = {
        "version": 1,
        "model": {"path": "curtain.xml", "keyframe": "moving"},
        "robots": [{"id": "probe", "path": "probe.xml"}],
        "devices": [
            device("bumper", "contact", frame="nose", rate_hz=20),
            device("cup", "suction_cup", body="cup", max_force_n=1),
        ],
        "inputs": [{"at_s": 0, "device": "cup", "value": {"on": True}}],
    }
    path = write_yaml(tmp_path / "flex.yaml", manifest)
    assert load_plan(path).warnings == ()
    outputs = run(path, 0.6)
    touches = [sample.touching for sample in samples(outputs, "bumper")]
    assert not any(touches[:4])
    assert any(touches[4:])
    assert {sample.touching for sample in samples(outputs, "cup")} == {False}


@pytest.mark.parametrize(
    "rule",
    [NO_COLLISION | {"config": {}}, {"type": "fibril_sim/clearance", "config": {"least_m": 0.1}}],
)
def test_a_rule_that_would_overlook_a_flex_is_refused_until_it_is_told_to(tmp_path, rule):
    with pytest.raises(BadInputError, match=r'expect\[0\].*flex "cloth".*add ignore: \[rail\]'):
        load_plan(beside_a_curtain(tmp_path, expect=[rule]))
    ignoring = rule | {"config": rule["config"] | {"ignore": ["rail"]}}
    assert load_plan(beside_a_curtain(tmp_path, expect=[ignoring])).expectations
