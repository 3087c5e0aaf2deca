/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/lists.h"

#include <microhttpd.h>

#include "api/label-selector.h"
#include "api/match.h"
#include "keelet/control.h"
#include "pod/status.h"
#include "server/own-node.h"
#include "standalone/cordon.h"
#include "standalone/queue.h"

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
        SchedulerPods entries = pod_queue_entries(&arena, &manager->pods);
        QuotaUsages ledger = quota_usages_of(&arena, manager->context.policy, &entries);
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
