"""libpgbaton as its users get it: installed, moved, and built against outside the checkout."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import binary, clean_environment, holds_for, wait_for
from harness.cluster import ROOT, is_sanitized
from singletons import last_end, leading_epoch, wait_candidates

STRICT = "-Wall -Wextra -Wpedantic -Werror"


class Installed:
    def __init__(self, folder):
        self.folder = folder
        self.flags = "-fsanitize=address,undefined" if is_sanitized() else ""
        self.env = {"DESTDIR": str(folder / "staged"), "CFLAGS": self.flags}
        self.shell(f"cmake --install '{binary().parent}' --prefix /opt/pgbaton")
        self.prefix = (folder / "staged/opt/pgbaton").rename(folder / "moved")
        self.lib = next(self.prefix.rglob("libpgbaton.a")).parent
        self.env |= {"PKG_CONFIG_PATH": f"{self.lib}/pkgconfig", "LD_LIBRARY_PATH": str(self.lib)}
        shutil.copytree(ROOT / "examples/library", folder, dirs_exist_ok=True)

    def shell(self, line):
        done = subprocess.run(
            line, shell=True, cwd=self.folder, env=clean_environment(self.env), text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
        assert done.returncode == 0, done.stdout
        return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="module")
def driver_path(installed):
    """Linked statically, with functions named like the library's inner ones."""
    libraries = installed.shell("pkg-config --static --libs pgbaton").strip()
    installed.shell(
        f"cc $CFLAGS '{Path(__file__).with_name('library_driver.c')}' -o driver"
        f" $(pkg-config --cflags pgbaton) {libraries.replace('-lpgbaton', '-l:libpgbaton.a')}"
    )
    return installed.folder / "driver"


class Driver:
    def __init__(self, process):
        self.process = process

    def printed(self, pattern):
        return re.findall(f"^{pattern}", self.process.stdout, re.MULTILINE)

    def wait(self, pattern, count=1):
        what = f"{count} of {pattern!r} from {self.process.name}"
        return wait_for(lambda: self.printed(pattern)[count - 1 :], what, interval=0.01)[0]

    def ask(self, command):
        count = len(self.printed("= .*\n"))
        self.process.write(command + "\n")
        return self.wait("= (.*)\n", count + 1).strip()

    def do(self, *commands):
        for command in commands:
            assert self.ask(command) == "0"


@pytest.fixture
def driver(cluster, driver_path):
    def start(name, *commands, db=None):
        env = cluster.environment(db)
        started = Driver(cluster.spawn(name, [driver_path, name], env, stdin=subprocess.PIPE))
        started.do(*commands)
        return started

    return start


def test_the_example_builds_with_pkg_config_and_cmake_and_hands_over(cluster, installed):
    installed.shell(f"cc $CFLAGS {STRICT} singleton.c $(pkg-config --cflags --libs pgbaton) -o one")
    with (installed.folder / "CMakeLists.txt").open("a") as project:
        project.write("add_executable(three singleton.c)\n")
        project.write("target_link_libraries(three PRIVATE pgbaton::static)\n")
    installed.shell(f"cmake -B two -DCMAKE_PREFIX_PATH='{installed.prefix}' && cmake --build two")

    copies = []
    for number, program in enumerate(["one", "two/singleton", "two/three"]):
        env = {"LD_LIBRARY_PATH": str(installed.lib)} if number < 2 else {}
        copies.append(cluster.spawn(program, [installed.folder / program, f"n{number}"], env))
        wait_for(lambda: "leader: n0\n" in copies[-1].stdout, "the leader to be known")
        wait_candidates(cluster, number + 1)
    for copy in copies:
        wait_for(lambda: "active" in copy.stdout, f"{copy.name} to be active")
        assert sum("active" in other.stdout for other in copies if other.running) == 1
        assert (copy.stop(), copy.log) == (0, "")
        assert "stopped\n" in copy.stdout


def test_both_libraries_export_the_header_and_nothing_else(installed):
    header = (ROOT / "include/pgbaton/pgbaton.h").read_text()
    declared = set(re.findall(r"^PGBATON_API [^(]*?(\w+)\(", header, re.MULTILINE))
    for listing in ("--dynamic libpgbaton.so.0", "--extern-only libpgbaton.a"):
        symbols = installed.shell(f"cd '{installed.lib}' && nm --defined-only {listing}")
        assert set(re.findall(r"^\w+ \w (\w+)", symbols, re.MULTILINE)) == declared
    needs = installed.shell(f"readelf --dynamic '{installed.lib}/libpgbaton.so'")
    assert "[libpgbaton.so.0]" in needs
    assert not re.search("libuv|microhttpd|curl", needs)


def test_the_guard_is_held_until_the_last_stop_is_completed(cluster, driver):
    a = driver("a", "add 1", "add 2")
    epoch = int(a.wait(r"start 2 (\d+)"))
    b = driver("b", "add 1")
    wait_candidates(cluster, 2)
    a.do("quit")
    a.wait("stop", 2)
    a.do("close 1")
    holds_for(lambda: not b.printed("start") and int(a.ask("left 2")) > 0, 3, "a closing")
    assert a.ask("left 1") == "0"
    a.process.write("close 2\n")
    assert int(b.wait(r"start 1 (\d+)")) > epoch
    assert (a.process.wait(), a.printed(r"end (\d)"), a.process.log) == (0, ["1"], "")


def test_services_come_and_go_within_one_epoch(cluster, driver):
    a = driver("a", "add 1")
    epoch = a.wait(r"start 1 (\d+)")
    a.do("add 2")
    assert a.wait(r"start 2 (\d+)") == epoch
    a.do("remove 1")
    a.wait("stop 1")
    a.do("close 1")
    assert a.ask("epoch") == epoch and not a.printed("stop 2")
    a.do("remove 2")
    a.wait("stop 2")
    a.do("close 2")
    wait_candidates(cluster, 0)


def test_a_failure_stops_the_others_and_one_added_meanwhile_waits(cluster, driver):
    a = driver("a", "add 1", "add 2")
    epoch = int(a.wait(r"start 2 (\d+)"))
    a.do("fail 1")
    a.wait("stop 2")
    a.do("add 3", "epoch")
    assert not a.printed("start 3|^stop 1")
    a.do("close 2")
    assert int(a.wait(r"start 3 (\d+)")) > epoch
    assert "out of paper" in last_end(cluster)["detail"]


def test_a_stalled_loop_has_no_time_left_and_no_epoch(driver):
    a = driver("a", "add 1")
    a.wait("start 1")
    assert a.ask("stall 1") == "0"
    a.wait("stop 1")


def test_listeners_follow_ownership_and_jeopardy(cluster, driver):
    link = cluster.proxy()
    a = driver("a", "listen", "join g", db=link)
    a.wait("change was=0 is=0 has=0")
    a.wait("change was=0 is=1 has=1 jeopardy=0 owner=a")
    watcher = driver("watcher", "listen")
    watcher.wait("change was=0 is=0 has=1 jeopardy=0 owner=a")
    driver("low", "join g")
    b = driver("b", "priority 5", "join g")
    wait_candidates(cluster, 3)

    link.refuse()
    link.reset()
    a.wait("change was=1 is=1 has=1 jeopardy=1")
    a.wait("change was=1 is=0")
    a.wait("log database is down")
    watcher.wait("change was=0 is=0 has=1 jeopardy=0 owner=b")

    watcher.do("unlisten")
    seen, epoch = watcher.printed("change"), leading_epoch(cluster)
    b.do("leave g")
    wait_for(lambda: leading_epoch(cluster) > epoch, "the last candidate to lead")
    holds_for(lambda: watcher.printed("change") == seen, 0.3, "silence")


def test_mistakes_get_a_result_and_a_cause(cluster, driver):
    a = driver("a", "add 1")
    assert a.ask("add 1").startswith("-2 ")
    assert re.match("-1 .*/", a.ask("join a/b"))
    assert a.ask("set id") == "-1 the node is open already"

    refused = driver("b", db=cluster.db.url_for("nobody", "hunter2"))
    assert "nobody" in refused.wait("end -4 (.*)")
    malformed = driver("c", db="postgres://u:hunter2%zz@127.0.0.1/x")
    malformed.wait("end -1 .")
    assert "hunter2" not in refused.process.stdout + malformed.process.stdout
