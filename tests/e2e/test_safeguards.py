"""The patches that switch safeguards off. `./dev sim`, `chaos` and `safeguards` apply them."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def applies(patch):
    command = ["patch", "-p1", "--dry-run", "--forward", "--force", "--fuzz=0", "-i", patch]
    return subprocess.run(command, cwd=ROOT, capture_output=True).returncode == 0


def test_every_patch_still_applies():
    patches = sorted(ROOT.glob("tests/safeguards/**/*.patch"))
    assert patches and [patch.name for patch in patches if not applies(patch)] == []


def test_every_patch_of_the_sql_names_a_test_that_exists():
    for patch in ROOT.glob("tests/safeguards/sql/*.patch"):
        file, test = re.search(r"^Caught by: (.+)::(\w+)", patch.read_text(), re.M).groups()
        assert f"def {test}(" in (ROOT / file).read_text(), patch.name
