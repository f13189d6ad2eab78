"""Questions that are worded differently and ask the same."""
