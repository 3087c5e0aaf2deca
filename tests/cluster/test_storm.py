# SPDX-License-Identifier: GPL-2.0-or-later
"""A full node's pods, all at once."""
import collections
import time

import pytest

import kube
from host import wait_for
from nodes import node2

pytestmark = [pytest.mark.full, pytest.mark.disruptive]

PODS = 110

# Under emulation each pod takes some seconds.
PATIENCE = 15 * PODS


def replace_guest(build, max_pods, **size):
    """The new one takes over node2's Node."""
    node2.guest("down")
    if size:
        node2.guest("up", timeout=600, KEELET_GUEST_HOSTNAME=node2.hostname, **size)
    node2.boot(build)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(node2.settings, "maxPods", max_pods)
        node2.join()
    wait_for("the new capacity", lambda: node2.get()["status"]["capacity"]["pods"] == str(max_pods))
    node2.wait_schedulable()


@pytest.fixture
def large_node(request, ns):
    build = request.config.getoption("build")
    try:
        # Earlier tests' pods may still be on their way out.
        replace_guest(build, PODS + 20, KEELET_GUEST_CPUS="2", KEELET_GUEST_MEMORY="3072")
        yield node2
    finally:
        ns.kubectl("delete", "pods", "--all", "--wait=false", "--force", "--grace-period=0")
        replace_guest(build, node2.settings["maxPods"])


def test_a_full_node_comes_up_and_is_emptied(ns, large_node):
    def phases():
        # The guest needs the processors more.
        time.sleep(5)
        return collections.Counter(ns.kubectl("get", "pods", "--output=jsonpath={.items[*].status.phase}").split())

    def all_are_running():
        now = phases()
        assert now.keys() <= {"Pending", "Running"}, now
        return now["Running"] == PODS

    def health():
        return large_node.invocation(), large_node.condition("Ready")["lastTransitionTime"]

    def containers():
        label = f'labels."io.kubernetes.pod.namespace"=={ns.name}'
        return large_node.run(f"ctr -n k8s.io containers ls -q '{label}'").split()

    before, began = health(), time.monotonic()
    spec = kube.pod_spec(nodeName=large_node.name, hostNetwork=False, restartPolicy="Never")
    ns.create(*[kube.resource("Pod", f"pod-{i}", spec=spec) for i in range(PODS)])
    wait_for("all pods to run", all_are_running, PATIENCE)
    print(f"{PODS} pods ran after {time.monotonic() - began:.0f} s")
    assert len({pod["status"]["podIP"] for pod in ns.get("pods")["items"]}) == PODS
    assert len(containers()) == 2 * PODS

    began = time.monotonic()
    ns.kubectl("delete", "pods", "--all", "--wait=false")
    wait_for("all pods to go", lambda: not phases(), PATIENCE)
    print(f"They were gone after {time.monotonic() - began:.0f} s")
    wait_for("their containers to go", lambda: containers() == [])
    assert health() == before
