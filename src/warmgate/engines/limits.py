"""How much the local model takes on at once."""

RUNNING_CALLS = 4
WAITING_CALLS = 60
# Connections that wait while the model restarts.
BACKLOG = 1024
LARGEST_BODY = 32 * 2**20
