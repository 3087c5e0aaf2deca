# SPDX-License-Identifier: GPL-2.0-or-later
"""Classes of service and cgroups. Requests are small, since several cases share the node."""
from corpus import FAILED, NO_SANDBOX, Topic, container, resources, sidecar
from kube import resource

case = Topic(__name__)


def sized(name="main", script=None, **amounts):
    return container(script, name, resources=resources(**amounts))


def runtime_class(handler, **fields):
    return {"objects": [resource("RuntimeClass", "@NS@", handler=handler, **fields)], "runtimeClassName": "@NS@"}


case("guaranteed", sized(cpu="200m", memory="64Mi"), quick=True)
case("burstable", sized(requests={"cpu": "100m", "memory": "100Mi"}, limits={"cpu": "500m", "memory": "200Mi"}))
case("requests_only", container(resources={"requests": {"cpu": "50m", "memory": "20Mi"}}))
case("one_container_lacks_limits", sized(cpu="200m", memory="64Mi"), container(name="other"))
case("least_cpu_request", sized(requests={"cpu": "1m"}, limits={"memory": "50000001"}))
case("cpu_limit_between_percents", sized(requests={"cpu": "10m"}, limits={"cpu": "125m"}))
case("init_container_is_largest", sized(cpu="150m", memory="32Mi"),
     initContainers=[sized("init", "true", cpu="200m", memory="80Mi")])
case("sidecar_is_added", sized(requests={"cpu": "50m", "memory": "100Mi"}, limits={"cpu": "200m", "memory": "100Mi"}),
     initContainers=[sidecar(resources=resources({"cpu": "20m", "memory": "10Mi"}, {"cpu": "300m", "memory": "40Mi"}))])
case("overhead", sized(cpu="150m", memory="64Mi"),
     **runtime_class("runc", overhead={"podFixed": {"cpu": "50m", "memory": "20Mi"}}))
case("default_runtime_handler", runtimeClassName=None)
case("unknown_runtime_handler", **runtime_class("none"), until=NO_SANDBOX)
case("node_critical", container(resources={"requests": {"memory": "20Mi"}}), priorityClassName="system-node-critical")
case("pod_level_guaranteed", resources=resources(cpu="200m", memory="64Mi"))
case("pod_level_with_containers", sized(requests={"memory": "20Mi"}, limits={"memory": "40Mi"}),
     container(name="other"),
     resources=resources({"cpu": "100m", "memory": "100Mi"}, {"cpu": "500m", "memory": "200Mi"}))
case("pod_level_resources_empty", sized(cpu="200m", memory="64Mi"), resources={})
case("huge_pages", sized(**{"memory": "32Mi", "hugepages-2Mi": "4Mi"}))
case("huge_page_limit_of_a_level", observe="cat /sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice/hugetlb.2MB.max")
case("ephemeral_storage", sized(**{"ephemeral-storage": "10Mi"}))
case("out_of_cpu", container(resources={"requests": {"cpu": "64"}}), until=FAILED)
case("out_of_huge_pages", sized(**{"hugepages-2Mi": "1Gi", "memory": "32Mi"}), until=FAILED)
