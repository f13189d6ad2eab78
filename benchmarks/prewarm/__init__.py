"""Replays traces with a TTL, to weigh what prewarming gains against what it spends."""
