import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageSequence
from pytest import approx

from support import camera, cli

BALL = """<body name="cart" pos="0 0 1"><freejoint/><geom size=".2" rgba="1 0 0 1"/></body>
  <body name="eye" pos="0 -3 1" euler="0 0 90"/><geom type="box" size="2 2 .1"/>"""
ROLLING = '<option gravity="0 0 0"/><keyframe><key name="k" qvel="1 0 0 0 0 0"/></keyframe>'


@pytest.fixture
def trace(manifest, tmp_path):
    path = manifest(camera("eye"), world=BALL, mjcf=ROLLING, model={"keyframe": "k"})
    cli("run", path, "--duration", 1, "--trace", tmp_path / "t.mcap")
    return tmp_path / "t.mcap"


def red_columns(gif):
    frames = [np.asarray(f.convert("RGB"), int) for f in ImageSequence.Iterator(Image.open(gif))]
    return [np.nonzero(frame[..., 0] - frame[..., 1] > 40)[1].mean() for frame in frames]


@pytest.mark.slow(but=1)
def test_from_above_and_through_a_camera(trace, tmp_path, renderer):
    def write_video(*options):
        cli(
            "trace",
            "video",
            trace,
            "--out",
            tmp_path / "f.gif",
            "--overwrite",
            "--fps",
            5,
            *options,
        )
        return red_columns(tmp_path / "f.gif")

    strides = np.diff(write_video("--width", 240))
    assert len(strides) == 5
    assert strides == approx(strides.mean(), abs=0.5)
    assert strides.mean() > 3
    assert write_video("--width", 240, "--follow", "cart")[-1] == approx(119.5, abs=0.5)
    focal = 80 / np.tan(np.radians(35))
    assert write_video("--camera", "camera") == approx(
        79.5 + focal * np.arange(0.1, 1, 0.2) / 3, abs=0.6
    )


def test_an_mp4_has_the_run_s_length(trace):
    if not shutil.which("ffprobe"):
        pytest.skip("there is no ffmpeg")
    assert "t.mp4" in cli("trace", "video", trace, "--width", 202, "--speed", 0.5, "--fps", 10)
    query = ["ffprobe", "-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0"]
    assert float(subprocess.check_output([*query, trace.with_suffix(".mp4")])) == approx(2.1)


@pytest.mark.release
def test_bad_input_leaves_an_earlier_film(trace, tmp_path, monkeypatch):
    (out := tmp_path / "f.gif").write_text("earlier")
    write_video = ("trace", "video", trace, "--out")
    assert "--overwrite" in cli(*write_video, out, status=2)
    assert 'mean "camera"' in cli(*write_video, out, "--overwrite", "--camera", "camra", status=2)
    assert "too long" in cli(*write_video, out, "--overwrite", "--speed", 0.01, status=2)
    assert out.read_text() == "earlier"
    monkeypatch.setenv("PATH", "")
    assert "install ffmpeg" in cli(*write_video, tmp_path / "f.mp4", status=2)


@pytest.mark.parametrize("fps", [30, 120])
def test_a_gif_plays_at_the_run_s_speed(trace, tmp_path, fps):
    cli("trace", "video", trace, "--out", tmp_path / "f.gif", "--fps", fps, "--width", 64)
    frames = ImageSequence.Iterator(Image.open(tmp_path / "f.gif"))
    assert sum(frame.info["duration"] for frame in frames) == approx(1000, abs=40)
