"""From an order to a file's bytes. They come lazily, so an export of any size needs little memory."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import StrEnum

from django.utils import timezone
from django.utils.text import slugify

from recovery.domain.exporting import Format, Order, check_order
from recovery.domain.logs.document import log_document
from recovery.domain.logs.effects import Effect, effects_of
from recovery.domain.logs.lineage import Lineage
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject
from recovery.models import Actor, AuditEntry, Role, Run
from recovery.models.exports import Contents
from recovery.readers.redaction import refuse_secrets
from recovery.selectors.entries import oldest_first
from recovery.selectors.logs import lineages_in
from recovery.selectors.sampling import candidates, entries_to_feed, sample_of
from recovery.services import audit, bundles
from recovery.services.bundles import EXPORTED
from recovery.services.exporting import pages, sheets

CONTENT_TYPES = {
    Format.BUNDLE: "application/jsonl",
    Format.JSONL: "application/jsonl",
    Format.CSV: "text/csv; charset=utf-8",
    Format.HTML: "text/html; charset=utf-8",
}


class Stage(StrEnum):
    RUNS = "runs"
    ENTRIES = "entries"


Progress = Callable[[Stage, int, int], None]


def require_auditor(actor: Actor, order: Order) -> None:
    """A refusal is logged."""
    if order.workflow and actor.has(Role.AUDITOR, order.workflow):
        return
    if order.workflow or not actor.has_anywhere(Role.AUDITOR):
        with audit.refusals_logged(EXPORTED, actor, {"format": order.format.value, "selection": order.selection}):
            actor.require(Role.AUDITOR, order.workflow)


def accept_order(actor: Actor, order: Order) -> None:
    require_auditor(actor, order)
    check_order(order)
    refuse_secrets("the selection", order.workflow, order.run, order.by, order.kind, order.tool)


class Making:
    """One export. Read `chunks()` to its end; only then is `contents` complete."""

    def __init__(self, actor: Actor, order: Order, progress: Progress = lambda stage, done, total: None) -> None:
        accept_order(actor, order)
        self.with_arguments = actor.sees_arguments and not order.without_arguments
        self.actor, self.order, self.progress = replace(actor, sees_arguments=self.with_arguments), order, progress
        self.sample = sample_of(self.actor, order)
        self.contents = Contents(misses=self.sample.misses)
        self.made_at = timezone.now()

    def chunks(self) -> Iterator[bytes]:
        """The export is logged before its first byte leaves."""
        if self.order.format != Format.BUNDLE:
            audit.record(EXPORTED, self.actor, self._detail(), run=self._only_run())
        writers = {
            Format.BUNDLE: self._bundle,
            Format.JSONL: self._feed,
            Format.CSV: self._csv,
            Format.HTML: self._html,
        }
        digest = hashlib.sha256()
        for chunk in writers[self.order.format]():
            digest.update(chunk)
            self.contents.size += len(chunk)
            yield chunk
        self.contents.sha256 = digest.hexdigest()

    def sign(self, name: str) -> bytes:
        """The statement that ties a population's count to the file of this name."""
        population = {"population": {"count": self.contents.effects}, "files": {name: self.contents.sha256}}
        return bundles.signed_statement(self._statements() | population)

    def _detail(self) -> JsonObject:
        what = "effects" if self.order.effects else self.order.format.value
        return {"format": what, "selection": self.order.selection, "with_arguments": self.with_arguments}

    def _only_run(self) -> Run | None:
        named = list(candidates(self.actor, self.order)[:2]) if self.order.run else []
        return named[0] if len(named) == 1 else None

    def _statements(self) -> JsonObject:
        scope = self.actor.workflows(Role.AUDITOR)
        limited: JsonObject = {} if scope is None else {"auditors_workflows": sorted(scope)}
        limited |= {"drills": "left out"} if self.order.leaves_drills_out else {}
        misses = {"misses": self.sample.misses} if self.order.references else {}
        return {"selection": self.order.selection | limited, "as_of": format_time(self.made_at), **misses}

    def _lineages(self, *, with_entries: bool) -> Iterator[tuple[int, Lineage]]:
        done, total = 0, self.sample.runs.count()
        for id, lineage in lineages_in(self.sample.runs, with_entries=with_entries):
            yield id, lineage
            done += len(lineage.runs)
            self.progress(Stage.RUNS, done, max(done, total))

    def _logs(self) -> Iterator[tuple[int, JsonObject]]:
        self.contents.logs = 0
        for id, lineage in self._lineages(with_entries=True):
            self.contents.logs += 1
            yield id, log_document(lineage, with_arguments=self.with_arguments)

    def _entries(self, *, without_a_run: bool = False) -> Iterator[AuditEntry]:
        entries = self.sample.entries.filter(run=None) if without_a_run else self.sample.entries
        total, self.contents.entries = entries.count(), 0
        newest = AuditEntry.objects.order_by("id").values_list("pk", flat=True).last() or 0  # Writers go on.
        for entry in oldest_first(entries.filter(pk__lte=newest)):
            yield entry
            self.contents.entries += 1
            self.progress(Stage.ENTRIES, self.contents.entries, max(self.contents.entries, total))

    def _bundle(self) -> Iterator[bytes]:
        statements = self._statements()

        def documents() -> Iterator[tuple[str, JsonObject]]:
            for id, log in self._logs():
                yield f"recovery-log-{id}-{slugify(log['original_run'])[:60] or 'run'}.json", log
            statements["recovery_logs"] = self.contents.logs

        def counted(done: int, total: int) -> None:
            self.contents.entries = done
            self.progress(Stage.ENTRIES, done, total)

        return bundles.export_bundle(
            actor=self.actor,
            detail=self._detail(),
            entries=self.sample.backing,
            runs=self.sample.runs,
            run=self._only_run(),
            documents=documents(),
            statements=statements,
            since=self.order.since_head,
            with_records=self.order.with_records,
            progress=counted,
        )

    def _feed(self) -> Iterator[bytes]:
        page = bundles.feed(entries=entries_to_feed(self.actor, self.order), cursor=self.order.cursor)
        self.contents.entries, self.contents.next_cursor = page.count, page.next_cursor
        for done, line in enumerate(page.lines, 1):
            yield line
            self.progress(Stage.ENTRIES, min(done, page.count), page.count)

    def _csv(self) -> Iterator[bytes]:
        if self.order.effects:
            return sheets.effects(self._effects(), with_arguments=self.with_arguments)
        return sheets.entries(self._entries())

    def _effects(self) -> Iterator[Effect]:
        order, self.contents.effects = self.order, 0
        for _, lineage in self._lineages(with_entries=False):
            for effect in sorted(effects_of(lineage), key=lambda each: each.at):
                if order.covers(effect.at) and order.tool in ("", effect.action.plan.tool):
                    self.contents.effects += 1
                    yield effect

    def _html(self) -> Iterator[bytes]:
        cover = {"by": self.actor.name, "with_arguments": self.with_arguments, **self._statements()}
        logs = (log for _, log in self._logs())
        return pages.printable(cover, logs, self._entries(without_a_run=True), self.contents)
