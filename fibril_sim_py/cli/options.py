"""Parses the options that say how a model's files are found and expanded."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import BadInputError
from ..files.reading import user_path


def folders_of(package_paths: Sequence[Path]) -> list[Path]:
    """Give the folders of `--package-path`, and check that each exists."""
    folders = [user_path(folder) for folder in package_paths]
    if bad := [folder for folder in folders if not folder.is_dir()]:
        raise BadInputError(f"--package-path {bad[0]} is not a folder")
    return folders


def pairs_of(xacro_args: Sequence[str]) -> dict[str, str]:
    """Parse the values of `--xacro-arg`. Each is NAME:=VALUE, as in xacro, or NAME=VALUE."""
    if malformed := [argument for argument in xacro_args if "=" not in argument]:
        raise BadInputError(f'--xacro-arg is NAME:=VALUE, not "{malformed[0]}"')
    pairs = (argument.split("=", 1) for argument in xacro_args)
    return {name.removesuffix(":"): value for name, value in pairs}
