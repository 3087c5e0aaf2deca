/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "controller/workload.h"

#include <inttypes.h>

#define ANNOTATION_RESTARTED_AT "kubectl.kubernetes.io/restartedAt"

const char *const job_condition_names[] = { "", "Complete", "BackoffLimitExceeded", "DeadlineExceeded",
                                            NULL };

void job_status_done(JobStatus *status) {
        json_decref(status->counted);
        json_decref(status->completed_indexes);
        *status = (JobStatus){};
}

Workload *workload_free(Workload *workload) {
        if (!workload)
                return NULL;

        FOREACH_ITEM(revision, workload->revisions)
                json_decref(revision->template);
        free(workload->revisions.items);
        json_decref(workload->template_override);
        job_status_done(&workload->job);
        policy_object_unref(workload->object);
        free(workload->cron_job);
        return mfree(workload);
}

/* Tools differ in whether they write an empty field as null or leave it out, and that must replace
 * no pod. */
static void drop_nulls(json_t *json) {
        const char *key;
        json_t *value;
        void *next;

        FOREACH_JSON(item, json)
                drop_nulls(item);
        json_object_foreach_safe(json, next, key, value)
                if (json_is_null(value) && !TEXT_IN(key, "emptyDir"))
                        (void) json_object_del(json, key);
                else if (!TEXT_IN(key, "labels", "annotations", "nodeSelector")) /* there, null is "" */
                        drop_nulls(value);
}

NameSuffix template_hash(const json_t *template) {
        _cleanup_json_ json_t *copy = json_deep_copy(template);

        drop_nulls(copy);
        return name_suffix(json_digest(copy).hex, SIZE_MAX);
}

static json_t *written_template(const PolicyObject *object) {
        _cleanup_json_ json_t *json = json_loads(object->json, JSON_ALLOW_NUL, NULL);

        return json_incref(workload_template(object->kind, json));
}

/* Takes over the template, which may be NULL. */
static void set_override(Workload *workload, json_t *template, bool is_rolled_back) {
        json_replace(&workload->template_override, template);
        workload->is_rolled_back = is_rolled_back;
        workload->is_dirty = workload->template_is_stale = true;
}

void workload_set_object(Workload *workload, PolicyObject *object) {
        _cleanup_json_ json_t *template = written_template(object);
        NameSuffix hash = template_hash(template);
        PolicyObject *old = workload->object;

        if (!streq(hash.text, workload->written_hash.text))
                set_override(workload, NULL, /* is_rolled_back= */ false);
        if (!old || !streq(old->json, object->json) || !streq(old->file, object->file))
                workload->is_dirty = workload->template_is_stale = true;
        workload->written_hash = hash;
        workload->cron.next_schedule = 0;
        workload->object = policy_object_ref(object);
        policy_object_unref(old);
}

Workload *workload_new(PolicyObject *object, usec_t now) {
        Workload *workload = NEW(Workload, .uid = uid_new(), .created = now);

        if (workload)
                workload_set_object(workload, object);
        return workload;
}

FieldPath workload_reference(const PolicyObject *object) {
        return field_path("%s/%s", kind_names[object->kind].kind, object->metadata.name);
}

FieldPath workload_key(const char *namespace, const char *reference) {
        return field_path("%s/%s", namespace, reference);
}

Revision *workload_update_revision(const Workload *workload) {
        return workload->revisions.count > 0 ? &workload->revisions.items[workload->revisions.count - 1]
                                             : NULL;
}

Revision *workload_find_revision(const Workload *workload, const char *hash) {
        FOREACH_ITEM(revision, workload->revisions)
                if (streq(revision->hash.text, hash))
                        return revision;
        return NULL;
}

void workload_remove_revision(Workload *workload, Revision *revision) {
        json_decref(revision->template);
        memmove(revision, revision + 1,
                (size_t) (workload_update_revision(workload) - revision) * sizeof(Revision));
        workload->revisions.count--;
        workload->is_dirty = true;
}

/* As in Kubernetes, a template that comes back keeps its hash and its pods, and gets a new number. */
int workload_take_template(Workload *workload, usec_t now) {
        _cleanup_json_ json_t *template = NULL;
        const Revision *last = workload_update_revision(workload);
        Revision next = { .number = last ? last->number + 1 : 1, .created = now }, *earlier;

        if (!workload->template_is_stale)
                return 0;
        template = json_incref(workload->template_override) ?: written_template(workload->object);
        next.hash = template_hash(template);
        if (last && last->template && streq(last->hash.text, next.hash.text)) {
                workload->template_is_stale = false;
                return 0;
        }

        if (!ARRAY_PUSH(workload->revisions, next))
                return -ENOMEM;
        workload_update_revision(workload)->template = TAKE_PTR(template);
        earlier = workload_find_revision(workload, next.hash.text);
        if (earlier != workload_update_revision(workload)) {
                workload_update_revision(workload)->replicas = earlier->replicas;
                workload_update_revision(workload)->created = earlier->created;
                workload_remove_revision(workload, earlier);
        }
        workload->template_is_stale = false;
        workload->is_dirty = true;
        return 1;
}

static int check_rollout(const Workload *workload, Error *error) {
        Kind kind = workload->object->kind;

        if (kind != KIND_DEPLOYMENT && kind != KIND_STATEFUL_SET && kind != KIND_DAEMON_SET)
                return error_set(error, -EOPNOTSUPP, "a %s has no rollouts", kind_names[kind].kind);
        if (workload_spec(workload)->is_paused)
                return error_set(error, -EBUSY, "the Deployment is paused; remove spec.paused first");
        return 0;
}

int workload_restart(Workload *workload, usec_t now, Error *error) {
        json_t *template, *annotations;
        int r = check_rollout(workload, error);

        if (r < 0)
                return r;

        template = json_deep_copy(workload->template_override) ?: written_template(workload->object);
        annotations = json_ensure_object(json_ensure_object(template, "metadata"), "annotations");
        /* The time is in whole seconds, and a second restart must differ from the first. */
        if (json_get_timestamp(annotations, ANNOTATION_RESTARTED_AT) / USEC_PER_SEC == now / USEC_PER_SEC)
                now += USEC_PER_SEC;
        (void) json_object_set_new(annotations, ANNOTATION_RESTARTED_AT, json_timestamp(now));
        set_override(workload, template, workload->is_rolled_back);
        return 0;
}

int workload_undo(Workload *workload, int64_t number, Error *error) {
        const Revision *found = NULL;
        int r = check_rollout(workload, error);

        if (r < 0)
                return r;

        FOREACH_ITEM(revision, workload->revisions)
                if (revision->template && (number == 0 ? revision != workload_update_revision(workload)
                                                       : revision->number == number))
                        found = revision;
        if (!found && number == 0)
                return error_set(error, -ENOENT, "there is no earlier revision");
        if (!found && number > 0)
                return error_set(error, -ENOENT,
                                 "there is no revision %" PRIi64 "; see: keelctl rollout history", number);

        if (!found || streq(found->hash.text, workload->written_hash.text))
                set_override(workload, NULL, /* is_rolled_back= */ false);
        else
                set_override(workload, json_incref(found->template), /* is_rolled_back= */ true);
        return 0;
}
