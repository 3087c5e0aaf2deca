# SPDX-License-Identifier: GPL-2.0-or-later
"""A node's port 10250, reached directly."""
import gzip
import http.client
import re
import secrets
import ssl

import kube
from host import PATIENCE, cluster_file


def tls_context(identity=None):
    """`identity` is a path, less .crt and .key. The node's own certificate is self-signed."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if identity:
        tls.load_cert_chain(f"{identity}.crt", f"{identity}.key")
    return tls


class Client:
    """Keeps its connection, because a handshake is slow under emulation."""

    def __init__(self, node, identity=None, token=None):
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.connection = http.client.HTTPSConnection("127.0.0.1", node.api_port, timeout=PATIENCE,
                                                      context=tls_context(identity))

    def request(self, route, method="GET"):
        """Accepts gzip, as Prometheus and Go's other clients do."""
        self.connection.request(method, route, headers=self.headers | {"Accept-Encoding": "gzip"})
        response = self.connection.getresponse()
        body, self.was_compressed = response.read(), response.getheader("Content-Encoding") == "gzip"
        return response.status, (gzip.decompress(body) if self.was_compressed else body).decode()

    def get(self, route):
        status, body = self.request(route)
        assert status == 200, body
        return body


def admin(node):
    return Client(node, cluster_file("apiserver-kubelet-client"))


def make_token(verbs=(), subresources=(), expiry="2100-01-01T00:00:00Z"):
    """For a new user, who has those rights on nodes. It is a bootstrap token, which can be made expired."""
    name, secret = secrets.token_hex(3), secrets.token_hex(8)
    kube.kubectl("create", "secret", "generic", f"bootstrap-token-{name}", "--namespace=kube-system",
                 "--type=bootstrap.kubernetes.io/token", f"--from-literal=token-id={name}",
                 f"--from-literal=token-secret={secret}", f"--from-literal=expiration={expiry}",
                 "--from-literal=usage-bootstrap-authentication=true")
    if verbs:
        kube.kubectl("create", "clusterrole", name, f"--verb={','.join(verbs)}",
                     f"--resource={','.join(f'nodes/{part}' for part in subresources)}")
        kube.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--user=system:bootstrap:{name}")
    return f"{name}.{secret}"


def samples(text, name, **wanted):
    """The values of a metric's samples that have those labels."""
    found = []
    for labels, value in re.findall(rf"^{name}(?:{{(.*)}})? (\S+)", text, re.M):
        if wanted.items() <= dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)).items():
            found.append(float(value))
    return found
