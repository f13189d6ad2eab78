"""Long documents: read once, cut into passages, and searched."""
