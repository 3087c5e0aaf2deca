# SPDX-License-Identifier: GPL-2.0-or-later
"""Each case against the kubelet's recording, and the table of accepted differences against both."""
import pytest

import recordings
import runner
from accepted import ACCEPTED
from corpus import CASES
from host import AGENT, TOP


@pytest.mark.guest
def test_case(judge, case, pytestconfig):
    judge.check(case.name, record=pytestconfig.getoption("record"))


def test_recordings_belong_to_cases():
    assert {name for name, case in CASES.items() if case.quick} <= recordings.load().keys() <= CASES.keys()


def test_departures_are_in_the_manual():
    rows = [line for line in (TOP / "docs/reference/kubelet.md").read_text().splitlines() if line.startswith("|")]
    assert [entry for entry in ACCEPTED if not any(entry.departure in row for row in rows)] == []
    assert [entry for entry in ACCEPTED if not any(map(entry.covers_case, CASES))] == []


@pytest.mark.guest
@pytest.mark.skipif(AGENT != "keelet", reason="only for keelet")
def test_no_departure_is_stale(request):
    """An entry is judged only if all the cases that it is for have run."""
    ran = {case.name for case in runner.selected(request.session)}
    stale = []
    for entry in ACCEPTED:
        names = set(filter(entry.covers_case, CASES))
        if names <= ran:
            judge = request.getfixturevalue("judge")
            if not any(entry.covers(name, *difference) for name in names
                       for difference in judge.differences(name, judge.result(name)["snapshot"])):
                stale.append(entry)
    assert stale == []
