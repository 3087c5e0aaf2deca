# SPDX-License-Identifier: GPL-2.0-or-later
"""The quick cases of tests/differential, run here to spare them a guest and a control plane of their own."""
import sys

import pytest

from host import TOP
from nodes import node1

sys.path.append(str(TOP / "tests/differential"))

import corpus  # noqa: E402
import runner  # noqa: E402

QUICK = sorted((case for case in corpus.load().values() if case.quick), key=runner.turn)


@pytest.fixture(scope="module")
def judge(request):
    running = runner.Runner(node1, runner.selected(request.session))
    yield running
    running.close()


@pytest.mark.parametrize("case", QUICK, ids=[case.name for case in QUICK])
def test_as_with_the_kubelet(judge, case):
    judge.check(case.name)
