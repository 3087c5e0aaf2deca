/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gathers what a pod refers to, and writes the volumes whose files the agent provides. */
#include "api/pod/references.h"
#include "base/text.h"
#include "cluster/assignment-checkpoint.h"
#include "pod/steps.h"
#include "volume/payload-writer.h"
#include "volume/payload.h"
#include "volume/volumes.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC USEC_PER_MINUTE

typedef struct VolumeContent {
        const Volume *volume;
        const char *directory;
        Payload payload;
} VolumeContent;

/* What the helper thread writes, taken while on the main thread. */
typedef struct ContentJob {
        Arena arena;
        ARRAY(VolumeContent) volumes;
        ReferencedObjects objects;

        int result; /* of the first volume that could not be built; -EAGAIN if it is only a matter of time */
        Error error;
} ContentJob;

void content_job_free(ContentJob *job) {
        if (job)
                arena_done(&job->arena);
        free(job);
}

static int find_local_object(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error) {
        const Pod *pod = userdata;
        const PolicyObject *object = local_policy_find(
                pod->context->policy, ref->kind == OBJECT_SECRET ? KIND_SECRET : KIND_CONFIG_MAP,
                pod_metadata(pod)->namespace, ref->name);

        if (!object)
                return error_set(error, -ENOENT, "%s \"%s\" not found", object_kind_name(ref->kind),
                                 ref->name);
        *ret = object->data;
        return 0;
}

ReferencedObjects pod_referenced_objects(Arena *arena, const Pod *pod) {
        const PodContext *context = pod->context;
        const ClusterLink *cluster = context->cluster;
        ReferencedObjects objects = {
                .spec = pod->record.spec,
                .metadata = pod_metadata(pod),
                .host_ips = pod_context_host_ips(context),
                .pod_ips = pod_ips(pod),
                .allocatable = node_allocatable_resources(arena, context->config, context->machine),
                .services = cluster ? &cluster->services : NULL,
        };

        if (cluster && pod->assignment) {
                objects.metadata = &pod->assignment->spec->metadata;
                objects.find_object = cluster->find_object;
                objects.find_token = cluster->find_token;
                objects.userdata = pod->assignment;
        } else if (pod->note)
                assignment_checkpoint_supply(pod->note, &objects);
        else if (!cluster && !pod->record.spec->assigned) {
                objects.find_object = find_local_object;
                objects.userdata = (void *) pod;
        }
        return objects;
}

void pod_objects_changed(Pod *pod) {
        pod->state.content_stale = true;
        FOREACH_ITEM(container, pod->state.containers)
                if (TEXT_IN(container->waiting_reason, "CreateContainerConfigError", "ErrImagePull",
                            "ImagePullBackOff"))
                        container->failure = (Backoff){};
        if (pod->pending_edit)
                pod_objects_changed(pod->pending_edit);
        pod_wake(pod);
}

static void note_result(ContentJob *job, int result, const Error *error) {
        if (result < 0 && (job->result == 0 || (job->result == -EAGAIN && result != -EAGAIN))) {
                job->result = result;
                job->error = *error;
        }
}

/* Asking is what has them fetched, so this gets all under way at once. One that is missing is reported by
 * whatever uses it. */
static void await_object(void *userdata, const ObjectRef *ref, const char *path) {
        ContentJob *job = userdata;
        const DataObject *object;
        Error error;

        if (job->objects.find_object(job->objects.userdata, ref, &object, &error) == -EAGAIN)
                note_result(job, -EAGAIN, &error);
}

static void await_token(void *userdata, const TokenRequest *request, const char *path) {
        ContentJob *job = userdata;
        const char *token;
        Error error;

        if (job->objects.find_token(job->objects.userdata, request, &token, &error) == -EAGAIN)
                note_result(job, -EAGAIN, &error);
}

/* A volume that cannot be built keeps the files it has, and does not hold back the others. So do all volumes
 * of a pod that goes by its note, which was written when they were whole. */
static int build_payloads(ContentJob *job, const Pod *pod) {
        const PodSpec *spec = pod->record.spec;

        job->objects = pod_referenced_objects(&job->arena, pod);
        job->volumes.items = arena_new(&job->arena, VolumeContent, spec->volumes.count);
        if (job->arena.exhausted)
                return -ENOMEM;
        if (pod->note)
                return 0;
        if (pod->assignment)
                pod_visit_references(spec, &(ReferenceVisitor){ await_object, await_token, job });

        FOREACH_ITEM(volume, spec->volumes) {
                VolumeContent *content = &job->volumes.items[job->volumes.count];
                Error error;
                int r;

                if (!volume_has_content(volume) || !volume_is_wanted(&pod->state, NULL, volume))
                        continue;
                content->volume = volume;
                content->directory = volume_host_path(&job->arena, &pod->record, volume);
                r = payload_build(&job->arena, &job->objects, volume, &content->payload, &error);
                note_result(job, r, &error);
                job->volumes.count += r >= 0;
        }
        return job->arena.exhausted ? -ENOMEM : 0;
}

static int write_payloads(void *userdata, Error *error) {
        const Pod *pod = userdata;
        int result = 0;

        FOREACH_ITEM(content, pod->content_job->volumes) {
                int r = payload_write(content->directory, &content->payload, pod->record.spec->fs_group,
                                      error);

                result = r < 0 ? r : result;
        }
        return result;
}

static bool was_built(const ContentJob *job, const Volume *volume) {
        FOREACH_ITEM(content, job->volumes)
                if (content->volume == volume)
                        return true;
        return false;
}

/* The essential volumes were written before it could start at all. */
static bool provides_for(const ContentJob *job, const PodSpec *spec, const ContainerSpec *container) {
        FOREACH_ITEM(volume, spec->volumes)
                if (volume_has_content(volume) && container_mounts_volume(container, volume) &&
                    !volume_is_essential(spec, volume) && !was_built(job, volume))
                        return false;
        return true;
}

static void on_written(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;
        ContentJob *job = TAKE_PTR(pod->content_job);
        PodState *state = &pod->state;

        /* Nothing will tell when a disk has recovered, whereas a missing object's arrival is seen. */
        if (result < 0) {
                state->content_stale = true;
                backoff_extend(&state->content_retry, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        } else
                state->content_retry = (Backoff){};

        note_result(job, result, error);
        if (job->result < 0 && job->result != -EAGAIN && !streq(pod->content_problem, job->error.message)) {
                pod_log(pod, NULL, LOG_WARNING, "%s", job->error.message);
                pod_event(pod, NULL, EVENT_WARNING, "FailedMount", "%s", job->error.message);
        }
        (void) text_replace(&pod->content_problem,
                            job->result < 0 && job->result != -EAGAIN ? job->error.message : NULL);
        state->content_missing = state->content_missing && job->result < 0;
        FOREACH_ITEM(container, state->containers)
                if (container->lacks_content && result >= 0)
                        container->lacks_content = !provides_for(job, state->spec, container->spec);

        if (!state->content_missing)
                assignment_checkpoint_save(pod);
        content_job_free(job);
        pod_step_done(pod);
}

int step_write_content(Pod *pod) {
        int r;

        content_job_free(pod->content_job);
        pod->content_job = calloc(1, sizeof(ContentJob));
        r = pod->content_job ? build_payloads(pod->content_job, pod) : -ENOMEM;
        if (r >= 0 && pod->content_job->volumes.count > 0)
                r = work_start(pod->context->event, write_payloads, on_written, pod, &pod->work);
        if (r < 0) {
                backoff_extend(&pod->state.content_retry, clock_monotonic(), RETRY_FIRST_USEC,
                               RETRY_LIMIT_USEC);
                return r;
        }

        pod->state.content_stale = false;
        if (!pod->work)
                on_written(pod, 0, NULL);
        return 0;
}
