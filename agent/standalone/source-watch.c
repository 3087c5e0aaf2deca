/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/source-watch.h"

#include "base/log.h"
#include "keelet/control.h"

#define LINGER_USEC USEC_PER_SEC
#define APPEND_WAIT_USEC (10 * USEC_PER_SEC)

/* Between two batches of files, pods and clients get their turn. */
#define READS_MAX 128

/* Both at once, because a class and the pod that uses it are often written together, and the pod must not be
 * admitted under the class's old values just because its directory's event came first. */
static void scan(void *userdata) {
        SourceWatch *watch = userdata;
        const PodContext *context = &watch->manager->context;
        Sources *sources = &watch->sources;
        const SourceSettings settings = {
                .manifest_path = context->config->static_pod_path,
                .policy_path = context->config->policy_dir,
                .node_name = context->node_name,
                .in_cluster = context->cluster,
                .store = { KEELET_STATE_DIR "/last-good", KEELET_RUNTIME_DIR "/last-good" },
                .linger = LINGER_USEC,
                .append_wait = APPEND_WAIT_USEC,
                .reads_max = watch->manager->intake.wanted ? READS_MAX
                                                           : 0, /* adopted pods need their policy first */
        };

        if (sources_scan(sources, &settings, clock_monotonic()) == -ENOMEM)
                (void) log_oom();
        timer_set(&watch->rescan, sources->next_scan);
        if (sources->n_unread > 0)
                return;
        pod_manager_set_manifests_complete(watch->manager, sources->is_complete);
        pod_manager_set_sources(watch->manager, &sources->wanted, &sources->policy, sources->policy_changed);
}

/* If a new watch cannot be had, the old one stays. */
static int replace_watch(SourceWatch *owner, PathWatch **watch, const char *path) {
        PathWatch *replacement = NULL;
        int r = path ? path_watch_new(owner->manager->context.event, path, scan, owner, &replacement) : 0;

        if (r < 0)
                return log_error_errno(r, "Cannot watch %s: %m", path);
        r = replacement ? path_watch_follow_mounts(replacement) : 0;
        if (r < 0)
                log_warning_errno(r, "Cannot watch for mounts on %s; reload keelet after one: %m", path);
        path_watch_free(*watch);
        *watch = replacement;
        return 0;
}

int source_watch_configure(SourceWatch *watch) {
        const Config *config = watch->manager->context.config;
        int policy_result = replace_watch(watch, &watch->policy_watch, config->policy_dir);
        int manifest_result = replace_watch(watch, &watch->manifest_watch, config->static_pod_path);

        scan(watch);
        return policy_result ?: manifest_result;
}

void source_watch_flush(SourceWatch *watch) {
        if (watch->policy_watch)
                path_watch_flush(watch->policy_watch);
        if (watch->manifest_watch)
                path_watch_flush(watch->manifest_watch);
}

bool source_watch_forget(void *userdata, const char *path) {
        SourceWatch *watch = userdata;

        if (!sources_forget(&watch->sources, path))
                return false;
        scan(watch);
        return true;
}

int source_watch_init(SourceWatch *watch, PodManager *manager) {
        const Pod *pod;

        watch->manager = manager;
        TAILQ_FOREACH(pod, &manager->pods, pods)
                if (!pod->record.spec->assigned && sources_remember(&watch->sources, pod->record.spec) < 0)
                        return -ENOMEM;
        return timer_init(&watch->rescan, manager->context.event, scan, watch);
}

void source_watch_done(SourceWatch *watch) {
        timer_done(&watch->rescan);
        path_watch_free(watch->policy_watch);
        path_watch_free(watch->manifest_watch);
        sources_done(&watch->sources);
}
