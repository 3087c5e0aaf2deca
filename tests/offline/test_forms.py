# SPDX-License-Identifier: GPL-2.0-or-later
"""However a manifest, a policy or a configuration is spelt, it means what the clean file means."""
import json
from pathlib import Path

import pytest

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  priorityClassName: high
  containers:
    - name: app
      image: nginx:1.27
      resources:
        limits:
          cpu: 500m
          memory: 128Mi
"""
POLICY = """\
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: high
value: 1000
globalDefault: false
"""
CONFIG = """\
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
podPidsLimit: 1000
cpuCFSQuota: false
"""
AS_DATA = {
    POD: {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {
        "priorityClassName": "high", "containers": [
            {"name": "app", "image": "nginx:1.27", "resources": {"limits": {"cpu": "500m", "memory": "128Mi"}}}]}},
    POLICY: {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"},
             "value": 1000, "globalDefault": False},
    CONFIG: {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "podPidsLimit": 1000,
             "cpuCFSQuota": False},
}


def indented(text, prefix):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def replaced(text, **replacements):
    for old, new in replacements.items():
        text = text.replace(old.removeprefix("_"), new)
    return text


FORMS = {
    "UTF-8 BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16LE with CRLF": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no last line break": str.rstrip,
    "comments and trailing blanks": lambda text: "# gr\u00fc\u00dfe\n\n" + text.replace("\n", " \t# why\n  \n"),
    "all indented": lambda text: indented(text, "    "),
    "empty documents": lambda text: f"---\n# nothing\n---\n{text}---\n\n---\nnull\n",
    "directive and end marker": lambda text: f"%YAML 1.1\n---\n{text}...\n",
    "a List": lambda text: "apiVersion: v1\nkind: List\nitems:\n-\n" + indented(text, "  "),
    "anchors and merge keys": lambda text: "<<:\n- &all\n" + indented(text, "  ") + "- *all\n",
    "YAML 1.1 scalars": lambda text: replaced(text, false="Off", _1000="1_000", _500m=".5", _128Mi="0x8000000"),
    "octal and exponents": lambda text: replaced(text, false="n", _1000="01750", _500m="5e-1", _128Mi="131072Ki"),
    "quotes and tags": lambda text: replaced(text, high="'high'", kind='"kind"', web="!!str web",
                                             nginx=">-\n        nginx"),
    "flow style": lambda text: json.dumps(AS_DATA[text]).replace('"', ""),
    "JSON": lambda text: json.dumps(AS_DATA[text], separators=(",", ":")),
    "JSON with tabs and a BOM": lambda text: json.dumps(AS_DATA[text], indent="\t").encode("utf-8-sig"),
    "JSON in UTF-16": lambda text: json.dumps(AS_DATA[text], indent=2).encode("utf-16"),
    "JSON with escaped slashes": lambda text: json.dumps(AS_DATA[text]).replace("/", "\\/"),
}


def explain(keelctl, pod=POD, policy=POLICY, config=CONFIG):
    Path("policy").mkdir(exist_ok=True)
    for name, content in [("pod", pod), ("policy/classes", policy), ("config", config)]:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return keelctl("explain", "-o", "json", "--config=config", "--policy=policy", "pod")


def meaning(output):
    """Without the wording, which keeps the units that were written."""
    explanation = json.loads(output)
    return [explanation[key] for key in ("name", "qosClass", "priority", "cgroup", "warnings")]


EXPECTED = ["web", "Guaranteed", 1000,
            {"cpu.weight": "20", "cpu.max": "max 100000", "memory.max": "134217728", "memory.low": "134217728",
             "pids.max": "1000"}, []]


@pytest.mark.parametrize("form", FORMS)
def test_form(keelctl, form):
    assert meaning(explain(keelctl, *map(FORMS[form], (POD, POLICY, CONFIG)))) == EXPECTED


@pytest.mark.parametrize("text", [
    f"{POD}---\n{POLICY}",
    json.dumps(AS_DATA[POLICY], indent=2) + "\n" + json.dumps(AS_DATA[POD], indent=2),
    json.dumps({"apiVersion": "v1", "kind": "PodList", "metadata": {"resourceVersion": "7"},
                "items": [{key: AS_DATA[POD][key] for key in ("metadata", "spec")}]}) + f"\n---\n{POLICY}",
], ids=["several documents", "one JSON value after another", "a PodList"])
def test_several_objects(keelctl, text):
    assert meaning(explain(keelctl, text, policy="")) == EXPECTED


def test_a_byte_order_mark_within_a_file_is_named(keelctl):
    Path("joined").write_text(f"\ufeff{POLICY}---\n\ufeff{POD}", encoding="utf-8")

    assert "joined:8: this line starts with a byte-order mark" in keelctl("check", "joined", status=1)


def test_the_output_of_helm(keelctl):
    """As "helm template" 4.2 wrote it. The output of kubectl is tested against a real API server."""
    output = explain(keelctl, Path(__file__).with_name("helm-output.yaml").read_text(), policy="")
    explanation, _, warnings = output.partition("\n}\n")

    assert meaning(explanation + "}") == EXPECTED
    assert warnings == ""


def test_a_relative_path_is_an_error_only_in_a_drop_in(keelctl):
    for name in "config.yaml", "10-pods.conf":
        Path(name).write_text(CONFIG + "staticPodPath: manifests\n")
    keelctl("check", "config.yaml")
    assert "10-pods.conf:5: staticPodPath" in keelctl("check", "10-pods.conf", status=1)
