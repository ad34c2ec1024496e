"""One decision over many items. Each item goes through its ordinary service, so bulk has no rule of its own to bend."""
