"""Reads a YAML 1.2 file as plain data, and keeps its line numbers for error messages."""

import contextlib
import dataclasses
import math
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.reader import ReaderError

from ..errors import BadInputError
from .reading import read_bytes

MAX_YAML_BYTES = 16 << 20
MAX_YAML_VALUES = 1_000_000
DEEPEST_YAML = 64
_LIMITS = f"more than {MAX_YAML_VALUES} values, or nesting over {DEEPEST_YAML} deep"
_LONG_TEXT = 100_000  # Characters. A shorter text is parsed in a second.
KeyPath = tuple[str | int, ...]
_TAG = "tag:yaml.org,2002:"


class LocatedError(BadInputError):
    """Reports bad input with its location. `reason` is the message without the location."""

    path: KeyPath = ()
    reason = ""


class Document:
    """Holds parsed YAML and the line of each key, and makes errors that point at a key.

    If it was merged from several files, `origins` has the document and the key of each part.
    """

    def __init__(
        self,
        name: str,
        data: Any,
        lines: dict[KeyPath, int] | None = None,
        origins: Mapping[KeyPath, tuple["Document", KeyPath]] = {},
    ) -> None:
        self.name = name
        self.data = data
        self.lines = lines or {}
        self.origins = origins

    @classmethod
    def read(
        cls,
        path: Path,
        as_text: bool = False,
        repeats: bool = False,
        longest: Mapping[str, int] = {},
        plain: Callable[[str], Any] | None = None,
    ) -> "Document":
        """Read and parse a file. The options are those of `parse`."""
        data = read_bytes(path, MAX_YAML_BYTES)
        if data.startswith(b"\x89MCAP"):
            raise BadInputError(
                f"{path} looks like a trace or a bag, not YAML; try fibril-sim replay"
            )
        return cls.parse(data, str(path), as_text, repeats, longest, plain=plain)

    @classmethod
    def parse(
        cls,
        source: str | bytes,
        name: str,
        as_text: bool = False,
        repeats: bool = False,
        longest: Mapping[str, int] = {},
        from_trace: bool = False,
        plain: Callable[[str], Any] | None = None,
    ) -> "Document":
        """Parse YAML text, which error messages call `name`.

        With `as_text`, a number stays as it was written: a hash may look like one.
        `plain` gives the value of each scalar with no quotes, where other rules than YAML's hold.
        With `repeats`, a key may come again and add to its mapping, as in ROS's parameter files.
        `longest` limits top-level lists, so that a long text can be refused before it is parsed. A
        NUL character is refused, except `from_trace`, since a stored manifest may hold one.
        """
        # This text serves only to give advice. The parser gets the source itself.
        text = source if isinstance(source, str) else source.decode("utf-8-sig", "replace")
        if text.lstrip().startswith(("<", "#usda")):
            raise BadInputError(
                f"{name} looks like a model, not YAML; name it in a manifest, "
                "under model.path or robots"
            )
        if len(text) > _LONG_TEXT:
            _check_size(source, name, longest)
        document = cls(name, None)
        yaml = YAML(typ="safe", pure=True)
        try:
            root = yaml.compose(source)
        except YAMLError as error:
            raise BadInputError(_syntax_error(error, text, name)) from None
        except (RecursionError, AssertionError, ValueError, OverflowError):
            raise BadInputError(f"{name}: not valid YAML, or nested too deeply") from None
        if root is not None:
            document.data = _Builder(document, yaml, as_text, repeats, from_trace, plain).build(
                root, ()
            )
        return document

    def error(self, path: KeyPath, message: str, at: str | None = None) -> LocatedError:
        """Make an error that gives the file, the line and the key at `path`.

        `at` names a key below `path` that the message is about. The line is then that key's.
        """
        place = path if at is None else (*path, at)
        for length in range(len(place), 0, -1) if self.origins else ():
            if place[:length] in self.origins:
                origin, start = self.origins[place[:length]]
                error = origin.error((*start, *place[length:])[: len(path)], message, at)
                error.path = path
                return error
        if place and place not in self.lines and str(place[-1]).endswith("_rad"):
            # The file may have given this angle in degrees.
            place = (*place[:-1], str(place[-1]).removesuffix("_rad") + "_deg")
            path = path if at else place
        while place and place not in self.lines:
            place = place[:-1]
        line = f":{self.lines[place]}" if place in self.lines else ""
        keys = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in path).lstrip(".")
        error = LocatedError(f"{self.name}{line}: {keys + ': ' if keys else ''}{message}")
        error.path = path
        error.reason = message
        return error

    @contextlib.contextmanager
    def at(self, *path: str | int) -> Iterator[None]:
        """Add the location `path` to any error from the block that has no location yet."""
        try:
            yield
        except LocatedError:
            raise
        except OSError as error:  # Such as a name that is too long, or a circle of links.
            raise self.error(path, f"cannot read {error.filename}: {error.strerror}") from None
        except BadInputError as error:
            raise self.error((*path, error.key) if error.key else path, str(error)) from None


def _check_size(source: str | bytes, name: str, longest: Mapping[str, int]) -> None:
    """Refuse a text that has too many values, too deep a nesting or too long a list.

    To parse a million values takes a minute, so libyaml counts them first, in a second or two. What
    libyaml cannot read is left for the parser, which gives the better message.
    """
    import yaml

    value_count = 0
    key = ""
    levels: list[_Level] = []
    with contextlib.suppress(yaml.YAMLError):
        for event in yaml.parse(source, yaml.CBaseLoader):
            if isinstance(event, yaml.CollectionEndEvent):
                levels.pop()
            if not isinstance(event, yaml.NodeEvent):
                continue
            if levels and levels[-1].count_node():
                if len(levels) == 1:
                    key = getattr(event, "value", "")
            else:
                value_count += 1
                if value_count > MAX_YAML_VALUES or len(levels) > DEEPEST_YAML:
                    raise BadInputError(f"{name}: {_LIMITS}")
            if len(levels) == 2 and levels[1].nodes > longest.get(key, math.inf):
                raise BadInputError(
                    f"{name}: {key}: there are more than the limit of {longest[key]}"
                )
            if isinstance(event, yaml.CollectionStartEvent):
                levels.append(_Level(isinstance(event, yaml.MappingStartEvent)))


@dataclasses.dataclass
class _Level:
    """Counts the nodes of one list or mapping."""

    is_mapping: bool
    nodes: int = 0

    def count_node(self) -> bool:
        """Count one more node, and tell whether that is a key."""
        self.nodes += 1
        return self.is_mapping and self.nodes % 2 == 1


def _syntax_error(error: YAMLError, text: str, name: str) -> str:
    """Word a parser's error, with advice for the common mistakes."""
    mark = getattr(error, "problem_mark", None)
    line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
    problem = getattr(error, "problem", None) or getattr(error, "reason", "unreadable text")
    if isinstance(error, ReaderError):
        problem += "; save the file as plain UTF-8 text"
    elif "\\t" in problem or re.match(r" *\t", (text + "\n").split("\n")[line]):
        problem = "YAML does not allow a tab here; indent with spaces"
    elif text.lstrip().startswith("```"):
        problem = "these backticks are Markdown; delete the lines that have them"
    elif "\xa0" in text:
        space_line = text.count("\n", 0, text.find("\xa0"))
        if space_line in (line - 1, line):
            line = space_line
            problem = "this line has a no-break space; replace it with a plain one"
    return f"{name}:{line + 1}: {problem}"


def _merged(first: Any, second: Any) -> Any:
    """Merge two mappings recursively. For any other pair of values, the second wins."""
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second
    return first | {key: _merged(first.get(key), value) for key, value in second.items()}


class _Builder:
    """Turns YAML nodes into only mappings, lists and scalars, so that no tag can run code."""

    def __init__(
        self,
        document: Document,
        yaml: YAML,
        as_text: bool,
        repeats: bool,
        allows_nul: bool,
        plain: Callable[[str], Any] | None,
    ) -> None:
        self._plain = plain
        self._allows_repeats = repeats
        self._allows_nul = allows_nul
        self._text_tags = ["str", "timestamp", "value"]
        if as_text:
            self._text_tags += ["int", "float"]
        self._document = document
        self._constructor = yaml.constructor
        self._value_count = 0

    def build(self, node: Node, path: KeyPath) -> Any:
        self._value_count += 1
        self._document.lines.setdefault(path, node.start_mark.line + 1)
        if self._value_count > MAX_YAML_VALUES or len(path) > DEEPEST_YAML:
            raise self._document.error((), _LIMITS)
        kind = str(node.tag).removeprefix(_TAG)
        if isinstance(node, MappingNode) and kind == "map":
            return self._mapping(node, path)
        if kind == "seq" and not isinstance(node, ScalarNode | MappingNode):
            return [self.build(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, ScalarNode) and self._plain and not node.style:
            return self._plain(node.value)
        if isinstance(node, ScalarNode) and kind in self._text_tags:
            return self._text(node.value, path)
        if isinstance(node, ScalarNode) and kind in ("int", "float", "bool", "null"):
            try:
                return getattr(self._constructor, f"construct_yaml_{kind}")(node)
            except (ValueError, KeyError, IndexError):
                raise self._document.error(path, f'cannot read "{node.value}" as {kind}') from None
        raise self._document.error(path, f"the tag {node.tag} is not supported")

    def _text(self, text: str, path: KeyPath) -> str:
        """Check a string's characters, and join its surrogate pairs.

        An escape can give a code that is not a character, and JSON writes a rare character as a
        pair of surrogates.
        """
        if "\0" in text and not self._allows_nul:
            raise self._document.error(path, f"{text!a} has a NUL character")
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise self._document.error(path, f"{text!a} has half of a character") from None

    def _mapping(self, node: MappingNode, path: KeyPath) -> dict[str, Any]:
        """Build a mapping, with its `<<` merges applied, and record the line of each key."""
        lines = self._document.lines
        merged = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, ScalarNode):
                raise self._document.error(path, "a key must be plain text")
            key = self._text(key_node.value, path)
            first_line = lines.get((*path, key))
            lines[(*path, key)] = key_node.start_mark.line + 1
            if key in own and not self._allows_repeats:
                message = f'key "{key}" is repeated; it is first on line {first_line}'
                raise self._document.error(path, message, key)
            value = self.build(value_node, (*path, key))
            if str(key_node.tag) != _TAG + "merge":
                own[key] = _merged(own.get(key), value)
                continue
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._document.error(path, "<< merges only mappings", key)
                merged.update(source)
        return merged | own
