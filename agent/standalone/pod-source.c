/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PodSource of a static pod: what such a pod asks of the manifest and policy directories. */
#include "pod/status.h"
#include "pod/worker.h"
#include "standalone/claims.h"
#include "standalone/services.h"

static PodSourceStatus get_status(const Pod *pod) {
        const StaticPod *self = static_pod(pod);

        return (PodSourceStatus){
                .is_unscheduled = self->is_queued,
                .wait_reason = self->wait_reason,
                .wait_message = self->wait_message,
                .block_message = self->wait_message,
                .edit_problem = self->edit_problem,
        };
}

static int find_object(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error) {
        const Pod *pod = userdata;
        const PolicyObject *object =
                local_policy_find(&static_pod(pod)->owner->sources.policy,
                                  ref->kind == OBJECT_SECRET ? KIND_SECRET : KIND_CONFIG_MAP,
                                  pod_metadata(pod)->namespace, ref->name);

        if (!object)
                return error_set(error, -ENOENT, "%s \"%s\" not found", object_kind_name(ref->kind),
                                 ref->name);
        *ret = object->data;
        return 0;
}

/* In a cluster, a static pod may refer to no object. */
static void get_objects(const Pod *pod, ReferencedObjects *objects) {
        if (pod->node->cluster)
                return;
        objects->find_object = find_object;
        objects->userdata = (void *) pod;
        objects->services = services_list(static_pod(pod)->owner->services);
}

static char *get_hosts(const Pod *pod) {
        return services_hosts_for(static_pod(pod)->owner->services, pod);
}

void static_pod_drop_pending_edit(Pod *pod) {
        static_pod(pod)->pending_edit = pod_free(static_pod(pod)->pending_edit);
        pod->view.replacement = NULL;
}

/* The manager reconciles when a pod's phase changes. Controllers and Services must also hear of its
 * readiness, its address and its restarts. */
static void reconcile_if_changed(Pod *pod) {
        StaticPod *self = static_pod(pod);
        uint32_t restarts = 0, hash;

        if (!pod_is_controlled(pod) && services_table(self->owner->services)->count == 0)
                return;

        const AddressedPod described = services_describe_pod(pod);

        FOREACH_ITEM(container, pod->state.containers)
                restarts += container_restart_count(container);
        hash = text_fnv1a(FNV1A_START, AT("%i %i %u %s", described.is_ready, described.is_terminating,
                                          restarts, described.address.text));
        if (hash != self->status_hash)
                pod_manager_reconcile_later(self->owner->manager);
        self->status_hash = hash;
}

static void on_planned(Pod *pod) {
        reconcile_if_changed(pod);
        if (pod->state.is_pending_edit)
                pod_manager_reconcile_later(static_pod(pod)->owner->manager);
        else if (pod->state.deleted)
                static_pod_drop_pending_edit(pod);
        else if (static_pod(pod)->pending_edit)
                pod_wake(static_pod(pod)->pending_edit);
}

static void on_retry(Pod *pod) {
        if (static_pod(pod)->pending_edit)
                pod_retry_now(static_pod(pod)->pending_edit);
}

static void detach(Pod *pod) {
        StaticPod *self = static_pod(pod);

        pod_free(self->pending_edit);
        pod_spec_unref(self->unadmitted);
        free(self->edit_problem);
        free(self->wait_reason);
        free(self->wait_message);
        free(self);
}

int static_pod_attach(const Standalone *owner, Pod *pod) {
        static const PodSource source = { get_status,
                                          get_objects,
                                          detach,
                                          .get_hosts = get_hosts,
                                          .fetch_claim = claims_fetch,
                                          .cancel_claim = claims_cancel_fetch,
                                          .on_planned = on_planned,
                                          .on_retry = on_retry };
        StaticPod *self = malloc(sizeof(StaticPod));

        if (!self)
                return -ENOMEM;

        /* A pod that was adopted was admitted under an earlier agent's policy, and may be in that agent's
         * rules for Services. */
        *self = (StaticPod){ .owner = owner,
                             .needs_readmission = pod->state.has_node_state,
                             .is_endpoint = pod->state.has_node_state &&
                                            services_table(owner->services)->count > 0 };
        pod->source = &source;
        pod->source_data = self;
        return 0;
}
