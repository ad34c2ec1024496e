"""Signing in: sessions, lock-outs and the OpenID Connect provider."""
