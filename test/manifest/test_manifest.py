import json
import subprocess
import sys

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fibril_sim_py import BadInputError, load_plan

from support import ARENA, ARENA_ROS, CONFIG, arena, cli, read_yaml, run

TEXT = ARENA.read_text()
MODEL = ARENA.with_name("arena.xml").read_text()


def saved(folder, old="", new="", encoding="utf-8", newline="\n"):
    assert old in TEXT
    folder.mkdir(exist_ok=True)
    (folder / "arena.xml").write_text(MODEL, encoding, newline=newline)
    (folder / "m.yaml").write_text(TEXT.replace(old, new, 1), encoding, newline=newline)
    return folder / "m.yaml"


def line_of(text):
    return TEXT[: TEXT.index(text)].count("\n") + 1


@pytest.mark.parametrize(
    "form",
    [
        {"old": "timestep_s: 0.001", "new": "timestep_s: 1e-3"},
        {"old": "rate_hz: 200", "new": "rate_hz: 200.0"},
        {"old": "beams: 1081", "new": "beams: 1081.0"},
        {"encoding": "utf-8-sig"},
        {"encoding": "utf-16"},
        {"newline": "\r\n"},
    ],
    ids=str,
)
def test_a_file_as_people_save_it_is_the_clean_file(tmp_path, form):
    path = saved(tmp_path, **form)
    ours, clean = load_plan(path).provenance, load_plan(ARENA).provenance
    assert (ours.manifest_hash, ours.model_hash) == (clean.manifest_hash, clean.model_hash)
    assert run(path, 0.1) == run(ARENA, 0.1)


def test_paths_may_have_spaces_tildes_and_any_script(tmp_path, monkeypatch):
    path = saved(tmp_path / "로봇 のモデル", "path: arena.xml", "path: ~/로봇 のモデル/arena.xml")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir("/")
    assert run(f"~/{path.parent.name}/m.yaml", 0.1) == run(ARENA, 0.1)


@pytest.mark.parametrize("name", ["on", "no", "imu-2", "慣性"])
def test_any_word_can_be_an_id(tmp_path, name):
    assert run(saved(tmp_path, "id: imu", f"id: {name}"), 0.005)[0].device == name


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed: 7", "seed: 7\nseed: 8", f':{line_of("seed") + 1}: key "seed" is repeated'),
        (
            "rate_hz: 40",
            "rate: 40",
            f':{line_of("rate_hz: 40")}: devices[3].config: unknown key "rate"; did you '
            'mean "rate_hz"?',
        ),
        (
            "frame: laser",
            "frame: lazer",
            f":{line_of('frame: laser')}: devices[3].config.frame: unknown site or body "
            '"lazer"; did you mean "laser"?',
        ),
        ("id: odom", "id: imu", f':{line_of("id: odom")}: devices[2].id: duplicate id "imu"'),
        (
            "timestep_s: 0.001",
            "timestep_s: 0,001",
            'runtime.timestep_s: "0,001" has a decimal comma; write 0.001',
        ),
        ("gyro_noise_radps: 0.01", "gyro_noise_radps: 0,01", "decimal comma"),
        (
            "  path: arena",
            "\tpath: arena",
            f":{line_of('  path: arena')}: YAML does not allow a tab",
        ),
        ("fibril_sim/imu", "fibril_sim/imo", 'did you mean "fibril_sim/imu"?'),
        ("fibril_sim/imu", "acme/sonar", "a plugin must be installed"),
        ("path: arena.xml", "path: arena.xm", 'did you mean "arena.xml"?'),
        ("left: [left]", "left: left", "write [left]"),
        ("left: [left]", "left: [lft]", 'unknown joint "lft"; did you mean "left"?'),
        ("right: [right]", "right: [right, left]", 'joint "left" is already driven'),
        ("rate_hz: 50", "rate_hz: -50", "rate_hz: expected a number > 0"),
        ("rate_hz: 50", "rate_hz: .nan", "expected a finite number"),
        ("      beams: 1081\n", "", 'missing key "beams"'),
        ("beams: 1081", "beams: 1081\n      angle_min_rad: 0", "not both"),
        ("mode: realtime_paced", "mode: realtime", 'did you mean "realtime_paced"?'),
        ("vx_mps: 0.45", "vx: 0.45", 'inputs[0].value: unknown key "vx"; did you mean "vx_mps"?'),
        ("device: base", "device: imu", 'device "imu" takes no input'),
        ("version: 1", 'version: "1"', "drop the quotes"),
        ("version: 1", "version:\xa01", ":2: this line has a no-break space"),
        ("version: 1", "version: 2", "needs a newer fibril_sim_py"),
        ("seed: 7", "seed: !!python/object/apply:os.getpid []", "is not supported"),
        ("seed: 7", "seed: &loop [*loop]", "nesting"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input_gets_its_place_and_its_fix(tmp_path, old, new, message):
    with pytest.raises(BadInputError) as caught:
        load_plan(saved(tmp_path, old, new))
    assert str(caught.value).startswith(str(tmp_path / "m.yaml"))
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_bad_input_ends_a_command_with_status_2_and_one_line(tmp_path):
    assert cli("run", saved(tmp_path, "seed", "sead"), "--duration", 1, status=2).count("\n") == 1
    assert "--duration must be above 0" in cli("run", ARENA, "--duration", "nan", status=2)


def test_the_wrong_kind_of_file_is_named(tmp_path):
    (parameters := tmp_path / "p.yaml").write_text("/**:\n  ros__parameters:\n    a: 1\n")
    for path, kind in (
        (parameters, "a ROS parameter file"),
        (ARENA_ROS, "a ROS configuration, not a manifest; are the two files swapped"),
        (ARENA.with_name("arena.xml"), "a model"),
        (CONFIG / "warehouse/map.yaml", "a Nav2 map"),
    ):
        with pytest.raises(BadInputError, match=f"looks like {kind}"):
            load_plan(path)
    assert "looks like a manifest" in cli(
        "run", ARENA, "--duration", 1, "--ros-config", ARENA, status=2
    )


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.text("abxyz_m", max_size=5), inner, max_size=2)
    ),
    max_leaves=4,
)
KEYS = [
    "seed",
    "model",
    "model.keyframe",
    "runtime",
    "runtime.timestep_s",
    "runtime.lockstep",
    "robots",
    "inputs.0",
]
KEYS += [
    "inputs.0.value",
    "devices.1",
    "devices.imu.config.pose",
    "devices.imu.transport",
    "expect",
]
KEYS += [
    f"devices.lidar.config.{key}" for key in ("beams", "rate_hz", "angle_min_deg", "range_max_m")
]


@pytest.mark.parametrize("key", KEYS)
@given(value=junk)
def test_any_value_either_runs_or_is_bad_input(key, value):
    try:
        plan = load_plan(ARENA, overrides={key: value})
    except BadInputError as error:
        assert str(error).startswith(str(ARENA))
    else:
        assert plan.timestep_ns > 0


@given(
    st.integers(0, len(TEXT)), st.integers(0, 3), st.text("{}[]:,-&*!|>'\"%@#\t\n ?", max_size=2)
)
def test_any_typo_either_runs_or_is_bad_input(tmp_path, at, removed, typed):
    path = saved(tmp_path, TEXT, TEXT[:at] + typed + TEXT[at + removed :])
    try:
        assert load_plan(path).timestep_ns > 0
    except BadInputError as error:
        assert str(path) in str(error)


def test_provenance_follows_the_model_the_manifest_and_the_commit(tmp_path):
    path = arena(tmp_path)
    first = load_plan(path).provenance
    assert (first.seed, first.revision) == (7, None)
    assert (
        load_plan(path, overrides={"devices.imu.config.rate_hz": 100}).provenance.manifest_hash
        != first.manifest_hash
    )
    (tmp_path / "arena.xml").write_text(MODEL.replace('mass="4"', 'mass="5"'))
    git = ["git", "-C", str(tmp_path), "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for command in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "start"]):
        subprocess.run(git + command, check=True)
    second = load_plan(path).provenance
    assert (second.model_hash != first.model_hash, second.manifest_hash) == (
        True,
        first.manifest_hash,
    )
    assert (
        second.revision == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    )


@pytest.mark.parametrize(("kind", "example"), [("manifest", ARENA), ("ros", ARENA_ROS)])
def test_the_shipped_schema_is_current_and_tells_good_from_bad(kind, example):
    schema = json.loads((CONFIG / f"{kind}.schema.json").read_text())
    assert schema == json.loads(cli("schema", kind)), "run: make schemas"
    (dialect := jsonschema.validators.validator_for(schema)).check_schema(schema)
    validator = dialect(schema)
    for path in (example, *CONFIG.rglob("ros.yaml" if kind == "ros" else "simulation.yaml")):
        validator.validate(read_yaml(path))
    misspelt = json.loads(
        json.dumps(read_yaml(example)).replace("rate_hz", "rate").replace("topic", "topik")
    )
    with pytest.raises(jsonschema.ValidationError):
        validator.validate(misspelt)


def test_a_blow_up_stops_the_run_with_time_and_cause(manifest, tmp_path):
    path = manifest(
        {
            "id": "d",
            "type": "fibril_sim/joint_drive",
            "config": {"joints": ["x"], "mode": "effort"},
        },
        world='<body><joint name="x" type="slide"/><geom size=".01"/></body>',
        inputs=[{"at_s": 0.25, "device": "d", "value": {"targets": {"x": 1e9}}}],
    )
    text = cli(
        "run", path, "--duration", 1, "--trace", "t.mcap", "--bag", "bag", status=1, cwd=tmp_path
    )
    assert 'blew up at 0.251 s: the acceleration of joint "x"' in text
    assert (tmp_path / "bag/metadata.yaml").exists()
    assert not (tmp_path / "MUJOCO_LOG.TXT").exists()
    replayed = cli("replay", tmp_path / "t.mcap")
    assert "identical: 250 steps" in replayed
    assert "in this replay: the physics blew up at 0.251 s" in replayed


@pytest.mark.slow
def test_a_run_needs_no_ros(tmp_path):
    code = """
import sys
for name in ("rclpy", "rosbag2_py", "std_msgs", "geometry_msgs", "sensor_msgs", "ament_index_python"):
    sys.modules[name] = None
from fibril_sim_py.cli.main import main
main()"""
    command = [sys.executable, "-c", code]
    for extra in (["--bag", "bag"], ["--input-bag", "bag"]):
        arguments = ["run", str(CONFIG / "demo/simulation.yaml"), "--duration", "0.2", *extra]
        result = subprocess.run(command + arguments, cwd=tmp_path, capture_output=True, text=True)
        assert "completed" in result.stdout or "has no message on /cmd_vel" in result.stderr, (
            result.stderr
        )
    result = subprocess.run([*command, "demo"], capture_output=True, text=True)
    assert (result.returncode, "ROS 2 is not available" in result.stderr) == (2, True)


def test_an_override_may_go_below_an_empty_key(tmp_path):
    (path := tmp_path / "m.yaml").write_text("version: 1\nruntime:\n")
    assert load_plan(path, overrides={"runtime.timestep_s": 0.004}).timestep_ns == 4_000_000


def test_a_plugin_knows_its_own_file(manifest, tmp_path):
    (plugin := tmp_path / "here.py").write_text("open(__file__ + '.seen', 'w').close()")
    load_plan(manifest(), plugins=[plugin])
    assert (tmp_path / "here.py.seen").exists()


@pytest.mark.parametrize("spelling", ["w.sdf", "./w.sdf"])
def test_a_robot_that_is_taken_from_the_world_is_there_once(manifest, tmp_path, spelling):
    link = '<link name="l"><collision name="c"><geometry><box/></geometry></collision></link>'
    world = f'<sdf version="1.9"><world name="w"><model name="bot">{link}</model></world></sdf>'
    (tmp_path / "w.sdf").write_text(world)
    robots = [{"id": "r", "path": spelling, "model": "bot"}]
    assert load_plan(manifest(model={"path": "w.sdf"}, robots=robots)).model.njnt == 1
