"""Locates Gazebo's models, in the folders that the environment names and in the Fuel cache."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

MODEL_VARIABLES = (
    "GZ_SIM_RESOURCE_PATH",
    "GAZEBO_MODEL_PATH",
    "IGN_GAZEBO_RESOURCE_PATH",
    "GAZEBO_RESOURCE_PATH",
    "SDF_PATH",
)
FUEL_VARIABLES = ("GZ_FUEL_CACHE_PATH", "IGN_FUEL_CACHE_PATH")
FUEL_FOLDERS = ("~/.gz/fuel", "~/.ignition/fuel")
CLASSIC_FOLDER = "~/.gazebo/models"
_FUEL = re.compile(
    r"https?://([^/]+)/(?:\d\.\d/)?([^/]+)/models/([^/]+)(?:/(\d+|tip))?(?:/files)?/*(.*)", re.I
)
_HOSTS = ("fuel.gazebosim.org", "fuel.ignitionrobotics.org")


class FuelAddress(NamedTuple):
    """The parts of a Fuel model's URL. `rest` is the path of a file within the model."""

    host: str
    owner: str
    name: str
    version: str
    rest: str

    def folders(self, cache: Path) -> Iterator[Path]:
        """Yield the model's folders in a cache: the requested version first, then newest first."""
        names = dict.fromkeys((self.name.lower(), quote(self.name.lower()), self.name))
        for host in dict.fromkeys((self.host, *_HOSTS)):
            for owner in dict.fromkeys((self.owner.lower(), self.owner)):
                for model in (cache / host / owner / "models" / name for name in names):
                    versions = [f for f in model.glob("[0-9]*") if f.name.isdecimal()]
                    versions.sort(key=lambda f: (f.name == self.version, int(f.name)))
                    yield from reversed(versions)


def fuel_address(reference: str) -> FuelAddress | None:
    """Parse the URL of a Fuel model, or give None if the reference is not one."""
    match = _FUEL.fullmatch(reference)
    return match and FuelAddress(*(unquote(part or "") for part in match.groups()))


def listed(variables: Iterable[str]) -> list[Path]:
    """Give the folders that these environment variables list."""
    folders = []
    for name in variables:
        for entry in os.environ.get(name, "").split(os.pathsep):
            if entry:
                folders.append(Path(os.path.expanduser(entry.removeprefix("file://"))))
    return folders


def model_folders(package: Path) -> Iterator[Path]:
    """Yield the folders that a package's `package.xml` exports to Gazebo, and then `models`."""
    try:
        text = (package / "package.xml").read_text(errors="replace")
    except OSError:
        text = ""
    for paths in re.findall(r"gazebo_(?:model|media)_path\s*=\s*[\"']([^\"']*)", text):
        for path in paths.split(":"):
            yield Path(os.path.normpath(package / path.replace("${prefix}", ".")))
    yield package / "models"
