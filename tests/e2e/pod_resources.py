# SPDX-License-Identifier: GPL-2.0-or-later
"""A client of the pod resources API, on grpcio. As a program, it prints all that the API tells as JSON."""
import json

import grpc

from wire import pack, texts, unpack

SOCKET = "unix:/var/lib/kubelet/pod-resources/kubelet.sock"


def call(method, *request):
    with grpc.insecure_channel(SOCKET) as channel:
        return channel.unary_unary(f"/v1.PodResourcesLister/{method}")(pack(*request), timeout=60)


def numa_nodes(message):
    return [sum(unpack(node, 1)) for topology in unpack(message, 3) for node in unpack(topology, 1)]


def resources(message, first):
    """Devices, CPUs and memory are three fields in a row. The CPUs are packed, and each fits into a byte."""
    return {
        "devices": sorted([*texts(item, 1), *texts(item, 2), numa_nodes(item)] for item in unpack(message, first)),
        "cpus": sorted(b"".join(unpack(message, first + 1))),
        "memory": sorted([*texts(item, 1), sum(unpack(item, 2)), numa_nodes(item)]
                         for item in unpack(message, first + 2))}


def claims(container):
    return {texts(claim, 2)[0]: [[*texts(device, 2), *texts(device, 3), *texts(device, 4), len(unpack(device, 1))]
                                 for device in unpack(claim, 4)] for claim in unpack(container, 5)}


def containers(pod):
    return {texts(item, 1)[0]: resources(item, 2) | {"claims": claims(item)} for item in unpack(pod, 3)}


def list_pods():
    return {texts(pod, 1)[0]: containers(pod) for pod in unpack(call("List"), 1)}


def get_pod(namespace, name):
    return containers(unpack(call("Get", (1, name), (2, namespace)), 1)[0])


def allocatable():
    return resources(call("GetAllocatableResources"), 1)


if __name__ == "__main__":
    print(json.dumps({"pods": list_pods(), "allocatable": allocatable()}))
