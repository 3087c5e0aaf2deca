/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/doctor/checks.h"

#define KERNEL_MIN "6.1"
#define AS_ROOT "run this as root"
#define NEEDS_RUNTIME "the runtime has not answered"
#define MOVE_POD "while the kubelet still runs, move the pod to another node"
#define MOVE_PODS "move the pods that need it to a node with the kubelet"

const char *const check_result_names[] = { "ok", "unknown", "warning", "failed", NULL };

/* These use the Diagnosis "d" of the enclosing function. */
#define TEXT(...) (arena_printf(&d->arena, __VA_ARGS__) ?: "")
#define pass(...) add(d, CHECK_OK, TEXT(__VA_ARGS__), NULL)
#define warn(message, fix) add(d, CHECK_WARNING, message, fix)
#define fail(message, fix) add(d, CHECK_FAILED, message, fix)
#define forbidden(path) add(d, CHECK_UNKNOWN, TEXT("no permission for %s", path), AS_ROOT)

static void add(Diagnosis *d, CheckResult result, const char *message, const char *fix) {
        if (!ARRAY_PUSH(d->findings, ((Finding){ d->check, result, message, fix })))
                d->arena.exhausted = true;
        d->counts[result]++;
}

/* The agent's own messages read "CAUSE; FIX", or have the fix as their second sentence. */
static void add_message(Diagnosis *d, CheckResult result, const char *text, const char *usual_fix) {
        const char *cut = strstr(text, "; ") ?: strstr(text, ". ");

        if (cut)
                add(d, result, TEXT("%.*s", (int) (cut - text), text), TEXT("%s", cut + 2));
        else
                add(d, result, TEXT("%s", text), usual_fix);
}

static void check_kernel(const Facts *facts, Diagnosis *d) {
        if (strverscmp(facts->kernel, KERNEL_MIN) >= 0)
                pass("Linux %s", facts->kernel);
        else
                fail(TEXT("Linux %s is too old", facts->kernel), "boot Linux " KERNEL_MIN " or later");
}

static void check_cgroups(const Facts *facts, Diagnosis *d) {
        if (facts->cgroup_problem)
                add_message(d, CHECK_FAILED, facts->cgroup_problem, "mount cgroup2 at /sys/fs/cgroup");
}

static void check_btf(const Facts *facts, Diagnosis *d) {
        if (facts->config->eviction.sensor != SENSOR_BPF)
                pass("not needed, since keelet.sensor is fallback");
        else if (!facts->has_btf)
                warn("the kernel has no BTF, so keelet would poll memory and react later",
                     "boot a kernel that was built with CONFIG_DEBUG_INFO_BTF");
        else if (facts->is_locked_down)
                warn("lockdown forbids the BPF sensor, so keelet would poll memory",
                     "boot with lockdown=integrity in place of confidentiality");
}

static void check_psi(const Facts *facts, Diagnosis *d) {
        if (!facts->has_psi)
                warn("the kernel reports no stalls, so keelet sees only heavy thrashing in pods, and none in the system's services",
                     "add psi=1 to the kernel command line and reboot; the kernel needs CONFIG_PSI");
}

static void check_swap(const Facts *facts, Diagnosis *d) {
        if (facts->machine.swap.bytes > 0 && !facts->config->memory.has_limited_swap)
                warn(TEXT("%s is on, but containers get none of it and it does not count as headroom",
                          bytes_format(facts->machine.swap.bytes).text),
                     "to let pods use it, set memorySwap.swapBehavior to LimitedSwap");
}

static void check_oom_daemons(const Facts *facts, Diagnosis *d) {
        static const char *const daemons[] = { "earlyoom", "systemd-oomd", "oomd", "nohang" };

        for (size_t i = 0; i < ELEMENTSOF(daemons); i++)
                if (string_list_has(&facts->processes, daemons[i]))
                        warn(TEXT("%s is running, and may kill pods first with no regard to their priority",
                                  daemons[i]),
                             TEXT("systemctl mask --now %s", daemons[i]));
}

static void check_runtime(const Facts *facts, Diagnosis *d) {
        const RuntimeFacts *runtime = &facts->runtime;

        if (runtime->is_forbidden)
                forbidden(runtime->socket);
        else if (runtime->problem)
                add_message(d, CHECK_FAILED, runtime->problem, "start containerd or CRI-O");
        else
                pass("%s %s at %s", runtime->name, runtime->version, runtime->socket);
}

static void check_driver(const Facts *facts, Diagnosis *d) {
        CgroupDriver said = facts->runtime.driver, configured = facts->config->cgroup_driver;
        const char *used = cgroup_driver_names[said ?: configured ?: CGROUP_DRIVER_CGROUPFS];

        if (facts->runtime.problem)
                add(d, CHECK_UNKNOWN, NEEDS_RUNTIME, "see to the runtime first");
        else if (streq(used, "systemd") && !(facts->has_systemd && facts->has_dbus))
                fail(TEXT("the systemd driver needs %s, which is not running",
                          facts->has_systemd ? "D-Bus" : "systemd"),
                     facts->has_systemd ? "install dbus, then: systemctl start dbus" : "boot with systemd");
        else if (said == CGROUP_DRIVER_UNKNOWN && configured == CGROUP_DRIVER_UNKNOWN)
                warn("the runtime does not name its driver, so keelet assumes cgroupfs",
                     "set cgroupDriver to the runtime's");
        else if (configured != CGROUP_DRIVER_UNKNOWN && !streq(used, cgroup_driver_names[configured]))
                warn(TEXT("cgroupDriver is %s, but keelet follows the runtime, which uses %s",
                          cgroup_driver_names[configured], used),
                     TEXT("set cgroupDriver to %s, or change SystemdCgroup in containerd's configuration",
                          used));
        else
                pass("%s", used);
}

static void check_shims(const Facts *facts, Diagnosis *d) {
        if (facts->runtime.small_node == SMALL_NODE_MISMATCHED)
                warn("new pods do not share shims, because containerd's default handler has settings or features that " SMALL_NODE_HANDLER
                     " lacks",
                     "keelctl small-node enable");
        else if (facts->runtime.small_node == SMALL_NODE_ON)
                pass("the pods of a namespace share one");
        else if (streq(facts->runtime.name, "containerd"))
                pass("one for each pod; on a small node, save most of their memory with: keelctl small-node enable");
}

static void check_network(const Facts *facts, Diagnosis *d) {
        const RuntimeFacts *runtime = &facts->runtime;

        if (runtime->problem)
                add(d, CHECK_UNKNOWN, NEEDS_RUNTIME, "see to the runtime first");
        else if (runtime->gets_default_network && !facts->credential.path)
                pass("%s", "keelet sets up a pod network when a pod first needs one");
        else if (runtime->network_problem)
                warn(TEXT("only pods with hostNetwork can start: %s", runtime->network_problem),
                     facts->credential.path ? "install the cluster's network add-on"
                                            : runtime->default_network_problem ?: "correct the network configuration in /etc/cni/net.d");
        else
                FOREACH_ITEM(plugin, runtime->missing_plugins)
                        warn(TEXT("only pods with hostNetwork can start: %s has no plugin \"%s\"",
                                  runtime->plugin_directory, *plugin),
                             "install the CNI plugins there, or correct the runtime's bin_dir (Debian's containernetworking-plugins has them in /usr/lib/cni)");
}

/* NULL if the credential is usable. */
static const char *credential_fault(const Credential *credential, usec_t now, Diagnosis *d) {
        const Validity *validity = &credential->validity;

        if (credential->error < 0)
                return credential->problem;
        if (validity->until > 0 && now >= validity->until)
                return TEXT(
                        "%s: its certificate expired at %s; give a bootstrap kubeconfig with a new token, or join the node again",
                        credential->path, timestamp_format(validity->until).text);
        if (now < validity->from)
                return TEXT("%s: its certificate is not valid before %s; set this machine's clock",
                            credential->path, timestamp_format(validity->from).text);
        if (credential->lacks_program)
                return TEXT("%s: its exec plugin %s does not exist; install it", credential->path,
                            credential->exec_command);
        if (validity->until == 0 && !credential->has_token && !credential->exec_command &&
            startswith(credential->server, "https:"))
                return TEXT(
                        "%s: its user has no credential; give a client-certificate, a token or an exec plugin",
                        credential->path);
        return NULL;
}

static void check_usable_credential(const Credential *credential, usec_t now, Diagnosis *d) {
        const Validity *validity = &credential->validity;

        if (credential->exec_command)
                pass("%s runs %s for a credential for %s", credential->path, credential->exec_command,
                     credential->server);
        else if (validity->until == 0)
                pass("%s has %s for %s", credential->path, credential->has_token ? "a token" : "no user",
                     credential->server);
        /* Rotation comes at nine tenths of a certificate's life at the latest. */
        else if (validity->until - now < (validity->until - validity->from) / 10)
                warn(TEXT("%s: its certificate expires at %s, and is overdue for renewal", credential->path,
                          timestamp_format(validity->until).text),
                     "set rotateCertificates, and look for a pending request with: kubectl get csr");
        else
                pass("%s has a certificate for %s, valid until %s", credential->path, credential->server,
                     timestamp_format(validity->until).text);
}

/* keelet does not replace a kubeconfig that is merely broken. */
static bool is_replaceable(const Credential *credential, usec_t now) {
        return credential->error == -ENOENT ||
               (credential->validity.until > 0 && now >= credential->validity.until);
}

static void check_credentials(const Facts *facts, Diagnosis *d) {
        const Credential *own = &facts->credential, *bootstrap = &facts->bootstrap;
        const char *fault, *bootstrap_fault;

        if (!own->path)
                return;
        fault = credential_fault(own, facts->now, d);
        bootstrap_fault = bootstrap->path ? credential_fault(bootstrap, facts->now, d) : NULL;

        if (!fault)
                check_usable_credential(own, facts->now, d);
        else if (own->error == -EACCES || bootstrap->error == -EACCES)
                forbidden(own->error == -EACCES ? own->path : bootstrap->path);
        else if (bootstrap->path && !bootstrap_fault && is_replaceable(own, facts->now))
                pass("keelet would ask %s for a certificate, with %s", bootstrap->server, bootstrap->path);
        else {
                add_message(d, CHECK_FAILED, fault, "correct the file");
                if (bootstrap_fault && bootstrap->error != -ENOENT)
                        add_message(d, CHECK_FAILED, bootstrap_fault, "correct the file");
        }
}

static void check_providers(const Facts *facts, Diagnosis *d) {
        const char *path = facts->config->credential_provider_config;

        if (facts->forbidden_provider_file) {
                forbidden(facts->forbidden_provider_file);
                return;
        }
        FOREACH_ITEM(problem, facts->provider_problems)
                add_message(d, problem->severity == SEVERITY_WARNING ? CHECK_WARNING : CHECK_FAILED,
                            problem->message, "correct the file");
        if (path && facts->provider_problems.count == 0)
                pass("%s", path);
}

static void add_problems(Diagnosis *d, const Problems *problems, const char *file) {
        FOREACH_ITEM(problem, *problems) {
                _cleanup_free_ char *text = problem_format(problem, file);

                if (problem->severity == SEVERITY_WARNING)
                        add_message(d, CHECK_WARNING, text ?: problem->message,
                                    "remove it, if the node can do without");
                else
                        add_message(d, CHECK_FAILED, text ?: problem->message,
                                    file ? "correct the file" : "correct the flag");
        }
}

static void check_flags(const Facts *facts, Diagnosis *d) {
        static const char *const origins[] = {
                [ORIGIN_DEFAULTS_FILE] = "from " DEFAULTS_FILE,
                [ORIGIN_KEELET] = "from the keelet that is running",
                [ORIGIN_KUBELET] = "from the kubelet, which stops when keelet is started",
                [ORIGIN_KUBEADM] = "from the files that kubeadm wrote",
        };

        if (facts->as_kubelet && !string_list_has(&facts->processes, "kubelet"))
                fail("no kubelet is running", "start it, or leave out --as-kubelet");
        else if (facts->as_kubelet)
                pass("from the kubelet that is running");
        else if (facts->origin >= ORIGIN_KUBELET && !facts->unit_follows_kubeadm)
                warn(TEXT("taken %s, but keelet.service is not given them", origins[facts->origin]),
                     "install keelet-kubelet or keelet-kubeadm, or copy them into KEELET_ARGS in " DEFAULTS_FILE);
        else
                pass("%s", origins[facts->origin]);

        add_problems(d, &facts->flags.problems, NULL);
        if (facts->origin == ORIGIN_KUBELET && !facts->unit_follows_kubeadm)
                add_problems(d, &facts->kubelet.problems, NULL);
}

static void check_config(const Facts *facts, Diagnosis *d) {
        if (facts->forbidden_config) {
                forbidden(facts->forbidden_config);
                return;
        }
        if (!file_reports_have(&facts->config_reports, SEVERITY_REFUSAL))
                pass("%s", flag_text(facts->flags.values, "config") ?: flag_text(facts->flags.values, "config-dir") ?: "the defaults");
        FOREACH_ITEM(report, facts->config_reports)
                add_problems(d, &report->problems, report->path);

        if (facts->node_name_is_bad)
                fail(TEXT("\"%s\" cannot be a node's name", facts->node_name),
                     "give --hostname-override one of letters, digits, '-' and '.'");
}

static void check_manifests(const Facts *facts, Diagnosis *d) {
        FOREACH_JSON(problem, facts->manifest_problems) {
                const char *text = strempty(json_get_string(problem, "text")),
                           *file = strempty(json_get_string(problem, "file"));

                if (string_list_has(&facts->forbidden_manifests, file))
                        forbidden(file);
                else
                        add_message(d,
                                    streq(json_get_string(problem, "severity"), "warning") ? CHECK_WARNING
                                                                                           : CHECK_FAILED,
                                    text, "change the file, or " MOVE_PODS);
        }
}

static void check_pods(const Facts *facts, Diagnosis *d) {
        const AssignedPodFacts *pods = &facts->pods;

        if (pods->problem)
                add(d, CHECK_UNKNOWN, TEXT("cannot list this node's pods: %s", pods->problem),
                    facts->credential.error == -EACCES
                            ? AS_ROOT
                            : "run this again when the node's kubeconfig reaches the API server");
        else if (facts->credential.path && pods->problems.count == 0)
                pass("the API server has %zu for this node, and keelet supports each", pods->count);

        FOREACH_ITEM(problem, pods->problems) {
                const char *text = TEXT("pod %s: %s", problem->pod, problem->message);

                if (problem->kind == POD_UNSUPPORTED)
                        fail(text, MOVE_POD);
                else if (problem->kind == POD_WARNING)
                        warn(text, "unless the pod can do without that, move it to another node");
                else
                        add(d, CHECK_UNKNOWN, text,
                            "check that the pod's volumes are of kinds that keelet has");
        }
}

static void check_volumes(const Facts *facts, Diagnosis *d) {
        if (facts->pods_are_forbidden)
                add(d, CHECK_UNKNOWN, TEXT("no permission for %s/pods", facts->config->root_dir), AS_ROOT);

        FOREACH_ITEM(volume, facts->volumes)
                if (!TEXT_IN(volume->kind, "csi", "empty-dir", "configmap", "secret", "projected",
                             "downward-api", "nfs", "local-volume", "iscsi", "fc"))
                        fail(TEXT("pod %s has the %s %s %s, which keelet can neither mount nor unmount",
                                  volume->pod, volume->kind, volume->is_device ? "device" : "volume",
                                  volume->name),
                             MOVE_POD);
}

static void check_dns(const Facts *facts, Diagnosis *d) {
        if (facts->name_servers_are_local)
                warn(TEXT("%s names only servers on loopback, which pods cannot reach",
                          facts->config->resolv_conf),
                     "set resolvConf to a file that names the servers behind them");
}

static void check_plugins(const Facts *facts, Diagnosis *d) {
        FOREACH_ITEM(driver, facts->csi_drivers)
                pass("CSI driver %s", *driver);
}

static const struct {
        const char *name;
        void (*run)(const Facts *facts, Diagnosis *d);
        const char *otherwise; /* the message if the check adds no finding */
} checks[] = {
        { "kernel", check_kernel },
        { "cgroups", check_cgroups, "v2, with the memory, cpu and pids controllers" },
        { "btf", check_btf, "the kernel describes itself to the BPF sensor" },
        { "psi", check_psi, "the kernel reports stalls" },
        { "swap", check_swap, "none" },
        { "oom-daemon", check_oom_daemons, "no other one is running" },
        { "runtime", check_runtime },
        { "driver", check_driver },
        { "shims", check_shims, "no containerd has answered" },
        { "cni", check_network, "pods can get a network" },
        { "dns", check_dns, "pods get no name server on the node's loopback" },
        { "flags", check_flags },
        { "config", check_config },
        { "credentials", check_credentials, "none needed without a cluster" },
        { "providers", check_providers, "no image credential provider" },
        { "pods", check_pods, "none from an API server" },
        { "manifests", check_manifests, "no problem in static pods or local policy" },
        { "volumes", check_volumes, "no pod has a kind that keelet lacks" },
        { "plugins", check_plugins, "no CSI driver" },
};

int diagnose(const Facts *facts, Diagnosis *diagnosis) {
        for (size_t i = 0; i < ELEMENTSOF(checks); i++) {
                size_t before = diagnosis->findings.count;

                diagnosis->check = checks[i].name;
                checks[i].run(facts, diagnosis);
                if (diagnosis->findings.count == before)
                        add(diagnosis, CHECK_OK, checks[i].otherwise, NULL);
        }
        return diagnosis->arena.exhausted ? -ENOMEM : 0;
}

void diagnosis_done(Diagnosis *diagnosis) {
        free(diagnosis->findings.items);
        arena_done(&diagnosis->arena);
}
