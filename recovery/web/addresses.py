"""Django's `url` and `static` tags, working out each fixed address once. A page has dozens."""

from collections.abc import Callable
from functools import lru_cache

from django import template
from django.template import defaulttags
from django.template.base import Node, Parser, Token
from django.templatetags.static import do_static
from django.urls import get_script_prefix, reverse

register = template.Library()


class Fixed(Node):
    def __init__(self, node: Node) -> None:
        self._node, self._by_prefix = node, dict[str, str]()

    def render(self, context: template.Context) -> str:
        prefix = get_script_prefix()
        if prefix not in self._by_prefix:
            self._by_prefix[prefix] = self._node.render(context)
        return self._by_prefix[prefix]


def _fixed_if_literal(tag: Callable[[Parser, Token], Node]) -> Callable[[Parser, Token], Node]:
    def parse(parser: Parser, token: Token) -> Node:
        node, (_, *given) = tag(parser, token), token.split_contents()
        literal = len(given) == 1 and given[0][0] in "'\"" and "|" not in given[0]
        return Fixed(node) if literal else node

    return parse


register.tag("url", _fixed_if_literal(defaulttags.url))
register.tag("static", _fixed_if_literal(do_static))


def address(name: str, *arguments: str | int) -> str:
    return _reversed(get_script_prefix(), name, arguments)


@lru_cache(maxsize=2048)
def _reversed(_prefix: str, name: str, arguments: tuple[str | int, ...]) -> str:
    return reverse(name, args=arguments)
