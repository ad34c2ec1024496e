"""Pages cost the same in a large store as in a small one, and a queue little more than the bare app's page."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median

import httpx

from benchmarks.bare import bare_app
from benchmarks.crowd import SMALL, Crowd, crowds, journals
from benchmarks.frame import Ratio
from benchmarks.frame.turns import in_turns, milliseconds

QUEUES = ("unknown", "approvals", "expired", "stuck_runs", "ready", "proposals", "runs")
ORDER = journals.order_id(journals.troubled("doubt")[1], copy=SMALL // journals.RUNS // 2)  # Both stores have it.


@dataclass(frozen=True)
class Page:
    address: str
    shows: str  # Text that an error, or an empty page, would lack.
    user: str = "everywhere"
    fragment: str = ""  # The id of the one element that is wanted, as htmx asks for it.


def measure() -> Iterator[Ratio]:
    small, large = crowds()
    with ExitStack() as stack:
        clients = {crowd: stack.enter_context(_signed_in(crowd)) for crowd in (small, large)}
        bare = stack.enter_context(bare_app(small.console.env["DATABASE_URL"]))
        pages = _pages(clients[small]["everywhere"])
        contenders: dict[object, Callable[[], float]] = {"bare": partial(_open, bare, Page("/rows", "order-49<"))}
        for crowd in clients:
            contenders |= {(name, crowd): partial(_open, clients[crowd][at.user], at) for name, at in pages.items()}
        for name in QUEUES:
            alone = Page(f"/queues/{name}/", 'id="row-', fragment="list")
            contenders["list", name] = partial(_open, clients[large][alone.user], alone)
        samples = in_turns(contenders, int(os.environ.get("BENCH_ROUNDS", 60)), warm_up=10)
    took = {name: median(times) for name, times in samples.items()}
    for name in pages:
        what = f"{name}, at {large.runs:,} runs against {small.runs:,}"
        yield Ratio(what, took[name, large], took[name, small], "ms", at_most=1.5)
    for name in (f"queue {each}" for each in QUEUES):
        yield Ratio(
            f"{name} with its first item, against the bare page", took[name, large], took["bare"], "ms", at_most=2
        )
    slowest = max(took["list", name] for name in QUEUES)
    yield Ratio("the slowest queue's list alone, against the bare page", slowest, took["bare"], "ms", at_most=2)


def _pages(client: httpx.Client) -> dict[str, Page]:
    (run,) = set(re.findall(r"/runs/\d+/", client.get(f"/search/?q=order-{ORDER}").text))
    return {
        **{f"queue {name}": Page(f"/queues/{name}/", 'id="item"') for name in QUEUES},
        "search for an order": Page(f"/search/?q={ORDER}", f"order-{ORDER}"),
        "search for a common word": Page("/search/?q=support", "Older runs match too"),
        "a run's page": Page(run, f"Run order-{ORDER}"),
        "the overview": Page("/", "Open the oldest"),
        "a queue, for one rare workflow's operator": Page("/queues/stuck_runs/", 'id="item"', user="scoped"),
    }


@contextmanager
def _signed_in(crowd: Crowd) -> Iterator[dict[str, httpx.Client]]:
    cookies = {name: crowd.run("sign_in", name).strip() for name in ("everywhere", "scoped")}
    with crowd.console.serve() as server, ExitStack() as stack:
        client = partial(httpx.Client, base_url=server.url, timeout=120, trust_env=False)
        yield {name: stack.enter_context(client(headers={"Cookie": cookie})) for name, cookie in cookies.items()}


def _open(client: httpx.Client, page: Page) -> float:
    headers = {"HX-Request": "true", "HX-Target": page.fragment} if page.fragment else {}

    def fetch() -> None:
        if page.shows.encode() not in client.get(page.address, headers=headers).raise_for_status().content:
            raise RuntimeError(f"{page.address} does not show {page.shows!r}")

    return milliseconds(fetch)
