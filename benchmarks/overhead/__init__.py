"""What a gateway adds to a model call: CPU, latency, memory and start time, beside its peers.

Run `python -m benchmarks.overhead --help` from the project root. It needs Linux, two cores and wrk.

- A contender has one core for all its processes and threads. wrk and the upstream share another.
- Within a case every contender gets the same requests and the same replies.
- A run stops sending at its deadline and waits for the replies, so all its CPU belongs to completed requests.
- Contenders take turns within a round. Ratios are taken within rounds, because a machine's speed drifts.
- A run that fails a check in `checks` is reported as failed and yields no figure.

To add a case, add a row to `cases.CASES`. To add a peer, add a module to `contenders` and list it there.
"""
