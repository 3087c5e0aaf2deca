# SPDX-License-Identifier: GPL-2.0-or-later
"""A container's own restart policy and rules, and variables from files."""
import node
from node import add_pod, container

DATA = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
POD = {"volumes": [{"name": "data"}], "restartPolicy": "Never", "hostNetwork": True}


def rule(action, *codes):
    return {"restartPolicy": "Never",
            "restartPolicyRules": [{"action": action, "exitCodes": {"operator": "In", "values": codes}}]}


def test_a_rule_restarts_a_container_only_for_its_codes():
    pod = add_pod("retry", container(script="test -e /data/ran && exit 7; touch /data/ran; exit 42",
                                     **DATA, **rule("Restart", 42)), **POD).wait_phase("Failed")
    assert (pod.container()["restartCount"], pod.container()["state"]["terminated"]["exitCode"]) == (1, 7)


def test_all_containers_restart_and_read_their_variables_again():
    from_file = [{"name": "ROUND", "valueFrom": {"fileKeyRef": {"volumeName": "data", "path": "env", "key": "N"}}}]
    count = """echo >>/data/rounds; echo "N='$(wc -l </data/rounds)'" >/data/env"""
    pod = add_pod("all",
                  container(script="trap '' TERM; echo round $ROUND; sleep 999 & wait", env=from_file),
                  container("cause", "until rm /data/quit; do sleep 0.2; done 2>/dev/null; exit 42",
                            **DATA, **rule("RestartAllContainers", 42)),
                  initContainers=[container("init", count, **DATA)], terminationGracePeriodSeconds=1, **POD)
    pod.wait_ready().wait_log("round 1")
    sandboxes = node.RUNTIME.containers("io.kubernetes.pod.uid", pod.uid)
    first = {pod.container_id(name) for name in ("init", "main", "cause")}

    (pod.volume() / "quit").touch()
    pod.wait_log("round 2")
    pod.wait_ready()
    node.restart()
    assert [pod.wait_ready().container(name)["restartCount"] for name in ("init", "main", "cause")] == [1, 1, 1]
    assert pod.container()["lastState"]["terminated"]["exitCode"] == 137
    assert pod.condition("AllContainersRestarting") == "False"
    assert set(sandboxes) - first <= set(node.RUNTIME.containers("io.kubernetes.pod.uid", pod.uid))
