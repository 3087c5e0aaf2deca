# SPDX-License-Identifier: GPL-2.0-or-later
"""Each mistake gets its file, line, field and fix."""
import resource
import subprocess
from pathlib import Path

import pytest

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - name: app
      image: nginx
      env:
        - name: PORT
          value: "80"
      resources:
        requests:
          cpu: 250m
        limits:
          cpu: 500m
          memory: 128Mi
"""
APP = "spec.containers[0]"

MISTAKES = {
    "a tab": ("  name: web", "\tname: web", "4: YAML syntax error", "indented with a tab"),
    "a misspelt field": ("resources", "resouces", f"12: {APP}.resouces", 'did you mean "resources"'),
    "the wrong case": ("env", "Env", f"9: {APP}.Env", 'did you mean "env"'),
    "a field too far in": ("      env", "      restartPolicy: Always\n      volumes: []\n      env",
                           f"10: {APP}.volumes", "spec"),
    "a field too far out": ("  containers", "  imagePullPolicy: Never\n  containers", "6: spec.imagePullPolicy",
                            "containers[]"),
    "100mb": ("128Mi", "100mb", f"17: {APP}.resources.limits.memory", "write 100Mi"),
    "1GB": ("128Mi", "1GB", f"17: {APP}.resources.limits.memory", "write 1Gi"),
    "0,5": ("500m", "0,5", f"16: {APP}.resources.limits.cpu", "write 0.5"),
    "a request above its limit": ("250m", "2", f"14: {APP}.resources.requests.cpu", "2 is above the limit 500m"),
    "a number for text": ('"80"', "80", f"11: {APP}.env[0].value", "quotes"),
    "a boolean for text": ('"80"', "no", f"11: {APP}.env[0].value", "quotes"),
    "a Deployment": ("v1\nkind: Pod", "apps/v1\nkind: Deployment", "5: spec.template.spec", "required"),
    "a removed version": ("v1\nkind: Pod", "extensions/v1beta1\nkind: Pod", "1: apiVersion",
                          'gone since Kubernetes 1.22; write "apiVersion: v1"'),
    "a repeated key": ("      env", "      image: other\n      env", "9", '"image" appears twice'),
    "an unrendered template": ("nginx", "{{ .Values.image }}", "8", "template"),
}


def check(keelctl, text, status=1):
    Path("web.yaml").write_text(text)
    return keelctl("check", "web.yaml", status=status).splitlines()


def has(lines, place, fix, severity="error"):
    return any(line.startswith(f"{severity}: web.yaml:{place}: ") and fix in line.split(place, 1)[1] for line in lines)


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(keelctl, name):
    old, new, place, fix = MISTAKES[name]
    lines = check(keelctl, POD.replace(old, new))
    assert has(lines, place, fix), lines


def test_all_errors_of_a_file_come_at_once(keelctl):
    names = ["1GB", "a request above its limit", "a number for text", "a removed version"]
    text = POD
    for name in names:
        text = text.replace(*MISTAKES[name][:2])
    lines = check(keelctl, text + "---\nkind: PriorityClass\napiVersion: scheduling.k8s.io/v1\nmetadata: {name: a}\n"
                                  "vaule: 1\n---\nspec:\n\tx: 1\n")

    assert [name for name in names if not has(lines, *MISTAKES[name][2:])] == [], lines
    assert has(lines, "22: vaule", 'did you mean "value"') and has(lines, "25", "tab"), lines
    assert len(lines) == len(names) + 2, lines


def test_millibytes_get_a_warning(keelctl):
    lines = check(keelctl, POD.replace("128Mi", "100m"), status=0)
    assert has(lines, f"17: {APP}.resources.limits.memory", "Mi", "warning"), lines


def test_a_secret_is_guarded(keelctl):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: hunter2}\n"
    Path("web.yaml").touch(0o600)
    assert check(keelctl, secret, status=0) == ["ok: web.yaml"]
    assert "hunter2" not in str(check(keelctl, secret.replace("stringData", "data")))
    Path("web.yaml").chmod(0o644)
    assert "chmod 600" in str(check(keelctl, secret, status=0))


def alias_bomb(path):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    path.write_text("\n".join(["a0: &a0 boom", *levels]))


def gibibyte(path):
    with path.open("w") as file:
        file.write(POD)
        file.truncate(1 << 30)


EXCESSES = {
    "an alias bomb": (alias_bomb, "aliases expand to"),
    "nested lists": (lambda path: path.write_text("[" * 100000 + "]" * 100000), "100 levels"),
    "nested JSON objects": (lambda path: path.write_text('{"a":' * 100000 + "1" + "}" * 100000), "100 levels"),
    "nested blocks": (lambda path: path.write_text("- " * 100000 + "a"), "100 levels"),
    "1 GiB": (gibibyte, "larger than 10 MiB"),
    "too many pods": (lambda path: path.write_text("---\n".join(POD.replace("web", f"w{n}") for n in range(5000))),
                      "more than 4096 pods"),
}


def cap():
    """Processor time, which a busy machine does not stretch."""
    resource.setrlimit(resource.RLIMIT_DATA, (256 << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (10,) * 2)


@pytest.mark.parametrize("name", EXCESSES)
def test_excess_is_refused_under_a_cap(request, tmp_path, name):
    write, words = EXCESSES[name]
    write(tmp_path / "file")
    program = Path(request.config.getoption("plain_build")) / "keelctl"
    result = subprocess.run([program, "check", "--policy", tmp_path / "file", tmp_path / "file"], preexec_fn=cap,
                            text=True, capture_output=True)

    assert (result.returncode, result.stderr) == (1, "")
    assert words in result.stdout
