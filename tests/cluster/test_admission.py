# SPDX-License-Identifier: GPL-2.0-or-later
"""What the API server changes or refuses, and what the node itself refuses."""
import base64
import json

import pytest

import servers
from host import CommandError, wait_for
from kube import container, controllers_paused, pod_spec, requesting, resource
from nodes import MIB, node1, node2


def dry_run(ns):
    """A pod as the API server would store it, or its refusal. New policy takes a moment to apply."""
    try:
        return ns.create(resource("Pod", "probe", spec=pod_spec()), flags=["--dry-run=server", "--output=json"])
    except CommandError as error:
        return str(error)


def assert_never_arrives(ns, refusal, add_allowed):
    wait_for("the policy to apply", lambda: refusal in dry_run(ns))
    with pytest.raises(CommandError, match=refusal):
        ns.add_pod("refused", on=node1)
    # The node gets its pods in order, so it would have had the refused one by now.
    add_allowed().wait_ready()
    assert [name.split("_")[1] for name in node1.run("ls /var/log/pods").split() if ns.name in name] == ["allowed"]


def test_limit_range_defaults_reach_the_cgroups(ns):
    ns.create(resource("LimitRange", "defaults", spec={"limits": [
        {"type": "Container", "default": {"cpu": "400m", "memory": "48Mi"}, "defaultRequest": {"cpu": "50m"}}]}))
    wait_for("the defaults to apply", lambda: "48Mi" in dry_run(ns))
    pod = ns.add_pod("defaulted", on=node2).wait_ready()
    assert node2.limits(pod, "memory.max", "cpu.max") == [[str(48 * MIB), "40000 100000"]] * 2


def test_a_mutating_webhook_reaches_the_cgroups(ns, tmp_path):
    def mutate(_):
        patch = [{"op": "add", "path": "/spec/containers/0/resources",
                  "value": {"requests": {"cpu": "50m"}, "limits": {"cpu": "700m", "memory": "72Mi"}}}]
        return {"allowed": True, "patchType": "JSONPatch",
                "patch": base64.b64encode(json.dumps(patch).encode()).decode()}

    with servers.webhook("Mutating", ns, tmp_path, mutate):
        wait_for("the webhook to apply", lambda: "72Mi" in dry_run(ns))
        pod = ns.add_pod("mutated", on=node1).wait_ready()
    assert node1.limits(pod, "memory.max", "cpu.max") == [[str(72 * MIB), "70000 100000"]] * 2


@pytest.mark.full
def test_a_pod_over_quota_never_reaches_the_node(ns):
    ns.create(resource("ResourceQuota", "none", spec={"hard": {"pods": "0"}, "scopes": ["BestEffort"]}))
    assert_never_arrives(ns, "exceeded quota", lambda: ns.add_pod("allowed", requesting(memory="8Mi"), on=node1))


@pytest.mark.full
def test_a_pod_that_a_webhook_refuses_never_reaches_the_node(ns, tmp_path):
    def validate(pod):
        return {"allowed": pod["metadata"]["name"] == "allowed", "status": {"message": "not on the list"}}

    with servers.webhook("Validating", ns, tmp_path, validate):
        assert_never_arrives(ns, "not on the list", lambda: ns.add_pod("allowed", on=node1))


def assert_rejected(pod, reason, text):
    status = pod.wait_phase("Failed")
    assert status["reason"] == reason
    assert status["message"].startswith(f"Pod was rejected: {text}")
    assert pod.wait_event(reason, text)["type"] == "Warning"


def test_the_node_rejects_what_does_not_fit(ns):
    listener = container(ports=[{"containerPort": 8080, "hostPort": 8080}])
    holder = ns.add_pod("holder", listener, on=node2)
    greedy = ns.add_pod("greedy", requesting(cpu="1500m"), on=node2)
    lost = ns.add_pod("lost", on=node2, nodeSelector={"example.com/disk": "ssd"})
    assert_rejected(greedy, "OutOfcpu", "Node didn't have enough resource: cpu, requested: 1500, used: ")
    assert_rejected(lost, "NodeAffinity", "Predicate NodeAffinity failed")
    holder.wait_ready()
    assert_rejected(ns.add_pod("clash", listener, on=node2), "NodePorts", "Predicate NodePorts failed")
    assert holder.is_running()


def test_the_node_rejects_a_pod_that_does_not_tolerate_its_taint(ns, reset_nodes):
    # The controller manager would delete the pod before the node had judged it.
    with controllers_paused():
        node2.taint("NoExecute")
        # The taint and the pod travel by different watches, so the first pod may overtake it.
        pod = ns.add_pod("first", on=node2)
        if pod.wait_phase("Running", "Failed")["phase"] == "Running":
            pod = ns.add_pod("second", on=node2)
        assert_rejected(pod, "TaintToleration", "Predicate TaintToleration failed")
