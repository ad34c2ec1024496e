"""A monthly report that is drilled: read a ledger, total it, draft, wait for an approval, send by SMTP."""
