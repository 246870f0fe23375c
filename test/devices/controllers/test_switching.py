"""Two drives take turns on one joint, and a switch is an input like any other."""

import pytest
from pytest import approx

from fibril_sim_py import BadInputError, InputRefusedError, JointCommand

from support import CONFIG, advance, cli, device, instance_of, samples, write_yaml

ARM = {"id": "arm", "path": str(CONFIG / "arm/arm.urdf.xacro")}
DEVICES = [
    device("place", "joint_drive", joints=["waist"], mode="position") | {"active": True},
    device("spin", "joint_drive", joints=["waist"], mode="velocity", command_timeout_s=None)
    | {"active": False},
    device("rest", "joint_drive", joints=["shoulder", "elbow", "wrist"], mode="position"),
    device("state", "joint_state", joints=["waist"], rate_hz=10) | {"active": True},
]
TO_SPIN = {"activate": ["spin"], "deactivate": ["place"]}


def arm(folder, **keys):
    return write_yaml(folder / "s.yaml", {"version": 1, "robots": [ARM], "devices": DEVICES} | keys)


def test_only_the_active_drive_obeys_and_the_other_takes_over_where_the_joint_is(tmp_path):
    instance = instance_of(arm(tmp_path))

    def after(seconds, **commands):
        for name, value in commands.items():
            instance.enqueue(name, JointCommand({"waist": value}))
        state = samples(advance(instance, seconds), "state")[-1]
        return state.positions[0], state.velocities[0]

    assert after(1, place=0.5, spin=-1) == approx((0.5, 0), abs=0.002)
    instance.switch(**TO_SPIN)
    assert after(0.2) == approx((0.5, 0), abs=0.002)
    assert after(1, place=0, spin=0.3) == approx((0.8, 0.3), abs=0.01)
    instance.switch(activate=["place"], deactivate=["spin"])
    assert after(1) == approx((0.8, 0), abs=0.01)
    instance.switch(deactivate=["state"])
    assert not samples(advance(instance, 0.5), "state")


def test_two_drives_of_one_joint_are_never_both_active(tmp_path):
    with pytest.raises(BadInputError, match="waist"):
        instance_of(arm(tmp_path), overrides={"devices.spin.active": True})
    instance = instance_of(arm(tmp_path))
    with pytest.raises(InputRefusedError, match="cannot both be active"):
        instance.switch(activate=["spin"])


def test_a_run_with_a_switch_replays(tmp_path):
    inputs = [{"at_s": 0.2, "device": "spin", "value": {"targets": {"waist": 0.3}}}]
    path = arm(tmp_path, events=[{"at_s": 0.1, "switch": TO_SPIN}], inputs=inputs)
    cli("run", path, "--duration", 0.5, "--trace", tmp_path / "t.mcap")
    assert "identical" in cli("replay", tmp_path / "t.mcap")
