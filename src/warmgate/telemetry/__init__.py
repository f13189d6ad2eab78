"""Where time and money go: metrics, traces, the audit log and the dashboard's figures."""
