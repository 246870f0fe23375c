"""Meshes keep their colours and textures, as a camera sees them."""

import io

import numpy as np
import pytest
import trimesh
from PIL import Image

from fibril_sim_py import load_plan

from support import camera, cli, inspect_json, run

RED, GREEN, BLUE, YELLOW = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0)
# It faces a camera at the origin: lower left, lower right, upper right and upper left.
CORNERS, UV = [(1, 1, -1), (1, -1, -1), (1, -1, 1), (1, 1, 1)], [(0, 0), (1, 0), (1, 1), (0, 1)]
DAE = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<library_images><image id="i"><init_from>{image}</init_from></image></library_images>
<library_effects><effect id="pictured"><profile_COMMON>
  <newparam sid="s"><surface type="2D"><init_from>i</init_from></surface></newparam>
  <newparam sid="t"><sampler2D><source>s</source></sampler2D></newparam>
  <technique sid="c"><lambert><diffuse><texture texture="t" texcoord="UV"/></diffuse></lambert>
  </technique></profile_COMMON></effect>
  <effect id="blue"><profile_COMMON><technique sid="c"><phong><diffuse><color>0 0 1 1</color>
  </diffuse></phong></technique></profile_COMMON></effect></library_effects>
<library_materials><material id="Material #1"><instance_effect url="#pictured"/></material>
  <material id="blue_m"><instance_effect url="#blue"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>
  <source id="p"><float_array id="pa" count="12">1 1 -1 1 -1 -1 1 -1 1 1 1 1</float_array>
    <technique_common><accessor source="#pa" count="4" stride="3"><param name="X" type="float"/>
    <param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
  <source id="u"><float_array id="ua" count="8">0 0 1 0 1 1 0 1</float_array>
    <technique_common><accessor source="#ua" count="4" stride="2"><param name="S" type="float"/>
    <param name="T" type="float"/></accessor></technique_common></source>
  <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
  <triangles count="1" material="a"><input semantic="VERTEX" source="#v" offset="0"/>
    <input semantic="TEXCOORD" source="#u" offset="0"/><p>0 1 2</p></triangles>
  <triangles count="1" material="b"><input semantic="VERTEX" source="#v" offset="0"/>
    <input semantic="TEXCOORD" source="#u" offset="0"/><p>0 2 3</p></triangles>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="w"><node id="n">{transform}<instance_geometry url="#g">
  <bind_material><technique_common><instance_material symbol="a" target="#{a}"/>
  <instance_material symbol="b" target="#{b}"/></technique_common></bind_material>
</instance_geometry></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#w"/></scene></COLLADA>"""


def picture(kind="PNG"):
    quarters = np.uint8([[RED, GREEN], [BLUE, YELLOW]]) * 255
    Image.fromarray(quarters).resize((64, 32), 0).save(file := io.BytesIO(), kind)
    return file.getvalue()


def dae(folder, image="skin.png", a="Material #1", b="Material #1", transform=""):
    (folder / "m.dae").write_text(DAE.format(image=image, a=a, b=b, transform=transform))
    return "m.dae"


def obj(folder):
    lines = ["mtllib m.mtl", *("v {} {} {}".format(*v) for v in CORNERS)]
    lines += [*("vt {} {}".format(*uv) for uv in UV), "usemtl skin", "f 1/1 2/2 3/3 4/4"]
    (folder / "m.obj").write_text("\n".join(lines))
    (folder / "m.mtl").write_text("newmtl skin\nmap_Kd -s 1 1 1 -bm 0.5 skin.png\n")
    return "m.obj"


def gltf(folder, suffix):
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.open(folder / "skin.png"))
    visual = trimesh.visual.TextureVisuals(uv=UV, material=material)
    trimesh.Trimesh(CORNERS, [(0, 1, 2), (0, 2, 3)], visual=visual).export(folder / f"m.{suffix}")
    return f"m.{suffix}"


def jpeg_in_gazebo_s_folder(folder):
    (folder.parent / "materials/textures").mkdir(parents=True)
    (folder.parent / "materials/textures/a skin.jpg").write_bytes(picture("JPEG"))
    return dae(folder, image=r"file:///C:\Users\art\a%20skin.jpg")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes/skin.png").write_bytes(picture())
    return tmp_path / "meshes"


@pytest.fixture
def poster(manifest, folder):
    def write(mesh, geometry=None, material='<color rgba="1 0 1 1"/>'):
        geometry = geometry or f'<mesh filename="{mesh}"/>'
        visual = f'<geometry>{geometry}</geometry><material name="m">{material}</material>'
        (folder / "r.urdf").write_text(
            f'<robot name="r"><link name="world"><visual>{visual}</visual></link></robot>'
        )
        sensor = camera(
            "world", width=40, height=40, fov_horizontal_deg=90, pose={"xyz_m": [-0.01, 0, 0]}
        )
        return manifest(sensor, world="", robots=[{"id": "r", "path": "meshes/r.urdf"}])

    return write


def hues(path, *places):
    image = run(path, 0.15)[0].sample.color
    return [tuple((image[place] > image[place].max() / 2).astype(int)) for place in places]


QUARTERS = (10, 10), (10, 30), (30, 10), (30, 30)


@pytest.mark.parametrize(
    "write",
    [dae, jpeg_in_gazebo_s_folder, obj, lambda f: gltf(f, "glb"), lambda f: gltf(f, "gltf")],
    ids=["dae", "dae with a jpeg elsewhere", "obj", "glb", "gltf"],
)
def test_a_texture_is_the_right_way_up(poster, folder, gl, write):
    assert hues(poster(write(folder)), *QUARTERS) == [RED, GREEN, BLUE, YELLOW]


def test_a_mirrored_part_is_not_inside_out(poster, folder, gl):
    path = poster(dae(folder, transform="<scale>1 -1 1</scale>"))
    assert hues(path, *QUARTERS) == [GREEN, RED, YELLOW, BLUE]


def test_each_part_has_its_material_or_else_the_urdf_s(poster, folder, renderer):
    path = poster(dae(folder, a="blue_m", b="absent"))
    assert hues(path, (30, 30), (10, 10)) == [BLUE, (1, 0, 1)]


def test_an_obj_with_no_materials_takes_the_urdf_s(poster, folder, renderer):
    (folder / "m.obj").write_text((folder / obj(folder)).read_text().partition("\n")[2])
    assert hues(poster("m.obj"), (10, 10)) == [(1, 0, 1)]


def test_a_urdf_s_texture_gives_an_stl_its_mean_colour(poster, folder):
    trimesh.creation.box().export(folder / "m.stl")
    model = load_plan(poster("m.stl", material='<texture filename="skin.png"/>')).model
    assert model.geom_rgba[-1] == pytest.approx((0.5, 0.5, 0.25, 1), abs=0.01)


def test_a_urdf_s_own_texture_covers_a_box(poster, gl):
    path = poster("", '<box size="2 2 2"/>', '<texture filename="skin.png"/>')
    overrides = {"robots.r.pose": {"xyz_m": [2, 0, 0]}}
    image = run(path, 0.15, overrides=overrides)[0].sample.color
    seen = {tuple(image[place] > image[place].max() / 2) for place in QUARTERS}
    assert seen == {RED, GREEN, BLUE, YELLOW}


@pytest.mark.parametrize(("content", "words"), [(None, "not there"), (b"\x89PNG", "not a whole")])
def test_a_texture_that_cannot_be_read_is_named_and_the_shape_stays(poster, folder, content, words):
    if content:
        (folder / "other.png").write_bytes(content)
    path = poster(dae(folder, image="other.png"))
    assert words in str(inspect_json(path))
    assert load_plan(path).model.ngeom > 0


def test_textures_are_in_the_trace(poster, folder, tmp_path, gl):
    from fibril_sim_py.trace import replay

    path, outputs = poster(dae(folder)), []
    cli("run", path, "--duration", 0.15, "--trace", tmp_path / "t.mcap")
    seen = run(path, 0.15)
    (folder / "skin.png").unlink()
    replay(tmp_path / "t.mcap", on_frame=lambda frame: outputs.extend(frame.outputs))
    assert outputs == list(seen)
