"""The audit log: a chain of records, each sealed with a hash that covers the one before."""
