"""What uploads and sources share: their choices, and their reports."""

import msgspec

from recovery.models.imports import FileSummary, ImportJob, Summary
from recovery.readers.choices import Choices
from recovery.services.imports import FileReport, ImportReport

FILES_REPORTED = 500
WARNINGS_REPORTED = 50
UNEXPECTED = "the import failed unexpectedly; the worker's log has the details"


def choices_of(job: ImportJob) -> Choices:
    return msgspec.json.decode(job.choices, type=Choices)


def encoded(value: Choices | Summary) -> str:
    return msgspec.json.encode(value).decode()


def summary_of(report: ImportReport) -> Summary:
    files = sorted(report.files, key=lambda file: (not file.error, not file.warnings))
    return Summary(
        [_file_summary(file) for file in files[:FILES_REPORTED]],
        max(len(files) - FILES_REPORTED, 0),
        sum(file.new_records for file in files),
        _first(report.warnings),
    )


def _file_summary(file: FileReport) -> FileSummary:
    problem = file.problem if file.error else ""
    return FileSummary(file.name, file.run_count, file.records, file.new_records, problem, _first(file.warnings))


def _first(warnings: list[str]) -> list[str]:
    more = len(warnings) - WARNINGS_REPORTED
    return [*warnings[:WARNINGS_REPORTED], f"And {more:,} more warnings."] if more > 0 else warnings
