import sys
from pathlib import Path

from follower import on_output


def test_it_follows_the_wall_and_never_touches_the_walker(fibril_sim):
    sim = fibril_sim.start("simulation.yaml", controller=on_output)
    sim.run_until(lambda: sim.pose("base_footprint").xyz_m[0] > -4, timeout_s=30)
    assert abs(sim.pose("base_footprint").xyz_m[1] - -5.2) < 0.1
    assert not sim.in_contact("base_footprint", "walker")


def test_the_same_as_a_ros_node(fibril_sim):
    sim = fibril_sim.start_live("simulation.yaml")
    sim.launch([sys.executable, Path(__file__).with_name("follower.py")])
    sim.run_until(lambda: sim.pose("base_footprint").xyz_m[0] > -4, timeout_s=30)
    assert abs(sim.pose("base_footprint").xyz_m[1] - -5.2) < 0.1
