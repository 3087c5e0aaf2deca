# SPDX-License-Identifier: GPL-2.0-or-later
"""Volumes and their mounts."""
from corpus import (DIRECTORY, IDLE, MISCONFIGURED, READY, RESTARTED, SUCCEEDED, UNMOUNTED, Topic, Until, container,
                    create, first_time, on_node, patch, resources, shell)
from fixtures import EXPORT
from kube import resource

case = Topic(__name__)

SETTINGS = resource("ConfigMap", "settings", data={"colour": "red", "size": "large"}, binaryData={"raw": "AQID"})
LOGIN = resource("Secret", "login", stringData={"password": "swordfish"})
EMPTY = {"emptyDir": {}}
DATA = shell("mkdir -p data/sub; echo top >data/file; echo below >data/sub/file")
CLAIM = {"persistentVolumeClaim": {"claimName": "claim"}}
SHARE = {"server": "127.0.0.1", "path": f"{EXPORT}/@NS@"}
SHARED = shell(f"mkdir {SHARE['path']}; echo remote >{SHARE['path']}/file")
FS_GROUP = {"fsGroup": 3000}


def mounted(name, source, mount={}, main={}, **fields):
    """A case with one volume, at /data."""
    case(name, container(volumeMounts=[{"name": "data", "mountPath": "/data"} | mount], **main),
         volumes=[{"name": "data"} | source], **fields)


def host_path(kind="", path="data"):
    return {"hostPath": {"path": path if path[0] == "/" else f"{DIRECTORY}/{path}", "type": kind}}


def preparing(script):
    return [container(script, "init", volumeMounts=[{"name": "data", "mountPath": "/data"}])]


def projected_has(file, text):
    return lambda trial: trial.take(on_node(
        f"grep -q {text} /var/lib/kubelet/pods/{trial.pod['metadata']['uid']}/volumes/*/data/{file}"))


def claim(**spec):
    return resource("PersistentVolumeClaim", "claim", spec={
        "accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}} | spec)


def bound(**source):
    """Steps that leave the claim bound to such a volume."""
    volume = resource("PersistentVolume", "@NS@", spec={
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
        "claimRef": {"namespace": "@NS@", "name": "claim"}} | source)
    path = "/api/v1/namespaces/@NS@/persistentvolumeclaims/claim"
    return [create(volume), create(claim(volumeName="@NS@")),
            Until("the claim to be bound", lambda trial: trial.call("GET", path)["status"]["phase"] == "Bound")]


def local(path="data", node="node1"):
    return bound(local={"path": f"{DIRECTORY}/{path}"}, nodeAffinity={"required": {"nodeSelectorTerms": [
        {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}]}})


mounted("empty_dir", EMPTY, initContainers=preparing("echo kept >/data/file"))
mounted("empty_dir_outlives_container", EMPTY, main={"script": first_time("echo kept >/data/file")}, until=RESTARTED)
mounted("empty_dir_with_fs_group", EMPTY, securityContext=FS_GROUP)
mounted("empty_dir_in_memory", {"emptyDir": {"medium": "Memory"}})
mounted("empty_dir_in_memory_with_size", {"emptyDir": {"medium": "Memory", "sizeLimit": "10Mi"}})
mounted("empty_dir_in_memory_within_pod_limit", {"emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}},
        main={"resources": resources(memory="64Mi")})
mounted("empty_dir_of_huge_pages", {"emptyDir": {"medium": "HugePages"}},
        main={"resources": resources(**{"memory": "32Mi", "hugepages-2Mi": "4Mi"})})

mounted("host_path_unchecked_and_missing", host_path())
mounted("host_path_directory_read_only", host_path("Directory"), {"readOnly": True}, before=[DATA])
mounted("host_path_directory_is_created", host_path("DirectoryOrCreate", "a/b"))
mounted("host_path_file", host_path("File", "data/file"), before=[DATA])
mounted("host_path_file_is_created", host_path("FileOrCreate"))
mounted("host_path_socket", host_path("Socket"),
        before=[shell("python3 -Sc 'import _socket; _socket.socket(_socket.AF_UNIX).bind(\"data\")'")])
mounted("host_path_character_device", host_path("CharDevice", "/dev/null"))
mounted("host_path_block_device", host_path("BlockDevice"), before=[shell("mknod data b 7 200")])
mounted("host_path_through_symlink", host_path("Directory", "link"), before=[DATA, shell("ln -s data link")])
mounted("host_path_ignores_fs_group", host_path(), before=[DATA], securityContext=FS_GROUP)
mounted("host_path_appears_later", host_path("Directory"), steps=[UNMOUNTED, DATA])
mounted("host_path_is_no_directory", host_path("Directory", "data/file"), before=[DATA], until=UNMOUNTED)
mounted("host_path_is_no_file", host_path("File"), before=[DATA], until=UNMOUNTED)
mounted("host_path_is_no_socket", host_path("Socket", "data/file"), before=[DATA], until=UNMOUNTED)
mounted("host_path_is_no_block_device", host_path("BlockDevice", "/dev/null"), until=UNMOUNTED)
mounted("host_path_file_lacks_parent", host_path("FileOrCreate", "a/b"), until=UNMOUNTED)

mounted("sub_path", host_path(), {"subPath": "sub"}, before=[DATA])
mounted("sub_path_is_created", EMPTY, {"subPath": "a/b"}, securityContext=FS_GROUP)
mounted("sub_path_to_config_file", {"configMap": {"name": "settings"}}, {"subPath": "colour"}, objects=[SETTINGS])
mounted("sub_path_expression", host_path(), {"subPathExpr": "$(WHERE)/file"},
        {"env": [{"name": "WHERE", "value": "sub"}]}, before=[DATA])
mounted("sub_path_expression_lacks_variable", EMPTY, {"subPathExpr": "$(NONE)"}, until=MISCONFIGURED)
mounted("sub_path_expression_leads_up", EMPTY, {"subPathExpr": "$(WHERE)"},
        {"env": [{"name": "WHERE", "value": "../other"}]}, until=MISCONFIGURED)
mounted("sub_path_symlink_inside", host_path(), {"subPath": "link"}, before=[DATA, shell("ln -s sub data/link")])
mounted("sub_path_symlink_outside", EMPTY, {"subPath": "link"}, before=[DATA],
        initContainers=preparing(f"ln -s {DIRECTORY}/data /data/link"), until=MISCONFIGURED)

SUBMOUNT = shell("mount -t tmpfs -o size=1m none data/sub; echo mounted >data/sub/new")
UNMOUNT = "umount data/sub"
mounted("propagation_none", host_path(), before=[DATA], steps=[READY, SUBMOUNT], after=UNMOUNT)
mounted("propagation_from_host", host_path(), {"mountPropagation": "HostToContainer"}, before=[DATA],
        steps=[READY, SUBMOUNT], after=UNMOUNT)
mounted("propagation_both_ways", host_path(), {"mountPropagation": "Bidirectional"},
        {"script": f"mount -t tmpfs -o size=1m none /data/sub; echo mounted >/data/sub/new; {IDLE}",
         "securityContext": {"privileged": True}},
        before=[DATA], until=READY & on_node("test -e data/sub/new"), observe="ls data/sub", after=UNMOUNT)
mounted("recursive_read_only_if_possible", host_path(), {"readOnly": True, "recursiveReadOnly": "IfPossible"},
        before=[DATA, SUBMOUNT], after=UNMOUNT)
mounted("recursive_read_only_needs_the_runtime", host_path(), {"readOnly": True, "recursiveReadOnly": "Enabled"},
        before=[DATA], until=MISCONFIGURED)
case("nested_mounts", container(volumeMounts=[{"name": "inner", "mountPath": "/data/sub"},
                                              {"name": "outer", "mountPath": "/data"}]),
     volumes=[{"name": "inner"} | EMPTY, {"name": "outer"} | host_path()], before=[DATA])
case("volume_that_nobody_mounts", volumes=[{"name": "data", "configMap": {"name": "none"}}])
case("volume_of_image", container(image="localhost/volume:1"), needs=["images"])

mounted("config_map", {"configMap": {"name": "settings"}}, objects=[SETTINGS], quick=True)
mounted("config_map_items_and_modes", {"configMap": {"name": "settings", "defaultMode": 0o440, "items": [
    {"key": "colour", "path": "deep/er/colour"}, {"key": "size", "path": "size", "mode": 0o755}]}}, objects=[SETTINGS])
mounted("config_map_is_updated", {"configMap": {"name": "settings"}}, objects=[SETTINGS], steps=[
    READY, lambda trial: trial.call("PATCH", "/api/v1/namespaces/@NS@/configmaps/settings",
                                    {"data": {"colour": "blue", "size": None, "new": "key"}}),
    projected_has("colour", "blue")])
mounted("config_map_optional", {"configMap": {"name": "none", "optional": True}})
mounted("config_map_missing", {"configMap": {"name": "none"}}, until=UNMOUNTED)
mounted("config_map_lacks_key", {"configMap": {"name": "settings", "items": [{"key": "none", "path": "none"}]}},
        objects=[SETTINGS], until=UNMOUNTED)
mounted("secret", {"secret": {"secretName": "login"}}, objects=[LOGIN])
mounted("secret_with_fs_group", {"secret": {"secretName": "login", "defaultMode": 0o400}}, objects=[LOGIN],
        securityContext=FS_GROUP)
mounted("downward_api", {"downwardAPI": {"items": [
    {"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}},
    {"path": "note", "fieldRef": {"fieldPath": "metadata.annotations['note']"}},
    {"path": "cpu", "resourceFieldRef": {"containerName": "main", "resource": "limits.cpu", "divisor": "1m"}}]}},
    metadata={"labels": {"b": "2", "a": "1"}, "annotations": {"note": 'a "b"\n'}},
    steps=[READY, patch(metadata={"labels": {"c": "later"}}), projected_has("labels", "later")])
mounted("projected", {"projected": {"sources": [
    {"configMap": {"name": "settings"}}, {"secret": {"name": "login"}},
    {"downwardAPI": {"items": [{"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}]}},
    {"serviceAccountToken": {"path": "token", "audience": "vault"}}]}}, objects=[SETTINGS, LOGIN],
    securityContext={"runAsUser": 1000})
case("service_account", automountServiceAccountToken=True)

mounted("claim_of_local_volume", CLAIM, before=[DATA, *local()])
mounted("claim_of_local_volume_with_fs_group", CLAIM, before=[DATA, *local()], securityContext=FS_GROUP)
mounted("fs_group_only_on_root_mismatch", CLAIM, before=[DATA, shell("chgrp 3000 data; chmod 2775 data"), *local()],
        securityContext=FS_GROUP | {"fsGroupChangePolicy": "OnRootMismatch"})
mounted("claim_of_local_volume_elsewhere", CLAIM, before=[DATA, *local(node="other")], until=UNMOUNTED)
mounted("claim_of_missing_local_path", CLAIM, before=local("none"), until=UNMOUNTED)
mounted("claim_of_host_path_read_only", {"persistentVolumeClaim": {"claimName": "claim", "readOnly": True}},
        before=[DATA, *bound(**host_path())])
mounted("claim_of_nfs_volume", CLAIM, before=[SHARED, *bound(nfs=SHARE, mountOptions=["nfsvers=4.1", "noatime"])],
        needs=["nfs"])
mounted("claim_is_unbound", CLAIM, objects=[claim(storageClassName="none")], until=UNMOUNTED)
mounted("claim_is_missing", CLAIM, until=UNMOUNTED)
mounted("nfs_is_written", {"nfs": SHARE}, main={"script": "echo written >/data/new"}, before=[SHARED], needs=["nfs"],
        restartPolicy="Never", until=SUCCEEDED, observe=f"cat {SHARE['path']}/new")
mounted("nfs_read_only", {"nfs": SHARE | {"readOnly": True}}, before=[SHARED], needs=["nfs"])
mounted("nfs_lacks_the_path", {"nfs": SHARE}, needs=["nfs"], until=UNMOUNTED)
