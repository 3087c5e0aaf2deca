# SPDX-License-Identifier: GPL-2.0-or-later
"""ResourceClaims and a device plugin on node2, through the real scheduler. The drivers are tests/e2e/drivers.py."""
import json

import pytest

import kube
from host import AGENT, TOP, wait_for
from kube import container, pod_spec, resource, workload
from nodes import node2

STATE = "/run/test-drivers"
RESOURCE = "example.com/fpga"
DRIVERS = ["gpu", "nic"]
ON_NODE2 = {"kubernetes.io/hostname": node2.name}

# The names of the devices that it can read. It also tries nodes of its own making.
PROBE = ('for n in 0 1 2 3 4 5 6 7 8; do mknod /tmp/$n b 7 $n; head -c 6 /tmp/$n 2>/dev/null | grep .; done; '
         'cat /gpu 2>/dev/null; echo "end$FROM_GPU"')

full, keelet = pytest.mark.full, pytest.mark.keelet


def set_mode(driver, *words):
    node2.run(f"echo {' '.join(words)} >{STATE}/new && mv {STATE}/new {STATE}/{driver}.mode")
    if "absent" in words:
        wait_for("it to go", lambda: not node2.run(f"find /var/lib/kubelet/plugins_registry -name '{driver}*'"))


def calls(verb, driver="gpu"):
    entries = map(json.loads, node2.run(f"cat {STATE}/calls").splitlines())
    return [call.get("claim") or call.get("ids") for call in entries
            if (call["driver"], call["verb"]) == (driver, verb)]


def prepared():
    return node2.run("ls /var/run/cdi | grep -v ^plugin || true").split()


def allocatable():
    return int(node2.get()["status"]["allocatable"][RESOURCE])


def publish():
    items = []
    for driver in DRIVERS:
        domain = f"{driver}.example.com"
        items.append(resource("DeviceClass", driver, spec={
            "selectors": [{"cel": {"expression": f'device.driver == "{domain}"'}}]}))
        items.append(resource("ResourceSlice", driver, spec={
            "driver": domain, "nodeName": node2.name, "devices": [{"name": f"{driver}-{n}"} for n in range(3)],
            "pool": {"name": "pool", "generation": 1, "resourceSliceCount": 1}}))
    kube.kubectl("apply", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


@pytest.fixture(scope="module")
def process():
    node2.guest("put", TOP / "tests/e2e/drivers.py", TOP / "tests/e2e/wire.py", "/root")
    node2.run("systemctl stop test-drivers; systemd-run --collect --unit=test-drivers python3 /root/drivers.py")
    wait_for("the drivers", lambda: all(calls("registered", driver) for driver in DRIVERS))
    yield
    wait_for("all claims to be unprepared", lambda: prepared() == [])
    node2.run(f"systemctl stop test-drivers; rm -f {STATE}/calls")


@pytest.fixture(autouse=True)
def drivers(process):
    wait_for("earlier claims to be unprepared", lambda: prepared() == [])
    node2.run(f"rm -f {STATE}/*.claim; : >{STATE}/calls")
    publish()
    yield
    node2.run(f"rm -f {STATE}/*.mode")


def claim_spec(*drivers):
    return {"devices": {"requests": [{"name": driver, "exactly": {"deviceClassName": driver}} for driver in drivers]}}


def tell_drivers(ns):
    """Of the namespace's only claim, once it is allocated. Returns its name, and its devices by request."""
    def allocated():
        [claim] = ns.get("resourceclaims")["items"] or [{}]
        return claim["metadata"]["name"], claim["status"]["allocation"]["devices"]["results"]
    name, results = wait_for("the allocation", allocated)
    node2.write(f"{STATE}/{name}.claim", json.dumps(results))
    return name, {result["request"]: result["device"] for result in results}


def user(name="main", then="exec hog idle", **resources):
    return container(f"{PROBE}; {then}", name, resources=resources)


def add_user(ns, name):
    """Of the claim "shared"."""
    return ns.add_pod(name, user(claims=[{"name": "it"}]), nodeSelector=ON_NODE2,
                      resourceClaims=[{"name": "it", "resourceClaimName": "shared"}])


def seen(pod, name="main"):
    def finished():
        words = pod.namespace.kubectl("logs", pod.name, f"--container={name}").split()
        return next((words[:index + 1] for index, word in enumerate(words) if word.startswith("end")), None)
    return pod.wait("its findings", finished)


@pytest.fixture(params=["off", pytest.param("on", marks=full)])
def runtime_cdi(request):
    """Whether the container can get a CDI device: the kubelet leaves that to the runtime."""
    if request.param == "off":
        yield AGENT == "keelet"
        return
    if node2.get()["status"]["nodeInfo"]["containerRuntimeVersion"].startswith("containerd://1.6"):
        pytest.skip("containerd 1.6 has no CDI")
    node2.run("sed -i '/sandbox_image/a enable_cdi = true' /etc/containerd/config.toml; systemctl restart containerd")
    set_mode("gpu", "hook")  # which only the runtime can apply
    yield True
    node2.run("sed -i /enable_cdi/d /etc/containerd/config.toml; systemctl restart containerd")


def test_a_job_gets_its_devices_and_gives_them_back(ns, runtime_cdi):
    containers = [user("all", "true", claims=[{"name": "it"}]), user("none", "true"),
                  user("part", "true", claims=[{"name": "it", "request": "nic"}])]
    containers[0]["env"] = [{"name": "FROM_GPU", "value": "overridden"}]
    ns.create(resource("ResourceClaimTemplate", "both", spec={"spec": claim_spec(*DRIVERS)}),
              workload("Job", "work", pod_spec(*containers, restartPolicy="Never", resourceClaims=[
                  {"name": "it", "resourceClaimTemplateName": "both"}])))
    name, devices = tell_drivers(ns)
    [pod] = ns.pods("work")

    pod.wait_phase("Succeeded")
    assert [calls(verb, driver) for verb in ("prepare", "unprepare") for driver in DRIVERS] == [[name]] * 4
    assert seen(pod, "none") == ["end"]
    if runtime_cdi:
        assert seen(pod, "all") == [devices["gpu"], devices["nic"], "node1", "endyes"]
        assert seen(pod, "part") == [devices["nic"], "end"]
    wait_for("the claim to be released", lambda: ns.get("resourceclaims")["items"] == [])


@full
def test_a_shared_claim_is_prepared_once_and_unprepared_after_both(ns):
    ns.create(resource("ResourceClaim", "shared", spec=claim_spec("gpu")))
    first = add_user(ns, "first")
    device = tell_drivers(ns)[1]["gpu"]
    first.wait_ready()
    second = add_user(ns, "second").wait_ready()
    if AGENT == "keelet":
        assert seen(first)[0] == seen(second)[0] == device
        [held] = [item for item in node2.keelctl("get", "devices")["items"] if item["source"] == "dra"]
        assert (held["id"], [holder["name"] for holder in held["holders"]]) == (f"pool/{device}", ["first", "second"])

    first.delete()
    first.wait_gone()
    assert (calls("prepare"), calls("unprepare")) == (["shared"], [])
    second.delete()
    second.wait_gone()
    assert (calls("prepare"), calls("unprepare")) == (["shared"], ["shared"])


def health(pod):
    return [(status["name"], device["health"])
            for status in pod.container["allocatedResourcesStatus"] for device in status["resources"]]


@full
@keelet
def test_the_status_follows_the_health_of_devices(ns):
    ns.create(resource("ResourceClaim", "shared", spec=claim_spec("gpu")))
    claimer, counter = add_user(ns, "claimer"), ns.add_pod("counter", user(limits={RESOURCE: 1}))
    device = tell_drivers(ns)[1]["gpu"]
    claimer.wait("its health", lambda: health(claimer) == [("claim:it", "Healthy")])
    counter.wait("its health", lambda: health(counter) == [(RESOURCE, "Healthy")])

    set_mode("gpu", f"sick-{device}")
    set_mode("fpga", f"sick-{seen(counter)[0]}")
    claimer.wait("the fault", lambda: health(claimer) == [("claim:it", "Unhealthy")])
    counter.wait("the fault", lambda: health(counter) == [(RESOURCE, "Unhealthy")])


@full
@keelet
def test_an_extended_resource_from_a_device_class(ns):
    kube.kubectl("patch", "deviceclass/gpu", '--patch={"spec": {"extendedResourceName": "example.com/gpu"}}')
    pod = ns.add_pod("asker", user(limits={"example.com/gpu": 1}), user("other"))
    name, devices = tell_drivers(ns)
    assert (seen(pod)[0], seen(pod, "other")) == (*devices.values(), ["end"])
    pod.delete()
    pod.wait_gone()
    assert calls("prepare") == calls("unprepare") == [name]


@full
def test_a_pod_without_an_allocation_gets_nothing(ns):
    ns.create(resource("ResourceClaim", "shared", spec=claim_spec("gpu")))
    owner = add_user(ns, "owner")
    tell_drivers(ns)
    owner.wait_ready()
    assert seen(ns.add_pod("plain", user(), on=node2)) == ["end"]

    # The controller manager would reserve the claim for it.
    with kube.controllers_paused():
        thief = ns.add_pod("thief", user(claims=[{"name": "it"}]), on=node2,
                           resourceClaims=[{"name": "it", "resourceClaimName": "shared"}])
        thief.wait_event("FailedPrepareDynamicResources", "reserved" if AGENT == "keelet" else "not allowed")
        assert thief.status["phase"] == "Pending"


@full
def test_a_plugins_resource_is_counted_and_shrinks(ns):
    wait_for("the plugin's devices", lambda: allocatable() == 3)
    pods = [ns.add_pod(name, user(limits={RESOURCE: count})) for name, count in (("two", 2), ("one", 1))]
    assert sorted(seen(pods[0])[:-1] + seen(pods[1])[:-1]) == ["fpga-0", "fpga-1", "fpga-2"]
    late = ns.add_pod("late", user(limits={RESOURCE: 1}))
    late.wait_unschedulable(f"Insufficient {RESOURCE}")

    sick, sound = seen(pods[0])[:2]
    set_mode("fpga", f"sick-{sick}")
    wait_for("it to shrink", lambda: allocatable() == 2)
    assert node2.get()["status"]["capacity"][RESOURCE] == "3"
    pods[0].delete()
    assert seen(late) == [sound, "end"]


@full
@keelet
@pytest.mark.parametrize("fault, reason, text", [
    ("absent", "FailedPrepareDynamicResources", "gpu.example.com is not registered"),
    ("hold-prepare", "FailedPrepareDynamicResources", "did not prepare"),
    ("fail", "FailedPrepareDynamicResources", "the fan has stopped"),
    ("nonsense", "FailedPrepareDynamicResources", "not about that claim"),
    ("hook", "Failed", "needs hooks, which only a runtime with CDI can apply; use containerd 2, containerd 1.7.2"),
])
def test_a_faulty_driver_holds_up_its_own_pod_only(ns, fault, reason, text):
    set_mode("gpu", fault)
    ns.create(resource("ResourceClaim", "shared", spec=claim_spec("gpu")))
    pod = add_user(ns, "patient")
    device = tell_drivers(ns)[1]["gpu"]
    ns.add_pod("bystander", on=node2).wait_ready()
    pod.wait_event(reason, text)
    assert pod.status["phase"] == "Pending"

    set_mode("gpu")
    if fault != "hook":
        assert seen(pod)[0] == device


@full
@keelet
def test_a_pod_whose_driver_never_came_can_be_deleted(ns):
    set_mode("gpu", "absent")
    ns.create(resource("ResourceClaim", "shared", spec=claim_spec("gpu")))
    pod = add_user(ns, "hopeless")
    pod.wait_event("FailedPrepareDynamicResources", "not registered")
    pod.delete()
    pod.wait_gone()


def kill_agent(meanwhile=lambda: None):
    node2.kill_agent(then="stop")
    meanwhile()
    node2.systemctl("start")


def assert_nothing_is_left():
    wait_for("an empty checkpoint", lambda: node2.run("jq -c '.pods + .claims' /var/lib/keelet/devices.json") == "{}\n")
    assert prepared() == []


@full
@keelet
def test_a_kill_at_each_step_loses_no_allocation(ns):
    ns.create(resource("ResourceClaim", "shared", spec=claim_spec("gpu")))
    set_mode("gpu", "absent")
    pod = add_user(ns, "survivor")
    device = tell_drivers(ns)[1]["gpu"]
    pod.wait_event("FailedPrepareDynamicResources", "not registered")
    kill_agent(lambda: set_mode("gpu", "hold-prepare") or publish())

    wait_for("the call", lambda: calls("prepare"))
    assert "shared" in node2.run("cat /var/lib/keelet/devices.json")
    kill_agent(lambda: set_mode("gpu"))

    assert seen(pod)[0] == device
    pid, before = node2.pid(pod.wait_ready()), calls("prepare")
    kill_agent()
    node2.wait_lease_renewed()
    assert (node2.pid(pod), calls("prepare"), calls("unprepare")) == (pid, before, [])

    set_mode("gpu", "fail-unprepare")
    pod.delete()
    pod.wait_event("FailedUnprepareDynamicResources", "it is stuck")
    kill_agent(lambda: set_mode("gpu", "hold-unprepare"))

    wait_for("the call", lambda: calls("unprepare"))
    assert pod.status["phase"] == "Running"
    kill_agent(lambda: set_mode("gpu"))
    pod.wait_gone()
    assert_nothing_is_left()


@full
@keelet
@pytest.mark.parametrize("loses_record", [False, True])
def test_a_pod_that_goes_during_a_kill_leaks_no_claim(ns, loses_record):
    def remove_pod():
        pod.delete("--force", "--grace-period=0")
        if loses_record:
            node2.run(f"rm /var/lib/keelet/pods/{uid}.json")
        set_mode("gpu")

    ns.create(resource("ResourceClaim", "shared", spec=claim_spec("gpu")))
    set_mode("gpu", "hold-prepare")
    pod = add_user(ns, "doomed")
    uid = pod.uid
    tell_drivers(ns)
    wait_for("the call", prepared)
    kill_agent(remove_pod)
    assert_nothing_is_left()


@full
def test_the_slices_of_a_driver_that_went_are_removed():
    set_mode("nic", "absent")
    wait_for("its slice to go", lambda: kube.kubectl("get", "resourceslices", "--output=name").split() ==
             ["resourceslice.resource.k8s.io/gpu"])


@full
@keelet
@pytest.mark.disruptive
@pytest.mark.parametrize("goes_meanwhile", [False, True])
def test_devices_stay_with_the_pods_of_a_kubelet(ns, rejoin, goes_meanwhile):
    node2.run("rm -f /var/lib/kubelet/dra_manager_state")
    node2.hand_to_kubelet()
    wait_for("the kubelet's devices", lambda: "keelet" not in node2.get()["status"]["nodeInfo"]["kubeletVersion"] and
             allocatable() == 3)
    publish()
    ns.create(resource("ResourceClaim", "shared", spec=claim_spec("gpu")))
    claimant, old = add_user(ns, "claimant"), ns.add_pod("old", user(limits={RESOURCE: 2}))
    tell_drivers(ns)
    held = seen(old)[:-1]
    claimant.wait_ready()

    node2.run("systemctl stop kubelet")
    if goes_meanwhile:
        claimant.delete("--force", "--grace-period=0")
    node2.run("systemctl start keelet")
    new = ns.add_pod("new", user(limits={RESOURCE: 1}))
    assert sorted(held + seen(new)[:-1]) == ["fpga-0", "fpga-1", "fpga-2"]
    assert sorted(map(len, calls("allocate", "fpga"))) == [1, 2]
    for pod in claimant, old, new:
        pod.delete("--ignore-not-found")
        pod.wait_gone()
    assert_nothing_is_left()
    assert calls("unprepare") == ["shared"]
