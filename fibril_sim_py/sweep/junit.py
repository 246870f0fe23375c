"""Writes a sweep's results as `junit.xml`, which CI servers show as test results."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Callable, Mapping, Sequence

from ..trace.command import replay_command
from .job import Job, RunResult

_NOT_MADE = RunResult(-1, "error", "not run: the sweep was cut short")


def _xml_text(text: str) -> str:
    """Replace control characters, and others that XML does not allow."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "?", text)


def junit_xml(
    suite_name: str,
    jobs: Sequence[Job],
    rows: Mapping[int, RunResult],
    trace_of: Callable[[Job], str],
) -> bytes:
    """Give the file's content. `trace_of` names a job's trace, or gives "" if it has none.

    A run that was not made is an error, so that a sweep that is cut short never passes.
    """
    name = _xml_text(suite_name)
    done = [(job, rows.get(job.run, _NOT_MADE)) for job in jobs]
    outcomes = [row.outcome for _, row in done]
    counts = {
        "tests": len(done),
        "failures": outcomes.count("failed"),
        "errors": outcomes.count("error"),
    }
    root = ET.Element("testsuites")
    suite = ET.SubElement(root, "testsuite", {k: str(n) for k, n in counts.items()}, name=name)
    for job, row in done:
        parameters = {"seed": job.seed, **job.variant.values}
        label = " ".join(f"{key}={value}" for key, value in parameters.items())
        case = ET.SubElement(suite, "testcase", classname=name, name=_xml_text(label))
        if row.warning:
            ET.SubElement(case, "system-err").text = _xml_text(row.warning)
        if row.outcome != "passed":
            tag = "failure" if row.outcome == "failed" else "error"
            element = ET.SubElement(case, tag, message=_xml_text(row.message))
            if trace := trace_of(job):
                element.text = replay_command(trace, (p.path for p in job.setup.plugins))
    ET.indent(root)
    return bytes(ET.tostring(root, "utf-8", xml_declaration=True))
