"""The payment service as the demo shows it: its page tells the story, and one answer is slow enough to watch."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from examples import payments

SLOW_SECONDS = 12


class Narrator:
    """Says each thing in the terminal and on the ledger's page."""

    def __init__(self) -> None:
        self.said = ["Nothing is running yet. Sign in to the console as operator, and keep this page in view."]
        self._begun = False

    def say(self, text: str) -> None:
        line = f"{time.strftime('%H:%M:%S')}  {text}"
        self.said = [*self.said, line] if self._begun else [line]
        self._begun = True
        print(line, flush=True)

    def html(self) -> str:
        *earlier, latest = map(escape, self.said)
        lines = "<br>".join([f"<strong>{latest}</strong>", *reversed(earlier)])
        return f"<h2>What is happening</h2><p>{lines}</p>"


@contextmanager
def serve(ledger: Path, port: int, narrator: Narrator, slow_order: str | None) -> Iterator[payments.PaymentService]:
    """Questions about `slow_order` get no answer until SLOW_SECONDS after the first of them."""
    answers_at: float | None = None

    class Handler(payments._Handler):
        def do_GET(self) -> None:
            nonlocal answers_at
            if self.path == "/":
                page = payments._page(self.server.ledger.refunds()).replace("</html>", f"{narrator.html()}</html>")
                return self._send(200, page, "text/html; charset=utf-8")
            if slow_order and f"order_id={slow_order}" in self.path:
                answers_at = answers_at or time.monotonic() + SLOW_SECONDS
                time.sleep(max(answers_at - time.monotonic(), 0))
            return super().do_GET()

    with payments.serve(ledger, port) as service:
        service.RequestHandlerClass = Handler
        yield service
