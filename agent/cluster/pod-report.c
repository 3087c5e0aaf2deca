/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/pod-report.h"

#include "base/log.h"
#include "cluster/pod-updates.h"
#include "cluster/pod-watch.h"
#include "pod/events.h"
#include "pod/status.h"

#define CALLS_MAX 8
#define SETUP_DELAY_USEC USEC_PER_SEC

void pod_report_soon(PodReport *report) {
        /* Both wait a little: a pod's steps often come in bursts, of which only the last status matters, and
         * the check for mirror pods visits every pod. */
        timer_set_no_later(&report->timer, clock_monotonic() + 10 * USEC_PER_MSEC);
        timer_set_no_later(&report->mirror_timer, clock_monotonic() + 100 * USEC_PER_MSEC);
}

/* The pod on this node that a remote pod stands for, or NULL. */
static Pod *remote_pod_local(const RemotePod *remote) {
        if (!remote->mirror_of)
                return remote->assignment.pod;

        FOREACH_POD(pod, remote->owner->cluster->assigned->pods)
                if (pod->record.spec->origin.file && pod_is_visible(&pod->state) &&
                    streq(pod_metadata(pod)->uid, remote->mirror_of) &&
                    streq(pod_metadata(pod)->name, remote->name) &&
                    streq(pod_metadata(pod)->namespace, remote->namespace))
                        return pod;
        return NULL;
}

static void handle_failure(RemotePod *remote, const char *what, const ApiReply *reply) {
        /* The watch is about to report that the pod is gone or replaced. */
        bool is_gone = reply->status == API_NOT_FOUND || reply->status == API_CONFLICT;

        if (api_retry_failed(&remote->retry, reply) && !is_gone)
                log_warning("Cannot %s pod %s/%s in the cluster, trying again: %s", what, remote->namespace,
                            remote->name, reply->message);
}

static void on_status_written(void *userdata, const ApiReply *reply) {
        RemotePod *remote = userdata;

        if (reply->body) {
                api_retry_succeeded(&remote->retry);
                remote->sent = remote->sending;
                remote->write_reply_digest = json_digest(json_object_get(reply->body, "status"));
                remote_pod_observe_status(remote, reply->body);
        } else {
                remote->sent = (Digest){}; /* the server may have stored it all the same */
                remote->changed = true;
                handle_failure(remote, "update the status of", reply);
        }
        remote->owner->cluster->on_pods_change(remote->owner->cluster->userdata);
}

static void on_deleted(void *userdata, const ApiReply *reply) {
        RemotePod *remote = userdata;

        /* A finalizer may keep the object for long, and asking again would change nothing. */
        remote->deletion_sent = reply->body || reply->status == API_NOT_FOUND;
        if (!remote->deletion_sent)
                handle_failure(remote, "delete", reply);
        remote->owner->cluster->on_pods_change(remote->owner->cluster->userdata);
}

static void start(RemotePod *remote, ApiVerb verb, const char *suffix, json_t *body, ApiHandler handler) {
        api_retry_start(&remote->retry, remote->owner->cluster->api, verb,
                        AT("/api/v1/namespaces/%s/pods/%s%s", remote->namespace, remote->name, suffix), body,
                        handler, remote);
}

static bool must_delete(const RemotePod *remote, const Pod *pod) {
        const Assignment *assignment = &remote->assignment;

        /* A node cannot change a mirror's labels, and a phase cannot leave Failed. So a static pod that was
         * edited or runs again needs a new mirror. */
        if (remote->mirror_of)
                return !pod || assignment->deletion_grace_seconds.set ||
                       !streq(remote->manifest_hash ?: remote->mirror_of, pod->record.spec->origin.hash) ||
                       (assignment->status.is_terminal && pod_status_is_known(pod) &&
                        !pod_is_terminal(&pod->state));

        return assignment->deletion_grace_seconds.set && assignment->status.is_terminal && pod &&
               pod_status_is_known(pod) && pod_has_stopped(&pod->state) &&
               pod->state.cgroup == SETUP_ABSENT && pod->state.volumes.setup == SETUP_ABSENT &&
               pod->state.volumes.csi == CSI_VOLUMES_NONE && pod->state.allocation == ALLOCATION_NONE;
}

static void write_status(RemotePod *remote, const Pod *pod) {
        _cleanup_json_ json_t *status = pod_cluster_status(pod, remote->reported.phase);

        if (!remote->mirror_of && pod_has_latest_spec(pod))
                remote->observed_generation = remote->generation;
        status_set_generation(status, remote->observed_generation);
        remote->sending = json_digest(status);
        if (status && streq(remote->sending.hex, remote->sent.hex)) {
                remote->changed = false;
                return;
        }

        start(remote, API_PATCH, "/status",
              status_patch(TAKE_PTR(status), &remote->reported, remote->uid, clock_realtime()),
              on_status_written);
        remote->changed = !remote->retry.call;
}

/* The status of a pod that is being set up is about to change again, and each write costs the node and the
 * server time. */
static bool is_being_set_up(const Pod *pod) {
        return (pod->state.busy || pod->permit.state == PERMIT_HELD) && !pod_is_terminating(&pod->state) &&
               pod_phase(&pod->state) == PHASE_PENDING;
}

/* Returns when to check the pod again if nothing happens before. */
static usec_t report_pod(RemotePod *remote, usec_t now) {
        Pod *pod = remote_pod_local(remote);

        if (api_retry_next(&remote->retry) > now)
                return api_retry_next(&remote->retry);
        if (remote->deletion_sent)
                return USEC_INFINITY;

        if (must_delete(remote, pod)) {
                start(remote, API_DELETE, "",
                      json_pack("{s:i, s:{s:s}}", "gracePeriodSeconds", 0, "preconditions", "uid",
                                remote->uid),
                      on_deleted);
                return api_retry_next(&remote->retry);
        }
        if (!pod || remote->assignment.status.is_terminal || !pod_status_is_known(pod))
                return USEC_INFINITY;

        /* The node controller marks the pods of an unreachable node not ready, and never undoes that. */
        if (streq(remote->watch_digest.hex, remote->write_reply_digest.hex))
                remote->recheck = 0;
        else if (remote->recheck > 0 && remote->recheck <= now) {
                remote->recheck = 0;
                remote->sent = (Digest){};
                remote->changed = true;
        }

        remote->changed = remote->changed || remote->pod_version != pod->view.version;
        remote->pod_version = pod->view.version;
        if (remote->changed && is_being_set_up(pod)) {
                remote->held_until = remote->held_until ?: now + SETUP_DELAY_USEC;
                if (remote->held_until > now)
                        return remote->held_until;
        }

        remote->held_until = 0;
        if (remote->changed)
                write_status(remote, pod);
        return remote->changed ? api_retry_next(&remote->retry) : remote->recheck ?: USEC_INFINITY;
}

static void report_all(void *userdata) {
        PodReport *report = userdata;
        ClusterContext *cluster = report->pods->cluster;
        usec_t now = clock_monotonic(), next = USEC_INFINITY;
        unsigned calls = 0;

        if (!cluster->state->is_synced || !api_is_up(cluster->api))
                return;

        FOREACH_TAILQ(remote, &report->pods->all, all)
                calls += remote->retry.call != NULL;
        FOREACH_TAILQ(remote, &report->pods->all, all) {
                if (remote->retry.call || calls >= CALLS_MAX)
                        continue;

                usec_t needed = report_pod(remote, now);

                next = MIN(next, needed);
                calls += remote->retry.call != NULL;
        }
        timer_set_no_later(&report->timer, next);
}

/* The request that creates one static pod's mirror pod. */
typedef struct MirrorCreation {
        LIST_ENTRY(MirrorCreation) creations;
        PodReport *report;
        FieldPath uid;
        ApiRetry retry;
        bool needed;
} MirrorCreation;

/* A node may not create a pod that has a service account. The toleration keeps the control plane from
 * evicting a mirror pod, which would only come back. */
static json_t *mirror_object(const ClusterContext *cluster, const PodSpec *spec) {
        _cleanup_json_ json_t *pod = pod_spec_to_json(spec);
        json_t *metadata =
                JSON_PICK(json_object_get(pod, "metadata"), "name", "namespace", "labels", "annotations");
        json_t *body = json_object_get(pod, "spec");
        int r = 0;

        r |= json_object_set_new(json_ensure_object(metadata, "annotations"), ANNOTATION_MIRROR,
                                 json_string(spec->metadata.uid));
        r |= json_object_set_new(json_object_get(metadata, "annotations"), ANNOTATION_MANIFEST_HASH,
                                 json_string(spec->origin.hash));
        /* "kubeadm upgrade" waits for this to change with the manifest, which the UID does not always do. */
        r |= json_object_set_new(json_object_get(metadata, "annotations"), ANNOTATION_HASH,
                                 json_string(spec->origin.hash));
        r |= json_object_set_new(metadata, "ownerReferences",
                                 cluster_owner_references(cluster, /* controller= */ true));
        r |= json_object_set_new(pod, "metadata", metadata);

        (void) json_object_del(body, "serviceAccount");
        (void) json_object_del(body, "serviceAccountName");
        r |= json_array_append_new(json_ensure_array(body, "tolerations"),
                                   json_pack("{s:s, s:s}", "operator", "Exists", "effect", "NoExecute"));
        return r < 0 ? NULL : TAKE_PTR(pod);
}

static void creation_free(MirrorCreation *creation) {
        LIST_REMOVE(creation, creations);
        api_retry_done(&creation->retry);
        free(creation);
}

static MirrorCreation *creation_for(PodReport *report, const char *uid) {
        MirrorCreation *creation;

        LIST_FOREACH(creation, &report->creations, creations)
                if (streq(creation->uid.text, uid))
                        return creation;

        creation = calloc(1, sizeof(MirrorCreation));
        if (!creation)
                return NULL;
        *creation = (MirrorCreation){ .report = report, .uid = field_path("%s", uid) };
        LIST_INSERT_HEAD(&report->creations, creation, creations);
        return creation;
}

/* A creation is done only when the watch shows the mirror pod, so even a success backs off. */
static void on_created(void *userdata, const ApiReply *reply) {
        MirrorCreation *creation = userdata;

        if (api_retry_failed(&creation->retry, reply) && !reply->body)
                FOREACH_POD(pod, creation->report->pods->cluster->assigned->pods)
                        if (streq(pod_metadata(pod)->uid, creation->uid.text))
                                pod_log(pod, NULL, LOG_WARNING,
                                        "The pod does not show in the cluster, which refuses its mirror: %s",
                                        reply->message);
        pod_report_soon(creation->report);
}

static bool lacks_mirror(const RemotePods *pods, const Pod *pod) {
        if (!pod->record.spec->origin.file || !pod_is_visible(&pod->state) || pod->state.deleted)
                return false;

        FOREACH_TAILQ(remote, &pods->all, all)
                if (streq(remote->name, pod_metadata(pod)->name) &&
                    streq(remote->namespace, pod_metadata(pod)->namespace))
                        return false;
        return true;
}

static void create_mirrors(void *userdata) {
        PodReport *report = userdata;
        ClusterContext *cluster = report->pods->cluster;
        usec_t next = USEC_INFINITY;
        MirrorCreation *creation, *following;

        if (!cluster->state->is_synced || !cluster_is_joined(cluster))
                return;

        FOREACH_POD(pod, cluster->assigned->pods) {
                if (!lacks_mirror(report->pods, pod) ||
                    !(creation = creation_for(report, pod_metadata(pod)->uid)))
                        continue;

                creation->needed = true;
                if (api_retry_next(&creation->retry) <= clock_monotonic())
                        api_retry_start(&creation->retry, cluster->api, API_POST,
                                        AT("/api/v1/namespaces/%s/pods", pod_metadata(pod)->namespace),
                                        mirror_object(cluster, pod->record.spec), on_created, creation);
                next = MIN(next, api_retry_next(&creation->retry));
        }

        for (creation = LIST_FIRST(&report->creations); creation; creation = following) {
                following = LIST_NEXT(creation, creations);
                if (creation->needed)
                        creation->needed = false;
                else
                        creation_free(creation);
        }
        timer_set(&report->mirror_timer, next);
}

void pod_report_done(PodReport *report) {
        for (MirrorCreation *creation = LIST_FIRST(&report->creations), *next; creation; creation = next) {
                next = LIST_NEXT(creation, creations);
                creation_free(creation);
        }
        timer_done(&report->timer);
        timer_done(&report->mirror_timer);
}

int pod_report_init(PodReport *report, RemotePods *pods) {
        report->pods = pods;
        return timer_init(&report->timer, pods->cluster->event, report_all, report)
                       ?: timer_init(&report->mirror_timer, pods->cluster->event, create_mirrors, report);
}
