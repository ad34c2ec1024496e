"""Holds a run's additions to its session back until the run ends, so that a state and its history never disagree."""

from agents import Session, TResponseInputItem

from recovery_client.values import JsonObject, digest


class HeldSession:
    """`held` is saved with each state: the `length` and `sha256` of the history at the start, and the `added` items."""

    def __init__(self, session: Session, held: JsonObject) -> None:
        self.session_id, self.session_settings = session.session_id, getattr(session, "session_settings", None)
        self._session, self._held = session, held

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        items = [*(await _all_items(self._session))[: self._held["length"]], *self._held["added"]]
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        self._held["added"] += items

    async def pop_item(self) -> TResponseInputItem | None:
        return self._held["added"].pop() if self._held["added"] else None

    async def clear_session(self) -> None:
        self._held["added"].clear()

    async def commit(self, *, again: bool) -> None:
        """`again` if an earlier process may have got this far."""
        if not (again and await self._is_committed()):
            await self._session.add_items(self._held["added"])

    async def has_moved(self, *, finished: bool) -> bool:
        untouched = digest(await _all_items(self._session)) == self._held["sha256"]
        return not (untouched or (finished and await self._is_committed()))

    async def _is_committed(self) -> bool:
        added = self._held["added"]
        return digest((await _all_items(self._session))[self._held["length"] :][: len(added)]) == digest(added)


async def hold(session: Session) -> JsonObject:
    items = await _all_items(session)
    return {"length": len(items), "sha256": digest(items), "added": []}


async def _all_items(session: Session) -> list[TResponseInputItem]:
    return await session.get_items(limit=2**31 - 1)  # With no limit given, the session's own settings would apply.
