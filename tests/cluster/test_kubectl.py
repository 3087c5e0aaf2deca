# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands of kubectl that reach a node through the API server."""
import contextlib
import os
import pty
import re
import select
import socket
import subprocess
import termios

import pytest

import kube
from host import PATIENCE, CommandError, running, wait_for
from kube import container, mounts
from nodes import node1

# The first run fails. The second writes whatever it is sent.
SPEAKER = """if [ ! -e /state/ran ]; then touch /state/ran; echo first run; exit 1; fi
mkfifo /tmp/say; echo one; sleep 2; echo two >&2; echo three; while :; do cat /tmp/say; done"""


@pytest.fixture(scope="module")
def pod():
    namespace = kube.Namespace("kubectl")
    pod = namespace.add_pod(
        "target", container(SPEAKER, volumeMounts=mounts("state")),
        container('nc -ll -p 80 -e cat & while read -r line; do echo "got $line"; done', "echo", stdin=True),
        on=node1, hostNetwork=False, volumes=[{"name": "state", "emptyDir": {}}])
    pod.wait("its second run", lambda: "three" in logs(pod))
    yield pod.wait_ready()
    kube.remove_test_objects("--namespace", namespace.name)


def logs(pod, *flags):
    return pod.namespace.kubectl("logs", pod.name, "--container=main", *flags).splitlines()


def say(pod, text):
    pod.namespace.kubectl("exec", pod.name, "--container=main", "--", "sh", "-c", f"echo {text} >/tmp/say")


def command(pod, verb, *argv):
    return ["kubectl", "--namespace", pod.namespace.name, verb, pod.name, *argv]


def read_until(stream, pattern):
    text = ""
    while not (match := re.search(pattern, text)):
        assert select.select([stream], [], [], PATIENCE)[0], f"no {pattern!r} in {text!r}"
        more = os.read(stream.fileno(), 4096)
        assert more, f"no {pattern!r} in {text!r}"
        text += more.decode()
    return match


@pytest.fixture(params=["websocket", pytest.param("spdy", marks=pytest.mark.full)])
def protocol(request, monkeypatch):
    for name in "KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS":
        monkeypatch.setenv(name, str(request.param == "websocket").lower())


def test_logs_take_their_options(pod):
    # The two streams are not ordered against each other.
    assert sorted(logs(pod)) == ["one", "three", "two"]
    stamped = [line.split(" ") for line in logs(pod, "--timestamps")]
    later = [text for _, text in stamped[1:]]

    assert logs(pod, "--previous") == ["first run"]
    assert logs(pod, "--tail=2") == later
    assert logs(pod, "--tail=0") == []
    assert logs(pod, "--limit-bytes=2") == ["on"]
    assert logs(pod, f"--since-time={stamped[1][0]}") == later
    assert logs(pod, "--since=1h") == ["one"] + later
    wait_for("the lines to be a second old", lambda: logs(pod, "--since=1s") == [])
    with pytest.raises(CommandError, match="previous terminated container"):
        pod.namespace.kubectl("logs", pod.name, "--container=echo", "--previous")


def test_logs_are_followed(pod):
    with running(*command(pod, "logs", "--container=main", "--follow"), stdout=subprocess.PIPE) as follower:
        read_until(follower.stdout, "three")
        say(pod, "four")
        read_until(follower.stdout, "four")


def test_exec_passes_streams_and_the_exit_code(pod, protocol):
    result = subprocess.run(
        command(pod, "exec", "--container=main", "--stdin", "--", "sh", "-c", 'cat; printf %s "$0" >&2; exit 7',
                "a b&c=%20+é"), input=bytes(range(256)) * 1000, capture_output=True, timeout=PATIENCE)
    assert result.returncode == 7
    assert result.stdout == bytes(range(256)) * 1000
    assert result.stderr.decode().startswith("a b&c=%20+é")


def test_exec_gives_a_terminal(pod, protocol):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (31, 97))
    script = 'until [ "$(stty size)" = "31 97" ]; do sleep 1; done; tty; read -r word; echo "<$word>"'
    with open(ours, "r+b", 0) as terminal, open(theirs), running(
            *command(pod, "exec", "--container=main", "-it", "--", "sh", "-c", script),
            stdin=theirs, stdout=theirs, stderr=theirs) as process:
        read_until(terminal, "/dev/pts/")
        terminal.write(b"typed\r")
        read_until(terminal, "<typed>")
        assert process.wait(PATIENCE) == 0


def test_attach_reaches_the_main_process(pod, protocol):
    with running(*command(pod, "attach", "--container=echo", "--stdin"), stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"hello\n")
        read_until(process.stdout, "got hello")


def test_files_are_copied_both_ways(pod, tmp_path):
    (tmp_path / "sent").write_bytes(content := os.urandom(1 << 20))
    pod.namespace.kubectl("cp", "--container=main", tmp_path / "sent", f"{pod.name}:/tmp/copy")
    pod.namespace.kubectl("cp", "--container=main", f"{pod.name}:/tmp/copy", tmp_path / "fetched")
    assert (tmp_path / "fetched").read_bytes() == content


def test_a_port_is_forwarded(pod, protocol):
    with running(*command(pod, "port-forward", "--address=127.0.0.1", ":80"), stdout=subprocess.PIPE) as process, \
            contextlib.ExitStack() as stack:
        address = "127.0.0.1", int(read_until(process.stdout, r":(\d+) ->")[1])
        peers = [stack.enter_context(socket.create_connection(address, PATIENCE)) for _ in range(2)]
        for number, peer in enumerate(peers):
            peer.sendall(f"peer {number}\n".encode())
        assert [peer.makefile().readline() for peer in peers] == ["peer 0\n", "peer 1\n"]


def test_debug_adds_a_container_beside_its_target(pod):
    with running(*command(pod, "debug", "--image", kube.IMAGE, "--image-pull-policy=Never", "--target=main",
                          "--profile=general", "--stdin", "--", "sh"),
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"cat /proc/1/cmdline\n")
        read_until(process.stdout, "mkfifo /tmp/say")
