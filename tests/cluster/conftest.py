# SPDX-License-Identifier: GPL-2.0-or-later
"""All tests share one control plane and two guests. Each has a namespace of its own.

To keep the cluster between runs, each of which installs the build again and restarts the agents:

    pytest-3 tests/cluster --keep -k mirror

A run without --keep stops it. $KEELET_AGENT=kubelet tries the tests on the real kubelet, and $KEELET_PATIENCE
is how many seconds they wait for anything.
"""
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import kube
from host import AGENT, TOP, cluster, succeeds, use_cluster, wait_for
from nodes import NODES, node2

MARKERS = {
    "keelet": "about keelet's own behaviour, so skipped on the kubelet",
    "full": "runs only with --full",
    "disruptive": "leaves the cluster slow for a while, so runs after the others",
    "last": "needs the time that all the others take",
}


def pytest_addoption(parser):
    parser.addoption("--build", default=TOP / "build/test", help="the build directory to install keelet from")
    parser.addoption("--keep", action="store_true", help="leave the control plane and the guests running")
    parser.addoption("--full", action="store_true", help="run the slow tests too")


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: ("last" in item.keywords, "disruptive" in item.keywords))


def pytest_runtest_setup(item):
    if item.get_closest_marker("keelet") and AGENT != "keelet":
        pytest.skip("only for keelet")
    if item.get_closest_marker("full") and not item.config.getoption("full"):
        pytest.skip("needs --full")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if not report.failed:
        return

    def add(title, read):
        try:
            report.sections.append((title, "\n".join(read().splitlines()[-200:])))
        except Exception as error:
            report.sections.append((title, f"Not available: {error}"))

    for node in NODES:
        add(f"{node.name}'s journal", lambda: node.journal(f"--since=@{int(call.start) - 3}"))
    add("nodes", lambda: kube.kubectl("describe", "nodes"))
    if namespace := getattr(item, "funcargs", {}).get("ns"):
        add("pods", lambda: namespace.kubectl("describe", "pods"))


def start_control_plane():
    if not succeeds(TOP / "tools/cluster", "status"):
        cluster("up")
    use_cluster()
    kube.remove_test_objects("--all-namespaces", "--force", "--grace-period=0")


def together(*jobs):
    with ThreadPoolExecutor() as pool:
        for future in [pool.submit(*job) for job in jobs]:
            future.result()


@pytest.fixture(scope="session")
def machines(request):
    """Apart from `joined`, so that they are still there to be asked when joining fails."""
    yield
    if not request.config.getoption("keep"):
        together((cluster, "down"), *[(node.guest, "down") for node in NODES])


@pytest.fixture(scope="session")
def joined(request, machines):
    """Returns the time at which the agents were started."""
    NODES[0].guest("image", timeout=1800)
    together((start_control_plane,), *[(node.boot, request.config.getoption("build")) for node in NODES])
    began = time.time()
    together(*[(node.join,) for node in NODES])
    for node in NODES:
        wait_for(f"{node.name} to register", node.get)
        node.reset()
        node.wait_schedulable()
    return began


@pytest.fixture(scope="session", autouse=True)
def token_holder(request, joined):
    """A pod on node1 that logs each token it is given. It starts first, as the shortest token lasts 10 min."""
    if not any(item.name == "test_a_token_is_renewed" for item in request.session.items):
        return None
    script = 'while :; do read -r new </api/token; [ "$new" = "$old" ] || echo "$new"; old=$new; sleep 5; done'
    volume = {"name": "api", "projected": {"sources": [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 600}}]}}
    return kube.Namespace("token").add_api_client("holder", NODES[0], script, [volume])


@pytest.fixture
def ns(request):
    namespace = kube.Namespace(request.module.__name__.removeprefix("test_").replace("_", "-"))
    yield namespace
    kube.remove_test_objects("--namespace", namespace.name)


@pytest.fixture
def free_cpus():
    """Waits until the pods of earlier tests have given up what they requested."""
    query = "--output=jsonpath={.items[*].spec.containers[*].resources.requests.cpu}"
    wait_for("earlier pods to go", lambda: not kube.kubectl("get", "pods", "--all-namespaces", query).strip())


@pytest.fixture
def reset_nodes():
    """Lifts taints and cordons afterwards."""
    yield
    for node in NODES:
        node.reset()
    for node in NODES:
        node.wait_schedulable()


@pytest.fixture
def static_pods(ns):
    """Removes their manifests afterwards."""
    yield
    for node in NODES:
        node.remove_static_pods()


@pytest.fixture
def rejoin():
    """Afterwards node2 is keelet's, with its usual settings."""
    yield
    node2.run("! systemctl --quiet is-active kubelet || systemctl stop kubelet")
    node2.join()
    node2.wait_lease_renewed()
    node2.wait_schedulable()
