"""All that a seed decides: the manifest, what is done to the run, and what goes wrong."""

import json
import math
import random
from pathlib import Path
from typing import Any, NamedTuple

_CONFIG = Path(__file__).resolve().parents[1] / "config"
FAULTS = ("none", "kill", "full disk", "stalled peer", "dead renderer")
STACK_FAULTS = ("none", "kill", "full disk", "busy machine", "dead node")
Keys = dict[str, Any]
_WORLDS: tuple[Keys, ...] = (
    {},
    {"path": str(_CONFIG / "demo/room.xml")},
    {"map": str(_CONFIG / "warehouse/map.yaml")},
)
_WHEELS = {"left": ["left_wheel_joint"], "right": ["right_wheel_joint"]}
_SENSORS: dict[str, Keys] = {
    "imu": {"frame": "imu_link", "gyro_noise_radps": 0.01, "accel_bias_walk_mps2": 0.01},
    "ahrs": {"frame": "imu_link", "orientation_noise_rad": 0.01},
    "body_odometry": {"frame": "base_footprint"},
    "wheel_odometry": {"ticks_per_turn": 1024},
    "joint_state": {},
    "planar_lidar": {"frame": "laser", "beams": 90, "range_max_m": 8, "range_noise_m": 0.01}
    | {"angle_min_deg": -170, "angle_max_deg": 170},
    "lidar_3d": {"frame": "laser", "columns": 40, "rings": 3, "range_max_m": 8}
    | {"elevation_min_deg": -10, "elevation_max_deg": 10},
    "range": {"frame": "laser", "fov_deg": 10, "range_max_m": 4},
    "contact": {"frame": "base_link"},
    "force_torque": {"frame": "laser", "force_noise_n": 0.01},
    "gnss": {"frame": "laser", "horizontal_noise_m": 0.3, "horizontal_drift_m": 1},
    "magnetometer": {"frame": "imu_link", "noise_t": 2e-7},
    "camera": {"frame": "laser", "width": 8, "height": 6, "fov_horizontal_deg": 70}
    | {"images": ["color", "depth"]},
}


class Act(NamedTuple):
    """`what` is a command, a pause, a reset, or one of a scenario's verbs."""

    at_ns: int
    what: str
    keys: Keys


class Draw(NamedTuple):
    manifest: Keys
    duration_ns: int
    realtime_factor: float
    acts: list[Act]
    fault: str
    fault_ns: int
    disk_bytes: int
    has_bag: bool
    disturbed: set[str]  # Devices that an event or their transport may silence.

    def write(self, folder: Path) -> Path:
        (path := folder / "simulation.yaml").write_text(json.dumps(self.manifest, indent=1))
        return path

    def __str__(self) -> str:
        robots, devices = (len(self.manifest[key]) for key in ("robots", "devices"))
        return (
            f"{robots} robots, {devices} devices, {len(self.acts)} acts, at "
            f"{self.realtime_factor:g} times real time; {self.fault}, at {self.fault_ns / 1e9} s"
        )


class _Scene:
    def __init__(self, dice: random.Random, needs_camera: bool) -> None:
        self.dice, self.disturbed = dice, set[str]()
        is_fleet = dice.random() < 0.02  # Enough of them to be solved without islands.
        self.rovers = [f"r{n}" for n in range(10 if is_fleet else dice.choice((1, 1, 1, 2)))]
        self.devices: list[Keys] = []
        for rover in self.rovers:
            self._add(rover, "diff_drive", _WHEELS | {"max_accel_mps2": dice.choice((1.0, None))})
            kinds = ["planar_lidar"] if is_fleet else dice.sample([*_SENSORS], dice.randint(1, 4))
            for kind in dict.fromkeys(kinds + ["camera"] * (needs_camera and rover == "r0")):
                self._add_sensor(rover, kind, is_steady=needs_camera and kind == "camera")

    def _add(self, rover: str, kind: str, config: Keys, **keys: Any) -> None:
        entry = {"id": f"{rover}_{kind}", "type": f"fibril_sim/{kind}", "robot": rover}
        self.devices.append(entry | {"config": config} | keys)

    def _add_sensor(self, rover: str, kind: str, is_steady: bool) -> None:
        dice, is_slow = self.dice, "lidar" in kind or kind == "camera"
        config = _SENSORS[kind] | {"rate_hz": dice.choice((5, 7.5, 10) if is_slow else (13, 50))}
        if kind == "wheel_odometry":
            config["base"] = f"{rover}_diff_drive"
        transport = {"delay_s": 0.03, "jitter_s": 0.05, "drop_probability": 0.3}
        transport = {k: v for k, v in transport.items() if dice.random() < 0.2 and not is_steady}
        if "drop_probability" in transport:
            self.disturbed.add(f"{rover}_{kind}")
        self._add(rover, kind, config, transport=transport)

    def place(self, height_m: float) -> Keys:
        return {"xyz_m": [self.dice.uniform(-1, 1), self.dice.uniform(-1.6, -1), height_m]}

    def twist(self) -> Keys:
        return {"vx_mps": self.dice.uniform(-0.5, 0.8), "wz_radps": self.dice.uniform(-2, 2)}

    def event(self, name: str, may_be_refused: bool) -> tuple[str, Keys]:
        dice, rover = self.dice, self.dice.choice(self.rovers)
        verb = dice.choice(("set_pose", "push", "spawn", "fault", *["remove"] * may_be_refused))
        if verb == "set_pose":
            return verb, {"entity": rover, "pose": self.place(0.4)}
        if verb == "push":
            return verb, {"entity": rover, "force_n": [dice.uniform(-40, 40), 9, 0], "for_s": 0.1}
        if verb == "spawn":
            return verb, {"id": name, "box_m": [0.2, 0.3, 0.1], "mass_kg": 1, "pose": self.place(1)}
        if verb == "remove":
            return verb, {"entity": dice.choice(("marble", "marble", "nothing"))}
        device = dice.choice(self.devices)["id"]
        kind = dice.choice(("drop", "limp") if "drive" in device else ("drop", "freeze", "delay"))
        self.disturbed.add(device)
        delay = {"delay_s": 0.1} if kind == "delay" else {}
        return verb, {"device": device, "kind": kind, "for_s": dice.uniform(0.05, 0.5)} | delay

    def act(self, at_ns: int) -> Act:
        what = self.dice.choices(("command", "pause", "reset", "event"), (6, 1, 1, 2))[0]
        if what == "event":
            return Act(at_ns, *self.event(f"live{at_ns}", may_be_refused=True))
        if what != "command":
            return Act(at_ns, what, {})
        bad = {"vx_mps": math.nan} if self.dice.random() < 0.15 else {}
        return Act(at_ns, what, {"robot": self.dice.choice(self.rovers)} | self.twist() | bad)


def draw(seed: int, mode: str) -> Draw:
    dice = random.Random(seed)
    fault = dice.choice(STACK_FAULTS if mode == "stack" else FAULTS)
    step_ns = dice.choice((2, 4, 4, 5)) * 10**6
    scene, steps = (
        _Scene(dice, fault == "dead renderer"),
        dice.randint(1200, 2200) * 10**6 // step_ns,
    )
    events = [scene.event(f"scripted{n}", False) for n in range(dice.randint(0, 3))]
    origin = {"latitude_deg": 48.1, "longitude_deg": 11.5, "altitude_m": 500}
    poses = ({"xyz_m": [n % 5 * 0.6 - 1, -1.5 + n // 5 * 0.5, 0]} for n in range(len(scene.rovers)))
    marble = {"id": "marble", "sphere_m": 0.1, "mass_kg": 0.5, "pose": scene.place(0.8)}
    manifest = {
        "version": 1,
        "seed": seed,
        "model": dice.choice(_WORLDS) | {"geodetic": origin},
        "runtime": {"timestep_s": step_ns / 1e9},
        "robots": [
            {
                "id": rover,
                "namespace": rover,
                "path": str(_CONFIG / "demo/rover.urdf"),
                "pose": pose,
            }
            for rover, pose in zip(scene.rovers, poses, strict=True)
        ],
        "devices": scene.devices,
        "objects": [marble] * dice.randint(0, 1),
        "events": [{"at_s": round(dice.uniform(0, 1), 2), verb: keys} for verb, keys in events],
        "inputs": [{"at_s": 0, "device": "r0_diff_drive", "value": scene.twist()}],
    }
    # Acts are two steps apart or more, since a pause makes one and a reset drops what is waiting.
    times = sorted(dice.sample(range(3, steps - 3, 3), dice.randint(0, 12)))
    return Draw(
        manifest,
        steps * step_ns,
        dice.choice((2, 5, math.inf) if mode == "live" else (30, 100, math.inf, math.inf)),
        [scene.act(step * step_ns) for step in times],
        fault,
        dice.randint(1, steps - 1) * step_ns,
        dice.randint(1000, 12_000),
        dice.random() < 0.3,
        scene.disturbed,
    )
