"""What each call took, cost and saved, from its arrival to its one record."""
