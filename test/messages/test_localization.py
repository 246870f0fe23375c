"""What tells a navigation stack where the robot is."""

import math

import pytest

from support import CONFIG, cli, read_bag, read_yaml, stamp_ns, write_yaml

NAV2 = CONFIG / "nav2"


def driven(folder):
    """Its wheels are a tenth smaller than it believes, so its odometry drifts."""
    keys = read_yaml(NAV2 / "simulation.yaml") | {"model": {}}
    keys["robots"][0]["path"] = str(CONFIG / "demo/rover.urdf")
    keys["devices"][3]["config"]["radius_scale"] = 1.1
    keys["inputs"] = [{"at_s": 0, "device": "base", "value": {"vx_mps": 0.5, "wz_radps": 0.4}}]
    return write_yaml(folder / "driven.yaml", keys)


def bag_of(folder, ros_config):
    cli("run", driven(folder), "--ros-config", ros_config, "--duration", 3, "--bag", folder / "bag")
    return {topic: [m for *_, m in each] for topic, each in read_bag(folder / "bag").items()}


def planar(place, turn):
    return complex(place.x, place.y), complex(turn.w, turn.z) ** 2


def test_the_true_transform_cancels_the_drift_at_every_stamp(tmp_path):
    bag = bag_of(tmp_path, NAV2 / "truth.ros.yaml")
    sent = {
        (edge.child_frame_id, stamp_ns(edge)): planar(
            edge.transform.translation, edge.transform.rotation
        )
        for message in bag["/tf"]
        for edge in message.transforms
    }
    assert len(bag["/ground_truth/odom"]) == 150
    for truth in bag["/ground_truth/odom"]:
        (origin, turn), (place, heading) = (
            sent[f, stamp_ns(truth)] for f in ("odom", "base_footprint")
        )
        wanted = planar(truth.pose.pose.position, truth.pose.pose.orientation)
        assert (origin + turn * place, turn * heading) == pytest.approx(wanted, abs=1e-3)
    assert abs(math.atan2(turn.imag, turn.real)) > 0.1


@pytest.mark.parametrize(
    ("wheels", "truth", "frames"),
    [
        ({}, {}, {"/odom": "odom", "/ground_truth/odom": "world"}),
        ({}, {"topic": "real"}, {"/odom": "odom", "/real": "world"}),
        ({"topic": "wheels"}, {}, {"/wheels": "odom", "/odom": "odom"}),
        (None, {}, {"/odom": "odom"}),
    ],
)
def test_listed_odometries_get_the_defaults_of_unlisted_ones(tmp_path, wheels, truth, frames):
    listed = (("wheels", "wheel_odometry", wheels), ("truth", "body_odometry", truth))
    bridges = [
        {"id": name, "type": f"fibril_sim/{kind}", "config": {"device": name, **config}}
        for name, kind, config in listed
        if config is not None
    ]
    bag = bag_of(tmp_path, write_yaml(tmp_path / "ros.yaml", {"version": 1, "bridges": bridges}))
    odometries = {t: m[0] for t, m in bag.items() if hasattr(m[0], "twist")}
    assert {topic: first.header.frame_id for topic, first in odometries.items()} == frames


def test_a_truth_that_cannot_be_paired_is_refused(tmp_path):
    keys = read_yaml(NAV2 / "truth.ros.yaml")
    keys["bridges"][1]["config"]["truth"] = "imu"
    ros_config = write_yaml(tmp_path / "ros.yaml", keys)
    printed = cli(
        "run",
        driven(tmp_path),
        "--ros-config",
        ros_config,
        "--duration",
        1,
        "--bag",
        tmp_path / "b",
        status=2,
    )
    assert "must be a body_odometry" in printed


def test_the_pose_goes_to_a_newcomer_and_again_after_a_reset(graph, start_node, tmp_path):
    from geometry_msgs.msg import PoseWithCovarianceStamped
    from nav_msgs.msg import Odometry

    start_node(driven(tmp_path), ros_config_path=NAV2 / "ekf.ros.yaml")
    odometry = graph.listen(Odometry, "odom")
    graph.until(lambda: odometry and stamp_ns(odometry[-1]) > 1.5e9)
    true, believed = (
        graph.listen(PoseWithCovarianceStamped, t) for t in ("initialpose", "set_pose")
    )
    graph.until(lambda: true and believed and stamp_ns(odometry[-1]) > stamp_ns(true[0]) + 1e9)
    assert (len(true), true[0].header.frame_id, believed[0].header.frame_id) == (1, "map", "odom")
    assert math.dist((true[0].pose.pose.position.x, true[0].pose.pose.position.y), (-8, -1.5)) > 0.5
    assert graph.call("reset").success
    graph.until(lambda: len(true) == len(believed) == 2)
    assert true[1].pose.pose.position.x == pytest.approx(-8, abs=0.05)
    assert believed[1].pose.pose.position.x == pytest.approx(0, abs=0.05)
