"""Runs the stand-in for `gz`, `gzserver`, `create` or a bridge. The first argument says which."""

import contextlib
import itertools
import signal
import sys
from collections.abc import Callable, Sequence

from ...errors import BadInputError
from ...ros.env.context import private_node, spinning
from . import bridges, models, worlds
from .requests import Refusal, Request, RequestFolder, Waiting

_READERS: dict[str, Callable[[Sequence[str], RequestFolder], Request]] = {
    "gz": worlds.of_gz_sim,
    "gzserver": worlds.of_gzserver,
    "create": models.of_create,
    "bridge": bridges.of_parameter_bridge,
    "images": bridges.of_image_bridge,
}
_NODES = {"bridge": "ros_gz_bridge", "images": "ros_gz_image"}
_VERSION = "8.0.0"  # This is Harmonic, the Gazebo of Jazzy.


def _run(program: str, words: Sequence[str]) -> None:
    if program == "gz" and {"--version", "--versions"} & set(words):
        print(_VERSION)
        return
    folder = RequestFolder.of_this_process()
    try:
        if program == "gz" and words[:1] not in (["sim"], ["gazebo"]):
            command = " ".join(["gz", *itertools.islice(words, 1)])
            raise BadInputError(f"`{command}` needs Gazebo itself; only `gz sim` has a stand-in")
        is_a_window = program == "gz" and "-g" in words and "-s" not in words
        if folder and not is_a_window:
            folder.report(Waiting())
            folder.report(_READERS[program](words, folder))
    except (BadInputError, OSError) as error:
        if folder:
            folder.report(Refusal(str(error)))
        sys.exit(f"error: {error}")
    with contextlib.ExitStack() as stack:
        if program in _NODES:  # It may be all that a run sees of the launch.
            node = stack.enter_context(private_node(_NODES[program], words))
            stack.enter_context(spinning(node))
        while program != "create":
            signal.pause()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        _run(sys.argv[1], sys.argv[2:])
