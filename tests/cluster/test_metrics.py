# SPDX-License-Identifier: GPL-2.0-or-later
"""The metrics, as Prometheus sees them and as the kubelet gives them."""
import json
import urllib.parse
import urllib.request

import pytest

import kube
from host import TOP, free_port, run, running, wait_for
from kube import container, resource
from kubelet_api import admin, make_token, samples
from nodes import MIB, node1, node2

ROUTES = ["/metrics", "/metrics/cadvisor", "/metrics/resource"]
RULES = TOP / "docs/examples/alerts.yaml"

# It works until its limit has held it back, which on a busy node may take long, holds 40 MiB, and is then still.
WORKER = container("ping -qAc 3 10.0.2.15; until grep -q 'throttled_usec [1-9]' /sys/fs/cgroup/cpu.stat; do "
                   "timeout 1 yes >/dev/null; done; exec hog hold 40",
                   resources={"limits": {"cpu": "300m", "memory": "100Mi"}},
                   securityContext={"capabilities": {"add": ["NET_RAW"]}})


@pytest.fixture(scope="module")
def tool():
    directory = run(TOP / "tools/lib/prometheus.sh", timeout=900).splitlines()[-1]
    return lambda name: f"{directory}/{name}"


def add_worker(ns, node, **spec):
    pod = ns.add_pod("worker", WORKER, on=node, hostNetwork=False, **spec).wait_ready()
    pod.wait("its memory", lambda: int(node.limits(pod, "memory.current")[1][0]) > 40 * MIB)
    return pod


@pytest.fixture(scope="module")
def worker():
    """Under crun, which keeps a container's limits below its scope."""
    ns = kube.Namespace("metrics")
    ns.create(resource("RuntimeClass", ns.name, handler="crun",
                       overhead={"podFixed": {"cpu": "200m", "memory": "30Mi"}}))
    yield add_worker(ns, node1, runtimeClassName=ns.name)
    kube.remove_test_objects("--namespace", ns.name)


def throttled_seconds(pod):
    return int(dict(map(str.split, node1.limits(pod, "cpu.stat")[1]))["throttled_usec"]) / 1e6


@pytest.mark.keelet
def test_prometheus_scrapes_the_node(worker, tool, tmp_path):
    ns = worker.namespace
    for route in ROUTES:
        run(tool("promtool"), "check", "metrics", stdin=admin(node1).get(route))

    (tmp_path / "config").write_text(json.dumps({
        "global": {"scrape_interval": "4s", "evaluation_interval": "1s"}, "rule_files": [str(RULES)],
        "scrape_configs": [{
            "job_name": route, "metrics_path": route, "scheme": "https", "tls_config": {"insecure_skip_verify": True},
            "authorization": {"credentials": make_token(["get"], ["metrics"])},
            "static_configs": [{"targets": [f"127.0.0.1:{node1.api_port}"]}]} for route in ROUTES]}))
    address = f"127.0.0.1:{free_port()}"

    def ask(route):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}{route}") as reply:
                return json.load(reply)["data"]
        except OSError as error:
            raise LookupError(error) from error

    def value(query):
        return wait_for(query, lambda: ask(f"/api/v1/query?query={urllib.parse.quote(query)}")["result"])[0]["value"][1]

    own = f'namespace="{ns.name}",pod="worker"'
    with running(tool("prometheus"), f"--config.file={tmp_path}/config", f"--storage.tsdb.path={tmp_path}/data",
                 f"--web.listen-address={address}"):
        value("sum(up) == 3")
        assert 40 * MIB < int(value(
            f'container_memory_working_set_bytes{{job="/metrics/cadvisor",{own},container!="",image!=""}}')) < 50 * MIB
        assert int(value(f'container_spec_memory_limit_bytes{{{own},container=""}}')) == 130 * MIB
        assert 0 < float(value(f'container_cpu_cfs_throttled_seconds_total{{{own},container="main"}}')) <= \
            throttled_seconds(worker) + 0.001
        assert int(value(f'container_network_receive_packets_total{{{own},interface="eth0"}}')) >= 3
        assert int(value(f'keelet_overhead_declared_memory_bytes{{runtime_class="{ns.name}"}}')) == 30 * MIB
        assert int(value(f'keelet_overhead_measured_memory_bytes{{runtime_class="{ns.name}"}}')) > 0
        assert value(f'keelet_pod_start_duration_seconds_count{{runtime_class="{ns.name}"}}') == "1"
        assert value(f"count(keelet_memory_stall_by_cause_seconds_total{{{own}}})") == "4"
        wait_for("every rule to be evaluated", lambda: {
            rule["health"] for group in ask("/api/v1/rules")["groups"] for rule in group["rules"]} == {"ok"})

        exposed = set(ask("/api/v1/label/__name__/values"))
    named = {word for word in RULES.read_text().replace("(", " ").replace("{", " ").replace("[", " ").replace(
        ")", " ").split() if word.startswith(("keelet_", "kubelet_", "container_"))}
    assert named and named <= exposed


@pytest.mark.keelet
def test_the_example_rules_fire_when_they_should(tool):
    run(tool("promtool"), "check", "rules", RULES)
    run(tool("promtool"), "test", "rules", TOP / "tests/cluster/alerts-test.yaml")


def figures(node, pod):
    """By name: of the container, and of its pod."""
    client, own = admin(node), {"namespace": pod.namespace.name, "pod": pod.name}
    cadvisor, resources = client.get("/metrics/cadvisor"), client.get("/metrics/resource")
    found = {}
    for name in ("cpu_usage_seconds_total", "cpu_user_seconds_total", "cpu_system_seconds_total", "memory_rss",
                 "cpu_cfs_throttled_seconds_total", "cpu_cfs_throttled_periods_total", "memory_usage_bytes",
                 "memory_working_set_bytes", "spec_memory_limit_bytes", "spec_cpu_quota", "spec_cpu_period"):
        found[f"container {name}"] = samples(cadvisor, f"container_{name}", **own, container="main")[0]
        found[f"pod {name}"] = samples(cadvisor, f"container_{name}", **own, container="", image="")[0]
    for level in "container", "pod":
        for name in "cpu_usage_seconds_total", "memory_working_set_bytes":
            found[f"resource {level} {name}"] = samples(resources, f"{level}_{name}", **own)[0]

    summary = json.loads(client.get("/stats/summary"))
    entry = {item["podRef"]["uid"]: item for item in summary["pods"]}[pod.uid]
    for level, item in ("container", entry["containers"][0]), ("pod", entry):
        for part, name in ("cpu", "usageCoreNanoSeconds"), ("memory", "workingSetBytes"), ("memory", "availableBytes"):
            found[f"summary {level} {name}"] = item[part][name]
    return found


@pytest.mark.keelet
def test_the_figures_agree_with_the_kernel(worker):
    found = figures(node1, worker)
    assert (found["container spec_memory_limit_bytes"], found["container spec_cpu_quota"]) == (100 * MIB, 30000)
    for level, (memory, cpu, *_) in zip(("pod", "container"), node1.limits(worker, "memory.current", "cpu.stat")):
        assert found[f"{level} memory_usage_bytes"] == pytest.approx(int(memory), rel=0.02)
        assert found[f"summary {level} usageCoreNanoSeconds"] == pytest.approx(int(cpu.split()[1]) * 1000, rel=0.1)


@pytest.mark.full
@pytest.mark.keelet
@pytest.mark.disruptive
def test_the_figures_are_the_kubelets(ns, rejoin):
    pod = add_worker(ns, node2)
    pod.wait("it to be still", lambda: figures(node2, pod) == figures(node2, pod))
    ours = figures(node2, pod)
    node2.hand_to_kubelet()

    def ask_kubelet():
        try:
            return figures(node2, pod)
        except (OSError, AssertionError) as error:
            raise LookupError(error) from error

    theirs = wait_for("the kubelet's figures", ask_kubelet)
    print(*[f"{name}: {ours[name]} {theirs[name]}" for name in ours], sep="\n")
    assert ours == pytest.approx(theirs, rel=0.01)
    kube.remove_test_objects("--namespace", ns.name)
