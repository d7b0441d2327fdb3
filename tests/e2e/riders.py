"""What the tests of `ride-out` share."""

import json
from typing import Any

from harness import Cluster, Node, wait_for

LEASE_SECONDS = 2
# No test could wait for this long lease.
RIDING = {"ride_out": "1h", "listen": True}


def ride_status(node: Node) -> Any:
    return node.get("/node").json["ride_out"]


def wait_witnesses(cluster: Cluster, **wanted: list[str]) -> None:
    """Returns once the latest nodes of these names can ride with these witnesses."""
    nodes = {each.name: each for each in cluster.processes if isinstance(each, Node)}

    def has(name: str) -> bool:
        status = ride_status(nodes[name])
        return bool(status["left_ms"]) and sorted(status["witnesses"]) == wanted[name]

    wait_for(lambda: all(map(has, wanted)), f"the witnesses {wanted}")


def wait_witnessed(cluster: Cluster, count: int) -> None:
    """For nodes that the cluster did not start: returns once that many have a witness."""

    def witnessed() -> int:
        nodes = json.loads(cluster.cli("nodes", json=True).stdout)["nodes"]
        return sum(bool(node["witnesses"]) for node in nodes)

    wait_for(lambda: witnessed() == count, f"{count} nodes with a witness")
