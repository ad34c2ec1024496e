"""One post to a Slack-compatible incoming webhook. Its address is a secret, so no reply repeats any of it."""

import html
import json
from collections.abc import Collection

from recovery.delivery.letters import Letter
from recovery.delivery.standard_webhooks import Reply, host_of, post

_BREAK = "\u200b"


def _quoted(name: str) -> str:
    """As code, where markup does nothing. Some servers find mentions and links even there, so those are split."""
    inert = name.replace("`", "'").replace("@", f"@{_BREAK}").replace("://", f":{_BREAK}//")
    return f"`{html.escape(inert, quote=False)}`"


def text_of(letter: Letter) -> str:
    lines = [f"{line.text(_quoted)} <{html.escape(line.url, quote=False)}|Open>" for line in letter.lines]
    return "\n".join([f"*{letter.summary}*", *lines] if letter.summary else lines)


def send(url: str, letter: Letter, internal_hosts: Collection[str]) -> Reply:
    """Never raises."""
    if not (host := host_of(url)):
        return Reply("its variable does not hold an http or https address")
    if host not in internal_hosts and not url.lower().startswith("https:"):
        return Reply("its address must be https, unless RECOVERY_WEBHOOK_HOSTS names its host")
    body = json.dumps({"text": text_of(letter), "unfurl_links": False, "unfurl_media": False})
    return post(url, body, {}, internal_hosts, called="its host")
