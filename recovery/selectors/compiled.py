"""Queries that pages repeat unchanged. Building one with the ORM takes several times as long as running it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet
from django.utils.functional import cached_property

from recovery.models.statements import aware, select


@dataclass(frozen=True)
class Compiled:
    """Keep it, and each call of `rows` asks the database afresh. It suits columns of text, numbers and times."""

    names: tuple[str, ...]
    sql: str  # Empty if it can match nothing.
    values: tuple[Any, ...] = ()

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

    @cached_property
    def _with_its_values(self) -> str:
        """Quoted by the driver, as Django has it do. A prepared plan uses a partial index only if it sees them."""
        text: str = connection.ops.compose_sql(self.sql, self.values)  # type: ignore[attr-defined]
        return text.replace("%", "%%").replace("{", "{{").replace("}", "}}")

    def rows(self) -> list[dict[str, Any]]:
        if not self.sql:
            return []
        if connection.vendor == "postgresql":
            found = select(self._with_its_values)
        else:
            with connection.cursor() as cursor:
                cursor.execute(self.sql, self.values)
                found = [[aware(v) if isinstance(v, datetime) else v for v in row] for row in cursor.fetchall()]
        return [dict(zip(self.names, row, strict=True)) for row in found]
