"""The page at `/ui`, and the admin routes that exist for its sake."""
