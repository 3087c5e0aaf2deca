/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/informers.h"

#include "base/log.h"
#include "cluster/assigned-pods.h"

static void on_service_deleted(void *userdata, const json_t *object) {
        ServiceList *list = &((Informers *) userdata)->cluster->state->services;
        const json_t *metadata = json_object_get(object, "metadata");
        const char *name = json_get_string(metadata, "name"),
                   *namespace = json_get_string(metadata, "namespace");

        FOREACH_ITEM(service, *list)
                if (streq((*service)->name, name) && streq((*service)->namespace, namespace)) {
                        service_free(*service);
                        *service = list->items[--list->count];
                        return;
                }
}

static void on_service(void *userdata, const json_t *object) {
        Informers *informers = userdata;
        ServiceList *list = informers->listing_services ? &informers->new_services
                                                        : &informers->cluster->state->services;
        Service *service = NULL;

        if (!informers->listing_services)
                on_service_deleted(informers, object);
        if (service_decode(object, &service) == -ENOMEM || (service && !ARRAY_PUSH(*list, service))) {
                service_free(service);
                (void) log_oom();
        }
}

static void on_services_listing(void *userdata) {
        Informers *informers = userdata;

        service_list_done(&informers->new_services);
        informers->listing_services = true;
}

static void on_services_listed(void *userdata) {
        Informers *informers = userdata;

        service_list_done(&informers->cluster->state->services);
        informers->cluster->state->services = informers->new_services;
        informers->new_services = (ServiceList){};
        informers->listing_services = false;
        informers->services_listed = true;
        informers->cluster->on_progress(informers->cluster->userdata);
}

static void publish_classes(Informers *informers) {
        LocalPolicy *policy = &informers->cluster->assigned->classes;

        local_policy_done(policy);
        FOREACH_JSON_MEMBER(name, class, informers->classes) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(policy_object_unrefp) PolicyObject *object =
                        kind_of(class) == KIND_RUNTIME_CLASS ? policy_object_decode(class, NULL, &problems)
                                                             : NULL;

                if (object && local_policy_add(policy, object, &problems) < 0)
                        (void) log_oom();
                if (problems_have_errors(&problems))
                        problems_log(&problems, AT("RuntimeClass %s", name));
        }
        assigned_pods_classes_changed(informers->cluster->assigned);
        informers->on_classes_change(informers->userdata);
        pod_manager_reconcile(informers->cluster->manager);
}

static void on_class(void *userdata, const json_t *object) {
        _cleanup_json_ json_t *class = JSON_PICK(object, "apiVersion", "kind", "handler", "overhead");
        const json_t *metadata = json_object_get(object, "metadata");
        const char *name = json_get_string(metadata, "name");
        Informers *informers = userdata;

        (void) json_object_set_new(class, "metadata", JSON_PICK(metadata, "name"));
        if (informers->new_classes)
                (void) json_object_set(informers->new_classes, name, class);
        else if (!json_equal(json_object_get(informers->classes, name), class) &&
                 json_object_set(informers->classes, name, class) >= 0)
                publish_classes(informers);
}

static void on_class_deleted(void *userdata, const json_t *object) {
        Informers *informers = userdata;

        if (json_object_del(informers->classes,
                            json_get_string(json_object_get(object, "metadata"), "name")) >= 0)
                publish_classes(informers);
}

static void on_classes_listing(void *userdata) {
        Informers *informers = userdata;

        json_replace(&informers->new_classes, json_object());
}

static void on_classes_listed(void *userdata) {
        Informers *informers = userdata;
        _cleanup_json_ json_t *listed = TAKE_PTR(informers->new_classes);

        if (listed && !json_equal(listed, informers->classes)) {
                json_replace(&informers->classes, TAKE_PTR(listed));
                publish_classes(informers);
        }
        informers->classes_listed = true;
        informers->cluster->on_progress(informers->cluster->userdata);
}

void informers_done(Informers *informers) {
        watch_free(informers->services_watch);
        watch_free(informers->classes_watch);
        service_list_done(&informers->new_services);

        json_decref(informers->classes);
        json_decref(informers->new_classes);
}

int informers_init(Informers *informers, ClusterContext *cluster, Callback on_classes_change,
                   void *userdata) {
        /* The kubelet leaves out headless Services with a field selector, which servers before
         * 1.31 refuse. */
        static const WatchTarget services = { "/api/v1/services", NULL, 100 };
        static const WatchTarget classes = { "/apis/node.k8s.io/v1/runtimeclasses", NULL, 100,
                                             .is_optional = true };
        static const WatchHandlers on_services = { on_services_listing, on_service, on_services_listed,
                                                   on_service_deleted };
        static const WatchHandlers on_classes = { on_classes_listing, on_class, on_classes_listed,
                                                  on_class_deleted };

        *informers = (Informers){ cluster, on_classes_change, userdata, .classes = json_object() };
        if (!informers->classes)
                return -ENOMEM;

        return watch_new(cluster->event, cluster->api, &services, &on_services, informers,
                         &informers->services_watch)
                       ?: watch_new(cluster->event, cluster->api, &classes, &on_classes, informers,
                                    &informers->classes_watch);
}
