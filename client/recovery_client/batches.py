"""Keeps batches within the console's limits, and one bad record from holding up the receipts behind it."""

from collections.abc import Callable, Iterator

from recovery_client.errors import ConsoleError
from recovery_client.link import RESULTS
from recovery_client.values import JsonObject, describe, encode

MAX_BATCH_RECORDS = 900
MAX_BATCH_BYTES = 2 * 2**20


def first_batch(records: list[JsonObject]) -> list[JsonObject]:
    size = 0
    for count, record in enumerate(records):
        size += len(encode(record))
        if count == MAX_BATCH_RECORDS or (count and size > MAX_BATCH_BYTES):
            return records[:count]
    return records[:]


def blames_records(error: ConsoleError) -> bool:
    """A proxy's 413 has no code, and its limit may be lower than the console's."""
    return error.code == "bad_input" or error.status == 413


def send_batch(
    batch: list[JsonObject], post: Callable[[list[JsonObject]], JsonObject], refused: Callable[[ConsoleError], None]
) -> Iterator[JsonObject]:
    """Yields the console's replies. A batch is stored whole or not at all, so one that is refused is halved."""
    try:
        yield post(batch)
    except ConsoleError as error:
        if not blames_records(error):
            raise
        if middle := len(batch) // 2:
            yield from send_batch(batch[:middle], post, refused)
            yield from send_batch(batch[middle:], post, refused)
            return
        if "seq" in batch[0]:
            yield post([stand_in(batch[0], error)])
        refused(error)


def stand_in(record: JsonObject, error: ConsoleError) -> JsonObject:
    """Fills a refused record's position, so that no gap opens. An attempt whose result is refused stays in doubt."""
    place = {field: record[field] for field in ("workflow", "run", "at", "epoch", "seq")} | {"error": describe(error)}
    if record["type"] in RESULTS:
        return place | {"type": "action.uncertain", "action": record["action"], "dispatch": record["dispatch"]}
    return place | {"type": "x.refused", "refused": record["type"]}
