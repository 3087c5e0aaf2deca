/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/standalone.h"

#include "base/checkpoint.h"
#include "base/log.h"
#include "cgroup/cgroupfs.h"
#include "cri/default-network.h"
#include "keelet/control.h"
#include "manager/admit.h"
#include "manager/sweep.h"
#include "standalone/claims.h"
#include "standalone/controlled-pods.h"
#include "standalone/image-archives.h"
#include "standalone/queue.h"
#include "standalone/services.h"
#include "standalone/workloads.h"

#define LINGER_USEC USEC_PER_SEC
#define APPEND_WAIT_USEC (10 * USEC_PER_SEC)

/* Between two batches of files, pods and clients get their turn. */
#define READS_MAX 128

static int attach(void *userdata, Pod *pod) {
        return static_pod_attach(userdata, pod);
}

static bool has_controlled_pods(const Standalone *standalone) {
        FOREACH_POD(pod, standalone->pods)
                if (pod_is_controlled(pod) && !pod->state.removed)
                        return true;
        return false;
}

/* The runtime needs a pod's network to take the pod out of it. */
static void follow_runtime(Standalone *standalone) {
        const Runtime *runtime = pod_manager_context(standalone->manager)->runtime;

        if (standalone->archives)
                image_archives_resume(standalone->archives);
        if (standalone->node->cluster && runtime->ready && !standalone->has_removed_network &&
            !has_controlled_pods(standalone)) {
                default_network_remove(runtime);
                standalone->has_removed_network = true;
        }
}

static usec_t add_pods(void *userdata) {
        Standalone *standalone = userdata;
        usec_t delay;

        follow_runtime(standalone);
        if (!standalone->is_synced)
                return USEC_INFINITY;

        delay = reconcile_delay_after(static_pods_sync(standalone));
        delay = usec_earlier(delay, controlled_pods_sync(standalone));
        delay = usec_earlier(delay, reconcile_delay_after(services_sync(standalone->services)));
        return usec_earlier(delay, controlled_pods_delete_terminating(standalone));
}

static usec_t schedule_pods(void *userdata) {
        const Standalone *standalone = userdata;
        int r = standalone->is_synced && !standalone->node->cluster ? pod_queue_run(standalone) : 0;

        return r > 0 ? 0 : reconcile_delay_after(r);
}

static bool blocks_start(void *userdata, const Pod *pod) {
        const Standalone *standalone = userdata;

        return pod_is_queued(pod) || (static_pod(pod) && static_pod(pod)->must_not_start) ||
               (pod->state.stop_reason == POD_STOP_EVICTED && !pod_fits_node(standalone->manager, pod));
}

static bool is_synced(void *userdata) {
        return ((const Standalone *) userdata)->is_synced;
}

static SourceSettings source_settings(const Standalone *standalone) {
        const Node *node = standalone->node;

        return (SourceSettings){
                .manifest_path = node->config->static_pod_path,
                .policy_path = node->config->policy_dir,
                .url = url_poller_name(standalone->url_poller),
                .node_name = node->name,
                .in_cluster = node->cluster,
                .store = { KEELET_STATE_DIR "/last-good", KEELET_RUNTIME_DIR "/last-good" },
                .linger = LINGER_USEC,
                .append_wait = APPEND_WAIT_USEC,
                .reads_max = standalone->is_synced ? READS_MAX : 0, /* adopted pods need their policy */
        };
}

static bool confirms_absent(void *userdata, const char *uid) {
        const Standalone *standalone = userdata;
        const Sources *sources = &standalone->sources;
        const SourceSettings settings = source_settings(standalone);

        if (!sources->is_complete)
                return false;
        FOREACH_ITEM(report, sources->manifests.reports)
                if (!isempty(sources_find_skipped_pod(sources, &settings, report).text))
                        return false;
        return true;
}

static bool url_confirms_absent(void *userdata) {
        return ((const Standalone *) userdata)->sources.url_is_complete;
}

static const ConfigSource file_source = {
        .attach = attach,
        .add_pods = add_pods,
        .schedule_pods = schedule_pods,
        .blocks_start = blocks_start,
        .is_synced = is_synced,
        .confirms_absent = confirms_absent,
        .url_confirms_absent = url_confirms_absent,
};

void standalone_cluster_classes_changed(Standalone *standalone) {
        FOREACH_POD(pod, standalone->pods)
                if (static_pod(pod))
                        static_pod(pod)->needs_readmission = true;
}

/* A new policy gives another try to pods that have not started. For the other pods it changes only what they
 * take from ConfigMaps and Secrets. */
static void apply_policy_change(const Standalone *standalone) {
        FOREACH_POD(pod, standalone->pods) {
                StaticPod *self = static_pod(pod);

                if (!self)
                        continue;
                self->needs_readmission = true;
                if (standalone->node->cluster)
                        continue;
                pod_objects_changed(pod);
                if (pod->state.volumes.setup == SETUP_PARTIAL) /* it may be waiting for a claim */
                        pod_retry_now(pod);
                if (self->pending_edit)
                        pod_objects_changed(self->pending_edit);
        }
}

static int apply_objects(const Standalone *standalone) {
        return claims_apply_policy(standalone->claims) ?: services_apply_policy(standalone->services) ?: controlled_pods_apply_policy(standalone);
}

static void apply_sources(Standalone *standalone) {
        /* A manifest may have come to name a pod that the sweep left running, and no second pod must start
         * for it. */
        FOREACH_ITEM(unknown, *pod_manager_unknown_pods(standalone->manager))
                if (unknown->is_static)
                        pod_manager_sweep_first(standalone->manager);

        standalone->is_synced = true;
        if (standalone->sources.policy_changed)
                apply_policy_change(standalone);
        pod_manager_reconcile(standalone->manager);
}

/* Reads both directories at once. A class and the pod that uses it are often written together, and the pod
 * must not be admitted under the class's old values just because its directory's event came first. */
static void scan(void *userdata) {
        Standalone *standalone = userdata;
        Sources *sources = &standalone->sources;
        const SourceSettings settings = source_settings(standalone);
        int r = sources_scan(sources, &settings, clock_monotonic());

        /* Without memory, the policy may lack objects that the files have. */
        if (r != -ENOMEM && sources->n_unread == 0)
                r = apply_objects(standalone);
        timer_set(&standalone->rescan, sources->next_scan);
        if (r == -ENOMEM)
                timer_set_no_later(&standalone->rescan, clock_monotonic() + reconcile_delay_after(r));
        if (sources->n_unread == 0)
                apply_sources(standalone);
}

static void on_fetched(void *userdata, const Text *body, const char *failure) {
        Standalone *standalone = userdata;
        const SourceSettings settings = source_settings(standalone);

        if (sources_take_body(&standalone->sources, &settings, body, failure, clock_monotonic()))
                scan(standalone);
}

/* If the new poller cannot be created, the old one stays. */
static int replace_url_poller(Standalone *standalone) {
        const Node *node = standalone->node;
        UrlPoller *replacement = NULL;
        int r = node->config->static_pod_url
                        ? url_poller_new(node->event, node->config, on_fetched, standalone, &replacement)
                        : 0;

        if (r < 0)
                return r;
        url_poller_free(standalone->url_poller);
        standalone->url_poller = replacement;
        return 0;
}

static void on_file_written(void *userdata, const char *name) {
        sources_forget_versions(&((Standalone *) userdata)->sources, name);
}

/* If the new watch cannot be created, the old one stays. */
static int replace_watch(Standalone *standalone, PathWatch **watch, const char *path) {
        PathWatch *replacement = NULL;
        int r = path ? path_watch_new(standalone->node->event, path, scan, standalone, &replacement) : 0;

        if (r < 0)
                return log_error_errno(r, "Cannot watch %s: %m", path);
        if (replacement)
                path_watch_set_write_handler(replacement, on_file_written);
        r = replacement ? path_watch_follow_mounts(replacement) : 0;
        if (r < 0)
                log_warning_errno(r, "Cannot watch for mounts on %s; reload keelet after one: %m", path);
        path_watch_free(*watch);
        *watch = replacement;
        return 0;
}

int standalone_configure(Standalone *standalone) {
        const Config *config = standalone->node->config;
        int policy_result = replace_watch(standalone, &standalone->policy_watch, config->policy_dir);
        int manifest_result =
                replace_watch(standalone, &standalone->manifest_watch, config->static_pod_path);
        int url_result = replace_url_poller(standalone);

        sources_forget_versions(&standalone->sources, /* name= */ NULL);
        scan(standalone);
        return policy_result ?: manifest_result ?: url_result;
}

void standalone_flush(Standalone *standalone) {
        if (standalone->policy_watch)
                path_watch_flush(standalone->policy_watch);
        if (standalone->manifest_watch)
                path_watch_flush(standalone->manifest_watch);
}

bool standalone_forget_file(Standalone *standalone, const char *path) {
        if (!sources_forget(&standalone->sources, path))
                return false;
        scan(standalone);
        return true;
}

const Sources *standalone_sources(const Standalone *standalone) {
        return &standalone->sources;
}

const char *standalone_url(const Standalone *standalone) {
        return url_poller_name(standalone->url_poller);
}

void standalone_find_problems(const Standalone *standalone, Problems *problems) {
        FOREACH_ITEM(unknown, *pod_manager_unknown_pods(standalone->manager))
                if (unknown->is_static)
                        problem_warning(
                                problems, "",
                                "pod %s is left running as it was found, since no manifest that keelet can run names it; repair its manifest, or bring its directory or staticPodURL back",
                                strempty(unknown->name));
        FOREACH_POD(pod, standalone->pods)
                if (controlled_pod_is_orphan(pod))
                        problem_warning(
                                problems, "",
                                "pod %s is left running, since its %s may be in a manifest that cannot be read; repair that, or use \"keelctl delete pod\"",
                                metadata_key(pod_metadata(pod)).text, pod->record.spec->origin.workload);
        FOREACH_ITEM(workload, standalone->workloads->all)
                if ((*workload)->has_unreadable_record)
                        problem_error(
                                problems, "",
                                "%s does not run, since its record cannot be read and may say that it has finished; to run it, delete it and apply it again",
                                workload_reference((*workload)->object).text);
                else if ((*workload)->is_rolled_back)
                        problem_warning(
                                problems, "",
                                "%s was rolled back, so its pods differ from the template in %s; correct that template",
                                workload_reference((*workload)->object).text, (*workload)->object->file);

        services_find_problems(standalone->services, problems);
        if (standalone->archives)
                image_archives_find_problems(standalone->archives, problems);
}

static const CheckpointType cordon_checkpoint = { KEELET_STATE_DIR, 1 };

const char *const cordon_names[] = { "open", "cordoned", "drained", NULL };

/* A file that cannot be understood counts as a cordon. */
static Cordon cordon_load(void) {
        _cleanup_json_ json_t *json = NULL;
        int index;

        if (checkpoint_load(&cordon_checkpoint, "cordon", &json) == -ENOENT)
                return CORDON_NONE;

        index = text_index(cordon_names, json_get_string(json, "state"));
        if (index >= 0)
                return (Cordon) index;

        log_warning(
                "Cannot understand %s, so the node counts as cordoned; run \"keelctl uncordon\" to open it.",
                checkpoint_path(&cordon_checkpoint, "cordon").text);
        return CORDON_CORDONED;
}

static int cordon_save(Cordon cordon) {
        if (cordon == CORDON_NONE)
                return checkpoint_remove(&cordon_checkpoint, "cordon");
        return checkpoint_save(&cordon_checkpoint, "cordon",
                               json_pack("{s:s}", "state", cordon_names[cordon]));
}

Cordon standalone_cordon(const Standalone *standalone) {
        return standalone->cordon;
}

int standalone_set_cordon(Standalone *standalone, Cordon cordon) {
        int r = cordon_save(cordon);

        if (r < 0 || cordon == standalone->cordon)
                return r;

        log_info("The node is %s now.", cordon_names[cordon]);
        node_event(standalone->node,
                   &(Event){ .reason = cordon == CORDON_NONE ? "NodeSchedulable" : "NodeNotSchedulable",
                             .message = AT("The node is %s", cordon_names[cordon]) });
        standalone->cordon = cordon;
        pod_manager_reconcile(standalone->manager);
        return 0;
}

bool standalone_pod_is_drainable(const PodView *pod) {
        return pod_is_drainable(pod_from_view(pod));
}

/* "kubeadm reset" ends the pod, and removes its directory along with the manifest. It leaves the record. */
static bool was_removed_by_others(const PodRecord *record) {
        return access(record->directory, F_OK) < 0 && errno == ENOENT &&
               (isempty(record->cgroup.text) || !cgroupfs_is_populated(&record->cgroup));
}

int standalone_remember_pods(Standalone *standalone) {
        const SourceSettings settings = source_settings(standalone);
        Sources *sources = &standalone->sources;
        int r = 0;

        FOREACH_POD(pod, standalone->pods)
                if (static_pod(pod) && !pod_is_controlled(pod))
                        r = r
                                    ?: sources_remember(sources, pod->record.spec,
                                                        was_removed_by_others(&pod->record));
        FOREACH_ITEM(workload, standalone->workloads->all)
                if (!(*workload)->cron_job)
                        r = r ?: sources_remember_object(sources, &settings, (*workload)->object);
        FOREACH_ITEM(entry, *services_table(standalone->services))
                r = r ?: sources_remember_object(sources, &settings, entry->object);
        return r;
}

Standalone *standalone_free(Standalone *standalone) {
        if (!standalone)
                return NULL;

        timer_done(&standalone->rescan);
        path_watch_free(standalone->policy_watch);
        path_watch_free(standalone->manifest_watch);
        url_poller_free(standalone->url_poller);
        image_archives_free(standalone->archives);
        claims_free(standalone->claims);
        services_free(standalone->services);
        workloads_free(standalone->workloads);
        sources_done(&standalone->sources);
        return mfree(standalone);
}

int standalone_new(PodManager *manager, const LocalPolicy *cluster_classes, Standalone **ret) {
        const Node *node = pod_manager_view(manager)->node;
        Standalone *standalone = *ret = malloc(sizeof(Standalone));

        if (!standalone)
                return -ENOMEM;

        *standalone = (Standalone){
                .manager = manager,
                .node = node,
                .pods = pod_manager_pods(manager),
                .cluster_classes = cluster_classes,
                .cordon = node->cluster ? CORDON_NONE : cordon_load(),
        };
        /* A drain from before the node joined would take effect again in any start without a kubeconfig. */
        if (node->cluster)
                (void) cordon_save(CORDON_NONE);

        standalone->workloads = workloads_new(node->cluster);
        standalone->services = services_new(standalone);
        standalone->claims = claims_new(standalone);
        standalone->archives = node->cluster ? NULL : image_archives_new(standalone);
        if (!standalone->workloads || !standalone->services || !standalone->claims ||
            (!node->cluster && !standalone->archives))
                return -ENOMEM;

        pod_manager_set_source(manager, CONFIG_SOURCE_FILE, &file_source, standalone);
        return timer_init(&standalone->rescan, node->event, scan, standalone);
}
