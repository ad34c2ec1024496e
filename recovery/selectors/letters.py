"""The words for some notices. They name workflows, runs, tools and people, and never arguments, results or comments."""

from collections import Counter

from django.conf import settings
from django.db.models import Max, QuerySet
from django.urls import reverse

from recovery.delivery.letters import Letter, Line
from recovery.domain.times import show_time
from recovery.models import Notice, QueueName, Topic

MOST_LINES = 12

# What one item is called, and what several are counted as. The most pressing come first.
_WORDS: dict[str, tuple[str, str, str]] = {
    Topic.EXPIRING: ("Approval about to expire", "approval about to expire", "approvals about to expire"),
    Topic.ASSIGNED: ("Assigned", "assignment", "assignments"),
    QueueName.APPROVALS: ("Approval needed", "approval needed", "approvals needed"),
    QueueName.SECOND_PERSON: ("Second person needed", "decision to second", "decisions to second"),
    QueueName.OUTCOME_UNKNOWN: ("Action in doubt", "action in doubt", "actions in doubt"),
    QueueName.STUCK_RUNS: ("Stuck run", "stuck run", "stuck runs"),
    Topic.OVERDUE: ("Overdue", "overdue item", "overdue items"),
}


def url_of(name: str, *args: int) -> str:
    return f"{settings.RECOVERY_BASE_URL}{reverse(name, args=args)}"


def letter_for_a_test() -> Letter:
    return Letter("", [Line("This is a test. Notifications from Recovery Console arrive here.", [], url_of("home"))])


def letter_for(notices: QuerySet[Notice]) -> Letter | None:
    """An item that came up twice is told once. Many become counts, and the first few."""
    distinct = notices.values_list("topic", "queue", "run", "action", "proposal").annotate(last=Max("id"))
    order = list(_WORDS)
    found = sorted((order.index(queue if topic == Topic.NEW else topic), id) for topic, queue, *_, id in distinct)
    rows = Notice.objects.select_related("run", "action").in_bulk([id for _, id in found[:MOST_LINES]])
    lines = [_line(rows[id]) for _, id in found[:MOST_LINES] if id in rows]
    if not lines:
        return None
    if len(found) > MOST_LINES:
        lines.append(Line(f"And {len(found) - MOST_LINES:,} more.", [], url_of("home")))
    counts = Counter(order[rank] for rank, _ in found)
    summary = ", ".join(f"{count:,} {_WORDS[group][1 if count == 1 else 2]}" for group, count in counts.items())
    return Letter(summary if len(found) > 1 else "", lines)


def _line(notice: Notice) -> Line:
    run, action = notice.run, notice.action
    what, names = ("{} in {} / {}", [action.tool]) if action else ("{} / {}", [])
    names += run.workflow, run.name
    if notice.topic == Topic.ASSIGNED:
        verb = "Escalated" if notice.escalated else "Assigned"
        return Line(f"{verb} to {{}} by {{}}: {what}", [notice.to, notice.by, *names], _page(notice))
    heading = _WORDS[Topic.EXPIRING if notice.topic == Topic.EXPIRING else notice.queue][0]
    if notice.queue == QueueName.STUCK_RUNS and not run.blockers:
        heading = "Ready to resume"
    if notice.since:
        return Line(f"Overdue. {heading} since {show_time(notice.since)}: {what}", names, _page(notice))
    until = action.approval_until if action and notice.queue != QueueName.OUTCOME_UNKNOWN else None
    return Line(f"{heading}: {what}{f' (until {show_time(until)})' if until else ''}", names, _page(notice))


def _page(notice: Notice) -> str:
    if notice.proposal_id:
        return url_of("proposal", notice.proposal_id)
    if not (action := notice.action):
        return url_of("run", notice.run_id)
    is_doubt = notice.queue == QueueName.OUTCOME_UNKNOWN or (
        notice.topic == Topic.ASSIGNED and not action.awaits_approver
    )
    return url_of("action" if is_doubt else "approval", action.pk)
