"""Converts a URDF that an SDF file includes into SDF, with what its `<gazebo>` tags add."""

import xml.etree.ElementTree as ET

from .nodes import NEWEST, Node

_VALUES = {
    "mass": {"value": "mass"},
    "inertia": {key: f"inertia/{key}" for key in ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")},
    "geometry/box": {"size": "geometry/box/size"},
    "geometry/sphere": {"radius": "geometry/sphere/radius"},
    "geometry/cylinder": {key: f"geometry/cylinder/{key}" for key in ("radius", "length")},
    "geometry/capsule": {key: f"geometry/capsule/{key}" for key in ("radius", "length")},
    "geometry/mesh": {"filename": "geometry/mesh/uri", "scale": "geometry/mesh/scale"},
    "material/color": {"rgba": "material/diffuse"},
    "parent": {"link": "parent"},
    "child": {"link": "child"},
    "axis": {"xyz": "axis/xyz"},
    "limit": {key: f"axis/limit/{key}" for key in ("lower", "upper", "effort", "velocity")},
    "dynamics": {key: f"axis/dynamics/{key}" for key in ("damping", "friction")},
}
_SETTINGS = {
    "springStiffness": "axis/dynamics/spring_stiffness",
    "springReference": "axis/dynamics/spring_reference",
    "selfCollide": "self_collide",
}
_SURFACES = {
    "mu1": "friction/ode/mu",
    "mu2": "friction/ode/mu2",
    "fdir1": "friction/ode/fdir1",
    "kp": "contact/ode/kp",
    "kd": "contact/ode/kd",
    "maxVel": "contact/ode/max_vel",
    "minDepth": "contact/ode/min_depth",
}
# Links are never merged here, and every joint reports its forces.
NO_CHANGE = ("preserveFixedJoint", "disableFixedJointLumping", "provideFeedback")


def as_sdf(robot: Node) -> Node:
    root = ET.Element("sdf")
    model = ET.SubElement(root, "model", name=robot.name)
    named: dict[str, ET.Element] = {}
    for link in robot.children("link"):
        named[link.name] = own = ET.SubElement(model, "link", name=link.name)
        for part in (*link.children("collision"), *link.children("visual")):
            own.append(_converted(part))
        own.append(_converted(link.part("inertial"), mass="0"))
    for joint in robot.children("joint"):
        own = _converted(joint, **{"axis/xyz": "1 0 0"})
        own.set("type", joint.attribute("type"))
        parent = own.findtext("parent", "")
        child = own.findtext("child", "")
        pose = _find_or_add(own, "pose")
        pose.set("relative_to", "" if parent == "world" else parent)
        if child in named:  # A joint may have a link's name, so this goes the other way round.
            named[child].append(pose)
            own.remove(pose)
        if own.get("type") == "floating":  # In SDF, a link with no joint is free.
            continue
        for mimic in joint.children("mimic"):
            _find_or_add(own, "axis/mimic").set("joint", mimic.attribute("joint"))
            for key in ("multiplier", "offset"):
                _find_or_add(own, f"axis/mimic/{key}").text = mimic.attribute(key)
        model.append(own)
        named.setdefault(joint.name, own)
    for extension in robot.children("gazebo"):
        owner = named.get(extension.attribute("reference"), model)
        for setting in extension.children():
            _extend(owner, setting)
    return Node(root, robot.file._replace(version=NEWEST))


def _extend(owner: ET.Element, setting: Node) -> None:
    """Put a tag of `<gazebo>` where SDF has it. One that SDF lacks is kept, to be named later."""
    if setting.tag == "turnGravityOff":
        _find_or_add(owner, "gravity").text = str(not setting.flag(".")).lower()
    elif setting.tag in _SETTINGS:
        _find_or_add(owner, _SETTINGS[setting.tag]).text = setting.text(".")
    elif setting.tag in _SURFACES:
        for collision in owner.findall("collision"):
            _find_or_add(collision, f"surface/{_SURFACES[setting.tag]}").text = setting.text(".")
    elif setting.tag in ("collision", "visual"):
        for part in owner.findall(setting.tag):
            part.extend(setting.element)
    elif setting.tag not in NO_CHANGE:
        owner.append(setting.element)


def _converted(node: Node, **defaults: str) -> ET.Element:
    """Convert a URDF element to SDF, where child elements hold what its attributes did."""
    element = ET.Element(node.tag, name=node.name)
    element.append(_pose(node.part("origin")))
    values = dict(defaults)
    for path, keys in _VALUES.items():
        given = node.part(path).element.attrib
        values |= {place: given[key] for key, place in keys.items() if key in given}
    for path, text in values.items():
        _find_or_add(element, path).text = text
    return element


def _pose(origin: Node) -> ET.Element:
    pose = ET.Element("pose")
    rpy = origin.attribute("rpy")
    if quaternion := origin.attribute("quat_xyzw"):
        if rpy:
            raise origin.error("an <origin> has rpy or quat_xyzw, not both")
        pose.set("rotation_format", "quat_xyzw")
    pose.text = f"{origin.attribute('xyz') or '0 0 0'} {quaternion or rpy or '0 0 0'}"
    return pose


def _find_or_add(element: ET.Element, path: str) -> ET.Element:
    for tag in path.split("/"):
        child = element.find(tag)
        element = ET.SubElement(element, tag) if child is None else child
    return element
