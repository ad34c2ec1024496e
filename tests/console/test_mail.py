import pytest
from django.core.exceptions import ImproperlyConfigured

from console import mail

GOOD = {
    "RECOVERY_BASE_URL": "https://console.example.com/",
    "RECOVERY_SMTP_URL": "smtp://bot%40example.com:hunter%2F2@mail.example.com",
    "RECOVERY_MAIL_FROM": "Recovery <recovery@example.com>",
}


@pytest.fixture(autouse=True)
def configured(monkeypatch):
    for name, value in GOOD.items():
        monkeypatch.setenv(name, value)


def test_the_mail_server_is_read_from_one_address():
    sender = GOOD["RECOVERY_MAIL_FROM"]
    assert mail.smtp() == mail.Smtp("smtp", "mail.example.com", 587, "bot@example.com", "hunter/2", sender)
    assert mail.base_url() == "https://console.example.com"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RECOVERY_SMTP_URL", "mail.example.com"),
        ("RECOVERY_SMTP_URL", "smtp://bot:hunter/2@mail.example.com"),
        ("RECOVERY_SMTP_URL", "smtp+plain://bot:hunter2@mail.example.com"),
        ("RECOVERY_MAIL_FROM", ""),
        ("RECOVERY_BASE_URL", ""),
        ("RECOVERY_BASE_URL", "https://console.example.com/a|b"),
    ],
)
def test_a_wrong_setting_is_named_and_no_password_is_repeated(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=name) as error:
        mail.smtp()
    assert "hunter" not in str(error.value)
