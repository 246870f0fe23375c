"""Each element of SDF either changes what is imported, or is named in the report."""

import random
import xml.etree.ElementTree as ET

import numpy as np
from msgspec.structs import replace
from PIL import Image
from sdf import tags

from fibril_sim_py import BadInputError
from fibril_sim_py.migrate.importer import import_project
from fibril_sim_py.migrate.sources import Sources
from fibril_sim_py.migrate.texts import losses
from fibril_sim_py.model.load_robot import load_robot
from fibril_sim_py.model.load_world import load_world
from fibril_sim_py.model.resources.assets import Assets
from fibril_sim_py.model.resources.resolver import Resolver

from support import ROOT, sized

LISTED = (ROOT / "test/fixtures/gazebo/sdf_elements.tsv").read_text().splitlines()
ELEMENTS = {path: rest for path, *rest in (line.split("\t") for line in LISTED)}
# These change nothing in Gazebo's physics or in its sensors' values.
IDLE = (
    "always_on",
    "visualize",
    "enable_metrics",
    "range/resolution",
    "provide_feedback",
    "plane/size",
    "real_time_update_rate",
)
WORDS = {
    "format": ("R8G8B8", "L8"),
    "measure_direction": ("child_to_parent", "parent_to_child"),
    "localization": ("ENU", "NED"),
    "surface_model": ("EARTH_WGS84", "MOON_SCS"),
    "world_frame_orientation": ("ENU", "NWU"),
    "collision": ("c", "other"),
}
FAN = {"samples": 5, "min_angle": -1, "max_angle": 1}
RAYS = {"scan": {"horizontal": FAN, "vertical": FAN}, "range": {"min": 0.1, "max": 9}}
SENSORS = {"lidar": "gpu_lidar", "camera": "rgbd_camera", "transceiver": "wireless_receiver"}
# An element gets these children, without which its others would mean nothing.
CONTEXT = {
    "lidar": RAYS,
    "ray": RAYS,
    "geometry/mesh": {"uri": "cube.obj"},
    "geometry/heightmap": {"uri": "hill.png"},
    "geometry/image": {"uri": "hill.png"},
    "submesh": {"name": "part"},
    "noise": {"dynamic_bias_stddev": 0.1, "dynamic_bias_correlation_time": 9},
    "bounce": {"restitution_coefficient": 0.5},
    "torsional": {"surface_radius": 0.1},
    "friction/ode": {"mu2": 0.1},
    "spherical_coordinates": {"latitude_deg": 1},
}
BOX = tags(geometry={"box": {"size": "1 1 1"}})
WORLD = f"""<world name="w"><model name="m">
  <link name="l"><collision name="c">{BOX}</collision><collision name="other">{BOX}</collision>
    <visual name="v">{BOX}</visual><sensor name="s" type="navsat"/></link>
  <link name="arm"><sensor name="compass" type="magnetometer"/></link>
  <link name="hand"><pose>5 0 0 0 0 0</pose><collision name="c">{BOX}</collision></link>
  <joint name="j" type="universal"><parent>l</parent><child>arm</child>
    <axis><xyz>1 0 0</xyz></axis><axis2><xyz>0 1 0</xyz></axis2></joint>
  <joint name="k" type="revolute"><parent>arm</parent><child>hand</child></joint></model>
  <model name="pane"><static>true</static><link name="l">
    <visual name="v">{BOX}<visibility_flags>2</visibility_flags></visual></link></model>
</world>"""


def two_values(path):
    kind, default = ELEMENTS[path]
    if kind == "bool":
        return "true", "false"
    if kind == "string":
        return WORDS.get(path.rpartition("/")[2], ("one", "two"))
    if "int" in kind:
        return "2", "4"
    count = len(default.split())
    return " ".join(["0.25"] * count), " ".join(["0.5", *["0.25"] * (count - 1)])


def world_with(path, value):
    """Gives a world that has the element, and what the element needs around it."""
    world = parent = ET.fromstring(WORLD)
    names = path.split("/")[1:]
    for name, below in zip(names, [*names[1:], ""]):
        element = parent.find(name)
        if element is None:
            inside = CONTEXT.get(f"{parent.tag}/{name}") or CONTEXT.get(name, {})
            parent.append(element := ET.fromstring(tags(**{name: inside})))
        if name == "sensor":
            element.set(
                "type", SENSORS.get(below, below) if "/".join(names).count("/") > 3 else "imu"
            )
        elif name == "noise":
            element.set("type", "gaussian")
        elif name == "mimic":
            element.set("joint", "k")
        elif name == "geometry" and below != "box":
            element.clear()
        parent = element
    parent.text = value
    if names[-1] == "density":
        world.find("model/link").insert(0, ET.Element("inertial", auto="true"))
    if {"heightmap", "plane"} & set(names):
        ET.SubElement(world.find("model"), "static").text = "true"
    return f'<sdf version="1.11">{ET.tostring(world, encoding="unicode")}</sdf>'


def outcome(folder, text):
    """Gives all that would be simulated, and all that the user is told."""
    (path := folder / "w.sdf").write_text(text)
    try:
        found = import_project(Sources(world=path), folder)
    except BadInputError as error:
        return str(error), ""
    head, _, rest = found.files["simulation.yaml"].partition("imported:")
    files = found.files | {"simulation.yaml": head + rest.partition("devices:")[2]}
    world = load_world(path, Resolver(), Assets(), {}, ("m",))
    robot = load_robot(path, Resolver(), Assets(), {}, model="m")
    remarks = (finding.message for finding in robot.findings)
    told = " ".join((*remarks, *found.warnings, *found.minor, *losses(found.entries)))
    return (files, world.mjcf, world.geodetic, replace(robot, findings=(), tags_hash="")), told


def test_no_element_is_dropped_in_silence(tmp_path):
    corners = [f"v {x} {y} {z}" for x, y, z in ((0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1))]
    (tmp_path / "cube.obj").write_text(
        "\n".join(["o part", *corners, "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"])
    )
    Image.fromarray(np.arange(9, dtype="u1").reshape(3, 3)).save(tmp_path / "hill.png")
    paths = [path for path in ELEMENTS if not path.endswith(IDLE)]
    silent = []
    for path in random.Random(0).sample(paths, sized(20, len(paths))):
        (a, told_a), (b, told_b) = (
            outcome(tmp_path, world_with(path, v)) for v in two_values(path)
        )
        own = [name for name in path.split("/") if f"<{name}" not in WORLD]
        names = [f"<{name}>" for name in (*own, path.rpartition("/")[2])]
        is_named = any(name in told_a + told_b for name in (*names, 'lost: sensor "s"'))
        if a == b and not is_named:
            silent.append(f"{path}: {a if isinstance(a, str) else ''}")
    assert not silent, "\n".join(silent)
