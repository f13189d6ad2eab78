"""What a cluster costs, and how well it keeps its promises, on a real Valkey."""
