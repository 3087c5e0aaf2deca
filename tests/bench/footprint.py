# SPDX-License-Identifier: GPL-2.0-or-later
"""What the kubelet and keelet cost and how fast they are, one after the other. tools/bench starts it."""
import contextlib
import json
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import kube
import kubelet_api
from host import TOP, running
from nodes import TASKS
from rig import boot, node

PODS, WAVE = 110, 30
TRIALS = 7
SETTLING_SECONDS, WINDOW_SECONDS = 20, 30
# Both agents have chores that come round every 5 min. Probes and scrapes dwarf those.
IDLE_WINDOWS, PROBED_WINDOWS = 10, 3
SCRAPE_SECONDS = 15
SCRAPED = ["/metrics", "/metrics/cadvisor", "/metrics/resource"]
SMALL_NODE = "small node"

FIGURES = {
    "resident": "Agent, resident memory, MiB", "anonymous": "Agent, anonymous memory, MiB", "maps": "BPF maps, MiB",
    "runtime anonymous": "Runtime, anonymous memory, MiB", "both anonymous": "Agent and runtime, anonymous memory, MiB",
    "node anonymous": "Whole node, anonymous memory, MiB",
    "agent": "Agent CPU, % of a core", "runtime": "Runtime CPU, % of a core",
    "both": "Agent and runtime CPU, % of a core", "node": "Whole node's CPU, % of a core",
    "requests": "API requests an hour",
    "start": "One pod, created to Running, s", "exit": "Exit to its status in the API, s",
    "storm": f"{PODS} pods, {WAVE} at a time, s",
    "storm agent": "Its CPU seconds in the agent", "storm runtime": "In the runtime", "storm systemd": "In systemd",
    "floor": "The bare CRI calls of a start, s",
}


class Sightings:
    """When a watch first saw each pod in each state."""

    def __init__(self, stream):
        self.times, self.ids, self.changed = {}, {}, threading.Condition()
        threading.Thread(target=self.follow, args=[stream], daemon=True).start()

    def follow(self, stream):
        for line in stream:
            now, event = time.monotonic(), json.loads(line)
            if event["type"] == "ERROR":
                print("The watch failed:", event["object"]["message"], file=sys.stderr)
                os.kill(os.getpid(), signal.SIGTERM)
            name, status = event["object"]["metadata"]["name"], event["object"]["status"]
            with self.changed:
                for container in status.get("containerStatuses", []):
                    self.ids[name] = container.get("containerID", "").removeprefix("containerd://")
                    self.times.setdefault((name, *container["state"]), now)
                self.times.setdefault((name, event["type"]), now)
                self.changed.notify()

    def when(self, name, state):
        with self.changed:
            self.changed.wait_for(lambda: (name, state) in self.times or state == "running" and
                                  (name, "terminated") in self.times, 1200)
            assert (name, state) in self.times, f"{name} never got {state}"
            return self.times[name, state]


def create(namespace, names, probed):
    main = kube.container("echo ok >/tmp/index.html; exec httpd -f -h /tmp", readinessProbe={"httpGet": {"port": 80}}) \
        if probed else kube.container()
    namespace.create(*[kube.resource("Pod", name, spec={
        "nodeName": node.name, "restartPolicy": "Never", "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 1, "containers": [main]}) for name in names])


def latencies(namespace, sightings, probed):
    starts, exits = [], []
    # One shell for all kills, since a new one would take a good part of the time.
    with running(TOP / "tools/guest", "run", "sh", stdin=subprocess.PIPE, text=True, bufsize=1,
                 env=os.environ | node.environment) as shell:
        for name in [f"single{number}" for number in range(TRIALS + 1)]:
            # The agent may still be removing the last one.
            time.sleep(random.uniform(2, 3))
            create(namespace, [name], probed)
            starts.append(sightings.when(name, "running") - sightings.when(name, "ADDED"))
            # The kubelet looks once a second, and must be met at any point of that.
            time.sleep(random.uniform(1, 2))
            began = time.monotonic()
            shell.stdin.write(f"read pid <{TASKS}/{sightings.ids[name]}/init.pid; kill -KILL $pid\n")
            exits.append(sightings.when(name, "terminated") - began)
            kube.Pod(namespace, name).delete()
            sightings.when(name, "DELETED")
    # The first finds all caches cold.
    return {"start": starts[1:], "exit": exits[1:]}


def storm(agent, namespace, sightings, probed):
    names, before = [f"idle{number}" for number in range(PODS)], gauge("cpu_by_part", agent)
    began = time.monotonic()
    for first in range(0, PODS, WAVE):
        create(namespace, names[first:first + WAVE], probed)
        for name in names[first:first + WAVE]:
            sightings.when(name, "running")
    return {"storm": [time.monotonic() - began]} | \
        {f"storm {part}": [seconds - before[part]] for part, seconds in gauge("cpu_by_part", agent).items()}


def gauge(*argv):
    return json.loads(node.run(f"python3 gauge.py {' '.join(map(str, argv))}", timeout=600))


def requests_by_nodes():
    pattern = r'^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="system-node.* (\d+)$'
    return sum(map(int, re.findall(pattern, kube.kubectl("get", "--raw", "/metrics"), re.MULTILINE)))


@contextlib.contextmanager
def scraping():
    """Over one connection, as Prometheus does."""
    def scrape():
        for route in SCRAPED:
            client.get(route)

    def keep_scraping():
        while not done.wait(SCRAPE_SECONDS - time.monotonic() % SCRAPE_SECONDS):
            scrape()

    client, done = kubelet_api.admin(node), threading.Event()
    # A later failure shows only when the run is over.
    scrape()
    with ThreadPoolExecutor() as pool:
        scraper = pool.submit(keep_scraping)
        try:
            yield
        finally:
            done.set()
        # An agent that was not scraped would look cheap.
        scraper.result()


def idle(agent, count):
    time.sleep(SETTLING_SECONDS)
    before, began = requests_by_nodes(), time.monotonic()
    windows = [gauge("idle", agent, WINDOW_SECONDS) for _ in range(count)]
    for window in windows:
        window["both"] = window["agent"] + window["runtime"]
        window["both anonymous"] = window["anonymous"] + window["runtime anonymous"]
    rate = (requests_by_nodes() - before) * 3600 / (time.monotonic() - began)
    return {figure: [window[figure] for window in windows] for figure in windows[0]} | {"requests": [rate]}


@contextlib.contextmanager
def fresh_node(agent, build, small_node):
    boot(agent, build)
    if small_node:
        node.run("keelctl small-node enable", timeout=600)
    namespace = kube.Namespace("bench")
    route = f"/api/v1/namespaces/{namespace.name}/pods?watch=true&resourceVersion=0&timeoutSeconds=7200"
    with running("kubectl", "get", "--raw", route, stdout=subprocess.PIPE) as watch:
        yield namespace, Sightings(watch.stdout)


def measure(setup, build, kind):
    agent, probed = "keelet" if setup == SMALL_NODE else setup, kind == "probed"
    with fresh_node(agent, build, setup == SMALL_NODE) as (namespace, sightings), \
            scraping() if probed else contextlib.nullcontext():
        figures = {} if kind == "footprint" else latencies(namespace, sightings, probed)
        if kind == "latency":
            # The kubelet would remove these pods, which are not its own.
            return figures | ({"floor": gauge("floor", TRIALS + 1)[1:]} if agent == "keelet" else {})
        figures |= storm(agent, namespace, sightings, probed) | idle(agent, PROBED_WINDOWS if probed else IDLE_WINDOWS)
    assert [pod["status"]["phase"] for pod in namespace.get("pods")["items"]] == ["Running"] * PODS
    return figures


def centre(figure, values):
    """A median of CPU use would leave out the chores."""
    return statistics.fmean(values) if figure in ("agent", "runtime", "both", "node") else statistics.median(values)


def spread(figure, values):
    def text(value):
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
    return text(centre(figure, values)) + (f" ({text(min(values))} to {text(max(values))})" if values[1:] else "")


def ratio(figure, ours, theirs):
    value = theirs and ours and centre(figure, theirs) and centre(figure, ours) / centre(figure, theirs)
    return "" if not value else f"{value:.2f}" if value > 0.2 else f"1/{1 / value:.3g}"


def report(results):
    setups = [setup for setup in results if setup != "kubelet"]
    print("| Figure | Kubelet |" + "".join(f" {setup} | Ratio |" for setup in setups))
    print("|---" * (2 + 2 * len(setups)) + "|")
    for figure, title in FIGURES.items():
        theirs = results.get("kubelet", {}).get(figure)
        cells = [spread(figure, theirs) if theirs else ""]
        for ours in (results[setup].get(figure) for setup in setups):
            cells += [spread(figure, ours) if ours else "", ratio(figure, ours, theirs)]
        if any(cells):
            print(f"| {title} | {' | '.join(cells)} |")


def main(build, kind, *setups):
    results, setups = {}, setups or ("keelet", "kubelet", *([SMALL_NODE] if kind == "probed" else []))
    # The speed of a shared host drifts by more than these short times differ, so the turns are A, B, B, A.
    for setup in setups + setups[::-1] if kind == "latency" else setups:
        figures = measure(setup, build, kind)
        print(setup, {figure: spread(figure, values) for figure, values in figures.items()}, file=sys.stderr)
        for figure, values in figures.items():
            results.setdefault(setup, {}).setdefault(figure, []).extend(values)
    report(results)


if __name__ == "__main__":
    main(*sys.argv[1:])
