# SPDX-License-Identifier: GPL-2.0-or-later
"""The metrics, as Prometheus sees them and as the kubelet gives them."""
import contextlib
import json
import os
import pathlib
import re
import urllib.parse
import urllib.request

import pytest

import kube
from host import TOP, free_port, run, running, wait_for
from kube import container, mounts, resource
from kubelet_api import admin, make_token, samples
from nodes import MIB, node1, node2

ROUTES = ["/metrics", "/metrics/cadvisor", "/metrics/probes", "/metrics/resource", "/metrics/slis"]
RULES = TOP / "docs/examples/alerts.yaml"
DASHBOARD = TOP / "docs/examples/dashboard.json"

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


class Prometheus:
    def __init__(self, address):
        self.address = address

    def ask(self, route):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{self.address}{route}") as reply:
                return json.load(reply)["data"]
        except OSError as error:
            raise LookupError(error) from error

    def query(self, query):
        return self.ask(f"/api/v1/query?query={urllib.parse.quote(query)}")["result"]

    def value(self, query):
        return wait_for(query, lambda: self.query(query))[0]["value"][1]

    def names(self):
        return set(self.ask("/api/v1/label/__name__/values"))

    def wait_for_rules(self):
        wait_for("every rule to be evaluated", lambda: {
            rule["health"] for group in self.ask("/api/v1/rules")["groups"] for rule in group["rules"]} == {"ok"})


@contextlib.contextmanager
def scraping(tool, directory, rules):
    """A Prometheus that has scraped each route of node1, with the labels that kube-prometheus gives them."""
    token, address = make_token(["get"], ["metrics"]), f"127.0.0.1:{free_port()}"
    (directory / "config").write_text(json.dumps({
        "global": {"scrape_interval": "4s", "evaluation_interval": "1s"}, "rule_files": [str(rules)],
        "scrape_configs": [{
            "job_name": route, "metrics_path": route, "scheme": "https", "tls_config": {"insecure_skip_verify": True},
            "authorization": {"credentials": token}, "static_configs": [{
                "targets": [f"127.0.0.1:{node1.api_port}"], "labels": {"job": "kubelet", "metrics_path": route}}]}
            for route in ROUTES]}))
    with running(tool("prometheus"), f"--config.file={directory}/config", f"--storage.tsdb.path={directory}/data",
                 f"--web.listen-address={address}"):
        prometheus = Prometheus(address)
        prometheus.value(f"sum(up) == {len(ROUTES)}")
        yield prometheus


@pytest.mark.keelet
def test_prometheus_scrapes_the_node(worker, tool, tmp_path):
    ns = worker.namespace
    for route in ROUTES:
        run(tool("promtool"), "check", "metrics", stdin=admin(node1).get(route))

    own = f'namespace="{ns.name}",pod="worker"'
    with scraping(tool, tmp_path, RULES) as prometheus:
        value = prometheus.value
        assert 40 * MIB < int(value(
            f'container_memory_working_set_bytes{{{own},container!="",image!=""}}')) < 50 * MIB
        assert int(value(f'container_spec_memory_limit_bytes{{{own},container=""}}')) == 130 * MIB
        assert 0 < float(value(f'container_cpu_cfs_throttled_seconds_total{{{own},container="main"}}')) <= \
            throttled_seconds(worker) + 0.001
        assert int(value(f'container_network_receive_packets_total{{{own},interface="eth0"}}')) >= 3
        assert int(value(f'keelet_overhead_declared_memory_bytes{{runtime_class="{ns.name}"}}')) == 30 * MIB
        assert int(value(f'keelet_overhead_measured_memory_bytes{{runtime_class="{ns.name}"}}')) > 0
        assert value(f'keelet_pod_start_duration_seconds_count{{runtime_class="{ns.name}"}}') == "1"
        assert value(f"count(keelet_memory_stall_by_cause_seconds_total{{{own}}})") == "4"
        prometheus.wait_for_rules()
        for panel in json.loads(DASHBOARD.read_text())["panels"]:
            for target in panel["targets"]:
                prometheus.query(target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m"))
        assert 40 * MIB < int(value(f"keelet_memory_usage_bytes{{{own}}}")) < 50 * MIB
        # A family has no series until there is something to report.
        exposed = prometheus.names() | set(re.findall(r"^# TYPE (\w+)", admin(node1).get("/metrics"), re.MULTILINE))
    named = set(re.findall(r"\b(?:keelet|kubelet|container)_\w+", RULES.read_text() + DASHBOARD.read_text()))
    assert named and named <= exposed


@pytest.fixture(scope="module")
def writer():
    """A pod with a probe and a claim, which has written 2 MiB to the node's disk."""
    ns = kube.Namespace("dashboards")
    path = f"/var/tmp/{ns.name}"
    node1.run(f"mkdir {path}")
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    ns.create(resource("PersistentVolume", ns.name, spec=storage | {
        "capacity": {"storage": "1Gi"}, "local": {"path": path},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}}}))
    ns.create(resource("PersistentVolumeClaim", "data", spec=storage | {
        "volumeName": ns.name, "resources": {"requests": {"storage": "1Gi"}}}))
    wait_for("the claim to be bound", lambda: ns.get("pvc", "data")["status"]["phase"] == "Bound")

    probe = {"exec": {"command": ["test", "-e", "/data/done"]}, "periodSeconds": 5, "timeoutSeconds": 30}
    main = container("dd if=/dev/zero of=/data/file bs=1M count=2 conv=fsync && touch /data/done && exec sleep 9999",
                     volumeMounts=mounts("data"), readinessProbe=probe)
    ns.create(kube.workload("Job", "writer", kube.pod_spec(
        main, nodeName=node1.name, restartPolicy="Never",
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])))
    yield wait_for("the Job's pod", lambda: ns.pods("writer"))[0].wait_ready()
    kube.remove_test_objects("--namespace", ns.name)
    ns.kubectl("delete", "--wait=false", "pvc/data", f"pv/{ns.name}")


@pytest.mark.keelet
def test_the_queries_of_dashboards_have_answers(writer, tool, tmp_path):
    own = f'namespace="{writer.namespace.name}",pod="{writer.name}",container="main"'
    claim = f'namespace="{writer.namespace.name}",persistentvolumeclaim="data"'
    blocks, block_bytes = map(int, node1.run("stat --file-system --format='%b %S' /var/tmp").split())

    with scraping(tool, tmp_path, RULES) as prometheus:
        for query in [
            f'container_fs_writes_bytes_total{{{own},device=~"/dev/[a-z]+"}} >= {2 * MIB}',
            f"container_fs_writes_total{{{own}}} > 0",
            'container_fs_usage_bytes{id="/"} < container_fs_limit_bytes',
            f"container_pressure_cpu_waiting_seconds_total{{{own}}} > 0",
            f"container_pressure_io_stalled_seconds_total{{{own}}} <= container_pressure_io_waiting_seconds_total",
            f'prober_probe_total{{{own},probe_type="Readiness",result="successful",pod_uid="{writer.uid}"}} > 0',
            f"kubelet_volume_stats_capacity_bytes{{{claim}}} == {blocks * block_bytes}",
            f"kubelet_volume_stats_used_bytes{{{claim}}} >= {2 * MIB}",
            'volume_manager_total_volumes{plugin_name="kubernetes.io/local-volume",state="actual_state_of_world"} > 0',
            'storage_operation_duration_seconds_count{volume_plugin="kubernetes.io/local-volume",status="success"} > 0',
            'kubelet_runtime_operations_total{operation_type="run_podsandbox"} > 0',
            'kubelet_runtime_operations_errors_total{operation_type="run_podsandbox"}',
            'kubelet_runtime_operations_duration_seconds_sum{operation_type="exec_sync"} > 0',
            'kubelet_cgroup_manager_duration_seconds_count{operation_type="create"} > 0',
            'kubelet_pod_worker_duration_seconds_sum{operation_type="create"} > 0',
            "kubelet_pleg_relist_duration_seconds_sum > 0",
            'rest_client_requests_total{code="200",method="PATCH"} > 0',
            'rest_client_request_duration_seconds_sum{verb="PATCH"} > 0',
            'kubernetes_healthcheck{name="syncloop"} == 1',
            "node_swap_usage_bytes >= 0",
        ]:
            prometheus.value(query)


@pytest.mark.keelet
def test_metrics_are_compressed():
    client = admin(node1)
    for route in ("/metrics", "/metrics/cadvisor", "/metrics/resource"):
        assert client.get(route).startswith("# HELP") and client.was_compressed


def test_pods_have_their_whole_metadata(writer):
    def compare():
        served = {pod["metadata"]["uid"]: pod for pod in json.loads(admin(node1).get("/pods"))["items"]}
        return served[writer.uid]["metadata"], writer.get()["metadata"]

    writer.wait("the same resourceVersion", lambda: len({metadata["resourceVersion"] for metadata in compare()}) == 1)
    ours, theirs = compare()
    assert ours["ownerReferences"][0]["kind"] == "Job"
    assert ours == theirs


@pytest.mark.full
@pytest.mark.keelet
@pytest.mark.skipif("KEELET_KUBE_PROMETHEUS" not in os.environ, reason="$KEELET_KUBE_PROMETHEUS names no checkout")
def test_kube_prometheus_finds_its_series_and_no_fault(worker, writer, tool, tmp_path):
    manifests = pathlib.Path(os.environ["KEELET_KUBE_PROMETHEUS"]) / "manifests"
    documents = [json.loads(kube.kubectl("patch", "--local", f"--filename={path}", "--type=merge", "--patch={}",
                                         "--output=json")) for path in manifests.glob("*prometheusRule.yaml")]
    rules = [rule for document in documents for group in document["spec"]["groups"] for rule in group["rules"]
             if "kubelet" in rule["expr"] or rule.get("alert") == "TargetDown"]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "stock", "rules": rules}]}))

    queries = (manifests / "grafana-dashboardDefinitions.yaml").read_text().replace('\\"', '"') + " ".join(
        rule["expr"] for rule in rules)
    queried = set(re.findall(r'(?<![\w:])(\w+){[^}]*job="kubelet"', queries))
    lacked = {"go_goroutines", "kubelet_node_config_error", "storage_operation_errors_total"}
    assert "kubelet_running_pods" in queried

    with scraping(tool, tmp_path, tmp_path / "rules") as prometheus:
        prometheus.value(f"count(count_over_time(up[1m]) >= 3) == {len(ROUTES)}")
        prometheus.wait_for_rules()
        assert queried - prometheus.names() <= lacked
        # These are pending or firing. Other tests give the node certificates that last only minutes.
        assert prometheus.query('ALERTS{alertname!~".*CertificateExpiration"}') == []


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
