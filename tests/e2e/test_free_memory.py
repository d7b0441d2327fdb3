"""A process does not keep the memory of its busiest moment."""

import pytest
from harness import wait_for
from harness.usage import measure
from raw_http import connect, head, leader, read_response


@pytest.mark.unsanitized
def test_a_node_gives_back_the_memory_of_clients_that_have_left(cluster):
    a = leader(cluster)
    before = measure(a.pid).memory_kib
    clients = []
    for _ in range(500):
        clients.append(connect(a, head("GET", "/healthz")))
        assert read_response(clients[-1]).status == 200
    grown = measure(a.pid).memory_kib - before
    assert grown > 4000
    for client in clients[:-1]:  # the last one holds the top of the heap
        client.close()
    wait_for(lambda: measure(a.pid).memory_kib - before < grown / 4, "memory to be given back")
