# SPDX-License-Identifier: GPL-2.0-or-later
"""What pods notice of a restart of keelet or containerd: nothing."""
import contextlib
import os
import signal
from pathlib import Path

import pytest

import node
from node import container
from relay import relaying
from runtime import RUNTIME
from test_storage import add_pod, containers_of


@contextlib.contextmanager
def stopped(unit):
    node.run("systemctl", "stop", unit)
    try:
        yield
    finally:
        node.run("systemctl", "start", unit)


@contextlib.contextmanager
def killed(unit):
    """Frozen first, since systemd would bring it back too soon."""
    pid = node.unit_property("MainPID", unit)
    os.kill(int(pid), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(int(pid), signal.SIGKILL)
        node.wait_for("systemd to restart it", lambda: node.unit_property("MainPID", unit) not in (pid, "0"))


def probe(script, **fields):
    return {"exec": {"command": ["sh", "-c", script]}, "periodSeconds": 2, "timeoutSeconds": 60} | fields


def outline(status):
    [main] = status["containerStatuses"]
    ready = {condition["type"]: condition["status"] for condition in status["conditions"]}["Ready"]
    return [status["phase"], ready] + [main.get(key) for key in ("containerID", "restartCount", "ready", "started")]


@pytest.mark.parametrize("outage, unit", [
    pytest.param(killed, "keelet", id="sigkill"),
    pytest.param(stopped, "keelet", id="sigterm", marks=pytest.mark.full),
    pytest.param(stopped, RUNTIME.unit, id="runtime", marks=pytest.mark.full)])
def test_a_restart_changes_nothing(tmp_path, outage, unit):
    def add(name, script=None, policy="Always", **probes):
        return add_pod(name, container(script=script, volumeMounts=[{"name": "t", "mountPath": "/t"}], **probes),
                       volumes=[{"name": "t", "hostPath": {"path": str(tmp_path)}}], restartPolicy=policy)

    if unit == "containerd" and node.status()["runtime"]["version"].startswith("1.7"):
        pytest.skip("when it starts, containerd 1.7 loses exit codes, and may kill a live sandbox as leaked")

    # Its startup probe would kill it if that ran again, and so would its liveness probe if that ran early.
    ready = add("ready", startupProbe=probe("[ ! -e /t/end ]", failureThreshold=1),
                readinessProbe=probe("echo >>/t/probed", initialDelaySeconds=15),
                livenessProbe=probe("false", initialDelaySeconds=3600, failureThreshold=1))
    unready = add("unready", readinessProbe=probe("true", initialDelaySeconds=3600))
    finished = add("finished", "echo run >>/t/runs", "OnFailure")
    ending = add("ending", "until [ -e /t/end ]; do sleep 1; done; printf 'last words' >/dev/termination-log; exit 7",
                 "Never")
    ready.wait_ready()
    unready.wait("its start", lambda: unready.container()["started"])
    finished.wait("its end", lambda: finished.status["phase"] == "Succeeded" and "cgroupPath" not in finished.details)
    before = {pod: outline(pod.status) for pod in (ready, unready, finished)}
    pids, ending_pid = [ready.pid(), unready.pid()], ending.wait_ready().pid()
    assert unready.condition("Ready") == "False"

    with outage(unit):
        (tmp_path / "end").touch()
        ending.wait("its process to end", lambda: not Path(f"/proc/{ending_pid}").exists())
    probed = (tmp_path / "probed").stat().st_size

    def unchanged_for_three_probes():
        statuses = {pod: pod.status for pod in before}
        # The phase is Unknown until the runtime has told of a pod.
        now = {pod: outline(status) for pod, status in statuses.items() if status["phase"] != "Unknown"}
        assert now == {pod: before[pod] for pod in now}
        return len(now) == len(before) and (tmp_path / "probed").stat().st_size >= probed + 3
    node.wait_for("the probes to go on", unchanged_for_three_probes)

    assert [ready.pid(), unready.pid()] == pids
    assert (tmp_path / "runs").read_text() == "run\n"
    last = ending.wait_phase("Failed").container()
    assert (last["restartCount"], last["state"]["terminated"]["exitCode"]) == (0, 7)
    ending.wait("its message", lambda: ending.container()["state"]["terminated"]["message"] == "last words")


@pytest.mark.full
def test_a_finished_pod_is_not_taken_for_running_until_its_exit_is_known(keelet):
    finished = add_pod("finished", container(script="true"), restartPolicy="Never")
    finished.wait_phase("Succeeded")

    with relaying() as runtime:
        runtime.holds_request = lambda call: call.method == "ContainerStatus"
        runtime.connect_keelet()
        runtime.wait_call("ContainerStatus", None)
        assert finished.status["phase"] == "Unknown"
        runtime.release()
        finished.wait_phase("Succeeded")


@pytest.mark.containerd
def test_a_sandbox_that_died_meanwhile_is_replaced_unless_the_pod_may_not_restart():
    always, once = add_pod("always"), add_pod("once", restartPolicy="Never")
    pauses = [pid for pod in (always, once) for pid in pod.wait_ready().pids() - {pod.pid()}]
    old = [always.pid(), once.pid()]

    with stopped("keelet"):
        for pid in pauses:
            os.kill(pid, signal.SIGKILL)

    always.wait("a restart", lambda: always.container()["restartCount"] == 1)
    assert len(always.wait_ready().pids()) == 2
    once.wait("its end", lambda: once.status["phase"] in ("Succeeded", "Failed"))
    assert once.container()["restartCount"] == 0
    assert len(containers_of(once)) <= 2
    node.wait_for("the old processes to end", lambda: not any(Path(f"/proc/{pid}").exists() for pid in old))


@pytest.mark.full
def test_a_network_result_that_a_power_cut_emptied_holds_up_no_pod():
    results = Path("/var/lib/cni/results")
    others = set(results.glob("*"))
    pod = add_pod("networked", hostNetwork=False).wait_ready()
    [pause] = pod.pids() - {pod.pid()}
    emptied = set(results.glob("*")) - others
    assert emptied

    with stopped("keelet"):
        os.kill(pause, signal.SIGKILL)
        for file in emptied:
            file.write_text("")

    pod.wait("a restart", lambda: pod.container()["restartCount"] == 1)
    pod.wait_ready()
    assert node.journal("--grep=Removed the damaged file /var/lib/cni/results/")
