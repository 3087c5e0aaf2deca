# SPDX-License-Identifier: GPL-2.0-or-later
"""Turns what was seen of a pod into a snapshot: {part: {path: value}}.

docs/internals/differential.md says what is normalised."""
import base64
import hashlib
import json
import re

STATUS_LISTS = "initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"
HASH = "annotations.io.kubernetes.container.hash"

PATTERNS = [
    (r"(?!1970)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", "<time>"),
    (r"\.\.\d{4}(_\d\d){5}\.\d+", "..<time>"),
    (r"\b[0-9a-f]{64}\b", "<id>"),
    (r"(/containers/[\w-]+/)[0-9a-f]{8}\b", r"\1<random>"),
    (r"kube-api-access-\w{5}", "kube-api-access-<random>"),
    (r"/netns/cni-[0-9a-f-]+", "/netns/<random>"),
    (r"/proc/\d+/ns/", "/proc/<pid>/ns/"),
    (r"^(devtmpfs .* size=)\d+k", r"\1<half of the memory>"),
    (r"\bused: \d+", "used: <by other pods>"),
    (r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", "<certificate>"),
    (r"eyJ[\w-]+\.([\w-]+)\.[\w-]+", lambda match: describe_token(match[1])),
]

# The kubelet gives its own watch one second to start, and tries again later.
SLOW_WATCH = re.compile(r"failed to sync (configmap|secret) cache")


def describe_token(payload):
    claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
    bounds = " ".join(sorted(claims["kubernetes.io"]))
    subject = claims["sub"].replace(claims["kubernetes.io"]["namespace"], "<ns>")
    return f"<token of {subject} for {' '.join(claims['aud'])}, bound to {bounds}>"


def fingerprint(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def flatten(value, path=""):
    """Lists stay whole."""
    if not isinstance(value, dict):
        return {} if value is None else {path: value}
    return {p: v for key, inner in value.items() for p, v in flatten(inner, f"{path}.{key}" if path else key).items()}


def keyed(items, key):
    return {item[key]: {name: value for name, value in item.items() if name != key} or True for item in items}


def status_parts(status):
    parts = {"status": status}
    status["conditions"] = keyed(status.get("conditions", []), "type")
    for condition in status["conditions"].values():
        if condition.get("reason") == "Error":
            condition.pop("message", None)
    for kind in STATUS_LISTS:
        for container in status.get(kind, []):
            parts[f"status[{container['name']}]"] = container
            for state in "state", "lastState":
                container.get(state, {}).get("waiting", {}).pop("message", None)
            container["volumeMounts"] = keyed(container.get("volumeMounts", []), "mountPath")
        status[kind] = [container.pop("name") for container in status.get(kind, [])] or None
    return parts


def event_part(events):
    return {f"{e['type']} {e['reason']} {e['involvedObject'].get('fieldPath', '')}".strip(): True
            for e in events if not SLOW_WATCH.search(e.get("message", ""))}


def spec_part(spec):
    process, linux = spec["process"], spec["linux"]
    process["env"] = dict(entry.partition("=")[::2] for entry in process.get("env", []))
    process["capabilities"] = {kind: " ".join(sorted(name.removeprefix("CAP_") for name in names))
                               for kind, names in process.get("capabilities", {}).items()}
    process["user"].get("additionalGids", []).sort()
    spec["mounts"] = {m["destination"]: f"{m.get('type')} {m.get('source')} {','.join(m.get('options', []))}"
                      for m in spec["mounts"]}
    linux["namespaces"] = {n["type"]: n.get("path", "new") for n in linux["namespaces"]}
    for paths in "maskedPaths", "readonlyPaths":
        linux.get(paths, []).sort()
    limits = linux.get("resources", {})
    limits["hugepageLimits"] = {h["pageSize"]: h["limit"] for h in limits.get("hugepageLimits", [])
                                if h["pageSize"] == "2MB"}
    if any(device["path"] == "/dev/vda" for device in linux.get("devices", [])):
        linux["devices"] = "<all of the node's>"
    if len(rules := linux.get("seccomp", {}).get("syscalls", [])) > 5:
        linux["seccomp"]["syscalls"] = f"<{len(rules)} rules, {fingerprint(json.dumps(rules))}>"
    return spec


def cri_part(container):
    """What the runtime was told and does not pass on."""
    config = container["config"]
    security = config.get("linux", {}).get("security_context", {})
    return {key: config.get(key) for key in ("metadata", "labels", "annotations", "log_directory", "log_path",
                                             "port_mappings", "stdin", "stdin_once")} | {
        "runtime": container["runtime"], "selinux_options": security.get("selinux_options"),
        "privileged": security.get("privileged")}


def runtime_parts(facts):
    parts = {"cgroup": facts["cgroup"]}
    for name, container in sorted(facts["containers"].items()):
        if not name:
            parts |= {"sandbox-cri": cri_part(container), "sandbox-spec": spec_part(container["spec"])}
            continue
        parts |= {f"cri[{name}]": cri_part(container), f"spec[{name}]": spec_part(container["spec"]),
                  f"cgroup[{name}]": container.get("cgroup"), f"view[{name}]": container.get("view"),
                  f"log[{name}]": {"text": container.get("log")}}
    return parts


def take(case, pod, events, facts, observed, node):
    """`node` has its allocatable memory in KiB, and systemd's default limit on tasks."""
    pod = json.loads(json.dumps(pod))
    uid, status = pod["metadata"]["uid"], pod["status"]
    names = facts["images"] | {uid: "<uid>", uid.replace("-", "_"): "<uid>", pod["metadata"]["namespace"]: "<ns>",
                               f"size={node['memory']}k": "size=<allocatable>"}
    if "" in facts["containers"]:
        names = {facts["containers"][""]["id"]: "<sandbox>"} | names
    patterns = PATTERNS + [(r"\b10\.24[45]\.\d+\.\d+\b", "<pod IPv4>"), (r"\bfd00:245::[0-9a-f]+", "<pod IPv6>")]

    def clean(value):
        if isinstance(value, list):
            return [clean(item) for item in value]
        if isinstance(value, dict):
            return {key: clean(item) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        for old, new in names.items():
            value = value.replace(old, new)
        for pattern, new in patterns:
            value = re.sub(pattern, new, value)
        return value if len(value) < 700 else f"{value[:40]}<{len(value)} in all, {fingerprint(value)}>{value[-40:]}"

    parts = status_parts(status) | {"events": event_part(events)}
    # What is left of a deleted pod is a matter of when its agent collects garbage.
    if not pod["gone"]:
        parts |= runtime_parts(facts)
    # A sandbox that fails to start exists for a moment at each try.
    if status["phase"] == "Pending" and "Warning FailedCreatePodSandBox" in parts["events"]:
        parts |= {"sandbox-cri": None, "sandbox-spec": None}
    parts["node"] = {"trace": facts["trace"] or None, "requests": facts["requests"], "observed": observed}

    snapshot = {part: {clean(path): clean(value) for path, value in flatten(content).items()}
                for part, content in parts.items() if content}
    for values in snapshot.values():
        if values.get("pids.max") == node["tasks"]:
            values["pids.max"] = "<systemd's default>"
        for path in values:
            if case.looping and re.search(r"(restartCount|attempt|log_path)$", path):
                values[path] = "<varies>"
        if "@NS@" in case.pod["spec"]["containers"][0]["image"] and HASH in values:
            values[HASH] = "<varies>"
        if case.looping:
            values.pop("metadata.attempt", None)
    return {part: dict(sorted(values.items())) for part, values in snapshot.items() if values}
