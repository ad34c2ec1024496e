"""Which features are in use, so that a sweep need not ask each of the others whether it has work."""

from collections.abc import Sequence

from django.db.models import Model

from recovery.models.statements import select


def tables_with_rows(models: Sequence[type[Model]]) -> set[type[Model]]:
    [found] = select("SELECT " + ", ".join(f"EXISTS (SELECT 1 FROM {model._meta.db_table})" for model in models))
    return {model for model, has_rows in zip(models, found, strict=True) if has_rows}
