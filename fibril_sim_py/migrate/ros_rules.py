"""Reads parameter files, and applies remappings, by the rules of rcl."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..errors import BadInputError
from ..files.yaml_document import Document, KeyPath

VARIABLE = re.compile(r"\$\(var (\w+)\)")
_TRUE = ("Y", "y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON")
_FALSE = ("N", "n", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF")
_INTEGERS = {r"[-+]?0[xX][\da-fA-F]+": 16, r"[-+]?0[0-7]*": 8, r"[-+]?[1-9]\d*": 10}


def _typed(text: str) -> Any:
    """Give the value of a scalar that has no quotes."""
    if text in (*_TRUE, *_FALSE):
        return text in _TRUE
    for pattern, base in _INTEGERS.items():
        if re.fullmatch(pattern, text, re.ASCII) and abs(int(text[:30], base)) < 2**63:
            return int(text, base)
    with contextlib.suppress(ValueError):
        if text.isascii() and "_" not in text:
            return float(re.sub(r"^([-+]?)\.(inf|Inf|INF|nan|NaN|NAN)$", r"\1\2", text))
    return text or None


class ParameterFiles:
    """Holds the sections of parameter files in order. `variables` fill each `$(var NAME)`."""

    def __init__(self, paths: Iterable[Path], variables: Mapping[str, str]) -> None:
        self.sections: dict[str, dict[str, Any]] = {}  # The key is a pattern of full node names.
        self._variables = variables
        for path in paths:
            document = Document.read(path, repeats=True, plain=self._plain)
            if not (found := list(self._sections(document, document.data, ()))):
                raise BadInputError(f"{path} has no ros__parameters, so it holds no controllers")
            for name, values in found:
                self.sections.setdefault(name, {}).update(values)

    def of(self, node: str) -> dict[str, Any]:
        """Give the parameters of the node that has this full name. Later sections win."""
        values: dict[str, Any] = {}
        for name, section in self.sections.items():
            parts = (
                {"**": r"(/\w+)*", "*": r"/\w+"}.get(p, f"/{re.escape(p)}")
                for p in name[1:].split("/")
            )
            if re.fullmatch("".join(parts), node):
                values |= section
        return values

    def _filled(self, text: str) -> str:
        return VARIABLE.sub(lambda match: self._variables.get(match[1], match[0]), text)

    def _plain(self, text: str) -> Any:
        return _typed(self._filled(text))

    def _sections(self, document: Document, data: Any, path: KeyPath) -> Iterator[tuple[str, Any]]:
        for key, value in data.items() if isinstance(data, dict) else ():
            if key != "ros__parameters":
                yield from self._sections(document, value, (*path, key))
            elif isinstance(value, dict):
                name = re.sub("/+", "/", self._filled("/" + "/".join(map(str, path))))
                yield name, dict(self._flat(document, value, (*path, key), ""))

    def _flat(self, document: Document, data: Any, path: KeyPath, above: str) -> Iterator[Any]:
        """Flatten nested parameters to dotted names, since `a: {b: 1}` is `a.b: 1`."""
        for key, value in data.items():
            name = above + self._filled(key)
            if isinstance(value, dict):
                yield from self._flat(document, value, (*path, key), f"{name}.")
            elif isinstance(value, list):
                yield name, [self._filled(v) if isinstance(v, str) else v for v in value]
            elif value is not None:
                yield name, self._filled(value) if isinstance(value, str) else value
            elif key[:1].isdigit():
                message = f'a decimal comma makes "{key}" a key of its own; write a decimal point'
                raise document.error(path, message, key)


def remapped(name: str, rules: Iterable[str], node: str, namespace: str) -> str:
    """Give a topic's full name, with no leading slash. The first rule that fits wins."""
    parsed = [
        re.fullmatch(r"(?:(\w+):(?![=/]))?(?:rostopic://)?(.*?):=(.+)", rule) for rule in rules
    ]
    own = [(match[2], match[3]) for match in parsed if match and match[1] in (None, node)]
    node = next((new for old, new in own if old in ("__node", "__name")), node)
    namespace = next((new for old, new in own if old == "__ns"), namespace)

    def full(text: str) -> str:
        text = text.replace("~", node, 1) if text.startswith("~") else text
        return re.sub("/+", "/", text if text.startswith("/") else f"{namespace}/{text}").strip("/")

    return next((full(new) for old, new in own if full(old) == full(name)), full(name))
