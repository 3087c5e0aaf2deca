# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl against a real API server, on the same pods and policies."""
import collections
import json
import os
import random
import re
from fractions import Fraction

from generate import Generator
from server import kubectl, named, wait_for

SEED = os.environ.get("KEELET_SEED", "")
FACTORS = {"": 1, "m": Fraction(1, 1000)} | {unit: 1000 ** n for n, unit in enumerate("kMGT", 1)} | \
    {unit + "i": 1024 ** n for n, unit in enumerate("KMGT", 1)}
NODE_TROUBLES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def amounts(resources):
    parts = {name: re.fullmatch(r"([\d.]+(?:e\d+)?)(\w*)", text).groups() for name, text in (resources or {}).items()}
    return {name: Fraction(number) * FACTORS[unit] for name, (number, unit) in parts.items()}


def bounds(resources):
    return {bound: amounts(resources.get(bound)) for bound in ("requests", "limits")}


def outcome(spec, qos_class, pod_level, containers):
    """Only a cluster marks a node as troubled, so keelet does not add the tolerations for that."""
    return {
        "qosClass": qos_class, "pod": bounds(pod_level), "containers": list(map(bounds, containers)),
        "overhead": amounts(spec.get("overhead")), "nodeSelector": spec.get("nodeSelector") or {},
        "tolerations": [t for t in spec.get("tolerations", []) if t.get("key") not in NODE_TROUBLES],
    } | {key: spec.get(key) for key in ("priority", "priorityClassName", "preemptionPolicy")}


def server_outcome(answer):
    if answer["kind"] == "Status":
        return None
    spec = answer["spec"]
    containers = [c["resources"] for c in spec.get("initContainers", []) + spec["containers"]]
    return outcome(spec, answer["status"]["qosClass"], spec.get("resources", {}), containers)


def keelctl_outcome(result):
    if result.returncode != 0:
        return None
    explanation = json.loads(result.stdout)
    return outcome(explanation, explanation["qosClass"], explanation, explanation["containers"])


def documents(*things):
    return "\n---\n".join(map(json.dumps, things))


def install(server, keelctl, candidates, tally):
    """Creates the objects and returns the valid ones. Both sides must agree on which those are."""
    valid = []
    for thing in candidates:
        answer, checked = server.create(thing), keelctl("check", documents(thing))
        assert (answer["kind"] != "Status") == (checked.returncode == 0), \
            f"{documents(thing)}\n{answer.get('message')}\n{checked.stdout}"
        tally[f"policy objects {'accepted' if checked.returncode == 0 else 'refused'}"] += 1
        valid += [thing] * (checked.returncode == 0)
    return valid


def worlds(server, keelctl, stem, count, tally):
    """Each has a namespace and a policy, which is in force until the next begins."""
    for number in range(count):
        generator = Generator(random.Random(f"{stem} {SEED} {number}"), f"{stem}-{number}")
        server.add_namespace(generator.namespace)
        policy = install(server, keelctl, generator.policy(), tally)
        server.settle()
        yield generator, policy
        for thing in policy:
            server.ask("DELETE", thing)
        server.settle()


def test_explain_agrees_with_a_dry_run(request, server, keelctl):
    tally, differences = collections.Counter(), []

    for generator, policy in worlds(server, keelctl, "dry", 300 if request.config.getoption("full") else 30, tally):
        for pod in map(generator.pod, range(10)):
            answer, result = server.create(pod, dry_run=True), keelctl("explain", documents(pod, *policy))
            theirs, ours = server_outcome(answer), keelctl_outcome(result)
            tally[f"pods {theirs['qosClass'] if theirs else 'refused'}"] += 1
            if ours != theirs:
                differences.append(f"{documents(pod, *policy)}\nserver: {theirs or answer['message']}\n"
                                   f"keelctl: {ours or result.stderr}")

    print(dict(tally))
    assert not differences, f"{len(differences)} differ. The shortest:\n{min(differences, key=len)}"
    assert len(tally) == 6, "an outcome never came up"


def explanations(text):
    return [json.loads(part) for part in re.findall(r"^\{$.*?^\}$", text, re.M | re.S)]


def test_quota_agrees_with_real_creations(request, server, keelctl):
    tally = collections.Counter()

    for generator, policy in worlds(server, keelctl, "real", 60 if request.config.getoption("full") else 8, tally):
        quotas = install(server, keelctl, map(generator.quota, range(2)), tally)
        for quota in quotas:
            wait_for("the quota's first count", lambda: len(server.ask("GET", quota)["status"].get("used", {})) ==
                     len(quota["spec"]["hard"]))
        pods = list(map(generator.pod, range(25)))

        theirs = {}
        for pod in pods:
            def answered():
                theirs[pod["metadata"]["name"]] = message = server.create(pod).get("message", "")
                return "status unknown for quota" not in message
            wait_for("admission to learn of the quota", answered)

        ours = {e["name"]: e.get("refusal", "") for e in
                explanations(keelctl("explain", documents(*pods, *policy, *quotas)).stdout)}
        for pod, (name, message) in zip(pods, theirs.items()):
            refusal = ours.get(name, "not valid")
            assert (bool(refusal), "ResourceQuota" in refusal) == (bool(message), " quota: " in message), \
                f"{documents(pod, *quotas)}\nserver: {message}\nkeelctl: {refusal}"
            tally["pods " + ("over quota" if " quota: " in message else "refused" if message else "created")] += 1

    print(dict(tally))
    assert tally["pods over quota"] > 0 and tally["pods created"] > 0


def test_what_kubectl_prints_reads_like_a_clean_file(server, keelctl):
    server.add_namespace("shop")
    container = {"name": "web", "image": "nginx:1.27", "ports": [{"containerPort": 80}]}
    pod = named("Pod", "web", "shop", spec={"containers": [container]})
    policy = [
        named("RuntimeClass", "shop", version="node.k8s.io/v1", handler="runc", overhead={"podFixed": {"cpu": "1"}}),
        named("PriorityClass", "shop", version="scheduling.k8s.io/v1", value=7),
        named("LimitRange", "shop", "shop", spec={"limits": [{"type": "Container", "max": {"memory": "1Gi"}}]}),
        named("ResourceQuota", "shop", "shop", spec={"hard": {"pods": 5}}),
        named("ConfigMap", "shop", "shop", data={"a": "yes", "b": "two\nlines\n"}),
        named("Secret", "shop", "shop", stringData={"a": "b"}),
    ]
    classy = pod | {"spec": pod["spec"] | {"runtimeClassName": "shop", "priorityClassName": "shop"}}
    for thing in policy:
        server.create(thing)
    server.settle()
    wait_for("the pod", lambda: server.create(classy)["kind"] == "Pod")

    def expect_like(clean, text):
        result, expected = keelctl("explain", text), keelctl("explain", clean)
        ignored = {"tolerations": [], "warnings": []}
        assert result.returncode == 0, result.stderr
        assert [line for line in result.stderr.splitlines() if "the pod runs without it" not in line] == []
        assert json.loads(result.stdout) | ignored == json.loads(expected.stdout) | ignored

    names = [f"{thing['kind']}/shop" for thing in policy] + ["PriorityClass/system-node-critical", "Pod/web"]
    for form in ("--output=yaml", "--output=json"):
        expect_like(documents(classy, *policy), kubectl("get", "-n", "shop", "--show-managed-fields", form, *names))
        expect_like(documents(pod), kubectl("run", "web", "-n", "shop", "--image=nginx:1.27", "--port=80",
                                            "--dry-run=client", form))
