"""Many runs of one manifest, over seeds and a grid of values."""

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
from ..manifest.loader import build_plan, read_manifest, revision_of, with_overrides
from ..manifest.parse.manifest import parse_manifest
from ..manifest.parse.schema import Manifest
from ..messages.config import read_ros_config
from ..messages.wiring import Wiring
from .job import Job, SweepOptions, Variant

MAX_RUNS, MAX_GRID_POINTS = 1_000_000, 10_000


class Value(NamedTuple):
    parsed: Any
    text: str


class SweepPlan(NamedTuple):
    """`fingerprint` covers all that decides the results, as far as that can be seen.

    It `runs_users_code` if there is more: a stack, a controller or a plugin may read anything.
    """

    jobs: list[Job]
    fingerprint: str
    runs_users_code: bool


def parse_grid(settings: Sequence[str]) -> dict[str, list[Value]]:
    """Each setting is `KEY=V1,V2,...`, with the values in YAML."""
    grid = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        values = Document.parse(listed := f"[{text}]", f"--grid {setting}").data
        if not key or not values:
            raise BadInputError(f'--grid is KEY=V1,V2,..., not "{setting}"')
        if key in grid or key == "seed":
            raise BadInputError(f"--grid {key} is given twice (seeds come from --seeds)")
        nodes = YAML(typ="safe", pure=True).compose(listed).value
        texts = [listed[node.start_mark.index : node.end_mark.index] for node in nodes]
        grid[key] = [
            Value(v, v if isinstance(v, str) else t) for v, t in zip(values, texts, strict=True)
        ]
    return grid


def _is_the_commands_alone(key: str, setup: SweepOptions) -> bool:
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
    duration_ns, points = (
        duration_to_ns(duration_s, "--duration"),
        math.prod(map(len, grid.values())),
    )
    if seeds < 1 or points > MAX_GRID_POINTS or seeds * points > MAX_RUNS:
        raise BadInputError(
            f"a sweep has 1 to {MAX_RUNS} runs, on at most {MAX_GRID_POINTS} grid points"
        )
    if setup.launch:
        setup.launch.check_filled_by(grid)
    original, revision = read_manifest(path), revision_of(path.parent)
    variants, models, warnings = [], {}, dict[str, None]()
    controller = setup.controller
    controller_code = controller and controller.file and controller.file.code
    code = (
        controller and (controller.name, controller_code, controller.imports),
        [file.code for file in setup.plugins],
    )
    stack = setup.launch and setup.launch.words, setup.ros_config and setup.ros_config.data
    fingerprint = hashlib.sha256(encode((duration_ns, grid, code, stack, setup.until_met)))
    runs_users_code = bool(setup.launch or setup.controller)
    for combination in itertools.product(*grid.values()):
        chosen = dict(zip(grid, combination, strict=True))
        values = {
            k: v.text if _is_the_commands_alone(k, setup) else v.parsed for k, v in chosen.items()
        }
        changes = {k: v for k, v in values.items() if not _is_the_commands_alone(k, setup)}
        document = with_overrides(original, changes)
        manifest = parse_manifest(document)
        files = [(robot.id, robot.path, robot.xacro_args) for robot in manifest.robots]
        texts = [
            *device_files(manifest).values(),
            *(entry.path for entry in object_files(manifest)),
        ]
        if (key := encode((manifest.model, files, manifest.package_paths, texts))) not in models:
            models[key] = read_model(document, manifest, path.parent)
            fingerprint.update(encode(models[key]))
        plan = build_plan(document, models[key], revision)
        plan.check_duration(duration_s)
        if setup.until_met:
            plan.check_has_goals()
        warnings |= dict.fromkeys(plan.warnings)
        if setup.launch or setup.ros_config:
            warnings |= dict.fromkeys(
                Wiring(plan, setup.ros_config or read_ros_config(None)).warnings
            )
        fingerprint.update(encode(structs.replace(plan.provenance, revision=None)))
        fingerprint.update(repr(document.data).encode(errors="replace"))  # With its ranges to draw.
        kinds = [*(d.kind for d in plan.devices), *(e.kind for e in plan.expectations)]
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
