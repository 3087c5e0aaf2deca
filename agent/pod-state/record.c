/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/record.h"

#include "base/log.h"
#include "keelet/control.h"

#define RECORD_BYTES_MAX (256 * MIB)

static const CheckpointType record_checkpoint = { KEELET_STATE_DIR "/pods", 1 };
const CheckpointType health_checkpoint = { KEELET_RUNTIME_DIR "/health", 1 };
const CheckpointType assignment_checkpoint = { KEELET_RUNTIME_DIR "/assigned", 1 };

/* The UID keeps the directory's name unique, so the pod's name is cut to fit NAME_MAX. */
static char *log_directory_in(const char *parent, const Metadata *metadata) {
        size_t room = NAME_MAX - strlen(metadata->namespace) - strlen(metadata->uid) - strlen("__");

        return text_printf("%s/%s_%.*s_%s", parent, metadata->namespace, (int) room, metadata->name,
                           metadata->uid);
}

int pod_record_init(PodRecord *record, PodSpec *spec, const Config *config) {
        const Metadata *metadata = &spec->metadata;

        *record = (PodRecord){
                .spec = pod_spec_ref(spec),
                .start_time = clock_realtime(),
                .directory = text_printf("%s/pods/%s", config->root_dir, metadata->uid),
                .log_directory = log_directory_in(config->pod_logs_dir, metadata),
        };
        return record->directory && record->log_directory ? 0 : -ENOMEM;
}

void pod_record_done(PodRecord *record) {
        pod_spec_unref(record->spec);
        free(record->directory);
        free(record->log_directory);
        json_decref(record->last_runs);
        json_decref(record->claims);
        *record = (PodRecord){};
}

void pod_record_find_cgroup(PodRecord *record) {
        for (CgroupDriver driver = CGROUP_DRIVER_SYSTEMD; driver <= CGROUP_DRIVER_CGROUPFS; driver++)
                for (QosClass qos = 0; qos < QOS_COUNT; qos++) {
                        CgroupPath path = cgroup_pod_path(driver, qos, record->spec->metadata.uid);

                        if (cgroup_has_file(&path, "."))
                                record->cgroup = path;
                }
}

static json_t *floor_format(const ContainerResources *floor) {
        if (!floor->known)
                return NULL;
        return json_pack("{s:I, s:I, s:I}", "cpuShares", (json_int_t) floor->cpu_shares, "cpuQuotaUsec",
                         (json_int_t) floor->cpu_quota_usec, "memoryBytes",
                         (json_int_t) floor->memory_bytes);
}

static ContainerResources floor_parse(const json_t *json) {
        return (ContainerResources){
                .known = json_is_object(json),
                .cpu_shares = json_get_integer(json, "cpuShares"),
                .cpu_quota_usec = json_get_integer(json, "cpuQuotaUsec"),
                .memory_bytes = json_get_integer(json, "memoryBytes"),
        };
}

static json_t *cluster_id_format(const ClusterId *id) {
        if (isempty(id->server.hex))
                return NULL;
        return json_pack("{s:s, s:s}", "server", id->server.hex, "authority", id->authority.hex);
}

static ClusterId cluster_id_parse(const json_t *json) {
        ClusterId id = {};

        (void) TEXT_FORMAT(id.server.hex, "%s", strempty(json_get_string(json, "server")));
        (void) TEXT_FORMAT(id.authority.hex, "%s", strempty(json_get_string(json, "authority")));
        return id;
}

char *pod_record_format(const PodRecord *record) {
        const PodOrigin *origin = &record->spec->origin;
        json_t *members = json_build((JsonMembers){
                { "assigned", record->spec->assigned ? json_true() : NULL },
                { "file", json_text(origin->file) },
                { "writtenName", json_string(origin->written_name) },
                { "hash", json_string(origin->hash) },
                { "specHash", json_string(origin->spec_hash) },
                { "workload", json_string(origin->workload) },
                { "cluster", cluster_id_format(&record->cluster) },
                { "runtimeHandler", json_string(record->spec->runtime_handler) },
                { "startTime", json_timestamp(record->start_time) },
                { "preemptedAt", json_timestamp(record->preempted_at) },
                { "shutDownAt", json_timestamp(record->shut_down_at) },
                { "evictedAtUsec", record->evicted_at > 0 ? json_integer(record->evicted_at) : NULL },
                { "evictionBackOffUsec",
                  record->evicted_at > 0 ? json_integer(record->eviction_backoff) : NULL },
                { "lackedHandler", record->lacked_handler ? json_true() : NULL },
                { "evicted", record->evicted ? json_true() : NULL },
                { "expired", record->expired ? json_true() : NULL },
                { "resizingFrom", floor_format(&record->resize_floor) },
                { "cgroup", json_string(record->cgroup.text) },
                { "directory", json_text(record->directory) },
                { "logDirectory", json_text(record->log_directory) },
                { "lastRuns", json_incref(record->last_runs) },
                { "claims", json_incref(record->claims) },
                { "pod", pod_spec_to_json(record->spec) },
        });

        return checkpoint_format(&record_checkpoint, members);
}

/* A pod's directory, log directory and cgroup are deleted with it, so a damaged record must not be able to
 * name any others. */
static bool is_own_directory(const char *path, const char *separator, const PodSpec *spec) {
        return path && path[0] == '/' && endswith(path, FILE_PATH("%s%s", separator, spec->metadata.uid));
}

static int record_from_json(const json_t *json, PodRecord *ret, Error *error) {
        _cleanup_(pod_record_done) PodRecord record = {};
        _cleanup_(problems_done) Problems problems = {};
        const PodOrigin origin = {
                .file = json_get_string(json, "file"),
                .written_name = json_get_string(json, "writtenName"),
                .hash = json_get_string(json, "hash"),
                .spec_hash = json_get_string(json, "specHash"),
                .workload = json_get_string(json, "workload"),
        };
        const char *handler = json_get_string(json, "runtimeHandler");

        bool assigned = json_is_true(json_object_get(json, "assigned"));

        if ((!assigned && (!origin.file || !origin.written_name || !origin.hash)) ||
            timestamp_parse(strempty(json_get_string(json, "startTime")), &record.start_time) < 0 ||
            record.start_time <= 0)
                return error_set(error, -EBADMSG, "it is not a pod record");

        record.spec = assigned          ? pod_spec_decode_assigned(json_object_get(json, "pod"))
                      : origin.workload ? pod_spec_decode_controlled(json_object_get(json, "pod"), &problems)
                                        : pod_spec_decode_stored(json_object_get(json, "pod"), &problems);
        if (!record.spec || !record.spec->metadata.uid)
                return error_set(error, -EBADMSG, "its pod is not valid");
        record.preempted_at = json_get_timestamp(json, "preemptedAt");
        record.shut_down_at = json_get_timestamp(json, "shutDownAt");
        record.evicted_at = MAX(json_get_integer(json, "evictedAtUsec"), 0);
        record.eviction_backoff =
                CLAMP(json_get_integer(json, "evictionBackOffUsec"), 0, 60 * USEC_PER_MINUTE);
        record.cluster = cluster_id_parse(json_object_get(json, "cluster"));
        record.lacked_handler = json_is_true(json_object_get(json, "lackedHandler"));
        record.evicted = json_is_true(json_object_get(json, "evicted"));
        record.expired = json_is_true(json_object_get(json, "expired"));
        record.resize_floor = floor_parse(json_object_get(json, "resizingFrom"));
        record.last_runs = json_incref(json_object_get(json, "lastRuns"));
        record.claims = json_incref(json_object_get(json, "claims"));
        if (handler)
                record.spec->runtime_handler = arena_strdup(&record.spec->arena, handler);
        if ((!assigned && pod_spec_set_origin(record.spec, &origin) < 0) || record.spec->arena.exhausted ||
            text_replace(&record.directory, json_get_string(json, "directory")) < 0 ||
            text_replace(&record.log_directory, json_get_string(json, "logDirectory")) < 0)
                return error_set(error, -ENOMEM, "%m");

        (void) TEXT_FORMAT(record.cgroup.text, "%s", strempty(json_get_string(json, "cgroup")));
        if (!cgroup_is_of_pod(&record.cgroup, record.spec->metadata.uid) ||
            !is_own_directory(record.directory, "/pods/", record.spec) ||
            !is_own_directory(record.log_directory, "_", record.spec))
                return error_set(error, -EBADMSG, "it names a place that is not its pod's");

        /* A record may name a log directory that is too long to have been created. */
        if (strlen(strrchr(record.log_directory, '/') + 1) > NAME_MAX) {
                _cleanup_free_ char *parent = record.log_directory;

                *strrchr(parent, '/') = '\0';
                record.log_directory = log_directory_in(parent, &record.spec->metadata);
                if (!record.log_directory)
                        return error_set(error, -ENOMEM, "%m");
        }

        *ret = record;
        record = (PodRecord){};
        return 0;
}

int pod_record_parse(const char *text, PodRecord *ret, Error *error) {
        _cleanup_json_ json_t *json = NULL;
        int r = checkpoint_parse(&record_checkpoint, text, &json);

        if (r == -EPROTONOSUPPORT)
                return error_set(error, r, "it was written by a later release of keelet");
        return r < 0 ? error_set(error, r, "it is not a pod record") : record_from_json(json, ret, error);
}

int pod_record_save(const char *uid, const char *text) {
        return checkpoint_write(&record_checkpoint, uid, text);
}

int pod_record_remove(const char *uid, Error *error) {
        int r;

        (void) checkpoint_remove(&health_checkpoint, uid);
        (void) checkpoint_remove(&assignment_checkpoint, uid);
        r = checkpoint_remove(&record_checkpoint, uid);
        return r < 0 ? error_set(error, r, "cannot remove %s: %m",
                                 checkpoint_path(&record_checkpoint, uid).text)
                     : 0;
}

static int load(const char *name, PodRecord *ret) {
        _cleanup_free_ char *text = NULL;
        FilePath path = file_path("%s/%s", record_checkpoint.directory, name);
        FilePath aside = file_path("%s.damaged", path.text);
        Error error;
        int r;

        r = file_read(path.text, RECORD_BYTES_MAX, &text, NULL);
        r = r < 0 ? error_set(&error, r, "%m") : pod_record_parse(text, ret, &error);
        if (r == -EBADMSG && rename(path.text, aside.text) == 0)
                log_warning("Set %s aside as %s, because %s. Its pod goes by its manifest.", path.text,
                            aside.text, error.message);
        else if (r < 0)
                log_warning("Ignoring %s: %s. Its pod goes by its manifest.", path.text, error.message);
        return r;
}

int pod_records_load(int (*visit)(PodRecord *record, void *userdata), void *userdata) {
        _cleanup_(names_done) Names names = {};
        int r = directory_list(record_checkpoint.directory, &names);

        FOREACH_ITEM(name, names) {
                _cleanup_(pod_record_done) PodRecord record = {};

                if (r >= 0 && endswith(*name, ".json") && load(*name, &record) >= 0)
                        r = visit(&record, userdata);
        }
        return r;
}
