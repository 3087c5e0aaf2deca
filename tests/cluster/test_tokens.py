# SPDX-License-Identifier: GPL-2.0-or-later
"""Service account tokens."""
import base64
import json

import pytest

import kube
from host import PATIENCE, wait_for
from nodes import node1

LIFETIME = 600


def claims(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def assert_known_to_the_api(pod, token_path):
    server = kube.kubectl("config", "view", "--output=jsonpath={.clusters[0].cluster.server}")
    review = json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})
    answer = node1.exec(pod, f"/usr/bin/curl -sS --cacert {kube.ACCOUNT}/ca.crt --json '{review}' "
                             f'--header "Authorization: Bearer $(cat {token_path})" '
                             f"{server}/apis/authentication.k8s.io/v1/selfsubjectreviews")
    assert "userInfo" in answer
    user = json.loads(answer)["status"]["userInfo"]
    assert user["username"] == f"system:serviceaccount:{pod.namespace.name}:default"
    assert user["extra"]["authentication.kubernetes.io/pod-uid"] == [pod.uid]


def test_a_pod_calls_the_api_with_its_token(ns):
    pod = ns.add_api_client("caller", node1).wait_ready()
    assert_known_to_the_api(pod, f"{kube.ACCOUNT}/token")
    assert node1.exec(pod, f"cat {kube.ACCOUNT}/namespace") == ns.name


@pytest.mark.last
def test_a_token_is_renewed(token_holder):
    tokens = wait_for("a second token", lambda: len(log := node1.log(token_holder)) > 1 and log, LIFETIME + PATIENCE)
    first, second = claims(tokens[0]), claims(tokens[1])
    assert first["exp"] - first["iat"] == LIFETIME
    # At 80% of its life, less some jitter. Any sooner, and it was not age that had it replaced.
    assert 0.75 * LIFETIME <= second["iat"] - first["iat"] < LIFETIME

    assert token_holder.container["restartCount"] == 0
    assert node1.exec(token_holder, "cat /api/token") != tokens[0]
    assert_known_to_the_api(token_holder, "/api/token")
    node1.assert_journal_lacks(*tokens)
