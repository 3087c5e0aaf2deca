# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands, variables and terminals."""
from corpus import (FAILED, MISCONFIGURED, READY, Topic, condition, container, create, patch, resources, Until)
from kube import resource

case = Topic(__name__)

SETTINGS = resource("ConfigMap", "settings", data={"colour": "red", "size": "large", "odd.key-1": "kept"})
LOGIN = resource("Secret", "login", stringData={"password": "swordfish", "colour": "secret"})
ENTRYPOINT = "localhost/entrypoint:1"


def literal(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def taken(name, **source):
    return {"name": name, "valueFrom": source}


case("plain", quick=True)
case("labels_and_annotations",
     metadata={"labels": {"app": "web", "example.com/tier": "1"}, "annotations": {"example.com/note": "two\nlines"}})
case("containers_sorted_in_status", container(name="zebra"), container(name="ant"))
case("image_defaults", container(image=ENTRYPOINT, env=literal(REPLACED="pod", UNSEEN="$(KEPT)")), needs=["images"])
case("args_replace_cmd", container(image=ENTRYPOINT, args=["0", "from-pod"]), needs=["images"])
case("command_drops_cmd", container(image=ENTRYPOINT, command=["/bin/hog", "idle"]), needs=["images"])
case("working_directory_is_created", container(workingDir="/not/in/image"))
case("terminal", container(stdin=True, tty=True))
case("stdin_once", container(stdin=True, stdinOnce=True))
case("expansion", container(
    command=["hog", "idle", "0", "$(A)", "$(LATER)"], args=["$$(A)", "$(NONE)", "$(A", "$A", "a$$b", "$(B)$(A)"],
    env=literal(A="one", B="$(A)-$(LATER)", C="$$(A) $$$(A) $()", D="$(KUBERNETES_SERVICE_PORT)", LATER="two", E="")),
    quick=True)
case("later_variable_wins", container(env=literal(A="first") + literal(A="$(A)-second", KUBERNETES_PORT="mine")))
case("field_variables", container(env=[
    taken(f"F{number}", fieldRef={"fieldPath": path}) for number, path in enumerate([
        "metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels['app']", "metadata.annotations['no']",
        "spec.nodeName", "spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP",
        "status.podIPs"])]), metadata={"labels": {"app": "web"}}, hostNetwork=False, quick=True)
case("resource_variables", container(resources=resources({"cpu": "50m", "memory": "20Mi"}, {"memory": "65M"}), env=[
    taken("CPU", resourceFieldRef={"resource": "requests.cpu"}),
    taken("MILLI", resourceFieldRef={"resource": "requests.cpu", "divisor": "1m"}),
    taken("MIB", resourceFieldRef={"resource": "limits.memory", "divisor": "1Mi"}),
    taken("NODE_CPU", resourceFieldRef={"resource": "limits.cpu"}),
    taken("STORAGE", resourceFieldRef={"resource": "requests.ephemeral-storage"})]))
case("variables_from_objects", container(
    envFrom=[{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}},
             {"configMapRef": {"name": "settings"}, "prefix": "P_"}],
    env=literal(size="$(size)r") + [taken("ONE", secretKeyRef={"name": "login", "key": "password"}),
                                    taken("TWO", configMapKeyRef={"name": "settings", "key": "colour"})]),
     objects=[SETTINGS, LOGIN])
case("optional_variables", container(
    envFrom=[{"secretRef": {"name": "none", "optional": True}}],
    env=[taken("NO_KEY", configMapKeyRef={"name": "settings", "key": "none", "optional": True})]), objects=[SETTINGS])
case("variable_lacks_key", container(env=[taken("A", configMapKeyRef={"name": "settings", "key": "none"})]),
     objects=[SETTINGS], until=MISCONFIGURED)
case("variable_waits_for_secret", container(envFrom=[{"secretRef": {"name": "login"}}]),
     steps=[MISCONFIGURED, create(LOGIN)])


def service(name, address, *ports):
    return resource("Service", name, spec={"clusterIP": address, "ports": list(ports)})


case("service_links", objects=[
    service("my-db", "10.96.0.77", {"name": "sql-port", "port": 5432}, {"name": "dns", "port": 53, "protocol": "UDP"}),
    service("headless", "None", {"port": 80})])
case("service_links_off", objects=[service("my-db", "10.96.0.78", {"port": 5432})], enableServiceLinks=False)
case("node_selector_mismatch", nodeSelector={"example.com/none": "such"}, until=FAILED)
case("other_operating_system", os={"name": "windows"}, until=FAILED)
case("observed_generation", steps=[READY, patch(spec={"activeDeadlineSeconds": 86400})],
     until=condition("Ready") & Until("generation 2", lambda trial: trial.pod["status"]["observedGeneration"] == 2))
