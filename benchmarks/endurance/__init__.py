"""A soak, many open streams, and overload, against a real `warmgate serve`. See docs/endurance.md."""
