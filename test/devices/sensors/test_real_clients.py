"""OpenCV calibrates our camera, and KISS-ICP tracks our lidar."""

import math

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py.core.math import rotations

from rigs import words
from support import CONFIG, FLOOR, calibration_file, camera, device, only, run

OUSTER = {"preset": "os1_32", "columns": 512, "range_max_m": 30, "range_noise_m": 0.01}
SQUARE_M, CORNERS = 0.04, (9, 6)
BOARD = '<geom type="box" size=".001 .26 .2" pos=".001 0 0" rgba="1 1 1 1"/>' + "".join(
    f'<geom type="box" size=".0001 .02 .02" rgba="0 0 0 1" '
    f'pos="0 {SQUARE_M * (i - 4.5)} {SQUARE_M * (j - 3)}"/>'
    for i in range(10)
    for j in range(i % 2, 7, 2)
)


def test_opencv_recovers_the_calibration_from_a_chessboard(manifest, tmp_path, gl):
    cv2 = pytest.importorskip("cv2")
    k, d = (520.0, 515.0, 325.5, 236.0), (-0.28, 0.09, 0.002, -0.001, 0.0)
    lens, cameras = calibration_file(tmp_path / "c.yaml", (640, 480), k, d), []
    for index in range(16):
        around = math.tau * index / 16
        tilt = rotations.from_rpy((0, 0.45 * math.sin(3 * around), 0.45 * math.cos(3 * around)))
        aside = rotations.from_rpy((0.1, 0.2 * math.sin(around), 0.3 * math.cos(around)))
        pose = rotations.Transform(quat_wxyz=tilt) @ rotations.Transform((-0.75, 0, 0), aside)
        where = {"xyz_m": list(pose.xyz_m), "quat_wxyz": list(pose.quat_wxyz)}
        cameras.append(camera("world", f"c{index}", pose=where, antialiasing=True, **lens))
    found = []
    for output in run(manifest(*cameras, world=BOARD), 0.15):
        grey = cv2.cvtColor(output.sample.color, cv2.COLOR_RGB2GRAY)
        is_whole, corners = cv2.findChessboardCorners(grey, CORNERS)
        if is_whole:
            found.append(cv2.cornerSubPix(grey, corners, (5, 5), (-1, -1), (3, 40, 1e-3)))
    board = np.float32([(i, j, 0) for j in range(6) for i in range(9)]) * SQUARE_M
    error, matrix, distortion, *_ = cv2.calibrateCamera(
        [board] * len(found), found, (640, 480), None, None, flags=cv2.CALIB_FIX_K3
    )
    assert len(found) >= 12
    assert error < 0.2
    assert matrix[[0, 1], [0, 1]] == approx(k[:2], rel=0.003)
    assert matrix[:2, 2] == approx(k[2:], abs=1)
    assert distortion.ravel()[:2] == approx(d[:2], abs=0.01)
    assert distortion.ravel()[2:] == approx(d[2:], abs=5e-4)


def yard():
    """Leaning boxes beside a lane."""
    dice = np.random.default_rng(3)
    return FLOOR + "".join(
        f'<geom type="box" size="{dice.uniform(0.3, 1.2)} {dice.uniform(0.3, 1)} 1.5" '
        f'pos="{x} {side * dice.uniform(5, 9)} 1.5" euler="{words(dice.uniform(-40, 40, 3))}"/>'
        for x in range(-10, 42, 3)
        for side in (-1, 1)
    )


@pytest.fixture
def drive(manifest):
    pytest.importorskip("kiss_icp")

    def scans_and_truth(seconds, **twist):
        wheels = {"left": ["left_wheel_joint"], "right": ["right_wheel_joint"]}
        path = manifest(
            device("base", "diff_drive", max_accel_mps2=1.5, max_turn_accel_radps2=2, **wheels),
            device("cloud", "lidar_3d", frame="laser", pose={"xyz_m": [0, 0, 0.8]}, **OUSTER),
            device("truth", "body_odometry", frame="laser", rate_hz=10),
            world=yard(),
            robots=[{"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}],
            inputs=[{"at_s": 0.3, "device": "base", "value": twist}],
            timestep_s=0.002,
        )
        outputs = run(path, seconds)
        # Rings on a flat floor look the same from everywhere, and would hold ICP back.
        scans = [output.sample.points for output in only(outputs, "cloud")]
        return [points[points["z"] > -0.85] for points in scans], only(outputs, "truth")

    return scans_and_truth


def errors_m(scans, truth, deskew):
    """KISS-ICP gives the pose at the end of each scan, from where the first began."""
    from kiss_icp.config import KISSConfig
    from kiss_icp.kiss_icp import KissICP

    config = KISSConfig()
    config.data.deskew, config.data.min_range, config.data.max_range = deskew, 1.0, 30.0
    config.mapping.voxel_size, config.registration.max_num_threads = 0.4, 1
    odometry, errors = KissICP(config), []
    for points, end in zip(scans, truth[1:], strict=True):
        xyz = np.column_stack([points[axis] for axis in "xyz"]).astype(float)
        odometry.register_frame(xyz, points["time"].astype(float))
        moved = np.subtract(end.sample.position_m, truth[0].sample.position_m)
        errors.append(math.dist(odometry.last_pose[:3, 3], moved))
    return np.array(errors)


@pytest.mark.release
def test_kiss_icp_tracks_a_drive_of_thirty_metres(drive):
    scans, truth = drive(19, vx_mps=1.7, wz_radps=0.005)
    assert truth[-1].sample.position_m[0] > 30
    assert errors_m(scans, truth, deskew=True).max() < 0.02 * 30


def test_kiss_icp_does_better_with_de_skewing_on_a_fast_turn(drive):
    scans, truth = drive(4, vx_mps=1.2, wz_radps=2)
    with_it, without = (errors_m(scans, truth, deskew).mean() for deskew in (True, False))
    assert with_it < without / 2
