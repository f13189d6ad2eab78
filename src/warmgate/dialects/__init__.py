"""What differs between APIs and between providers."""
