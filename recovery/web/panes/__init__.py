"""What each kind of item shows. These ask the rules, and state none."""
