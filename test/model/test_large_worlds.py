"""A large world loads, or is refused in words."""

import re
import resource
import subprocess

import pytest

from fibril_sim_py import BadInputError, load_plan
from fibril_sim_py.model.compose import arena

from scenarios import AHEAD, box, yard
from support import CLI, advance, cli, instance_of


def sdf_of_posts(folder, count):
    post = (
        '<model name="m{0}"><static>true</static><pose>{0} 5 0 0 0 0</pose><link name="l"><collision '
        'name="c"><geometry><box><size>.1 .1 .5</size></box></geometry></collision></link></model>'
    )
    models = "<include><uri>model://ground_plane</uri></include>"
    models += "".join(map(post.format, range(count)))
    (folder / "w.sdf").write_text(f'<sdf version="1.9"><world name="w">{models}</world></sdf>')
    return {"model": {"path": "w.sdf"}}


def posts(_, count):
    return {"objects": [box(f"p{i}", 2 + i) for i in range(count)]}


@pytest.mark.release
@pytest.mark.parametrize("world", [posts, sdf_of_posts])
def test_thousands_of_fixed_objects_run_and_take_a_spawn(tmp_path, world):
    instance = instance_of(yard(tmp_path, inputs=AHEAD, **world(tmp_path, 2200)))
    instance.spawn("ball", sphere_m=0.1, mass_kg=1, pose={"xyz_m": [0, -3, 1]})
    assert advance(instance, 0.1)[-1].sample.position_m[0] > 0


def test_more_bodies_than_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(arena, "MAX_BODIES", 600)
    with pytest.raises(BadInputError, match="604 bodies, and the limit is 600"):
        load_plan(yard(tmp_path, **posts(tmp_path, 600)))


@pytest.mark.release
def test_loose_objects_run_under_a_cap_on_memory_and_a_lack_of_it_is_one_message(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    loose = [box(f"p{i}", 2 + i) | {"mass_kg": 1} for i in range(1500)]
    cli("run", yard(tmp_path, objects=loose), "--duration", 0.004, preexec_fn=cap)
    (tmp_path / "greedy.xml").write_text('<mujoco><size memory="2000M"/></mujoco>')
    path = yard(tmp_path, model={"path": "greedy.xml"})
    result = subprocess.run(
        [*CLI, "run", path, "--duration", "1"], capture_output=True, preexec_fn=cap
    )
    (message,) = result.stderr.splitlines()[-1:]
    assert re.match(b"error: .*memory", message)
    assert b"Traceback" not in result.stderr
