"""Describes what a user's program can rely on: names, members, signatures, flags and keys."""

import contextlib
import importlib
import inspect
import json
import uuid

import msgspec
import numpy as np
import typer

import fibril_sim_py as sim
from fibril_sim_py import bag, ipc, ros, testing, trace
from fibril_sim_py.cli.app import app
from fibril_sim_py.cli.json_schema import schema_text
from fibril_sim_py.ros.parameters import NodeOptions

from support import ARENA, FIRST_RELEASE, advance, device, installed, read_yaml

MODULES = ("", ".bag", ".ipc", ".ros", ".testing", ".trace")
# The manual shows no way to make these: users are handed them.
HANDED_OUT = """Controls DeviceContext Launcher LiveSimulation ModelBuilder ReplayResult Simulation
    SimulationHost SimulationHostFrame SimulationPlan WorldView"""
VERBS = "set_pose push spawn remove switch fault"
SIMULATION = f"run_for run_until pose joint_position in_contact latest time_s enqueue reset {VERBS}"
MEMBERS = {
    "plan": "provenance seed timestep_ns warnings",
    "instance": f"""step reset drain_device_outputs plan session_time_ns episode_time_ns
        refused_inputs verdicts standings enqueue enqueue_stream {VERBS}""",
    "verdict": "expectation met episode_time_ns measured margin unit bodies measures first worst",
    "runtime": f"""start stop take_frames finished enqueue enqueue_stream plan host session_time_ns
        __enter__ __exit__ {VERBS}""",
    "host": "pause play step reset paused",
    "frame": "session_time_ns episode_time_ns episode outputs verdicts",
    "scan": "ranges_m",
    "contract": "schema payload_type encode decode",
    "error": "key",
    "Device": "config_type inputs outputs declare check receive actuate measure after_a_jolt",
    "Expectation": "config_type observe topics receive margin_so_far holds_at_start",
    "builder": "spec model names name note claim",
    "context": "frame model names world declared timestep_ns random rays emit watch",
    "rays": "cast distances_m",
    "names": "frame body joint",
    "joint": "qpos dof",
    "world": """time_ns episode_time_ns nominal_time_ns qpos qvel sensordata actuator_efforts pose
        velocity specific_force penetration_m""",
    "pose": "xyz_m quat_wxyz yaw_rad",
    "controls": "ctrl qfrc_applied xfrc_applied mocap_pos mocap_quat qpos qvel",
    "OutputBridge": "config_type convert stamp_ns",
    "InputBridge": "config_type convert",
    "SessionClockPublisher": "publish",
    "DeviceOutputPublisher": "publish",
    "standard_bridges": "publish",
    "Rosbag2Recorder": "write add_topic close __enter__ __exit__",
    "result": """identical difference steps session_time_ns cut_short outcome message fault
        verdicts warnings standings drift_m""",
    "difference": "step what",
    "SimulationServer": "publish close __enter__ __exit__",
    "connection": "output input devices session_time_ns close __enter__ __exit__",
    "receiver": "receive missed",
    "sender": "send",
    "Codec": "inputs outputs on_frame on_output frame_size",
    "VirtualSerialPort": "wait close",
    "VirtualCanDevice": "wait close",
    "Launcher": "start start_live",
    "Simulation": SIMULATION,
    "LiveSimulation": f"{SIMULATION} launch add_node wait_for_peers",
}
REQUIRED = "(required)"


def _parameters(function):
    """A parameter that can be passed by position has that position."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # A class that keeps the constructor of a built-in exception.
        return {}
    described = {}
    for index, p in enumerate(parameters):
        default = REQUIRED if p.default is p.empty else repr(p.default)
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            described["*" if p.kind is p.VAR_POSITIONAL else "**"] = "any"
        else:
            described[p.name] = default + ("" if p.kind is p.KEYWORD_ONLY else f" at {index}")
    return described


def _names():
    described = {}
    for suffix in MODULES:
        module = importlib.import_module("fibril_sim_py" + suffix)
        for name in module.__all__:
            value, label = getattr(module, name), f"{module.__name__}.{name}"
            if not callable(value):
                described[label] = {"schema": value.schema, "payload": value.payload_type.__name__}
            else:
                described[label] = {} if name in HANDED_OUT.split() else _parameters(value)
    return described


def _owners(node, other_manifest, stack):
    """An object of each kind, got as a user gets it."""
    goal = {"frame": "base_link", "xyz_m": [0, 0, 0], "within_m": 99, "by_s": 1, "hold_s": 0.01}
    changes = {
        "devices": [
            *read_yaml(ARENA)["devices"],
            device("spy", "test/spy", frame="imu", rate_hz=1),
        ],
        "expect": [{"type": "fibril_sim/reaches", "config": goal}],
        "runtime.server_name": uuid.uuid4().hex,
    }
    owners = {}

    class Spy(sim.Device):
        config_type = sim.SensorConfig

        @classmethod
        def declare(cls, config, builder):
            owners["builder"] = builder

        def __init__(self, config, context):
            owners["context"] = context

        def actuate(self, controls, time_ns):
            owners["controls"] = controls

    with installed(spy=Spy):
        plan = sim.load_plan(ARENA, overrides=changes)
        runtime = stack.enter_context(sim.SimulationRuntime(plan))
        instance = sim.SimulationInstance(plan)
        outputs = advance(instance, 0.05)
    connection = stack.enter_context(ipc.SimulationConnection(changes["runtime.server_name"]))
    result = trace.replay(FIRST_RELEASE.with_name("trace_v1.mcap"), manifest=other_manifest)
    context = owners["context"]
    for module in (sim, bag, ipc, ros, testing):
        owners |= {name: getattr(module, name) for name in module.__all__}
    return owners | {
        "plan": plan,
        "instance": instance,
        "verdict": instance.verdicts[0],
        "runtime": runtime,
        "host": runtime.host,
        "frame": runtime.take_frames(10)[0],
        "scan": next(output.sample for output in outputs if output.device == "lidar"),
        "contract": sim.IMU,
        "error": sim.BadInputError("a message"),
        "rays": context.rays(np.eye(3), 1),
        "names": context.names,
        "joint": context.names.joint("left"),
        "world": context.world,
        "pose": context.world.pose(context.frame),
        "standard_bridges": ros.register_standard_ros_bridges(node, instance),
        "result": result,
        "difference": result.difference,
        "connection": connection,
        "receiver": connection.output("imu", sim.IMU),
        "sender": connection.input("base", sim.TWIST_COMMAND),
    }


def _members(node, other_manifest):
    described = {}
    with contextlib.ExitStack() as stack:
        owners = _owners(node, other_manifest, stack)
        for owner, names in MEMBERS.items():
            for name in names.split():
                member = getattr(owners[owner], name)
                is_open = inspect.isroutine(member) and name not in ("emit", "watch", "__exit__")
                described[f"{owner}.{name}"] = _parameters(member) if is_open else {}
    return described


def _flags(command, label):
    described = {label: {}}
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for p in command.params:
        value = REQUIRED if p.required else repr(p.default)
        for word in [f"argument {arguments.index(p)}"] if p in arguments else p.opts:
            described[label][word] = value + (", repeats" if p.multiple else "")
    for name, below in getattr(command, "commands", {}).items():
        described |= _flags(below, f"{label} {name}")
    return described


def _keys(kind):
    """By the path at which a user writes them, so that the name of a class is free to change."""
    schema, described = json.loads(schema_text(kind)), {}

    def walk(entry, label):
        if "$ref" in entry:
            entry = entry | schema["$defs"][entry["$ref"].rpartition("/")[2]]
        for part in (*entry.get("anyOf", ()), *filter(None, [entry.get("items")])):
            walk(part, label)
        for key, value in entry.get("properties", {}).items():
            default = REQUIRED if key in entry.get("required", ()) else value.get("default")
            plain = "a mapping" if isinstance(default, dict) else default
            described.setdefault(label, {})[key] = str(plain)
            walk(value, f"{label}.{key}")
        for rule in (rule for rule in entry.get("allOf", ()) if "if" in rule):
            name = rule["if"]["properties"]["type"]["const"]
            if name.startswith("fibril_sim/"):
                walk(rule["then"]["properties"]["config"], f"{label} {name}")

    walk(schema, kind)
    return described


def describe(node, other_manifest):
    """For each thing, its parameters, flags or keys, with their defaults."""
    defaults = msgspec.structs.asdict(NodeOptions())
    return {
        **_names(),
        **_members(node, other_manifest),
        **_flags(typer.main.get_command(app), "fibril-sim"),
        "fibril_simulation_node": {name: repr(value) for name, value in defaults.items()},
        **_keys("manifest"),
        **_keys("ros"),
    }


def breaks(released, now):
    """What would stop a program that was written against `released`."""
    found = [f"{label} is gone" for label in released if label not in now]
    for label in released.keys() & now.keys():
        old, new = released[label], now[label]
        found += [
            f"{label}: {key} was {value}, and is {new.get(key, 'gone')}"
            for key, value in old.items()
            if new.get(key) != value and not (value == REQUIRED and key in new)
        ]
        found += [
            f"{label}: {key} is new, and required"
            for key, value in new.items()
            if key not in old and value.startswith(REQUIRED)
        ]
    return found
