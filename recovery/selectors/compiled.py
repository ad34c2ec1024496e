"""Queries that pages repeat unchanged. Building one with the ORM takes several times as long as running it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet

from recovery.models.statements import aware


@dataclass(frozen=True)
class Compiled:
    """Keep it, and each call of `rows` asks the database afresh. It suits columns of text, numbers and times."""

    names: tuple[str, ...]
    sql: str  # Empty if it can match nothing.
    values: tuple[object, ...] = ()

    @classmethod
    def of(cls, rows: QuerySet[Any], *names: str) -> Self:
        try:
            return cls(names, *rows.values_list(*names).query.sql_with_params())
        except EmptyResultSet:
            return cls(names, "")

    @classmethod
    def counts(cls, lists: Mapping[str, QuerySet[Any]], limit: int | None) -> Self:
        """One row, with how many each list has. With a limit, it stops counting there."""
        # In a list's own order, the planner reads its index and never gambles on finding enough rows in the table.
        parts = [cls.of(rows[:limit] if limit else rows.order_by(), "pk") for rows in lists.values()]
        columns = (f"(SELECT COUNT(*) FROM ({part.sql}) AS listed)" if part.sql else "0" for part in parts)
        return cls(tuple(lists), f"SELECT {', '.join(columns)}", tuple(v for part in parts for v in part.values))

    def rows(self) -> list[dict[str, Any]]:
        if not self.sql:
            return []
        with connection.cursor() as cursor:
            cursor.execute(self.sql, self.values)
            found = cursor.fetchall()
        if connection.vendor == "sqlite":
            found = [[aware(each) if isinstance(each, datetime) else each for each in row] for row in found]
        return [dict(zip(self.names, row, strict=True)) for row in found]
