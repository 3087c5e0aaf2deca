# SPDX-License-Identifier: GPL-2.0-or-later
"""Pulls, from registries on the node's loopback."""
import json

from corpus import PRIVATE_REGISTRY, REGISTRY, Topic, container, event, waiting
from fixtures import CACHED, LOGIN
from kube import resource

case = Topic(__name__)

PUBLIC, PRIVATE = f"{REGISTRY}/@NS@/app:1", f"{PRIVATE_REGISTRY}/@NS@/app:1"
BACKING_OFF = waiting("ImagePullBackOff") & event("BackOff")


def push(image):
    return lambda trial: trial.guest.call("push_image", trial.fill(image), LOGIN)


def secret(name, login, legacy=False):
    entries = {PRIVATE_REGISTRY: dict(zip(("username", "password"), login.split(":")))}
    kind, content = ("dockercfg", entries) if legacy else ("dockerconfigjson", {"auths": entries})
    return resource("Secret", name, type=f"kubernetes.io/{kind}", stringData={f".{kind}": json.dumps(content)})


def private(name, *secrets, **fields):
    case(name, container(image=PRIVATE), before=[push(PRIVATE)], needs=["private-registry"], objects=secrets,
         imagePullSecrets=[{"name": s["metadata"]["name"]} for s in secrets], **fields)


def public(name, image=PUBLIC, **fields):
    case(name, container(image=image), needs=["registry"], **fields)


public("pull", before=[push(PUBLIC)])
public("pull_without_tag", PUBLIC[:-2], before=[push(f"{PUBLIC[:-2]}:latest")])
case("pull_always_needs_the_registry", container(image=CACHED, imagePullPolicy="Always"), needs=["images", "registry"],
     until=BACKING_OFF)
public("pull_backs_off", until=BACKING_OFF)
public("pull_succeeds_later", steps=[BACKING_OFF, push(PUBLIC)])
case("pull_never", container(image="localhost/none:1", imagePullPolicy="Never"), until=waiting("ErrImageNeverPull"))
case("invalid_image_name", container(image="localhost/Not::Valid"), until=waiting("InvalidImageName"))
private("pull_secret", secret("good", LOGIN))
private("pull_secret_of_old_kind", secret("good", LOGIN, legacy=True))
private("pull_secrets_are_tried_in_turn", secret("bad", "puller:wrong"), secret("good", LOGIN))
private("pull_without_secret", until=BACKING_OFF)
case("pull_secret_missing", imagePullSecrets=[{"name": "none"}])
