"""A signed-in person who reads pages and sends the forms on them, as a browser without JavaScript would."""

from html.parser import HTMLParser

from django.contrib.auth import get_user_model
from django.test import Client
from django.urls import reverse


class Page(HTMLParser):
    def __init__(self, visitor, response):
        super().__init__()
        self.visitor, self.response, self.status = visitor, response, response.status_code
        self.path, self.html = response.request["PATH_INFO"], response.text
        self.words, self.elements, self.buttons = [], [], {}
        self._form = self._button = None
        self.feed(self.html)
        self.text = " ".join("".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.elements.append((tag, given))
        if tag == "form":
            self._form = {"action": given.get("action", self.path), "fields": {}}
        elif tag == "button":
            self._button = given
        elif tag == "input" and (given["type"] == "hidden" or "checked" in given):
            self._form["fields"].setdefault(given["name"], []).append(given.get("value", "on"))

    def handle_data(self, data):
        self.words.append(data)
        if self._button is not None and "disabled" not in self._button and self._button.get("type") != "button":
            own = {self._button["name"]: self._button.get("value", "")} if "name" in self._button else {}
            self.buttons[data] = self._button.get("formaction") or self._form["action"], self._form["fields"], own
        self._button = None

    def element(self, id):
        return next(given for _, given in self.elements if given.get("id") == id)

    def link(self, start):
        return next(given["href"] for tag, given in self.elements if tag == "a" and given["href"].startswith(start))

    def press(self, button, **typed):
        address, fields, own = self.buttons[button]
        return Page(self.visitor, self.visitor.client.post(address, fields | own | typed, follow=True))


class Visitor:
    def __init__(self, actor=None):
        self.client = Client()
        if actor:
            from recovery.web.signing_in import sessions  # This module is loaded before Django starts.

            self.client.force_login(get_user_model().objects.get(pk=actor.user_id))
            sessions.renew(session := self.client.session)
            session.save()

    def open(self, name, subject=None, **query):
        return Page(self, self.client.get(address(name, subject), query, follow=True))


def address(name, subject=None):
    return reverse(name, args=[] if subject is None else [getattr(subject, "pk", subject)])
