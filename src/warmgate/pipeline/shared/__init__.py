"""The request path of a cluster: leases across nodes, and purges that reach them all."""
