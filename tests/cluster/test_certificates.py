# SPDX-License-Identifier: GPL-2.0-or-later
"""podCertificate and clusterTrustBundle sources. The test is the signer, and the API server checks keys and proofs."""
import base64
import json
from datetime import datetime, timedelta, timezone

import pytest

import kube
from host import run, wait_for
from kube import container, mounts
from nodes import node2

pytestmark = pytest.mark.keelet

SIGNER = "example.com/tests"
API = "certificates.k8s.io/v1beta1"


class Authority:
    def __init__(self, directory, name):
        self.directory, self.key, self.file = directory, directory / f"{name}.key", directory / f"{name}.crt"
        run("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", f"/CN={name}", "-keyout", self.key,
            "-out", self.file)
        self.pem = self.file.read_text()

    def sign(self, request):
        """Returns the certificate."""
        public = self.directory / "public.der"
        public.write_bytes(base64.b64decode(request["spec"]["pkixPublicKey"]))
        pem = run("openssl", "x509", "-new", "-subj", "/CN=pod", "-force_pubkey", public, "-CA", self.file,
                  "-CAkey", self.key, "-days", "1")
        start = datetime.strptime(run("openssl", "x509", "-noout", "-startdate", stdin=pem).strip(),
                                  "notBefore=%b %d %H:%M:%S %Y GMT").replace(tzinfo=timezone.utc)
        answer(request, "Issued", certificateChain=pem, notBefore=start.isoformat(),
               beginRefreshAt=(start + timedelta(hours=1)).isoformat(),
               notAfter=(start + timedelta(days=1)).isoformat())
        return pem


def answer(request, verdict, **status):
    condition = {"type": verdict, "status": "True", "reason": "Tested", "message": "by a test",
                 "lastTransitionTime": request["metadata"]["creationTimestamp"]}
    kube.kubectl("replace", "--subresource=status", "--filename=-",
                 stdin=json.dumps(request | {"status": status | {"conditions": [condition]}}))


def next_request(ns):
    return wait_for("a request", lambda: next((request for request in ns.get("podcertificaterequests")["items"]
                                               if not request.get("status", {}).get("conditions")), None))


def add_projector(ns, *sources):
    return ns.add_pod("projector", container(volumeMounts=mounts("pem")), on=node2,
                      volumes=[{"name": "pem", "projected": {"sources": list(sources)}}])


def read(pod, name):
    return node2.run(f"cat /var/lib/kubelet/pods/{pod.uid}/volumes/*projected/pem/{name}").strip()


def certificate_source(key_type, **paths):
    return {"podCertificate": {"signerName": SIGNER, "keyType": key_type} | paths}


@pytest.mark.full
def test_a_pod_gets_a_certificate_for_each_type_of_key(ns, tmp_path):
    types = ["RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519"]
    authority = Authority(tmp_path, "signer")
    pod = add_projector(ns, *[certificate_source(name, credentialBundlePath=name) for name in types])
    issued = [authority.sign(next_request(ns)).strip() for _ in types]

    pod.wait_ready()
    for name, certificate in zip(types, issued):
        bundle = read(pod, name)
        assert bundle.startswith("-----BEGIN PRIVATE KEY-----") and bundle.endswith(certificate)
        public_key = run("openssl", "pkey", "-pubout", stdin=bundle)
        assert public_key == run("openssl", "x509", "-noout", "-pubkey", stdin=bundle)


@pytest.mark.full
def test_a_denial_is_reported(ns):
    pod = add_projector(ns, certificate_source("ED25519", keyPath="key", certificateChainPath="chain"))
    answer(next_request(ns), "Denied")
    pod.wait_event("FailedMount", "Denied (Tested): by a test")


@pytest.mark.full
def test_a_trust_bundle_follows_its_objects(ns, tmp_path, request):
    def publish(name, use, *authorities):
        kube.kubectl("apply", "--filename=-", stdin=json.dumps({
            "apiVersion": API, "kind": "ClusterTrustBundle",
            "metadata": {"name": f"{SIGNER.replace('/', ':')}:{name}", "labels": {"use": use}},
            "spec": {"signerName": SIGNER, "trustBundle": "a comment\n".join(item.pem for item in authorities)}}))

    request.addfinalizer(lambda: kube.kubectl("delete", "clustertrustbundles", "--selector=use"))
    first, second, third = (Authority(tmp_path, name) for name in ("first", "second", "third"))
    publish("a", "live", first)
    publish("old", "retired", third)
    selector = {"matchExpressions": [{"key": "use", "operator": "NotIn", "values": ["retired"]}]}
    pod = add_projector(ns, {"clusterTrustBundle": {"signerName": SIGNER, "labelSelector": selector, "path": "live"}},
                        {"clusterTrustBundle": {"name": "absent", "optional": True, "path": "none"}}).wait_ready()
    assert (read(pod, "live"), read(pod, "none")) == (first.pem.strip(), "")

    publish("b", "live", first, second)
    pod.wait("the second authority", lambda: read(pod, "live") == (first.pem + second.pem).strip())
