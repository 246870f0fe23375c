"""Finds the code of each earlier behaviour revision. Add to these tables; never take from them."""

from ..core.plugin.device import Device
from ..errors import BadInputError
from ..manifest.build.recorded import RecordedBuild
from .v1 import bases, joint_drive, step

_STEPS = {1: RecordedBuild(step.STEP, step.Composition)}
_DEVICES: dict[tuple[str, int], type[Device]] = {
    ("fibril_sim/ackermann_drive", 1): bases.AckermannDrive,
    ("fibril_sim/diff_drive", 1): bases.DiffDrive,
    ("fibril_sim/joint_drive", 1): joint_drive.JointDrive,
    ("fibril_sim/mecanum_drive", 1): bases.MecanumDrive,
    ("fibril_sim/omni_drive", 1): bases.OmniDrive,
    ("fibril_sim/swerve_drive", 1): bases.SwerveDrive,
}
_UNKNOWN = "which this version does not have; upgrade fibril_sim_py"


def earlier_step(revision: int, where: object) -> RecordedBuild:
    """Give what builds a plan at an earlier revision of the step. `where` names the trace."""
    if revision not in _STEPS:
        raise BadInputError(
            f"{where} was recorded with revision {revision} of the step, {_UNKNOWN}"
        )
    return _STEPS[revision]


def earlier_device(type_name: str, revision: int) -> type[Device]:
    """Give the class that implements an earlier revision of a type of device."""
    if (type_name, revision) not in _DEVICES:
        raise BadInputError(f"{type_name} was recorded at revision {revision}, {_UNKNOWN}", "type")
    return _DEVICES[type_name, revision]
