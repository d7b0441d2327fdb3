"""The wheel and the npm tarball, installed outside the checkout."""

import shutil
import subprocess
import sys

import pytest
from apps import path_with_program
from harness import binary
from harness.cluster import ROOT


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.unsanitized
def test_each_package_installs_alone_and_runs_its_example(cluster):
    home = cluster.folder
    wheel, tarball = run(ROOT / "dev", "package", "clients", home).split()
    version = run(binary(), "--version").split()[1]
    assert f"-{version}-" in wheel and tarball.endswith(f"-{version}.tgz")
    run(sys.executable, "-m", "venv", "--without-pip", home / "venv")
    (site,) = home.glob("venv/lib/*/site-packages")
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", site, wheel)
    run("npm", "install", "--offline", "--no-audit", "--prefix", home, tarball)
    assert (site / "pgbaton/py.typed").exists()
    assert (home / "node_modules/pgbaton/src/index.d.ts").exists()
    shutil.copy(ROOT / "clients/python/example.py", home)
    shutil.copy(home / "node_modules/pgbaton/example.mjs", home)

    env = {"PATH": path_with_program(), "PYTHONPATH": None}
    python = cluster.spawn("python", [home / "venv/bin/python", "example.py"], env)
    first = python.wait_lines(1)[0]
    node = cluster.spawn("node", ["node", "example.mjs"], env)
    assert python.stop() == 0
    second = node.wait_lines(1)[0]
    assert int(second.split()[-1]) > int(first.split()[-1])
    assert node.stop() == 0 and node.log == ""
