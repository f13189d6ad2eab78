"""What the nodes of a cluster share about similar questions. Imported only with `cluster`."""
