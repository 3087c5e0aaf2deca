# SPDX-License-Identifier: GPL-2.0-or-later
"""What a container is given: variables, volumes, names and images."""
import base64
import json

import pytest

from host import AGENT, wait_for
from kube import IMAGE, container, mounts, resource
from nodes import ADDRESS, MIB, node1, node2

SECRET = "swordfish-31337"

# bcrypt is the only hash that the registry takes.
PASSWORD = "open-sesame-4711"
HTPASSWD = "puller:$2b$04$vT9rMaM5sFGKYdKT3nycteN5IP1d6yFibUWjhpxrg.UwKh0P9ZCau\n"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def add_sources(ns):
    ns.create(resource("ConfigMap", "settings", data={"colour": "red", "size": "large"}),
              resource("Secret", "login", stringData={"password": SECRET}))


def test_variables(ns):
    def variable(name, **source):
        return {"name": name, "valueFrom": source}

    ns.create(resource("Service", "my-db", spec={"ports": [{"name": "sql", "port": 5432}]}))
    service = ns.get("service", "my-db")["spec"]["clusterIP"]
    add_sources(ns)
    pod = ns.add_pod("reader", container(
        resources={"requests": {"cpu": "50m"}, "limits": {"memory": "32Mi"}},
        envFrom=[{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}, "prefix": "DB_"},
                 {"configMapRef": {"name": "absent", "optional": True}}],
        env=[{"name": "size", "value": "small"},
             variable("COLOUR", configMapKeyRef={"name": "settings", "key": "colour"}),
             variable("PASSWORD", secretKeyRef={"name": "login", "key": "password"}),
             variable("OPTIONAL", secretKeyRef={"name": "login", "key": "absent", "optional": True}),
             variable("NODE", fieldRef={"fieldPath": "spec.nodeName"}),
             variable("ACCOUNT", fieldRef={"fieldPath": "spec.serviceAccountName"}),
             variable("IP", fieldRef={"fieldPath": "status.podIP"}),
             variable("HOST", fieldRef={"fieldPath": "status.hostIP"}),
             variable("MEMORY", resourceFieldRef={"resource": "limits.memory"}),
             variable("REQUEST", resourceFieldRef={"resource": "requests.cpu", "divisor": "1m"}),
             variable("NO_LIMIT", resourceFieldRef={"resource": "limits.cpu", "divisor": "1m"}),
             {"name": "EXPANDED", "value": "$(colour) $(MY_DB_SERVICE_PORT) $(absent)"}]),
        on=node2, hostNetwork=False).wait_ready()

    found = dict(entry.split("=", 1) for entry in node2.exec(pod, "cat /proc/1/environ").split("\0") if entry)
    expected = {
        "colour": "red", "size": "small", "DB_password": SECRET, "COLOUR": "red", "PASSWORD": SECRET, "OPTIONAL": None,
        "NODE": "node2", "ACCOUNT": "default", "IP": pod.status["podIP"], "HOST": ADDRESS,
        "MEMORY": str(32 * MIB), "REQUEST": "50", "NO_LIMIT": "1000", "EXPANDED": "red 5432 $(absent)",
        "KUBERNETES_SERVICE_HOST": "10.96.0.1", "KUBERNETES_SERVICE_PORT": "443",
        "MY_DB_SERVICE_HOST": service, "MY_DB_SERVICE_PORT_SQL": "5432", "MY_DB_PORT": f"tcp://{service}:5432",
        "MY_DB_PORT_5432_TCP_ADDR": service,
    }
    assert {name: found.get(name) for name in expected} == expected
    node2.assert_journal_lacks(SECRET, encoded(SECRET))


def test_volumes_have_their_contents_and_modes_and_follow_edits(ns):
    add_sources(ns)
    label = {"path": "tier", "fieldRef": {"fieldPath": "metadata.labels['tier']"}}
    volumes = [
        {"name": "config", "configMap": {"name": "settings"}},
        {"name": "secret", "secret": {"secretName": "login", "defaultMode": 0o400}},
        {"name": "self", "downwardAPI": {"items": [label]}},
        {"name": "all", "projected": {"defaultMode": 0o440, "sources": [
            {"configMap": {"name": "settings", "items": [{"key": "colour", "path": "deep/colour", "mode": 0o755}]}},
            {"secret": {"name": "login"}},
            {"downwardAPI": {"items": [label]}}]}},
    ]
    reader = container(volumeMounts=mounts("config", "secret", "self", "all"))
    pod = ns.add_pod("plain", reader, on=node1, labels={"tier": "front"}, volumes=volumes)
    grouped = ns.add_pod("grouped", reader, on=node2, labels={"tier": "front"}, volumes=volumes,
                         securityContext={"runAsUser": 1000, "fsGroup": 2000})
    files = "/config/colour /secret/password /self/tier /all/deep/colour /all/password /all/tier"

    def contents():
        return node1.exec(pod, f"for file in {files}; do cat $file; echo; done; ls /config").split()

    before = pod.wait_ready().container_id
    assert contents() == ["red", SECRET, "front", "red", SECRET, "front", "colour", "size"]
    assert node1.exec(pod, f"stat -Lc %a:%g {files}").split() == ["644:0", "400:0", "644:0", "755:0", "440:0", "440:0"]
    assert node1.exec(pod, "stat -fc %T /secret /all; readlink /config/colour").split() == \
        ["tmpfs", "tmpfs", "..data/colour"]
    assert "Read-only" in node1.exec(pod, "touch /secret/new 2>&1 || true")
    assert node2.exec(grouped.wait_ready(), "stat -Lc %a:%g /config/colour /secret/password").split() == \
        ["644:2000", "440:2000"]
    assert "2000" in node2.exec(grouped, "grep ^Groups /proc/1/status").split()

    changed = SECRET[::-1]
    ns.patch("configmap/settings", data={"colour": "blue", "size": None})
    ns.patch("secret/login", stringData={"password": changed})
    ns.kubectl("label", "--overwrite", "pod", pod.name, "tier=back")
    pod.wait("the edits", lambda: contents() == ["blue", changed, "back", "blue", changed, "back", "colour"])
    assert pod.container_id == before
    node1.assert_journal_lacks(SECRET, encoded(SECRET), changed, encoded(changed))


def test_a_pod_waits_for_its_config_map(ns):
    pod = ns.add_pod("early", container(volumeMounts=mounts("config")), on=node2,
                     volumes=[{"name": "config", "configMap": {"name": "latecomer"}}])
    assert pod.wait_event("FailedMount", "latecomer")["type"] == "Warning"
    assert pod.status["phase"] == "Pending"
    ns.create(resource("ConfigMap", "latecomer", data={"key": "here"}))
    assert node2.exec(pod.wait_ready(), "cat /config/key") == "here"


def test_hosts_and_dns(ns):
    def lines(node, pod, path):
        return [line.split() for line in node.exec(pod, f"cat {path}").splitlines()]

    inside = ns.add_pod("inside", on=node1, hostNetwork=False, hostname="web", subdomain="shop",
                        hostAliases=[{"ip": "192.0.2.7", "hostnames": ["one.test", "two.test"]}])
    outside = ns.add_pod("outside", on=node2, dnsPolicy="Default", dnsConfig={"searches": ["extra.test"]})

    hosts = lines(node1, inside.wait_ready(), "/etc/hosts")
    assert ["127.0.0.1", "localhost"] in hosts
    assert [inside.status["podIP"], f"web.shop.{ns.name}.svc.cluster.test", "web"] in hosts
    assert ["192.0.2.7", "one.test", "two.test"] in hosts
    assert node1.exec(inside, "hostname") == "web\n"
    assert sorted(lines(node1, inside, "/etc/resolv.conf")) == [
        ["nameserver", "10.96.0.10"], ["options", "ndots:5"],
        ["search", f"{ns.name}.svc.cluster.test", "svc.cluster.test", "cluster.test", "host.test"]]
    assert sorted(lines(node2, outside.wait_ready(), "/etc/resolv.conf")) == [
        ["nameserver", "192.0.2.53"], ["search", "host.test", "extra.test"]]


@pytest.mark.full
def test_a_pull_secret(ns, request):
    registry = "127.0.0.1:5001"
    image = f"{registry}/{ns.name}/private:1"
    node2.write("/etc/docker/registry/htpasswd", HTPASSWD)
    node2.run(f"systemd-run --collect --unit=private-registry -E REGISTRY_HTTP_ADDR={registry} "
              "-E REGISTRY_AUTH=htpasswd -E REGISTRY_AUTH_HTPASSWD_REALM=tests "
              "-E REGISTRY_AUTH_HTPASSWD_PATH=/etc/docker/registry/htpasswd "
              "docker-registry serve /etc/docker/registry/config.yml")
    request.addfinalizer(lambda: node2.run("systemctl stop private-registry"))
    wait_for("the registry", lambda: node2.run(f"ss -Hltn src {registry}"))
    node2.run(f"ctr -n k8s.io images push --plain-http --user puller:{PASSWORD} {image} {IMAGE}")

    auth = encoded(f"puller:{PASSWORD}")
    ns.create(resource("Secret", "registry", type="kubernetes.io/dockerconfigjson",
                       stringData={".dockerconfigjson": json.dumps({"auths": {registry: {"auth": auth}}})}))
    private = container(image=image, imagePullPolicy="Always")
    stranger = ns.add_pod("stranger", private, on=node2)
    member = ns.add_pod("member", private, on=node2, imagePullSecrets=[{"name": "registry"}])

    member.wait_ready().wait_event("Pulling", image)
    stranger.wait("a refusal",
                  lambda: stranger.container["state"]["waiting"]["reason"] in ("ErrImagePull", "ImagePullBackOff"))

    if AGENT == "keelet":
        # The runtime has the same content as a preloaded image, which from now on has a record too.
        request.addfinalizer(lambda: node2.run("rm -r /var/lib/kubelet/image_manager"))
        present = container(image=image, imagePullPolicy="Never")
        ns.add_pod("again", present, on=node2, imagePullSecrets=[{"name": "registry"}]).wait_ready()
        thief = ns.add_pod("thief", present, on=node2)
        thief.wait("a refusal", lambda: thief.container["state"]["waiting"]["reason"] == "ErrImageNeverPull")
    node2.assert_journal_lacks(PASSWORD, auth)
