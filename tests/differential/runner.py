# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs cases on a node that has joined, several at a time, and judges them."""
import contextlib
import json
import os
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import corpus
import fixtures
import kube
import recordings
import snapshot
from accepted import ACCEPTED
from clients import Api, Guest
from corpus import Until
from host import AGENT, PATIENCE, run, wait_for

# More would swamp an emulated node, and the kubelet's calls to the runtime would time out.
CONCURRENCY = int(os.environ.get("KEELET_CONCURRENCY") or 6)

# The runtime has a hand in every spec.
RUNTIME = "containerd://1.6."

# Status, events and cgroups arrive apart. A snapshot counts once it has lasted for this many seconds; longer if it is
# not the recorded one, since the rest may be on its way.
STEADY, STEADY_IF_NEW = 1, 5


def turn(case):
    """Mixes the cases that mostly wait with those that keep the node busy."""
    return case.alone, case.name != recordings.BASELINE, snapshot.fingerprint(case.name)


class Trial:
    """One run of one case."""

    def __init__(self, runner, case):
        self.runner, self.api, self.guest, self.case = runner, runner.api, runner.guest, case
        self.namespace = f"case-{secrets.token_hex(4)}"
        self.name = case.pod["metadata"]["name"]
        self.path = f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"
        self.made = []
        self.pods, self.events = {}, []

    @property
    def pod(self):
        return self.pods[self.name]

    def status(self, name):
        return {c["name"]: c for kind in snapshot.STATUS_LISTS for c in self.pod["status"].get(kind, [])}[name]

    def fill(self, value):
        return json.loads(json.dumps(value).replace("@NS@", self.namespace))

    def call(self, method, path, body=None):
        return self.api.call(method, self.fill(path), self.fill(body))

    def shell(self, script):
        return self.guest.call("shell", self.fill(script), self.namespace)

    def create(self, thing):
        path = Api.collection(thing, self.namespace)
        self.call("POST", path, thing)
        self.made.append(f"{path}/{thing['metadata']['name']}")

    def refresh(self):
        """Conditions and snapshots look at this copy, so a snapshot has the very status that met the condition."""
        with self.api.changed:
            self.pods = dict(self.api.pods.get(self.namespace, {}))
            self.events = [e for e in self.api.events.get(self.namespace, {}).values()
                           if e["involvedObject"]["kind"] == "Pod" and e["involvedObject"]["name"] == self.name]

    def pause(self, seconds=1):
        """Until a pod changes. What happens on the node has to be polled."""
        with self.api.changed:
            self.api.changed.wait_for(lambda: self.api.pods.get(self.namespace, {}) != self.pods, seconds)

    def wait(self, until, deadline):
        while time.monotonic() < deadline:
            self.refresh()
            if until.is_met(self):
                return
            self.pause()
        raise TimeoutError(f"timed out waiting for {until.what}")

    def take(self, step):
        if isinstance(step, Until):
            self.wait(step, time.monotonic() + PATIENCE)
        else:
            step(self)

    def look(self):
        spec = self.pod["spec"]
        containers = spec["containers"] + spec.get("initContainers", []) + spec.get("ephemeralContainers", [])
        paths = {c["name"]: [c["terminationMessagePath"]] +
                 [m["mountPath"] for m in c.get("volumeMounts", []) if m["name"] != "case"] for c in containers}
        sysctls = [sysctl["name"] for sysctl in spec["securityContext"].get("sysctls", [])]
        facts = self.guest.call("inspect", self.namespace, self.pod["metadata"]["uid"], paths, sysctls)
        observed = None
        if self.case.observe:
            observed = self.shell(f"exec 2>&1; ({self.case.observe}) || echo status $?")
        return snapshot.take(self.case, self.pod, self.events, facts, observed, self.runner.node)

    def settle(self):
        deadline = time.monotonic() + PATIENCE
        last = since = None
        while True:
            self.wait(self.case.steps[-1], deadline)
            began, now = time.monotonic(), self.look()
            steady = STEADY_IF_NEW if self.runner.unaccepted(self.case.name, now) else STEADY
            if now != last:
                last, since = now, time.monotonic()
            elif began - since >= steady:
                return now
            self.pause(since + steady - time.monotonic())

    def begin(self):
        self.api.call("POST", "/api/v1/namespaces", kube.resource("Namespace", self.namespace, {kube.OURS: ""}))
        for thing in "serviceaccounts/default", "configmaps/kube-root-ca.crt":
            wait_for(thing, lambda: self.call("GET", f"/api/v1/namespaces/@NS@/{thing}"))
        self.shell("")
        for thing in self.case.objects:
            self.create(thing)
        for step in self.case.before:
            self.take(step)
        self.create(self.case.pod)

    def end(self):
        for path in reversed(self.made):
            self.call("DELETE", path, {"gracePeriodSeconds": 1})
            if "/pods/" in path:
                name = path.rpartition("/")[2]
                self.take(Until(f"{name} to be removed afterwards", lambda trial: trial.pods[name]["gone"]))
        if self.case.after:
            self.shell(self.case.after)

    def run(self):
        """Whatever goes wrong, there is a result, with a snapshot if there was a pod."""
        result = {"namespace": self.namespace, "errors": [], "snapshot": {}}
        began = time.monotonic()

        def attempt(job):
            try:
                job()
            except Exception as error:
                result["errors"].append(f"{type(error).__name__}: {error}")

        def play():
            self.begin()
            for step in self.case.steps:
                self.take(step)
            result["snapshot"] = self.settle()

        attempt(play)
        if result["errors"] and self.name in self.pods:
            attempt(lambda: result.update(snapshot=self.look()))
        # These are not compared, but they explain.
        result["messages"] = sorted({f"{e['reason']}: {e.get('message')}" for e in self.events})
        attempt(self.end)
        result["seconds"] = round(time.monotonic() - began)
        recordings.save_result(AGENT, self.case.name, result)
        return result


class Judge:
    """Knows the results of the last run. Needs no guest."""

    def __init__(self):
        self.recorded = recordings.load()

    def result(self, name):
        return recordings.load_result(AGENT, name) or pytest.skip("has not been run")

    def differences(self, name, seen):
        return recordings.differences(self.recorded.get(name, {}), seen)

    def unaccepted(self, name, seen):
        return [(path, old, new) for path, old, new in self.differences(name, seen)
                if AGENT == "kubelet" or not any(entry.covers(name, path, old, new) for entry in ACCEPTED)]

    def check(self, name, record=False):
        result = self.result(name)
        lines = list(result["errors"])
        if record:
            if not lines:
                recordings.save({name: result["snapshot"]})
        elif result["snapshot"]:
            for path, *values in self.unaccepted(name, result["snapshot"]):
                old, new = ("nothing" if value is None else json.dumps(value) for value in values)
                lines.append(f"{path}\n    recorded: {old}\n    {AGENT + ':':9} {new}")
        if lines:
            pytest.fail("\n".join([*lines, f"Events in {result['namespace']}:", *result["messages"]]), pytrace=False)


class Runner(Judge):
    """Starts on all the cases at once, in their order."""

    def __init__(self, node, cases):
        super().__init__()
        status = node.get()["status"]
        if not status["nodeInfo"]["containerRuntimeVersion"].startswith(RUNTIME):
            pytest.skip(f"the recordings are of {RUNTIME}x")
        self.api, self.guest = Api(), Guest(node)
        fast = kube.resource("RuntimeClass", corpus.FAST_RUNTIME, handler="crun")
        kube.kubectl("apply", "--filename=-", stdin=json.dumps(fast))
        self.node = {"memory": kube.kibibytes(status["allocatable"]["memory"]),
                     "tasks": self.guest.call("shell", "systemctl show --value --property=DefaultTasksMax").strip()}
        pem = run(*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=unknown".split(),
                  "-keyout", "-")
        self.guest.call("serve", corpus.HTTP, corpus.HTTPS, corpus.GRPC, pem)

        self.pool = ThreadPoolExecutor(CONCURRENCY)
        list(self.pool.map(lambda need: fixtures.provide(self.guest, need), {n for case in cases for n in case.needs}))
        # No case requests more than 400m, so two always fit.
        self.cpu = threading.Semaphore(2)
        self.futures = {}
        for case in sorted(cases, key=turn):
            self.futures[case.name] = self.pool.submit(self.run, case, list(self.futures.values()))

    def run(self, case, earlier):
        for future in earlier if case.alone else []:
            future.result()
        with self.cpu if '"cpu":' in json.dumps(case.pod) else contextlib.nullcontext():
            return Trial(self, case).run()

    def result(self, name):
        return self.futures[name].result()

    def close(self):
        self.pool.shutdown(cancel_futures=True)
        self.guest.close()


def selected(session):
    """The cases of the tests that pytest is going to run."""
    return [item.callspec.params["case"] for item in session.items
            if hasattr(item, "callspec") and isinstance(item.callspec.params.get("case"), corpus.Case) and
            not item.get_closest_marker("skip")]
