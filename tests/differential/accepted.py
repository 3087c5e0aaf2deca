# SPDX-License-Identifier: GPL-2.0-or-later
"""The differences that are on purpose."""
import re
from typing import NamedTuple

ANY, ADDED = object(), object()


class Accepted(NamedTuple):
    case: str       # * stands for any text
    path: str       # likewise
    value: object   # what keelet gives: None for nothing, ANY, or ADDED for anything where the kubelet has nothing
    departure: str  # words from its row in docs/reference/kubelet.md

    def covers_case(self, name):
        return matches(self.case, name)

    def covers(self, name, path, recorded, value):
        fits = recorded is None if self.value is ADDED else self.value in (ANY, value)
        return fits and self.covers_case(name) and matches(self.path, path)


def matches(pattern, text):
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text) is not None


ACCEPTED = [
    Accepted("*", "status.message", ADDED, "Says in `status.message` what a pod is waiting for"),
    *[Accepted(case, "cgroup", None, "Makes it once the volumes are there")
      for case in ("host_path_is_no_*", "host_path_file_lacks_parent", "claim_is_*", "claim_of_missing_local_path",
                   "claim_of_local_volume_elsewhere", "nfs_lacks_the_path")],
    *[Accepted(case, "status[*].lastState.*", ADDED, "Keeps the run before in `lastState`")
      for case in ("on_failure_retries", "init_is_retried", "sandbox_dies", "sidecar_restarts_under_never")],
    *[Accepted(case, path, value, "Rejects it by name if the runtime lacks them")
      for case in ("user_namespace", "proc_mount_unmasked")
      for path, value in (
          ("status.phase", "Failed"), ("status.reason", "PodFeatureUnsupported"),
          ("events.Warning PodFeatureUnsupported", ADDED), ("events.Warning FailedCreatePodSandBox", None),
          ("status.conditions.*", None), ("status.hostIP*", None), ("status.containerStatuses", None),
          ("status[main]", None), ("cgroup", None))],
    Accepted("resize_*", "events.Warning Resize*", ADDED, "Also gives a warning event"),
    Accepted("resize_below_memory_usage", "events.Normal ResizeCompleted", None, "Says so only when it has"),
    Accepted("killed_for_memory", "status[main].state.terminated.message", ADDED, "Says at which limit"),
    Accepted("killed_for_memory", "events.Warning OOMKilled*", ADDED, "Says what to change in an event"),
    Accepted("*", "cgroup.memory.low", ANY, "Sets a pod's `memory.low` to its request"),
    Accepted("group_of_pod_without_user", "*", ANY, "Leaves the group to the containers"),
    *[Accepted(case, "status.conditions.*Ready.*", ANY, "Gives `PodFailed`, as for any failed pod")
      for case in ("delete_before_it_ran", "delete_during_init")],
    Accepted("delete_during_init", "status[main].state.*", ANY, "Shows them as terminated"),
    Accepted("pod_level_with_containers", "status[main].resources.*.cpu", None, "Shows what the container states"),
    Accepted("readiness_http_unknown_port_name", "events.Warning UnsupportedField", ADDED, "Warns of it at once"),
    Accepted("huge_page_limit_of_a_level", "node.observed", "max\n",
             "Writes 2^62 as the huge page limit of the pod tree and its levels"),
    Accepted("pod_level_resources_empty", "*", ANY,
             "Makes a pod with an empty pod-level `resources: {}` BestEffort"),
]
