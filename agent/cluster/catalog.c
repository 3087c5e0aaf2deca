/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cluster-wide objects that pods depend on: Services and RuntimeClasses. */
#include "base/log.h"
#include "cluster/parts.h"

struct Catalog {
        Cluster *cluster;
        Watch *services_watch, *classes_watch;
        bool services_listed, classes_listed;

        /* A list takes effect as a whole, when it is complete. */
        bool listing_services;
        ServiceList new_services;
        json_t *classes, *new_classes; /* by name */
};

static void on_service_deleted(void *userdata, const json_t *object) {
        ServiceList *list = &((Catalog *) userdata)->cluster->state->services;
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
        Catalog *catalog = userdata;
        ServiceList *list =
                catalog->listing_services ? &catalog->new_services : &catalog->cluster->state->services;
        Service *service = NULL;

        if (!catalog->listing_services)
                on_service_deleted(catalog, object);
        if (service_decode(object, &service) == -ENOMEM || (service && !ARRAY_PUSH(*list, service))) {
                service_free(service);
                (void) log_oom();
        }
}

static void on_services_listing(void *userdata) {
        Catalog *catalog = userdata;

        service_list_done(&catalog->new_services);
        catalog->listing_services = true;
}

static void on_services_listed(void *userdata) {
        Catalog *catalog = userdata;

        service_list_done(&catalog->cluster->state->services);
        catalog->cluster->state->services = catalog->new_services;
        catalog->new_services = (ServiceList){};
        catalog->listing_services = false;
        catalog->services_listed = true;
        cluster_progressed(catalog->cluster);
}

static void publish_classes(Catalog *catalog) {
        LocalPolicy *policy = &catalog->cluster->assigned->classes;
        const json_t *class;
        const char *name;

        local_policy_done(policy);
        json_object_foreach(catalog->classes, name, class) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(policy_object_unrefp) PolicyObject *object =
                        kind_of(class) == KIND_RUNTIME_CLASS ? policy_object_decode(class, NULL, &problems)
                                                             : NULL;

                if (object && local_policy_add(policy, object, &problems) < 0)
                        (void) log_oom();
                if (problems_have_errors(&problems))
                        problems_log(&problems, AT("RuntimeClass %s", name));
        }
        assigned_pods_classes_changed(catalog->cluster->assigned);
        catalog->cluster->on_classes_change(catalog->cluster->userdata);
        pod_manager_reconcile(catalog->cluster->manager);
}

static void on_class(void *userdata, const json_t *object) {
        _cleanup_json_ json_t *class = JSON_PICK(object, "apiVersion", "kind", "handler", "overhead");
        const json_t *metadata = json_object_get(object, "metadata");
        const char *name = json_get_string(metadata, "name");
        Catalog *catalog = userdata;

        (void) json_object_set_new(class, "metadata", JSON_PICK(metadata, "name"));
        if (catalog->new_classes)
                (void) json_object_set(catalog->new_classes, name, class);
        else if (!json_equal(json_object_get(catalog->classes, name), class) &&
                 json_object_set(catalog->classes, name, class) >= 0)
                publish_classes(catalog);
}

static void on_class_deleted(void *userdata, const json_t *object) {
        Catalog *catalog = userdata;

        if (json_object_del(catalog->classes,
                            json_get_string(json_object_get(object, "metadata"), "name")) >= 0)
                publish_classes(catalog);
}

static void on_classes_listing(void *userdata) {
        Catalog *catalog = userdata;

        json_decref(catalog->new_classes);
        catalog->new_classes = json_object();
}

static void on_classes_listed(void *userdata) {
        Catalog *catalog = userdata;
        _cleanup_json_ json_t *listed = TAKE_PTR(catalog->new_classes);

        if (listed && !json_equal(listed, catalog->classes)) {
                json_decref(catalog->classes);
                catalog->classes = TAKE_PTR(listed);
                publish_classes(catalog);
        }
        catalog->classes_listed = true;
        cluster_progressed(catalog->cluster);
}

bool catalog_is_listed(const Catalog *catalog) {
        return catalog->services_listed && catalog->classes_listed;
}

Catalog *catalog_free(Catalog *catalog) {
        if (!catalog)
                return NULL;

        watch_free(catalog->services_watch);
        watch_free(catalog->classes_watch);
        service_list_done(&catalog->new_services);
        service_list_done(&catalog->cluster->state->services);
        local_policy_done(&catalog->cluster->assigned->classes);
        json_decref(catalog->classes);
        json_decref(catalog->new_classes);
        free(catalog);
        return NULL;
}

int catalog_new(Cluster *cluster, Catalog **ret) {
        static const WatchTarget services = { "/api/v1/services", "spec.clusterIP!=None", 100 },
                                 classes = { "/apis/node.k8s.io/v1/runtimeclasses", NULL, 100 };
        static const WatchHandlers service_handlers = { on_services_listing, on_service, on_services_listed,
                                                        on_service_deleted, NULL },
                                   class_handlers = { on_classes_listing, on_class, on_classes_listed,
                                                      on_class_deleted, NULL };
        Catalog *catalog = *ret = calloc(1, sizeof(Catalog));

        if (!catalog)
                return -ENOMEM;
        catalog->cluster = cluster;
        catalog->classes = json_object();
        if (!catalog->classes)
                return -ENOMEM;

        return watch_new(cluster->event, cluster->api, &services, &service_handlers, catalog,
                         &catalog->services_watch)
                       ?: watch_new(cluster->event, cluster->api, &classes, &class_handlers, catalog,
                                    &catalog->classes_watch);
}
