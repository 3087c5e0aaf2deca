/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/sources.h"

#include "standalone/url.h"

/* Which of two definitions of one name wins, strongest first. */
typedef enum Precedence {
        PRECEDENCE_UNCHANGED, /* the definition was in force before */
        PRECEDENCE_EDITED,    /* the same file defined the name before */
        PRECEDENCE_NEW,
        PRECEDENCE_ABSENT, /* the file is missing, and only stays in force */
        PRECEDENCE_COUNT,
} Precedence;

/* Names in the last-good store that are no file's path. This one maps each policy object to the file that
 * defined it. */
#define HOLDERS_PATH "holders"

/* These list the files of each directory. */
#define POLICY_INDEX "policy-files"
#define MANIFEST_INDEX "manifest-files"

/* The files of the policy directory, then the manifests, then the URLs. A break does not leave the loop. */
#define FOREACH_SOURCE_FILE(file, sources)                                   \
        for (int _which = 0; _which < 3; _which++)                           \
                FOREACH_ITEM(file, (_which == 0   ? &(sources)->policy_files \
                                    : _which == 1 ? &(sources)->manifests    \
                                                  : &(sources)->urls)        \
                                           ->files)

void sources_done(Sources *sources) {
        source_directory_done(&sources->policy_files);
        source_directory_done(&sources->manifests);
        source_directory_done(&sources->urls);
        pod_spec_list_done(&sources->wanted);
        local_policy_done(&sources->policy);
}

int sources_remember(Sources *sources, PodSpec *spec, bool is_gone) {
        bool is_url = origin_is_url(spec->origin.file);

        return source_directory_remember(is_url ? &sources->urls : &sources->manifests, spec,
                                         is_gone && !is_url)
                       ?: pod_spec_list_add(&sources->wanted, spec);
}

int sources_remember_object(Sources *sources, const SourceSettings *settings, PolicyObject *object) {
        bool is_policy_file = settings->policy_path &&
                              !streq(settings->policy_path, settings->manifest_path) &&
                              file_is_within(object->file, settings->policy_path);
        SourceFile *file = source_directory_add(
                is_policy_file ? &sources->policy_files : &sources->manifests, object->file);

        if (!file)
                return -ENOMEM;
        file->is_forgotten = false;
        return policy_object_list_add(&file->content.objects, object);
}

/* wanted_before is an index of the PodSpecs that were in force. */
static Precedence pod_precedence(const TextMap *wanted_before, const SourceFile *file, const PodSpec *spec) {
        const PodSpec *before = pod_index_find(wanted_before, spec);

        if (file->absence != MISSING_NONE)
                return PRECEDENCE_ABSENT;
        if (!before || !streq(before->origin.file, spec->origin.file))
                return PRECEDENCE_NEW;
        return streq(before->origin.hash, spec->origin.hash) ? PRECEDENCE_UNCHANGED : PRECEDENCE_EDITED;
}

/* A file that was just renamed clashes with its old name, which stays in force for a moment. That is no
 * error, and the old name has no report. */
static int add_pod(PodSpecList *wanted, TextMap *holders, const SourceFile *file, PodSpec *spec) {
        const SourceFile *holder = pod_index_find(holders, spec);

        if (!holder && wanted->count < SOURCE_PODS_MAX)
                return pod_index_add(holders, spec, file) ?: pod_spec_list_add(wanted, spec);

        if (file->report && !holder)
                problem_error(
                        &file->report->problems, "",
                        "pod \"%s\" is left out, because the files hold more than %u pods; remove some",
                        spec->origin.written_name, SOURCE_PODS_MAX);
        else if (file->report && holder->report)
                problem_error(
                        &file->report->problems, "metadata.name",
                        "pod \"%s\" has the same name or UID as one in %s, which runs instead; rename or remove one",
                        spec->origin.written_name, holder->path);
        return 0;
}

/* Drops from a missing file the pods that have moved to another, so that they do not come back when that
 * other file is removed. */
static void drop_moved_pods(const TextMap *holders, SourceFile *file) {
        PodSpecList *pods = &file->content.pods;
        size_t kept = 0;

        FOREACH_ITEM(spec, *pods)
                if (pod_index_find(holders, *spec) == file)
                        pods->items[kept++] = *spec;
                else
                        pod_spec_unref(*spec);
        pods->count = kept;
}

/* A pod as one file defines it. */
typedef struct SourcePod {
        const SourceFile *file;
        PodSpec *spec;
        Precedence precedence;
} SourcePod;
typedef ARRAY(SourcePod) SourcePods;

static void source_pods_done(SourcePods *pods) {
        free(pods->items);
}

static int list_source_pods(const Sources *sources, SourcePods *pods) {
        _cleanup_(text_map_done) TextMap wanted_before = {};

        FOREACH_ITEM(spec, sources->wanted)
                if (pod_index_add(&wanted_before, *spec, *spec) < 0)
                        return -ENOMEM;

        FOREACH_SOURCE_FILE(file, sources)
                FOREACH_ITEM(spec, file->content.pods) {
                        const SourcePod pod = { file, *spec, pod_precedence(&wanted_before, file, *spec) };

                        if (!ARRAY_PUSH(*pods, pod))
                                return -ENOMEM;
                }
        return 0;
}

static int choose_pods(Sources *sources) {
        _cleanup_(source_pods_done) SourcePods pods = {};
        _cleanup_(text_map_done) TextMap holders = {}; /* to the SourceFile of each wanted pod */
        _cleanup_(pod_spec_list_done) PodSpecList wanted = {};
        PodSpecList before = sources->wanted;

        if (list_source_pods(sources, &pods) < 0)
                return -ENOMEM;
        for (Precedence precedence = 0; precedence < PRECEDENCE_COUNT; precedence++)
                FOREACH_ITEM(pod, pods)
                        if (pod->precedence == precedence &&
                            add_pod(&wanted, &holders, pod->file, pod->spec) < 0)
                                return -ENOMEM;

        FOREACH_SOURCE_FILE(file, sources)
                if (file->absence != MISSING_NONE)
                        drop_moved_pods(&holders, file);

        sources->wanted = wanted;
        wanted = before;
        return 0;
}

static FieldPath holder_key(const PolicyObject *object) {
        const PriorityClass *class = object->kind == KIND_PRIORITY_CLASS ? &object->priority_class : NULL;

        return field_path(
                "%s %s%s", kind_names[object->kind].kind,
                metadata_key(&(Metadata){ object->metadata.name, strempty(object->metadata.namespace) })
                        .text,
                class && class->global_default ? " default" : "");
}

static void save_holders(const LastGoodStore *store, const LocalPolicy *policy) {
        _cleanup_json_ json_t *holders = json_object();

        FOREACH_ITEM(object, policy->objects)
                (void) json_object_set_new(holders, holder_key(*object).text, json_text((*object)->file));
        (void) last_good_save_json(store, HOLDERS_PATH, holders);
}

/* holders is what an earlier agent stored under HOLDERS_PATH, and may be NULL. */
static Precedence object_precedence(const LocalPolicy *policy, const json_t *holders, const SourceFile *file,
                                    const PolicyObject *object) {
        const PolicyObject *before =
                local_policy_find(policy, object->kind, object->metadata.namespace, object->metadata.name);
        const char *holder = before    ? before->file
                             : holders ? json_get_string(holders, holder_key(object).text)
                                       : NULL;

        if (file->absence != MISSING_NONE)
                return PRECEDENCE_ABSENT;
        return before == object              ? PRECEDENCE_UNCHANGED
               : streq(holder, object->file) ? PRECEDENCE_EDITED
                                             : PRECEDENCE_NEW;
}

static bool file_is_missing(const Sources *sources, const char *path) {
        FOREACH_SOURCE_FILE(file, sources)
                if (streq(file->path, path))
                        return !file->report;
        return false;
}

static int add_object(const Sources *sources, LocalPolicy *policy, const SourceFile *file,
                      PolicyObject *object) {
        const PolicyObject *conflict = local_policy_find_conflict(policy, object);

        if (!conflict && policy->objects.count < SOURCE_OBJECTS_MAX)
                return policy_object_list_add(&policy->objects, object);

        if (file->report && !conflict)
                problem_error(
                        &file->report->problems, "",
                        "%s \"%s\" is left out, because the files hold more than %u policy objects; remove some",
                        kind_names[object->kind].kind, object->metadata.name, SOURCE_OBJECTS_MAX);
        else if (file->report && !file_is_missing(sources, conflict->file))
                policy_report_conflict(object, conflict, &file->report->problems);
        return 0;
}

/* Like drop_moved_pods(). */
static void drop_moved_objects(const LocalPolicy *policy, SourceFile *file) {
        PolicyObjectList *objects = &file->content.objects;
        size_t kept = 0;

        FOREACH_ITEM(object, *objects)
                if (local_policy_find(policy, (*object)->kind, (*object)->metadata.namespace,
                                      (*object)->metadata.name) == *object)
                        objects->items[kept++] = *object;
                else
                        policy_object_unref(*object);
        objects->count = kept;
}

static int choose_policy(Sources *sources, const FileContentRules *rules, const LastGoodStore *store) {
        _cleanup_json_ json_t *holders =
                sources->is_pruned ? NULL : last_good_load_json(store, HOLDERS_PATH);
        _cleanup_(local_policy_done) LocalPolicy policy = { .in_cluster = rules->in_cluster };
        LocalPolicy before = sources->policy;

        for (Precedence precedence = 0; precedence < PRECEDENCE_COUNT; precedence++)
                FOREACH_SOURCE_FILE(file, sources)
                        FOREACH_ITEM(object, file->content.objects)
                                if (!policy_object_ignored_reason(*object, rules) &&
                                    object_precedence(&before, holders, file, *object) == precedence &&
                                    add_object(sources, &policy, file, *object) < 0)
                                        return -ENOMEM;
        local_policy_sort(&policy);
        FOREACH_SOURCE_FILE(file, sources)
                if (file->absence != MISSING_NONE)
                        drop_moved_objects(&policy, file);

        sources->policy_changed = policy.objects.count != before.objects.count;
        for (size_t i = 0; i < policy.objects.count && !sources->policy_changed; i++)
                sources->policy_changed = policy.objects.items[i] != before.objects.items[i];

        if (sources->policy_changed)
                save_holders(store, &policy);
        sources->policy = policy;
        policy = before;
        return 0;
}

static int prune_store(const Sources *sources, const LastGoodStore *store) {
        _cleanup_(text_map_done) TextMap marks = {};
        int r = last_good_mark(&marks, HOLDERS_PATH) ?: last_good_mark(&marks, POLICY_INDEX) ?: last_good_mark(&marks, MANIFEST_INDEX);

        FOREACH_SOURCE_FILE(file, sources)
                r = r ?: last_good_mark(&marks, file->path);
        if (r >= 0)
                last_good_prune(store, &marks);
        return r;
}

/* Goes on with the files that the last scan left unread. Returns how many are still unread. */
static size_t read_remaining(Sources *sources, Scan scan) {
        source_directory_read_more(&sources->policy_files, &scan);
        scan.rules.allows_pods = true;
        source_directory_read_more(&sources->manifests, &scan);
        return scan.n_unread;
}

static Scan scan_for(const SourceSettings *settings, usec_t now) {
        return (Scan){
                .rules = { .node_name = settings->node_name, .in_cluster = settings->in_cluster },
                .store = settings->store,
                .index_name = POLICY_INDEX,
                .is_quiet = settings->is_quiet,
                .now = now,
                .linger = settings->linger,
                .append_wait = settings->append_wait,
                .reads_left = settings->reads_max ?: SIZE_MAX,
                .again = USEC_INFINITY,
        };
}

void sources_forget_versions(Sources *sources, const char *name) {
        FOREACH_SOURCE_FILE(file, sources)
                if (!name || streq(basename(file->path), name))
                        file->version = (FileVersion){};
}

bool sources_take_body(Sources *sources, const SourceSettings *settings, const Text *body,
                       const char *failure, usec_t now) {
        Scan scan = scan_for(settings, now);

        scan.rules.allows_pods = true;
        return source_url_update(&sources->urls, settings->url, body, failure, &scan);
}

int sources_scan(Sources *sources, const SourceSettings *settings, usec_t now) {
        _cleanup_(file_reports_done) FileReports policy_before = {}, manifests_before = {}, urls_before = {};
        Scan scan = scan_for(settings, now);
        /* One directory may serve as both. */
        const char *policy_path =
                streq(settings->policy_path, settings->manifest_path) ? NULL : settings->policy_path;
        int policy_result, manifest_result, url_result, r;

        sources->policy_changed = false;
        if (sources->n_unread > 0) {
                sources->n_unread = read_remaining(sources, scan);
                if (sources->n_unread > 0)
                        return 0;
        }

        policy_result = source_directory_scan(&sources->policy_files, policy_path, &scan, &policy_before);
        scan.rules.allows_pods = true;
        scan.index_name = MANIFEST_INDEX;
        manifest_result = source_directory_scan(&sources->manifests, settings->manifest_path, &scan,
                                                &manifests_before);
        url_result = source_url_scan(&sources->urls, settings->url, &scan, &urls_before);
        if (!settings->is_quiet) {
                file_reports_log_changes(&sources->policy_files.reports, &policy_before);
                file_reports_log_changes(&sources->manifests.reports, &manifests_before);
                file_reports_log_changes(&sources->urls.reports, &urls_before);
        }

        sources->n_unread = scan.n_unread;
        if (sources->n_unread > 0) {
                sources->next_scan = now;
                return 0;
        }

        r = choose_policy(sources, &scan.rules, &settings->store) ?: choose_pods(sources) ?: policy_result ?: manifest_result ?: url_result;
        if (scan.has_dropped || !sources->is_pruned)
                sources->is_pruned = r >= 0 && prune_store(sources, &settings->store) >= 0;

        source_directory_report_absences(&sources->policy_files, &scan);
        source_directory_report_absences(&sources->manifests, &scan);
        /* A change of the URL is no cause for an error in the log. If the new URL fails, that is logged. */
        scan.is_quiet = scan.is_quiet || settings->url;
        source_directory_report_absences(&sources->urls, &scan);
        sources->next_scan = scan.again;
        sources->is_complete = source_directory_is_complete(&sources->manifests);
        sources->url_is_complete = r >= 0 && source_url_is_complete(&sources->urls);
        return r;
}

bool sources_forget(Sources *sources, const char *path) {
        return source_directory_forget(&sources->manifests, path) ||
               source_directory_forget(&sources->policy_files, path) ||
               source_directory_forget(&sources->urls, path);
}

size_t sources_count_pending(const Sources *sources) {
        size_t count = sources->n_unread;

        FOREACH_SOURCE_FILE(file, sources)
                count += file->truncated_at > 0 && file->report && !origin_is_url(file->path);
        return count;
}

json_t *sources_absent_files(const Sources *sources) {
        json_t *paths = json_array();

        FOREACH_SOURCE_FILE(file, sources)
                if (file->absence != MISSING_NONE)
                        json_append(&paths, json_text(file->path));
        return paths;
}

static bool is_wanted(const Sources *sources, const PodSpec *spec) {
        FOREACH_ITEM(wanted, sources->wanted)
                if (streq((*wanted)->metadata.name, spec->metadata.name) &&
                    streq((*wanted)->metadata.namespace, spec->metadata.namespace))
                        return true;
        return false;
}

FieldPath sources_find_skipped_pod(const Sources *sources, const SourceSettings *settings,
                                   const FileReport *report) {
        const FileContentRules rules = { settings->node_name, .allows_pods = true, settings->in_cluster };
        _cleanup_(file_content_done) FileContent content = {};
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(text_done) Text text = {};

        if (report->skipped && basename(report->path)[0] != '.' &&
            document_file_read(report->path, &text, &problems) >= 0)
                content = file_content_decode(report->path, &text, &rules, &problems);
        FOREACH_ITEM(spec, content.pods)
                if (!is_wanted(sources, *spec))
                        return field_path("%s/%s", (*spec)->metadata.namespace, (*spec)->metadata.name);
        return (FieldPath){};
}
