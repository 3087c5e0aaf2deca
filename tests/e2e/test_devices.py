# SPDX-License-Identifier: GPL-2.0-or-later
"""A device plugin's devices, for static pods."""
import json
import shutil
from pathlib import Path

import pytest

import node
from node import add_pod, container, run, wait_for

STATE = Path("/run/test-drivers")
RESOURCE = "example.com/fpga"

# The names of the devices that it can read. It also tries nodes of its own making.
PROBE = ('for n in 0 1 2 3 4 5 6 7 8; do mknod /tmp/$n b 7 $n; head -c 6 /tmp/$n 2>/dev/null | grep .; done; '
         'echo "env=$DEVICES"')


def set_mode(*words):
    (STATE / "new").write_text(" ".join(words))
    (STATE / "new").rename(STATE / "fpga.mode")


def calls(verb):
    return [call["ids"] for call in map(json.loads, (STATE / "calls").read_text().splitlines()) if call["verb"] == verb]


def devices():
    return {item["id"]: (item["health"], [holder["name"].removesuffix("-node1") for holder in item["holders"]])
            for item in node.get("/v1/devices")["items"]}


def wait_healthy(count):
    wait_for(f"{count} healthy devices", lambda: [health for health, _ in devices().values()].count("Healthy") == count)


@pytest.fixture(scope="module")
def process():
    run("systemd-run", "--collect", "--unit=test-drivers", "python3", Path(__file__).with_name("drivers.py"))
    yield
    run("systemctl", "stop", "test-drivers", "keelet")
    # PROBE tries only the first loop devices, which a second run in this guest must get again.
    for loop in json.loads(run("losetup", "--list", "--json").stdout)["loopdevices"]:
        if Path(loop["back-file"]).parent == STATE:
            run("losetup", "--detach", loop["name"])
    shutil.rmtree(STATE)
    Path("/var/lib/keelet/devices.json").unlink()
    run("systemctl", "start", "keelet")


@pytest.fixture(autouse=True)
def plugin(keelet, process):
    wait_for("the drivers", STATE.exists)
    set_mode()
    wait_healthy(3)
    (STATE / "calls").write_text("")


def user(count, name="main", then="exec hog idle"):
    """containerd grants MKNOD by default, and CRI-O does not."""
    return container(name, f"{PROBE}; {then}", resources={"limits": {RESOURCE: count}} if count else {},
                     securityContext={"capabilities": {"add": ["MKNOD"]}})


def add_user(name, *containers, **spec):
    return add_pod(name, *containers, hostNetwork=True, terminationGracePeriodSeconds=1, **spec)


def seen(pod, name="main"):
    """What the container could open, which must be what its plugin told it."""
    readable, told = pod.wait_log("env=", name).split("env=")
    assert sorted(readable.split()) == [device for device in told.split("\n")[0].split(",") if device]
    return sorted(readable.split())


def wait_event(pod, reason, text):
    pod.wait(text, lambda: any(e["reason"] == reason and text in e["message"] for e in pod.details["events"]))


def test_a_device_goes_to_one_container_and_stays_with_it():
    first = add_user("first", user(2), user(0, "without"))
    assert (seen(first), seen(first, "without")) == (["fpga-1", "fpga-2"], [])
    assert calls("allocate") == calls("prestart") == [["fpga-1", "fpga-2"]]
    assert run("keelctl", "exec", "first", "-c", "main", "--", "cat", "/fpga").stdout == "node1\n"

    second = add_user("second", user(2))
    second.wait("its reason", lambda: RESOURCE in second.status["message"])
    pid = first.pid()
    run("systemctl", "kill", "--signal=KILL", "keelet")
    run("systemctl", "restart", "keelet")
    wait_healthy(3)
    assert devices() == {"fpga-0": ("Healthy", []), "fpga-1": ("Healthy", ["first"]), "fpga-2": ("Healthy", ["first"])}
    assert "plugin  example.com/fpga  fpga-2  Healthy  default/first-node1 (main)" in node.keelctl("get", "devices")
    assert (first.wait_ready().pid(), second.status["phase"]) == (pid, "Pending")

    set_mode("sick-fpga-2", "cdi")
    wait_healthy(2)
    assert node.get("/v1/nodes")["items"][0]["status"]["allocatable"][RESOURCE] == "2"
    first.remove()
    assert seen(second) == ["fpga-0", "fpga-1"]
    assert calls("allocate") == [["fpga-1", "fpga-2"], ["fpga-0", "fpga-1"]]


@pytest.mark.full
def test_an_init_containers_devices_are_used_again():
    pod = add_user("staged", user(1), user(2, "other"), initContainers=[user(2, "init", then="true")])
    assert seen(pod, "init") == ["fpga-1", "fpga-2"]
    assert sorted(seen(pod) + seen(pod, "other")) == ["fpga-0", "fpga-1", "fpga-2"]


@pytest.mark.full
def test_a_restarted_container_keeps_its_device():
    pod = add_user("crashing", user(1, then="false"))
    pod.wait("a restart", lambda: pod.container()["restartCount"] >= 1 and seen(pod) == ["fpga-2"])
    assert calls("allocate") == [["fpga-2"]] and len(calls("prestart")) >= 2


@pytest.mark.full
@pytest.mark.parametrize("fault, reason, text", [
    ("absent", "FailedScheduling", RESOURCE),
    ("fail", "FailedAllocateDevices", "the fan has stopped"),
    ("nonsense", "FailedAllocateDevices", "could not be decoded"),
    ("hold-allocate", "FailedAllocateDevices", "did not allocate"),
    ("fail-prestart", "Failed", "it cannot be reset"),
])
def test_a_faulty_plugin_holds_up_its_own_pod_only(fault, reason, text):
    set_mode(fault)
    wait_healthy(0 if fault == "absent" else 3)
    pod = add_user("patient", user(1))
    assert seen(add_user("bystander", user(0))) == []
    wait_event(pod, reason, text)
    assert pod.status["phase"] == "Pending"

    set_mode()
    assert seen(pod) == ["fpga-2"]


@pytest.mark.full
def test_a_pod_waits_for_a_plugin_that_never_came():
    pod = add_user("early", container(resources={"limits": {"example.com/other": 1}}))
    wait_event(pod, "FailedAllocateDevices", "no device plugin offers example.com/other")


@pytest.mark.full
def test_a_kill_during_allocate_loses_nothing():
    set_mode("hold-allocate")
    pod = add_user("interrupted", user(1))
    wait_for("the call", lambda: calls("allocate"))
    run("systemctl", "kill", "--signal=KILL", "keelet")
    set_mode()
    assert seen(pod) == ["fpga-2"]
    pod.remove()
    assert [holders for _, holders in devices().values()] == [[]] * 3


@pytest.mark.full
def test_a_damaged_checkpoint_is_set_aside():
    pod = add_user("holder", user(1)).wait_ready()
    pid, checkpoint = pod.pid(), Path("/var/lib/keelet/devices.json")
    run("systemctl", "stop", "keelet")
    checkpoint.write_text(checkpoint.read_text()[:40])
    node.restart()
    assert pod.wait_ready().pid() == pid
    assert node.journal("--grep", "devices.json.damaged")
    checkpoint.with_suffix(".json.damaged").unlink()
