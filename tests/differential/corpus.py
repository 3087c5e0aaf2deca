# SPDX-License-Identifier: GPL-2.0-or-later
"""The words in which the files in cases/ are written.

Each case has a namespace of its own, and @NS@ stands for its name anywhere. It also has a directory on the node,
which is where its scripts for the node run. What its containers append to the file "trace" there is compared.
"""
import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import kube
from host import CommandError

DIRECTORY = "/srv/cases/@NS@"
HTTP, HTTPS, GRPC, CLOSED = 18080, 18443, 18090, 18099
REGISTRY, PRIVATE_REGISTRY = "127.0.0.1:5000", "127.0.0.1:5001"

# A RuntimeClass for crun, which under emulation costs a fraction of what runc does.
FAST_RUNTIME = "differential"

CASES = {}


@dataclass
class Until:
    """A step that waits. Any other step is a function of the trial."""
    what: str
    holds: Callable

    def is_met(self, trial):
        """Until it is, what it looks for may well be missing."""
        try:
            return self.holds(trial)
        except (LookupError, CommandError):
            return False

    def __and__(self, other):
        return Until(f"{self.what} and {other.what}", lambda trial: self.holds(trial) and other.holds(trial))

    def __or__(self, other):
        return Until(f"{self.what} or {other.what}", lambda trial: self.is_met(trial) or other.holds(trial))


@dataclass
class Case:
    name: str
    topic: str
    pod: dict
    steps: list
    objects: list
    needs: list
    before: list
    after: str
    observe: str
    quick: bool
    alone: bool
    looping: bool


def pod(name, *containers, metadata={}, **spec):
    defaults = {"nodeName": "node1", "automountServiceAccountToken": False, "runtimeClassName": FAST_RUNTIME}
    spec = kube.pod_spec(*containers, **defaults | spec)
    mounted = [mount["name"] for c in spec["containers"] + spec.get("initContainers", [])
               for mount in c.get("volumeMounts", [])]
    if "case" in mounted:
        spec["volumes"] = [*spec.get("volumes", []), {"name": "case", "hostPath": {"path": DIRECTORY}}]
    manifest = kube.resource("Pod", name, spec=spec)
    manifest["metadata"] |= metadata
    return manifest


class Topic:
    def __init__(self, module):
        self.name = module.rpartition(".")[2]

    def __call__(self, name, *containers, until=None, steps=(), objects=(), needs=(), before=(), after="", observe="",
                 quick=False, alone=False, looping=False, pod_name="pod", **spec):
        """Adds a case. Other keywords go into the pod's spec.

        needs    what it needs of the node, from fixtures.py
        objects  are created first
        before   steps to take before the pod is created
        steps    steps to take then
        until    the state to be compared; by default, Ready
        observe  a script for the node, whose output is compared too
        after    a script that undoes what `before` did to the node
        quick    runs without --full, and on the nodes of tests/cluster, so it must not depend on their size
        alone    changes the node, so no other case runs meanwhile
        looping  restarts for ever, so restart counts are not compared
        """
        assert name not in CASES, name
        CASES[name] = Case(name, self.name, pod(pod_name, *containers, **spec), [*steps, until or READY],
                           list(objects), list(needs), list(before), after, observe, quick, alone, looping)


def load():
    for path in sorted(Path(__file__).with_name("cases").glob("*.py")):
        importlib.import_module(f"cases.{path.stem}")
    return CASES


# Containers.

def container(script=None, name="main", **fields):
    """One that speaks of /case has the case's directory there."""
    made = kube.container(script, name, **fields)
    if "/case/" in str(made):
        made["volumeMounts"] = [*made.get("volumeMounts", []), {"name": "case", "mountPath": "/case"}]
    return made


def sidecar(script=None, name="side", **fields):
    return container(script, name, restartPolicy="Always", **fields)


def say(word):
    return f"echo {word} >>/case/trace"


def command(script):
    """For a probe or a hook."""
    return {"exec": {"command": ["sh", "-c", script]}}


def get(path, port=HTTP, **fields):
    """For a probe or a hook of a pod on the node's network. inspector.py explains the paths."""
    return {"httpGet": {"path": f"/@NS@/{path}", "port": port} | fields}


def probe(handler, **fields):
    """Patient, since emulation is slow."""
    return handler | {"periodSeconds": 3, "timeoutSeconds": 30} | fields


def resources(requests=None, limits=None, **both):
    return {"requests": requests or both, "limits": limits or both}


IDLE = "exec hog idle"


def first_time(script):
    """For a container that idles from its second run on."""
    return f"[ -e /case/ran ] && {IDLE}; : >/case/ran; {script}"


def trapping(on_term, name="main"):
    """Says that it is up once it has a handler for SIGTERM."""
    return f"trap '{on_term}' TERM; {say(f'{name}-up')}; while :; do hog idle & wait; done"


# Conditions.

def condition(kind, status="True", reason=None):
    def holds(trial):
        found = kube.conditions(trial.pod)[kind]
        return found["status"] == status and reason in (None, found.get("reason"))
    return Until(f"{kind} to be {status} {reason or ''}".strip(), holds)


def phase(name):
    return Until(f"the phase {name}", lambda trial: trial.pod["status"]["phase"] == name)


def running(name="main", restarts=0):
    return Until(f"{name} to run after {restarts} restarts",
                 lambda trial: "running" in trial.status(name)["state"] and
                 trial.status(name)["restartCount"] == restarts)


def waiting(reason, name="main"):
    return Until(f"{name} to wait with {reason}",
                 lambda trial: trial.status(name)["state"]["waiting"]["reason"] == reason)


def terminated(name="main"):
    return Until(f"{name} to end", lambda trial: "terminated" in trial.status(name)["state"])


def event(reason):
    return Until(f"the event {reason}", lambda trial: any(e["reason"] == reason for e in trial.events))


def traced(word):
    return Until(f"{word} in the trace", lambda trial: word in trial.guest.call("trace", trial.namespace))


def on_node(script):
    return Until(f"success of {script}", lambda trial: trial.shell(script) is not None)


def other_ready(name):
    return Until(f"{name} to be Ready", lambda trial: kube.conditions(trial.pods[name])["Ready"]["status"] == "True")


READY = condition("Ready")
SUCCEEDED, FAILED = phase("Succeeded"), phase("Failed")
RESTARTED = running(restarts=1) & READY
GONE = Until("the pod to be gone", lambda trial: trial.pod["gone"])
MISCONFIGURED = waiting("CreateContainerConfigError") & event("Failed")
UNCREATED = waiting("CreateContainerError") & event("Failed")
UNMOUNTED = waiting("ContainerCreating") & event("FailedMount")
UNSUPPORTED = phase("Failed") & event("PodFeatureUnsupported")
NO_SANDBOX = waiting("ContainerCreating") & event("FailedCreatePodSandBox")


# Actions.

def shell(script):
    return lambda trial: trial.shell(script)


def patch(subresource="", **body):
    return lambda trial: trial.call("PATCH", f"{trial.path}/{subresource}".rstrip("/"), body)


def delete(**options):
    return lambda trial: trial.call("DELETE", trial.path, options)


def create(thing):
    return lambda trial: trial.create(thing)
