/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/pod-watch.h"

#include "base/log.h"
#include "cluster/assigned-pod.h"
#include "cluster/pod-objects.h"

/* The watch shows the node's own writes a little late. Only a status that differs for longer than this is
 * another writer's. */
#define ECHO_USEC USEC_PER_SEC

#define PAGE_SIZE 25

static void remote_pod_free(RemotePod *remote) {
        Assignment *assignment = &remote->assignment;

        TAILQ_REMOVE(&remote->owner->all, remote, all);
        if (assignment->spec)
                TAILQ_REMOVE(&remote->owner->cluster->assigned->assignments, assignment, assignments);
        if (assignment->pod)
                assigned_pod(assignment->pod)->assignment = NULL;

        pod_objects_release(remote);
        api_retry_done(&remote->retry);
        pod_spec_unref(assignment->spec);
        pod_spec_unref(assignment->reported_spec);
        json_decref(assignment->status.readiness_gates);
        json_decref(assignment->status.resource_claim_statuses);
        free(assignment->status.runs.items);
        free(assignment->status.metadata);
        free(remote->namespace);
        free(remote->name);
        free(remote->uid);
        free(remote->mirror_of);
        free(remote->manifest_hash);
        free(remote);
}

static RemotePod *find(const RemotePods *pods, const json_t *object) {
        const char *uid = json_get_string(json_object_get(object, "metadata"), "uid");

        FOREACH_TAILQ(remote, &pods->all, all)
                if (streq(remote->uid, uid))
                        return remote;
        return NULL;
}

static RemotePod *add(RemotePods *pods, const json_t *metadata) {
        const char *mirror_of = json_get_string(json_object_get(metadata, "annotations"), ANNOTATION_MIRROR);
        RemotePod *remote = calloc(1, sizeof(RemotePod));

        if (!remote)
                return NULL;
        remote->owner = pods;
        remote->created = json_get_timestamp(metadata, "creationTimestamp");
        remote->assignment.arrived = clock_monotonic();
        remote->changed = true;
        TAILQ_INSERT_TAIL(&pods->all, remote, all);

        /* The names go into URLs. */
        if (text_replace(&remote->namespace, json_get_string(metadata, "namespace")) < 0 ||
            text_replace(&remote->name, json_get_string(metadata, "name")) < 0 ||
            text_replace(&remote->uid, json_get_string(metadata, "uid")) < 0 ||
            text_replace(&remote->mirror_of, mirror_of) < 0 || !name_is_dns_label(remote->namespace) ||
            !name_is_dns_subdomain(remote->name) || !name_is_uid(remote->uid)) {
                remote_pod_free(remote);
                return NULL;
        }
        return remote;
}

static void insert_by_age(AssignedPods *owner, RemotePod *remote) {
        Assignment *older = TAILQ_LAST(&owner->assignments, AssignmentList);

        while (older && ((RemotePod *) older)->created > remote->created)
                older = TAILQ_PREV(older, AssignmentList, assignments);
        if (older)
                TAILQ_INSERT_AFTER(&owner->assignments, older, &remote->assignment, assignments);
        else
                TAILQ_INSERT_HEAD(&owner->assignments, &remote->assignment, assignments);
}

static void read_spec(RemotePod *remote, const json_t *object) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_decode_assigned(object);
        Assignment *assignment = &remote->assignment;

        if (!spec) {
                (void) log_oom();
                return;
        }
        if (assignment->spec && streq(assignment->spec->json, spec->json))
                return;

        if (!assignment->spec)
                insert_by_age(remote->owner->cluster->assigned, remote);
        pod_spec_unref(assignment->spec);
        assignment->spec = TAKE_PTR(spec);
        remote_pod_objects_changed(remote);
        pod_manager_reconcile_soon(remote->owner->cluster->manager);
}

static void read_deletion(RemotePod *remote, const json_t *metadata) {
        OptionalInt *grace = &remote->assignment.deletion_grace_seconds;
        int64_t seconds = CLAMP(json_get_integer(metadata, "deletionGracePeriodSeconds"), 0, INT32_MAX);

        if (!json_get_string(metadata, "deletionTimestamp") || (grace->set && grace->value == seconds))
                return;
        *grace = (OptionalInt){ true, seconds };
        pod_manager_reconcile_soon(remote->owner->cluster->manager);
}

/* What an earlier agent reported matters only until this agent has admitted the pod. */
static void read_earlier_status(Assignment *assignment, const json_t *object) {
        assignment->reported_spec = pod_spec_unref(assignment->reported_spec);
        if (assignment->pod)
                return;

        assignment->was_admitted = reported_runs_read(object, &assignment->status.runs) != 0;
        assignment->start_time = json_get_timestamp(json_object_get(object, "status"), "startTime");
        if (assignment->was_admitted && !assignment->spec->refusal)
                assignment->reported_spec = reported_spec_read(object, assignment->spec);
}

static void read_gates(Assignment *assignment, const json_t *object) {
        json_t *gates = reported_gates_read(object, assignment->spec);

        if (gates && assignment->pod && !json_equal(gates, assignment->status.readiness_gates))
                pod_wake(assignment->pod);
        json_replace(&assignment->status.readiness_gates, gates);
}

static void read_claim_statuses(Assignment *assignment, const json_t *object) {
        json_decref(assignment->status.resource_claim_statuses);
        assignment->status.resource_claim_statuses =
                json_deep_copy(json_object_get(json_object_get(object, "status"), "resourceClaimStatuses"));
}

void remote_pod_observe_status(RemotePod *remote, const json_t *object) {
        remote->reported = reported_status_read(object);
        if (remote->reported.phase < PHASE_SUCCEEDED || remote->assignment.status.is_terminal)
                return;

        remote->assignment.status.is_terminal = true;
        pod_objects_release(remote);
        pod_manager_reconcile_soon(remote->owner->cluster->manager);
}

static void on_pod(void *userdata, const json_t *object) {
        const json_t *metadata = json_object_get(object, "metadata");
        RemotePods *pods = userdata;
        RemotePod *remote = find(pods, object) ?: add(pods, metadata);

        if (!remote) {
                log_warning("Ignoring pod %s/%s, whose name or UID cannot be used.",
                            strempty(json_get_string(metadata, "namespace")),
                            strempty(json_get_string(metadata, "name")));
                return;
        }

        remote->in_list = true;
        remote->changed = remote->changed || remote->generation != json_get_integer(metadata, "generation");
        remote->generation = json_get_integer(metadata, "generation");
        if (remote->mirror_of)
                (void) text_replace(
                        &remote->manifest_hash,
                        json_get_string(json_object_get(metadata, "annotations"), ANNOTATION_MANIFEST_HASH));
        else
                read_spec(remote, object);
        if (remote->assignment.spec) {
                read_earlier_status(&remote->assignment, object);
                read_gates(&remote->assignment, object);
                read_claim_statuses(&remote->assignment, object);
                free(remote->assignment.status.metadata);
                remote->assignment.status.metadata = metadata_format_volatile(metadata);
        }
        read_deletion(remote, metadata);
        remote_pod_observe_status(remote, object);

        remote->watch_digest = json_digest(json_object_get(object, "status"));
        remote->recheck = remote->recheck ?: clock_monotonic() + ECHO_USEC;
        pods->cluster->on_pods_change(pods->cluster->userdata);
}

static void remove_pod(RemotePod *remote) {
        ClusterContext *cluster = remote->owner->cluster;
        Assignment *assignment = &remote->assignment;

        /* A forced deletion is seen only here, and its pod must not get the full grace period. */
        if (assignment->pod && !assigned_pod_is_of_other_node(assignment->pod))
                assigned_pod_terminate(assignment->pod, assignment->deletion_grace_seconds);
        remote_pod_free(remote);
        pod_manager_reconcile_soon(cluster->manager);
        cluster->on_pods_change(cluster->userdata);
}

static void on_deleted(void *userdata, const json_t *object) {
        RemotePod *remote = find(userdata, object);

        if (remote) {
                read_deletion(remote, json_object_get(object, "metadata"));
                remove_pod(remote);
        }
}

static void on_listing(void *userdata) {
        RemotePods *pods = userdata;

        FOREACH_TAILQ(remote, &pods->all, all)
                remote->in_list = false;
        pods->cluster->assigned->listing = true;
}

static void on_listed(void *userdata) {
        RemotePods *pods = userdata;
        const char *server = strempty(api_server(pods->cluster->api)),
                   *authority = api_authority(pods->cluster->api) ?: server;
        ClusterId *id = &pods->cluster->assigned->id;

        (void) text_digest(server, strlen(server), &id->server);
        (void) text_digest(authority, strlen(authority), &id->authority);
        for (RemotePod *remote = TAILQ_FIRST(&pods->all), *next; remote; remote = next) {
                next = TAILQ_NEXT(remote, all);
                if (!remote->in_list)
                        remove_pod(remote);
        }
        pods->listed = true;
        pods->cluster->assigned->listing = false;
        pod_manager_reconcile_soon(pods->cluster->manager);
        pods->cluster->on_progress(pods->cluster->userdata);
}

void remote_pods_done(RemotePods *pods) {
        watch_free(pods->watch);
        for (RemotePod *remote = TAILQ_FIRST(&pods->all), *next; remote; remote = next) {
                next = TAILQ_NEXT(remote, all);
                remote_pod_free(remote);
        }
}

int remote_pods_init(RemotePods *pods, ClusterContext *cluster) {
        static const WatchHandlers handlers = { on_listing, on_pod, on_listed, on_deleted, NULL };

        pods->cluster = cluster;
        TAILQ_INIT(&pods->all);
        return watch_new(cluster->event, cluster->api,
                         &(WatchTarget){ "/api/v1/pods", AT("spec.nodeName=%s", cluster->node->name),
                                         PAGE_SIZE, .is_indexed = true },
                         &handlers, pods, &pods->watch);
}
