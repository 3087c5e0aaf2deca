/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/assigned-pod.h"

#include "cluster/assignment-checkpoint.h"
#include "cluster/claims.h"
#include "cluster/pod-certificates.h"
#include "cluster/pod-objects.h"
#include "cluster/trust-bundles.h"

bool assigned_pod_is_of_other_node(const Pod *pod) {
        const PodSpec *spec = pod->record.spec;

        return spec->assigned &&
               (!pod->node->cluster || (spec->node_name && !streq(spec->node_name, pod->node->name)) ||
                cluster_ids_differ(&pod->record.cluster, &assigned_pod(pod)->owner->id));
}

static const char *block_message(const Pod *pod) {
        if (assigned_pod(pod)->unsupported)
                return pod->record.spec->refusal;
        return assigned_pod_is_of_other_node(pod)
                       ? "waiting for keelet to join the pod's cluster again; see \"keelctl status\""
                       : "waiting for the API server to confirm the pod";
}

static PodSourceStatus get_status(const Pod *pod) {
        const AssignedPod *self = assigned_pod(pod);

        return (PodSourceStatus){
                .block_message =
                        pod->state.start_block == START_BLOCKED_BY_SOURCE ? block_message(pod) : NULL,
                .api = self->assignment ? &self->assignment->status : NULL,
                .pending_resize = self->pending_resize,
        };
}

static void get_objects(const Pod *pod, ReferencedObjects *objects) {
        const AssignedPod *self = assigned_pod(pod);

        if (self->assignment) {
                objects->metadata = &self->assignment->spec->metadata;
                objects->find_object = objects_find;
                objects->find_token = tokens_find;
                objects->find_trust_bundles = trust_bundles_find;
                objects->find_certificate = pod_certificates_find;
                objects->userdata = self->assignment;
        } else if (self->checkpoint)
                assignment_checkpoint_get_objects(self->checkpoint, objects);
}

static int fetch_claim(const Pod *pod, ClaimKind kind, const char *name, ClaimHandler handler,
                       void *userdata, ClaimFetch **handle) {
        ClaimFetcher *claims = assigned_pod(pod)->owner->claims;

        if (!claims)
                return -EOPNOTSUPP;
        return claim_fetch(claims, kind, pod_metadata(pod)->namespace, name, handler, userdata, handle);
}

static void cancel_claim(const Pod *pod, ClaimFetch *fetch) {
        claim_fetch_cancel(fetch);
}

static int fetch_account(const Pod *pod, const AccountRequest *request, AccountHandler handler,
                         void *userdata, AccountFetch **handle) {
        Assignment *assignment = assigned_pod(pod)->assignment;

        return assignment ? account_fetch((RemotePod *) assignment, request, handler, userdata, handle)
                          : -ENOTCONN;
}

static void cancel_account(const Pod *pod, AccountFetch *fetch) {
        account_fetch_cancel(fetch);
}

static void on_objects_used(const Pod *pod) {
        if (assigned_pod(pod)->assignment && !pod_is_terminating(&pod->state))
                assignment_checkpoint_save(pod);
}

static void detach(Pod *pod) {
        AssignedPod *self = assigned_pod(pod);

        if (self->assignment)
                self->assignment->pod = NULL;
        assignment_checkpoint_free(self->checkpoint);
        pod_spec_unref(self->considered);
        free(self->pending_resize.message);
        free(self);
}

int assigned_pod_attach(void *owner, Pod *pod) {
        static const PodSource source = { get_status,
                                          get_objects,
                                          detach,
                                          .fetch_claim = fetch_claim,
                                          .cancel_claim = cancel_claim,
                                          .on_objects_used = on_objects_used,
                                          .fetch_account = fetch_account,
                                          .cancel_account = cancel_account };
        AssignedPod *self = calloc(1, sizeof(AssignedPod));

        if (!self)
                return -ENOMEM;

        self->owner = owner;
        pod->source = &source;
        pod->source_data = self;
        if (pod->state.has_node_state) {
                self->checkpoint = assignment_checkpoint_load(pod);
                pod->state.start_block = self->checkpoint ? START_ALLOWED : START_BLOCKED_BY_SOURCE;
        }
        return 0;
}

void assigned_pod_link(Pod *pod, Assignment *assignment) {
        AssignedPod *self = assigned_pod(pod);
        const ClusterId *id = &self->owner->id;

        assignment->pod = pod;
        self->assignment = assignment;
        self->checkpoint = assignment_checkpoint_free(self->checkpoint);
        if (memcmp(&pod->record.cluster, id, sizeof(*id)) != 0) {
                pod->record.cluster = *id;
                /* An unsupported pod gets no record, since the next agent would take that as permission to
                 * run it. */
                if (pod->state.cgroup != SETUP_ABSENT && !self->unsupported)
                        pod->state.record_stale = true;
        }
        pod_objects_changed(pod);
}

void assigned_pod_terminate(Pod *pod, OptionalInt deletion_grace_seconds) {
        if (pod->state.has_node_state && !pod->state.terminating && !pod->state.deleted)
                assignment_checkpoint_save_termination(pod, deletion_grace_seconds);
        pod_terminate(pod, deletion_grace_seconds);
}
