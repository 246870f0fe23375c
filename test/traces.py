"""Records traces, and changes them as an accident or a stranger might."""

import json
import random
import zipfile
from io import BytesIO

from mcap.reader import make_reader
from mcap.writer import Writer

from fibril_sim_py import TwistCommand, load_plan
from fibril_sim_py.recording.recorder import RecordingPaths
from fibril_sim_py.runner.headless import HeadlessRun

from support import ARENA


def record(path, manifest=ARENA, seconds=3, commands_seed=1, **options):
    """Random commands, and a reset at 1.7 s. Gives the outputs."""
    run, outputs, dice = (
        HeadlessRun(load_plan(manifest, **options), RecordingPaths(trace=path)),
        [],
        random.Random(commands_seed),
    )
    run.loop.listeners.append(lambda frame: outputs.extend(frame.outputs))
    for step in range(seconds * 1000):
        if dice.random() < 0.02:
            run.instance.enqueue("base", TwistCommand(dice.uniform(-1, 1), 0, dice.uniform(-2, 2)))
        if step == 1700:
            run.instance.reset()
        run.loop.step()
    run.close()
    return outputs


def rewrite(
    source, target, message=lambda topic, data: data, metadata=None, archive=lambda files: files
):
    """Copies a trace with the standard MCAP library, changing what is asked; None drops."""
    with source.open("rb") as old, target.open("wb") as new:
        reader, writer, channels = make_reader(old), Writer(new), {}
        writer.start()
        for entry in reader.iter_metadata():
            writer.add_metadata(entry.name, entry.metadata | (metadata or {}))
        for entry in reader.iter_attachments():
            with (
                zipfile.ZipFile(BytesIO(entry.data)) as inside,
                zipfile.ZipFile(packed := BytesIO(), "w") as out,
            ):
                for name, data in archive(
                    {name: inside.read(name) for name in inside.namelist()}
                ).items():
                    out.writestr(name, data)
            writer.add_attachment(0, 0, entry.name, entry.media_type, packed.getvalue())
        for _, channel, entry in reader.iter_messages(log_time_order=False):
            if channel.topic not in channels:
                channels[channel.topic] = writer.register_channel(channel.topic, "json", 0)
            if (changed := message(channel.topic, json.loads(entry.data))) is not None:
                data = json.dumps(changed).encode()
                writer.add_message(channels[channel.topic], entry.log_time, data, entry.log_time)
        writer.finish()
    return target


def commits(path):
    with path.open("rb") as file:
        return [
            json.loads(message.data)
            for _, _, message in make_reader(file).iter_messages(["/commit"])
        ]


def replacing(name, old, new):
    """For `archive`: a change to one file, which must hold `old`."""

    def change(files):
        assert old in files[name]
        return files | {name: files[name].replace(old, new)}

    return change
