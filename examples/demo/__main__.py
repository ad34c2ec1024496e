import argparse
import sys

from examples.demo.processes import DemoFailed, Layout, embedded, interrupt_on_stop_signals
from recovery.domain.errors import BadInput, Refused

PORT = 8470
PAYMENTS_PORT = 8471


def main(layout: Layout = embedded) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m examples.demo",
        description=f"Serve a throwaway console with interrupted runs to recover, on port {PORT} or any free one.",
    )
    parser.add_argument(
        "--no-drill", action="store_true", help="do not drill the monthly report, which keeps a core busy"
    )
    given = parser.parse_args()
    interrupt_on_stop_signals()
    try:
        _serve(layout, with_drill=not given.no_drill)
    except KeyboardInterrupt:
        print("\nThe demo has ended, and its files are removed.")
    except (DemoFailed, BadInput, Refused) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    return 0


def _serve(layout: Layout, *, with_drill: bool) -> None:
    print("Starting a payment service, a LangGraph agent and the console...", flush=True)
    # Django is slow to import, and Ctrl-C must be quiet from the first moment.
    from console.management import django_started
    from examples.demo.guide import guide
    from examples.demo.stage import staged

    with staged(PORT, PAYMENTS_PORT, for_show=True, layout=layout) as demo, django_started():
        from examples.demo.show import play  # Models can be imported only once Django has started.

        print(guide(demo, with_drill=with_drill), flush=True)
        play(demo, with_drill=with_drill)


if __name__ == "__main__":
    sys.exit(main())
