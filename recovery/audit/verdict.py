"""What `verify` says of an export that holds: what that proves, and what it does not."""

from collections.abc import Iterator, Sequence

from recovery.audit.heads import SignedHead
from recovery.audit.verifier import Proved
from recovery.domain.values import as_text

MAX_STATEMENT_LENGTH = 300


def proved_lines(proved: Proved, earlier: SignedHead | None, files: Sequence[str]) -> Iterator[str]:
    head = proved.head
    yield f"Key {proved.key.label} signed the head of log {head.origin}, at {_entries(head.size)}."
    if proved.unlinked:
        yield f"Each of the file's {_entries(proved.entries)} is unchanged in the log of its own page's signed head."
    elif proved.entries:
        yield f"That log holds the file's {_entries(proved.entries)}, unchanged and in this order."
    if _is_whole(proved):
        yield "They are the whole log up to that head."
    elif proved.entries > 1 and not proved.has_gaps:
        yield f"They are numbers {proved.first} to {proved.last}, with none left out between."
    if proved.records:
        bare = f" ({proved.bare_records} without a result, dropped since)" if proved.bare_records else ""
        yield f"Journal records that are as the entries committed to them: {proved.records}{bare}."
    if proved.documents:
        yield f"Documents that are as the key signed them: {proved.documents}."
    for name in files:
        yield f"The file {name} is as the key signed it."
    for name, value in proved.statements.items():
        text = as_text(value)
        cut = text if len(text) <= MAX_STATEMENT_LENGTH else f"{text[:MAX_STATEMENT_LENGTH]}... (see the last line)"
        yield f"The key signed this statement of {name}: {cut}"
    if earlier:
        yield f"The log begins with the {_entries(earlier.size)} of the earlier head: none was changed or removed."


def unproved_lines(proved: Proved, earlier: SignedHead | None, files: Sequence[str]) -> Iterator[str]:
    if isinstance(vouched := proved.statements.get("files"), dict) and len(files) < len(vouched):
        yield f"That your copy of {', '.join(vouched)} is the one that was signed. To check, give it with --file."
    if proved.unlinked:
        yield f"That the last head's log holds the first {_entries(proved.unlinked)}: the pages leave gaps between."
    if not _is_whole(proved):
        yield "Completeness. Inclusion is not completeness: the log has other entries, which this file does not show."
    if not earlier:
        yield "That the key's holder never rewrote the log. To check, give a head that you kept with --since-head."
    elif earlier.origin != proved.head.origin:
        yield f"That nothing was lost after the earlier head. The log was {earlier.origin}, and restarted after a fork."
    if proved.closed_records:
        yield f"What {proved.closed_records} journal records say: they are committed to, but withheld or erased."
    if proved.documents or proved.statements:
        yield "That the documents and statements are a fair account. They are the console's signed word."
    yield "That all that happened was reported to the console, or that what was reported is true."


def _is_whole(proved: Proved) -> bool:
    return 0 < proved.entries == proved.head.size


def _entries(count: int) -> str:
    return f"{count:,} {'entry' if count == 1 else 'entries'}"
