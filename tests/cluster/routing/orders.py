"""What an operator asks of a node."""

from tests.support.calling import ADMIN


def act(node, action):
    reply = node.post({"model": "m", "action": action}, "/admin/routing/canary", ADMIN)
    assert reply.status == 200, reply.body
    return reply.json


def weigh(node, upstream, weight, model="m"):
    order = {"model": model, "upstream": upstream, "weight": weight}
    reply = node.post(order, "/admin/routing/weight", ADMIN)
    assert reply.status == 200, reply.body
    return reply.json
