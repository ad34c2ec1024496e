"""`recovery-console drill`: runs the commands of a drill file. Nothing that the web can reach imports this."""
