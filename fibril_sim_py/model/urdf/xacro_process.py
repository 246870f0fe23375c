"""Expands a xacro file, in a process of its own that has a limit on time and memory."""

import contextlib
import io
import json
import os
import re
import resource
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...errors import BadInputError
from ...files.reading import files_read, note_read
from ...files.xml import MAX_XML_BYTES, read_xml_text
from ...subprocesses import die_with, python_command
from ..resources.resolver import Resolver
from . import expressions

LONGEST_S = 15
MAX_MEMORY_BYTES = 4 << 30
_OWN_TAGS = "include|macro|property|arg|if|unless|element|attribute|insert_block|call"


def _cause(error: Exception) -> str:
    """Give the message for an error that xacro raised."""
    inner: object = error
    while inner := getattr(inner, "exc", None):
        if isinstance(inner, BadInputError):
            return str(inner)  # xacro's wrapper would say it twice.
    cause = " ".join(str(error).split()) or type(error).__name__
    if cause.startswith("Undefined substitution argument"):
        return f"{cause}; give it in xacro_args (or --xacro-arg)"
    return cause


def _expand(request: dict[str, Any]) -> dict[str, Any]:
    """Run xacro in the worker process, with restricted expressions and our package lookup."""
    import xacro
    from xacro import substitution_args

    path = Path(request["path"])
    resolver = Resolver([Path(folder) for folder in request["package_paths"]])
    parse = xacro.parse

    def checked_parse(source: Any, filename: str | None = None) -> Any:
        if source is None and filename:
            chain = [os.path.realpath(file) for file in xacro.filestack]
            if chain.count(chain[-1]) > 8:
                cycle = dict.fromkeys(Path(file).name for file in chain)
                raise ValueError(f"include cycle among {', '.join(cycle)}")
            source = read_xml_text(Path(filename))
        return parse(source, filename)

    def find(package: str) -> str:
        return str(resolver.package(package, path.parent))

    xacro.safe_eval = expressions.evaluate
    xacro.parse = checked_parse
    substitution_args.eval = expressions.evaluate_substitution
    xacro._global_symbols["python"].update(type=expressions.plain_type, vars=expressions.own_names)
    substitution_args._eval_find = substitution_args._eval_dict["find"] = find
    try:
        with files_read() as files:
            document = xacro.process_file(str(path), mappings=request["arguments"])
    except Exception as error:
        file = xacro.filestack[-1] if xacro.filestack else path
        return {"error": f"{file}: xacro: {_cause(error)}"}
    paths = {"borrowed": [*map(str, resolver.borrowed)], "files": [*map(str, files)]}
    return {"urdf": document.documentElement.toxml(), **paths}


def is_xacro(text: str) -> bool:
    return "xmlns:xacro" in text or "<xacro:" in text


def is_already_expanded(text: str) -> bool:
    """Tell whether a text has no expression, and no tag that xacro would act on."""
    return not re.search(rf"\$[{{(]|<xacro:({_OWN_TAGS})[\s/>]", text)


def expand(path: Path, arguments: Mapping[str, str], resolver: Resolver) -> str:
    """Expand a xacro file in a worker process, and give the resulting XML."""
    folders = [str(folder.resolve()) for folder in resolver.package_paths]
    request = {"path": str(path.absolute()), "arguments": dict(arguments), "package_paths": folders}
    command = python_command(__name__, os.getpid())
    try:
        worker = subprocess.run(
            command,
            input=json.dumps(request).encode(),
            capture_output=True,
            timeout=LONGEST_S,
        )
    except subprocess.TimeoutExpired:
        raise BadInputError(f"{path}: xacro did not finish within {LONGEST_S} s") from None
    if worker.returncode:
        last_line = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BadInputError(f"{path}: xacro failed: {last_line}")
    reply: dict[str, Any] = json.loads(worker.stdout)
    if len(reply.get("urdf", "")) > MAX_XML_BYTES:
        raise BadInputError(f"{path} expands to more than {MAX_XML_BYTES >> 20} MiB")
    if "error" in reply:
        raise BadInputError(reply["error"])
    resolver.borrowed |= dict.fromkeys(map(Path, reply["borrowed"]))
    note_read(map(Path, reply["files"]))
    return str(reply["urdf"])


def main() -> None:
    """Run the worker: read a JSON request from stdin, and write the reply to stdout."""
    die_with(int(sys.argv[1]))
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    request = json.load(sys.stdin)
    with contextlib.redirect_stdout(io.StringIO()):
        reply = _expand(request)
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
