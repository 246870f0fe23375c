"""Plans many runs of one manifest, over seeds and a grid of values."""

import hashlib
import itertools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs
from ruamel.yaml import YAML

from ..core.data.contracts import encode
from ..core.data.time import duration_to_ns
from ..errors import BadInputError
from ..files.yaml_document import Document
from ..manifest.build.read_files import device_files, object_files, read_model
from ..manifest.includes import read_manifest
from ..manifest.loader import build_plan, revision_of, with_overrides
from ..manifest.parse.manifest import parse_manifest
from ..manifest.parse.schema import Manifest
from ..messages.config import read_ros_config
from ..messages.wiring import Wiring
from ..stack.mission.requests import make_requests
from .job import Job, SweepOptions, Variant

MAX_RUNS = 1_000_000
MAX_GRID_POINTS = 10_000


class Value(NamedTuple):
    """Holds one value of `--grid`, both parsed and as text for the launch command."""

    parsed: Any
    text: str


class SweepPlan(NamedTuple):
    """Holds the jobs of a sweep, and what is needed to decide whether it can be resumed.

    `fingerprint` covers everything visible that decides the results. `runs_users_code` is set if
    more may decide them: a stack, a controller or a plugin may read anything.
    """

    jobs: list[Job]
    fingerprint: str
    runs_users_code: bool


def parse_grid(settings: Sequence[str]) -> dict[str, list[Value]]:
    """Parse the settings of `--grid`. Each is `KEY=V1,V2,...`, with the values in YAML."""
    grid = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        listed = f"[{text}]"
        values = Document.parse(listed, f"--grid {setting}").data
        if not key or not values:
            raise BadInputError(f'--grid is KEY=V1,V2,..., not "{setting}"')
        if key in grid or key == "seed":
            raise BadInputError(f"--grid {key} is given twice (seeds come from --seeds)")
        nodes = YAML(typ="safe", pure=True).compose(listed).value
        texts = [listed[node.start_mark.index : node.end_mark.index] for node in nodes]
        grid[key] = [
            Value(value, value if isinstance(value, str) else typed)
            for value, typed in zip(values, texts, strict=True)
        ]
    return grid


def _is_launch_only(key: str, setup: SweepOptions) -> bool:
    """Tell whether a grid key is a placeholder of the launch command, and not a manifest key."""
    is_mentioned = bool(setup.launch and setup.launch.mentions(key))
    return is_mentioned and re.split(r"[.\[]", key)[0] not in Manifest.__struct_fields__


def plan_sweep(
    path: Path,
    duration_s: float,
    seeds: int,
    grid: dict[str, list[Value]],
    setup: SweepOptions,
    warn: Callable[[str], None],
) -> SweepPlan:
    """Make the jobs, and check them before any runs."""
    duration_ns = duration_to_ns(duration_s, "--duration")
    points = math.prod(map(len, grid.values()))
    if seeds < 1 or points > MAX_GRID_POINTS or seeds * points > MAX_RUNS:
        raise BadInputError(
            f"a sweep has 1 to {MAX_RUNS} runs, on at most {MAX_GRID_POINTS} grid points"
        )
    if setup.launch:
        setup.launch.check_filled_by(grid)
    original = read_manifest(path)
    revision = revision_of(path.parent)
    variants = []
    models = {}
    warnings: dict[str, None] = {}  # An ordered set.
    controller = setup.controller
    controller_code = controller and controller.file and controller.file.code
    code = (
        controller and (controller.name, controller_code, controller.imports),
        [file.code for file in setup.plugins],
    )
    stack = (
        setup.launch and (setup.launch.words, setup.launch.settles),
        setup.ros_config and setup.ros_config.data,
    )
    fingerprint = hashlib.sha256(
        encode((duration_ns, grid, code, stack, setup.until_met, setup.keeps_traces))
    )
    runs_users_code = bool(setup.launch or setup.controller)
    for combination in itertools.product(*grid.values()):
        chosen = dict(zip(grid, combination, strict=True))
        values = {
            name: value.text if _is_launch_only(name, setup) else value.parsed
            for name, value in chosen.items()
        }
        changes = {k: v for k, v in values.items() if not _is_launch_only(k, setup)}
        document = with_overrides(original, changes)
        manifest = parse_manifest(document)
        files = [(robot.id, robot.path, robot.xacro_args) for robot in manifest.robots]
        texts = [
            *device_files(manifest).values(),
            *(entry.path for entry in object_files(manifest)),
        ]
        # Grid points that name the same files share one model.
        key = encode((manifest.model, files, manifest.package_paths, texts))
        if key not in models:
            models[key] = read_model(document, manifest, path.parent)
            fingerprint.update(encode(models[key]))
        plan = build_plan(document, models[key], revision)
        plan.check_duration(duration_s)
        if not setup.launch:
            plan.check_needs_no_stack()
        elif setup.launch.runs_here:
            make_requests(plan)
        if setup.until_met:
            plan.check_has_goals()
        warnings |= dict.fromkeys(plan.warnings)
        if setup.launch or setup.ros_config:
            wiring = Wiring(plan, setup.ros_config or read_ros_config(None))
            warnings |= dict.fromkeys(wiring.warnings)
        fingerprint.update(encode(structs.replace(plan.provenance, revision=None)))
        # The document still has the ranges of the random draws.
        fingerprint.update(repr(document.data).encode(errors="replace"))
        kinds = [
            *(device.kind for device in plan.devices),
            *(expectation.kind for expectation in plan.expectations),
        ]
        runs_users_code |= any(not kind.__module__.startswith("fibril_sim_py.") for kind in kinds)
        typed = {name: value.text for name, value in chosen.items()}
        variants.append(Variant(values, document, models[key], revision, typed))
    for warning in warnings:
        warn(warning)
    pairs = itertools.product(range(plan.seed, plan.seed + seeds), variants)
    jobs = [
        Job(run, seed, variant, duration_ns, setup) for run, (seed, variant) in enumerate(pairs)
    ]
    return SweepPlan(jobs, fingerprint.hexdigest(), runs_users_code)
