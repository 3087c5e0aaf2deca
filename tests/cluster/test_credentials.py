# SPDX-License-Identifier: GPL-2.0-or-later
"""An exec plugin in the kubeconfig, and an image credential provider that gets service account tokens."""
import json

import pytest

import kube
from host import cluster, wait_for
from nodes import CONFIG, KUBECONFIG, node2
from test_tokens import claims

pytestmark = [pytest.mark.full, pytest.mark.keelet]

DIRECTORY = "/opt/test-credentials"


def write_program(name, script):
    node2.run(f"mkdir -p {DIRECTORY} && cd {DIRECTORY} && cat >new && chmod +x new && mv new {name}",
              stdin=f"#!/bin/sh\ncd {DIRECTORY}\n{script}\n")


def problem():
    return node2.keelctl("status")["cluster"].get("problem") or ""


def test_an_exec_plugin_fails_and_recovers(ns, rejoin, tmp_path):
    (tmp_path / "kubeconfig").write_text(cluster("kubeconfig", node2.name, "token"))
    config = json.loads(kube.kubectl("config", "view", f"--kubeconfig={tmp_path}/kubeconfig", "--raw", "--output=json"))
    token, version = config["users"][0]["user"]["token"], "client.authentication.k8s.io/v1"
    config["users"][0]["user"] = {"exec": {"apiVersion": version, "command": f"{DIRECTORY}/plugin",
                                           "interactiveMode": "Never"}}

    def give(token):
        # It has expired, so the plugin runs every 10 s.
        status = {"token": token, "expirationTimestamp": "2001-01-01T00:00:00Z"}
        credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
        write_program("plugin", f"echo {token} >&2; echo '{credential}'")

    give(token)
    node2.write(KUBECONFIG, json.dumps(config))
    node2.systemctl("restart")
    node2.wait_lease_renewed()
    pod = ns.add_pod("bystander", on=node2).wait_ready()
    pid = node2.pid(pod)

    give("revoked-token")
    wait_for("the rejection", lambda: "rejects the credential from the plugin" in problem())
    write_program("plugin", f"echo {token}; exit 3")
    wait_for("the failure", lambda: "plugin exited with status 3" in problem())

    give(token)
    node2.wait_lease_renewed()
    assert node2.is_alive(pid)
    node2.assert_journal_lacks(token, "revoked-token")


def test_a_provider_gets_a_token_that_is_bound_to_the_pod(ns, rejoin):
    write_program("provider", "cat >partial; mv partial request; exit 3")
    node2.run(f"rm -f {DIRECTORY}/request; cat >{DIRECTORY}/config.json", stdin=json.dumps({
        "apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [{
            "name": "provider", "apiVersion": "credentialprovider.kubelet.k8s.io/v1", "matchImages": ["127.0.0.1:1"],
            "defaultCacheDuration": "1m", "tokenAttributes": {
                "serviceAccountTokenAudience": "registry", "cacheType": "Token", "requireServiceAccount": True,
                "requiredServiceAccountAnnotationKeys": ["example.com/role"]}}]}))
    cluster("join", node2.name, node2.proof, f"--config={CONFIG}", *node2.flags,
            f"--image-credential-provider-config={DIRECTORY}/config.json",
            f"--image-credential-provider-bin-dir={DIRECTORY}", **node2.environment)
    ns.kubectl("annotate", "serviceaccount", "default", "example.com/role=puller")

    # A node may ask for an audience that the pod has a volume for.
    volume = {"name": "token", "projected": {"sources": [
        {"serviceAccountToken": {"path": "token", "audience": "registry"}}]}}
    pod = ns.add_pod("puller", kube.container(image="127.0.0.1:1/private:1", volumeMounts=kube.mounts("token")),
                     on=node2, volumes=[volume])
    message = pod.wait_event("Failed", "the credential provider")["message"]
    assert "provider exited with status 3" in message

    request = json.loads(node2.run(f"cat {DIRECTORY}/request"))
    token = request["serviceAccountToken"]
    assert request["serviceAccountAnnotations"] == {"example.com/role": "puller"}
    assert claims(token)["aud"] == ["registry"] and claims(token)["kubernetes.io"]["pod"]["uid"] == pod.uid
    node2.assert_journal_lacks(token)
