"""Finds differences between the recording machine and this one that can change a run's bits."""

from ..core.plan import SimulationPlan
from ..manifest.plugins import is_ours
from .reader import Trace
from .restore import device_revision

# Our own code is the same on all CPUs but for the C library's maths, which has these variants.
_FEATURES_OF_THE_C_LIBRARY = {"avx2", "fma"}
FIRST_RELEASE_AND_BLAS = (
    "0.1.0 recorded this, and its bits depend on the OpenBLAS kernel of the CPU; try the replay "
    "with OPENBLAS_CORETYPE set to the recording machine's, such as Haswell or SkylakeX"
)


def caveats(trace: Trace, plan: SimulationPlan) -> list[str]:
    """Give a warning for each difference in versions, platform, CPU or plugins that matters."""
    then = trace.provenance
    now = plan.provenance
    plugins = {d.type_name: d.kind for d in plan.devices if not is_ours(d.type_name)}
    pairs: list[tuple[str, object, object]] = [
        ("MuJoCo", then.mujoco_version, now.mujoco_version),
        ("platform", then.platform, now.platform),
    ]
    # NumPy may change a random stream with a new feature release, and not with a patch.
    if _feature_release(then.numpy_version) != _feature_release(now.numpy_version):
        pairs.append(("NumPy", then.numpy_version, now.numpy_version))
    if then.libc_version:
        pairs.append(("the C library", then.libc_version, now.libc_version))
    if then.cpu_features and now.cpu_features:
        changed = set(then.cpu_features.split()) ^ set(now.cpu_features.split())
        if plugins or changed & _FEATURES_OF_THE_C_LIBRARY:  # A plugin may use any of NumPy.
            pairs.append(("the CPU features", then.cpu_features, now.cpu_features))
    for name, kind in plugins.items():
        pairs.append((f"{name} at revision", device_revision(trace, name), kind.behaviour_revision))
    return [
        f"recorded with {what} {old}, replayed with {new}; the run may differ"
        for what, old, new in pairs
        if old != new
    ]


def _feature_release(version: str | None) -> list[str]:
    return (version or "").split(".")[:2]
