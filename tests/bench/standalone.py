# SPDX-License-Identifier: GPL-2.0-or-later
"""The agent's memory with ten static pods and no cluster. Runs in the guest, beside tests/e2e/node.py."""
import time

import gauge
import node

PODS = 10
SETTLING_SECONDS = 30
CONTAINERS = {
    "idle": node.container(),
    "with HTTP probes": node.container(script="echo ok >/tmp/index.html; exec httpd -f -h /tmp",
                                       readinessProbe={"httpGet": {"port": 80}}),
}


def main():
    node.restart()
    for kind, container in CONTAINERS.items():
        pods = [node.add_pod(f"pod{number}", container, terminationGracePeriodSeconds=1) for number in range(PODS)]
        for pod in pods:
            pod.wait_ready()
        time.sleep(SETTLING_SECONDS)
        memory = gauge.memory("keelet")
        print(f"standalone  {kind:17} resident {memory['resident']:.2f} MiB  anonymous {memory['anonymous']:.2f} MiB")
        for pod in pods:
            pod.remove()


main()
