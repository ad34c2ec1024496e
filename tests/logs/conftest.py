from tests.web.conftest import auditor, service

__all__ = ["auditor", "service"]
