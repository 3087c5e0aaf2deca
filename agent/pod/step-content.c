/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The step that fetches the objects that a pod refers to, and writes its configMap, secret, downwardAPI and
 * projected volumes; and the step that writes its /etc/hosts. */
#include "api/pod/references.h"
#include "base/text.h"
#include "cri-config/dns.h"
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

/* The files for the helper thread to write, built on the main thread. */
typedef struct ContentJob {
        Arena arena;
        ARRAY(VolumeContent) volumes;
        ReferencedObjects objects;

        int result; /* the first failure; -EAGAIN while a fetch is pending */
        Error error;
} ContentJob;

void content_job_free(ContentJob *job) {
        if (job)
                arena_done(&job->arena);
        free(job);
}

static void record_result(ContentJob *job, int result, const Error *error) {
        if (result < 0 && (job->result == 0 || (job->result == -EAGAIN && result != -EAGAIN))) {
                job->result = result;
                job->error = *error;
        }
}

/* Looking an object up starts its fetch, so this starts all fetches at once. A missing object is reported by
 * whatever uses it. */
static void await_object(void *userdata, const ObjectRef *ref, const char *path) {
        ContentJob *job = userdata;
        const DataObject *object;
        Error error;

        if (job->objects.find_object(job->objects.userdata, ref, &object, &error) == -EAGAIN)
                record_result(job, -EAGAIN, &error);
}

static void await_token(void *userdata, const TokenRequest *request, const char *path) {
        ContentJob *job = userdata;
        const char *token;
        Error error;

        if (job->objects.find_token(job->objects.userdata, request, &token, &error) == -EAGAIN)
                record_result(job, -EAGAIN, &error);
}

/* After a restart, keelet asks for each certificate again. A pod that has one must not wait for
 * the signer. */
static bool keeps_certificate(const PodState *pod, const Volume *volume) {
        FOREACH_ITEM(projection, volume->projections)
                if (projection->type == PROJECTION_CERTIFICATE)
                        return volume_is_in_use(pod, volume);
        return false;
}

/* A volume that cannot be built keeps the files that it has, and does not hold back the others. If the pod's
 * objects come from a checkpoint, all volumes keep their files: the checkpoint was written when they were
 * complete. */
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
                if (r >= 0 || !keeps_certificate(&pod->state, volume))
                        record_result(job, r, &error);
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

/* Whether the job built every volume that the container still waits for. The volumes that the pod requires
 * were written before the pod started. */
static bool has_built_all_for(const ContentJob *job, const PodSpec *spec, const ContainerSpec *container) {
        FOREACH_ITEM(volume, spec->volumes)
                if (volume_has_content(volume) && container_mounts_volume(container, volume) &&
                    !volume_is_required(spec, volume) && !was_built(job, volume))
                        return false;
        return true;
}

static void on_written(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;
        ContentJob *job = TAKE_PTR(pod->volumes.content_job);
        PodState *state = &pod->state;

        /* A failed write is retried on a timer, since no event says that a disk has recovered. The arrival
         * of a missing object does cause an event. */
        if (result < 0) {
                state->volumes.content_stale = true;
                backoff_extend(&state->volumes.content_retry, clock_monotonic(), RETRY_FIRST_USEC,
                               RETRY_LIMIT_USEC);
        } else
                state->volumes.content_retry = (Backoff){};

        record_result(job, result, error);
        const char *problem = job->result < 0 && job->result != -EAGAIN ? job->error.message : NULL;

        if (problem && !streq(pod->volumes.content_problem, problem)) {
                pod_log(pod, NULL, LOG_WARNING, "%s", problem);
                pod_event(pod, NULL, EVENT_WARNING, "FailedMount", "%s", problem);
        }
        (void) text_replace(&pod->volumes.content_problem, problem);
        state->volumes.content_missing = state->volumes.content_missing && job->result < 0;
        FOREACH_ITEM(container, state->containers)
                if (container->lacks_content && result >= 0)
                        container->lacks_content = !has_built_all_for(job, state->spec, container->spec);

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

char *pod_hosts_file_text(const Pod *pod) {
        _cleanup_free_ char *own = hosts_file_text(pod->node, &pod->state),
                            *added = pod->source->get_hosts ? pod->source->get_hosts(pod) : strdup("");

        return own && added ? text_printf("%s%s", own, added) : NULL;
}

static int write_hosts(void *userdata, Error *error) {
        const Pod *pod = userdata;

        return hosts_file_write(&pod->record, pod->calls.hosts, error);
}

static void on_hosts_written(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;

        free(TAKE_PTR(pod->calls.hosts));
        pod->state.hosts_stale = pod->state.hosts_stale || result < 0;
        pod_step_end(pod, result < 0 ? error : NULL);
}

int step_write_hosts(Pod *pod) {
        int r;

        free(pod->calls.hosts);
        pod->calls.hosts = pod_hosts_file_text(pod);
        r = pod->calls.hosts
                    ? work_start(pod->node->event, write_hosts, on_hosts_written, pod, &pod->calls.work)
                    : -ENOMEM;
        pod->state.hosts_stale = r < 0;
        return r;
}
