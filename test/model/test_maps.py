import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pytest import approx

from fibril_sim_py import BadInputError, load_plan
from fibril_sim_py.core.math import rotations
from fibril_sim_py.model.maps.walls import merge

from support import ARENA, CONFIG, cli, lidar, read_bag, read_yaml, run, stamp_ns, write_yaml

WAREHOUSE = CONFIG / "warehouse"
SETTINGS = {
    "resolution": 0.1,
    "origin": [0, 0, 0],
    "negate": 0,
    "occupied_thresh": 0.65,
    "free_thresh": 0.2,
}


def wall_centres(path):
    settings = read_yaml(path)
    rows, columns = np.nonzero(
        np.flipud(np.asarray(Image.open(path.parent / settings["image"])) < 50)
    )
    return (np.column_stack([columns, rows]) + 0.5) * settings["resolution"] + settings["origin"][
        :2
    ]


def nearest_m(points, others):
    return np.array([np.abs(others - point).max(axis=1).min() for point in points])


def seen_from(manifest, tmp_path, image, xy, name="map.png", **settings):
    """The ranges to +x, +y, -x and -y."""
    image.save(tmp_path / name)
    write_yaml(tmp_path / "map.yaml", SETTINGS | {"image": name} | settings)
    (tmp_path / "pole.xml").write_text(
        '<mujoco><worldbody><body name="cart"/></worldbody></mujoco>'
    )
    robots = [{"id": "r", "path": "pole.xml", "pose": {"xyz_m": [*xy, 0.3]}}]
    ranges = run(manifest(lidar(), model={"map": "map.yaml"}, robots=robots), 0.2)[
        0
    ].sample.ranges_m
    return ranges[::90].tolist()


@given(arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 12))))
def test_merged_walls_cover_exactly_the_occupied_cells(cells):
    covered = np.zeros_like(cells)
    for left, bottom, right, top in merge(cells):
        covered[bottom:top, left:right] = True
    assert (covered == cells).all()


def test_a_lattice_needs_one_wall_for_each_line():
    cells = np.zeros((100, 100), dtype=bool)
    cells[::10] = cells[:, ::10] = True
    assert len(merge(cells)) == 20


def test_a_map_is_read_as_nav2_reads_it(manifest, tmp_path):
    pixels = np.full((10, 20), 254, dtype=np.uint8)
    pixels[0], pixels[:, 19], pixels[:, 0], pixels[9] = 0, 80, 100, 205  # Top, right, left, bottom.
    image, inf = Image.fromarray(pixels), math.inf
    plain = approx([1.35, 0.55, inf, inf])
    assert seen_from(manifest, tmp_path, image, (0.55, 0.35)) == plain
    assert seen_from(manifest, tmp_path, image, (0.55, 0.35), "map.pgm") == plain
    assert seen_from(manifest, tmp_path, image.convert("RGB"), (0.55, 0.35), mode="scale") == plain
    assert (
        seen_from(manifest, tmp_path, Image.fromarray(255 - pixels), (0.55, 0.35), negate=True)
        == plain
    )
    assert seen_from(manifest, tmp_path, image, (0.55, 0.35), occupied_thresh=0.5) == approx(
        [1.35, 0.55, 0.45, inf]
    )
    assert seen_from(manifest, tmp_path, image, (0.55, 0.35), mode="raw") == approx(
        [inf, inf, 0.45, inf]
    )
    turned = seen_from(
        manifest, tmp_path, image, (5 - 0.35, -2 + 0.55), origin=[5, -2, math.pi / 2]
    )
    assert turned == approx([inf, 1.35, 0.55, inf])


def test_a_bad_map_is_a_clear_error(manifest, tmp_path):
    (tmp_path / "map.png").write_text("no picture")
    path = manifest(model={"map": "map.yaml"})
    for settings, message in (
        ({}, "not PGM or PNG"),
        ({"origin": [0, 0]}, r"map.yaml:\d+: origin"),
    ):
        write_yaml(tmp_path / "map.yaml", SETTINGS | {"image": "map.png"} | settings)
        with pytest.raises(BadInputError, match=message):
            load_plan(path)


def test_map_to_world_to_map_gives_the_same_cells(tmp_path):
    cli("map", WAREHOUSE / "simulation.yaml", "--out", tmp_path / "again.yaml")
    before, after = wall_centres(WAREHOUSE / "map.yaml"), wall_centres(tmp_path / "again.yaml")
    assert after == approx(before, abs=1e-9)
    assert "exists" in cli(
        "map", WAREHOUSE / "simulation.yaml", "--out", tmp_path / "again.yaml", status=2
    )


def test_a_map_shows_the_scenery_at_its_height_and_no_robot(tmp_path):
    for height_m in (0.2, 0.9):
        cli(
            "map",
            ARENA.with_name("arena.xml"),
            "--out",
            tmp_path / f"at{height_m}.yaml",
            "--height",
            height_m,
        )
    low, high = (wall_centres(tmp_path / f"at{height_m}.yaml") for height_m in (0.2, 0.9))
    assert np.abs(high).max(axis=1).min() == approx(6.025)  # The obstacles are 0.8 m high.
    assert nearest_m([(-4.02, 3.82), (0, 0)], low).tolist() == [
        approx(0, abs=0.05),
        approx(1, abs=0.3),
    ]


def test_scans_placed_by_tf_land_on_the_walls_and_deskewing_helps(tmp_path):
    manifest = read_yaml(WAREHOUSE / "simulation.yaml")
    devices = [d for d in manifest["devices"] if d["id"] in ("base1", "lidar1", "truth1")]
    devices[1]["config"] |= {"range_noise_m": 0, "range_max_m": 6}
    manifest |= {
        "model": {"map": str(WAREHOUSE / "map.yaml")},
        "robots": [manifest["robots"][0] | {"path": str(CONFIG / "demo/rover.urdf")}],
        "devices": devices,
        "inputs": [{"at_s": 0.5, "device": "base1", "value": {"vx_mps": 0.2, "wz_radps": 1.0}}],
    }
    cli(
        "run", write_yaml(tmp_path / "m.yaml", manifest), "--duration", 2, "--bag", tmp_path / "bag"
    )
    bag, walls = read_bag(tmp_path / "bag"), wall_centres(WAREHOUSE / "map.yaml")

    def pose_of(edge):
        t, q = edge.transform.translation, edge.transform.rotation
        return rotations.Transform((t.x, t.y, t.z), (q.w, q.x, q.y, q.z))

    static = {
        edge.child_frame_id: pose_of(edge) for edge in bag["/amr1/tf_static"][0][2].transforms
    }
    odom = [
        e
        for _, _, message in bag["/amr1/tf"]
        for e in message.transforms
        if e.header.frame_id == "odom"
    ]
    laser = [pose_of(edge) @ static["base_link"] @ static["laser"] for edge in odom]
    track = np.array([(*pose.xyz_m[:2], pose.yaw_rad) for pose in laser]).T

    def errors_m(scan, deskew):
        beams = np.flatnonzero(np.isfinite(scan.ranges))
        times_ns = stamp_ns(scan) + beams * scan.time_increment * 1e9 * deskew
        x, y, yaw = (np.interp(times_ns, [stamp_ns(edge) for edge in odom], part) for part in track)
        angles = yaw + scan.angle_min + beams * scan.angle_increment
        hits = np.column_stack([x, y]) + scan.ranges[beams, None] * np.column_stack(
            [np.cos(angles), np.sin(angles)]
        )
        return nearest_m(hits, walls)

    standing, turning = bag["/amr1/scan"][1][2], bag["/amr1/scan"][15][2]
    assert errors_m(standing, deskew=False).max() < 0.05
    assert errors_m(turning, deskew=True).max() < 0.05
    assert errors_m(turning, deskew=False).mean() > 2 * errors_m(turning, deskew=True).mean()


def map_plan(manifest, tmp_path, image=None, name="map.png", **texts):
    (image or Image.fromarray(np.array([[0, 254], [254, 254]], np.uint8))).save(tmp_path / name)
    lines = (f"{key}: {value}\n" for key, value in (SETTINGS | {"image": name} | texts).items())
    (tmp_path / "map.yaml").write_text("".join(lines))
    return load_plan(manifest(model={"map": "map.yaml"}))


@pytest.mark.parametrize(
    ("texts", "same"),
    [
        *(({"negate": word}, {"negate": 0}) for word in ("no", "Off", "n", "'0'", '"false"')),
        *(({"negate": word}, {"negate": 1}) for word in ("yes", "ON", "'1'", "true")),
        ({"resolution": "'0.1'", "occupied_thresh": '"0.65"', "origin": "['0', 0, '0']"}, {}),
    ],
)
def test_values_are_read_as_nav2_reads_them(manifest, tmp_path, texts, same):
    ours, plain = (map_plan(manifest, tmp_path, **keys) for keys in (texts, same))
    assert (ours.provenance.model_hash, ours.warnings) == (plain.provenance.model_hash, ())


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        ({"origin": [0, 0, 0.3]}, "AMCL and the costmaps ignore that yaw"),
        ({"occupied_thresh": 65}, "occupied_thresh is 65, but is a share from 0 to 1"),
        ({"occupied_thresh": 0.1}, "are they swapped?"),
    ],
)
def test_what_nav2_takes_and_nobody_means_is_warned_of(manifest, tmp_path, texts, words):
    (warning,) = map_plan(manifest, tmp_path, **texts).warnings
    assert words in warning
    assert words in cli("inspect", tmp_path / "simulation0.yaml")


@pytest.mark.parametrize("kind", [np.int32, np.float32])
def test_a_32_bit_image_is_bad_input(manifest, tmp_path, kind):
    with pytest.raises(BadInputError, match="32-bit"):
        map_plan(manifest, tmp_path, Image.fromarray(np.full((2, 2), 1 << 20, kind)), "map.tiff")
