# SPDX-License-Identifier: GPL-2.0-or-later
"""keelet takes the kubelet's flags, and with each installer's registers the Node that the kubelet does."""
import json
import re
import subprocess
from pathlib import Path

import pytest

import kube
from host import cluster, run, wait_for
from installers import DIRECTORY, INSTALLERS
from nodes import node2

pytestmark = pytest.mark.keelet

SWITCHES_SHOWN_WITH_A_VALUE = {"--seccomp-default", "--version"}
HEADER = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
PROVIDERS = {"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [{
    "name": "provider", "apiVersion": "credentialprovider.kubelet.k8s.io/v1", "matchImages": ["*.example"],
    "defaultCacheDuration": "12h"}]}


def test_every_flag_of_the_kubelet_is_known(request):
    cluster("programs", KEELET_AGENT="kubelet")
    flags = re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)( \S)?", run("kubelet", "--help"), re.M)
    assert len(flags) > 100

    keelet = Path(request.config.getoption("build"), "keelet")
    for flag, takes_value in flags:
        # After --version, keelet only reads its command line.
        complaint = subprocess.run([keelet, "--version", flag], capture_output=True, text=True).stderr
        expected = "needs a value" if takes_value and flag not in SWITCHES_SHOWN_WITH_A_VALUE else ""
        assert expected in complaint and bool(expected) == bool(complaint), f"{flag}: {complaint}"


def write_files(installer):
    node2.run(f"""rm -rf {DIRECTORY}; mkdir -p {DIRECTORY}/bin {DIRECTORY}/conf.d; cd {DIRECTORY}
        cp /bin/false bin/provider
        cp /var/lib/kubelet/pki/kubelet.crt server.crt; cp /var/lib/kubelet/pki/kubelet.key server.key""")
    node2.write(f"{DIRECTORY}/providers.json", json.dumps(PROVIDERS))
    node2.write(f"{DIRECTORY}/config.json", json.dumps(HEADER | installer.config))
    for number, settings in enumerate(installer.drop_ins):
        node2.write(f"{DIRECTORY}/conf.d/{number}0.conf", json.dumps(HEADER | settings))


def register(agent, installer):
    """Returns what the agent decides of a new Node."""
    node2.run("systemctl stop keelet; systemctl stop kubelet 2>/dev/null || true")
    kube.kubectl("delete", "node", node2.name, "--ignore-not-found")
    # A rotation would replace the credential that the other tests use.
    cluster("join", node2.name, node2.proof, *installer.flags.split(), "--rotate-certificates=false",
            KEELET_AGENT=agent, **node2.environment)

    def is_ready():
        node = node2.get()
        return kube.conditions(node)["Ready"]["status"] == "True" and \
            "ephemeral-storage" in node["status"]["allocatable"] and node
    node = wait_for(f"the Node of {agent}", is_ready)

    return {
        "labels": node["metadata"]["labels"],
        "annotations": {key: value for key, value in node["metadata"]["annotations"].items()
                        if key != "node.alpha.kubernetes.io/ttl"},
        "providerID": node["spec"].get("providerID"),
        "taints": [taint for taint in node["spec"].get("taints", [])
                   if not taint["key"].startswith("node.kubernetes.io/")],
        # A device plugin of an earlier test leaves its resource at 0.
        **{name: {resource: amount(quantity) for resource, quantity in node["status"][name].items() if quantity != "0"}
           for name in ("capacity", "allocatable")},
        **{name: node["status"][name] for name in ("addresses", "daemonEndpoints")},
    }


def amount(quantity):
    """The agents may write one amount in different units."""
    number, unit = re.fullmatch(r"(\d+)(\D*)", quantity).groups()
    return int(number) * {"": 1000, "m": 1, "Ki": 1000 << 10, "Mi": 1000 << 20, "Gi": 1000 << 30}[unit]


@pytest.fixture
def new_node(rejoin):
    """Afterwards node2 registers afresh."""
    yield
    node2.run("systemctl stop keelet; systemctl stop kubelet 2>/dev/null || true")
    kube.kubectl("delete", "node", node2.name, "--ignore-not-found")


@pytest.mark.full
@pytest.mark.disruptive
def test_each_installer_registers_the_node_as_the_kubelet_does(new_node):
    nodes = {"kubelet": {}, "keelet": {}}
    for name, installer in INSTALLERS.items():
        write_files(installer)
        for agent in nodes:
            nodes[agent][name] = register(agent, installer)
        problems = [problem["text"] for problem in node2.keelctl("status")["problems"]]
        assert [text for text in problems if "readOnlyPort" not in text and "127.0.0.1:1" not in text] == [], name

    differences = [f"{name}: {part}: the kubelet has {expected}, and keelet {nodes['keelet'][name][part]}"
                   for name, node in nodes["kubelet"].items() for part, expected in node.items()
                   if nodes["keelet"][name][part] != expected]
    assert not differences, "\n".join(differences)
