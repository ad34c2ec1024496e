"""`make demo`: a payment service, the console, and interrupted runs to recover."""
