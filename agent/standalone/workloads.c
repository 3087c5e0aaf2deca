/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/workloads.h"

#include "base/checkpoint.h"
#include "base/log.h"
#include "controller/record.h"

static const CheckpointType workload_checkpoint = { KEELET_STATE_DIR "/workloads", 1 };

/* A name can be longer than a file's may be. */
static Digest record_name(const Workload *workload) {
        const FieldPath key = workload_key(workload_metadata(workload)->namespace,
                                           workload_reference(workload->object).text);
        Digest digest = {};

        (void) text_digest(key.text, strlen(key.text), &digest);
        return digest;
}

Workload *workloads_find(const Workloads *workloads, Kind kind, const char *namespace, const char *name) {
        FOREACH_ITEM(workload, workloads->all)
                if ((*workload)->object->kind == kind && streq(workload_metadata(*workload)->name, name) &&
                    streq(workload_metadata(*workload)->namespace, namespace))
                        return *workload;
        return NULL;
}

int workloads_add(Workloads *workloads, Workload *workload) {
        if (workload && ARRAY_PUSH(workloads->all, workload))
                return 0;
        workload_free(workload);
        return -ENOMEM;
}

void workloads_remove(Workloads *workloads, Workload *workload) {
        size_t kept = 0;

        FOREACH_ITEM(other, workloads->all)
                if (*other != workload)
                        workloads->all.items[kept++] = *other;
        workloads->all.count = kept;
        (void) checkpoint_remove(&workload_checkpoint, record_name(workload).hex);
        (void) json_object_del(workloads->unreadable, record_name(workload).hex);
        workload_free(workload);
}

static int add_new(Workloads *workloads, PolicyObject *object) {
        Workload *workload = workload_new(object, clock_realtime());

        if (workload && object->kind == KIND_JOB)
                workload->has_unreadable_record =
                        json_object_get(workloads->unreadable, record_name(workload).hex);
        return workloads_add(workloads, workload);
}

int workloads_update(Workloads *workloads, const LocalPolicy *policy) {
        FOREACH_ITEM(object, policy->objects) {
                Workload *workload;

                if (!kind_is_workload((*object)->kind))
                        continue;
                workload = workloads_find(workloads, (*object)->kind, (*object)->metadata.namespace,
                                          (*object)->metadata.name);
                if (!workload && add_new(workloads, *object) < 0)
                        return -ENOMEM;
                if (workload && workload->object != *object) {
                        free(TAKE_PTR(workload->cron_job));
                        workload_set_object(workload, *object);
                }
        }
        return 0;
}

Workload *workloads_find_unwanted(const Workloads *workloads, const LocalPolicy *policy) {
        FOREACH_ITEM(item, workloads->all) {
                Workload *workload = *item;
                const Metadata *metadata = workload_metadata(workload);

                if (!local_policy_find(policy, workload->cron_job ? KIND_CRON_JOB : workload->object->kind,
                                       metadata->namespace, workload->cron_job ?: metadata->name))
                        return workload;
        }
        return NULL;
}

/* After a crash between the two, a CronJob finds that it has made its Job already. */
int workloads_save(Workloads *workloads) {
        int result = 0;

        for (int cron_jobs = 0; cron_jobs <= 1; cron_jobs++)
                FOREACH_ITEM(item, workloads->all) {
                        Workload *workload = *item;
                        int r;

                        if (!workload->is_dirty || workload->has_unreadable_record ||
                            (workload->object->kind == KIND_CRON_JOB) != cron_jobs)
                                continue;
                        r = checkpoint_save(&workload_checkpoint, record_name(workload).hex,
                                            workload_record_format(workload));
                        workload->is_dirty = r < 0;
                        result = result ?: r;
                }

        if (result < 0 && !workloads->save_has_failed)
                log_warning_errno(
                        result,
                        "Cannot write to %s, so a restart of keelet would go by the workloads' pods alone: %m",
                        workload_checkpoint.directory);
        workloads->save_has_failed = result < 0;
        return result;
}

static int load(Workloads *workloads, const char *file_name) {
        const FieldPath name = field_path("%.*s", (int) (strlen(file_name) - strlen(".json")), file_name);
        _cleanup_json_ json_t *record = NULL;
        int r = checkpoint_load(&workload_checkpoint, name.text, &record);
        _cleanup_(workload_freep) Workload *workload = r < 0 ? NULL : workload_record_parse(record);

        if (workload && streq(record_name(workload).hex, name.text))
                return workloads_add(workloads, TAKE_PTR(workload));

        log_warning("Ignoring %s: %s.", checkpoint_path(&workload_checkpoint, name.text).text,
                    r == -EPROTONOSUPPORT    ? "it was written by a later release of keelet"
                    : r < 0 && r != -EBADMSG ? strerror(-r)
                                             : "it is damaged");
        if (r >= 0 || r == -EBADMSG)
                return 0;
        workloads->unreadable = workloads->unreadable ?: json_object();
        return json_object_set_new(workloads->unreadable, name.text, json_true()) < 0 ? -ENOMEM : 0;
}

static int compare_ages(const void *a, const void *b) {
        usec_t first = (*(Workload *const *) a)->created, second = (*(Workload *const *) b)->created;

        return (first > second) - (first < second);
}

Workloads *workloads_free(Workloads *workloads) {
        if (!workloads)
                return NULL;

        FOREACH_ITEM(workload, workloads->all)
                workload_free(*workload);
        free(workloads->all.items);
        json_decref(workloads->unreadable);
        return mfree(workloads);
}

Workloads *workloads_new(bool in_cluster) {
        Workloads *workloads = calloc(1, sizeof(Workloads));
        _cleanup_(names_done) Names names = {};
        int r = in_cluster ? 0 : directory_list(workload_checkpoint.directory, &names);

        if (!workloads || r == -ENOMEM)
                return workloads_free(workloads);
        if (r < 0)
                log_warning_errno(r, "Cannot read %s: %m", workload_checkpoint.directory);

        FOREACH_ITEM(name, names)
                if (endswith(*name, ".json") && load(workloads, *name) < 0)
                        return workloads_free(workloads);
        if (workloads->all.count > 1)
                qsort(workloads->all.items, workloads->all.count, sizeof(Workload *), compare_ages);
        return workloads;
}
