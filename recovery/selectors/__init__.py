"""Every read. Those that serve a person start from what that person may see."""
