"""Writes pictures to a film: MP4 and WebM through ffmpeg, and GIF with no other program."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import BadInputError

SUFFIXES = (".mp4", ".webm", ".gif")
MAX_GIF_PIXELS = 10**9  # This counts all its frames, because they are held in memory.


def usual_suffix() -> str:
    """Give the suffix of the best format that this machine can write."""
    return ".mp4" if shutil.which("ffmpeg") else ".gif"


def check_film(out: Path, pixels: int) -> None:
    """Raise `BadInputError` if the film needs a missing ffmpeg, or is too long for a GIF."""
    if out.suffix.lower() != ".gif" and not shutil.which("ffmpeg"):
        raise BadInputError(f"{out.suffix} needs ffmpeg: sudo apt install ffmpeg; or write a .gif")
    if out.suffix.lower() == ".gif" and pixels > MAX_GIF_PIXELS:
        raise BadInputError("that is too long for a GIF; raise --speed, or write an .mp4")


def playable_fps(out: Path, fps: float) -> float:
    """Give the nearest frame rate that the format can play.

    A GIF counts in hundredths of a second, and players take a delay of one hundredth for ten.
    """
    return 100 / max(2, round(100 / fps)) if out.suffix.lower() == ".gif" else fps


def write_film(pictures: Iterator[np.ndarray], out: Path, fps: float) -> None:
    if (first := next(pictures, None)) is None:
        raise BadInputError("the run is too short to give a picture")
    write = _write_gif if out.suffix.lower() == ".gif" else _write_with_ffmpeg
    write(first, pictures, out.absolute(), fps)


def _write_gif(first: np.ndarray, rest: Iterator[np.ndarray], out: Path, fps: float) -> None:
    from PIL import Image

    def indexed(picture: np.ndarray) -> Image.Image:
        return Image.fromarray(picture).quantize(method=Image.Quantize.FASTOCTREE)

    others = map(indexed, rest)
    indexed(first).save(
        out, save_all=True, append_images=others, duration=round(1000 / fps), loop=0
    )


def _write_with_ffmpeg(
    first: np.ndarray, rest: Iterator[np.ndarray], out: Path, fps: float
) -> None:
    size = f"{first.shape[1]}x{first.shape[0]}"
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", size, "-r", str(fps), "-i", "-"]
    for_players = ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"]
    command = ["ffmpeg", "-loglevel", "error", *source, *for_players, str(out)]
    with tempfile.TemporaryFile() as log:
        with (
            contextlib.suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as encoder,
        ):
            assert encoder.stdin
            encoder.stdin.write(first.tobytes())
            encoder.stdin.writelines(picture.tobytes() for picture in rest)
        if encoder.wait():
            log.seek(0)
            raise OSError(f"ffmpeg says: {log.read(2000).decode(errors='replace').strip()}")
