"""Keeps the folder of a sweep: the finished runs, `results.csv`, `junit.xml` and the traces."""

import csv
import io
import json
import re
import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from ..core.data.time import NS_PER_S
from ..errors import BadInputError, WriteError
from ..files.writing import PathLock, check_writable, whole_files, write_files
from ..trace.command import replay_command
from .job import Job, RunResult
from .results import Done, measures

_PROGRESS = "progress.jsonl"
_NOT_MADE = RunResult(-1, "error", "not run: the sweep was cut short")
_OUR_FILE_NAMES = re.compile(
    r"progress\.jsonl|results\.csv|junit\.xml|index\.html|(run_\d+_seed_\d+|minimal)\.(mcap|html)|minimal\.yaml"
)


def _cell(value: object) -> object:
    """Format a value for the CSV file. Quote text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value if isinstance(value, int | float) else json.dumps(value)
    value = escaped(value)
    return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value


def _xml_text(text: str) -> str:
    """Replace control characters, and others that XML does not allow."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "?", text)


def escaped(text: str) -> str:
    """Escape each control character as Python would, so that a row is one plain line."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text
    )


def trace_name(job: Job) -> str:
    return f"run_{job.run:04d}_seed_{job.seed}.mcap"


class SweepFolder:
    """Locks the output folder of one sweep, and stores its results as they arrive.

    `fingerprint` tells this sweep from another. If `resumes` is set, the rows of an earlier attempt
    at the same sweep are kept. Otherwise the earlier files stay as they are until the first new row
    comes.
    """

    def __init__(self, folder: Path, fingerprint: str, overwrite: bool, resumes: bool) -> None:
        self.folder = folder
        self.rows: dict[int, RunResult] = {}
        self.earlier_runs = 0  # How many runs of this sweep the folder held already.
        self._progress = folder / _PROGRESS
        self._header = json.dumps(fingerprint).encode()
        # The valid length of the progress file. While it is 0, the next row starts a new file.
        self._kept_bytes = 0
        check_writable(self._progress)
        self._lock = PathLock(folder / "results")
        try:
            self._read_earlier(overwrite, resumes)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._lock.close()

    def _our_files(self) -> list[Path]:
        return [file for file in self.folder.iterdir() if _OUR_FILE_NAMES.fullmatch(file.name)]

    def _read_earlier(self, overwrite: bool, resumes: bool) -> None:
        """Check that the folder holds no other sweep, and load the rows to resume from."""
        try:
            ours = self._our_files()
            if not_files := [file for file in ours if not file.is_file()]:
                raise BadInputError(
                    f"{not_files[0]} is not a file; remove it, or choose another --out"
                )
            if overwrite:
                return
            # A kill may have left half a line.
            lines = self._progress.read_bytes().split(b"\n")[:-1] if self._progress.exists() else []
            holds_a_sweep = lines or set(ours) - {self._progress}
            if holds_a_sweep and lines[:1] != [self._header]:
                raise BadInputError(
                    f"{self.folder} holds another sweep, or one of other code or another release; "
                    "choose another, or pass --overwrite"
                )
            self.earlier_runs = len(lines[1:])
            if resumes:
                rows = (msgspec.json.decode(line, type=RunResult) for line in lines[1:])
                self.rows = {row.run: row for row in rows}
                self._kept_bytes = sum(len(line) + 1 for line in lines)
        except OSError as error:
            raise BadInputError(f"cannot write to {self.folder}: {error.strerror}") from None
        except msgspec.DecodeError as error:
            raise BadInputError(
                f"{self._progress} is damaged ({error}); pass --overwrite"
            ) from None

    def add(self, job: Job, row: RunResult) -> None:
        """Store the result of a run, and its trace if it has one."""
        message = row.message.encode(errors="backslashreplace").decode()
        stored = structs.replace(row, trace=b"", message=message)
        line = msgspec.json.encode(stored) + b"\n"
        files = {self.folder / trace_name(job): row.trace} if row.trace else {}
        try:
            if self._kept_bytes:
                write_files(files)
                self._append(line)
            else:
                self._start_afresh(files, self._header + b"\n" + line)
        except OSError as error:
            raise WriteError(f"cannot write to {self.folder}: {error.strerror}") from None
        self.rows[row.run] = stored

    def _append(self, line: bytes) -> None:
        with self._progress.open("ab") as progress:
            progress.truncate(self._kept_bytes)
            progress.write(line)
        self._kept_bytes += len(line)

    def _start_afresh(self, files: dict[Path, bytes], progress: bytes) -> None:
        """Write the first row, and delete the earlier files once it is known to fit on the disk."""
        with whole_files(*files, self._progress) as drafts:
            for draft, data in zip(drafts, [*files.values(), progress], strict=True):
                draft.write_bytes(data)
            for file in self._our_files():
                file.unlink()
        self._kept_bytes = len(progress)

    def done(self, jobs: Sequence[Job]) -> Done:
        """Give each job that has finished, with its result."""
        return [(job, self.rows[job.run]) for job in jobs if job.run in self.rows]

    def write_reports(self, jobs: Sequence[Job], suite_name: str) -> None:
        """Write `results.csv` and `junit.xml`.

        Until there is a row, nothing is written, and an earlier sweep stays as it is.
        """
        if self.rows:
            table = self._table(jobs, self.done(jobs)).encode()
            self.write(
                {"results.csv": table, "junit.xml": self._junit(jobs, _xml_text(suite_name))}
            )

    def write(self, files: Mapping[str, bytes]) -> None:
        write_files({self.folder / name: data for name, data in files.items()})

    def _table(self, jobs: Sequence[Job], done: Done) -> str:
        """Give the text of `results.csv`."""
        with io.StringIO(newline="") as file:
            table = csv.writer(file)
            keys = map(_cell, jobs[0].variant.values)
            columns = list(dict.fromkeys(name for _, row in done for name in measures(row)))
            usual = ["run", "seed", *keys, "outcome", "time_s", "state_digest", "trace", "message"]
            table.writerow([*usual, *map(_cell, columns)])
            for job, row in done:
                facts = (row.outcome, row.session_time_ns / NS_PER_S, row.state_digest)
                cells = (job.run, job.seed, *job.variant.values.values(), *facts)
                measured = measures(row)
                more = (measured.get(name, "") for name in columns)
                table.writerow(map(_cell, (*cells, self._trace_of(job), row.message, *more)))
            return file.getvalue()

    def _trace_of(self, job: Job) -> str:
        """Give the file name of a job's trace, or "" if it has none."""
        return trace_name(job) if (self.folder / trace_name(job)).exists() else ""

    def _junit(self, jobs: Sequence[Job], name: str) -> bytes:
        """Give the content of `junit.xml`.

        A run that was not made is an error, so that a sweep that is cut short never passes.
        """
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
            parameters = {"seed": job.seed, **job.variant.values}
            label = " ".join(f"{key}={value}" for key, value in parameters.items())
            case = ET.SubElement(suite, "testcase", classname=name, name=_xml_text(label))
            if row.warning:
                ET.SubElement(case, "system-err").text = _xml_text(row.warning)
            if row.outcome != "passed":
                tag = "failure" if row.outcome == "failed" else "error"
                element = ET.SubElement(case, tag, message=_xml_text(row.message))
                if trace := self._trace_of(job):
                    element.text = replay_command(trace, (p.path for p in job.setup.plugins))
        ET.indent(root)
        return bytes(ET.tostring(root, "utf-8", xml_declaration=True))
