"""Version 1 digests cover a whole output, as a MessagePack map of the fields that it then had."""

from typing import Any

from ...core.data import samples
from ...core.data.contracts import DeviceOutput
from ...core.plan import SimulationPlan
from ...core.trace_records import Picker

_INERTIAL = "angular_velocity_radps linear_acceleration_mps2"
_FIELDS: dict[type, str] = {
    DeviceOutput: "device schema sample nominal_time_ns acquisition_time_ns delivery_time_ns",
    samples.ImuSample: _INERTIAL,
    samples.AhrsSample: f"orientation_wxyz {_INERTIAL}",
    samples.PlanarLidarSample: "angle_min_rad angle_max_rad angle_increment_rad time_increment_s "
    "scan_time_s range_min_m range_max_m ranges_f32",
    samples.OdometrySample: "position_m orientation_wxyz linear_velocity_mps "
    "angular_velocity_radps",
    samples.JointStateSample: "names positions velocities efforts",
    samples.TwistCommand: "vx_mps vy_mps wz_radps",
    samples.TwistLimited: "requested applied reason",
    samples.JointDriveStatus: "joint state requested target reason",
}


def _as_then(value: Any) -> Any:
    """Give a value as a map of the fields that it had in version 1."""
    if type(value) not in _FIELDS:
        return value
    return {name: _as_then(getattr(value, name)) for name in _FIELDS[type(value)].split()}


def pickers(plan: SimulationPlan) -> dict[str, Picker]:
    """Give, by schema, a function that extracts what a version 1 digest covers of an output."""
    return {
        contract.schema: _as_then for device in plan.devices for contract in device.kind.outputs
    }
