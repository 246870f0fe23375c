import functools
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Compiles a file of programs/ as Ubuntu would, and gives the program's path."""

    @functools.cache
    def compile_program(name, *options):
        program = tmp_path_factory.mktemp("program") / Path(name).stem
        compiler = ["c++", "-std=c++17"] if name.endswith("cpp") else ["cc", "-D_GNU_SOURCE"]
        flags = ["-O1", "-D_FORTIFY_SOURCE=2", "-Wall", "-Wextra", "-Werror", "-pthread"]
        subprocess.run([*compiler, *flags, *options, PROGRAMS / name, "-o", program], check=True)
        return str(program)

    return compile_program
