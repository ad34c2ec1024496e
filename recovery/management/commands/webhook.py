from typing import Any

from django.core.management import BaseCommand, CommandParser

from recovery.domain.times import show_time
from recovery.management.report import printable
from recovery.models import Delivery, Event, Webhook
from recovery.services.accounts import COMMAND_LINE
from recovery.services.webhooks import add_webhook, remove_webhook, secret_of

LOG_LINES = 50


class Command(BaseCommand):
    help = "Add, list or remove webhooks, or show their delivery log."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a webhook and print its signing secret")
        add.add_argument("url", metavar="URL")
        add.add_argument(
            "--event", action="append", default=[], choices=Event.values, help="(default: all but log.head)"
        )
        add.add_argument("--workflow", metavar="NAME", action="append", default=[], help="(default: all)")
        verbs.add_parser("list", help="list the webhooks")
        verbs.add_parser("remove", help="remove a webhook and its log").add_argument("id", type=int)
        verbs.add_parser("log", help=f"show the last {LOG_LINES} messages")

    def handle(self, *args: Any, **given: Any) -> None:
        match given["verb"]:
            case "add":
                wanted = {"url": given["url"], "events": given["event"], "workflows": given["workflow"]}
                print(secret_of(add_webhook(actor=COMMAND_LINE, **wanted)))
            case "remove":
                remove_webhook(actor=COMMAND_LINE, id=given["id"])
            case "list":
                for each in Webhook.objects.order_by("id"):
                    scope = f"{' '.join(each.events) or 'all events'} of {' '.join(each.workflows) or 'all workflows'}"
                    print(printable(f"{each.pk}  {each.url}  {scope}{'' if each.enabled else '  (gone)'}"))
            case "log":
                for message in reversed(Delivery.objects.order_by("-id")[:LOG_LINES]):
                    outcomes = ", ".join(each["outcome"] for each in message.tries) or "not tried yet"
                    head = f"{show_time(message.created_at)}  webhook {message.webhook_id}  {message.event}"
                    print(printable(f"{head}  {message.status}: {outcomes}"))
