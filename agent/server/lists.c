/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/lists.h"

#include <microhttpd.h>

#include "keelet/control.h"
#include "model/label-selector.h"
#include "pod/cordon.h"
#include "pod/queue.h"
#include "pod/status.h"
#include "policy/match.h"

static Kind kind_of_route(const char *path) {
        Kind kind = 0;

        while (kind <= KIND_POD && !streq(startswith(path, ROUTE_PREFIX), kind_names[kind].plural))
                kind++;
        return kind;
}

bool is_list_route(const char *path) {
        return kind_of_route(path) <= KIND_POD || streq(path, ROUTE_EVENTS);
}

json_t *list_pods(const PodManager *manager) {
        json_t *items = json_array();
        const Pod *pod;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                if (pod_is_visible(pod))
                        json_append(&items, pod_to_json(pod));
        return items;
}

static json_t *list_quotas(const PodManager *manager) {
        _cleanup_(arena_done) Arena arena = {};
        Contenders contenders = pod_queue_contenders(&arena, &manager->pods);
        QuotaLedger ledger = quota_ledger_of(&arena, manager->context.policy, &contenders);
        json_t *items = arena.exhausted ? NULL : json_array();

        FOREACH_ITEM(account, ledger) {
                json_t *quota = policy_object_to_json(account->object);

                (void) json_object_set_new(
                        quota, "status",
                        json_build((JsonMembers){
                                { "hard", resource_list_to_json(&account->object->quota.hard) },
                                { "used", resource_list_to_json(&account->used) },
                        }));
                json_append(&items, quota);
        }
        return items;
}

static json_t *list_policy(const PodContext *context, Kind kind) {
        _cleanup_(local_policy_done) LocalPolicy all = {};
        json_t *items;

        if (local_policy_add_missing(&all, context->policy) < 0 ||
            (context->cluster && local_policy_add_missing(&all, &context->cluster->classes) < 0))
                return NULL;

        items = json_array();
        FOREACH_ITEM(object, all.objects)
                if ((*object)->kind == kind)
                        json_append(&items, policy_object_to_json(*object));
        for (size_t i = 0; kind == KIND_PRIORITY_CLASS && i < ELEMENTSOF(built_in_priority_classes); i++)
                if (!local_policy_find(&all, kind, NULL, built_in_priority_classes[i].metadata.name))
                        json_append(&items, policy_object_to_json(&built_in_priority_classes[i]));
        return items;
}

static json_t *requested(Arena *arena, const PodManager *manager, const ResourceList *allocatable) {
        Contenders contenders = pod_queue_contenders(arena, &manager->pods);
        ResourceList sums = {};

        FOREACH_ITEM(resource, *allocatable) {
                bool counts_pods = streq(resource->name, "pods");
                Quantity sum = {};

                FOREACH_ITEM(contender, contenders)
                        if (contender->standing == STANDING_SEATED)
                                sum = quantity_add(
                                        sum, counts_pods ? quantity_from_millis(1000)
                                                         : pod_request(contender->spec, resource->name));
                (void) resource_add_missing(arena, &sums, resource->name, sum);
        }
        return resource_list_to_json(&sums);
}

static json_t *draining(const PodManager *manager) {
        json_t *names = json_array();
        const Pod *pod;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                if (pod_is_drainable(pod))
                        json_append(&names, json_string(metadata_key(pod_metadata(pod)).text));
        return names;
}

json_t *report_node(const PodManager *manager) {
        const PodContext *context = &manager->context;
        const PolicyObject *object = local_policy_find(context->policy, KIND_NODE, NULL, context->node_name);
        _cleanup_(arena_done) Arena arena = {};
        NodeOffer node = pod_queue_offer(&arena, context);
        bool unschedulable = context->cordon != CORDON_NONE;
        _cleanup_json_ json_t *json = NULL;
        json_t *taints = json_array();

        if (context->cluster) {
                node.labels = context->cluster->node_labels;
                node.taints = context->cluster->node_taints;
        }
        FOREACH_ITEM(taint, node.taints) {
                json_append(&taints, taint_to_json(taint));
                unschedulable = unschedulable || streq(taint->key, taint_unschedulable.key);
        }

        json_t *metadata = json_build((JsonMembers){
                { "name", json_string(node.name) },
                { "labels", string_map_to_json(&node.labels) },
                { "annotations",
                  object ? json_pack("{s:o}", ANNOTATION_FILE, json_text(object->file)) : NULL },
        });
        json_t *status = json_build((JsonMembers){
                { "allocatable", resource_list_to_json(&node.allocatable) },
                { "requested", requested(&arena, manager, &node.allocatable) },
                { "cordon", context->cluster ? NULL : json_string(cordon_names[context->cordon]) },
                { "draining", context->cordon == CORDON_DRAINED ? draining(manager) : NULL },
        });
        json = json_pack("{s:s, s:s, s:o, s:{s:o, s:b}, s:o}", "apiVersion", "v1", "kind", "Node",
                         "metadata", metadata, "spec", "taints", taints, "unschedulable", unschedulable,
                         "status", status);
        return arena.exhausted ? NULL : TAKE_PTR(json);
}

static json_t *list_items(const PodManager *manager, Kind kind) {
        switch (kind) {
        case KIND_POD:
                return list_pods(manager);
        case KIND_NODE:
                return json_pack("[o]", report_node(manager));
        case KIND_RESOURCE_QUOTA:
                return list_quotas(manager);
        default:
                return list_policy(&manager->context, kind);
        }
}

int reply_list(HttpRequest *request, const PodManager *manager, const char *path) {
        const PodContext *context = &manager->context;
        _cleanup_json_ json_t *items = NULL;
        _cleanup_(arena_done) Arena arena = {};
        Kind kind = kind_of_route(path);
        const KindNames *names = kind <= KIND_POD ? &kind_names[kind] : &(const KindNames){ "Event", "v1" };
        SelectorTerm selector;
        json_t *item, *selected;
        size_t index;
        Error error;

        if (label_selector_parse(&arena, strempty(http_parameter(request, "labelSelector")), &selector,
                                 &error) < 0)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", error.message);

        items = kind <= KIND_POD ? list_items(manager, kind)
                                 : event_log_to_json(context->events, context->node_name, NULL);
        selected = items ? json_array() : NULL;
        json_array_foreach(items, index, item)
                if (selector_matches(&selector, item))
                        json_append(&selected, json_incref(item));

        return http_reply_json(request,
                               json_pack("{s:s, s:s+, s:{}, s:o}", "apiVersion", names->api_version, "kind",
                                         names->kind, "List", "metadata", "items", selected));
}
