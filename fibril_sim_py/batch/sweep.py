"""Many runs of one manifest, over seeds and a grid of values."""

import hashlib
import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from ..core.contracts import encode
from ..core.errors import BadInputError
from ..core.time import duration_to_ns
from ..manifest.document import Document
from ..manifest.loader import build_plan, read_manifest, revision_of, with_overrides
from ..manifest.local_plugins import PluginFile
from ..manifest.parsing import parse_manifest
from ..manifest.sources import device_files, object_files, read_model
from .controllers import ControllerSource
from .sweep_job import Job, Variant

MOST_RUNS, MOST_GRID_POINTS = 1_000_000, 10_000


def parse_grid(settings: Sequence[str]) -> dict[str, list[Any]]:
    """Each setting is `KEY=V1,V2,...`, with the values in YAML."""
    grid = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        values = Document.parse(f"[{text}]", f"--grid {setting}").data
        if not key or not values:
            raise BadInputError(f'--grid is KEY=V1,V2,..., not "{setting}"')
        if key in grid or key == "seed":
            raise BadInputError(f"--grid {key} is given twice (seeds come from --seeds)")
        grid[key] = values
    return grid


def plan_sweep(
    path: Path,
    duration_s: float,
    seeds: int,
    grid: dict[str, list[Any]],
    controller: ControllerSource | None,
    plugins: tuple[PluginFile, ...],
    warn: Callable[[str], None],
) -> tuple[list[Job], str]:
    """The jobs, checked before any runs, and a fingerprint of all that decides their results."""
    duration_ns, points = (
        duration_to_ns(duration_s, "--duration"),
        math.prod(map(len, grid.values())),
    )
    if seeds < 1 or points > MOST_GRID_POINTS or seeds * points > MOST_RUNS:
        raise BadInputError(
            f"a sweep has 1 to {MOST_RUNS} runs, on at most {MOST_GRID_POINTS} grid points"
        )
    original, revision = read_manifest(path), revision_of(path.parent)
    variants, models, warnings = [], {}, dict[str, None]()
    fingerprint = hashlib.sha256(
        encode((duration_ns, controller and controller[1:], grid, *(file.text for file in plugins)))
    )
    for combination in itertools.product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        document = with_overrides(original, values)
        manifest = parse_manifest(document)
        files = [(robot.id, robot.path, robot.xacro_args) for robot in manifest.robots]
        texts = [
            *device_files(manifest).values(),
            *(entry.path for entry in object_files(manifest)),
        ]
        if (key := encode((manifest.model, files, manifest.package_paths, texts))) not in models:
            models[key] = read_model(document, manifest, path.parent)
        plan = build_plan(document, models[key], revision)
        plan.check_duration(duration_s)
        warnings |= dict.fromkeys(plan.warnings)
        fingerprint.update(encode(structs.replace(plan.provenance, revision=None)))
        fingerprint.update(encode(plan.source.device_files))
        variants.append(Variant(values, document, models[key], revision))
    for warning in warnings:
        warn(warning)
    pairs = itertools.product(range(plan.seed, plan.seed + seeds), variants)
    jobs = [
        Job(run, seed, variant, duration_ns, controller, plugins)
        for run, (seed, variant) in enumerate(pairs)
    ]
    return jobs, fingerprint.hexdigest()
