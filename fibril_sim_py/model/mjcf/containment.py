"""Makes sure that a model from a trace reads nothing from the disk of whoever replays it."""

import re
from collections.abc import Iterable, Mapping

from ...errors import BadInputError
from ...files.xml import parse_xml
from .reader import FILE_KEYS, FOLDER_KEYS

_ASSET_NAME = re.compile(r"[0-9a-f]{24}(\.[^/\\.:]*)?")
_MJCF_TYPES = (None, "text/xml")


def check_self_contained(texts: Iterable[str], assets: Mapping[str, bytes]) -> None:
    """Raise unless each text, and each sub-model that it names, is MJCF as we write it.

    Such MJCF refers to no file outside `assets`.
    """
    waiting = list(texts)
    seen = set[str]()
    while waiting:
        for file in _checked_sub_models(waiting.pop(), assets) - seen:
            seen.add(file)
            waiting.append(assets[file].decode(errors="replace"))


def _checked_sub_models(text: str, assets: Mapping[str, bytes]) -> set[str]:
    """Check one MJCF text, and give the asset names of its sub-models."""
    # Two XML parsers can disagree about where a comment or a declaration ends.
    if "<!" in text or "<?" in text:
        raise BadInputError("the model holds an XML comment or declaration, which we never write")
    root = parse_xml(text, "the model")
    sub_models = set()
    if root.tag != "mujoco":
        raise BadInputError(f"the model holds a <{root.tag}>, which is not MJCF")
    for element in root.iter():
        tag = element.tag.lower()
        if tag == "compiler" and (keys := element.attrib.keys() & FOLDER_KEYS):
            raise BadInputError(f"the model sets {min(keys)}, a folder that it does not hold")
        for file in filter(None, map(element.get, FILE_KEYS)):
            if tag == "include" or file not in assets or not _ASSET_NAME.fullmatch(file):
                raise BadInputError(f'the model refers to "{file}", which it does not hold')
            if tag == "model":
                if not file.endswith(".xml") or element.get("content_type") not in _MJCF_TYPES:
                    raise BadInputError(f'its sub-model "{file}" is not MJCF')
                sub_models.add(file)
    return sub_models
