"""What the integrations of agent frameworks share. It imports none of them."""
