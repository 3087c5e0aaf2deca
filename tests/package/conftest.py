# SPDX-License-Identifier: GPL-2.0-or-later
"""These run in order, in a guest that has never had keelet, with the packages in /root/debs."""
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))


def pytest_configure(config):
    if not Path("/opt/images/workload.tar").exists():
        pytest.exit("These tests take over the machine that they run on. Run them with: tools/test package", 2)
