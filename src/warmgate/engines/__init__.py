"""Models that Warmgate runs itself."""
