"""Policy files: TOML to a checked Policy, with errors that name the line."""

from pathlib import Path

from recovery.destinations import check_policy
from recovery.domain import fields
from recovery.domain.errors import BadInput
from recovery.domain.policy import Policy, parse_policy
from recovery.domain.values import Json, JsonObject
from recovery.readers.redaction import mask_error
from recovery.readers.toml_files import check_size, cleaned, line_of, parse_toml, read_toml_text

_SECTIONS = fields.shaped(dict.fromkeys(("workflows?", "destinations?"), fields.mapping_of(fields.table)), closed=True)


def read_policy_text(path: Path) -> str:
    return read_toml_text(path, "the policy", if_empty="if no policy is meant, put a comment in it")


def parse_policy_text(text: str, *, name: str = "policy", second_person: bool = True) -> Policy:
    document: Json = None
    try:
        check_size(text, "the policy")
        text = cleaned(text)
        document = parse_toml(text)
        policy = parse_policy(document, second_person=second_person)
        check_policy(policy)
    except (OverflowError, RecursionError):
        cause = "`secret_patterns`: a pattern is too large or too deeply nested"
        raise BadInput(cause, file=name) from None
    except BadInput as error:
        line = error.line or (line_of(error.cause, text) if document else None)
        raise BadInput(mask_error(error, state=document).cause, file=name, line=line) from None
    return policy


def written_tables(text: str) -> dict[tuple[str, str], JsonObject]:
    """Of a valid policy: each workflow's and each destination's table as it is written, by section and name."""
    sections = _SECTIONS(parse_toml(cleaned(text)))
    return {(section, name): table for section, tables in sections.items() for name, table in tables.items()}
