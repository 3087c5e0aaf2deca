# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs in the guest. It answers requests, one JSON line each, and is the server that probes and hooks call.

Starting a program costs up to a second under emulation, so it reads the kernel and containerd directly.
"""
import base64
import contextlib
import ctypes
import glob
import hashlib
import http.server
import io
import json
import os
import re
import socket
import ssl
import stat
import subprocess
import sys
import tarfile
import threading
import time
import traceback
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import grpc

CASES = "/srv/cases"
TASKS = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"
CGROUPS = "/sys/fs/cgroup"
CGROUP_FILES = ("cpu.max cpu.weight memory.max memory.high memory.low memory.min memory.swap.max "
                "memory.oom.group pids.max hugetlb.2MB.max").split()
IDENTITY = "Uid Gid Groups Umask CapInh CapPrm CapEff CapBnd CapAmb NoNewPrivs Seccomp".split()

containerd = grpc.insecure_channel("unix:///run/containerd/containerd.sock")
requests = {}


def read(path):
    try:
        with open(path, errors="replace", newline="") as file:
            return file.read()
    except OSError:
        return None


# containerd.

def fields(message):
    """The length-delimited fields of a protocol buffer, as lists by number."""
    found, at = {}, 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            byte, at = message[at], at + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    while at < len(message):
        tag, number = varint(), varint()
        if tag & 7 == 2:
            found.setdefault(tag >> 3, []).append(message[at:at + number])
            at += number
    return found


def listing(service, selector=""):
    request = bytes([10, len(selector)]) + selector.encode() if selector else b""
    call = containerd.unary_unary(f"/containerd.services.{service.lower()}.v1.{service}/List")
    return [fields(item) for item in fields(call(request, metadata=[("containerd-namespace", "k8s.io")])).get(1, [])]


def image_names():
    """What each digest stands for."""
    targets, names = {}, {}
    for image in listing("Images"):
        targets.setdefault(fields(image[3][0])[2][0].decode(), []).append(image[1][0].decode())
    for digest, aliases in targets.items():
        tags = sorted((not a.startswith("localhost/"), a) for a in aliases if "sha256:" not in a)
        if tags:
            names[digest] = f"<digest of {tags[0][1]}>"
            names |= {a: f"<id of {tags[0][1]}>" for a in aliases if a.startswith("sha256:")}
    return names


def latest_containers(uid):
    """By name. The sandbox's is empty."""
    found = []
    for item in listing("Containers", f'labels."io.kubernetes.pod.uid"=={uid}'):
        extensions = {entry[1][0]: entry[2][0] for entry in map(fields, item.get(10, []))}
        kind = next(key for key in extensions if key.endswith(b".metadata"))
        config = json.loads(fields(extensions[kind])[2][0])["Metadata"]["Config"]
        name = "" if b"sandbox" in kind else config["metadata"]["name"]
        identifier = item[1][0].decode()
        options = fields(fields(item[4][0]).get(2, [b""])[0]).get(2, [b""])[0]
        found.append((config["metadata"].get("attempt", 0), name, {
            "id": identifier, "config": config, "spec": json.loads(fields(item[5][0])[2][0]),
            "runtime": fields(options).get(6, [b"runc"])[0].decode(), "pid": read(f"{TASKS}/{identifier}/init.pid")}))
    return {name: container for _, name, container in sorted(found, key=lambda entry: entry[0])}


# The kernel.

def cgroup(path):
    values = {name: read(f"{CGROUPS}{path}/{name}") for name in CGROUP_FILES}
    return {"path": path} | {name: value.strip() for name, value in values.items() if value is not None}


def pod_cgroup(uid):
    name = f"*pod{uid.replace('-', '_')}.slice"
    paths = glob.glob(f"{CGROUPS}/kubepods.slice/{name}") + glob.glob(f"{CGROUPS}/kubepods.slice/*.slice/{name}")
    return cgroup(paths[0].removeprefix(CGROUPS)) if paths else None


def inside(pid, job):
    """In a thread of its own, since that is what joins the namespaces."""
    def enter():
        for kind in "uts", "net", "ipc":
            with open(f"/proc/{pid}/ns/{kind}") as namespace:
                if ctypes.CDLL(None).setns(namespace.fileno(), 0) != 0:
                    raise OSError("setns")
        return job()
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(enter).result()


def mounts(pid):
    found = {}
    with open(f"/proc/{pid}/mountinfo") as lines:
        for line in lines:
            own, filesystem = (half.split() for half in line.split(" - "))
            words = [filesystem[0], own[5], *[tag.partition(":")[0] for tag in own[6:]]]
            words += [o for o in filesystem[2].split(",") if re.match("(size|pagesize|vers)=|hard$|soft$", o)]
            found[own[4]] = " ".join(words)
    return found


def describe(path):
    status = os.lstat(path)
    text = f"{stat.filemode(status.st_mode)} {status.st_uid}:{status.st_gid}"
    if stat.S_ISLNK(status.st_mode):
        return f"{text} -> {os.readlink(path)}"
    return f"{text} {read(path)}" if stat.S_ISREG(status.st_mode) and status.st_size else text


def tree(root, top):
    found = {top: describe(root + top)}
    for directory, directories, files in os.walk(root + top):
        for name in directories + files:
            found[f"{directory}/{name}".removeprefix(root)] = describe(f"{directory}/{name}")
    return found


def view(pid, peers, paths, sysctls):
    """What a container's first process sees. Its peers are those whose namespaces it may be in."""
    here = f"/proc/{pid}"

    def owner(kind):
        own = os.readlink(f"{here}/ns/{kind}")
        return next(name for name, peer in peers if os.readlink(f"/proc/{peer}/ns/{kind}") == own)

    seen = {
        "mounts": mounts(pid),
        "namespaces": {kind: owner(kind) for kind in ("net", "ipc", "pid", "uts", "user", "cgroup")},
        "workingDir": os.readlink(f"{here}/cwd"),
        "stdin": os.readlink(f"{here}/fd/0").partition(":")[0],
        "command": (read(f"{here}/cmdline") or "").split("\0")[:-1],
        "env": dict(entry.partition("=")[::2] for entry in (read(f"{here}/environ") or "").split("\0")[:-1]),
        "identity": {key: " ".join(value.split())
                     for key, value in re.findall(r"(\w+):(.*)", read(f"{here}/status") or "") if key in IDENTITY},
        "apparmor": (read(f"{here}/attr/current") or "").strip(),
        "oom_score_adj": (read(f"{here}/oom_score_adj") or "").strip(),
        "files": {},
    }
    for path in ["/etc/hosts", "/etc/resolv.conf", "/etc/hostname", *paths]:
        with contextlib.suppress(FileNotFoundError):
            seen["files"] |= tree(f"{here}/root", path)
    return seen | inside(pid, lambda: {
        "hostname": socket.gethostname(),
        "sysctls": {name: read("/proc/sys/" + name.replace(".", "/")) for name in sysctls}})


def log(sandbox, container):
    text = read(f"{sandbox['config']['log_directory']}/{container['config']['log_path']}") or ""
    return "".join(line + "\n" * (tag == "F") for tag, line in re.findall(r"^\S+ \S+ (\S) (.*)$", text, re.M))


def inspect(namespace, uid, paths, sysctls):
    """`paths` has, for each container, the files to be listed."""
    containers = latest_containers(uid)
    running = {name: c["pid"] for name, c in sorted(containers.items()) if c["pid"]}
    peers = [("node", 1)] + [(name or "sandbox", pid) for name, pid in running.items()]
    for name, container in containers.items():
        if name and "" in containers:
            container["log"] = log(containers[""], container)
        # It may end at any time.
        with contextlib.suppress(OSError):
            if name and name in running:
                container["view"] = view(running[name], peers, paths.get(name, []), sysctls)
                path = (read(f"/proc/{running[name]}/cgroup") or "").strip().removeprefix("0::")
                container["cgroup"] = cgroup(path)
    return {"containers": containers, "cgroup": pod_cgroup(uid), "images": image_names(),
            "trace": trace(namespace), "requests": dict(requests.get(namespace, {}))}


def trace(namespace):
    return (read(f"{CASES}/{namespace}/trace") or "").splitlines()


def shell(script, namespace=""):
    """In the case's directory."""
    directory = f"{CASES}/{namespace}"
    os.makedirs(directory, exist_ok=True)
    os.chmod(directory, 0o777)
    if not script:
        return ""
    result = subprocess.run(["sh", "-ec", script], cwd=directory, text=True, stdin=subprocess.DEVNULL,
                            capture_output=True, timeout=300)
    if result.returncode != 0:
        raise RuntimeError(f"{script}: status {result.returncode}: {result.stderr}")
    return result.stdout


# Images: the workload's, with other settings and a few more files.

def archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def digest_of(blob):
    return "sha256:" + hashlib.sha256(blob).hexdigest()


def build(name, config, files):
    """Returns its configuration and its layers. The label gives it an id of its own."""
    with tarfile.open("/opt/images/workload.tar") as workload:
        layers = [workload.extractfile("layer.tar").read()]
    if files:
        layers.append(archive({path: text.encode() for path, text in files.items()}))
    return [json.dumps({
        "os": "linux", "architecture": "amd64",
        "config": {"Cmd": ["hog", "idle"], "Env": ["PATH=/bin"], "Labels": {"name": name}} | config,
        "rootfs": {"type": "layers", "diff_ids": [digest_of(layer) for layer in layers]}}).encode(), *layers]


def import_images(images):
    present = {image[1][0].decode() for image in listing("Images")}
    blobs, manifest = {}, []
    for name in images.keys() - present:
        parts = {digest_of(part)[7:]: part for part in build(name, **images[name])}
        blobs |= parts
        manifest.append({"RepoTags": [name], "Config": list(parts)[0], "Layers": list(parts)[1:]})
    if manifest:
        subprocess.run("ctr -n k8s.io images import -".split(), check=True, stdout=subprocess.DEVNULL,
                       input=archive(blobs | {"manifest.json": json.dumps(manifest).encode()}))


def push_image(name, login):
    registry, repository, tag = re.fullmatch("([^/]+)/(.+):(.+)", name).groups()
    base = f"http://{registry}/v2/{repository}"

    def send(method, url, data=b"", kind="application/octet-stream"):
        headers = {"Content-Type": kind, "Authorization": "Basic " + base64.b64encode(login.encode()).decode()}
        with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method)) as response:
            return response.headers["Location"]

    def upload(kind, blob):
        send("PUT", f"{send('POST', f'{base}/blobs/uploads/')}&digest={digest_of(blob)}", blob)
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest_of(blob), "size": len(blob)}

    config, layer = build(name, {}, {})
    manifest = {"schemaVersion": 2, "config": upload("config.v1+json", config),
                "layers": [upload("layer.v1.tar", layer)]}
    send("PUT", f"{base}/manifests/{tag}", json.dumps(manifest).encode(), "application/vnd.oci.image.manifest.v1+json")


# For probes and hooks.

class Web(http.server.BaseHTTPRequestHandler):
    """/NAMESPACE/ and then: a status; once/STATUS, which is 200 later; slow; to/HOST/PATH; or loop."""

    def do_GET(self):
        _, namespace, path = self.path.split("/", 2)
        seen = requests.setdefault(namespace, {})
        first = path not in seen
        seen[path] = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        verb, _, rest = path.partition("?")[0].partition("/")
        location = None
        if verb == "slow":
            time.sleep(5)
        elif verb == "loop":
            location = self.path
        elif verb == "to":
            host, rest = rest.split("/", 1)
            location = f"http://{host}:{self.server.server_port}/{namespace}/{rest}"
        with contextlib.suppress(OSError):
            self.send_response(302 if location else int(verb) if verb.isdigit() else
                               int(rest) if verb == "once" and first else 200)
            if location:
                self.send_header("Location", location)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *arguments):
        pass


def check_health(request, context):
    """The server as a whole is serving, and the service "down" is not."""
    service = fields(request).get(1, [b""])[0]
    if service not in (b"", b"down"):
        context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
    return bytes([8, 2 if service else 1])


def serve(http_port, https_port, grpc_port, pem):
    plain, secure = (http.server.ThreadingHTTPServer(("", port), Web) for port in (http_port, https_port))
    with open("/run/inspector.pem", "w") as file:
        file.write(pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file.name)
    secure.socket = context.wrap_socket(secure.socket, server_side=True)

    health = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler(
        "grpc.health.v1.Health", {"Check": grpc.unary_unary_rpc_method_handler(check_health)})])
    health.add_insecure_port(f"0.0.0.0:{grpc_port}")
    health.start()
    for job in plain.serve_forever, secure.serve_forever, health.wait_for_termination:
        threading.Thread(target=job, daemon=True).start()


def main():
    verbs = {verb.__name__: verb for verb in (inspect, trace, shell, import_images, push_image, serve)}
    writing = threading.Lock()

    def answer(number, verb, arguments):
        try:
            reply = [number, None, verbs[verb](*arguments)]
        except Exception:
            reply = [number, traceback.format_exc(), None]
        with writing:
            print(json.dumps(reply), flush=True)

    for line in sys.stdin:
        threading.Thread(target=answer, args=json.loads(line), daemon=True).start()
    os._exit(0)


if __name__ == "__main__":
    main()
