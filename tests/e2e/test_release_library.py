"""A C program written for the release compiles against our header, and runs on our library."""

import re
import subprocess
from pathlib import Path

from harness import binary, wait_for
from harness.cluster import ROOT, is_sanitized
from singletons import wait_candidates


def output(*command):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def exported(folder):
    symbols = output("nm", "--dynamic", "--defined-only", folder / "libpgbaton.so.0")
    return {line.split()[-1] for line in symbols.splitlines()}


def test_every_symbol_of_the_library_is_kept(release):
    assert "pgbaton_open" in exported(release.build)
    assert exported(release.build) - exported(binary().parent) == set()


def test_a_program_built_against_the_release_runs_on_our_library(cluster, release):
    program = cluster.folder / "singleton"
    output(
        "cc", release.source / "examples/library/singleton.c", "-o", program,
        f"-I{release.source}/include", f"-L{release.build}", "-lpgbaton",
        *(["-fsanitize=address,undefined"] if is_sanitized() else []),
    )  # fmt: skip

    def start(name, library, leader):
        copy = cluster.spawn(name, [program, name], {"LD_LIBRARY_PATH": str(library)})
        wait_for(lambda: f"leader: {leader}\n" in copy.stdout, f"{name} to see {leader} lead")
        assert f"{library.resolve()}/libpgbaton.so" in Path(f"/proc/{copy.pid}/maps").read_text()
        return copy

    def hand_over(leader, standby):
        wait_candidates(cluster, 2)
        assert "active" in leader.stdout and "active" not in standby.stdout
        assert (leader.stop(), leader.log) == (0, "") and "stopped\n" in leader.stdout
        wait_for(lambda: "active" in standby.stdout, f"{standby.name} to be active")
        assert f"active in epoch {cluster.db.sql('SELECT epoch FROM leaders')}\n" in standby.stdout

    old = start("old", release.build, leader="old")
    new = start("new", binary().parent, leader="old")
    hand_over(old, new)
    hand_over(new, start("again", release.build, leader="new"))


PRELUDE = """
#include <pgbaton/pgbaton.h>
#include <stddef.h>
#define SAME_PLACE(field) \\
    (offsetof(struct released, field) == offsetof(pgbaton_ownership, field) && \\
     sizeof((struct released){0}.field) == sizeof((pgbaton_ownership){0}.field))
"""


def test_every_declaration_of_the_header_is_kept(release, tmp_path):
    """Compiled after our header, the release's prototypes are errors if they conflict with it."""
    header = (release.source / "include/pgbaton/pgbaton.h").read_text()
    prototypes = re.findall(r"^PGBATON_API [^;]*;", header, re.M)
    constants = re.findall(r"^ +(PGBATON_\w+) = (-?\d+)", header, re.M)
    assert len(prototypes) == len(exported(release.build)) and ("PGBATON_OK", "0") in constants
    checks = [f'_Static_assert({name} == {value}, "{name}");' for name, value in constants]
    # A program built against the release reads these fields where the release put them.
    members = re.search(r"struct pgbaton_ownership (\{.*?\n\})", header, re.S)[1]
    checks.append(f"struct released {members};")
    for name in re.findall(r"(\w+);", members):
        checks.append(f'_Static_assert(SAME_PLACE({name}), "{name}");')
    source = tmp_path / "declarations.c"
    source.write_text("\n".join([PRELUDE, *prototypes, *checks]))
    output("cc", "-fsyntax-only", f"-I{ROOT}/include", source)
