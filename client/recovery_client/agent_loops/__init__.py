"""What the integrations of the OpenAI Agents SDK and Microsoft Agent Framework share. It imports neither."""
