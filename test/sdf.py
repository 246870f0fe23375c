"""Small pieces of SDF."""


def tag(kind, /, *inside, **attributes):
    keys = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<{kind}{keys}>{''.join(map(str, inside))}</{kind}>"


def tags(**values):
    """A dictionary gives nested tags."""
    return "".join(
        tag(name, tags(**value) if isinstance(value, dict) else value)
        for name, value in values.items()
    )


def box(size="1 1 1"):
    return tags(box={"size": size})


def link(link_name, geometry=None, *inside, pose="0 0 0 0 0 0", mass_kg=None, surface=""):
    shape = tag("geometry", geometry or box())
    shapes = tag("collision", shape, surface, name="c") + tag("visual", shape, name="v")
    mass = tag("inertial", tags(mass=mass_kg), auto="true") if mass_kg else ""
    return tag("link", tags(pose=pose), mass, shapes, *inside, name=link_name)


def joint(joint_name, kind, parent, child, *inside, axis="0 0 1"):
    ends = tags(parent=parent, child=child)
    has_axis = any(part.startswith("<axis>") for part in inside)
    return tag(
        "joint",
        ends,
        "" if has_axis else tags(axis={"xyz": axis}),
        *inside,
        name=joint_name,
        type=kind,
    )


def model(model_name, *inside, static=False, pose="0 0 0 0 0 0"):
    return tag("model", tags(static=str(static).lower(), pose=pose), *inside, name=model_name)


def include(uri, *inside):
    return tag("include", tags(uri=uri), *inside)


def write_sdf(path, *inside, version="1.10"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(tag("sdf", *inside, version=version))
    return path


def write_world(path, *inside, ground=True, **keys):
    floor = include("model://ground_plane") if ground else ""
    return write_sdf(path, tag("world", floor, *inside, name="w"), **keys)
