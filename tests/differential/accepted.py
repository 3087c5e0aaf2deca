# SPDX-License-Identifier: GPL-2.0-or-later
"""The differences that are on purpose."""
import re
from typing import NamedTuple

ANY = object()


class Accepted(NamedTuple):
    case: str       # * stands for any text
    path: str       # likewise
    value: object   # what keelet gives: None for nothing, or ANY
    departure: str  # words from its row in docs/kubelet.md

    def covers_case(self, name):
        return matches(self.case, name)

    def covers(self, name, path, value):
        return self.covers_case(name) and matches(self.path, path) and self.value in (ANY, value)


def matches(pattern, text):
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text) is not None


ACCEPTED = [
    Accepted("huge_page_limit_of_a_level", "node.observed", "max\n",
             "Writes 2^62 as the huge page limit of the pod tree and its levels"),
    Accepted("pod_level_resources_empty", "*", ANY,
             "Makes a pod with an empty pod-level `resources: {}` BestEffort"),
]
