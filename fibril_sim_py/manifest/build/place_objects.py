"""Puts a manifest's objects into the model, and scatters those that have a region."""

from collections.abc import Callable

from msgspec import structs

from ...core.data.config import Pose
from ...core.data.events import ObjectSpec
from ...core.math.rng import stream
from ...core.math.rotations import Transform
from ...errors import BadInputError
from ...files.yaml_document import Document
from ...model.compiler import Compiler
from ...model.compose.composition import Composition
from ...model.compose.objects import Placed
from ...model.compose.scatter import PlacementRequest, Scatterer
from ..parse.objects import place_of
from ..parse.scenario_schema import ObjectEntry, ShapeKeys
from ..parse.schema import Manifest


def add_objects(
    document: Document,
    manifest: Manifest,
    composition: Composition,
    compiler: Compiler,
    spec_of: Callable[[ShapeKeys], ObjectSpec],
) -> tuple[ObjectEntry, ...]:
    """Add the objects to the model, and give their entries with a pose in place of each region."""
    things = {}
    entries = {entry.id: entry for entry in manifest.objects}
    for entry in manifest.objects:
        if entry.group and composition.spec.body(entry.group):
            message = f'the world has a body called "{entry.group}" too'
            raise document.error(place_of(document, entry), message)
        key_path = place_of(document, entry) if entry.path else ("objects",)
        with document.at(*key_path):
            things[entry.id] = spec_of(entry)

    def add(chosen: list[ObjectEntry]) -> None:
        with document.at("objects"):
            composition.add_objects(
                [
                    Placed(e.id, things[e.id], (e.pose or Pose()).transform(), e.group)
                    for e in chosen
                ]
            )

    if placed := [entry for entry in manifest.objects if not entry.region]:
        add(placed)
    if scattered := [entry for entry in manifest.objects if entry.region]:
        scatterer = Scatterer(
            composition.spec, compiler, composition.start(manifest.model.keyframe)
        )
        for number, entry in enumerate(scattered):
            random = stream(manifest.seed, 0, entry.id, "scatter")
            pose = scatterer.place(_placement_request(entry, things[entry.id]), random)
            if not pose:
                with document.at(*place_of(document, entry)):
                    raise _no_room_error(entry, number, len(scattered))
            entries[entry.id] = _with_pose(entry, pose)
        add([entries[entry.id] for entry in scattered])
    return tuple(entries.values())


def _placement_request(entry: ObjectEntry, thing: ObjectSpec) -> PlacementRequest:
    """Describe an object to the scatterer. Its pose may fix its rotation and its height."""
    assert entry.region
    pose = entry.pose or Pose()
    is_rotated = structs.replace(pose, xyz_m=Pose().xyz_m) != Pose()
    quat_wxyz = pose.transform().quat_wxyz if is_rotated else None
    return PlacementRequest(
        thing, entry.region, entry.keep_out, entry.clearance_m, quat_wxyz, pose.xyz_m[2] or None
    )


def _with_pose(entry: ObjectEntry, pose: Transform) -> ObjectEntry:
    """Give an entry with the pose that was found for it, in place of its region."""
    found = Pose(xyz_m=pose.xyz_m, quat_wxyz=pose.quat_wxyz)
    return structs.replace(entry, pose=found, region=None, keep_out=(), clearance_m=0.0)


def _no_room_error(entry: ObjectEntry, placed: int, wanted: int) -> BadInputError:
    return BadInputError(
        f'there is no room for "{entry.id}" that is {entry.clearance_m:g} m clear of walls, robots '
        f"and other objects; {placed} of {wanted} were placed. Widen the region, or lower count or "
        "clearance_m"
    )
