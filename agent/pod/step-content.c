/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gathers what a pod refers to, and writes the volumes whose files the agent provides. */
#include "api/pod/references.h"
#include "base/text.h"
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
 * of a pod whose objects come from a checkpoint, which was written when they were whole. */
static int build_payloads(ContentJob *job, const Pod *pod) {
        const PodSpec *spec = pod->record.spec;

        job->objects = pod_referenced_objects(&job->arena, pod);
        job->volumes.items = arena_new(&job->arena, VolumeContent, spec->volumes.count);
        if (job->arena.exhausted)
                return -ENOMEM;
        if (job->objects.is_checkpoint)
                return 0;
        if (job->objects.find_token)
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

        FOREACH_ITEM(content, pod->volumes.content_job->volumes) {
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
        ContentJob *job = TAKE_PTR(pod->volumes.content_job);
        PodState *state = &pod->state;

        /* Nothing will tell when a disk has recovered, whereas a missing object's arrival is seen. */
        if (result < 0) {
                state->volumes.content_stale = true;
                backoff_extend(&state->volumes.content_retry, clock_monotonic(), RETRY_FIRST_USEC,
                               RETRY_LIMIT_USEC);
        } else
                state->volumes.content_retry = (Backoff){};

        note_result(job, result, error);
        if (job->result < 0 && job->result != -EAGAIN &&
            !streq(pod->volumes.content_problem, job->error.message)) {
                pod_log(pod, NULL, LOG_WARNING, "%s", job->error.message);
                pod_event(pod, NULL, EVENT_WARNING, "FailedMount", "%s", job->error.message);
        }
        (void) text_replace(&pod->volumes.content_problem,
                            job->result < 0 && job->result != -EAGAIN ? job->error.message : NULL);
        state->volumes.content_missing = state->volumes.content_missing && job->result < 0;
        FOREACH_ITEM(container, state->containers)
                if (container->lacks_content && result >= 0)
                        container->lacks_content = !provides_for(job, state->spec, container->spec);

        if (!state->volumes.content_missing && pod->source->on_objects_used)
                pod->source->on_objects_used(pod);
        content_job_free(job);
        pod_step_done(pod);
}

int step_write_content(Pod *pod) {
        int r;

        content_job_free(pod->volumes.content_job);
        pod->volumes.content_job = calloc(1, sizeof(ContentJob));
        r = pod->volumes.content_job ? build_payloads(pod->volumes.content_job, pod) : -ENOMEM;
        if (r >= 0 && pod->volumes.content_job->volumes.count > 0)
                r = work_start(pod->node->event, write_payloads, on_written, pod, &pod->calls.work);
        if (r < 0) {
                backoff_extend(&pod->state.volumes.content_retry, clock_monotonic(), RETRY_FIRST_USEC,
                               RETRY_LIMIT_USEC);
                return r;
        }

        pod->state.volumes.content_stale = false;
        if (!pod->calls.work)
                on_written(pod, 0, NULL);
        return 0;
}
