# SPDX-License-Identifier: GPL-2.0-or-later
"""A relay between keelet and the runtime, which notes each call and can hold it up, refuse it or alter its answer."""
import contextlib
import dataclasses
import re
import time
from concurrent.futures import ThreadPoolExecutor

import node
from runtime import RUNTIME, import_grpc

SOCKET = "/run/test-relay.sock"


@dataclasses.dataclass
class Call:
    method: str
    pod: str  # None unless it is about a pod that was started through the relay
    began: float
    ended: float = None


def never(call):
    return False


class Relay:
    """A call waits for as long as holds_request(call), and its answer for as long as holds_answer(call)."""

    def __init__(self):
        self.grpc = grpc = import_grpc()
        self.calls, self.owners = [], {}
        self.release()
        self.channel = grpc.insecure_channel(f"unix:{RUNTIME.socket}", [("grpc.default_authority", "localhost")])
        self.server = grpc.server(ThreadPoolExecutor(64), handlers=[self])
        self.server.add_insecure_port(f"unix:{SOCKET}")
        self.server.start()

    def release(self):
        self.holds_request = self.holds_answer = self.refuses = never
        self.rewrite = lambda answer: answer

    def close(self):
        self.server.stop(None).wait()
        self.channel.close()

    def settings(self, **settings):
        return {"containerRuntimeEndpoint": f"unix://{SOCKET}"} | settings

    def connect_keelet(self, **settings):
        node.write_config(**self.settings(**settings))
        node.restart()

    def find(self, method, pod=None):
        return [call for call in self.calls if call.method == method and pod in (None, call.pod)]

    def wait_call(self, method, pod):
        """Returns the first."""
        return node.wait_for(f"{method} for {pod}", lambda: self.find(method, pod))[0]

    def service(self, details):
        return self.grpc.unary_unary_rpc_method_handler(lambda *arguments: self.pass_on(details.method, *arguments))

    def pod_of(self, request):
        """A request has either a sandbox's configuration, or an id as its first field."""
        match = re.search(rb"/var/log/pods/default_([a-z0-9-]+)-node1_", request)
        return match[1].decode() if match else self.owners.get(request[2:66])

    def pass_on(self, path, request, context):
        call = Call(path.rpartition("/")[2], self.pod_of(request), time.monotonic())
        self.calls.append(call)
        try:
            while context.is_active() and self.holds_request(call):
                time.sleep(0.1)
            if self.refuses(call) or not context.is_active():
                context.abort(self.grpc.StatusCode.UNKNOWN, "refused by the test")

            answer = self.channel.unary_unary(path).future(request)
            context.add_callback(answer.cancel)
            response = answer.result()
            if call.method in ("RunPodSandbox", "CreateContainer"):
                self.owners[response[2:66]] = call.pod

            while context.is_active() and self.holds_answer(call):
                time.sleep(0.1)
            return self.rewrite(response)
        except self.grpc.RpcError as error:
            context.abort(error.code(), error.details())
        finally:
            call.ended = time.monotonic()


@contextlib.contextmanager
def relaying():
    """Afterwards keelet talks to the runtime again, with an empty configuration."""
    relay = Relay()
    try:
        yield relay
    finally:
        relay.release()
        try:
            node.write_config()
            node.restart()
        finally:
            relay.close()
