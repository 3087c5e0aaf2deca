# SPDX-License-Identifier: GPL-2.0-or-later
"""Lasting connections to the API server and to the guest. A process for each request would cost too much."""
import base64
import http.client
import itertools
import json
import os
import ssl
import subprocess
import threading
from concurrent.futures import Future
from pathlib import Path

import kube
from host import TOP, CommandError


class Api:
    """Follows all pods and events. `changed` is notified of each change."""

    def __init__(self):
        config = json.loads(kube.kubectl("config", "view", "--raw", "--output=json"))
        cluster = config["clusters"][0]["cluster"]
        self.address = cluster["server"].removeprefix("https://")
        self.tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.token = config["users"][0]["user"]["token"]
        self.changed = threading.Condition()
        self.pods, self.events = {}, {}
        for plural, store in ("pods", self.pods), ("events", self.events):
            stream = self.send("GET", f"/api/v1/{plural}?watch=true&resourceVersion=0&timeoutSeconds=86400")
            threading.Thread(target=self.follow, args=(stream, store), daemon=True).start()

    def follow(self, stream, store):
        try:
            for change in map(json.loads, stream):
                thing = change["object"] | {"gone": change["type"] == "DELETED"}
                with self.changed:
                    store.setdefault(thing["metadata"]["namespace"], {})[thing["metadata"]["name"]] = thing
                    self.changed.notify_all()
        except (OSError, ValueError, http.client.HTTPException):
            pass  # The control plane has been stopped.

    def send(self, method, path, body=None):
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        connection = http.client.HTTPSConnection(self.address, context=self.tls)
        connection.request(method, path, body and json.dumps(body),
                           {"Authorization": f"Bearer {self.token}", "Content-Type": kind})
        return connection.getresponse()

    def call(self, method, path, body=None):
        with self.send(method, f"{path}?fieldValidation=Strict", body) as response:
            reply = json.load(response)
        if response.status >= 300 and (method, response.status) != ("DELETE", 404):
            raise CommandError(f"{method} {path}: {reply['message']}")
        return reply

    @staticmethod
    def collection(thing, namespace):
        kind, version = thing["kind"], thing["apiVersion"]
        scope = "" if kind in ("Namespace", "PersistentVolume", "RuntimeClass") else f"/namespaces/{namespace}"
        plural = kind.lower() + ("es" if kind.endswith("s") else "s")
        return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"


class Guest:
    """Calls the functions of inspector.py."""

    def __init__(self, node):
        node.run("cat >/run/inspector.py", stdin=Path(__file__).with_name("inspector.py").read_text())
        self.process = subprocess.Popen(
            [TOP / "tools/guest", "run", "GRPC_ENABLE_FORK_SUPPORT=0 python3 /run/inspector.py"], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | node.environment)
        self.numbers = itertools.count()
        self.pending = {}
        self.writing = threading.Lock()
        threading.Thread(target=self.receive, daemon=True).start()

    def receive(self):
        for number, error, value in map(json.loads, self.process.stdout):
            self.pending.pop(number).set_result((error, value))
        for future in list(self.pending.values()):
            future.set_result(("the inspector has ended", None))

    def call(self, verb, *arguments):
        with self.writing:
            number = next(self.numbers)
            future = self.pending[number] = Future()
            print(json.dumps([number, verb, arguments]), file=self.process.stdin, flush=True)
        error, value = future.result(timeout=400)
        if error:
            raise CommandError(error)
        return value

    def close(self):
        self.process.stdin.close()
        self.process.wait()
