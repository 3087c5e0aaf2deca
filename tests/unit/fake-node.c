/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-node.h"

#include <glob.h>

#include "base/file.h"
#include "fake-child.h"
#include "fake-clock.h"
#include "fake-csi.h"
#include "fake-nftables.h"
#include "fake-scsi.h"
#include "node/inhibitor.h"
#include "pod/describe.h"

DECLARE_FAKE(inhibitor_free);
DECLARE_FAKE(inhibitor_new);
DECLARE_FAKE(inhibitor_release);
DECLARE_FAKE(inhibitor_require);

/* An agent that does this much without waiting is in a loop. */
#define BUSY_STEPS_MAX 20000

Agent agent;
FakeLogind logind;

static const Machine machine = {
        .cpu_millis = 4000,
        .memory_bytes = FAKE_MEMORY_BYTES,
        .pids = FAKE_PID_MAX,
        .storage_bytes = FAKE_DISK_BYTES,
};

static struct FakeNode {
        sd_event *event;
        const char *settings;
        bool in_cluster, in_cloud;
        StringMap labels;
        Config *config; /* NULL while the agent is stopped */
        json_t *kept;

        FILE *real_stderr;
        char *log;
        size_t log_size;
        bool has_passed;
} node;

/* Time */

/* Each step takes a microsecond, since some of the agent's deadlines pass only once they are behind it. */
static bool step(void) {
        fake_threads_wait();
        fake_clock_set(clock_monotonic() + 1);
        fake_kernel_update();
        return fake_runtime_apply_kills() || fake_threads_run_evictor() || sd_event_run(node.event, 0) > 0;
}

void run_for(double seconds) {
        usec_t end = clock_monotonic() + (usec_t) (seconds * USEC_PER_SEC);

        for (;;) {
                for (unsigned steps = 0; step(); steps++)
                        if (steps == BUSY_STEPS_MAX)
                                fail_msg("the agent never comes to rest");
                if (clock_monotonic() >= end)
                        return;

                usec_t next = fake_clock_next_deadline();

                fake_clock_set(CLAMP(next, clock_monotonic(), end));
        }
}

/* The agent */

static Config *new_config(void) {
        Config *config = config_from_settings(node.settings);

        config->node_ips.primary = "192.0.2.1";
        config->kubeconfig = node.in_cluster ? "/etc/kubernetes/kubelet.conf" : NULL;
        config->node_ips.is_given = true;
        config->has_cloud_provider = node.in_cloud;
        config->node_labels = node.labels;
        config->eviction.sensor = SENSOR_FALLBACK;
        return config;
}

void start_agent_again(void) {
        assert_null(node.config);
        fake_kernel_update();
        node.config = new_config();
        assert_int_equal(agent_init(&agent, node.event, node.config, &machine, FAKE_NODE_NAME), 0);
        assert_int_equal(agent_load_sources(&agent), 0);
        run_for(1);
}

void start_agent(const char *settings) {
        node.settings = settings;
        node.in_cluster = false;
        start_agent_again();
}

void start_agent_in_cluster(const char *settings) {
        node.settings = settings;
        node.in_cluster = true;
        start_agent_again();
}

void start_agent_in_cloud(const char *settings) {
        node.in_cloud = true;
        start_agent_in_cluster(settings);
}

void start_agent_with_labels(StringMap labels) {
        node.labels = labels;
        start_agent_in_cluster("");
}

void reload_agent(const char *settings) {
        Config *old = node.config;

        node.settings = settings;
        node.config = new_config();
        agent_set_config(&agent, node.config);
        config_free(old);
        assert_int_equal(agent_load_sources(&agent), 0);
        run_for(1);
}

void stop_agent(void) {
        if (node.config)
                agent_done(&agent);
        agent = (Agent){};
        config_free(TAKE_PTR(node.config));
}

void restart_agent(void) {
        stop_agent();
        start_agent_again();
}

void reboot_node(void) {
        stop_agent();
        fake_runtime_kill_all();
        fake_kernel_reboot();
}

/* Manifests */

const char *pod_manifest(const char *name, const char *metadata, const char *spec) {
        return TEXT("{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {%s}}\n", name, metadata,
                    spec);
}

void apply_file(const char *name, const char *text) {
        write_file(TEXT(MANIFESTS "/%s.yaml", name), text);
        run_for(0.5);
}

void apply_pod(const char *name, const char *spec) {
        apply_file(name, pod_manifest(name, "", spec));
}

void remove_file(const char *name) {
        assert_int_equal(unlink(TEXT(MANIFESTS "/%s.yaml", name)), 0);
        run_for(1.5);
}

/* What a user sees */

const json_t *keep_json(json_t *json) {
        assert_int_equal(json_array_append_new(node.kept, json), 0);
        return json;
}

static const json_t *find_item(const json_t *array, const char *key) {
        int64_t index;

        if (text_to_int64(key, &index) >= 0)
                return json_array_get(array, (size_t) index);
        FOREACH_JSON(item, array)
                if (streq(json_get_string(item, "name") ?: json_get_string(item, "type"), key))
                        return item;
        return NULL;
}

const char *json_at(const json_t *json, const char *path) {
        _cleanup_free_ char *dump = NULL;
        char *rest = TEXT("%s", path);

        for (const char *key; (key = strsep(&rest, "."));)
                json = json_is_array(json) ? find_item(json, key) : json_object_get(json, key);
        if (!json || json_is_string(json))
                return json ? TEXT("%s", json_string_value(json)) : NULL;
        dump = json_dumps(json, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS);
        return TEXT("%s", dump);
}

static bool is_name_of(const char *full_name, const char *name) {
        return streq(full_name, name) || streq(full_name, TEXT("%s-" FAKE_NODE_NAME, name));
}

static const PodView *find_pod(const char *name) {
        FOREACH_POD_VIEW(view, pod_manager_view(agent.manager)->pods)
                if (pod_is_visible(view->state) && is_name_of(view->record->spec->metadata.name, name))
                        return view;
        return NULL;
}

const json_t *get_pod(const char *name) {
        const PodView *view = find_pod(name);

        return view ? json_object_get(keep_json(pod_details_to_json(view)), "pod") : NULL;
}

static const char *container_summary(const json_t *status) {
        const char *restarts = json_at(status, "restartCount");
        const char *state =
                json_at(status, "state.waiting.reason") ?: json_at(status, "state.terminated.reason");

        if (!state)
                state = json_is_true(json_object_get(status, "ready")) ? "Ready" : "Running";
        return TEXT("%s=%s%s", json_at(status, "name"), state,
                    streq(restarts, "0") ? "" : TEXT("(%s)", restarts));
}

const char *pod_summary(const json_t *pod) {
        static const char *const lists[] = { "initContainerStatuses", "containerStatuses",
                                             "ephemeralContainerStatuses" };
        const json_t *status = json_object_get(pod, "status");
        const char *summary = json_at(status, "phase"), *separator = ": ";

        if (json_at(status, "reason"))
                summary = TEXT("%s/%s", summary, json_at(status, "reason"));
        FOREACH_ITEM(list, CASES(lists))
                FOREACH_JSON(container, json_object_get(status, *list)) {
                        summary = TEXT("%s%s%s", summary, separator, container_summary(container));
                        separator = " ";
                }
        return summary;
}

const char *event_message(const char *pod, const char *reason) {
        const char *message = NULL;

        FOREACH_JSON(event, keep_json(event_log_to_json(&agent.events, FAKE_NODE_NAME, NULL)))
                if (streq(json_at(event, "reason"), reason) &&
                    is_name_of(json_at(event, "involvedObject.name"), pod ?: FAKE_NODE_NAME))
                        message = json_at(event, "message");
        return message;
}

const json_t *get_decisions(void) {
        return keep_json(history_records(agent.history));
}

const char *agent_log(void) {
        (void) fflush(stderr);
        return TEXT("%s", node.log);
}

const char *pod_directory(const char *name) {
        return TEXT("/var/lib/kubelet/pods/%s", fake_sandbox(name)->config->metadata->uid);
}

const char *pod_record_path(const char *name) {
        return TEXT("/var/lib/keelet/pods/%s.json", fake_sandbox(name)->config->metadata->uid);
}

const char *pod_cgroup_value(const char *name, const char *file) {
        const char *text = read_file(
                TEXT("/sys/fs/cgroup%s/%s", fake_sandbox(name)->config->linux->cgroup_parent, file));

        return text ? TEXT("%.*s", (int) strcspn(text, "\n"), text) : NULL;
}

const char *find_leftovers(void) {
        static const char *const patterns[] = {
                "/var/lib/keelet/pods/*",         "/var/lib/kubelet/pods/*", "/var/log/pods/*",
                "/var/log/containers/*",          "/run/keelet/*/*.json",    "/sys/fs/cgroup/kubepods/pod*",
                "/sys/fs/cgroup/kubepods/*/pod*",
        };
        const char *leftovers = fake_sandbox_names();
        glob_t found;

        FOREACH_ITEM(pattern, CASES(patterns))
                if (glob(*pattern, 0, NULL, &found) == 0) {
                        leftovers = TEXT("%s %s", leftovers, found.gl_pathv[0]);
                        globfree(&found);
                }
        return leftovers;
}

void expect_contains_at(const char *text, const char *words, const char *file, int line) {
        if (!text || !strstr(text, words))
                expect_text_at("a part of the text", text, words, file, line);
}

/* logind */

struct Inhibitor {
        InhibitorHandler handler;
        void *userdata;
};

static Inhibitor the_inhibitor;

Inhibitor *FAKE(inhibitor_new)(sd_event *event, const char *drop_in_directory, InhibitorHandler handler,
                               void *userdata) {
        the_inhibitor = (Inhibitor){ handler, userdata };
        return &the_inhibitor;
}

Inhibitor *FAKE(inhibitor_free)(Inhibitor *inhibitor) {
        the_inhibitor = (Inhibitor){};
        logind = (FakeLogind){};
        return NULL;
}

void FAKE(inhibitor_require)(Inhibitor *inhibitor, usec_t delay) {
        logind = (FakeLogind){ .delay = delay };
}

void FAKE(inhibitor_release)(Inhibitor *inhibitor) {
        logind.is_released = true;
}

void logind_announce(bool shutting_down) {
        assert_non_null(the_inhibitor.handler);
        the_inhibitor.handler(the_inhibitor.userdata, shutting_down);
}

/* The fixture */

int fake_node_setup(void **state) {
        node = (struct FakeNode){ .kept = json_array(), .real_stderr = stderr };
        fake_child = (FakeChild){};
        fake_nftables = (FakeNftables){};
        fake_clock_reset();
        fake_kernel_start();
        assert_int_equal(directory_make(MANIFESTS, 0755), 0);

        assert_true(sd_event_new(&node.event) >= 0);
        fake_runtime_start(node.event);
        fake_cluster_start(node.event);
        fake_csi_reset();
        fake_scsi = (FakeScsi){};
        stderr = open_memstream(&node.log, &node.log_size);
        return 0;
}

void fake_node_run(void **state) {
        ((void (*)(void)) * state)();
        stop_agent();
        node.has_passed = true;
}

static void print_pods(void) {
        FOREACH_POD_VIEW(view, pod_manager_view(agent.manager)->pods) {
                const json_t *pod = keep_json(pod_to_json(view));

                (void) fprintf(stderr, "pod %s: %s; %s\n", json_at(pod, "metadata.name"), pod_summary(pod),
                               json_at(pod, "status.message") ?: "no message");
        }
}

int fake_node_teardown(void **state) {
        fake_threads_wait();
        if (agent.manager)
                print_pods();
        (void) fclose(stderr);
        stderr = node.real_stderr;
        if (!node.has_passed)
                (void) fputs(node.log, stderr);
        free(node.log);

        stop_agent();
        fake_cluster_stop();
        fake_runtime_stop();
        sd_event_unref(node.event);
        json_decref(node.kept);
        fake_kernel_stop();
        return 0;
}
