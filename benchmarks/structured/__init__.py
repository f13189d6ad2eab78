"""What checking JSON against a schema catches, and what it costs."""
