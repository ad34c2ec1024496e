"""Every write. A service owns its transaction: lock, permission, version, change, audit row."""
