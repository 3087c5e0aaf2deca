# SPDX-License-Identifier: GPL-2.0-or-later
"""Snapshots on disk, and how two differ.

recorded/baseline.json is the kubelet's snapshot of the case "plain". The file of a topic has, for each part of each
case, only the paths at which it differs from the same kind of part there; null marks one that it lacks.
"""
import json
import sys
from pathlib import Path

import corpus
from corpus import CASES
from host import TOP

RECORDED = Path(__file__).with_name("recorded")
RESULTS = TOP / "build/differential"
BASELINE = "plain"


def base_of(part, baseline):
    """Events are written in full, for the reader's sake."""
    kind, bracket, _ = part.partition("[")
    return {} if kind == "events" else baseline.get(f"{kind}[main]" if bracket else kind, {})


def render(value, depth, indent=""):
    """JSON, with one line for each thing at that depth."""
    if depth == 0 or not value:
        return json.dumps(value)
    lines = [f"{indent} {json.dumps(key)}: {render(inner, depth - 1, indent + ' ')}" for key, inner in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def load():
    """The kubelet's snapshots, by case."""
    files = {path.stem: json.loads(path.read_text()) for path in RECORDED.glob("*.json")}
    baseline = files.pop("baseline", {})
    return {name: {part: {path: value for path, value in sorted((base_of(part, baseline) | changes).items())
                          if value is not None} for part, changes in parts.items()}
            for cases in files.values() for name, parts in cases.items()}


def save(new):
    snapshots = load() | new
    baseline = snapshots.get(BASELINE, {})

    def changes(part, values):
        base = base_of(part, baseline)
        return {path: values.get(path) for path in sorted(base | values) if base.get(path) != values.get(path)}

    topics = {}
    for name, case in CASES.items():
        if name in snapshots:
            topics.setdefault(case.topic, {})[name] = {p: changes(p, values) for p, values in snapshots[name].items()}
    (RECORDED / "baseline.json").write_text(render(baseline, 2) + "\n")
    for topic, cases in topics.items():
        (RECORDED / f"{topic}.json").write_text(render(cases, 3) + "\n")


def save_result(agent, name, result):
    (RESULTS / agent).mkdir(parents=True, exist_ok=True)
    (RESULTS / agent / f"{name}.json").write_text(json.dumps(result, indent=1) + "\n")


def load_result(agent, name):
    path = RESULTS / agent / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else None


def meaning(path, value):
    """Two annotations hold JSON, in which the order of keys is nobody's concern."""
    return json.loads(value) if value and path.endswith((".container.ports", ".preStopHandler")) else value


def differences(recorded, seen):
    """A list of (path, the kubelet's value, the other). A part that one side lacks is a single difference."""
    found = []
    for part in recorded | seen:
        old, new = recorded.get(part, {}), seen.get(part, {})
        if (old and new) or part in ("events", "node"):
            found += [(f"{part}.{path}", old.get(path), new.get(path))
                      for path in sorted(old | new) if meaning(path, old.get(path)) != meaning(path, new.get(path))]
        else:
            found.append((part, "<present>" if old else None, "<present>" if new else None))
    return found


def show(name):
    case = corpus.load().get(name) or sys.exit(f"no such case: {name}")
    print(render({"pod": case.pod} | load().get(name, {}), 2))


if __name__ == "__main__":
    show(sys.argv[1])
