"""The rules, as pure functions of records, policy and the time. No Django, I/O or clock."""
