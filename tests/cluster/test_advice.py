# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl advise, with the real kubectl and API server."""
import pytest

import kube
from host import run, wait_for
from nodes import node2


@pytest.mark.full
@pytest.mark.keelet
def test_the_patch_ends_a_deployment_s_oom_kills(ns):
    main = kube.container("sleep 2; exec hog hold 66", resources={"limits": {"memory": "60Mi"}})
    ns.create(kube.workload("Deployment", "web", kube.pod_spec(main, nodeName=node2.name)))
    killed = wait_for("the pod", lambda: ns.pods("web"))[0]
    killed.wait_event("OOMKilled", "Raise its memory limit to at least 80Mi")

    commands = wait_for("advice", lambda: node2.run(f"keelctl advise -n {ns.name} --min-watched 0s --patch"))
    assert commands.startswith(f"kubectl patch deployment/web -n {ns.name} -p ")
    run("sh", "-ec", commands)

    patched = wait_for("a new pod", lambda: [pod for pod in ns.pods("web") if pod.name != killed.name])[0]
    patched.wait("its memory", lambda: "holding" in node2.log(patched))
    assert patched.container["resources"] == {"limits": {"memory": "80Mi"}, "requests": {"memory": "80Mi"}}
    assert node2.run(f"keelctl advise -n {ns.name} --min-watched 0s --patch") == ""
