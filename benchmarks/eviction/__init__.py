"""Replays public traces through the eviction policies."""
