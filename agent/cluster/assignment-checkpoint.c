/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/assignment-checkpoint.h"

#include "api/pod/environment.h"
#include "api/pod/references.h"
#include "pod/stop.h"

typedef struct SavedObject {
        char *key;
        DataObject *data; /* NULL if the object does not exist */
} SavedObject;

struct AssignmentCheckpoint {
        ARRAY(SavedObject) objects;
        ServiceList services;
};

typedef struct Collector {
        ReferencedObjects objects;
        json_t *json;
} Collector;

static FieldPath object_key(const ObjectRef *ref) {
        return field_path("%s/%s", object_kind_name(ref->kind), ref->name);
}

/* Takes over the members. A checkpoint that is out of date is worse than none. */
static void save(const Pod *pod, json_t *members) {
        if (checkpoint_save(&assignment_checkpoint, pod_metadata(pod)->uid, members) < 0)
                (void) checkpoint_remove(&assignment_checkpoint, pod_metadata(pod)->uid);
}

/* A volume's ConfigMap is not saved, since the volume has the files already. A volume's Secret is, because
 * its values are needed to redact messages. */
static void collect_object(void *userdata, const ObjectRef *ref, const char *path) {
        Collector *collector = userdata;
        const DataObject *object = NULL;
        Error error;
        int r;

        if ((ref->kind == OBJECT_CONFIG_MAP && startswith(path, "spec.volumes")) ||
            json_object_get(collector->json, object_key(ref).text))
                return;

        r = collector->objects.find_object(collector->objects.userdata, ref, &object, &error);
        if (r >= 0 || r == -ENOENT)
                (void) json_object_set_new(collector->json, object_key(ref).text,
                                           r >= 0 ? data_object_to_json(ref->kind, object) : json_null());
}

void assignment_checkpoint_save(const Pod *pod) {
        _cleanup_(arena_done) Arena arena = {};
        Collector collector = { pod_referenced_objects(&arena, pod), json_object() };
        json_t *services = json_array();

        pod_visit_references(pod->record.spec,
                             &(ReferenceVisitor){ .object = collect_object, .userdata = &collector });
        FOREACH_ITEM(service, *collector.objects.services)
                if (pod_sees_service(pod->record.spec, *service))
                        json_append(&services, service_to_json(*service));
        save(pod, json_pack("{s:o, s:o}", "objects", collector.json, "services", services));
}

void assignment_checkpoint_save_termination(const Pod *pod, OptionalInt deletion_grace_seconds) {
        save(pod, json_build((JsonMembers){
                          { "terminating", json_true() },
                          { "deletionGracePeriodSeconds",
                            deletion_grace_seconds.set ? json_integer(deletion_grace_seconds.value) : NULL },
                  }));
}

AssignmentCheckpoint *assignment_checkpoint_free(AssignmentCheckpoint *checkpoint) {
        if (!checkpoint)
                return NULL;

        FOREACH_ITEM(object, checkpoint->objects) {
                free(object->key);
                data_object_free(object->data);
        }
        free(checkpoint->objects.items);
        service_list_done(&checkpoint->services);
        return mfree(checkpoint);
}
DEFINE_CLEANUP(AssignmentCheckpoint *, assignment_checkpoint_free)

/* NULL unless the whole checkpoint can be read. */
static AssignmentCheckpoint *decode(const json_t *json) {
        _cleanup_(assignment_checkpoint_freep) AssignmentCheckpoint *checkpoint =
                calloc(1, sizeof(AssignmentCheckpoint));

        if (!checkpoint)
                return NULL;

        FOREACH_JSON_MEMBER(key, value, json_object_get(json, "objects")) {
                SavedObject *object = ARRAY_APPEND(checkpoint->objects);

                if (!object || text_replace(&object->key, key) < 0)
                        return NULL;
                object->data = data_object_decode(
                        startswith(key, object_kind_name(OBJECT_SECRET)) ? OBJECT_SECRET : OBJECT_CONFIG_MAP,
                        value);
                if (!object->data && !json_is_null(value))
                        return NULL;
        }
        FOREACH_JSON(item, json_object_get(json, "services")) {
                _cleanup_(service_freep) Service *service = NULL;

                if (service_decode(item, &service) < 0 || !service ||
                    !ARRAY_PUSH(checkpoint->services, TAKE_PTR(service)))
                        return NULL;
        }
        return TAKE_PTR(checkpoint);
}

AssignmentCheckpoint *assignment_checkpoint_load(Pod *pod) {
        _cleanup_json_ json_t *json = NULL;

        if (checkpoint_load(&assignment_checkpoint, pod_metadata(pod)->uid, &json) < 0)
                return NULL;

        if (json_is_true(json_object_get(json, "terminating"))) {
                const json_t *grace = json_object_get(json, "deletionGracePeriodSeconds");

                pod_terminate(pod, (OptionalInt){ grace, CLAMP(json_integer_value(grace), 0, INT32_MAX) });
                return NULL;
        }
        /* "kubeadm reset" removes the pod's directory. */
        return access(pod->record.directory, F_OK) == 0 ? decode(json) : NULL;
}

static int find_object(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error) {
        const AssignmentCheckpoint *checkpoint = userdata;
        const char *kind = object_kind_name(ref->kind);

        FOREACH_ITEM(object, checkpoint->objects)
                if (streq(object->key, object_key(ref).text)) {
                        *ret = object->data;
                        return *ret ? 0 : error_set(error, -ENOENT, "%s \"%s\" not found", kind, ref->name);
                }
        return error_set(error, -EAGAIN, "waiting for %s \"%s\"", kind, ref->name);
}

void assignment_checkpoint_get_objects(AssignmentCheckpoint *checkpoint, ReferencedObjects *objects) {
        objects->services = &checkpoint->services;
        objects->find_object = find_object;
        objects->userdata = checkpoint;
        objects->is_checkpoint = true;
}
