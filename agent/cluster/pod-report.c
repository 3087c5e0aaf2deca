/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Brings the server's pods in line with the node's: writes statuses, and deletes what has stopped. It works
 * from the present state rather than from a queue, so an outage of any length leaves nothing to replay. */
#include "base/log.h"
#include "cluster/pod-updates.h"
#include "cluster/remote-pod.h"
#include "pod/status.h"

#define CALLS_MAX 8
#define SETUP_PATIENCE_USEC USEC_PER_SEC

struct PodReport {
        Cluster *cluster;
        Timer timer;
};

void pod_report_soon(PodReport *report) {
        /* Not at once: a pod's steps often come in bursts, and only the last status of one matters. */
        timer_set_no_later(&report->timer, clock_monotonic() + 10 * USEC_PER_MSEC);
}

static void note_failure(RemotePod *remote, const char *what, const ApiReply *reply) {
        /* The watch is about to say that it is gone or replaced. */
        bool is_gone = reply->status == API_NOT_FOUND || reply->status == API_CONFLICT;

        if (api_retry_failed(&remote->attempt, reply) && !is_gone)
                log_warning("Cannot %s pod %s/%s in the cluster, trying again: %s", what, remote->namespace,
                            remote->name, reply->message);
}

static void on_status_written(void *userdata, const ApiReply *reply) {
        RemotePod *remote = userdata;

        if (reply->body) {
                api_retry_succeeded(&remote->attempt);
                remote->sent = remote->sending;
                remote->echo = json_digest(json_object_get(reply->body, "status"));
                remote_pod_observe_status(remote, reply->body);
        } else {
                remote->sent = (Digest){}; /* it may have been written all the same */
                remote->changed = true;
                note_failure(remote, "update the status of", reply);
        }
        pod_report_soon(remote->cluster->pod_report);
}

static void on_deleted(void *userdata, const ApiReply *reply) {
        RemotePod *remote = userdata;

        /* A finalizer may keep the object for long, and asking again would change nothing. */
        remote->deletion_sent = reply->body || reply->status == API_NOT_FOUND;
        if (!remote->deletion_sent)
                note_failure(remote, "delete", reply);
        pod_report_soon(remote->cluster->pod_report);
}

static void start(RemotePod *remote, ApiVerb verb, const char *suffix, json_t *body, ApiHandler handler) {
        char path[512];

        (void) TEXT_FORMAT(path, "/api/v1/namespaces/%s/pods/%s%s", remote->namespace, remote->name, suffix);
        api_retry_start(&remote->attempt, remote->cluster->api, verb, path, body, handler, remote);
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
               pod->state.devices == DEVICES_NONE;
}

static void write_status(RemotePod *remote, const Pod *pod) {
        _cleanup_json_ json_t *status = pod_cluster_status(pod, remote->reported.phase);

        if (!remote->mirror_of && pod_is_revised(pod))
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
        remote->changed = !remote->attempt.call;
}

/* Such a pod's status is about to change again, and each write costs the node and the server time. */
static bool is_being_set_up(const Pod *pod) {
        return (pod->state.busy || pod->permit.state == PERMIT_HELD) && !pod_is_terminating(&pod->state) &&
               pod_phase(&pod->state) == PHASE_PENDING;
}

/* Returns when the pod next needs looking at, unless something happens before. */
static usec_t report_pod(RemotePod *remote, usec_t now) {
        Pod *pod = remote_pod_local(remote);

        if (api_retry_next(&remote->attempt) > now)
                return api_retry_next(&remote->attempt);
        if (remote->deletion_sent)
                return USEC_INFINITY;

        if (must_delete(remote, pod)) {
                start(remote, API_DELETE, "",
                      json_pack("{s:i, s:{s:s}}", "gracePeriodSeconds", 0, "preconditions", "uid",
                                remote->uid),
                      on_deleted);
                return api_retry_next(&remote->attempt);
        }
        if (!pod || remote->assignment.status.is_terminal || !pod_status_is_known(pod))
                return USEC_INFINITY;

        /* The node controller marks pods not ready when it loses sight of their node, and never undoes that.
         */
        if (streq(remote->seen.hex, remote->echo.hex))
                remote->recheck = 0;
        else if (remote->recheck > 0 && remote->recheck <= now) {
                remote->recheck = 0;
                remote->sent = (Digest){};
                remote->changed = true;
        }

        remote->changed = remote->changed || remote->pod_version != pod->view.version;
        remote->pod_version = pod->view.version;
        if (remote->changed && is_being_set_up(pod)) {
                remote->held_until = remote->held_until ?: now + SETUP_PATIENCE_USEC;
                if (remote->held_until > now)
                        return remote->held_until;
        }

        remote->held_until = 0;
        if (remote->changed)
                write_status(remote, pod);
        return remote->changed ? api_retry_next(&remote->attempt) : remote->recheck ?: USEC_INFINITY;
}

static void report_all(void *userdata) {
        PodReport *report = userdata;
        Cluster *cluster = report->cluster;
        usec_t now = clock_monotonic(), next = USEC_INFINITY;
        unsigned calls = 0;
        RemotePod *remote;

        if (!cluster->state->is_synced || !api_is_up(cluster->api))
                return;

        TAILQ_FOREACH(remote, &cluster->pods->all, all)
                calls += remote->attempt.call != NULL;
        TAILQ_FOREACH(remote, &cluster->pods->all, all) {
                if (remote->attempt.call || calls >= CALLS_MAX)
                        continue;

                usec_t needed = report_pod(remote, now);

                next = MIN(next, needed);
                calls += remote->attempt.call != NULL;
        }
        timer_set_no_later(&report->timer, next);
}

PodReport *pod_report_free(PodReport *report) {
        if (report)
                timer_done(&report->timer);
        free(report);
        return NULL;
}

int pod_report_new(Cluster *cluster, PodReport **ret) {
        PodReport *report = *ret = calloc(1, sizeof(PodReport));

        if (!report)
                return -ENOMEM;
        report->cluster = cluster;
        return timer_init(&report->timer, cluster->event, report_all, report);
}
