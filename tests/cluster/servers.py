# SPDX-License-Identifier: GPL-2.0-or-later
"""Servers on the host's loopback: an admission webhook and an HTTP proxy."""
import base64
import contextlib
import json
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import kube
from host import run


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(handler, tls=None):
    """Yields the port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextlib.contextmanager
def webhook(kind, namespace, directory, review):
    """Registers review(pod), which returns fields of the response, for the namespace's new pods."""
    class Webhook(Handler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = body.pop("request")
            answer = json.dumps(body | {"response": {"uid": request["uid"]} | review(request["object"])}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    certificate, key = directory / "webhook.crt", directory / "webhook.key"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
        "-subj", "/CN=webhook", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    with serving(Webhook, tls) as port:
        namespace.create(kube.resource(f"{kind}WebhookConfiguration", namespace.name, webhooks=[{
            "name": "tests.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{port}/",
                             "caBundle": base64.b64encode(certificate.read_bytes()).decode()},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }]))
        yield


def proxy(authority, port):
    """Tunnels to a port on loopback for whoever asks for that authority, and refuses all else."""
    class Proxy(Handler):
        def do_CONNECT(self):
            self.close_connection = True
            if self.path != authority:
                return self.send_error(403)
            with socket.create_connection(("127.0.0.1", port)) as upstream, contextlib.suppress(OSError):
                self.send_response(200)
                self.end_headers()
                peer_of = {self.connection: upstream, upstream: self.connection}
                while True:
                    for source in select.select(list(peer_of), [], [])[0]:
                        if not (data := source.recv(65536)):
                            return
                        peer_of[source].sendall(data)

    return serving(Proxy)
