/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fake runtime's answers to the methods of CRI. */
#include "base/cpuset.h"
#include "fake-runtime-internal.h"

/* Messages */

void *new_message(const ProtobufCMessageDescriptor *type) {
        void *message = arena_alloc(&test_arena, 1, type->sizeof_message);

        protobuf_c_message_init(type, message);
        return message;
}
#define MESSAGE(type) new_message(&cri__##type##__descriptor)

static void *append_pointer(void *array, size_t *count, void *item) {
        void **grown = arena_new(&test_arena, void *, *count + 1);

        if (*count > 0)
                memcpy(grown, *(void **) array, *count * sizeof(void *));
        grown[(*count)++] = item;
        *(void ***) array = grown;
        return item;
}
/* Adds an item to a repeated field, and returns it. */
#define APPEND(message, field, item) append_pointer(&(message)->field, &(message)->n_##field, item)

static Cri__KeyValue *key_value(const char *key, const char *value) {
        Cri__KeyValue *pair = MESSAGE(key_value);

        pair->key = protobuf_string(key);
        pair->value = protobuf_string(value);
        return pair;
}

static Cri__UInt64Value *uint64_value(int64_t number) {
        Cri__UInt64Value *value = MESSAGE(uint64_value);

        value->value = (uint64_t) number;
        return value;
}

static bool has_labels(Cri__KeyValue *const *labels, size_t n_labels, Cri__KeyValue *const *wanted,
                       size_t n_wanted) {
        for (size_t i = 0; i < n_wanted; i++)
                if (!streq(cri_map_get(labels, n_labels, wanted[i]->key), wanted[i]->value))
                        return false;
        return true;
}

static usec_t seconds_from(const char *text) {
        return strtoll(text, NULL, 10) * USEC_PER_SEC;
}

static const char *pod_name(const Cri__PodSandboxConfig *config) {
        const char *name = config->metadata->name, *suffix = "-" FAKE_NODE_NAME;

        return TEXT("%.*s", (int) (strlen(name) - (endswith(name, suffix) ? strlen(suffix) : 0)), name);
}

static const char *new_id(pid_t *ret_pid) {
        *ret_pid = FIRST_PID + ++runtime.n_ids;
        return TEXT("%064x", (unsigned) *ret_pid);
}

static bool is_crio(void) {
        return runtime.kind == RUNTIME_CRIO;
}

/* What PullImage and a container's image_ref give for an image. */
static char *image_ref(const Image *image) {
        return protobuf_string(is_crio() ? image->digest : image->id);
}

/* The methods. Each fills in the response, or calls refuse(). */

static void version(GrpcCall *call, const void *request, Cri__VersionResponse *response) {
        static const char *const names[][2] = {
                [RUNTIME_PLAIN] = { "fake", "1.0" },
                [RUNTIME_CONTAINERD_2] = { "containerd", "v2.2.0" },
                [RUNTIME_CRIO] = { "cri-o", "1.34.0" },
        };

        response->runtime_name = protobuf_string(names[runtime.kind][0]);
        response->runtime_version = protobuf_string(names[runtime.kind][1]);
}

static void runtime_config(GrpcCall *call, const void *request, Cri__RuntimeConfigResponse *response) {
        response->linux = MESSAGE(linux_runtime_configuration);
        response->linux->cgroup_driver = CRI__CGROUP_DRIVER__CGROUPFS;
}

static void add_condition(Cri__RuntimeStatus *status, const char *type, bool holds) {
        Cri__RuntimeCondition *condition = APPEND(status, conditions, MESSAGE(runtime_condition));

        condition->type = protobuf_string(type);
        condition->status = holds;
        condition->message = protobuf_string(holds ? NULL : "no CNI configuration");
}

static void status(GrpcCall *call, const Cri__StatusRequest *request, Cri__StatusResponse *response) {
        static const char *const configs[] = {
                [RUNTIME_CONTAINERD_2] =
                        "{\"containerd\": {\"runtimes\": {\"runc\": {}}}, \"enableCDI\": null}",
                [RUNTIME_CRIO] = "{\"sandboxImage\": \"" FAKE_SANDBOX_IMAGE "\", \"crio\": {}}",
        };

        if (request->verbose && configs[runtime.kind])
                APPEND(response, info, key_value("config", configs[runtime.kind]));
        response->status = MESSAGE(runtime_status);
        add_condition(response->status, "RuntimeReady", true);
        add_condition(response->status, "NetworkReady", !runtime.lacks_network);
        if (runtime.kind != RUNTIME_CONTAINERD_2)
                return;

        add_condition(response->status, "ContainerdHasNoDeprecationWarnings", false);
        response->features = MESSAGE(runtime_features);
        response->features->supplemental_groups_policy = true;

        Cri__RuntimeHandler *handler = APPEND(response, runtime_handlers, MESSAGE(runtime_handler));

        handler->name = protobuf_string("runc");
        handler->features = MESSAGE(runtime_handler_features);
        handler->features->recursive_read_only_mounts = true;
        handler->features->user_namespaces = true;
}

static bool has_process(const FakeSandbox *sandbox) {
        return !is_crio() ||
               sandbox->config->linux->security_context->namespace_options->pid == CRI__NAMESPACE_MODE__POD;
}

static void run_sandbox(GrpcCall *call, const Cri__RunPodSandboxRequest *request,
                        Cri__PodSandboxId *response) {
        const Cri__PodSandboxMetadata *metadata = request->config->metadata;
        FakeSandbox *sandbox = arena_new(&test_arena, FakeSandbox, 1);

        if (!TEXT_IN(request->runtime_handler, "", "runc")) {
                refuse(call, GRPC_UNKNOWN,
                       TEXT("failed to get sandbox runtime: no runtime for \"%s\" is configured",
                            request->runtime_handler));
                return;
        }
        FOREACH_ITEM(other, runtime.sandboxes)
                if (!(*other)->is_removed && streq((*other)->config->metadata->uid, metadata->uid) &&
                    (*other)->config->metadata->attempt == metadata->attempt) {
                        refuse(call, GRPC_UNKNOWN, "failed to reserve sandbox name");
                        return;
                }

        *sandbox = (FakeSandbox){
                .name = pod_name(request->config),
                .config = request->config,
                .created = clock_realtime(),
                .exit_fd = -EBADF,
                .is_ready = true,
        };
        sandbox->id = response->pod_sandbox_id = protobuf_string(new_id(&sandbox->pid));
        if (has_process(sandbox))
                start_process(sandbox, sandbox->id, sandbox->pid, &sandbox->exit_fd);
        assert_true(ARRAY_PUSH(runtime.sandboxes, sandbox));
}

static void stop_sandbox(GrpcCall *call, const Cri__PodSandboxId *request, void *response) {
        kill_pod(find_sandbox(request->pod_sandbox_id));
}

static void discard_container(FakeContainer *container) {
        end_container(container, EXIT_KILLED);
        (void) unlink(layer_path(container));
        container->is_removed = true;
}

static void remove_sandbox(GrpcCall *call, const Cri__PodSandboxId *request, void *response) {
        FakeSandbox *sandbox = find_sandbox(request->pod_sandbox_id);

        FOREACH_ITEM(container, runtime.containers)
                if ((*container)->sandbox == sandbox)
                        discard_container(*container);
        end_sandbox(sandbox);
        sandbox->is_removed = true;
}

static Cri__PodSandboxState sandbox_state(const FakeSandbox *sandbox) {
        return sandbox->is_ready ? CRI__POD_SANDBOX_STATE__SANDBOX_READY
                                 : CRI__POD_SANDBOX_STATE__SANDBOX_NOTREADY;
}

static const char *sandbox_info(const FakeSandbox *sandbox) {
        static const char spec[] =
                "\"runtimeSpec\": {\"linux\": {\"namespaces\": [{\"type\": \"network\"}]}}";

        if (runtime.kind == RUNTIME_PLAIN)
                return TEXT("{\"pid\": %i}", sandbox->pid);
        if (!has_process(sandbox))
                return TEXT("{%s}", spec);
        return TEXT("{\"pid\": %i, \"image\": \"" FAKE_SANDBOX_IMAGE "\", %s}", sandbox->pid, spec);
}

static void sandbox_status(GrpcCall *call, const Cri__PodSandboxStatusRequest *request,
                           Cri__PodSandboxStatusResponse *response) {
        const FakeSandbox *sandbox = find_sandbox(request->pod_sandbox_id);

        response->status = MESSAGE(pod_sandbox_status);
        response->status->state = sandbox_state(sandbox);
        response->status->network = MESSAGE(pod_sandbox_network_status);
        response->status->network->ip = TEXT("198.51.100.%i", sandbox->pid - FIRST_PID);
        if (request->verbose)
                APPEND(response, info, key_value("info", sandbox_info(sandbox)));
}

static void list_sandboxes(GrpcCall *call, const Cri__ListPodSandboxRequest *request,
                           Cri__ListPodSandboxResponse *response) {
        const Cri__PodSandboxFilter *filter = request->filter ?: MESSAGE(pod_sandbox_filter);

        FOREACH_ITEM(item, runtime.sandboxes) {
                const Cri__PodSandboxConfig *config = (*item)->config;
                Cri__PodSandbox *listed;

                if ((*item)->is_removed || !has_labels(config->labels, config->n_labels,
                                                       filter->label_selector, filter->n_label_selector))
                        continue;
                listed = APPEND(response, items, MESSAGE(pod_sandbox));
                listed->id = protobuf_string((*item)->id);
                listed->metadata = config->metadata;
                listed->state = sandbox_state(*item);
                listed->created_at = (*item)->created * 1000;
                listed->annotations = config->annotations;
                listed->n_annotations = config->n_annotations;
        }
}

static void create_container(GrpcCall *call, const Cri__CreateContainerRequest *request,
                             Cri__ContainerId *response) {
        const Cri__ContainerMetadata *metadata = request->config->metadata;
        FakeContainer *container = arena_new(&test_arena, FakeContainer, 1);
        FakeSandbox *sandbox = find_sandbox(request->pod_sandbox_id);

        if (is_crio() && !sandbox->is_ready) {
                refuse(call, GRPC_UNKNOWN, "CreateContainer failed as the sandbox was stopped");
                return;
        }
        if (!find_image(request->config->image->image)->is_present) {
                refuse(call, GRPC_NOT_FOUND, "failed to resolve image");
                return;
        }
        FOREACH_ITEM(other, runtime.containers)
                if (!(*other)->is_removed &&
                    streq((*other)->sandbox->config->metadata->uid, sandbox->config->metadata->uid) &&
                    streq((*other)->config->metadata->name, metadata->name) &&
                    (*other)->config->metadata->attempt == metadata->attempt) {
                        refuse(call, GRPC_UNKNOWN, "failed to reserve container name");
                        return;
                }

        *container = (FakeContainer){
                .name = TEXT("%s/%s", sandbox->name, metadata->name),
                .sandbox = sandbox,
                .config = request->config,
                .resources = request->config->linux->resources,
                .exit_fd = -EBADF,
        };
        container->id = response->container_id = protobuf_string(new_id(&container->pid));
        assert_true(ARRAY_PUSH(runtime.containers, container));
}

static const char *log_path(const FakeContainer *container) {
        return TEXT("%s/%s", container->sandbox->config->log_directory, container->config->log_path);
}

static CpuSet cpus_of(const FakeContainer *container) {
        CpuSet cpus;

        assert_int_equal(cpuset_parse(isempty(container->resources->cpuset_cpus)
                                              ? "0-3"
                                              : container->resources->cpuset_cpus,
                                      &cpus),
                         0);
        return cpus;
}

/* The tests reserve CPU 0, so it is in the cpuset of every container that has no CPUs of its own. */
static void check_exclusive_cpus(const FakeContainer *container) {
        CpuSet own = cpus_of(container);

        FOREACH_ITEM(other, runtime.containers) {
                CpuSet theirs = cpus_of(*other);

                if (is_running(*other) && cpuset_count_common(&own, &theirs) > 0 &&
                    !(cpuset_has(&own, 0) && cpuset_has(&theirs, 0)))
                        fail_msg("containers %s and %s would share an exclusive CPU", container->name,
                                 (*other)->name);
        }
}

static void start_container(GrpcCall *call, const Cri__ContainerId *request, void *response) {
        FakeContainer *container = find_container(request->container_id);

        if (container->state != CRI__CONTAINER_STATE__CONTAINER_CREATED || !container->sandbox->is_ready) {
                refuse(call, GRPC_UNKNOWN, "the container or its sandbox is in the wrong state");
                return;
        }
        FOREACH_ITEM(other, runtime.containers)
                if (is_running(*other) && streq((*other)->name, container->name))
                        fail_msg("container %s would run twice", container->name);

        check_exclusive_cpus(container);

        if (has_command(container, "missing")) {
                container->state = CRI__CONTAINER_STATE__CONTAINER_EXITED;
                container->finished = clock_realtime();
                container->exit_code = 128;
                container->reason = "StartError";
                refuse(call, GRPC_UNKNOWN, "executable file not found");
                return;
        }

        container->state = CRI__CONTAINER_STATE__CONTAINER_RUNNING;
        container->started = clock_realtime();
        start_process(container->sandbox, container->id, container->pid, &container->exit_fd);
        if (is_crio())
                fake_cgroup(conmon_cgroup(container))->tasks = 1;
        write_file(log_path(container), "2026-01-01T00:00:00.000000000Z stdout F last line of the log\n");

        assert_int_equal(timer_init(&container->exit_timer, runtime.event, on_exit_due, container), 0);
        if (has_command(container, "exit"))
                timer_set_after(&container->exit_timer, seconds_from(container->config->command[2]));
}

static void stop_container(GrpcCall *call, const Cri__StopContainerRequest *request, void *response) {
        FakeContainer *container = find_container(request->container_id);

        if (is_crio() && container->exit_fd < 0)
                end_container(container, -1);
        else if (is_running(container) && has_command(container, "ignore-sigterm")) {
                call->stopping = container;
                call->delay = request->timeout * USEC_PER_SEC;
        } else
                end_container(container, request->timeout > 0 ? 0 : EXIT_KILLED);
}

static void remove_container(GrpcCall *call, const Cri__ContainerId *request, void *response) {
        discard_container(find_container(request->container_id));
}

static void container_status(GrpcCall *call, const Cri__ContainerStatusRequest *request,
                             Cri__ContainerStatusResponse *response) {
        const FakeContainer *container = find_container(request->container_id);
        const Image *image = find_image(container->config->image->image);
        Cri__ContainerStatus *status = response->status = MESSAGE(container_status);

        status->state = container->state;
        status->started_at = container->started * 1000;
        status->finished_at = container->finished * 1000;
        status->exit_code = container->exit_code;
        status->reason = protobuf_string(container->reason);
        status->image = MESSAGE(image_spec);
        status->image->image = protobuf_string(image->name);
        status->image_ref = image_ref(image);
        status->annotations = container->config->annotations;
        status->n_annotations = container->config->n_annotations;
        status->mounts = container->config->mounts;
        status->n_mounts = container->config->n_mounts;
        status->resources = MESSAGE(container_resources);
        status->resources->linux = container->resources;
        if (request->verbose)
                APPEND(response, info, key_value("info", TEXT("{\"pid\": %i}", container->pid)));
}

static void list_containers(GrpcCall *call, const Cri__ListContainersRequest *request,
                            Cri__ListContainersResponse *response) {
        const Cri__ContainerFilter *filter = request->filter ?: MESSAGE(container_filter);

        FOREACH_ITEM(item, runtime.containers) {
                const Cri__ContainerConfig *config = (*item)->config;
                Cri__Container *listed;

                if ((*item)->is_removed || !has_labels(config->labels, config->n_labels,
                                                       filter->label_selector, filter->n_label_selector))
                        continue;
                listed = APPEND(response, containers, MESSAGE(container));
                listed->id = protobuf_string((*item)->id);
                listed->pod_sandbox_id = protobuf_string((*item)->sandbox->id);
                listed->metadata = config->metadata;
                listed->image = config->image;
                listed->image_ref = image_ref(find_image(config->image->image));
                listed->state = (*item)->state;
        }
}

static void list_stats(GrpcCall *call, const void *request, Cri__ListContainerStatsResponse *response) {
        FOREACH_ITEM(container, runtime.containers) {
                Cri__ContainerStats *stats = APPEND(response, stats, MESSAGE(container_stats));

                stats->attributes = MESSAGE(container_attributes);
                stats->attributes->id = protobuf_string((*container)->id);
                stats->writable_layer = MESSAGE(filesystem_usage);
                stats->writable_layer->timestamp = clock_realtime() * 1000;
                stats->writable_layer->used_bytes = uint64_value((*container)->layer_bytes);
        }
}

static void update_container(GrpcCall *call, const Cri__UpdateContainerResourcesRequest *request,
                             void *response) {
        FakeContainer *container = find_container(request->container_id);
        Cri__LinuxContainerResources *old = container->resources, *given = request->linux;

        /* What a request leaves out stays as it is. */
        container->resources = protobuf_copy(&test_arena, given->cpu_period > 0 ? given : old);
        container->resources->cpuset_cpus =
                isempty(given->cpuset_cpus) ? old->cpuset_cpus : given->cpuset_cpus;
        container->resources->cpuset_mems =
                isempty(given->cpuset_mems) ? old->cpuset_mems : given->cpuset_mems;
}

static void reopen_log(GrpcCall *call, const Cri__ContainerId *request, void *response) {
        write_file(log_path(find_container(request->container_id)), "");
}

static void exec_sync(GrpcCall *call, const Cri__ExecSyncRequest *request, Cri__ExecSyncResponse *response) {
        const FakeContainer *container = find_container(request->container_id);
        const char *command = request->cmd[0], *output = "";

        if (!is_running(container))
                refuse(call, GRPC_UNKNOWN, "container is not running");
        else if (streq(command, "test"))
                response->exit_code = !file_exists(request->cmd[1]);
        else if (streq(command, "fail")) {
                for (size_t i = 0; i < container->config->n_envs; i++)
                        output = add_word(output, container->config->envs[i]->value);
                response->exit_code = 1;
                response->stdout = (ProtobufCBinaryData){ strlen(output), (uint8_t *) output };
        } else if (streq(command, "sleep"))
                call->delay = seconds_from(request->cmd[1]);

        if (request->timeout > 0 && call->delay > request->timeout * USEC_PER_SEC) {
                call->delay = request->timeout * USEC_PER_SEC;
                output = "command timed out";
                response->exit_code = -1;
                response->stderr = (ProtobufCBinaryData){ strlen(output), (uint8_t *) output };
                if (!is_crio())
                        refuse(call, GRPC_DEADLINE_EXCEEDED, "timeout exceeded");
        }
}

static Cri__Image *describe_image(const Image *image) {
        Cri__Image *described = MESSAGE(image);

        described->id = protobuf_string(image->id);
        described->size = (uint64_t) image->bytes;
        APPEND(described, repo_tags, protobuf_string(image->name));
        if (is_crio())
                APPEND(described, repo_digests, protobuf_string(image->digest));
        return described;
}

/* Refuses the call if CRI-O would not know in which registry to look. */
static bool resolves(GrpcCall *call, const char *name) {
        if (!is_crio() || strchr(name, '/') || startswith(name, "app:") || startswith(name, "sha256:"))
                return true;
        refuse(call, GRPC_UNKNOWN,
               TEXT("short name mode is enforcing, but image name %s returns ambiguous list", name));
        return false;
}

static void image_status(GrpcCall *call, const Cri__ImageStatusRequest *request,
                         Cri__ImageStatusResponse *response) {
        const Image *image = find_image(request->image->image);

        if (resolves(call, request->image->image) && image->is_present)
                response->image = describe_image(image);
}

static void list_images(GrpcCall *call, const void *request, Cri__ListImagesResponse *response) {
        FOREACH_ITEM(image, runtime.images)
                if (image->is_present)
                        APPEND(response, images, describe_image(image));
}

static void pull_image(GrpcCall *call, const Cri__PullImageRequest *request,
                       Cri__PullImageResponse *response) {
        const Image *image = find_image(request->image->image);

        if (!resolves(call, request->image->image))
                return;
        if (image->is_unavailable)
                refuse(call, GRPC_NOT_FOUND, "not found in the registry");
        else if (startswith(image->name, "private.example/") &&
                 !(request->auth && streq(request->auth->password, "correct")))
                refuse(call, GRPC_UNKNOWN, "unauthorized");
        else {
                response->image_ref = image_ref(image);
                fake_image_load(image->name, image->bytes);
        }
}

static void remove_image(GrpcCall *call, const Cri__RemoveImageRequest *request, void *response) {
        Image *image = find_image(request->image->image);

        image->is_present = false;
        (void) unlink(TEXT(STORE "/%s", image->id));
}

static void image_fs_info(GrpcCall *call, const void *request, Cri__ImageFsInfoResponse *response) {
        Cri__FilesystemUsage *usage = APPEND(response, image_filesystems, MESSAGE(filesystem_usage));

        usage->fs_id = MESSAGE(filesystem_identifier);
        usage->fs_id->mountpoint = protobuf_string(STORE);
}

static void do_nothing(GrpcCall *call, const void *request, void *response) {
}

static const Method methods[] = {
        { "Version", (MethodFunction) version },
        { "RuntimeConfig", (MethodFunction) runtime_config },
        { "UpdateRuntimeConfig", do_nothing },
        { "Status", (MethodFunction) status },
        { "RunPodSandbox", (MethodFunction) run_sandbox, TARGET_SANDBOX_CONFIG, true },
        { "StopPodSandbox", (MethodFunction) stop_sandbox, TARGET_SANDBOX_ID, true },
        { "RemovePodSandbox", (MethodFunction) remove_sandbox, TARGET_SANDBOX_ID, true },
        { "PodSandboxStatus", (MethodFunction) sandbox_status, TARGET_SANDBOX_ID },
        { "ListPodSandbox", (MethodFunction) list_sandboxes },
        { "CreateContainer", (MethodFunction) create_container, TARGET_SANDBOX_ID, true },
        { "StartContainer", (MethodFunction) start_container, TARGET_CONTAINER_ID, true },
        { "StopContainer", (MethodFunction) stop_container, TARGET_CONTAINER_ID, true },
        { "RemoveContainer", (MethodFunction) remove_container, TARGET_CONTAINER_ID, true },
        { "ContainerStatus", (MethodFunction) container_status, TARGET_CONTAINER_ID },
        { "ListContainers", (MethodFunction) list_containers },
        { "ListContainerStats", (MethodFunction) list_stats },
        { "UpdateContainerResources", (MethodFunction) update_container, TARGET_CONTAINER_ID, true },
        { "ReopenContainerLog", (MethodFunction) reopen_log, TARGET_CONTAINER_ID, true },
        { "ExecSync", (MethodFunction) exec_sync, TARGET_CONTAINER_ID, true },
        { "ImageStatus", (MethodFunction) image_status },
        { "ListImages", (MethodFunction) list_images },
        { "PullImage", (MethodFunction) pull_image, TARGET_IMAGE, true },
        { "RemoveImage", (MethodFunction) remove_image, TARGET_IMAGE, true },
        { "ImageFsInfo", (MethodFunction) image_fs_info },
};

const Method *find_method(const char *name) {
        FOREACH_ITEM(method, CASES(methods))
                if (streq(method->name, name))
                        return method;
        fail_msg("the fake runtime has no method %s", name);
        abort();
}

const char *target_name(Target target, const ProtobufCMessage *request) {
        const void *first = target == TARGET_NONE ? NULL : *(const void *const *) (request + 1);

        switch (target) {
        case TARGET_SANDBOX_ID:
                return find_sandbox(first) ? find_sandbox(first)->name : NULL;
        case TARGET_SANDBOX_CONFIG:
                return pod_name(first);
        case TARGET_CONTAINER_ID:
                return find_container(first) ? find_container(first)->name : NULL;
        case TARGET_IMAGE:
                return find_image(((const Cri__ImageSpec *) first)->image)->name;
        case TARGET_NONE:
                break;
        }
        return "";
}
