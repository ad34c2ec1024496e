"""Django's PostgreSQL backend, with a pool that copes with a server that comes and goes."""
