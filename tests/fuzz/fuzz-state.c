/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's record, a decision, or the checkpoint of devices. */
#include "eviction/decision-record.h"
#include "fuzz.h"
#include "plugin/registry.h"
#include "pod-state/container-gc.h"
#include "pod-state/last-runs.h"
#include "pod-state/record.h"
#include "resource/manager.h"

static void read_record(const char *text) {
        _cleanup_(pod_record_done) PodRecord record = {}, again = {};
        _cleanup_(pod_state_done) PodState state = {};
        _cleanup_free_ char *rewritten = NULL;

        if (pod_record_parse(text, &record, &(Error){}) < 0)
                return;
        rewritten = pod_record_format(&record);
        require(rewritten && pod_record_parse(rewritten, &again, &(Error){}) >= 0);
        require(pod_state_init(&state, record.spec) >= 0);
        last_runs_restore(&state, record.last_runs);
}

static void read_decision(const json_t *record) {
        _cleanup_json_ json_t *again = NULL;

        (void) decision_record_concerns(record, "default", "web");
        (void) decision_replay(record, &(ReplaySettings){}, &again, &(Error){});
}

static bool is_present(const char *pod_uid, void *userdata) {
        return strlen(pod_uid) % 2 == 0;
}

static void on_change(void *userdata) {
        *(bool *) userdata = true;
}

static void read_device_checkpoint(const char *text) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        const char *directory = fuzz_directory();
        FieldPath path = field_path("%s/devices.json", directory);
        bool has_changed = false;
        PluginRegistry *registry;
        ResourceManager *resources;

        require(sd_event_new(&event) >= 0 && file_replace(path.text, text) >= 0);

        const Node node = { .event = event, .config = &(const Config){} };

        require(plugin_registry_new(event, AT("%s/registry", directory), &registry) >= 0);
        require(resource_manager_new(&node, registry,
                                     &(ResourcePaths){ path.text, directory, AT("%s/plugins", directory) },
                                     on_change, &has_changed, &resources) >= 0);
        json_decref(resource_manager_report(resources));
        resource_manager_release_orphans(resources, is_present, NULL);
        while (!has_changed)
                require(sd_event_run(event, 10 * USEC_PER_SEC) > 0);
        plugin_registry_free(registry);
        resource_manager_free(resources);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *text = fuzz_text(data, size);
        _cleanup_json_ json_t *json = json_loads(text, 0, NULL);

        read_record(text);
        read_decision(json);
        /* It is slow, as it writes to the disk. */
        if (json_object_get(json, "bootID"))
                read_device_checkpoint(text);
        return 0;
}
