# SPDX-License-Identifier: GPL-2.0-or-later
"""Restart policies, init containers, sidecars, deadlines and termination messages."""
from corpus import (FAILED, IDLE, READY, RESTARTED, SUCCEEDED, Topic, command, container, event, first_time,
                    patch, probe, resources, running, say, shell, sidecar, terminated, traced, trapping, waiting)

case = Topic(__name__)

BACKING_OFF = event("BackOff")
FALLBACK = {"terminationMessagePolicy": "FallbackToLogsOnError"}


def once(name, *containers, **fields):
    case(name, *containers, **{"restartPolicy": "Never", "until": FAILED} | fields)


once("never_succeeds", container("echo out; exit 0"), until=SUCCEEDED)
once("never_fails", container("exit 7"))
once("never_with_one_still_running", container(), container("exit 1", "other"), until=running() & terminated("other"))
once("never_with_one_failed", container("exit 0"), container("exit 1", "other"))
case("on_failure_succeeds", container("exit 0"), restartPolicy="OnFailure", until=SUCCEEDED)
case("on_failure_retries", container("[ -e /case/ran ] || { : >/case/ran; exit 2; }"), restartPolicy="OnFailure",
     until=SUCCEEDED)
case("always_restarts_after_success", container(first_time("exit 0")), until=RESTARTED, quick=True)
case("crash_loop", container("exit 1"), until=waiting("CrashLoopBackOff") & BACKING_OFF, looping=True)
once("killed_for_memory", container(command=["hog", "hold", "200"], resources=resources(memory="32Mi")),
     runtimeClassName=None)
once("start_error", container(command=["/none"]))
case("start_error_loop", container(command=["/none"]), until=waiting("CrashLoopBackOff") & BACKING_OFF, looping=True)
case("sandbox_dies", initContainers=[container(say("init"), "init")], hostNetwork=False, until=RESTARTED, steps=[
    READY, shell("ctr -n k8s.io tasks kill -s KILL $(ctr -n k8s.io containers ls -q "
                 "'labels.\"io.kubernetes.pod.namespace\"==@NS@,labels.\"io.cri-containerd.kind\"==sandbox')")])

case("init_order", container(f"{say('main')}; {IDLE}"),
     initContainers=[container(say("zebra"), "zebra"), container(say("ant"), "ant")], quick=True)
case("init_still_running", initContainers=[container(name="init"), container(name="next")], until=running("init"))
once("init_fails_under_never", initContainers=[container("exit 4", "init"), container(name="next")])
case("init_is_retried", initContainers=[container("[ -e /case/ran ] || { : >/case/ran; exit 2; }", "init")])
case("init_crash_loop", initContainers=[container("exit 1", "init")],
     until=waiting("CrashLoopBackOff", "init") & BACKING_OFF, looping=True)

case("sidecar_start_order", container(f"{say('main')}; {IDLE}"), initContainers=[
    sidecar(f"until [ -e /case/go ]; do sleep 1; done; {say('side')}; : >/case/up; {IDLE}",
            startupProbe=probe(command("test -e /case/up"), failureThreshold=1000)),
    container(say("init"), "init")], steps=[event("Unhealthy"), shell("touch go")])
once("sidecar_restarts_under_never", steps=[READY, shell("touch go")], until=running("side", 1) & READY,
     initContainers=[sidecar(first_time("until [ -e /case/go ]; do sleep 1; done"))])
once("sidecar_is_stopped_when_the_job_ends", container("until grep -q side-up /case/trace; do sleep 1; done"),
     initContainers=[sidecar(trapping(f"{say('side-term')}; exit 9", "side"))], terminationGracePeriodSeconds=30,
     until=SUCCEEDED)

case("deadline_is_set_later", container(trapping(f"{say('term')}; exit 0")), terminationGracePeriodSeconds=30,
     steps=[READY & traced("main-up"), patch(spec={"activeDeadlineSeconds": 1})], until=FAILED)
case("deadline_while_pending", container(image="localhost/none:1", imagePullPolicy="Never"), activeDeadlineSeconds=25,
     until=FAILED)
case("deadline_is_far", activeDeadlineSeconds=86400)

once("message_in_file", container("echo last words >/dev/termination-log"), until=SUCCEEDED, quick=True)
once("message_at_own_path", container("printf mine >/tmp/why; exit 1", terminationMessagePath="/tmp/why"))
once("message_from_ordinary_user", container("printf user >/dev/termination-log; exit 1"),
     securityContext={"runAsUser": 1000})
once("message_is_cut", container("seq 2000 >/dev/termination-log; exit 1"))
once("messages_share_a_budget", container("seq 2000 >/dev/termination-log"),
     *[container("true", name) for name in "abc"], until=SUCCEEDED)
once("message_from_log", container("echo one; printf two; exit 1", **FALLBACK))
once("message_from_log_last_lines", container("seq 100; exit 1", **FALLBACK))
once("message_from_log_last_bytes", container("seq 1000 | xargs; exit 1", **FALLBACK))
once("message_from_log_only_on_error", container("echo fine", **FALLBACK), until=SUCCEEDED)
once("message_file_wins_over_log", container("echo log; echo file >/dev/termination-log; exit 1", **FALLBACK))
case("message_in_last_state", container(first_time("echo first >/dev/termination-log; exit 1")), until=RESTARTED)
