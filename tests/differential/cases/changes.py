# SPDX-License-Identifier: GPL-2.0-or-later
"""Changes to a running pod."""
from corpus import (READY, RESTARTED, Topic, Until, condition, container, create, on_node,
                    other_ready, patch, pod, resources, running, sidecar, terminated, waiting)
from kube import conditions

case = Topic(__name__)

SECOND = "localhost/second:1"
SMALL, LARGE = resources(cpu="150m", memory="40Mi"), resources(cpu="200m", memory="80Mi")


def new_image(image, name="main", kind="containers"):
    return patch(spec={kind: [{"name": name, "image": image}]})


def resize(to, name="main", kind="containers"):
    return patch("resize", spec={kind: [{"name": name, "resources": to}]})


def resized(to, name="main"):
    return READY & Until("the resize to end", lambda trial: trial.status(name)["resources"] == to and
                         not any(kind.startswith("PodResize") for kind in conditions(trial.pod)))


def debug(script=None, **fields):
    return patch("ephemeralcontainers", spec={"ephemeralContainers": [container(script, "debug", **fields)]})


def cpu_request(amount):
    return {"requests": {"cpu": amount}}


case("new_image", container(), container(name="other"), steps=[READY, new_image(SECOND)], needs=["images"],
     until=RESTARTED)
case("new_image_under_never", steps=[READY, new_image(SECOND)], restartPolicy="Never", needs=["images"],
     until=RESTARTED)
case("new_image_of_sidecar", initContainers=[sidecar()], steps=[READY, new_image(SECOND, "side", "initContainers")],
     needs=["images"], until=running("side", 1) & READY)
case("new_image_of_finished_init", initContainers=[container("true", "init")], needs=["images"],
     steps=[READY, new_image(SECOND, "init", "initContainers")],
     until=Until("generation 2", lambda trial: trial.pod["status"]["observedGeneration"] == 2))
case("new_image_repairs_pod", container(image="localhost/none:1", imagePullPolicy="Never"), needs=["images"],
     steps=[waiting("ErrImageNeverPull"), new_image(SECOND)])

case("resize_up", container(resources=SMALL), steps=[READY, resize(LARGE)], until=resized(LARGE))
case("resize_down", container(resources=LARGE), steps=[READY, resize(SMALL)], until=resized(SMALL))
case("resize_request_only", container(resources=cpu_request("20m")), steps=[READY, resize(cpu_request("100m"))],
     until=resized(cpu_request("100m")))
case("resize_sidecar", container(resources=SMALL), initContainers=[sidecar(resources=SMALL)],
     steps=[READY, resize(LARGE, "side", "initContainers")], until=resized(LARGE, "side"))
case("resize_restarts",
     container(resources=SMALL, resizePolicy=[{"resourceName": "memory", "restartPolicy": "RestartContainer"}]),
     steps=[READY, resize(LARGE)], until=resized(LARGE) & RESTARTED)
case("resize_infeasible", container(resources=cpu_request("20m")), steps=[READY, resize(cpu_request("64"))],
     until=condition("PodResizePending", reason="Infeasible"))
case("resize_deferred", container(resources=cpu_request("20m")), steps=[READY, resize(cpu_request("1"))],
     before=[create(pod("first", container(resources=cpu_request("20m")))), other_ready("first")],
     until=condition("PodResizePending", reason="Deferred"))
case("resize_below_memory_usage", container(command=["hog", "hold", "50"], resources=resources(memory="80Mi")),
     steps=[READY & on_node("grep -q holding /var/log/pods/@NS@_*/main/0.log"), resize(resources(memory="30Mi"))],
     until=condition("PodResizeInProgress", reason="Error"))

case("ephemeral_container", container(resources=SMALL), steps=[READY, debug(env=[{"name": "A", "value": "b"}])],
     until=running("debug"))
case("ephemeral_container_with_target", steps=[READY, debug(targetContainerName="main")], until=running("debug"))
case("ephemeral_container_is_not_restarted", steps=[READY, debug("exit 3")], until=terminated("debug"))
