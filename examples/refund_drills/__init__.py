"""A drill file for the refund agent on each framework."""
