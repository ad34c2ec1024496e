"""Drill files: TOML to a checked Plan, with errors that name the line."""

from pathlib import Path

from recovery.domain.drills.plans import Plan, parse_plan
from recovery.domain.errors import BadInput
from recovery.readers.redaction import mask_error
from recovery.readers.text import printable
from recovery.readers.toml_files import line_of, parse_toml, read_toml_text


def read_drill_file(path: Path) -> Plan:
    text = read_toml_text(path, "the drill file", if_empty="it must name a workflow and its commands")
    document = None
    try:
        document = parse_toml(text)
        return parse_plan(document)
    except BadInput as error:
        line = error.line or line_of(error.cause, text)
        raise BadInput(mask_error(error, state=document).cause, file=printable(str(path)), line=line) from None
