# SPDX-License-Identifier: GPL-2.0-or-later
"""Probes and readiness gates."""
from corpus import (CLOSED, FAILED, GRPC, HTTP, HTTPS, IDLE, READY, RESTARTED, Topic, command, condition, container,
                    event, first_time, get, on_node, patch, probe, running, say, shell, sidecar, trapping)

case = Topic(__name__)

UNREADY = running() & event("Unhealthy") & condition("Ready", "False")
FAILS_ONCE = command("[ -e /case/failed ] || { : >/case/failed; exit 1; }")
HAS_FILE = command("test -e /case/well")
GATE = "example.com/gate"


def ready_if(handler, **fields):
    return container(readinessProbe=probe(handler, **fields))


def set_gate(status):
    return patch("status", status={"conditions": [{"type": GATE, "status": status}]})


case("readiness_exec", ready_if(HAS_FILE), steps=[UNREADY, shell("touch well")], quick=True)
case("readiness_is_lost", ready_if(HAS_FILE, failureThreshold=1), before=[shell("touch well")],
     steps=[READY, shell("rm well")], until=UNREADY)
case("readiness_exec_expands_variables",
     container(env=[{"name": "A", "value": "b"}],
               readinessProbe=probe({"exec": {"command": ["test", "$(A)", "=", "b"]}})))
case("readiness_exec_timeout", ready_if({"exec": {"command": ["sleep", "30"]}}, timeoutSeconds=1, periodSeconds=10),
     until=UNREADY)
case("readiness_exec_cannot_run", ready_if({"exec": {"command": ["/none"]}}, periodSeconds=20), until=UNREADY)
case("readiness_initial_delay", ready_if(get("200"), initialDelaySeconds=3600), until=running())
case("readiness_success_threshold", ready_if(command(": >/case/probed"), successThreshold=1000, periodSeconds=5),
     steps=[on_node("rm probed"), on_node("rm probed")], until=running())
case("readiness_http", ready_if(get("200?a=b%20c")), quick=True)
case("readiness_http_399", ready_if(get("399")))
case("readiness_http_400", ready_if(get("400")), until=UNREADY)
case("readiness_http_named_port",
     container(ports=[{"name": "web", "containerPort": HTTP}], readinessProbe=probe(get("200", port="web"))))
case("readiness_http_unknown_port_name", ready_if(get("200", port="none")), until=UNREADY)
case("readiness_http_headers", ready_if(get("200", host="127.0.0.1", httpHeaders=[
    {"name": name, "value": value} for name, value in
    [("Host", "virtual.test"), ("User-Agent", "mine"), ("Accept", ""), ("X-Twice", "1"), ("X-Twice", "2")]])))
case("readiness_http_redirect_is_followed", ready_if(get("to/10.0.2.15/503")), until=UNREADY)
case("readiness_http_redirect_to_other_host", ready_if(get("to/127.0.0.1/503")), until=READY & event("ProbeWarning"))
case("readiness_http_redirect_loop", ready_if(get("loop")), until=UNREADY)
case("readiness_http_timeout", ready_if(get("slow"), timeoutSeconds=2), until=UNREADY)
case("readiness_https_is_not_verified", ready_if(get("200", port=HTTPS, scheme="HTTPS")))
case("readiness_http_to_pod_address",
     container("echo >/tmp/index.html; exec httpd -f -p 8080 -h /tmp",
               readinessProbe=probe({"httpGet": {"port": 8080}}, initialDelaySeconds=5)), hostNetwork=False)
case("readiness_tcp", ready_if({"tcpSocket": {"port": HTTP}}))
case("readiness_tcp_refused", ready_if({"tcpSocket": {"port": CLOSED}}), until=UNREADY)
case("readiness_grpc", ready_if({"grpc": {"port": GRPC}}), quick=True)
case("readiness_grpc_not_serving", ready_if({"grpc": {"port": GRPC, "service": "down"}}), until=UNREADY)
case("readiness_grpc_unknown_service", ready_if({"grpc": {"port": GRPC, "service": "none"}}), until=UNREADY)
case("readiness_of_sidecar", initContainers=[sidecar(readinessProbe=probe(get("500")))], until=UNREADY)

case("liveness_exec", container(livenessProbe=probe(FAILS_ONCE, failureThreshold=1, initialDelaySeconds=2)),
     until=RESTARTED)
case("liveness_http", container(livenessProbe=probe(get("once/500"), failureThreshold=1, initialDelaySeconds=2)),
     until=RESTARTED)
case("liveness_below_threshold", container(livenessProbe=probe(get("once/500"), failureThreshold=2)),
     until=READY & event("Unhealthy"))
case("liveness_tcp_under_never", container(
    first_time(trapping("exit 3")),
    livenessProbe=probe({"tcpSocket": {"port": CLOSED}}, failureThreshold=1, initialDelaySeconds=3, periodSeconds=20)),
    restartPolicy="Never", terminationGracePeriodSeconds=30, until=FAILED)
case("liveness_grace_period", container(
    first_time("exec sleep 1000"),
    livenessProbe=probe(get("once/500"), failureThreshold=1, terminationGracePeriodSeconds=2)),
    terminationGracePeriodSeconds=900, until=RESTARTED)
case("liveness_kill_restarts_under_on_failure",
     container(livenessProbe=probe(get("once/500"), failureThreshold=1, initialDelaySeconds=2)),
     restartPolicy="OnFailure", until=RESTARTED)

case("startup_holds_other_probes", container(
    startupProbe=probe(get("503"), failureThreshold=1000), livenessProbe=probe(get("500"), failureThreshold=1),
    readinessProbe=probe(get("200"))), until=UNREADY)
# Their delays outlast the first period, in which keelet counts no failure.
case("startup_passes", container(startupProbe=probe(get("once/503"), failureThreshold=5, initialDelaySeconds=4),
                                 readinessProbe=probe(get("200"))))
case("startup_failure_restarts",
     container(startupProbe=probe(get("once/503"), failureThreshold=1, initialDelaySeconds=4)), until=RESTARTED)
case("startup_of_sidecar_holds_the_pod", container(f"{say('main')}; {IDLE}"),
     initContainers=[sidecar(startupProbe=probe({"grpc": {"port": GRPC, "service": "down"}}, failureThreshold=1000))],
     until=running("side") & event("Unhealthy"))

case("gate_is_missing", readinessGates=[{"conditionType": GATE}], until=condition("ContainersReady"))
case("gate_opens", readinessGates=[{"conditionType": GATE}], steps=[condition("ContainersReady"), set_gate("True")])
case("gate_closes", readinessGates=[{"conditionType": GATE}],
     steps=[condition("ContainersReady"), set_gate("True"), READY, set_gate("False")],
     until=condition("Ready", "False"))
