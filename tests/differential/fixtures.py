# SPDX-License-Identifier: GPL-2.0-or-later
"""What cases may need of the node. Each is set up before the first case starts, and may be there already."""
from corpus import PRIVATE_REGISTRY, REGISTRY
from test_environment import HTPASSWD, PASSWORD

LOGIN = f"puller:{PASSWORD}"
EXPORT = "/srv/nfs"

# On the node, but not in the registry.
CACHED = f"{REGISTRY}/cached:1"

ACCOUNTS = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:1500:1600::/home/app:/bin/sh\n",
    "etc/group": "root:x:0:\napp:x:1600:\nextra:x:1700:app\n",
}
IMAGES = {
    CACHED: {"config": {}, "files": {}},
    "localhost/numeric-user:1": {"config": {"User": "1234:5678"}, "files": {}},
    "localhost/named-user:1": {"config": {"User": "app"}, "files": ACCOUNTS},
    "localhost/entrypoint:1": {"files": {}, "config": {
        "Entrypoint": ["hog", "idle"], "Cmd": ["0", "from-image"], "WorkingDir": "/tmp",
        "Env": ["PATH=/bin", "KEPT=image", "REPLACED=image"]}},
    "localhost/stop-signal:1": {"config": {"StopSignal": "SIGUSR1"}, "files": {}},
    "localhost/volume:1": {"config": {"Volumes": {"/declared": {}}}, "files": {}},
    "localhost/second:1": {"config": {"Env": ["PATH=/bin", "VERSION=2"]}, "files": {}},
}


def listening(address):
    return f"until ss -Hltn src {address} | grep -q .; do sleep 0.5; done"


SCRIPTS = {
    "registry": f"systemctl start docker-registry; {listening(REGISTRY)}",
    "private-registry": f"""
        printf %s '{HTPASSWD}' >/etc/docker/registry/htpasswd
        systemctl -q is-active private-registry || systemd-run --collect --unit=private-registry \\
            -E REGISTRY_HTTP_ADDR={PRIVATE_REGISTRY} -E REGISTRY_AUTH=htpasswd -E REGISTRY_AUTH_HTPASSWD_REALM=tests \\
            -E REGISTRY_AUTH_HTPASSWD_PATH=/etc/docker/registry/htpasswd \\
            -E REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY=/var/lib/private-registry \\
            docker-registry serve /etc/docker/registry/config.yml
        {listening(PRIVATE_REGISTRY)}""",
    "nfs": f"""
        mkdir -p {EXPORT}
        echo '{EXPORT} 127.0.0.1(rw,no_root_squash,no_subtree_check,fsid=1)' >/etc/exports
        systemctl start nfs-server""",
    "apparmor": "echo 'profile differential flags=(attach_disconnected) { file, signal, deny /tmp/** w, }' | "
                "apparmor_parser --replace",
    "seccomp": """
        mkdir -p /var/lib/kubelet/seccomp/profiles
        echo '{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir"], "action": "SCMP_ACT_ERRNO"}]}' \\
            >/var/lib/kubelet/seccomp/profiles/no-mkdir.json""",
}


def provide(guest, need):
    if need == "images":
        guest.call("import_images", IMAGES)
    else:
        guest.call("shell", SCRIPTS[need])
