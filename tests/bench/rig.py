# SPDX-License-Identifier: GPL-2.0-or-later
"""A fresh guest with either agent, as it is shipped."""
import kube
from host import TOP, cluster, wait_for
from nodes import CONFIG, Node

node = Node("node1", "node1", "token", [])
# Both agents have their defaults, apart from what the cluster needs.
node.settings = {key: node.settings[key] for key in ("apiVersion", "kind", "authentication", "clusterDNS")} | \
    {"resolvConf": ""}


def boot(agent, build, **settings):
    node.guest("down")
    node.forget_api_port()
    kube.kubectl("delete", "pods", "--all", "--all-namespaces", "--force", "--grace-period=0")
    kube.kubectl("delete", "nodes", "--all")
    node.guest("up", timeout=600)
    node.guest("install", build, timeout=600)
    node.guest("put", TOP / "tests/bench/gauge.py", TOP / "tests/e2e/wire.py", "/root")
    # For the tests' sake, tools/cluster trades the kubelet's memory for speed. Here it runs as it is shipped.
    node.run("mkdir /etc/systemd/system/kubelet.service.d")
    node.write("/etc/systemd/system/kubelet.service.d/stock.conf", "[Service]\nEnvironment=\nTimerSlackNSec=50us\n")
    node.write_config(**settings)
    cluster("join", node.name, node.proof, f"--config={CONFIG}", KEELET_AGENT=agent, **node.environment)
    wait_for("the node", node.get)
    node.wait_schedulable()
