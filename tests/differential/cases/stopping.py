# SPDX-License-Identifier: GPL-2.0-or-later
"""Hooks and deletion."""
from corpus import (CLOSED, FAILED, GONE, IDLE, READY, RESTARTED, SUCCEEDED, Topic, command, container, delete,
                    event, get, probe, running, say, sidecar, traced, trapping, waiting)

case = Topic(__name__)

UP = READY & traced("main-up")
POLITE = trapping(f"{say('term')}; exit 0")
DEAF = trapping(say("term"))


def hook(path, **fields):
    """Names the host, since the kubelet finds no address for a hook of a pod on the node's network."""
    return get(path, host="127.0.0.1", **fields)


def post_start(handler, script=None):
    return container(script, lifecycle={"postStart": handler})


def pre_stop(handler, script=POLITE):
    return container(script, lifecycle={"preStop": handler})


def deleted(name, *containers, grace=60, **fields):
    case(name, *containers, terminationGracePeriodSeconds=grace, **{"steps": [UP, delete()], "until": GONE} | fields)


case("post_start_exec_holds_the_next", post_start(command(f"sleep 3; {say('hook')}")),
     container(f"{say('next')}; {IDLE}", "next"))
case("post_start_http", post_start(hook("200", httpHeaders=[{"name": "X-Hook", "value": "start"}])))
case("post_start_http_500_is_success", post_start(hook("500")))
case("post_start_sleep", post_start({"sleep": {"seconds": 2}}), terminationGracePeriodSeconds=3)
case("post_start_exec_fails", post_start(command("exit 1")), restartPolicy="Never", until=SUCCEEDED)
case("post_start_http_refused", post_start(hook("200", port=CLOSED), "exec sleep 1000"), restartPolicy="Never",
     until=FAILED)
case("post_start_failure_restarts", post_start(command("[ -e /case/failed ] || { : >/case/failed; exit 1; }")),
     until=RESTARTED)

deleted("delete_gracefully", container(POLITE))
deleted("delete_with_error_exit", container(trapping("exit 5")))
deleted("delete_kills_after_grace", container(DEAF), grace=3)
deleted("delete_with_own_grace", container(DEAF), grace=900, steps=[UP, delete(gracePeriodSeconds=3)])
deleted("delete_before_it_ran", container(image="localhost/none:1", imagePullPolicy="Never"),
        steps=[waiting("ErrImageNeverPull") & event("ErrImageNeverPull"), delete()])
deleted("delete_during_init", initContainers=[container(name="init")], steps=[running("init"), delete()])
deleted("stop_signal_of_image",
        container(f"trap '{say('usr1')}; exit 0' USR1; {POLITE}", image="localhost/stop-signal:1"), needs=["images"])
deleted("pre_stop_exec", pre_stop(command(say("hook"))), quick=True)
deleted("pre_stop_http", pre_stop(hook("200")))
deleted("pre_stop_sleep", pre_stop({"sleep": {"seconds": 8}}),
        container(trapping(f"{say('other-term')}; exit 0", "other").replace(say("other-up"), ":"), "other"))
deleted("pre_stop_fails", pre_stop(command("exit 1")))
deleted("pre_stop_outlasts_grace", pre_stop(command(f"{say('hook')}; sleep 1000")), grace=8)
deleted("sidecar_stop_order", container(trapping(f"sleep 2; {say('main-term')}; exit 0")), initContainers=[
    sidecar(trapping(f"{say('first-term')}; exit 0", "first"), "first"),
    sidecar("until grep -q first-up /case/trace; do sleep 1; done; " +
            trapping(f"sleep 2; {say('second-term')}; exit 0", "second"), "second",
            lifecycle={"postStart": command("until grep -q second-up /case/trace; do sleep 1; done")})])
deleted("sidecar_pre_stop_runs_at_once",
        container(trapping(f"until grep -q hook /case/trace; do sleep 1; done; {say('main-term')}; exit 0")),
        initContainers=[sidecar(lifecycle={"preStop": command(say("hook"))})])
case("pre_stop_before_liveness_kill", container(
    lifecycle={"preStop": command(say("hook"))},
    livenessProbe=probe(get("once/500"), failureThreshold=1, initialDelaySeconds=2)),
    terminationGracePeriodSeconds=30, until=RESTARTED)
