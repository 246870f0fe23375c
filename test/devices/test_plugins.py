"""One contract for every device and every shipped manifest, and a third party's devices."""

import math
import os

import pytest
from msgspec import Struct

from fibril_sim_py import DeviceOutputContract
from fibril_sim_py.manifest.plugins import DEVICES

from support import ARENA, SHIPPED_MANIFESTS, advance, cli, device, install, instance_of, read_yaml

PLUGIN = """
from dataclasses import dataclass
from fibril_sim_py import *
from fibril_sim_py.ros import InputBridge

@dataclass(frozen=True)
class Push:
    force_n: float

PUSH, ECHO = ExternalInputContract("acme/push/v1", Push), DeviceOutputContract("acme/echo/v1", Push)

class Thruster(Device):
    inputs, outputs = (PUSH,), (ECHO,)

    def __init__(self, config, context):
        self.dof, self.force_n, self.emit = context.names.joint("x").dof, 0.0, context.emit

    def receive(self, payload, time_ns, scripted):
        self.force_n = 1 / (1 / payload.force_n)
        self.emit(payload)

    def actuate(self, controls, time_ns):
        controls.qfrc_applied[self.dof] = self.force_n

class PushBridge(InputBridge):
    contract, message_types, default_topic = PUSH, ("std_msgs/msg/Float64",), "push"

    def convert(self, message):
        return Push(message.data)
"""


def with_ahrs(path):
    extra = [device("ahrs", "ahrs", frame="imu", rate_hz=100, orientation_noise_deg=1)] * (
        path == ARENA
    )
    return {"devices": read_yaml(path)["devices"] + extra}


def test_the_shipped_manifests_use_every_device():
    used = {entry["type"] for path in SHIPPED_MANIFESTS for entry in with_ahrs(path)["devices"]}
    assert used == {name for name in DEVICES.names() if name.startswith("fibril_sim/")}


@pytest.mark.release(but=4)
@pytest.mark.slow(but=6)
@pytest.mark.parametrize("path", SHIPPED_MANIFESTS, ids=lambda p: f"{p.parent.name}/{p.name}")
def test_every_device_repeats_and_its_samples_survive_their_encoding(path):
    def two_episodes():
        instance = instance_of(path, overrides=with_ahrs(path))
        first = advance(instance, 0.6)
        instance.reset()
        return instance.plan, first + advance(instance, 0.3)

    plan, outputs = two_episodes()
    assert outputs == two_episodes()[1]
    contracts = {c.schema: c for planned in plan.devices for c in planned.kind.outputs}
    for output in outputs:
        contract = contracts[output.schema]
        assert contract.decode(contract.encode(output.sample)) == output.sample
        assert output.nominal_time_ns <= output.acquisition_time_ns <= output.delivery_time_ns
    assert [warning for warning in plan.warnings if "it skids" not in warning] == []


def test_a_payload_is_frozen_and_its_encoding_exact():
    class Values(Struct, frozen=True):
        values: tuple[float, ...]

    class Open(Struct):
        value: float

    contract, sample = (
        DeviceOutputContract("a/b/v1", Values),
        Values((math.inf, math.nan, -0.0, 5e-324)),
    )
    assert repr(contract.decode(contract.encode(sample))) == repr(sample)
    with pytest.raises(TypeError, match="frozen"):
        DeviceOutputContract("a/b/v1", Open)


@pytest.fixture
def thruster(manifest, tmp_path, monkeypatch):
    (tmp_path / "acme.py").write_text(PLUGIN)
    devices = {"acme/thruster": "acme:Thruster", "acme/broken": "acme:Missing"}
    install(tmp_path, "acme", devices=devices, bridges={"acme/push": "acme:PushBridge"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    def write(kind="acme/thruster", **keys):
        world = '<body name="cart"><joint name="x" type="slide" axis="1 0 0"/><geom size=".1" mass="1"/></body>'
        return manifest(
            device("t", kind), device("joints", "joint_state", rate_hz=50), world=world, **keys
        )

    return write


def test_a_third_party_s_contracts_work_over_ros_and_ipc_and_replay(
    thruster, graph, start_node, processes, tmp_path
):
    pytest.importorskip("iceoryx2")
    import signal

    from sensor_msgs.msg import JointState
    from std_msgs.msg import Float64

    name = f"acme-{tmp_path.stat().st_ino}"
    node = start_node(thruster(runtime={"server_name": name}), trace_path=tmp_path / "t.mcap")
    driver = f"""
from acme import *
from fibril_sim_py.ipc import SimulationConnection
with SimulationConnection("{name}") as connection:
    echo = connection.output("t", ECHO)
    connection.input("t", PUSH).send(Push(-0.125))
    print(echo.receive(30).sample)"""
    assert "Push(force_n=-0.125)" in processes.python(driver).finish()
    states = graph.listen(JointState, "joint_states")
    graph.keep_sending(
        graph.publisher(Float64, "push"),
        Float64(data=5.0),
        lambda: states and states[-1].velocity[0] > 1,
    )
    node.finish(signal.SIGINT)
    assert "identical" in cli("replay", tmp_path / "t.mcap")


def test_a_plugin_that_fails_is_an_error_with_its_cause(thruster):
    assert "failed to load" in cli("run", thruster("acme/broken"), "--duration", 1, status=2)
    path = thruster(inputs=[{"at_s": 0.1, "device": "t", "value": {"force_n": 0}}])
    assert "after 0.1 s failed: ZeroDivisionError" in cli("run", path, "--duration", 1, status=1)
