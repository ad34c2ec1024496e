"""`make test-install`: the packages, installed as a user would, in clean environments outside the checkout."""
