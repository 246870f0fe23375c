"""Defines the `fibril-sim` command line. Each command imports what it needs only when it runs."""

import threading
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from .._version import VERSION
from .signals import restart_with_library, stop_on_signal
from .terminal import say

_STYLE: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}
app = typer.Typer(
    add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}, **_STYLE
)
trace_app = typer.Typer(help="Look into traces.", **_STYLE)
app.add_typer(trace_app, name="trace")

Manifest = Annotated[
    Path | None,
    Argument(metavar="[MANIFEST]", help="The simulation's YAML. A --launch of Gazebo needs none."),
]
Trace = Annotated[Path, Argument(metavar="TRACE", help="An .mcap file from --trace or trace_path.")]
Duration = Annotated[float, Option(metavar="S", help="Simulated seconds.")]
RosConfig = Annotated[Path | None, Option(metavar="F", help="The bridges and their topics.")]
Bag = Annotated[Path | None, Option(metavar="DIR", help="Record a rosbag2 bag.")]
NewTrace = Annotated[Path | None, Option(metavar="F", help="Record a trace, for replay.")]
ChangedManifest = Annotated[
    Path | None, Option(metavar="F", help="Play the recorded commands on this manifest.")
]


def _load_plugins(files: list[Path] | None) -> list[Path] | None:
    if files:
        from ..manifest.local_plugins import add_plugins

        add_plugins(files)
    return files


Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin",
        metavar="F.py",
        callback=_load_plugins,
        help="Load devices or expectations from this file.",
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output.")]
Viewer = Annotated[bool, Option("--viewer", help="Show the run in a window.")]
Web = Annotated[bool, Option("--web", help="Show the run in 3D, in a browser.")]
PackagePaths = Annotated[
    list[Path] | None, Option(metavar="DIR", help="Look here for packages and models.")
]
XacroArguments = Annotated[
    list[str] | None, Option(metavar="NAME:=VALUE", help="Give xacro an argument.")
]
Launch = Annotated[
    str | None, Option(metavar="COMMAND", help="Start your own nodes with this command.")
]
UntilMet = Annotated[
    bool, Option("--until-met", help="End a run once its goals are met and its events are over.")
]
Timeout = Annotated[float, Option(metavar="S", help="Fail a run that makes no step for this long.")]
Settle = Annotated[
    bool | None,
    Option(
        "--settle/--no-settle",
        help="Run the launched nodes in virtual time, or on the machine's clock.",
        show_default="virtual time",
    ),
]
PauseAt = Annotated[
    float | None, Option(metavar="S", help="Hold the launched nodes at this time, for a debugger.")
]
Without = Annotated[
    list[str] | None, Option(metavar="NAME", help="Leave out this model, or this controller.")
]
WithoutMissing = Annotated[
    bool, Option("--without-missing", help="Leave out each model whose files are absent.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def _show_version(asked: bool) -> None:
    if asked:
        say(f"fibril-sim {VERSION}")
        raise typer.Exit


@app.callback()
def _(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """A ROS 2 simulator on MuJoCo, whose live runs can be re-run bit for bit.

    Exit status: 0 for a pass, 1 for a run that failed, 2 for bad input, and 128 plus the signal
    for a command that was stopped.
    """


@app.command()
def demo(
    duration: Annotated[float | None, Option(metavar="S", help="Stop after this long.")] = None,
    viewer: Viewer = False,
    web: Web = False,
    trace: NewTrace = None,
    overwrite: Overwrite = False,
    camera: Annotated[bool, Option("--camera", help="Give the rover a depth camera.")] = False,
) -> None:
    """Run the live node on the shipped example."""
    stop = stop_on_signal(is_a_normal_end=True)
    from ..core.frames import Displays
    from .demo import run_demo

    run_demo(duration, Displays(viewer, web), camera, trace, overwrite, stop)


@app.command()
def run(
    duration: Duration,
    manifest: Manifest = None,
    ros_config: RosConfig = None,
    bag: Bag = None,
    trace: NewTrace = None,
    input_bag: Annotated[
        Path | None, Option(metavar="DIR", help="Take commands from a bag.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Replace the manifest's seed.")] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    launch: Launch = None,
    until_met: UntilMet = False,
    timeout: Timeout = 60.0,
    settle: Settle = None,
    pause_at: PauseAt = None,
    repeat: Annotated[
        int, Option(metavar="N", min=1, help="Make the run N times, and fail if any differs.")
    ] = 1,
    web: Web = False,
) -> None:
    """Simulate at full speed, with no DDS; or with --launch, live beside your own nodes."""
    if launch is not None and settle is not False:
        restart_with_library()
    stop = stop_on_signal()
    from ..recording.recorder import RecordingPaths
    from ..runner.launch_command import LaunchCommand
    from .projects import files_for
    from .runs import RunArguments, run_manifest

    command = None if launch is None else LaunchCommand.read(launch, timeout, settle)
    manifest, ros_config = files_for(manifest, ros_config, command, {}, stop)
    run_manifest(
        manifest,
        RunArguments(duration, seed, until_met, command, pause_at, repeat, web),
        ros_config,
        RecordingPaths(bag, trace, input_bag, overwrite),
        plugin or [],
        stop,
    )


@app.command()
def replay(
    trace: Trace,
    bag: Bag = None,
    ros_config: RosConfig = None,
    manifest: ChangedManifest = None,
    viewer: Viewer = False,
    web: Web = False,
    overwrite: Overwrite = False,
    skip_event: Annotated[
        list[int] | None,
        Option(metavar="N", help="Leave out this event, as trace info numbers it."),
    ] = None,
    plugin: Plugins = None,
    launch: Annotated[
        str | None, Option(metavar="COMMAND", help="Run the scenario with these nodes live.")
    ] = None,
    pause_at: PauseAt = None,
    timeout: Timeout = 60.0,
) -> None:
    """Re-simulate a trace, and compare the result with the recording."""
    if launch is not None:
        restart_with_library()
    stop = stop_on_signal()
    from ..core.frames import Displays
    from ..errors import BadInputError
    from ..recording.recorder import RecordingPaths
    from ..runner.launch_command import LaunchCommand
    from .replays import replay_trace, replay_with_stack

    paths = RecordingPaths(bag, overwrite=overwrite, sources=(trace,))
    displays = Displays(viewer, web)
    if launch is None:
        if pause_at is not None:
            raise BadInputError("--pause-at holds your nodes, so it needs --launch")
        replay_trace(trace, manifest, skip_event or [], ros_config, paths, displays, stop)
    elif skip_event:
        raise BadInputError("with --launch, leave an event out by giving a --manifest without it")
    else:
        command = LaunchCommand.read(launch, timeout, settles=True)
        replay_with_stack(trace, manifest, command, pause_at, ros_config, paths, displays, stop)


@app.command()
def view(
    trace: Trace,
    out: Annotated[Path | None, Option(metavar="F.html", help="Write one offline page.")] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Show a trace in 3D, in a browser, with a timeline that opens at the failure."""
    stop = None if out else stop_on_signal(is_a_normal_end=True)
    from .viewing import serve_trace, write_page

    if out:
        write_page(trace, out, overwrite)
    elif stop:
        serve_trace(trace, stop)


@app.command()
def inspect(
    model: Annotated[
        Path, Argument(metavar="MODEL_OR_MANIFEST", help="MJCF, URDF, SDF, xacro, USD or YAML.")
    ],
    base: Annotated[
        Literal["fixed", "floating"] | None, Option(help="Fix the base, or let it float.")
    ] = None,
    package_path: PackagePaths = None,
    xacro_arg: XacroArguments = None,
    json: Json = False,
) -> None:
    """Show how a model is read: its joints, axes, limits and findings."""
    from .inspection import inspect_model

    inspect_model(model, base, package_path or [], xacro_arg or [], json)


@app.command("import")
def import_project(
    out: Annotated[Path, Option(metavar="DIR", help="Write simulation.yaml and ros.yaml here.")],
    world: Annotated[Path | None, Argument(metavar="[WORLD]", help="SDF, also as xacro.")] = None,
    robot: Annotated[list[Path] | None, Option(metavar="F", help="SDF, URDF or xacro.")] = None,
    pose: Annotated[
        tuple[float, float, float, float] | None,
        Option(metavar="X Y Z YAW", help="Spawn the robot here, in metres and radians."),
    ] = None,
    bridge: Annotated[Path | None, Option(metavar="F", help="The YAML of ros_gz_bridge.")] = None,
    controllers: Annotated[
        list[Path] | None, Option(metavar="F", help="The YAML of the robot's controller_manager.")
    ] = None,
    package_path: PackagePaths = None,
    xacro_arg: XacroArguments = None,
    without: Without = None,
    without_missing: WithoutMissing = False,
    launch: Annotated[
        str | None, Option(metavar="COMMAND", help="Import what this command asks of Gazebo.")
    ] = None,
    settle: Settle = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files there.")] = False,
) -> None:
    """Turn a Gazebo or ros2_control project into a simulation with the same topics."""
    if launch is not None and settle is not False:
        restart_with_library()
    stop = stop_on_signal() if launch is not None else threading.Event()
    from ..errors import BadInputError
    from ..files.reading import user_path
    from ..migrate.sources import Sources
    from ..runner.launch_command import LaunchCommand
    from .imports import command_again, sources_of_files, write_project
    from .options import folders_of, pairs_of

    if launch is not None and (world or robot or bridge or xacro_arg):
        raise BadInputError("with --launch, the launch file names the world, robots and bridges")
    base = Sources(
        world=user_path(world) if world else None,
        bridge=user_path(bridge) if bridge else None,
        package_paths=folders_of(package_path or []),
        xacro_args=pairs_of(xacro_arg or []),
        without=without or [],
        without_missing=without_missing,
        command=command_again(),
    )
    sources = sources_of_files(base, robot or [], pose, controllers or [])
    command = None if launch is None else LaunchCommand.read(launch, 60, settle)
    write_project(sources, command, out, overwrite, stop)


@app.command("launch")
def launch_file(
    words: Annotated[
        list[str], Argument(metavar="PACKAGE FILE [NAME:=VALUE]...", help="As for ros2 launch.")
    ],
    manifest: Annotated[
        Path | None, Option(metavar="F", help="Add this manifest's objects, events and rules.")
    ] = None,
    package_path: PackagePaths = None,
    without: Without = None,
    without_missing: WithoutMissing = False,
    viewer: Viewer = False,
    web: Web = False,
    trace: NewTrace = None,
    bag: Bag = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a launch file that was written for Gazebo, with this simulator in its place."""
    stop = stop_on_signal(is_a_normal_end=True)
    from ..migrate.sources import Sources
    from ..ros.parameters import NodeOptions
    from .launches import run_launch
    from .options import folders_of

    folders = folders_of(package_path or [])
    base = Sources(package_paths=folders, without=without or [], without_missing=without_missing)
    options = NodeOptions(
        trace_path=str(trace or ""),
        bag_path=str(bag or ""),
        overwrite=overwrite,
        viewer=viewer,
        web=web,
    )
    run_launch(words, base, manifest, options, stop)


@app.command()
def sweep(
    duration: Duration,
    seeds: Annotated[int, Option(metavar="N", help="Run this many seeds, from the manifest's up.")],
    out: Annotated[Path, Option(metavar="DIR", help="Write the results here.")],
    manifest: Manifest = None,
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=V1,V2", help="Vary a manifest value.")
    ] = None,
    controller: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Call this function with each output.")
    ] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, max=1024, help="Make this many runs at once.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use a Dask cluster.")] = None,
    timeout: Timeout = 60.0,
    overwrite: Overwrite = False,
    resume: Annotated[
        bool, Option("--resume", help="Keep the finished runs, if your code is the same.")
    ] = False,
    plugin: Plugins = None,
    launch: Launch = None,
    settle: Settle = None,
    ros_config: RosConfig = None,
    until_met: UntilMet = False,
    keep_traces: Annotated[
        bool, Option("--keep-traces", help="Keep the traces of passing runs too.")
    ] = False,
    shrink: Annotated[bool, Option("--shrink", help="Make the first failure minimal.")] = False,
    shrink_runs: Annotated[
        int, Option(metavar="N", min=1, help="Shrink with this many runs at most.")
    ] = 100,
) -> None:
    """Make many runs, over seeds and a grid of values."""
    stop = stop_on_signal()
    from .sweeps import SweepArguments, run_sweep

    arguments = SweepArguments(
        duration_s=duration,
        seeds=seeds,
        grid=grid or [],
        controller=controller,
        plugins=plugin or [],
        launch=launch,
        settles=settle,
        ros_config=ros_config,
        until_met=until_met,
        keeps_traces=keep_traces,
        workers=jobs,
        scheduler=scheduler,
        timeout_s=timeout,
        shrink_runs=shrink_runs if shrink else 0,
        resume=resume,
    )
    run_sweep(manifest, arguments, out, overwrite, stop)


@app.command()
def compare(
    first: Annotated[Path, Argument(metavar="A", help="The folder of the earlier sweep.")],
    second: Annotated[Path, Argument(metavar="B", help="The folder of the later sweep.")],
    out: Annotated[Path | None, Option(metavar="F.html", help="Write it as a page.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Compare two sweeps run by run. The status is 1 if B is worse."""
    from .comparisons import compare_sweeps

    compare_sweeps(first, second, out, overwrite)


@app.command("map")
def write_map(
    world: Annotated[Path, Argument(metavar="WORLD_OR_MANIFEST", help="MJCF, SDF or YAML.")],
    out: Annotated[Path, Option(metavar="F", help="The map's YAML; its PGM goes beside it.")],
    height: Annotated[float, Option(metavar="M", help="Where to cut: the lidar's height.")] = 0.2,
    resolution: Annotated[float, Option(metavar="M", help="The side of a cell.")] = 0.05,
    overwrite: Overwrite = False,
) -> None:
    """Write the Nav2 map of a world."""
    from .maps import write_world_map

    write_world_map(world, out, height, resolution, overwrite)


@app.command()
def doctor(
    wait: Annotated[float, Option(metavar="S", min=0.1, max=60, help="How long to listen.")] = 4.0,
) -> None:
    """Check the installation and the running ROS graph."""
    from .doctor import run_doctor

    run_doctor(wait)


@app.command("setup-tf")
def setup_tf() -> None:
    """Generate tf2_msgs for the ROS wheels, which lack it."""
    from ..ros.env.build_tf2_msgs import generate_tf2_msgs

    say("making sure of tf2_msgs; generating it takes some 20 s, once")
    say("tf2_msgs is generated" if generate_tf2_msgs() else "tf2_msgs is already there")


@app.command()
def schema(kind: Annotated[Literal["manifest", "ros"], Argument(metavar="manifest|ros")]) -> None:
    """Print the JSON Schema of a YAML file, with the plugins that are installed."""
    from .json_schema import schema_text

    say(schema_text(kind))


@trace_app.command()
def info(trace: Trace, json: Json = False) -> None:
    """Show a trace's provenance, episodes and inputs."""
    from .traces import show_info

    show_info(trace, json)


@trace_app.command()
def diff(first: Annotated[Path, Argument()], second: Annotated[Path, Argument()]) -> None:
    """Find the first difference between two runs. The status is 1 if there is one."""
    from .traces import show_difference

    show_difference(first, second)


@trace_app.command()
def plot(
    trace: Trace,
    out: Annotated[
        Path | None, Option(metavar="F", help="PNG, SVG or PDF; default: TRACE.png.")
    ] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Draw the paths from above, with scan hits, and the commands over time."""
    from .traces import draw

    draw(trace, out, overwrite)


@trace_app.command()
def report(
    trace: Trace,
    out: Annotated[Path | None, Option(metavar="F", help="Default: TRACE.html.")] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Write one page that shows a run, and opens at its failure."""
    from .traces import write_report

    write_report(trace, out, plugin or [], overwrite)


@trace_app.command()
def video(
    trace: Trace,
    out: Annotated[
        Path | None, Option(metavar="F", help="MP4, WebM or GIF; default: TRACE.mp4.")
    ] = None,
    camera: Annotated[str | None, Option(metavar="ID", help="Look through this device.")] = None,
    follow: Annotated[str | None, Option(metavar="BODY", help="Keep this in view.")] = None,
    manifest: ChangedManifest = None,
    width: Annotated[
        int,
        Option(metavar="N", min=16, max=1920, help="The width of a view from above, in pixels."),
    ] = 960,
    fps: Annotated[float, Option(metavar="N", min=1, max=240, help="Frames a second.")] = 25.0,
    speed: Annotated[
        float,
        Option(
            metavar="N", min=0.01, max=1e4, help="Play it this many times as fast as real time."
        ),
    ] = 1.0,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Write a video of a trace."""
    from ..views.video import VideoOptions
    from .traces import write_video

    write_video(trace, out, manifest, VideoOptions(camera, follow, width, fps, speed), overwrite)
