/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/sweep.h"

#include <sys/stat.h>

#include "base/log.h"
#include "cgroup/cgroupfs.h"
#include "manager/internal.h"
#include "manager/orphan-cpusets.h"

#define INTERVAL_USEC (5 * USEC_PER_MINUTE)
#define RETRY_USEC (2 * USEC_PER_SEC)

struct Sweep {
        PodManager *manager;

        Timer timer;
        RuntimeListCall *list_call;
        usec_t list_began; /* of the last listing; 0 before the first */
        CgroupJob *cgroup_job;
        UnknownPods unknown;
        OrphanCpusets cpusets;
        bool removes_assigned;
        unsigned n_stuck;  /* stray cgroups that this sweep failed to remove, and now skips */
        unsigned n_strays; /* stray cgroups that the present walk of the tree has come to */

        TextMap known;   /* the pods by UID, while a listing is checked */
        TextMap cgroups; /* the pods by cgroup, while the tree is walked */
};

/* A pod that was refused at admission never adopts its sandbox. */
static bool owns_sandbox(const Pod *pod) {
        return pod->state.has_node_state || !(pod->record.spec->refusal || pod->stop.refusal);
}

static bool is_known(const Sweep *sweep, const char *uid) {
        if (text_map_get(&sweep->known, uid))
                return true;

        /* The index lacks the pods that this sweep has adopted. */
        FOREACH_POD(pod, &sweep->manager->pods)
                if (streq(pod_metadata(pod)->uid, uid) && owns_sandbox(pod))
                        return true;
        return false;
}

/* The pod that a manifest has put on the list under the sandbox's name, or NULL. */
static Pod *find_static_pod(const Sweep *sweep, const Cri__PodSandboxMetadata *metadata) {
        FOREACH_POD(pod, &sweep->manager->pods)
                if (pod->record.spec->origin.file && !pod->state.deleted &&
                    streq(pod_metadata(pod)->name, metadata->name) &&
                    streq(pod_metadata(pod)->namespace, metadata->namespace_))
                        return pod;
        return NULL;
}

static bool is_newest_of_its_name(const Cri__PodSandbox *sandbox, const Cri__ListPodSandboxResponse *all) {
        for (size_t i = 0; i < all->n_items; i++) {
                const Cri__PodSandboxMetadata *other = all->items[i]->metadata;

                if (other && all->items[i]->created_at > sandbox->created_at &&
                    streq(other->name, sandbox->metadata->name) &&
                    streq(other->namespace_, sandbox->metadata->namespace_) &&
                    !streq(other->uid, sandbox->metadata->uid))
                        return false;
        }
        return true;
}

/* Adopts a static pod that a kubelet started, or whose record was lost. It replaces the pod that was about
 * to start under its name, and keeps its UID and so its volumes. Only the ages of the sandbox and the
 * manifest tell whether the sandbox was made from the manifest as it is now. A URL's body has no age, so its
 * sandboxes count as current. */
static void adopt_static_pod(Sweep *sweep, Pod *waiting, const Cri__PodSandbox *sandbox) {
        const PodSpec *admitted = pod_allocated_spec(waiting);
        _cleanup_(pod_spec_unrefp) PodSpec *spec =
                pod_spec_with_metadata(admitted, admitted, sandbox->metadata->uid);
        Pod *pod = spec ? pod_manager_adopt(sweep->manager, spec, sandbox->created_at / 1000) : NULL;
        struct stat st;

        if (!pod)
                return;
        pod->state.sandbox_outdated =
                (!origin_is_url(spec->origin.file) && stat(spec->origin.file, &st) == 0 &&
                 st.st_mtim.tv_sec > sandbox->created_at / 1000 / USEC_PER_SEC) ||
                !streq(pod->record.cgroup.text, cgroup_pod_path(cgroup_path_driver(&pod->record.cgroup),
                                                                pod_qos_class(spec), spec->metadata.uid)
                                                        .text);
        log_info("Found pod %s/%s in the runtime, and took it over.", spec->metadata.namespace,
                 spec->metadata.name);
        TAILQ_REMOVE(&sweep->manager->pods, &pod->view, pods);
        TAILQ_INSERT_BEFORE(&waiting->view, &pod->view, pods);
        pod_delete(waiting);
}

static void unknown_pods_done(UnknownPods *pods) {
        FOREACH_ITEM(pod, *pods) {
                free(pod->name);
                free(pod->uid);
        }
        free(pods->items);
        *pods = (UnknownPods){};
}

static void add_unknown_pod(Sweep *sweep, const Cri__PodSandboxMetadata *metadata, bool is_static) {
        UnknownPod *added;

        FOREACH_ITEM(pod, sweep->unknown)
                if (streq(pod->uid, metadata->uid))
                        return;
        added = ARRAY_APPEND(sweep->unknown);
        if (added)
                *added = (UnknownPod){ text_printf("%s/%s", metadata->namespace_, metadata->name),
                                       strdup(metadata->uid), is_static };
}

/* Enough of a spec to stop an orphan's containers gracefully. The decoder validates the names, which come
 * from the runtime. */
static PodSpec *spec_for_orphan(const Cri__PodSandbox *sandbox, const RuntimeContainers *listing) {
        const Cri__PodSandboxMetadata *metadata = sandbox->metadata;
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *json = NULL;
        json_t *containers = json_array();

        FOREACH_ITEM(listed, *listing)
                if (streq(listed->sandbox_id, sandbox->id) && listed->state == RUN_RUNNING)
                        json_append(&containers,
                                    json_pack("{s:s, s:s}", "name", listed->name, "image", "unknown"));
        if (json_array_size(containers) == 0)
                json_append(&containers, json_pack("{s:s, s:s}", "name", "unknown", "image", "unknown"));

        json = json_build((JsonMembers){
                { "apiVersion", json_string("v1") },
                { "kind", json_string("Pod") },
                { "metadata", json_pack("{s:s, s:s, s:s}", "name", metadata->name, "namespace",
                                        metadata->namespace_, "uid", metadata->uid) },
                { "spec", json_pack("{s:o}", "containers", containers) },
        });
        return pod_spec_decode(json, &problems);
}

static void delete_orphan(Sweep *sweep, const Cri__PodSandbox *sandbox, const RuntimeContainers *listing) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = spec_for_orphan(sandbox, listing);
        Pod *pod = spec ? pod_manager_adopt(sweep->manager, spec, 0) : NULL;

        if (!pod)
                return;
        log_info("Found pod %s/%s in the runtime, and nothing that asks for it.", spec->metadata.namespace,
                 spec->metadata.name);

        pod_delete(pod);
}

static void check_sandbox(Sweep *sweep, const Cri__PodSandbox *sandbox, const RuntimeListing *result) {
        const char *source = cri_map_get(sandbox->annotations, sandbox->n_annotations, ANNOTATION_SOURCE);
        bool is_static = TEXT_IN(source, "file", "http"), is_absent;
        const char *uid = sandbox->metadata ? sandbox->metadata->uid : NULL;
        const PodManager *manager = sweep->manager;
        Pod *named;

        if (!uid || !name_is_uid(uid) || !(is_static || streq(source, "api")) || is_known(sweep, uid))
                return;

        named = is_static ? find_static_pod(sweep, sandbox->metadata) : NULL;
        if (named && !named->state.has_node_state && named->state.stop_reason == POD_STOP_NONE &&
            streq(pod_metadata(named)->uid, named->record.spec->origin.hash) &&
            is_newest_of_its_name(sandbox, result->sandboxes)) {
                adopt_static_pod(sweep, named, sandbox);
                return;
        }

        if (!is_static)
                is_absent = SOURCE_CALL(manager, CONFIG_SOURCE_API, confirms_absent, uid) ||
                            (sweep->removes_assigned && !manager->node->cluster);
        else if (named)
                /* If keelet refuses the manifest, keep the sandbox that another agent started from it. */
                is_absent = named->state.has_node_state || named->state.stop_reason == POD_STOP_NONE;
        else if (streq(source, "http"))
                is_absent = SOURCE_CALL(manager, CONFIG_SOURCE_FILE, url_confirms_absent);
        else
                is_absent = SOURCE_CALL(manager, CONFIG_SOURCE_FILE, confirms_absent, uid);

        if (is_absent)
                delete_orphan(sweep, sandbox, &result->all);
        else if (is_static || !manager->node->cluster)
                add_unknown_pod(sweep, sandbox->metadata, is_static);
}

static bool runtime_agrees(const Run *run, const TextMap *by_id) {
        const RuntimeContainer *listed = text_map_get(by_id, run->id);

        return listed ? listed->state == run->state || run->exit_was_lost : !run_is_alive(run);
}

/* Has each pod that differs from the listing look at the runtime again. */
static int check_pods(const PodManager *manager, const RuntimeContainers *listing) {
        _cleanup_(text_map_done) TextMap by_id = {};

        FOREACH_ITEM(listed, *listing)
                if (text_map_add(&by_id, listed->id, listed) < 0)
                        return -ENOMEM;

        FOREACH_POD(pod, &manager->pods) {
                bool agrees = runtime_agrees(&pod->state.sandbox, &by_id);

                FOREACH_ITEM(container, pod->state.containers)
                        agrees = agrees && runtime_agrees(&container->current, &by_id);
                if (!agrees)
                        pod_resync(pod);
        }
        return 0;
}

static void check_sandboxes(Sweep *sweep, const RuntimeListing *result) {
        FOREACH_POD(pod, &sweep->manager->pods)
                if (owns_sandbox(pod))
                        (void) text_map_add(&sweep->known, pod_metadata(pod)->uid, pod);

        unknown_pods_done(&sweep->unknown);
        /* Ready sandboxes come first, because a pod's running containers are in its ready sandbox. */
        for (int ready = 1; ready >= 0; ready--)
                for (size_t i = 0; i < result->sandboxes->n_items; i++)
                        if ((result->sandboxes->items[i]->state == CRI__POD_SANDBOX_STATE__SANDBOX_READY) ==
                            ready)
                                check_sandbox(sweep, result->sandboxes->items[i], result);
        sweep->removes_assigned = false;
        orphan_cpusets_set(&sweep->cpusets, result);
        text_map_done(&sweep->known);
}

static void remove_stray_cgroups(Sweep *sweep);

static void on_stray_removed(void *userdata, const Error *error) {
        Sweep *sweep = userdata;

        if (error) {
                log_warning("Leaving a stray cgroup: %s", error->message);
                sweep->n_stuck++;
        }
        remove_stray_cgroups(sweep);
}

static void remove_if_stray(const CgroupPath *path, void *userdata) {
        Sweep *sweep = userdata;
        CgroupDriver driver = cgroup_path_driver(path);

        if (sweep->cgroup_job || text_map_get(&sweep->cgroups, path->text))
                return;
        /* A pod may not have recorded its cgroup yet. */
        FOREACH_POD(pod, &sweep->manager->pods)
                if (streq(cgroup_pod_path(driver, pod_qos_class(pod->record.spec), pod_metadata(pod)->uid)
                                  .text,
                          path->text))
                        return;

        if (!cgroupfs_is_populated(path) && ++sweep->n_strays > sweep->n_stuck)
                (void) cgroup_remove(&sweep->manager->context.tree->context, path, on_stray_removed, sweep,
                                     &sweep->cgroup_job);
}

static void remove_stray_cgroups(Sweep *sweep) {
        CgroupDriver driver = sweep->manager->context.tree->driver;
        int r = 0;

        FOREACH_POD(pod, &sweep->manager->pods)
                r = r ?: text_map_add(&sweep->cgroups, pod->record.cgroup.text, pod);

        sweep->n_strays = 0;
        if (r >= 0 && driver != CGROUP_DRIVER_UNKNOWN)
                cgroupfs_for_each_pod(driver, remove_if_stray, sweep);
        text_map_done(&sweep->cgroups);
}

static bool has_pod(const char *uid, void *userdata) {
        const PodManager *manager = userdata;

        FOREACH_ITEM(unknown, manager->sweep->unknown)
                if (streq(unknown->uid, uid))
                        return true;
        FOREACH_POD(pod, &manager->pods)
                if (streq(pod_metadata(pod)->uid, uid))
                        return true;
        return false;
}

static bool is_owned(const char *uid, void *userdata) {
        return is_known(userdata, uid);
}

/* An update mostly fails because its container has exited, which another listing shows. */
static void on_orphan_cpuset_reply(void *userdata) {
        Sweep *sweep = userdata;

        if (sweep->cpusets.has_failed)
                timer_set_after(&sweep->timer, RETRY_USEC);
        timer_set(&sweep->manager->cpus, 0);
}

const char *pod_manager_sync_orphan_cpusets(const PodManager *manager) {
        return orphan_cpusets_sync(&manager->sweep->cpusets);
}

static void on_listed(void *userdata, const RuntimeListing *result) {
        Sweep *sweep = userdata;
        PodManager *manager = sweep->manager;

        histogram_add(&manager->context.metrics.listings, operation_bounds,
                      clock_monotonic() - sweep->list_began);
        if (result->failure || check_pods(manager, &result->all) < 0) {
                timer_set_after(&sweep->timer, RETRY_USEC);
                return;
        }

        check_sandboxes(sweep, result);
        timer_set(&manager->cpus, 0);

        sweep->n_stuck = 0;
        remove_stray_cgroups(sweep);

        pod_manager_reconcile(manager);
        if (SOURCE_CALL(manager, CONFIG_SOURCE_FILE, is_synced) &&
            SOURCE_CALL(manager, CONFIG_SOURCE_API, is_synced)) {
                resource_manager_release_orphans(manager->context.resources, has_pod, manager);
                csi_manager_release_orphans(manager->context.csi, /* in_tree= */ true, has_pod, manager);
        }
        /* Only a pod from an API server has CSI volumes. */
        if (manager->node->cluster && SOURCE_CALL(manager, CONFIG_SOURCE_API, is_synced))
                csi_manager_release_orphans(manager->context.csi, /* in_tree= */ false, has_pod, manager);
        if (!manager->node->pods_listed) {
                manager->node->pods_listed = true;
                pod_manager_wake_all(manager);
        }
}

static void on_timer(void *userdata) {
        Sweep *sweep = userdata;
        Runtime *runtime = sweep->manager->context.runtime;

        timer_set_after(&sweep->timer, INTERVAL_USEC);
        cgroup_tree_verify(sweep->manager->context.tree);
        if (!runtime->ready || sweep->list_call)
                return;

        if (sweep->list_began > 0)
                histogram_add(&sweep->manager->context.metrics.listing_intervals, operation_bounds,
                              clock_monotonic() - sweep->list_began);
        sweep->list_began = clock_monotonic();

        runtime_check(runtime);
        image_store_refresh(&runtime->images, runtime->channel);
        if (runtime_list_start(runtime->channel, NULL, on_listed, sweep, &sweep->list_call) < 0)
                timer_set_after(&sweep->timer, RETRY_USEC);
}

void pod_manager_sweep(PodManager *manager) {
        timer_set(&manager->sweep->timer, 0);
}

void pod_manager_sweep_first(PodManager *manager) {
        manager->node->pods_listed = false;
        pod_manager_sweep(manager);
}

void pod_manager_sweep_assigned(PodManager *manager) {
        manager->sweep->removes_assigned = true;
        pod_manager_sweep(manager);
}

const UnknownPods *pod_manager_unknown_pods(const PodManager *manager) {
        return &manager->sweep->unknown;
}

Sweep *sweep_free(Sweep *sweep) {
        if (!sweep)
                return NULL;

        unknown_pods_done(&sweep->unknown);
        runtime_list_cancel(sweep->list_call);
        orphan_cpusets_done(&sweep->cpusets);
        cgroup_job_cancel(sweep->cgroup_job);
        timer_done(&sweep->timer);
        return mfree(sweep);
}

Sweep *sweep_new(PodManager *manager) {
        Sweep *sweep = calloc(1, sizeof(Sweep));

        if (!sweep || timer_init(&sweep->timer, manager->node->event, on_timer, sweep) < 0)
                return sweep_free(sweep);
        sweep->manager = manager;
        sweep->cpusets = (OrphanCpusets){ &manager->context, is_owned, on_orphan_cpuset_reply, sweep };
        return sweep;
}
