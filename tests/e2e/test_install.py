"""Each way to install gives a program that does the main job outside the checkout."""

import re
import socket
import subprocess

import pytest
from harness import binary
from harness.cluster import ROOT

pytestmark = pytest.mark.unsanitized

SHIPPED = [
    "bin/pgbaton",
    "include/pgbaton/pgbaton.h",
    "lib/**/libpgbaton.a",
    "lib/**/libpgbaton.so",
    "lib/**/pkgconfig/pgbaton.pc",
    "lib/systemd/system/pgbaton.service",
    "share/bash-completion/completions/pgbaton",
    "share/fish/vendor_completions.d/pgbaton.fish",
    "share/man/man1/pgbaton.1",
    "share/pgbaton/pgbaton.ini",
    "share/zsh/*/_pgbaton",
]


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def check_files(prefix):
    for pattern in SHIPPED:
        assert [path for path in prefix.glob(pattern) if path.stat().st_size], pattern
    assert str(ROOT) not in run("ldd", prefix / "bin/pgbaton")


def check_main_job(cluster, monkeypatch, program):
    monkeypatch.setenv("PGBATON_TEST_BINARY", str(program))
    a, b = [cluster.serve(name, "g", key="seq") for name in "ab"]
    assert a.command[0] == str(program)
    a.wait_leading("g")
    consumer = cluster.tail("g")
    for node in (a, b):
        node.feed("g", [{"seq": 1}])
    consumer.wait_lines(1)
    a.kill()
    b.feed("g", [{"seq": 2}])
    assert consumer.wait_lines(2) == [b'{"seq":1}', b'{"seq":2}']


@pytest.fixture
def prefix(tmp_path):
    run("cmake", "--install", binary().parent, "--prefix", tmp_path / "prefix")
    return tmp_path / "prefix"


def test_cmake_install_gives_a_working_copy(cluster, monkeypatch, prefix):
    check_files(prefix)
    check_main_job(cluster, monkeypatch, prefix / "bin/pgbaton")


def test_the_units_command_reports_readiness_and_survives_a_reload(cluster, prefix):
    unit = (prefix / "lib/systemd/system/pgbaton.service").read_text()
    program, *words = re.search(r"^ExecStart=(.*)", unit, re.M)[1].split()
    words = [word.replace("/etc/", f"{prefix}/share/") for word in words]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(30)
        env = {
            "NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode(),
            "PGBATON_LISTEN": f"127.0.0.1:{cluster.port()}",
        }
        node = cluster.spawn("unit", [prefix / "bin" / program, *words], env)
        while b"READY=1" not in manager.recv(4096).split(b"\n"):
            pass
        run(
            *re.search(r"^ExecReload=(.*)", unit, re.M)[1]
            .replace("$MAINPID", str(node.pid))
            .split()
        )
        assert node.stop() == 0


def test_the_deb_names_its_libraries_and_holds_a_working_copy(cluster, monkeypatch, tmp_path):
    run("cpack", "--config", binary().parent / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("pgbaton_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    for library in (
        "libcjson1",
        "libcurl",
        "libinih1",
        "libmicrohttpd12",
        "libpq5",
        "libuv1",
        "zlib1g",
    ):
        assert library in depends
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    check_files(tmp_path / "root/usr")
    check_main_job(cluster, monkeypatch, tmp_path / "root/usr/bin/pgbaton")
