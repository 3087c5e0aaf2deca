# SPDX-License-Identifier: GPL-2.0-or-later
"""The archive that "make dist" writes has all that a build needs."""
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]


def test_every_source_is_distributed(request):
    rule = "list-distributed: ; @echo $(DISTFILES)"
    listed = subprocess.check_output(["make", "-s", f"--eval={rule}", "list-distributed"], text=True,
                                     cwd=request.config.getoption("plain_build"))
    patterns = ["agent/**/*.[ch]", "agent/**/*.proto", "bpf/*.[ch]", "include/**/*.h", "tools/keelctl/**/*.[ch]",
                "tests/unit/*.[ch]", "tests/fuzz/*.[ch]", "docs/**/*.md"]
    sources = {str(path.relative_to(TOP)) for pattern in patterns for path in TOP.glob(pattern)}
    assert sources - set(listed.split()) == set()
