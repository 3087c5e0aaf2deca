# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's half of tools/demo, which fails by itself if what it shows is not so."""
import subprocess

import pytest

import node


@pytest.mark.full
def test_the_walk_through_shows_the_main_job():
    node.run("systemctl", "stop", "keelet")
    shown = subprocess.run(["/root/demo-walk.sh"], text=True, stdout=subprocess.PIPE, check=True).stdout

    for text in "335544320", "125000 100000", "-997", "Evicted", "at a BPF wake-up", "OOM killer ran 0 times":
        assert text in shown
