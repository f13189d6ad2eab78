"""The one place that wires a configuration into a running gateway."""
