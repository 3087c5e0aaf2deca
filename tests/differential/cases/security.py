# SPDX-License-Identifier: GPL-2.0-or-later
"""Security contexts, sysctls and namespaces."""
from corpus import FAILED, MISCONFIGURED, NO_SANDBOX, READY, UNCREATED, UNSUPPORTED, Topic, container

case = Topic(__name__)

NUMERIC = {"image": "localhost/numeric-user:1"}
NAMED = {"image": "localhost/named-user:1"}
DEFAULT, UNCONFINED = {"type": "RuntimeDefault"}, {"type": "Unconfined"}


def secured(name="main", image={}, **context):
    return container(name=name, securityContext=context, **image)


def local(profile):
    return {"type": "Localhost", "localhostProfile": profile}


def sysctls(settings):
    return {"sysctls": [{"name": name, "value": value} for name, value in settings.items()]}


case("user_and_groups_of_pod", securityContext={"runAsUser": 1000, "runAsGroup": 2000, "supplementalGroups": [5, 4000],
                                                "fsGroup": 3000})
case("container_overrides_pod_user", secured(runAsUser=7, runAsGroup=8),
     securityContext={"runAsUser": 1000, "runAsGroup": 2000})
case("group_without_user", secured(runAsGroup=2000))
case("group_of_pod_without_user", securityContext={"runAsGroup": 2000}, until=NO_SANDBOX | READY)
case("numeric_user_of_image", secured(image=NUMERIC, runAsNonRoot=True), needs=["images"])
case("named_user_of_image", container(**NAMED), needs=["images"])
case("groups_of_image_are_merged", container(**NAMED), needs=["images"],
     securityContext={"runAsUser": 1500, "supplementalGroups": [4000], "supplementalGroupsPolicy": "Merge"})
case("strict_groups_need_the_runtime", container(**NAMED), needs=["images"],
     securityContext={"supplementalGroupsPolicy": "Strict"}, until=FAILED)
case("non_root_with_root_image", securityContext={"runAsNonRoot": True}, until=MISCONFIGURED)
case("non_root_with_user_zero", secured(image=NUMERIC, runAsUser=0, runAsNonRoot=True), needs=["images"],
     until=MISCONFIGURED)
case("non_root_with_named_user", secured(image=NAMED, runAsNonRoot=True), needs=["images"], until=MISCONFIGURED)
case("non_root_lifted_by_container", secured(runAsNonRoot=False), securityContext={"runAsNonRoot": True})

case("capabilities_added_and_dropped", secured(capabilities={"add": ["NET_ADMIN", "SYS_TIME"], "drop": ["CHOWN"]}))
case("restricted", secured(capabilities={"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}, allowPrivilegeEscalation=False,
                           readOnlyRootFilesystem=True),
     securityContext={"runAsUser": 1000, "runAsNonRoot": True, "seccompProfile": DEFAULT}, quick=True)
case("privileged", secured(privileged=True), container(name="other"))
case("read_only_root", secured(readOnlyRootFilesystem=True))
case("no_new_privileges", secured(allowPrivilegeEscalation=False))

case("seccomp_of_container_wins", secured(seccompProfile=UNCONFINED), container(name="other"),
     securityContext={"seccompProfile": DEFAULT})
case("seccomp_localhost", secured(seccompProfile=local("profiles/no-mkdir.json")), needs=["seccomp"])
case("seccomp_missing", secured(seccompProfile=local("profiles/none.json")), until=UNCREATED)
case("apparmor_localhost", secured(appArmorProfile=local("differential")), needs=["apparmor"])
case("apparmor_of_container_wins", secured(appArmorProfile=DEFAULT), container(name="other"),
     securityContext={"appArmorProfile": UNCONFINED})
case("apparmor_annotation", needs=["apparmor"],
     metadata={"annotations": {"container.apparmor.security.beta.kubernetes.io/main": "localhost/differential"}})
case("apparmor_missing", secured(appArmorProfile=local("none")), until=UNCREATED)
case("selinux_options", secured(seLinuxOptions={"type": "spc_t"}), container(name="other"), securityContext={
    "seLinuxOptions": {"user": "system_u", "role": "system_r", "type": "container_t", "level": "s0:c1,c2"},
    "seLinuxChangePolicy": "Recursive"})
case("proc_mount_default", secured(procMount="Default"))
case("proc_mount_unmasked", secured(procMount="Unmasked"), hostUsers=False, hostNetwork=False,
     until=NO_SANDBOX | UNSUPPORTED)
case("user_namespace", hostUsers=False, hostNetwork=False, until=NO_SANDBOX | UNSUPPORTED)

case("sysctls_safe", hostNetwork=False, securityContext=sysctls(
    {"kernel.shm_rmid_forced": "1", "net.ipv4.ip_local_port_range": "2000 3000", "net/ipv4/tcp_keepalive_time": "77"}))
case("sysctls_unsafe_allowed", hostNetwork=False,
     securityContext=sysctls({"net.core.somaxconn": "777", "kernel.msgmax": "4096"}))
case("sysctl_forbidden", securityContext=sysctls({"kernel.sem": "1 2 3 4"}), until=FAILED)
case("sysctl_with_bad_value", securityContext=sysctls({"kernel.shm_rmid_forced": "many"}), until=NO_SANDBOX)

case("host_pid", hostPID=True)
case("host_ipc", hostIPC=True)
case("shared_process_namespace", container(), container(name="other"), shareProcessNamespace=True)
