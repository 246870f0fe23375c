"""Keeps the folder of a sweep: its lock, the runs that are finished, and their traces."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from ..errors import BadInputError, WriteError
from ..files.writing import PathLock, check_writable, whole_files, write_files
from .job import Job, RunResult
from .junit import junit_xml
from .results import Done
from .results_csv import results_csv

_PROGRESS = "progress.jsonl"
_OUR_FILE_NAMES = re.compile(
    r"progress\.jsonl|results\.csv|junit\.xml|index\.html"
    r"|(run_\d+_seed_\d+|minimal)\.(mcap|html)|minimal\.yaml"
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
            table = results_csv(self.done(jobs), self._trace_of).encode()
            junit = junit_xml(suite_name, jobs, self.rows, self._trace_of)
            self.write({"results.csv": table, "junit.xml": junit})

    def write(self, files: Mapping[str, bytes]) -> None:
        write_files({self.folder / name: data for name, data in files.items()})

    def _trace_of(self, job: Job) -> str:
        """Give the file name of a job's trace, or "" if it has none."""
        return trace_name(job) if (self.folder / trace_name(job)).exists() else ""
