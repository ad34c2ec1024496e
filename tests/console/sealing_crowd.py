"""Writers and sealers as processes of their own: `python -m tests.console.sealing_crowd ROLE ...`."""

import random
import sys
import threading
import time

from console.management import django_started


def write(writers, count):
    """Each holds its transaction open for a moment, so that entries commit out of the order of their ids."""
    from django.db import connection, transaction

    from recovery.models import Actor
    from recovery.services import audit

    def writer(name):
        pauses = random.Random(name)
        for number in range(int(count)):
            with transaction.atomic():
                audit.record("written", Actor.system(name), {"number": number})
                time.sleep(pauses.random() / 20)
        connection.close()

    threads = [threading.Thread(target=writer, args=[f"writer {number}"]) for number in range(int(writers))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def seal(hang_at=None):
    """With `hang_at`, it stops for good once the log is that long, with the lock held and its leaves written."""
    from django.db import connection

    from recovery.services import sealing

    def hang(execute, sql, parameters, many, context):
        if hang_at and sql.startswith('UPDATE "recovery_log" SET "size"') and parameters[0] >= int(hang_at):
            print("hanging", flush=True)
            threading.Event().wait()
        return execute(sql, parameters, many, context)

    print("sealing", flush=True)
    with connection.execute_wrapper(hang):
        while True:
            sealing.seal()
            time.sleep(0.005)


if __name__ == "__main__":
    with django_started():
        {"write": write, "seal": seal}[sys.argv[1]](*sys.argv[2:])
