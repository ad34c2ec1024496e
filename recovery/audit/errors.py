"""What a check of the log finds."""


class Broken(Exception):
    """Something is not as it was sealed or signed. The text names it."""
