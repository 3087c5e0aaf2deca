/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/services.h"

#include "base/log.h"
#include "node/dns.h"
#include "pod/status.h"
#include "proxy/hosts.h"
#include "proxy/proxier.h"
#include "proxy/rules.h"

#define CHECKPOINT_NAME "services"
#define STATUS_TIMEOUT_USEC (2 * USEC_PER_MINUTE)

static const CheckpointType services_checkpoint = { KEELET_STATE_DIR, 1 };

struct Services {
        const Standalone *owner;
        ServiceTable table;
        ServiceList list;

        /* The checkpoint exists for as long as the kernel may have rules. */
        bool has_checkpoint;
        Digest saved; /* of the table as it was stored last */
        bool must_save;

        Proxier *proxier;    /* NULL while there are no rules to add or remove */
        usec_t awaits_until; /* see awaits_status() */
        char *hosts;         /* the names at the last sync, to tell when they change */
};

const ServiceTable *services_table(const Services *services) {
        return &services->table;
}

const ServiceList *services_list(const Services *services) {
        return &services->list;
}

static const char *cluster_domain(const Services *services) {
        return services->owner->node->config->cluster_domain ?: DEFAULT_CLUSTER_DOMAIN;
}

static void addressed_pods_done(AddressedPods *pods) {
        free(pods->items);
}

AddressedPod services_describe_pod(const Pod *pod) {
        const PodState *state = &pod->state;
        IpPair ips = pod_ips(state, pod->node);
        const char *address = strchr(strempty(ips.primary), ':') ? ips.secondary : ips.primary;
        AddressedPod described = {
                .spec = pod_allocated_spec(pod),
                .is_ready = pod_condition_holds(pod, CONDITION_READY),
                .is_terminating = pod_is_terminating(state) || static_pod(pod)->terminating_since > 0,
        };

        /* The address comes from the runtime, and goes into commands. */
        if (state->sandbox.state != RUN_NONE && !state->sandbox_stopped && cidr_contains(&(Cidr){}, address))
                (void) TEXT_FORMAT(described.address.text, "%s", address);
        return described;
}

static int compare_addresses(const void *a, const void *b) {
        return strcmp(((const AddressedPod *) a)->address.text, ((const AddressedPod *) b)->address.text);
}

static int list_pods(const Services *services, AddressedPods *ret) {
        if (services->table.count == 0)
                return 0;

        FOREACH_POD(pod, services->owner->pods) {
                AddressedPod described = static_pod(pod) ? services_describe_pod(pod) : (AddressedPod){};

                if (!isempty(described.address.text) && !ARRAY_PUSH(*ret, described))
                        return -ENOMEM;
        }
        /* The order decides which pod a client with session affinity gets, so it must survive a restart. */
        if (ret->count > 1)
                qsort(ret->items, ret->count, sizeof(AddressedPod), compare_addresses);
        return 0;
}

/* After a restart of keelet, the kernel's rules are right, and keelet does not know yet which pods are
 * ready. A pod that the runtime never describes, while it does describe others, must not hold the Services
 * up for ever. */
static bool awaits_status(Services *services) {
        bool any_unknown = false;

        FOREACH_POD(pod, services->owner->pods)
                any_unknown = any_unknown || pod->state.status_unknown;
        if (!any_unknown || !pod_manager_context(services->owner->manager)->runtime->ready) {
                services->awaits_until = 0;
                return any_unknown;
        }
        services->awaits_until = services->awaits_until ?: clock_monotonic() + STATUS_TIMEOUT_USEC;
        return clock_monotonic() < services->awaits_until;
}

static void mark_endpoints(const Services *services) {
        FOREACH_POD(pod, services->owner->pods) {
                AddressedPod described;

                if (!static_pod(pod))
                        continue;
                described = services_describe_pod(pod);
                static_pod(pod)->is_endpoint = false;
                FOREACH_ITEM(entry, services->table)
                        if (!isempty(described.address.text) &&
                            service_has_endpoint(entry->object, &described))
                                static_pod(pod)->is_endpoint = true;
        }
}

static int save(Services *services) {
        json_t *items = service_table_format(&services->table);
        Digest digest = json_digest(items);
        int r = 0;

        if (!streq(digest.hex, services->saved.hex))
                r = checkpoint_save(&services_checkpoint, CHECKPOINT_NAME,
                                    json_pack("{s:O}", "services", items));
        json_decref(items);

        if (r < 0 && !services->must_save)
                log_warning_errno(
                        r,
                        "Cannot write %s, so a restart of keelet might give the Services other addresses: %m",
                        checkpoint_path(&services_checkpoint, CHECKPOINT_NAME).text);
        services->must_save = r < 0;
        services->saved = r < 0 ? (Digest){} : digest;
        services->has_checkpoint = true;
        return r;
}

static int make_list(Services *services) {
        service_list_done(&services->list);
        FOREACH_ITEM(entry, services->table) {
                _cleanup_json_ json_t *json = service_entry_to_json(&services->table, entry, NULL);
                _cleanup_(service_freep) Service *service = NULL;

                if (isempty(entry->cluster_ip.text))
                        continue;
                if (service_decode(json, &service) < 0 || !ARRAY_PUSH(services->list, service))
                        return -ENOMEM;
                (void) TAKE_PTR(service);
        }
        return 0;
}

int services_apply_policy(Services *services) {
        const Standalone *owner = services->owner;

        if (service_table_update(&services->table, &owner->sources.policy,
                                 &owner->node->config->service_range, clock_realtime()) < 0)
                return -ENOMEM;
        if (services->has_checkpoint || services->table.count > 0)
                (void) save(services);
        return make_list(services);
}

static void on_rules_synced(void *userdata) {
        pod_manager_reconcile_soon(((Services *) userdata)->owner->manager);
}

static int sync_rules(Services *services, const AddressedPods *pods) {
        char *rules;

        if (!services->proxier)
                services->proxier = proxier_new(services->owner->node->event, on_rules_synced, services);
        rules = services->proxier ? service_rules_text(&services->table, pods) : NULL;
        if (!rules)
                return -ENOMEM;
        proxier_set_rules(services->proxier, rules);

        if (services->table.count == 0 && proxier_synced_since(services->proxier) != USEC_INFINITY) {
                services->proxier = proxier_free(services->proxier);
                services->has_checkpoint = services->must_save = false;
                services->saved = (Digest){};
                (void) checkpoint_remove(&services_checkpoint, CHECKPOINT_NAME);
        }
        return 0;
}

static int sync_hosts(Services *services, const AddressedPods *pods) {
        _cleanup_free_ char *hosts =
                service_hosts_text(&services->table, pods, NULL, cluster_domain(services));

        if (!hosts)
                return -ENOMEM;
        if (streq(hosts, services->hosts))
                return 0;

        free(services->hosts);
        services->hosts = TAKE_PTR(hosts);
        FOREACH_POD(pod, services->owner->pods)
                if (static_pod(pod) && pod->state.has_node_state &&
                    pod_wants_cluster_dns(pod->record.spec)) {
                        pod->state.hosts_stale = true;
                        pod_wake(pod);
                }
        return 0;
}

int services_sync(Services *services) {
        _cleanup_(addressed_pods_done) AddressedPods pods = {};
        int r;

        if (!services->has_checkpoint)
                return 0;
        if (awaits_status(services))
                return services->awaits_until > 0 ? -EAGAIN : 0;

        r = list_pods(services, &pods) ?: sync_hosts(services, &pods) ?: sync_rules(services, &pods);
        if (r < 0)
                return r;
        mark_endpoints(services);
        return services->must_save ? save(services) : 0;
}

usec_t services_synced_since(const Services *services) {
        return services->proxier ? proxier_synced_since(services->proxier) : 0;
}

char *services_hosts_for(const Services *services, const Pod *pod) {
        _cleanup_(addressed_pods_done) AddressedPods pods = {};

        if (!pod_wants_cluster_dns(pod->record.spec))
                return strdup("");
        if (list_pods(services, &pods) < 0)
                return NULL;
        return service_hosts_text(&services->table, &pods, pod_metadata(pod)->namespace,
                                  cluster_domain(services));
}

static const char *rules_problem(const Services *services) {
        return services->proxier ? proxier_problem(services->proxier) : NULL;
}

/* The proxier gets new rules only at the next reconciliation, some time after a pod has changed. */
static bool rules_are_current(const Services *services, const AddressedPods *pods) {
        _cleanup_free_ char *rules = services->proxier ? service_rules_text(&services->table, pods) : NULL;

        return rules && proxier_has_applied(services->proxier, rules);
}

json_t *services_to_json(const Services *services) {
        _cleanup_(addressed_pods_done) AddressedPods pods = {};
        json_t *items = list_pods(services, &pods) < 0 ? NULL : json_array();
        bool is_synced = rules_are_current(services, &pods);

        FOREACH_ITEM(entry, services->table) {
                json_t *json = service_entry_to_json(&services->table, entry,
                                                     node_ips(services->owner->node).primary);

                (void) json_object_update_new(
                        json_object_get(json, "status"),
                        json_build((JsonMembers){
                                { "endpoints", service_endpoints_to_json(entry->object, &pods) },
                                { "synced", json_boolean(is_synced) },
                                { "message", json_text(entry->problem ?: rules_problem(services)) },
                        }));
                json_append(&items, json);
        }
        return items;
}

void services_find_problems(const Services *services, Problems *problems) {
        FOREACH_ITEM(entry, services->table)
                if (entry->problem)
                        problem_error(problems, "", "%s: Service %s: %s", entry->object->file,
                                      metadata_key(&entry->object->metadata).text, entry->problem);
        if (rules_problem(services))
                problem_error(problems, "", "cannot update the rules of the Services: %s",
                              rules_problem(services));
}

Services *services_free(Services *services) {
        if (!services)
                return NULL;

        proxier_free(services->proxier);
        service_table_done(&services->table);
        service_list_done(&services->list);
        free(services->hosts);
        return mfree(services);
}

Services *services_new(const Standalone *owner) {
        Services *services = NEW(Services, owner);
        _cleanup_json_ json_t *stored = NULL;
        int r = checkpoint_load(&services_checkpoint, CHECKPOINT_NAME, &stored);

        if (!services || service_table_parse(json_object_get(stored, "services"), &services->table) < 0)
                return services_free(services);
        if (r < 0 && r != -ENOENT)
                log_warning_errno(r, "Cannot read %s, so the Services may get other addresses: %m",
                                  checkpoint_path(&services_checkpoint, CHECKPOINT_NAME).text);
        services->has_checkpoint = r != -ENOENT;
        services->saved = json_digest(json_object_get(stored, "services"));
        return services;
}
