"""The demo and its services. Nothing in the product imports them."""
