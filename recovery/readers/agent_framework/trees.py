"""Sorts a folder's checkpoints into runs. A run has no id of its own: it is a tree of checkpoints."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from recovery.domain.errors import BadInput
from recovery.readers.agent_framework.checkpoints import Header


@dataclass(frozen=True)
class Tree:
    headers: list[Header]  # Each after its parent.
    parents: dict[str, Header]

    @property
    def name(self) -> str:
        """The first checkpoint's id, which its child still gives if the file itself is gone."""
        return self.headers[0].parent or self.headers[0].id

    @property
    def tips(self) -> list[Header]:
        """Newest first."""
        inner = {parent.id for parent in self.parents.values()}
        return sorted((each for each in self.headers if each.id not in inner), key=lambda tip: tip.order, reverse=True)

    @property
    def has_gap(self) -> bool:
        return any(each.parent and each.parent != self.parents[each.id].id for each in self.headers[1:])

    @property
    def is_from_old_release(self) -> bool:
        return not self.headers[0].parent and not self.headers[0].has_input

    def chain(self, tip: Header) -> list[Header]:
        chain = [tip]
        while parent := self.parents.get(chain[-1].id):
            chain.append(parent)
        return chain[::-1]


def trees(found: Iterable[Header]) -> Iterator[Tree]:
    headers = _by_id(found)
    parents = {each.id: headers[each.parent] for each in headers.values() if each.parent in headers}
    parents |= _guessed_parents(list(headers.values()), parents)
    children: dict[str, list[Header]] = {}
    for id, parent in parents.items():
        children.setdefault(parent.id, []).append(headers[id])
    families = [[root] for root in headers.values() if root.id not in parents]
    for family in families:
        for member in family:
            family += children.get(member.id, ())
    reached = {member.id for family in families for member in family}
    if looped := next((each for each in headers.values() if each.id not in reached), None):
        raise BadInput("`previous_checkpoint_id` leads round in a circle", file=looped.path.name)
    return (Tree(family, {each.id: parents[each.id] for each in family[1:]}) for family in families)


def _by_id(found: Iterable[Header]) -> dict[str, Header]:
    headers: dict[str, Header] = {}
    for header in sorted(found, key=lambda header: header.order):
        twin = headers.setdefault(header.id, header)
        if twin.sha256 != header.sha256:
            raise BadInput(f"it has the same `checkpoint_id` as {twin.path.name}, but differs", file=header.path.name)
    return headers


def _guessed_parents(oldest_first: list[Header], parents: dict[str, Header]) -> dict[str, Header]:
    """Release 1.0.0 starts a new root on each resume, and a lost file cuts a run in two in any release."""
    continued = {parent.id for parent in parents.values()}
    newest: dict[tuple[str, str, int | None], Header] = {}
    unclaimed: dict[tuple[str, str, int], list[Header]] = {}
    guessed = {}
    for each in oldest_first:
        if each.id not in parents and (each.parent or not each.has_input):
            wanted = None if each.parent else each.iteration - 1
            keys = [(each.signature, session, wanted) for session in sorted(each.sessions)]
            candidates = [newest[key] for key in keys if key in newest][:1]
            # With no agent there is no session to go by. A first checkpoint is never past iteration 1.
            if not each.sessions and not each.parent and each.iteration > 1:
                candidates = unclaimed.get((each.workflow, each.signature, each.iteration - 1), [])
            if len(candidates) == 1:
                guessed[each.id] = candidates.pop()
        for session in each.sessions:
            newest[each.signature, session, None] = newest[each.signature, session, each.iteration] = each
        if each.id not in continued and not each.sessions:
            unclaimed.setdefault((each.workflow, each.signature, each.iteration), []).append(each)
    return guessed
