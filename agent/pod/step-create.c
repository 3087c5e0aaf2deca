/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The step that creates a container. It reads the variables that come from files, calls PreStartContainer on
 * the container's device plugins, prepares its files on a helper thread, and then calls CreateContainer. */
#include "api/pod/environment.h"
#include "cri-config/config.h"
#include "cri-config/devices.h"
#include "cri-config/dns.h"
#include "cri-config/security.h"
#include "logs/directory.h"
#include "logs/termination-message.h"
#include "pod-state/health-checkpoint.h"
#include "pod/cpusets.h"
#include "pod/oom-message.h"
#include "pod/redaction.h"
#include "pod/steps.h"
#include "resource/cdi.h"
#include "volume/env-file.h"

/* What the helper thread needs, since the pod's spec may be replaced while it runs. */
typedef struct CreateJob {
        PodSpec *spec;
        const ContainerSpec *container;
        Arena arena;
        StringList file_values; /* see ReferencedObjects */
        char *hosts;            /* the text of /etc/hosts, or NULL if keelet does not manage that file */
        MountPlan *mounts;
        bool mounts_failed;

        json_t *edits;    /* NULL without devices */
        bool expands_cdi; /* the runtime does not resolve CDI devices itself */
        size_t pre_start_cursor;
} CreateJob;

CreateJob *create_job_free(CreateJob *job) {
        if (job) {
                pod_spec_unref(job->spec);
                free(job->hosts);
                arena_done(&job->arena);
                mount_plan_free(job->mounts);
                json_decref(job->edits);
        }
        return mfree(job);
}
DEFINE_CLEANUP(CreateJob *, create_job_free)

static ReferencedObjects referenced_objects(Arena *arena, const Pod *pod, const CreateJob *job) {
        ReferencedObjects objects = pod_referenced_objects(arena, pod);

        objects.file_values = job->file_values;
        return objects;
}

static void on_created(void *userdata, const GrpcReply *reply) {
        const Cri__ContainerId *response = reply->response;
        char *id = response ? strdup(response->container_id) : NULL;
        Container *container = userdata;
        const char *name = container->state->spec->name;
        Pod *pod = container->pod;
        int r;

        if (!id) {
                _cleanup_free_ char *cause =
                        response ? NULL
                                 : container_redact(container, &(Run){ .secrets = container->sent_secrets },
                                                    reply->message);
                /* CRI-O starts the container's first process here, and cannot say what killed it. */
                _cleanup_free_ char *oom = oom_message_since(pod, container->state, &container->ooms);

                pod->state.stale = true;
                container_step_failed(container, "CreateContainerError", "cannot create the container: %s",
                                      oom ?: cause ?: "out of memory");
                return;
        }

        container->exit_watch = sd_event_source_disable_unref(container->exit_watch);
        container_cancel_hook(container);
        container_add_run(&pod->state, container->state, id, container->next_attempt);
        container->state->current.resources = container->sent_resources;
        container->state->current.secrets = container->sent_secrets;
        json_replace(&container->state->volume_images, json_incref(container->image.of_volumes));
        container_cpuset_created(container);
        if (pod->source->on_objects_used)
                pod->source->on_objects_used(pod);
        if (container->state->restart.delay > 0 || !isempty(container->sent_secrets.hex))
                health_checkpoint_save(&pod->state);
        pod_event(pod, container, EVENT_NORMAL, "Created", "Created container: %s", name);

        r = logs_link(&pod->record, name, container->next_attempt, id);
        if (r < 0)
                pod_log(pod, container, LOG_WARNING,
                        "Cannot link the log into " CONTAINER_LOGS_DIR ", where log shippers look: %s",
                        strerror(-r));
        container_step_done(container);
}

static int prepare_files(void *userdata, Error *error) {
        Container *container = userdata;
        const PodRecord *record = &container->pod->record;
        CreateJob *job = container->create_job;
        const char *name = job->container->name;
        int r;

        r = mount_plan_prepare(job->mounts, error);
        job->mounts_failed = r < 0;
        if (r >= 0 && job->expands_cdi)
                r = cdi_expand(job->edits, CDI_DIRECTORIES, error);
        if (r >= 0 && job->hosts)
                r = hosts_file_write(record, job->hosts, error);
        if (r >= 0)
                r = logs_prepare(record, name, &container->next_attempt, error);
        return r < 0 ? r : termination_message_prepare(record, name, container->next_attempt, error);
}

static void on_files_prepared(void *userdata, int result, const Error *file_error) {
        Cri__CreateContainerRequest request = CRI__CREATE_CONTAINER_REQUEST__INIT;
        _cleanup_(arena_done) Arena arena = {};
        Container *container = userdata;
        _cleanup_(create_job_freep) CreateJob *job = TAKE_PTR(container->create_job);
        const Pod *pod = container->pod;
        Error error;

        /* Meanwhile the pod began to terminate, and may have lost the ConfigMaps and Secrets that it refers
         * to; or the container was given another image. */
        if (pod_is_terminating(&pod->state) || !container->state->has_image) {
                container_step_done(container);
                return;
        }
        if (result < 0) {
                container_step_failed(container,
                                      job->mounts_failed ? "CreateContainerConfigError"
                                                         : "CreateContainerError",
                                      "%s", file_error->message);
                return;
        }

        const ReferencedObjects objects = referenced_objects(&arena, pod, job);
        const ContainerRequest wanted = {
                .node = pod->node,
                .runtime = pod->context->runtime,
                .pod = &pod->view,
                .container = container->state,
                .attempt = container->next_attempt,
                .image = &container->image,
                .objects = &objects,
                .mounts = job->mounts,
        };

        container->sent_resources = container->state->resources;
        if (cri_container_config(&arena, &wanted, &request.config, &error) < 0) {
                container_step_failed(container, "CreateContainerConfigError", "%s", error.message);
                return;
        }

        container->sent_secrets = pod_secrets_digest(pod);
        cri_add_devices(&arena, job->edits, request.config);
        cri_map_mount_ids(&arena, &pod->record, request.config);
        container_add_cpuset(&arena, container, request.config->linux->resources);
        container->ooms = oom_counts_read(pod);
        container_kill_if_exited(container);
        request.pod_sandbox_id = pod->state.sandbox.id;
        request.sandbox_config = cri_sandbox_config(&arena, pod->node, pod->context->runtime, &pod->record,
                                                    pod->state.sandbox.attempt);
        if (!request.sandbox_config ||
            grpc_call(pod_channel(pod), &cri_create_container, &request, pod_call_timeout(pod), on_created,
                      container, &container->call) < 0)
                container_step_failed(container, "CreateContainerError", "out of memory");
}

static int pre_start_next_plugin(Container *container);

static void on_pre_started(void *userdata, const GrpcReply *reply) {
        Container *container = userdata;

        container->awaits_plugin = false;
        if (!reply->response)
                container_step_failed(container, "CreateContainerConfigError",
                                      "a device plugin did not prepare the start: %s", reply->message);
        else if (pre_start_next_plugin(container) < 0)
                container_step_failed(container, "CreateContainerError", "out of memory");
}

/* After the last plugin, starts preparing the files. */
static int pre_start_next_plugin(Container *container) {
        const PodContext *context = container->pod->context;
        CreateJob *job = container->create_job;
        Error error;
        int r = resource_manager_pre_start(context->resources, job->spec, job->container,
                                           &job->pre_start_cursor, on_pre_started, container,
                                           &container->call, &error);

        container->awaits_plugin = r > 0;
        if (r < 0)
                container_step_failed(container, "CreateContainerConfigError", "%s", error.message);
        return r != 0 ? 0
                      : work_start(context->node->event, prepare_files, on_files_prepared, container,
                                   &container->work);
}

static int plan_mounts(const Container *container, CreateJob *job, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        const Pod *pod = container->pod;
        const ReferencedObjects objects = referenced_objects(&arena, pod, job);
        StringMap environment;

        return environment_build(&arena, &objects, job->container, &environment, error)
                       ?: mount_plan_new(&pod->record, pod->context->runtime, job->container, &environment,
                                         container->image.of_volumes, &job->mounts, error);
}

/* Goes on once the values of all variables are known. */
static int plan_container(Container *container) {
        CreateJob *job = container->create_job;
        Pod *pod = container->pod;
        Error error;

        if (plan_mounts(container, job, &error) < 0) {
                container_step_failed(container, "CreateContainerConfigError", "%s", error.message);
                return 0;
        }

        if (resource_manager_lacks_allocation(pod->context->resources, job->spec, job->container)) {
                pod->state.allocation = ALLOCATION_AWAITED;
                container_step_failed(container, "CreateContainerError",
                                      "its devices must be allocated again");
                return 0;
        }
        if (container_asks_for_devices(job->container)) {
                job->edits =
                        resource_manager_container_edits(pod->context->resources, job->spec, job->container);
                job->expands_cdi = !pod->context->runtime->supports_cdi;
        }
        return pre_start_next_plugin(container);
}

static int read_env_files(void *userdata, Error *error) {
        const Container *container = userdata;
        CreateJob *job = container->create_job;

        return env_files_read(&job->arena, container->pod->record.directory, job->spec, job->container,
                              &job->file_values, error);
}

static void on_env_files_read(void *userdata, int result, const Error *error) {
        Container *container = userdata;

        if (result < 0)
                container_step_failed(container, "CreateContainerConfigError", "%s", error->message);
        else if (!pod_is_terminating(&container->pod->state) && container->state->has_image &&
                 plan_container(container) < 0)
                container_step_failed(container, "CreateContainerError", "out of memory");
        else
                container_step_done(container);
}

int step_create_container(Container *container) {
        _cleanup_(create_job_freep) CreateJob *job = calloc(1, sizeof(CreateJob));
        const Run *current = &container->state->current;
        Pod *pod = container->pod;
        const char *unsupported = pod_runtime_problem(pod);

        if (!job)
                return -ENOMEM;
        if (unsupported) {
                container_step_failed(container, "CreateContainerConfigError", "%s", unsupported);
                return 0;
        }

        job->spec = pod_spec_ref(pod->record.spec);
        job->container = container->state->spec;
        if (container_has_managed_hosts(&pod->state, job->container) &&
            !(job->hosts = pod_hosts_file_text(pod)))
                return -ENOMEM;

        container->next_attempt = current->state == RUN_NONE ? 0 : current->attempt + 1;
        create_job_free(container->create_job);
        container->create_job = TAKE_PTR(job);
        return container_has_env_files(container->state->spec)
                       ? work_start(pod->node->event, read_env_files, on_env_files_read, container,
                                    &container->work)
                       : plan_container(container);
}
