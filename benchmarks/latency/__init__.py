"""The latency that Warmgate adds at half of its capacity, and the collector's pauses meanwhile."""
