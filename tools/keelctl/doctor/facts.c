/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/doctor/facts.h"

#include <ctype.h>
#include <sys/utsname.h>
#include <systemd/sd-daemon.h>

#include "cgroup/cgroupfs.h"
#include "config/load.h"
#include "daemon/startup.h"
#include "image/provider-config.h"
#include "kube-client/certificate-store.h"
#include "node/capacity.h"
#include "node/dns.h"
#include "node/resolv-conf.h"
#include "volume/directories.h"

#define KUBEADM_CONFIG "/var/lib/kubelet/config.yaml"
#define KUBEADM_FLAGS "/var/lib/kubelet/kubeadm-flags.env"
#define KUBEADM_KUBECONFIG "/etc/kubernetes/kubelet.conf"
#define KUBEADM_BOOTSTRAP "/etc/kubernetes/bootstrap-kubelet.conf"
#define KUBEADM_DROP_IN "/systemd/system/keelet.service.d/10-kubeadm.conf"

void facts_done(Facts *facts) {
        free(facts->processes.items);
        agent_flags_done(&facts->flags);
        agent_flags_done(&facts->kubelet);
        config_free(facts->config);
        file_reports_done(&facts->config_reports);
        free(facts->runtime.missing_plugins.items);
        problems_done(&facts->provider_problems);
        free(facts->pods.problems.items);
        json_decref(facts->manifest_problems);
        free(facts->forbidden_manifests.items);
        free(facts->volumes.items);
        free(facts->csi_drivers.items);
        arena_done(&facts->arena);
}

static bool exists(const char *path) {
        return access(path, F_OK) == 0;
}

/* "" if the file cannot be read. ret_size may be NULL. */
static char *read_text(Facts *facts, const char *path, size_t *ret_size) {
        _cleanup_free_ char *text = NULL;
        size_t size = 0;
        char *copy;

        if (file_read(path, MIB, &text, &size) < 0)
                size = 0;
        copy = arena_alloc(&facts->arena, size + 1, 1);
        if (copy && size > 0)
                memcpy(copy, text, size);
        if (ret_size)
                *ret_size = copy ? size : 0;
        return copy ?: "";
}

static void read_kernel(Facts *facts) {
        struct utsname host = {};
        Error error;

        (void) uname(&host);
        (void) machine_read(&facts->machine);

        facts->kernel = arena_strdup(&facts->arena, host.release);
        facts->cgroup_problem =
                cgroupfs_init(&error) < 0 ? arena_strdup(&facts->arena, error.message) : NULL;
        facts->has_systemd = sd_booted() > 0;
        facts->has_dbus = exists("/run/dbus/system_bus_socket");
        facts->has_btf = exists("/sys/kernel/btf/vmlinux");
        facts->is_locked_down =
                strstr(read_text(facts, "/sys/kernel/security/lockdown", NULL), "[confidentiality]");
        /* After psi=0, some kernels have the file and refuse to read it. */
        facts->has_psi = !isempty(read_text(facts, "/proc/pressure/memory", NULL));
}

static int add_flags_of_process(Facts *facts, const char *pid, AgentFlags *flags) {
        size_t size;
        char *words = read_text(facts, AT("/proc/%s/cmdline", pid), &size);
        size_t program = MIN(strlen(words) + 1, size);

        return agent_flags_add(flags, words + program, size - program);
}

/* An observer does not count: its flags are not those that the node would run with. */
static int add_flags_of_keelet(Facts *facts, const char *pid) {
        _cleanup_(agent_flags_done) AgentFlags flags = {};
        int r = add_flags_of_process(facts, pid, &flags);

        if (r >= 0 && !flag_is_on(flags.values, "observe")) {
                json_replace(&facts->flags.values, json_incref(flags.values));
                facts->origin = ORIGIN_KEELET;
        }
        return r;
}

/* Any user can name a process "kubelet", and a container may run a real one. */
static bool is_system_process(const char *pid) {
        _cleanup_free_ char *status = NULL;
        const char *ids;

        if (file_read(AT("/proc/%s/status", pid), 64 * KIB, &status, NULL) < 0 ||
            !strstr(status, "\nUid:\t0\t"))
                return false;
        ids = strstr(status, "\nNSpid:\t");
        return !ids || ids[strlen("\nNSpid:\t") + strlen(pid)] == '\n';
}

/* The package keelet-kubelet starts keelet through a link that is named kubelet. */
static bool runs_keelet(const char *pid) {
        char program[PATH_MAX] = "";

        return readlink(AT("/proc/%s/exe", pid), program, sizeof(program) - 1) > 0 &&
               TEXT_IN(basename(program), "keelet", "keelet (deleted)");
}

static int scan_processes(Facts *facts) {
        _cleanup_(names_done) Names entries = {};
        int r = 0;

        (void) directory_list("/proc", &entries);
        FOREACH_ITEM(pid, entries) {
                _cleanup_free_ char *name = NULL;

                if (!isdigit((unsigned char) (*pid)[0]) ||
                    file_read(AT("/proc/%s/comm", *pid), KIB, &name, NULL) < 0)
                        continue;
                name[strcspn(name, "\n")] = '\0';

                if (TEXT_IN(name, "keelet", "kubelet") && !is_system_process(*pid))
                        continue;
                if (streq(name, "kubelet") && runs_keelet(*pid) && text_replace(&name, "keelet") < 0)
                        return -ENOMEM;
                if (streq(name, "keelet"))
                        r = add_flags_of_keelet(facts, *pid);
                else if (streq(name, "kubelet") && !string_list_has(&facts->processes, name))
                        r = add_flags_of_process(facts, *pid, &facts->kubelet);
                if (r < 0)
                        return r;
                string_list_add(&facts->processes, &facts->arena, name);
        }
        return 0;
}

static int add_flags_of_file(Facts *facts, const char *path, const char *variable, AgentFlags *flags) {
        return agent_flags_add_variable(flags, &facts->arena, read_text(facts, path, NULL), variable);
}

static void use_kubelet_flags(Facts *facts) {
        facts->origin = ORIGIN_KUBELET;
        json_replace(&facts->flags.values, json_deep_copy(facts->kubelet.values));
}

/* If KEELET_ARGS names a configuration or a kubeconfig, keelet runs with those. Otherwise the best guess is
 * the kubelet's flags. */
static int choose_flags(Facts *facts) {
        _cleanup_(agent_flags_done) AgentFlags own = {};
        bool is_decided;
        int r;

        if (facts->as_kubelet) {
                use_kubelet_flags(facts);
                return 0;
        }

        facts->unit_follows_kubeadm =
                exists("/lib" KUBEADM_DROP_IN) || exists("/usr/local/lib" KUBEADM_DROP_IN);
        if (facts->origin == ORIGIN_KEELET)
                return 0;

        r = add_flags_of_file(facts, DEFAULTS_FILE, "KEELET_ARGS", &own);
        is_decided = !facts->unit_follows_kubeadm &&
                     (flag_text(own.values, "config") || flag_text(own.values, "kubeconfig"));

        if (!is_decided && string_list_has(&facts->processes, "kubelet")) {
                use_kubelet_flags(facts);
        } else if (!is_decided && exists(KUBEADM_CONFIG)) {
                facts->origin = ORIGIN_KUBEADM;
                agent_flags_set(&facts->flags, "config", KUBEADM_CONFIG);
                agent_flags_set(&facts->flags, "kubeconfig", KUBEADM_KUBECONFIG);
                agent_flags_set(&facts->flags, "bootstrap-kubeconfig", KUBEADM_BOOTSTRAP);
        }

        if (facts->origin == ORIGIN_KUBEADM || facts->unit_follows_kubeadm)
                r = r ?: add_flags_of_file(facts, KUBEADM_FLAGS, "KUBELET_KUBEADM_ARGS", &facts->flags) ?: add_flags_of_file(facts, "/etc/default/kubelet", "KUBELET_EXTRA_ARGS", &facts->flags);
        return r ?: add_flags_of_file(facts, DEFAULTS_FILE, "KEELET_ARGS", &facts->flags);
}

static int load_config(Facts *facts) {
        NodeName name;

        facts->config = config_load(facts->flags.values, &facts->config_reports);
        if (!facts->config)
                return -ENOMEM;

        config_check_machine(facts->config, &facts->machine, &facts->config_reports.items[0].problems);
        FOREACH_ITEM(report, facts->config_reports)
                if (is_forbidden(report->path, R_OK))
                        facts->forbidden_config = report->path;
        facts->node_name_is_bad = node_name_find(facts->config, &name) < 0;
        facts->node_name = arena_strdup(&facts->arena, name.text);
        return 0;
}

/* Like the daemon, prefers a valid certificate in the certificate directory to the kubeconfig's expired
 * one. */
static void use_stored_certificate(Facts *facts) {
        const FilePath path = certificate_current_path(facts->config->certificate_dir, CERTIFICATE_CLIENT);
        Validity *own = &facts->credential.validity, stored;

        if (own->until > 0 && own->until <= facts->now &&
            certificate_file_validity(path.text, &stored) >= 0 && stored.until > facts->now) {
                *own = stored;
                facts->credential.stored_certificate = arena_strdup(&facts->arena, path.text);
        }
}

static Credential load_credential(Facts *facts, const char *path) {
        _cleanup_(kubeconfig_freep) Kubeconfig *config = NULL;
        Credential credential = { .path = path };
        Error error;

        if (!path)
                return credential;

        credential.error = kubeconfig_load(path, &config, &error);
        if (credential.error < 0) {
                credential.problem = arena_strdup(&facts->arena, error.message);
                return credential;
        }
        credential.server = arena_strdup(&facts->arena, config->endpoint.server);
        credential.has_token = config->token;
        credential.exec_command = arena_strdup(&facts->arena, config->exec_command);
        /* A bare name is sought in the service's $PATH, which may differ from this user's. */
        credential.lacks_program = strchr(strempty(config->exec_command), '/') &&
                                   access(config->exec_command, X_OK) < 0 && errno == ENOENT;
        credential.validity = config->certificate ? config->validity : (Validity){};
        return credential;
}

/* On disk, only the name of a pod's log directory, NAMESPACE_NAME_UID, maps its UID to its name. */
static const char *pod_name(Facts *facts, const Names *logs, const char *uid) {
        FOREACH_ITEM(entry, *logs) {
                const char *first = strchr(*entry, '_'), *last = strrchr(*entry, '_');

                if (first != last && streq(last + 1, uid))
                        return arena_printf(&facts->arena, "%.*s/%.*s", (int) (first - *entry), *entry,
                                            (int) (last - first - 1), first + 1);
        }
        return arena_strdup(&facts->arena, uid);
}

typedef struct PodVolumeScan {
        Facts *facts;
        const char *pod;
} PodVolumeScan;

static void add_volume(void *userdata, const VolumeDirectory *directory) {
        const PodVolumeScan *scan = userdata;
        Arena *arena = &scan->facts->arena;
        PodVolume volume = {
                scan->pod,
                arena_strdup(arena, startswith(directory->plugin, "kubernetes.io~") ?: directory->plugin),
                arena_strdup(arena, directory->name),
                directory->is_device,
        };

        if (!ARRAY_PUSH(scan->facts->volumes, volume))
                arena->exhausted = true;
}

static void scan_root_directory(Facts *facts) {
        _cleanup_(names_done) Names uids = {}, logs = {}, plugins = {};
        const char *root = facts->config->root_dir;

        facts->pods_are_forbidden = directory_list(FILE_PATH("%s/pods", root), &uids) == -EACCES;
        (void) directory_list(facts->config->pod_logs_dir, &logs);
        FOREACH_ITEM(uid, uids)
                (void) volume_directories_visit(root, *uid, add_volume,
                                                &(PodVolumeScan){ facts, pod_name(facts, &logs, *uid) });

        (void) directory_list(FILE_PATH("%s/plugins", root), &plugins);
        FOREACH_ITEM(name, plugins)
                if (exists(FILE_PATH("%s/plugins/%s/csi.sock", root, *name)))
                        string_list_add(&facts->csi_drivers, &facts->arena, *name);
}

static void load_providers(Facts *facts) {
        const Config *config = facts->config;
        _cleanup_(file_reports_done) FileReports files = {};

        if (!config->credential_provider_config)
                return;

        if (is_forbidden(config->credential_provider_dir, X_OK))
                facts->forbidden_provider_file = config->credential_provider_dir;
        (void) file_reports_list(config->credential_provider_config, &files);
        FOREACH_ITEM(file, files)
                if (!file->skipped && is_forbidden(file->path, R_OK))
                        facts->forbidden_provider_file = arena_strdup(&facts->arena, file->path);

        provider_config_free(provider_config_load(config->credential_provider_config,
                                                  config->credential_provider_dir,
                                                  &facts->provider_problems));
}

static void read_resolver(Facts *facts) {
        _cleanup_free_ char *text = NULL;
        Error error;

        facts->name_servers_are_local = facts->config->resolv_conf &&
                                        resolv_conf_read(facts->config->resolv_conf,
                                                         /* host_network= */ false, &text, &error) >= 0 &&
                                        resolv_conf_is_local(text);
}

bool facts_support_pod(const Facts *facts, const PodSpec *spec, PodAdmitResult *result) {
        return pod_is_supported(spec, facts->config, &facts->machine,
                                facts->runtime.problem ? &all_runtime_features : &facts->runtime.features,
                                result);
}

int facts_gather(Facts *facts, const char *config, const char *kubeconfig) {
        char directory[PATH_MAX];
        int r;

        facts->now = clock_realtime();
        read_kernel(facts);
        r = scan_processes(facts) ?: choose_flags(facts);
        if (r < 0)
                return r;

        agent_flags_set(&facts->flags, "config", config);
        /* keelctl's option may be relative, and the daemon's flag may not. */
        if (kubeconfig && kubeconfig[0] != '/' && getcwd(directory, sizeof(directory)))
                kubeconfig = arena_printf(&facts->arena, "%s/%s", directory, kubeconfig);
        agent_flags_set(&facts->flags, "kubeconfig", kubeconfig);
        r = load_config(facts) ?: facts_ask_runtime(facts) ?: facts_read_static_pods(facts);
        if (r < 0)
                return r;

        facts->credential = load_credential(facts, facts->config->kubeconfig);
        use_stored_certificate(facts);
        facts->bootstrap = load_credential(facts, facts->config->bootstrap_kubeconfig);
        load_providers(facts);
        read_resolver(facts);
        scan_root_directory(facts);
        r = facts_ask_api_server(facts);
        return facts->arena.exhausted ? -ENOMEM : r;
}
