"""What routing does for callers: prefix reuse, failover, hedging, and real model servers.

Run `python -m benchmarks.routing --help` from the project root. It needs Linux and two cores.
Gateways are black boxes on one core; the callers and the simulated replicas share the other.
"""
