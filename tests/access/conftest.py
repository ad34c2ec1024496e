import pytest

from examples import payments
from tests.support.journals import policy_text
from tests.support.receivers import http_receiver


@pytest.fixture
def receiver():
    with http_receiver() as server:
        yield server


@pytest.fixture
def scene(world, settings, monkeypatch, receiver):
    from tests.access.scene import METRICS_TOKEN, Scene  # This module is loaded before Django starts.

    settings.RECOVERY_METRICS_TOKEN, settings.RECOVERY_BASE_URL = METRICS_TOKEN, "https://console.example.com"
    settings.RECOVERY_WEBHOOK_HOSTS, settings.RECOVERY_SOURCE_ROOTS = ["127.0.0.1"], [str(world.folder)]
    monkeypatch.setenv("RECOVERY_SECRET_CHAT", f"{receiver.url}/chat/PLANTED-chat-address")
    with payments.serve(world.folder / "ledger.sqlite") as service:
        tool = 'destination = "payments"\ntitle = "Refund of {order_id}"' + payments.lookup_toml("refunds")
        world.policy(text=policy_text(tool=tool) + payments.destination_toml(service.url, settle="5m"))
        yield Scene(world, receiver.url)
