"""Fixtures for the end-to-end and browser tests. Each cleans up all that it started."""

import contextlib
import gc
import shlex
import signal

import pytest
from harness import Cluster, Postgres
from harness.release import RELEASE

LOG_LINES_SHOWN = 60


def pytest_collection_finish():
    """Proxies are threads of this process, so a garbage collection stops their traffic. On a busy
    machine, one that scans all modules and tests takes nearly as long as a beat may."""
    gc.freeze()


def pytest_configure():
    # Lets the fixtures clean up after SIGTERM as they do after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def postgres_template():
    with Postgres() as server:
        server.stop()
        yield server


@pytest.fixture(scope="session")
def postgres(postgres_template):
    """The server that this worker's tests share. Do not stop or configure it."""
    with Postgres(template=postgres_template) as server:
        yield server


@pytest.fixture
def db(postgres):
    """A schema name of this test's own on the shared server."""
    return postgres.database()


@pytest.fixture
def new_postgres(request, postgres_template):
    """new_postgres(**settings) starts a private server; new_postgres(primary) a standby."""
    with contextlib.ExitStack() as servers:

        def start(primary=None, **settings):
            server = servers.enter_context(
                Postgres(primary, template=postgres_template, **settings)
            )
            request.node.servers = [*getattr(request.node, "servers", []), server]
            return server

        yield start


@pytest.fixture
def new_cluster(request, tmp_path_factory, new_postgres):
    """new_cluster(server.database()) is a cluster on another server or schema."""
    clusters = request.node.clusters = []
    with contextlib.ExitStack() as stack:

        def start(database):
            cluster = Cluster(database, tmp_path_factory.mktemp("cluster"))
            clusters.append(stack.enter_context(cluster))
            return cluster

        yield start
    if defects := [defect for cluster in clusters for defect in cluster.defects()]:
        pytest.fail("\n".join(defects), pytrace=False)


@pytest.fixture
def cluster(new_cluster, db):
    return new_cluster(db)


@pytest.fixture(scope="session")
def release():
    """The last release's folders. With it, a cluster's methods can be given released=True."""
    if not RELEASE.binary.exists():
        pytest.skip("the last release is not built: ./dev test builds it from the git history")
    return RELEASE


def last_lines(text):
    return "\n".join(text.splitlines()[-LOG_LINES_SHOWN:])


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if not report.failed or call.when == "teardown":
        return
    for cluster in getattr(item, "clusters", []):
        for process in cluster.processes:
            state = "running" if process.running else f"exit status {process.returncode}"
            text = f"$ {shlex.join(process.command)}\n{last_lines(process.log)}"
            report.sections.append((f"{process.name}, pid {process.pid}, {state}", text))
    for server in getattr(item, "servers", []):
        report.sections.append((f"PostgreSQL on port {server.port}", last_lines(server.log)))
