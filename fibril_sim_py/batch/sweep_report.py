"""The folder of a sweep: what is finished so far, `results.csv`, `junit.xml` and the traces."""

import csv
import io
import json
import re
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from ..core.errors import BadInputError, WriteError
from ..core.outputs import Claim, check_writable
from ..core.time import NS_PER_S
from ..trace.command import replay_command
from .results import Done, measures
from .sweep_job import Job, Row

_PROGRESS = "progress.jsonl"
_NOT_MADE = Row(-1, "error", "not run: the sweep was cut short")
_OURS = re.compile(
    r"progress\.jsonl|results\.csv|junit\.xml|index\.html|(run_\d+_seed_\d+|minimal)\.(mcap|html)|minimal\.yaml"
)


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value if isinstance(value, int | float) else json.dumps(value)
    value = escaped(value)
    return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value


def _xml_text(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "?", text)


def escaped(text: str) -> str:
    """With each control character as Python would write it, so that a row is one plain line."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text
    )


def trace_name(job: Job) -> str:
    return f"run_{job.run:04d}_seed_{job.seed}.mcap"


class SweepFolder:
    """`fingerprint` tells this sweep from another, so that only the same one is resumed."""

    def __init__(self, folder: Path, fingerprint: str, overwrite: bool) -> None:
        self.folder, self._progress = folder, folder / _PROGRESS
        self.rows: dict[int, Row] = {}
        check_writable(self._progress)
        self._claim = Claim(self._progress)
        try:
            self._resume(fingerprint, overwrite)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._claim.close()

    def _resume(self, fingerprint: str, overwrite: bool) -> None:
        folder = self.folder
        try:
            ours = [file for file in folder.iterdir() if _OURS.fullmatch(file.name)]
            if odd := [file for file in ours if not file.is_file()]:
                raise BadInputError(f"{odd[0]} is not a file; remove it, or choose another --out")
            lines = self._progress.read_bytes().split(b"\n")[:-1] if self._progress.exists() else []
            if overwrite:
                lines = []
                for file in ours:
                    file.unlink()
            elif (lines or set(ours) - {self._progress}) and lines[:1] != [
                json.dumps(fingerprint).encode()
            ]:
                raise BadInputError(
                    f"{folder} holds another sweep, or one of other code; choose another, or pass "
                    "--overwrite"
                )
            rows = (msgspec.json.decode(line, type=Row) for line in lines[1:])
            self.rows = {row.run: row for row in rows}
            with self._progress.open("ab") as progress:  # A kill may have left half a line.
                progress.truncate(sum(len(line) + 1 for line in lines))
                progress.write(b"" if lines else json.dumps(fingerprint).encode() + b"\n")
        except OSError as error:
            raise BadInputError(f"cannot write to {folder}: {error.strerror}") from None
        except msgspec.DecodeError as error:
            raise BadInputError(
                f"{self._progress} is damaged ({error}); pass --overwrite"
            ) from None

    def add(self, job: Job, row: Row) -> None:
        try:
            if row.trace:
                self.replace(trace_name(job), row.trace)
            message = row.message.encode(errors="backslashreplace").decode()
            row = structs.replace(row, trace=b"", message=message)
            with self._progress.open("ab") as progress:
                progress.write(msgspec.json.encode(row) + b"\n")
        except OSError as error:
            raise self._failure(error) from None
        self.rows[row.run] = row

    def done(self, jobs: Sequence[Job]) -> Done:
        return [(job, self.rows[job.run]) for job in jobs if job.run in self.rows]

    def write_reports(self, jobs: Sequence[Job], suite_name: str) -> None:
        done = self.done(jobs)
        self.replace("results.csv", self._table(jobs, done).encode())
        self.replace("junit.xml", self._junit(jobs, _xml_text(suite_name)))

    def _failure(self, error: OSError) -> WriteError:
        return WriteError(f"cannot write to {self.folder}: {error.strerror}")

    def replace(self, name: str, data: bytes) -> None:
        """Whole or not at all."""
        draft = self.folder / f".{name}.part"
        try:
            draft.write_bytes(data)
            draft.replace(self.folder / name)
        except OSError as error:
            raise self._failure(error) from None
        finally:
            draft.unlink(missing_ok=True)

    def _table(self, jobs: Sequence[Job], done: Done) -> str:
        with io.StringIO(newline="") as file:
            table, keys = csv.writer(file), map(_cell, jobs[0].variant.values)
            columns = list(dict.fromkeys(name for _, row in done for name in measures(row)))
            usual = ["run", "seed", *keys, "outcome", "time_s", "state_digest", "trace", "message"]
            table.writerow([*usual, *map(_cell, columns)])
            for job, row in done:
                facts = (row.outcome, row.session_time_ns / NS_PER_S, row.state_digest)
                cells = (job.run, job.seed, *job.variant.values.values(), *facts)
                own = measures(row)
                more = (own.get(name, "") for name in columns)
                table.writerow(map(_cell, (*cells, self._trace_of(job), row.message, *more)))
            return file.getvalue()

    def _trace_of(self, job: Job) -> str:
        return trace_name(job) if (self.folder / trace_name(job)).exists() else ""

    def _junit(self, jobs: Sequence[Job], name: str) -> bytes:
        """A run that was not made is an error, so that a sweep that is cut short never passes."""
        done = [(job, self.rows.get(job.run, _NOT_MADE)) for job in jobs]
        outcomes = [row.outcome for _, row in done]
        counts = {
            "tests": len(done),
            "failures": outcomes.count("failed"),
            "errors": outcomes.count("error"),
        }
        root = ET.Element("testsuites")
        suite = ET.SubElement(root, "testsuite", {k: str(n) for k, n in counts.items()}, name=name)
        for job, row in done:
            label = " ".join(
                f"{k}={v}" for k, v in {"seed": job.seed, **job.variant.values}.items()
            )
            case = ET.SubElement(suite, "testcase", classname=name, name=_xml_text(label))
            if row.outcome != "passed":
                tag = "failure" if row.outcome == "failed" else "error"
                element = ET.SubElement(case, tag, message=_xml_text(row.message))
                if trace := self._trace_of(job):
                    element.text = replay_command(trace, (p.path for p in job.setup.plugins))
        ET.indent(root)
        return bytes(ET.tostring(root, "utf-8", xml_declaration=True))
