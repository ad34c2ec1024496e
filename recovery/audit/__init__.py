"""The sealed log's formats, and the offline verifier. No Django. docs/audit-format.md describes them."""
