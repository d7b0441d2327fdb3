import pytest
from apps import COMMANDS, App


@pytest.fixture(params=COMMANDS)
def app(request, cluster):
    """app(name, **options) starts an application, on each of the clients in turn."""
    started = []

    def start(name, **options):
        started.append(App(cluster, request.param, name, **options))
        return started[-1]

    yield start
    # A node removes its socket after its parent's death, but not after the cluster has killed both.
    for each in started:
        each.process.kill()
    for each in started:
        each.wait_gone()
