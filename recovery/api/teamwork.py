"""Comments, assignment and search. None of them names or moves a version."""

from typing import Annotated

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec import Meta, Struct
from rest_framework.request import Request
from rest_framework.response import Response

from recovery.api import bodies
from recovery.api.base import PersonEndpoint
from recovery.api.bodies import Name
from recovery.api.rows import ActionRow, CommentRow, RunRow
from recovery.domain.errors import BadInput
from recovery.models import Action, Run
from recovery.selectors.search import MAX_HITS, search
from recovery.services import teamwork

Subject = Annotated[Name | None, Meta(description="The key of one of the run's actions. Without it, the run itself.")]


class NewComment(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(min_length=1, max_length=teamwork.MAX_COMMENT_LENGTH)]
    action: Subject = None


class Assignment(Struct, forbid_unknown_fields=True):
    to: Annotated[str | None, Meta(description="An operator or approver of the workflow. Null stands for no one.")]
    action: Subject = None
    comment: Annotated[str, Meta(max_length=teamwork.MAX_COMMENT_LENGTH, description="Makes it an escalation.")] = ""


class Assigned(Struct):
    assignee: str | None


class Hits(Struct):
    term: Annotated[str | None, Meta(description="What matched: the whole text, or else an id or a number in it.")]
    runs: list[RunRow]
    actions: list[ActionRow]
    more: Annotated[bool, Meta(description=f"There are over {MAX_HITS}, and these are of the newest runs.")]


def _item(run: Run, key: str | None) -> Run | Action:
    return run if key is None else get_object_or_404(run.actions, key=bodies.name("action", key))


class Commenting(PersonEndpoint):
    @extend_schema(
        operation_id="add_comment",
        summary="Comment on a run or an action",
        tags=["Runs"],
        request=NewComment,
        responses=CommentRow,
    )
    def post(self, request: Request, id: int) -> Response:
        run, body = self.run(id), bodies.read_json(request, NewComment)
        made = teamwork.comment(actor=self.actor, item=_item(run, body.action), text=body.text)
        return Response(CommentRow.of(made, self.actor))


class Assigning(PersonEndpoint):
    @extend_schema(
        operation_id="assign",
        summary="Assign or escalate a run or an action",
        tags=["Runs"],
        request=Assignment,
        responses=Assigned,
    )
    def post(self, request: Request, id: int) -> Response:
        run, body = self.run(id), bodies.read_json(request, Assignment)
        item = _item(run, body.action)
        teamwork.assign(actor=self.actor, item=item, to=body.to or "", comment=body.comment)
        return Response(Assigned(item.assignee.username if item.assignee else None))


class Search(PersonEndpoint):
    _TEXT = OpenApiParameter("q", str, required=True, description="A run, owner, action, stamp, receipt or value.")

    @extend_schema(
        operation_id="search", summary="Find runs and actions", tags=["Runs"], parameters=[_TEXT], responses=Hits
    )
    def get(self, request: Request) -> Response:
        if "q" not in request.query_params:
            raise BadInput("give the text to search for as `q`")
        found = search(self.actor, request.query_params["q"])
        runs = [RunRow.of(run, self.actor) for run in found.runs]
        actions = [ActionRow.of(action, self.actor) for action in found.actions]
        return Response(Hits(found.term or None, runs, actions, found.more))
