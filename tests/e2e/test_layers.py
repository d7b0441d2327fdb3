"""The build refuses an include that goes against server/layers.txt."""

import shutil
import subprocess

import pytest
from harness.cluster import ROOT

pytestmark = pytest.mark.unsanitized


def test_the_build_refuses_an_include_against_the_layers(tmp_path):
    for name in ("cmake", "include", "packaging", "server", "sql", "web"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "CMakeLists.txt", tmp_path)
    subprocess.run(["cmake", "-G", "Ninja", "-B", "build"], cwd=tmp_path, check=True)

    def check(target):
        command = ["cmake", "--build", "build", "--target", target]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert check("layers").returncode == 0
    for name, include, complaint in [
        ("election/lease.c", '"stream/stream.h"', "election/ must not include stream/stream.h"),
        ("election/lease.c", "<stream/stream.h>", "election/ must not include stream/stream.h"),
        ("stream/key.c", '"../log/log.h"', "stream/ must not include ../log/log.h"),
        ("cli/main.c", "<libpq-fe.h>", "cli/ must not include libpq-fe.h"),
        ("http/request.c", '"http/reply.h"', "in a circle"),
    ]:
        source = tmp_path / "server" / name
        text = source.read_text()
        source.write_text(f"{text}#include {include}\n")
        result = check("pgbaton")
        assert result.returncode != 0
        assert complaint in result.stdout
        source.write_text(text)
