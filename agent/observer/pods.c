/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "observer/pods.h"

#include "admission/admission.h"
#include "base/path-watch.h"
#include "cgroup/cgroupfs.h"
#include "cluster/reported-status.h"
#include "kube-client/watch.h"
#include "standalone/sources.h"

#define PAGE_SIZE 20

/* Each level of each driver's tree, the manifests and the logs. */
#define WATCHES_MAX (2 * QOS_COUNT + 2)

typedef struct ObservedPod {
        TAILQ_ENTRY(ObservedPod) pods;
        PodSpec *spec;
        EvictorPod *watched;
        bool confirmed; /* by the listing or the scan that is under way */
} ObservedPod;

struct ObservedPods {
        const Config *config;
        const Machine *machine;
        const char *node_name;
        Evictor *evictor;

        TAILQ_HEAD(, ObservedPod) pods;
        Sources sources;
        ApiClient *api;
        Watch *watch;
        PathWatch *path_watches[WATCHES_MAX];
        Timer timer;
        const char *tree_problem;
        bool listed;
};

static void remove_pod(ObservedPods *observed, ObservedPod *pod) {
        TAILQ_REMOVE(&observed->pods, pod, pods);
        evictor_unwatch(observed->evictor, pod->watched);
        pod_spec_unref(pod->spec);
        free(pod);
}

static ObservedPod *find_pod(const ObservedPods *observed, const char *uid) {
        FOREACH_TAILQ(pod, &observed->pods, pods)
                if (streq(pod->spec->metadata.uid, uid))
                        return pod;
        return NULL;
}

/* Takes over the spec, which may be NULL. */
static void add_pod(ObservedPods *observed, PodSpec *spec) {
        ObservedPod *pod = spec ? malloc(sizeof(ObservedPod)) : NULL;

        if (!pod) {
                pod_spec_unref(spec);
                return;
        }
        *pod = (ObservedPod){ .spec = spec, .confirmed = true };
        TAILQ_INSERT_TAIL(&observed->pods, pod, pods);
}

static void mark_unconfirmed(ObservedPods *observed, bool assigned) {
        FOREACH_TAILQ(pod, &observed->pods, pods)
                if (pod->spec->assigned == assigned)
                        pod->confirmed = false;
}

static void remove_unconfirmed(ObservedPods *observed, bool assigned) {
        for (ObservedPod *pod = TAILQ_FIRST(&observed->pods), *next; pod; pod = next) {
                next = TAILQ_NEXT(pod, pods);
                if (pod->spec->assigned == assigned && !pod->confirmed)
                        remove_pod(observed, pod);
        }
}

static bool find_cgroup(CgroupDriver driver, const char *uid, CgroupPath *ret) {
        for (QosClass qos = 0; qos < QOS_COUNT && name_is_uid(uid); qos++) {
                *ret = cgroup_pod_path(driver, qos, uid);
                if (cgroup_has_file(ret, "memory.current"))
                        return true;
        }
        return false;
}

/* The kubelet computes its own UID for a static pod. That UID is in the name of the pod's log directory. */
static bool find_static_cgroup(CgroupDriver driver, const Metadata *metadata, const Names *logs,
                               CgroupPath *ret) {
        _cleanup_free_ char *prefix = text_printf("%s_%s_", metadata->namespace, metadata->name);

        FOREACH_ITEM(name, *logs)
                if (prefix && startswith(*name, prefix) && find_cgroup(driver, *name + strlen(prefix), ret))
                        return true;
        return false;
}

/* A tree that the other driver left behind is empty. */
static CgroupDriver find_driver(void) {
        CgroupDriver found = CGROUP_DRIVER_UNKNOWN;

        for (CgroupDriver driver = CGROUP_DRIVER_SYSTEMD; driver <= CGROUP_DRIVER_CGROUPFS; driver++) {
                CgroupPath tree = cgroup_tree_path(driver);

                if (cgroup_has_file(&tree, "memory.max") &&
                    (found == CGROUP_DRIVER_UNKNOWN || cgroupfs_is_populated(&tree)))
                        found = driver;
        }
        return found;
}

/* Configures the evictor with the pod tree's actual memory.max, whatever the configuration would make it.
 * Returns the problem, or NULL. */
static const char *configure_evictor(const ObservedPods *observed, CgroupDriver driver) {
        EvictorSettings settings = {
                .config = observed->config->eviction,
                .memory = observed->config->memory,
                .tree = cgroup_tree_path(driver),
                .tree_limit_bytes = observed->machine->memory_bytes,
                .reserved_bytes = reserved_memory_bytes(observed->config),
                .machine = *observed->machine,
                .max_pods = observed->config->max_pods,
        };
        int r;

        (void) cgroup_read_int64(&settings.tree, "memory.max", &settings.tree_limit_bytes);
        r = evictor_configure(observed->evictor, &settings);
        return r < 0 ? strerror(-r) : NULL;
}

static void reconcile(void *userdata) {
        _cleanup_(names_done) Names logs = {};
        CgroupDriver driver = find_driver();
        ObservedPods *observed = userdata;

        observed->tree_problem = driver == CGROUP_DRIVER_UNKNOWN ? "no kubelet has made its pod cgroups yet"
                                                                 : configure_evictor(observed, driver);
        if (observed->tree_problem)
                return;

        (void) directory_list(observed->config->pod_logs_dir, &logs);
        FOREACH_TAILQ(pod, &observed->pods, pods) {
                PodSpec *spec = pod->spec;
                CgroupPath cgroup;

                if (pod->watched && evictor_pod_is_orphaned(pod->watched))
                        pod->watched = evictor_unwatch(observed->evictor, pod->watched);
                if (!pod->watched &&
                    (spec->assigned ? find_cgroup(driver, spec->metadata.uid, &cgroup)
                                    : find_static_cgroup(driver, &spec->metadata, &logs, &cgroup)))
                        (void) evictor_watch(observed->evictor,
                                             &(WatchRequest){ &cgroup, spec, .in_cluster = observed->api },
                                             &pod->watched);
        }
}

static void reconcile_soon(void *userdata) {
        timer_set(&((ObservedPods *) userdata)->timer, 0);
}

static void read_manifests(void *userdata) {
        ObservedPods *observed = userdata;
        const SourceSettings settings = {
                .manifest_path = observed->config->static_pod_path,
                .policy_path = observed->config->policy_dir,
                .node_name = observed->node_name,
                .in_cluster = true, /* the kubelet applies no other policy to a static pod either */
        };

        (void) sources_scan(&observed->sources, &settings, clock_monotonic());
        mark_unconfirmed(observed, /* assigned= */ false);
        FOREACH_ITEM(wanted, observed->sources.wanted) {
                _cleanup_(problems_done) Problems problems = {};
                ObservedPod *pod = find_pod(observed, (*wanted)->metadata.uid);

                if (pod)
                        pod->confirmed = true;
                else
                        add_pod(observed, pod_admit(*wanted, &observed->sources.policy, NULL, &problems));
        }
        remove_unconfirmed(observed, /* assigned= */ false);
        reconcile_soon(observed);
}

static void on_listing(void *userdata) {
        mark_unconfirmed(userdata, /* assigned= */ true);
}

/* A resize counts only once it is granted. */
static PodSpec *decode_granted(const json_t *object) {
        _cleanup_(pod_spec_unrefp) PodSpec *desired = pod_spec_decode_assigned(object);

        return desired ? reported_spec_read(object, desired) ?: TAKE_PTR(desired) : NULL;
}

static void apply_resize(ObservedPods *observed, ObservedPod *pod, const json_t *object) {
        _cleanup_(pod_spec_unrefp) PodSpec *latest = decode_granted(object);

        if (!latest || pod_specs_same_resources(latest, pod->spec))
                return;
        pod_spec_unref(pod->spec);
        pod->spec = TAKE_PTR(latest);
        if (pod->watched)
                evictor_set_request(observed->evictor, pod->watched, pod->spec);
}

static void on_pod(void *userdata, const json_t *object) {
        const json_t *metadata = json_object_get(object, "metadata");
        ObservedPod *pod = find_pod(userdata, json_get_string(metadata, "uid"));

        if (pod) {
                pod->confirmed = true;
                apply_resize(userdata, pod, object);
        } else if (!json_get_string(json_object_get(metadata, "annotations"), ANNOTATION_MIRROR))
                add_pod(userdata, decode_granted(object));
        if (!pod || !pod->watched)
                reconcile_soon(userdata);
}

static void on_listed(void *userdata) {
        ObservedPods *observed = userdata;

        observed->listed = true;
        remove_unconfirmed(observed, /* assigned= */ true);
}

static void on_deleted(void *userdata, const json_t *object) {
        ObservedPod *pod = find_pod(userdata, json_get_string(json_object_get(object, "metadata"), "uid"));

        if (pod)
                remove_pod(userdata, pod);
}

const char *observed_pods_tree_problem(const ObservedPods *observed) {
        return observed->tree_problem;
}

const char *observed_pods_api_problem(const ObservedPods *observed) {
        if (!observed->api)
                return NULL;
        return api_problem(observed->api) ?: observed->listed ? NULL : "its pods are not listed yet";
}

size_t observed_pods_watched_count(const ObservedPods *observed) {
        size_t count = 0;

        FOREACH_TAILQ(pod, &observed->pods, pods)
                count += pod->watched != NULL;
        return count;
}

ObservedPods *observed_pods_free(ObservedPods *observed) {
        if (!observed)
                return NULL;

        watch_free(observed->watch);
        api_free(observed->api);
        for (size_t i = 0; i < WATCHES_MAX; i++)
                path_watch_free(observed->path_watches[i]);
        for (ObservedPod *pod = TAILQ_FIRST(&observed->pods), *next; pod; pod = next) {
                next = TAILQ_NEXT(pod, pods);
                remove_pod(observed, pod);
        }
        sources_done(&observed->sources);
        timer_done(&observed->timer);
        return mfree(observed);
}
DEFINE_CLEANUP(ObservedPods *, observed_pods_free)

static int watch_paths(ObservedPods *observed, sd_event *event) {
        PathWatch **next = observed->path_watches;
        int r = path_watch_new(event, observed->config->pod_logs_dir, reconcile, observed, next++);

        if (r >= 0 && observed->config->static_pod_path)
                r = path_watch_new(event, observed->config->static_pod_path, read_manifests, observed,
                                   next++);
        for (CgroupDriver driver = CGROUP_DRIVER_SYSTEMD; driver <= CGROUP_DRIVER_CGROUPFS; driver++)
                for (QosClass qos = 0; qos < QOS_COUNT && r >= 0; qos++)
                        r = path_watch_new(event, AT(CGROUP_MOUNT "%s", cgroup_qos_path(driver, qos).text),
                                           reconcile, observed, next++);
        return r;
}

int observed_pods_new(sd_event *event, const Config *config, const Machine *machine, const char *node_name,
                      Evictor *evictor, ObservedPods **ret) {
        static const WatchHandlers handlers = { on_listing, on_pod, on_listed, on_deleted, NULL };
        _cleanup_(observed_pods_freep) ObservedPods *observed =
                NEW(ObservedPods, .config = config, .machine = machine, .node_name = node_name,
                    .evictor = evictor);
        int r;

        if (!observed)
                return -ENOMEM;
        TAILQ_INIT(&observed->pods);

        r = timer_init(&observed->timer, event, reconcile, observed);
        if (r >= 0)
                r = watch_paths(observed, event);
        if (r >= 0 && config->kubeconfig)
                r = api_new(event, config->kubeconfig, reconcile_soon, observed, &observed->api);
        if (r >= 0 && config->kubeconfig)
                r = watch_new(event, observed->api,
                              &(WatchTarget){ "/api/v1/pods", AT("spec.nodeName=%s", node_name), PAGE_SIZE,
                                              .is_indexed = true },
                              &handlers, observed, &observed->watch);
        if (r < 0)
                return r;

        read_manifests(observed);
        *ret = TAKE_PTR(observed);
        return 0;
}
