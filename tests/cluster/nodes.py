# SPDX-License-Identifier: GPL-2.0-or-later
"""The two guests. Containers are read from their node, which works while the agent or the API server is away."""
import contextlib
import functools
import json
import shlex
import shutil
import subprocess

import kube
from host import AGENT, CLUSTER, PATIENCE, TOP, cluster, free_port, run, succeeds, wait_for

CONFIG = "/etc/keelet/cluster.yaml"
KUBECONFIG = "/etc/kubernetes/kubelet.conf"
MANIFESTS = "/etc/kubernetes/manifests"
TASKS = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"
ADDRESS = "10.0.2.15"
MIB = 1 << 20

SETTINGS = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "clusterDNS": ["10.96.0.10"],
    "clusterDomain": "cluster.test",
    "resolvConf": "/etc/keelet/resolv.conf",
    "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"}},
    "maxPods": 40,
    "systemReserved": {"memory": "400Mi"},
    "evictionHard": {"memory.available": "200Mi"},
    "evictionPressureTransitionPeriod": "15s",
}
if AGENT == "kubelet":
    # It refreshes volumes only this often.
    SETTINGS["syncFrequency"] = "10s"

# Makes an image of the programs in the tree, with the guest's iptables for kube-proxy. The arguments are its names.
PACK_IMAGE = """set -e; cd /var/tmp/image
cp -r --parents /usr/lib/*/xtables tree
cp -L --parents /usr/bin/true /usr/sbin/ip{,6}tables{,-save,-restore} \
    $(ldd tree/usr/local/bin/* /usr/sbin/iptables /usr/lib/*/xtables/libxt_statistic.so |
        grep -o '[[:space:]]/lib[^ ]*' | sort -u) tree
tar -C tree -cf layer.tar .
jq -n --arg layer "sha256:$(sha256sum <layer.tar | cut -c-64)" '{os: "linux", architecture: "amd64",
    config: {Env: ["PATH=/usr/local/bin:/usr/sbin"], Entrypoint: ["/usr/bin/true"]},
    rootfs: {type: "layers", diff_ids: [$layer]}}' >image.json
jq -n '[{RepoTags: $ARGS.positional, Config: "image.json", Layers: ["layer.tar"]}]' --args "$@" >manifest.json
tar -c manifest.json image.json layer.tar | ctr -n k8s.io images import -
rm -r /var/tmp/image"""


class Node:
    def __init__(self, name, hostname, proof, flags, **settings):
        self.name = name
        self.hostname = hostname
        self.proof = proof
        self.flags = flags
        self.settings = SETTINGS | settings
        self.environment = {"KEELET_GUEST": f"{CLUSTER}-{name}"}
        self.kills = 0

    def guest(self, *argv, **options):
        return run(TOP / "tools/guest", *argv, **options, **self.environment)

    def is_up(self):
        return succeeds(TOP / "tools/guest", "status", **self.environment)

    def boot(self, build):
        if not self.is_up():
            self.guest("up", timeout=600, KEELET_GUEST_CPUS="1", KEELET_GUEST_MEMORY="1024",
                       KEELET_GUEST_HOSTNAME=self.hostname)
        if AGENT == "keelet":
            self.guest("install", build, timeout=600)

    def join(self):
        self.run(f"mkdir -p /etc/keelet && rm -f {MANIFESTS}/*")
        self.write(SETTINGS["resolvConf"], "nameserver 192.0.2.53\nsearch host.test\n")
        self.write_config()
        self.connect()

    def connect(self):
        """Leads the API server's port into the guest, and starts the agent."""
        cluster("join", self.name, self.proof, f"--config={CONFIG}", *self.flags, **self.environment)

    def run(self, script, **options):
        return self.guest("run", script, **options)

    @functools.cached_property
    def api_port(self):
        """On our loopback, for the kubelet API."""
        port = free_port()
        self.guest("expose", port, 10250)
        return port

    def forget_api_port(self):
        """The forward ends with the guest's boot."""
        vars(self).pop("api_port", None)

    def write(self, path, text):
        self.run(f"cat >/etc/.new && mv /etc/.new {path}", stdin=text)

    def import_image(self, names, *programs):
        """Gives the runtime one image with all of these names. It has the programs, which are taken from our PATH."""
        self.guest("put", *map(shutil.which, programs), "/var/tmp/image/tree/usr/local/bin", timeout=900)
        self.run(f"bash -s {shlex.join(names)}", stdin=PACK_IMAGE, timeout=900)

    def write_config(self, **settings):
        self.write(CONFIG, json.dumps(self.settings | settings))

    def systemctl(self, verb):
        self.run(f"systemctl {verb} {AGENT}")

    def hand_to_kubelet(self):
        cluster("programs", KEELET_AGENT="kubelet")
        self.systemctl("stop")
        self.write_config(syncFrequency="5s")
        cluster("join", self.name, self.proof, f"--config={CONFIG}", *self.flags, KEELET_AGENT="kubelet",
                **self.environment)

    @contextlib.contextmanager
    def agent_stopped(self):
        self.systemctl("stop")
        try:
            yield
        finally:
            self.systemctl("start")

    def kill_agent(self, then):
        """`then` is start or stop."""
        self.kills += 1
        self.run(f"systemctl kill --signal=KILL keelet; systemctl {then} keelet")

    def cut_power(self):
        """And boots again. What was not synced is lost, the agent stays stopped, and the API server out of reach."""
        self.reboot("echo b >/proc/sysrq-trigger")

    def reboot(self, command="systemctl reboot"):
        def boot_id():
            try:
                return self.run("cat /proc/sys/kernel/random/boot_id", timeout=10)
            except subprocess.TimeoutExpired:
                return None

        before = boot_id()
        self.forget_api_port()
        self.run(f"setsid sh -c 'sleep 0.3; {command}' </dev/null >/dev/null 2>&1 &")
        wait_for(f"{self.name} to boot", lambda: boot_id() not in (before, None), patience=2 * PATIENCE)
        wait_for("its images", lambda: self.run("systemctl start guest-images.service") == "")

    def invocation(self):
        """Names this run of the agent."""
        return self.run(f"systemctl show --value --property=InvocationID {AGENT}").strip()

    def journal(self, *flags):
        return self.run(f"journalctl --quiet --all --output=short-precise --unit={AGENT} {shlex.join(flags)}")

    def keelctl(self, *argv):
        return json.loads(self.run(f"keelctl {shlex.join(argv)} -o json"))

    # In the API.

    def get(self):
        return kube.get("node", self.name)

    def condition(self, kind):
        return kube.conditions(self.get())[kind]

    def lease(self):
        return kube.get("--namespace=kube-node-lease", "lease", self.name)

    def wait_lease_renewed(self):
        before = wait_for(f"the lease of {self.name}", self.lease)["spec"]["renewTime"]
        wait_for(f"{self.name} to renew its lease", lambda: self.lease()["spec"]["renewTime"] > before)

    def wait_schedulable(self):
        """The control plane lifts its taints some time after the conditions have cleared."""
        def schedulable():
            now = self.get()
            return kube.conditions(now)["Ready"]["status"] == "True" and \
                all(taint["effect"] == "PreferNoSchedule" for taint in now["spec"].get("taints", []))
        wait_for(f"{self.name} to be Ready and untainted", schedulable)

    def taint(self, effect):
        kube.kubectl("taint", "node", self.name, f"example.com/test=yes:{effect}")

    def reset(self):
        kube.kubectl("uncordon", self.name)
        kube.kubectl("taint", "node", self.name, "example.com/test-", check=False)

    # Pods, from the inside.

    def add_static_pod(self, namespace, name, *containers, **spec):
        """Returns its mirror."""
        manifest = kube.resource("Pod", name, spec=kube.pod_spec(*containers, **spec))
        manifest["metadata"]["namespace"] = namespace.name
        self.write(f"{MANIFESTS}/{name}.yaml", json.dumps(manifest))
        return kube.Pod(namespace, f"{name}-{self.name}")

    def remove_static_pods(self):
        self.run(f"rm -f {MANIFESTS}/*")

    def pid(self, pod):
        return int(self.run(f"cat {TASKS}/{pod.container_id}/init.pid"))

    def is_alive(self, pid):
        return self.run(f"test ! -d /proc/{pid} || echo yes") != ""

    def exec(self, pod, script):
        """Runs a script as root in the pod's container."""
        return self.run(f"nsenter --target $(cat {TASKS}/{pod.container_id}/init.pid) --mount --net --uts --pid "
                        f"--root /bin/sh -c {shlex.quote(script)}")

    def log(self, pod, attempt=0):
        """A list of lines. Needs no API server."""
        records = self.run(f"cat /var/log/pods/{pod.namespace.name}_{pod.name}_*/main/{attempt}.log")
        return [record.split(" ", 3)[3] for record in records.splitlines()]

    def limits(self, pod, *files):
        """Of the pod's cgroup, and of its container's."""
        own = self.run(f"cut -d: -f3 /proc/{self.pid(pod)}/cgroup").strip()
        # crun puts the container one level below its scope.
        paths = own.partition("/cri-containerd-")[0], own
        return [self.run(f"cd /sys/fs/cgroup{path} && cat {' '.join(files)}").splitlines() for path in paths]

    def traces_of(self, uid):
        """Everything on the node that still bears a pod's UID."""
        trees = "/sys/fs/cgroup /var/lib/kubelet"
        script = f"grep {uid} /proc/mounts; "
        # The kubelet leaves the rest to a garbage collector that runs once a minute.
        if AGENT == "keelet":
            trees += " /var/lib/keelet /run/keelet /var/log/pods /run/systemd/transient"
            script += f"ctr -n k8s.io containers ls -q 'labels.\"io.kubernetes.pod.uid\"=={uid}'; "
        script += f"find {trees} -name '*{uid.replace('-', '?')}*' 2>/dev/null; true"
        return self.run(script).splitlines()

    def assert_journal_lacks(self, *secrets):
        """In any field of any entry."""
        journal = self.run(f"journalctl --all --output=export --unit={AGENT}")
        assert "MESSAGE" in journal
        assert [secret for secret in secrets if secret in journal] == []


# Its agent is never restarted, so that its pods' tokens grow old.
node1 = Node("node1", "node1", "certificate", ["--node-labels=example.com/disk=ssd,example.com/rack=1"],
             registerWithTaints=[{"key": "example.com/from", "value": "file", "effect": "PreferNoSchedule"}])
node2 = Node("node2", "not-its-node-name", "token", ["--node-labels=example.com/disk=hdd,example.com/rack=2",
                                                     "--register-with-taints=example.com/from=flag:PreferNoSchedule"])
NODES = [node1, node2]


def create_hog(namespace, node, name, volume=None):
    """A pod that takes more memory than the node has for pods, but not so much that the kernel steps in.

    It waits for SIGUSR1.
    """
    mib = kube.kibibytes(node.get()["status"]["allocatable"]["memory"]) // 1024 + 60
    script = f"trap 'exec hog hold {mib}' USR1; echo armed; hog idle & wait"
    volumes = [volume] if volume else []
    main = kube.container(script, volumeMounts=kube.mounts(*[each["name"] for each in volumes]))
    return namespace.add_pod(name, main, on=node, volumes=volumes)


def wait_armed(hog, node):
    hog.wait("it to be armed", lambda: "armed" in node.log(hog))
    return hog.wait_ready()


def add_hog(namespace, node):
    return wait_armed(create_hog(namespace, node, "hog"), node)
