"""What makes search and the overview cost the same however many runs there are."""

from collections.abc import Sequence

from django.db import models
from django.db.models import Q

from recovery.models import statements


class Term(models.Model):
    """Something by which a run, or one of its actions, can be found."""

    text = models.TextField()
    # There are as many terms as records, and checking each one's run would slow an import.
    run = models.ForeignKey("Run", models.CASCADE, related_name="+", db_constraint=False)
    action = models.BigIntegerField()  # Its id, or 0 for the run itself. A foreign key would cost another index.
    private = models.BooleanField()  # It comes from arguments or a receipt.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["text", "run", "action", "private"], name="each_term_once")]

    @classmethod
    def insert(cls, rows: Sequence[tuple[str, int, int, bool]]) -> None:
        statements.insert(cls, ("text", "run_id", "action", "private"), rows, unless_there=True)


class Tally(models.Model):
    """How often something happened on one day. Writers only add rows, so they never wait for each other."""

    class Measure(models.TextChoices):
        INTERRUPTED = "interrupted"
        LOOKUP = "lookup"  # This and the rest say how a doubt was settled.
        WORKER = "worker"
        HAPPENED = "happened"
        DID_NOT_HAPPEN = "did_not_happen"
        SKIP = "skip"
        UNDONE = "undone"

    day = models.DateField()  # In UTC.
    workflow = models.TextField()
    measure = models.CharField(max_length=20, choices=Measure.choices)
    count = models.PositiveBigIntegerField()
    seconds = models.PositiveBigIntegerField()  # That those doubts lasted, in all.
    folded = models.BooleanField(default=False)  # The sweep adds the others to this one.

    class Meta:
        indexes = [
            models.Index(fields=["day"], name="tallies_by_day"),
            models.Index(fields=["id"], condition=Q(folded=False), name="loose_tallies"),
        ]
