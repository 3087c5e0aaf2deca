/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/remote-pod.h"

#include "base/log.h"
#include "cluster/assigned-pod.h"
#include "cluster/objects.h"
#include "cluster/reported-status.h"
#include "cluster/tokens.h"
#include "pod/events.h"

/* The watch echoes the node's own writes a little late, and that is no sign of another writer. */
#define ECHO_USEC USEC_PER_SEC

#define PAGE_SIZE 25

Pod *remote_pod_local(const RemotePod *remote) {

        if (!remote->mirror_of)
                return remote->assignment.pod;

        FOREACH_POD(pod, remote->cluster->assigned->pods)
                if (pod->record.spec->origin.file && pod_is_visible(&pod->state) &&
                    streq(pod_metadata(pod)->uid, remote->mirror_of) &&
                    streq(pod_metadata(pod)->name, remote->name) &&
                    streq(pod_metadata(pod)->namespace, remote->namespace))
                        return pod;
        return NULL;
}

void remote_pod_objects_changed(const RemotePod *remote) {
        if (remote->assignment.pod)
                pod_objects_changed(remote->assignment.pod);
}

static void release_objects(RemotePod *remote) {
        objects_release(remote);
        tokens_release(remote);
}

static void remote_pod_free(RemotePod *remote) {
        Assignment *assignment = &remote->assignment;

        TAILQ_REMOVE(&remote->cluster->pods->all, remote, all);
        if (assignment->spec)
                TAILQ_REMOVE(&remote->cluster->assigned->assignments, assignment, assignments);
        if (assignment->pod)
                assigned_pod(assignment->pod)->assignment = NULL;

        release_objects(remote);
        api_retry_done(&remote->attempt);
        pod_spec_unref(assignment->spec);
        pod_spec_unref(assignment->reported_spec);
        json_decref(assignment->status.readiness_gates);
        json_decref(assignment->status.resource_claim_statuses);
        free(assignment->status.runs.items);
        free(remote->namespace);
        free(remote->name);
        free(remote->uid);
        free(remote->mirror_of);
        free(remote->manifest_hash);
        free(remote);
}

static RemotePod *find(const RemotePods *pods, const json_t *object) {
        const char *uid = json_get_string(json_object_get(object, "metadata"), "uid");
        RemotePod *remote;

        TAILQ_FOREACH(remote, &pods->all, all)
                if (streq(remote->uid, uid))
                        return remote;
        return NULL;
}

static RemotePod *add(RemotePods *pods, const json_t *metadata) {
        const char *mirror_of = json_get_string(json_object_get(metadata, "annotations"), ANNOTATION_MIRROR);
        RemotePod *remote = calloc(1, sizeof(RemotePod));

        if (!remote)
                return NULL;
        remote->cluster = pods->cluster;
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

static void take_spec(RemotePod *remote, const json_t *object) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_decode_assigned(object);
        Assignment *assignment = &remote->assignment;

        if (!spec) {
                (void) log_oom();
                return;
        }
        if (assignment->spec && streq(assignment->spec->json, spec->json))
                return;

        if (!assignment->spec)
                insert_by_age(remote->cluster->assigned, remote);
        pod_spec_unref(assignment->spec);
        assignment->spec = TAKE_PTR(spec);
        remote_pod_objects_changed(remote);
        pod_manager_reconcile_soon(remote->cluster->manager);
}

static void take_deletion(RemotePod *remote, const json_t *metadata) {
        OptionalInt *grace = &remote->assignment.deletion_grace_seconds;
        int64_t seconds = CLAMP(json_get_integer(metadata, "deletionGracePeriodSeconds"), 0, INT32_MAX);

        if (!json_get_string(metadata, "deletionTimestamp") || (grace->set && grace->value == seconds))
                return;
        *grace = (OptionalInt){ true, seconds };
        pod_manager_reconcile_soon(remote->cluster->manager);
}

/* What an earlier agent reported is of use only until this one has the pod. */
static void take_history(Assignment *assignment, const json_t *object) {
        assignment->reported_spec = pod_spec_unref(assignment->reported_spec);
        if (assignment->pod)
                return;

        assignment->was_admitted = reported_runs_read(object, &assignment->status.runs) != 0;
        assignment->start_time = json_get_timestamp(json_object_get(object, "status"), "startTime");
        if (assignment->was_admitted && !assignment->spec->refusal)
                assignment->reported_spec = reported_spec_read(object, assignment->spec);
}

static void take_gates(Assignment *assignment, const json_t *object) {
        json_t *gates = reported_gates_read(object, assignment->spec);

        if (gates && assignment->pod && !json_equal(gates, assignment->status.readiness_gates))
                pod_wake(assignment->pod);
        json_decref(assignment->status.readiness_gates);
        assignment->status.readiness_gates = gates;
}

static void take_claim_statuses(Assignment *assignment, const json_t *object) {
        json_decref(assignment->status.resource_claim_statuses);
        assignment->status.resource_claim_statuses =
                json_deep_copy(json_object_get(json_object_get(object, "status"), "resourceClaimStatuses"));
}

void remote_pod_observe_status(RemotePod *remote, const json_t *object) {
        remote->reported = reported_status_read(object);
        if (remote->reported.phase < PHASE_SUCCEEDED || remote->assignment.status.is_terminal)
                return;

        remote->assignment.status.is_terminal = true;
        release_objects(remote);
        pod_manager_reconcile_soon(remote->cluster->manager);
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
                take_spec(remote, object);
        if (remote->assignment.spec) {
                take_history(&remote->assignment, object);
                take_gates(&remote->assignment, object);
                take_claim_statuses(&remote->assignment, object);
        }
        take_deletion(remote, metadata);
        remote_pod_observe_status(remote, object);

        remote->seen = json_digest(json_object_get(object, "status"));
        remote->recheck = remote->recheck ?: clock_monotonic() + ECHO_USEC;
        pod_report_soon(pods->cluster->pod_report);
}

static void forget(RemotePod *remote) {
        Cluster *cluster = remote->cluster;
        Assignment *assignment = &remote->assignment;

        /* A forced deletion is seen only here, and its pod must not get the full grace period. */
        if (assignment->pod && !assigned_pod_is_of_other_node(assignment->pod))
                assigned_pod_terminate(assignment->pod, assignment->deletion_grace_seconds);
        remote_pod_free(remote);
        pod_manager_reconcile_soon(cluster->manager);
        pod_report_soon(cluster->pod_report);
        mirrors_check_soon(cluster->mirrors);
}

static void on_deleted(void *userdata, const json_t *object) {
        RemotePod *remote = find(userdata, object);

        if (remote) {
                take_deletion(remote, json_object_get(object, "metadata"));
                forget(remote);
        }
}

static void on_listing(void *userdata) {
        RemotePod *remote;

        TAILQ_FOREACH(remote, &((RemotePods *) userdata)->all, all)
                remote->in_list = false;
        ((RemotePods *) userdata)->cluster->assigned->listing = true;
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
                        forget(remote);
        }
        pods->listed = true;
        pods->cluster->assigned->listing = false;
        pod_manager_reconcile_soon(pods->cluster->manager);
        cluster_progressed(pods->cluster);
}

RemotePods *remote_pods_free(RemotePods *pods) {
        if (!pods)
                return NULL;

        watch_free(pods->watch);
        for (RemotePod *remote = TAILQ_FIRST(&pods->all), *next; remote; remote = next) {
                next = TAILQ_NEXT(remote, all);
                remote_pod_free(remote);
        }
        free(pods);
        return NULL;
}

int remote_pods_new(Cluster *cluster, RemotePods **ret) {
        static const WatchHandlers handlers = { on_listing, on_pod, on_listed, on_deleted, NULL };
        RemotePods *pods = *ret = calloc(1, sizeof(RemotePods));

        if (!pods)
                return -ENOMEM;
        pods->cluster = cluster;
        TAILQ_INIT(&pods->all);
        return watch_new(
                cluster->event, cluster->api,
                &(WatchTarget){ "/api/v1/pods", AT("spec.nodeName=%s", cluster->node->name), PAGE_SIZE },
                &handlers, pods, &pods->watch);
}
