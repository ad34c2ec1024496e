"""Files to records. No Django: `check` runs on these and the domain alone."""
