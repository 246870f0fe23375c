"""A camera against geometry, with OpenGL and with rays."""

import math
import os
import threading

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import BadInputError, load_plan
from fibril_sim_py.core.instance import instance_around
from fibril_sim_py.core.session import NO_CONSUMERS, Connections, Session

from support import (
    FLOOR,
    MS,
    advance,
    calibration_file,
    camera,
    cli,
    device,
    instance_of,
    only,
    run,
    samples,
    slider,
    wall,
)

STILL = '<body name="cart"/>'
ALL = ["color", "depth", "segmentation", "points"]
SIZE, K, D = (160, 120), (130.0, 125.0, 83.2, 55.9), (-0.25, 0.08, 0.002, -0.003, 0.01)


def first(path):
    return samples(run(path, 0.15), "camera")[0]


def project(info, point):
    """By the definition of `sensor_msgs/CameraInfo`. The point is in the optical frame."""
    x, y = point[0] / point[2], point[1] / point[2]
    (k1, k2, p1, p2, k3, k4, k5, k6), r2 = (*info.d, 0, 0, 0)[:8], x * x + y * y
    gain = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    seen_x = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    seen_y = y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return info.k[0] * seen_x + info.k[2], info.k[4] * seen_y + info.k[5]


def centre_of(weights):
    rows, columns = np.indices(weights.shape)
    return (columns * weights).sum() / weights.sum(), (rows * weights).sum() / weights.sum()


@pytest.fixture(params=["ideal", "distorted"])
def lens(request, tmp_path):
    return calibration_file(tmp_path / "c.yaml", SIZE, K, D) if request.param != "ideal" else {}


@pytest.mark.release(but=5)
@pytest.mark.parametrize("distance_m", [0.3, 3, 20])
def test_a_tilted_plane_has_its_depth_within_a_millimetre(manifest, renderer, lens, distance_m):
    world = (
        f'{STILL}<geom type="box" size="200 200 1" zaxis="-1 .3 .4" pos="{distance_m + 1} 0 0"/>'
    )
    sample = first(manifest(camera(images=ALL, **lens), world=world))
    x, y, z = (sample.points[axis].astype(float) for axis in "xyz")
    columns, rows = project(sample.info, (x, y, z))
    assert np.array([rows, columns]) == approx(np.indices(z.shape), abs=1e-3)
    normal = np.array([-1, 0.3, 0.4]) / math.hypot(-1, 0.3, 0.4)
    along = normal[0] - normal[1] * x / z - normal[2] * y / z
    assert sample.depth_m == approx((normal[0] * (distance_m + 1) + 1) / along, abs=1e-3)
    assert (z == sample.depth_m).all()


@pytest.mark.parametrize("speed_mps", [0, 2])
def test_a_marker_is_where_camera_info_projects_it(manifest, renderer, lens, speed_mps):
    marker = '<geom name="marker" size=".06" pos="2.2 .7 -.4" rgba="1 0 0 1"/>'
    sensor = camera(images=ALL, rate_hz=20, **lens)
    outputs = run(manifest(sensor, **slider(marker, speed_mps)), 0.3)
    assert [output.nominal_time_ns // MS for output in outputs] == [50, 100, 150, 200, 250]
    for output in outputs:
        sample, ahead_m = output.sample, 2.2 - speed_mps * output.nominal_time_ns / 1e9
        place = project(sample.info, (-0.7, 0.4, ahead_m))
        is_marker = sample.segmentation == sample.labels.index("marker")
        for seen in (is_marker, np.isfinite(sample.depth_m), sample.color[..., 0] > 20):
            assert centre_of(seen) == approx(place, abs=0.5)
        assert np.nanmin(sample.points["z"]) == approx(ahead_m - 0.06, abs=0.01)
        assert (sample.points["rgb"] >> 16 == sample.color[..., 0]).all()


def test_the_middle_of_the_image_is_between_its_middle_pixels(manifest, renderer):
    quarter = '<geom type="box" size=".001 5 5" pos="1 5 5"/>'  # To the left, and above.
    sample = first(manifest(camera(images=["depth"]), world=STILL + quarter))
    assert (sample.info.k[2], sample.info.k[5]) == (79.5, 59.5)
    assert sample.info.k[0] == approx(80 / math.tan(math.radians(35)))
    seen = np.isfinite(sample.depth_m)
    assert seen[:60, :80].all() and seen.sum() == 60 * 80


def test_a_rational_calibration_at_half_its_size_has_the_same_view(manifest, tmp_path):
    d = (2.1, 0.4, 0.001, -0.002, 0.01, 2.4, 1.0, 0.09)
    lens, world = calibration_file(tmp_path / "c.yaml", SIZE, K, d), STILL + wall(1)
    whole, half = (
        first(manifest(camera(images=["points"], **lens | {"width": width}), world=world))
        for width in (None, 80)
    )
    columns, rows = project(whole.info, [half.points[axis].astype(float) for axis in "xyz"])
    assert np.array([rows, columns]) == approx(2 * np.indices((60, 80)) + 0.5, abs=1e-3)
    assert half.info.d == d


def test_it_sees_through_a_window_of_its_own_robot(manifest, renderer):
    world = f'{wall(2)}<body name="cart"><geom type="box" size=".001 .1 .1" pos=".015 0 0"/></body>'
    sonar = device("r", "range", frame="cart", rate_hz=10, fov_deg=10, range_max_m=4)
    outputs = run(manifest(camera(images=["depth"]), sonar, world=world), 0.15)
    assert samples(outputs, "r")[0].range_m == approx(2)
    assert samples(outputs, "camera")[0].depth_m[60] == approx(2, abs=1e-4)


def test_an_optical_frame_looks_along_z(manifest, renderer):
    ceiling = '<geom type="box" size="9 9 .1" pos="0 0 2.1"/>'
    (note,) = load_plan(manifest(camera("optical"), world='<body name="optical"/>')).warnings
    assert "set optical: true" in note
    sample = first(manifest(camera(images=["depth"], optical=True), world=STILL + ceiling))
    assert sample.depth_m == approx(2, abs=1e-4)


@pytest.mark.parametrize(("x_m", "reading"), [(0.2, -math.inf), (6, math.inf)])
def test_out_of_range_is_infinite_and_no_point(manifest, renderer, x_m, reading):
    sensor = camera(images=ALL, range_min_m=0.3, range_max_m=5, depth_noise_m=0.1)
    sample = first(manifest(sensor, world=STILL + wall(x_m)))
    assert sample.depth_m[60, 80] == reading
    assert np.isnan(sample.points["x"][60, 80])
    assert sample.color[60, 80].any()


@pytest.mark.parametrize("x_m", [0.5, 1.2])
def test_depth_noise_grows_with_the_square_of_range(manifest, x_m):
    path = manifest(camera(images=["depth"], depth_noise_m=0.004), world=STILL + wall(x_m))
    one, two = (sample.depth_m for sample in samples(run(path, 0.25), "camera"))
    assert one.mean() == approx(x_m, abs=2e-4)
    assert one.std() == approx(0.004 * x_m**2, rel=0.03)
    assert abs(np.corrcoef(one.ravel(), two.ravel())[0, 1]) < 0.03
    assert (first(path).depth_m == one).all()


def test_it_sees_its_robot_and_not_its_housing(manifest, renderer):
    world = f"""{wall(2)}<body name="base"><freejoint/>
      <geom size=".02" pos=".5 0 0"/><body name="cart">
      <geom type="box" size=".07 .07 .07" contype="0" conaffinity="0"/></body></body>"""
    path = manifest(camera(images=ALL), world=world, mjcf='<option gravity="0 0 0"/>')
    sample = first(path)
    assert sample.depth_m[[60, 30], [80, 80]] == approx([0.48, 2], abs=1e-3)
    assert [sample.labels[i] for i in sample.segmentation[[60, 30], [80, 80]]] == ["base", "world"]


def test_two_cameras_make_a_stereo_pair(manifest, renderer):
    right = camera(device_id="right", pose={"xyz_m": [0, -0.12, 0]}, stereo_baseline_m=0.12)
    marker = '<geom size=".05" pos="1.5 .1 .2" rgba="1 0 0 1"/>'
    outputs = run(manifest(camera(), right, world=STILL + marker), 0.15)
    assert len({output.nominal_time_ns for output in outputs}) == 1
    for sample in (output.sample for output in outputs):
        u, v, w = np.reshape(sample.info.p, (3, 4)) @ (-0.1, -0.2, 1.5, 1)
        assert centre_of(sample.color[..., 0] > 20) == approx((u / w, v / w), abs=0.5)
    assert outputs[1].sample.info.p[3] == approx(-0.12 * outputs[1].sample.info.k[0])


def test_a_sample_comes_a_fixed_time_after_its_instant_and_then_meets_its_transport(manifest):
    sensor = camera(latency_s=0.03) | {"transport": {"delay_s": 0.02}}
    output = run(manifest(sensor, world=STILL), 0.2)[0]
    times = output.nominal_time_ns, output.acquisition_time_ns, output.delivery_time_ns
    assert times == (100 * MS, 100 * MS, 150 * MS)


def test_an_image_that_nobody_takes_is_not_made_and_changes_no_other(manifest):
    sensor = camera(images=ALL, depth_noise_m=0.01, color_noise=0.05)
    path = manifest(sensor, **slider(wall(2)))
    taken = set()
    instance = instance_around(Session(load_plan(path), Connections(lambda _, part: part in taken)))
    unseen = advance(instance, 0.15)[0].sample
    assert (unseen.color, unseen.depth_m, unseen.points, unseen.segmentation) == (None,) * 4
    taken.add("depth")
    some, whole = advance(instance, 0.1)[0].sample, run(path, 0.25)[1].sample
    assert some.color is None
    assert (some.depth_m == whole.depth_m).all()


def test_a_camera_that_nobody_watches_keeps_its_times_and_needs_no_worker(manifest):
    path = manifest(camera(latency_s=0.03), **slider(wall(2)))
    instance = instance_around(Session(load_plan(path), NO_CONSUMERS))
    threads = set(threading.enumerate())
    unseen = advance(instance, 0.25)
    assert set(threading.enumerate()) <= threads
    assert [o.delivery_time_ns for o in unseen] == [130 * MS, 230 * MS]
    assert [o.sample.info for o in unseen] == [o.sample.info for o in run(path, 0.25)]


def test_without_opengl_it_warns_once_and_a_trace_is_identical(manifest, tmp_path):
    odometry = device("odom", "body_odometry", frame="cart", rate_hz=50)
    path = manifest(camera(images=ALL), camera(device_id="two"), odometry, **slider(FLOOR))
    cli("run", path, "--duration", 0.5, "--trace", tmp_path / "t.mcap", "--bag", tmp_path / "a")
    no_gl = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json")}
    text = cli("replay", tmp_path / "t.mcap", "--bag", tmp_path / "b", env=no_gl)
    assert "identical" in text
    assert text.count("there is no OpenGL") == 1


def test_a_renderer_that_fails_leaves_a_trace_that_replays(manifest, tmp_path, monkeypatch):
    from fibril_sim_py import SimulationError
    from fibril_sim_py.devices.sensors.camera.renderer import Renderer
    from fibril_sim_py.trace import TraceRecorder, replay

    monkeypatch.delattr(Renderer, "render")
    instance = instance_of(manifest(camera(), **slider()))
    with (
        pytest.raises(SimulationError, match=r"of 0\.1 s"),
        TraceRecorder(tmp_path / "t", instance),
    ):
        advance(instance, 1)
    result = replay(tmp_path / "t")
    assert (result.identical, result.steps, result.outcome) == (True, 149, "failed")


def test_the_calibration_is_in_the_trace(manifest, tmp_path):
    from fibril_sim_py.trace import replay

    lens, outputs = calibration_file(tmp_path / "c.yaml", SIZE, K, D), []
    cli("run", manifest(camera(**lens), world=STILL), "--duration", 0.2, "--trace", tmp_path / "t")
    (tmp_path / "c.yaml").unlink()
    assert replay(tmp_path / "t", on_frame=lambda frame: outputs.extend(frame.outputs)).identical
    assert only(outputs, "camera")[0].sample.info.d == D


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"width": 100_000, "height": 100_000}, "at most 8294400 pixels"),
        ({"fov_horizontal_deg": None}, "or a calibration file"),
        ({"fov_horizontal_deg": 190}, r"_deg: .* <= 171\.9, got 190"),
        ({"images": ["colour"]}, "color"),
        ({"calibration": "absent.yaml"}, r"config\.calibration: .*does not exist"),
        ({"calibration": "c.yaml"}, "leave that key out"),
        ({"calibration": "folded.yaml"}, "folds back"),
        ({"calibration": "world0.xml"}, "not a calibration"),
    ],
)
def test_bad_input(manifest, tmp_path, keys, message):
    calibration_file(tmp_path / "c.yaml", SIZE, K, D)
    calibration_file(tmp_path / "folded.yaml", SIZE, K, (-2, 0, 0, 0, 0))
    with pytest.raises(BadInputError, match=message):
        load_plan(manifest(camera(**keys), world=STILL))
