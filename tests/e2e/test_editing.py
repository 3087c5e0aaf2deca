# SPDX-License-Identifier: GPL-2.0-or-later
"""People and their tools edit the directories while pods run."""
import mmap
import shutil
import time

import pytest

import node
from node import IMAGE, Pod

TEXT = f"""\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 1
  containers:
    - name: main
      image: {IMAGE}
      env:
        - name: VERSION
          value: one
"""


def vim(path, *commands):
    node.run("vim.tiny", "-u", "NONE", "-N", "-es", *[f"+{command}" for command in (*commands, "wq")], path)


def wait_status(text, shown=True):
    node.wait_for(f"{text!r} in the status", lambda: (text in node.keelctl("status")) == shown)


def let_time_pass():
    """Until keelet has dropped a file that went after everything so far, and so would have dropped those too."""
    mark = node.add_policy("ConfigMap", "mark")
    node.wait_for("the mark", lambda: node.get("/v1/configmaps")["items"])
    mark.unlink()
    node.wait_for("the mark to go", lambda: not node.get("/v1/configmaps")["items"])


def expect_untouched(pod, pids):
    let_time_pass()
    assert "deletionTimestamp" not in node.get(pod.route)["metadata"]
    assert pod.wait_ready().pids() == pids


def starts(since):
    return [event for event in node.get("/v1/events")["items"] if event["reason"] == "Started" and
            event["lastTimestamp"] >= time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since))]


@pytest.mark.full
def test_only_a_real_edit_replaces_a_pod():
    web = Pod("web").write(TEXT).wait_ready()
    pids, uid = web.pids(), web.uid

    for saving in ("no", "yes"):
        vim(web.file, f"set backup backupcopy={saving}", "1s/$/ # saved/")
        expect_untouched(web, pids)
    assert web.file.read_text().count("# saved") == 2

    web.write("")
    wait_status("web.yaml: the file holds no Pod")
    web.write(TEXT)
    expect_untouched(web, pids)

    # The first half is a valid pod by itself.
    half = TEXT.index("      env")
    with web.file.open("w") as writer:
        writer.write(TEXT[:half])
        writer.flush()
        node.reload()
        wait_status("open for writing")
        expect_untouched(web, pids)
        writer.write(TEXT[half:])
    wait_status("web.yaml:", shown=False)

    web.write(TEXT[:-2])
    wait_status("breaks off within a line")
    expect_untouched(web, pids)

    web.write(TEXT.replace("  name: web", "\tname: web"))
    node.restart()
    wait_status("web.yaml:4: YAML syntax error")
    expect_untouched(web, pids)

    web.write(TEXT)
    for suffix in (".bak", ".dpkg-old"):
        web.file.with_name(f"web.yaml{suffix}").write_text(TEXT.replace("one", "old"))
        wait_status(f"web.yaml{suffix}: ")
    expect_untouched(web, pids)

    began = time.time()
    vim(web.file, "%s/one/two/")
    pids = web.wait_replaced(uid).pids()
    expect_untouched(web, pids)
    assert [(event["involvedObject"]["uid"], event["count"]) for event in starts(began)] == [(web.uid, 1)]


@pytest.mark.full
def test_an_edit_that_cannot_start_leaves_the_pod():
    web = Pod("web").write(TEXT).wait_ready()
    pids, uid = web.pids(), web.uid

    web.write(TEXT + "      resources: {requests: {memory: 100Gi}}\n")
    node.wait_for("the reason", lambda: "lower the request" in node.keelctl("get", "pods"))

    web.write(TEXT + "bad: [")
    for argv in (["delete", "pod", "web"], ["apply", "-f", "-"]):
        assert "web.yaml, which is broken" in node.run("keelctl", *argv, input=TEXT, check=False).stderr

    web.write(TEXT + "  priorityClassName: later\n")
    node.wait_for("the reason", lambda: 'PriorityClass "later" not found' in node.keelctl("get", "pods"))
    expect_untouched(web, pids)
    node.add_policy("PriorityClass", "later", value=1)
    web.wait_replaced(uid)


@pytest.mark.full
def test_directories_that_appear_and_are_swapped(tmp_path):
    current = tmp_path / "later/current"
    node.configure(staticPodPath=str(current / "pods"))

    def release(name, text):
        (tmp_path / name / "pods").mkdir(parents=True)
        (tmp_path / name / "pods/web.yaml").write_text(text)
        (tmp_path / "link").symlink_to(tmp_path / name)
        current.parent.mkdir(exist_ok=True)
        (tmp_path / "link").replace(current)

    release("first", TEXT)
    web = Pod("web").wait_ready()
    pids, uid = web.pids(), web.uid

    release("same", TEXT)
    shutil.rmtree(tmp_path / "first")
    expect_untouched(web, pids)

    (tmp_path / "linked.yaml").write_text(TEXT)
    (tmp_path / "link").symlink_to(tmp_path / "linked.yaml")
    (tmp_path / "link").replace(current / "pods/web.yaml")
    expect_untouched(web, pids)
    (tmp_path / "linked.yaml").write_text(TEXT.replace("one", "two"))
    uid = web.wait_replaced(uid).uid

    release("next", TEXT.replace("one", "three"))
    web.wait_replaced(uid)

    node.configure()
    wait_status("the configuration no longer names its directory")
    node.keelctl("delete", "pod", "web")


@pytest.mark.full
def test_an_edit_that_leaves_the_timestamps_is_noticed():
    web = Pod("web").write(TEXT).wait_ready()
    uid, offset = web.uid, TEXT.index("one")
    with open(web.file, "r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        # Only the first write to a mapped page sets the timestamps.
        content[offset:offset + 3] = b"one"
        changed = web.file.stat().st_ctime
        node.wait_for("the timestamps to be old enough to be trusted", lambda: time.time() > changed + 4)
        let_time_pass()
        content[offset:offset + 3] = b"two"
    web.wait_replaced(uid)
