# SPDX-License-Identifier: GPL-2.0-or-later
"""Flags and settings in the shapes that installers give the kubelet. The values are made up, and sized for a guest.

Each installer has its flags, and may have a --config file and drop-ins. The test adds --kubeconfig.
"""
from dataclasses import dataclass, field

DIRECTORY = "/etc/installer"
CA = "/etc/kubernetes/pki/ca.crt"
SOCKET = "unix:///run/containerd/containerd.sock"
SUITES = ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
          "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_RSA_WITH_AES_256_GCM_SHA384"]

CONFIG = f"--config={DIRECTORY}/config.json"
DROP_INS = f"--config-dir={DIRECTORY}/conf.d"
CLOUD = "--cloud-provider=external"
PROVIDERS = (f"--image-credential-provider-config={DIRECTORY}/providers.json "
             f"--image-credential-provider-bin-dir {DIRECTORY}/bin")
RUNTIME = "--runtime-cgroups=/system.slice/containerd.service"

USUAL = {
    "authentication": {"anonymous": {"enabled": False}, "webhook": {"enabled": True, "cacheTTL": "2m0s"},
                       "x509": {"clientCAFile": CA}},
    "authorization": {"mode": "Webhook"}, "cgroupDriver": "systemd", "containerRuntimeEndpoint": SOCKET,
    "clusterDNS": ["10.96.0.10"], "clusterDomain": "cluster.local",
}
KUBEADM = USUAL | {
    "healthzBindAddress": "127.0.0.1", "healthzPort": 10248, "rotateCertificates": True, "memorySwap": {},
    "crashLoopBackOff": {}, "staticPodPath": "/etc/kubernetes/manifests",
    "logging": {"flushFrequency": 0, "verbosity": 0, "options": {"json": {"infoBufferSize": "0"}}},
    **dict.fromkeys(["cpuManagerReconcilePeriod", "evictionPressureTransitionPeriod", "fileCheckFrequency",
                     "httpCheckFrequency", "imageMaximumGCAge", "imageMinimumGCAge", "nodeStatusReportFrequency",
                     "nodeStatusUpdateFrequency", "runtimeRequestTimeout", "shutdownGracePeriod", "syncFrequency",
                     "streamingConnectionIdleTimeout", "volumeStatsAggPeriod"], "0s"),
}


@dataclass
class Installer:
    flags: str
    config: dict = field(default_factory=dict)
    drop_ins: list = field(default_factory=list)


INSTALLERS = {
    "kubeadm": Installer(f"{CONFIG} --pod-infra-container-image=localhost/sandbox:1", KUBEADM),
    "cluster-api": Installer(f"{CONFIG} {CLOUD} --provider-id=example:///zone-a/machine-1 "
                             "--register-with-taints=node.cluster.x-k8s.io/uninitialized:NoSchedule", KUBEADM),
    "eks": Installer(
        f"{CONFIG} {DROP_INS} {CLOUD} {PROVIDERS} {RUNTIME} --node-ip=10.0.2.15 "
        "--node-labels=example.com/group=a --node-labels=example.com/capacity=spot",
        USUAL | {"address": "0.0.0.0", "providerID": "example:///zone-a/i-1", "protectKernelDefaults": True,
                 "cgroupRoot": "/", "kubeReservedCgroup": "/runtime", "systemReservedCgroup": "/system",
                 "featureGates": {"RotateKubeletServerCertificate": True}, "hairpinMode": "hairpin-veth",
                 "logging": {"verbosity": 2}, "readOnlyPort": 0, "tlsCipherSuites": SUITES, "maxPods": 17,
                 "kubeAPIQPS": 10, "kubeAPIBurst": 20, "serializeImagePulls": False, "serverTLSBootstrap": True,
                 "kubeReserved": {"cpu": "70m", "memory": "142Mi", "ephemeral-storage": "1Gi"},
                 "evictionHard": {"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%"}},
        [{"maxPods": 29, "kubeReserved": {"memory": "200Mi"}}]),
    "aks": Installer(
        f"{CLOUD} {RUNTIME} --enable-server --v=2 --volume-plugin-dir=/etc/kubernetes/volumeplugins "
        f"--cgroup-driver=systemd --container-runtime-endpoint={SOCKET} --runtime-request-timeout=15m "
        "--address=0.0.0.0 --anonymous-auth=false --authentication-token-webhook=true --authorization-mode=Webhook "
        f"--client-ca-file={CA} --cgroups-per-qos=true --cluster-dns=10.96.0.10 --cluster-domain=cluster.local "
        "--enforce-node-allocatable=pods --event-qps=0 --feature-gates= --image-gc-high-threshold=85 "
        "--eviction-hard=memory.available<150Mi,nodefs.available<10%,nodefs.inodesFree<5%,pid.available<200 "
        "--image-gc-low-threshold=80 --kube-reserved=cpu=100m,memory=238Mi,pid=1000 --max-pods=30 "
        "--node-status-update-frequency=10s --pod-max-pids=-1 --protect-kernel-defaults=true --read-only-port=0 "
        "--resolv-conf=/etc/keelet/resolv.conf --rotate-certificates=true --rotate-server-certificates=false "
        f"--streaming-connection-idle-timeout=4h --tls-cipher-suites={','.join(SUITES)} "
        f"--tls-cert-file={DIRECTORY}/server.crt --tls-private-key-file={DIRECTORY}/server.key "
        "--node-labels=agentpool=pool1,example.com/mode=user"),
    "gke": Installer(
        f"{CONFIG} {CLOUD} {PROVIDERS} {RUNTIME} -v=2 --experimental-mounter-path={DIRECTORY}/bin/provider "
        "--volume-plugin-dir=/var/lib/flexvolume --max-pods=32 --resolv-conf=/etc/keelet/resolv.conf "
        "--rotate-certificates --node-status-max-images=25 --registry-qps=10 --registry-burst=20",
        USUAL | {"cgroupRoot": "/", "readOnlyPort": 10255, "kernelMemcgNotification": True,
                 "featureGates": {"RotateKubeletServerCertificate": True}, "kubeReserved": {"memory": "255Mi"}}),
    "kops": Installer(
        f"{CONFIG} {CLOUD} {PROVIDERS} --runtime-request-timeout=15m0s --node-ip=:: --register-node=true",
        USUAL | {"providerID": "example:///zone-b/i-2", "cgroupRoot": "/", "protectKernelDefaults": True,
                 "volumePluginDir": "/var/lib/flexvolume", "featureGates": {"KubeletCrashLoopBackOffMax": True},
                 "crashLoopBackOff": {"maxContainerRestartPeriod": "30s"},
                 "evictionHard": {"memory.available": "100Mi", "imagefs.available": "10%"}}),
    "kubespray": Installer(
        f"{CONFIG} {RUNTIME} --v=2 --node-ip=10.0.2.15 --volume-plugin-dir=/var/lib/flexvolume",
        USUAL | {"kubeletCgroups": "/system.slice/kubelet.service", "failSwapOn": True, "readOnlyPort": 0,
                 "memorySwap": {"swapBehavior": "NoSwap"}, "protectKernelDefaults": True, "eventRecordQPS": 50,
                 "nodeStatusUpdateFrequency": "10s", "streamingConnectionIdleTimeout": "5m", "podPidsLimit": -1,
                 "makeIPTablesUtilChains": True, "containerLogMaxFiles": 5, "containerLogMaxSize": "10Mi",
                 "systemReserved": {"cpu": "500m", "memory": "128Mi"}}),
    "rke2": Installer(
        f"{DROP_INS} {CLOUD} {PROVIDERS} {RUNTIME} --read-only-port=0 --containerd=/run/containerd/containerd.sock "
        "--node-ip=10.0.2.15 --node-labels= --sync-frequency=30s --file-check-frequency=5s",
        drop_ins=[USUAL | {"kubeletCgroups": "/system.slice/kubelet.service", "imageServiceEndpoint": SOCKET,
                           "failSwapOn": False, "evictionHard": {"imagefs.available": "5%", "nodefs.available": "5%"},
                           "evictionMinimumReclaim": {"imagefs.available": "10%", "nodefs.available": "10%"}}]),
    "k0s": Installer(
        f"{CONFIG} {RUNTIME} --containerd=/run/containerd/containerd.sock --node-labels=node.k0sproject.io/role=worker",
        USUAL | {"failSwapOn": False, "kubeletCgroups": "/system.slice/kubelet.service", "eventRecordQPS": 0,
                 "kubeReservedCgroup": "system.slice", "volumePluginDir": "/var/lib/flexvolume",
                 "tlsCipherSuites": SUITES, "tlsMinVersion": "VersionTLS12",
                 "staticPodURL": "http://127.0.0.1:1/pods"}),
}
