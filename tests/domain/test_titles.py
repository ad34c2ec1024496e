import pytest

from recovery.domain.errors import BadInput
from recovery.domain.policy import parse_policy
from recovery.domain.titles import parse_title

REFUND = "Refund of {amount_cents:cents} EUR, order {order_id}"


@pytest.mark.parametrize(
    ("template", "arguments", "title"),
    [
        (REFUND, {"amount_cents": 4900, "order_id": "1042"}, "Refund of 49.00 EUR, order 1042"),
        (REFUND, {"amount_cents": "-218505", "order_id": 7}, "Refund of -2,185.05 EUR, order 7"),
        (REFUND, {"amount_cents": -5}, "Refund of -0.05 EUR, order [no order_id]"),
        (REFUND, {"amount_cents": 49.5, "order_id": 0}, "Refund of [amount_cents 49.5] EUR, order 0"),
        ("{a:cents}", {"a": True}, "[a true]"),
        (REFUND, {}, ""),
        (REFUND, "not an object", ""),
        (REFUND, None, ""),
        ("{lines:count} from {lines.0.sku} to {lines.5}", {"lines": [{"sku": "A"}]}, "1 from A to [no lines.5]"),
        ("To {to} {{{a.b}}}", {"to": ["x", "y"], "a.b": 1}, "To x, y {1}"),
        ("{a} {a.__class__}", {"a": "{b}", "b": "x"}, "{b} [no a.__class__]"),
        ("{a}", {"a": "one\ntwo\u202e\0"}, "one two��"),
        ("{a}!", {"a": "x" * 10_000}, "x" * 60 + "…!"),
        ("Close the books", None, "Close the books"),
    ],
)
def test_a_title_puts_any_arguments_into_one_line(template, arguments, title):
    assert parse_title(template).of(arguments) == title


@pytest.mark.parametrize("template", ["{", "a}", "{}", "{a.}", "{a[0]}", "{a!r}", "{a:>9}", "", 5, "a\nb", "x" * 201])
def test_a_bad_template_is_refused_when_policy_is_read(template):
    with pytest.raises(BadInput, match="title"):
        parse_policy({"workflows": {"w": {"tools": {"t": {"title": template}}}}})
