/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-runtime.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/file.h"
#include "fake-clock.h"
#include "helpers.h"

DECLARE_FAKE(grpc_call);
DECLARE_FAKE(grpc_call_cancel);
DECLARE_FAKE(grpc_channel_free);
DECLARE_FAKE(grpc_channel_new);
DECLARE_FAKE(pidfd_open);

#define STORE "/var/lib/containerd"
#define FIRST_PID 5000000 /* above any real one */
#define EXIT_KILLED 137

struct GrpcCall {
        LIST_ENTRY(GrpcCall) calls;
        const GrpcMethod *method;
        GrpcHandler handler;
        void *userdata;
        GrpcCall **handle;

        GrpcReply reply;
        usec_t delay; /* until the reply */
        Timer timer;
        FakeContainer *stopping; /* is killed when the reply is due, and brings that forward by exiting */
};

typedef struct Image {
        const char *name, *id;
        int64_t bytes;
        bool is_present, is_unavailable;
} Image;

typedef struct LoggedCall {
        const char *text;
        usec_t time;
} LoggedCall;

static struct FakeRuntime {
        sd_event *event;
        GrpcChannel *channel;
        Callback on_lost;
        void *userdata;
        LIST_HEAD(, GrpcCall) calls;

        ARRAY(FakeSandbox *) sandboxes;
        ARRAY(FakeContainer *) containers;
        ARRAY(Image) images;
        ARRAY(LoggedCall) log;
        pid_t n_ids;

        bool is_down, lacks_network;
        const char *faulty_method;
        Fault fault;
        unsigned n_faults;
} runtime;

/* Messages */

static void *new_message(const ProtobufCMessageDescriptor *type) {
        void *message = arena_alloc(&test_arena, 1, type->sizeof_message);

        protobuf_c_message_init(type, message);
        return message;
}
#define NEW(type) new_message(&cri__##type##__descriptor)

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

static void *allocate(void *userdata, size_t size) {
        return arena_alloc(&test_arena, 1, size);
}

static void keep(void *userdata, void *pointer) {
}

/* Through the wire format, as the real runtime would see it. */
static void *copy_message(const ProtobufCMessage *message) {
        uint8_t *bytes = allocate(NULL, protobuf_c_message_get_packed_size(message) + 1);

        return protobuf_c_message_unpack(message->descriptor, &(ProtobufCAllocator){ allocate, keep },
                                         protobuf_c_message_pack(message, bytes), bytes);
}

static Cri__KeyValue *key_value(const char *key, const char *value) {
        Cri__KeyValue *pair = NEW(key_value);

        pair->key = cri_string(key);
        pair->value = cri_string(value);
        return pair;
}

static Cri__UInt64Value *uint64_value(int64_t number) {
        Cri__UInt64Value *value = NEW(uint64_value);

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

static const char *add_word(const char *list, const char *word) {
        return TEXT("%s%s%s", list, isempty(list) ? "" : " ", word);
}

static usec_t seconds_from(const char *text) {
        return strtoll(text, NULL, 10) * USEC_PER_SEC;
}

/* Processes */

static const char *cgroup_of(const FakeSandbox *sandbox, const char *id) {
        return TEXT("%s/%s", sandbox->config->linux->cgroup_parent, id);
}

static const char *layer_path(const FakeContainer *container) {
        return TEXT(STORE "/layer-%s", container->id);
}

static void start_process(const FakeSandbox *sandbox, const char *id, pid_t pid, int *ret_exit_fd) {
        if (!file_exists(TEXT("/sys/fs/cgroup%s", sandbox->config->linux->cgroup_parent)))
                fail_msg("pod %s starts a process before it has a cgroup", sandbox->name);

        fake_cgroup(cgroup_of(sandbox, id))->tasks = 1;
        write_file(TEXT("/proc/%i/cgroup", pid), TEXT("0::%s\n", cgroup_of(sandbox, id)));
        *ret_exit_fd = eventfd(0, EFD_CLOEXEC);
}

static void end_process(const FakeSandbox *sandbox, const char *id, int *exit_fd) {
        fake_cgroup_remove(cgroup_of(sandbox, id));
        assert_int_equal(eventfd_write(*exit_fd, 1), 0);
        *exit_fd = safe_close(*exit_fd);
}

int FAKE(pidfd_open)(pid_t pid, unsigned flags) {
        FOREACH_ITEM(sandbox, runtime.sandboxes)
                if ((*sandbox)->pid == pid)
                        return fcntl((*sandbox)->exit_fd, F_DUPFD_CLOEXEC, 0);
        FOREACH_ITEM(container, runtime.containers)
                if ((*container)->pid == pid)
                        return fcntl((*container)->exit_fd, F_DUPFD_CLOEXEC, 0);
        errno = ESRCH;
        return -1;
}

static bool is_running(const FakeContainer *container) {
        return container->state == CRI__CONTAINER_STATE__CONTAINER_RUNNING;
}

static bool has_command(const FakeContainer *container, const char *word) {
        return container->config->n_command > 0 && streq(container->config->command[0], word);
}

static void end_container(FakeContainer *container, int code) {
        GrpcCall *call;

        if (!is_running(container))
                return;
        container->state = CRI__CONTAINER_STATE__CONTAINER_EXITED;
        container->finished = clock_realtime();
        container->exit_code = code;
        container->reason = code == 0 ? "Completed" : "Error";
        timer_done(&container->exit_timer);
        end_process(container->sandbox, container->id, &container->exit_fd);

        LIST_FOREACH(call, &runtime.calls, calls)
                if (call->stopping == container)
                        timer_set(&call->timer, 0);
}

static void on_exit_due(void *userdata) {
        FakeContainer *container = userdata;

        end_container(container, (int) strtol(container->config->command[1], NULL, 10));
}

static void end_sandbox(FakeSandbox *sandbox) {
        if (sandbox->is_ready)
                end_process(sandbox, sandbox->id, &sandbox->exit_fd);
        sandbox->is_ready = false;
}

static void kill_pod(FakeSandbox *sandbox) {
        FOREACH_ITEM(container, runtime.containers)
                if ((*container)->sandbox == sandbox)
                        end_container(*container, EXIT_KILLED);
        end_sandbox(sandbox);
}

bool fake_runtime_apply_kills(void) {
        bool any = false;

        FOREACH_ITEM(sandbox, runtime.sandboxes)
                if ((*sandbox)->is_ready &&
                    fake_cgroup_was_killed((*sandbox)->config->linux->cgroup_parent)) {
                        kill_pod(*sandbox);
                        any = true;
                }
        return any;
}

/* Look-ups by id and name */

static FakeSandbox *find_sandbox(const char *id) {
        FOREACH_ITEM(sandbox, runtime.sandboxes)
                if (!(*sandbox)->is_removed && streq((*sandbox)->id, id))
                        return *sandbox;
        return NULL;
}

static FakeContainer *find_container(const char *id) {
        FOREACH_ITEM(container, runtime.containers)
                if (!(*container)->is_removed && streq((*container)->id, id))
                        return *container;
        return NULL;
}

/* Adds one that is not present if there is none. */
static Image *find_image(const char *name_or_id) {
        Image added = { TEXT("%s", name_or_id), TEXT("sha256:%064zx", runtime.images.count + 1),
                        FAKE_IMAGE_BYTES };

        FOREACH_ITEM(image, runtime.images)
                if (TEXT_IN(name_or_id, image->name, image->id))
                        return image;
        assert_true(ARRAY_PUSH(runtime.images, added));
        return &runtime.images.items[runtime.images.count - 1];
}

static const char *pod_name(const Cri__PodSandboxConfig *config) {
        const char *name = config->metadata->name, *suffix = "-" FAKE_NODE_NAME;

        return TEXT("%.*s", (int) (strlen(name) - (endswith(name, suffix) ? strlen(suffix) : 0)), name);
}

static const char *new_id(pid_t *ret_pid) {
        *ret_pid = FIRST_PID + ++runtime.n_ids;
        return TEXT("%064x", (unsigned) *ret_pid);
}

/* The methods. Each fills in the response, or calls refuse(). */

static void refuse(GrpcCall *call, int code, const char *message) {
        call->reply = (GrpcReply){ code, message };
}

static void version(GrpcCall *call, const void *request, Cri__VersionResponse *response) {
        response->runtime_name = cri_string("fake");
        response->runtime_version = cri_string("1.0");
}

static void runtime_config(GrpcCall *call, const void *request, Cri__RuntimeConfigResponse *response) {
        response->linux = NEW(linux_runtime_configuration);
        response->linux->cgroup_driver = CRI__CGROUP_DRIVER__CGROUPFS;
}

static void add_condition(Cri__RuntimeStatus *status, const char *type, bool holds) {
        Cri__RuntimeCondition *condition = APPEND(status, conditions, NEW(runtime_condition));

        condition->type = cri_string(type);
        condition->status = holds;
        condition->message = cri_string(holds ? NULL : "no CNI configuration");
}

static void status(GrpcCall *call, const void *request, Cri__StatusResponse *response) {
        response->status = NEW(runtime_status);
        add_condition(response->status, "RuntimeReady", true);
        add_condition(response->status, "NetworkReady", !runtime.lacks_network);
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
                .is_ready = true,
        };
        sandbox->id = response->pod_sandbox_id = cri_string(new_id(&sandbox->pid));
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

static void sandbox_status(GrpcCall *call, const Cri__PodSandboxStatusRequest *request,
                           Cri__PodSandboxStatusResponse *response) {
        const FakeSandbox *sandbox = find_sandbox(request->pod_sandbox_id);

        response->status = NEW(pod_sandbox_status);
        response->status->state = sandbox_state(sandbox);
        response->status->network = NEW(pod_sandbox_network_status);
        response->status->network->ip = TEXT("198.51.100.%i", sandbox->pid - FIRST_PID);
        if (request->verbose)
                APPEND(response, info, key_value("info", TEXT("{\"pid\": %i}", sandbox->pid)));
}

static void list_sandboxes(GrpcCall *call, const Cri__ListPodSandboxRequest *request,
                           Cri__ListPodSandboxResponse *response) {
        const Cri__PodSandboxFilter *filter = request->filter ?: NEW(pod_sandbox_filter);

        FOREACH_ITEM(item, runtime.sandboxes) {
                const Cri__PodSandboxConfig *config = (*item)->config;
                Cri__PodSandbox *listed;

                if ((*item)->is_removed || !has_labels(config->labels, config->n_labels,
                                                       filter->label_selector, filter->n_label_selector))
                        continue;
                listed = APPEND(response, items, NEW(pod_sandbox));
                listed->id = cri_string((*item)->id);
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
        container->id = response->container_id = cri_string(new_id(&container->pid));
        assert_true(ARRAY_PUSH(runtime.containers, container));
}

static const char *log_path(const FakeContainer *container) {
        return TEXT("%s/%s", container->sandbox->config->log_directory, container->config->log_path);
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
        write_file(log_path(container), "2026-01-01T00:00:00.000000000Z stdout F last line of the log\n");

        assert_int_equal(timer_init(&container->exit_timer, runtime.event, on_exit_due, container), 0);
        if (has_command(container, "exit"))
                timer_set_after(&container->exit_timer, seconds_from(container->config->command[2]));
}

static void stop_container(GrpcCall *call, const Cri__StopContainerRequest *request, void *response) {
        FakeContainer *container = find_container(request->container_id);

        if (is_running(container) && has_command(container, "ignore-sigterm")) {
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
        Cri__ContainerStatus *status = response->status = NEW(container_status);

        status->state = container->state;
        status->started_at = container->started * 1000;
        status->finished_at = container->finished * 1000;
        status->exit_code = container->exit_code;
        status->reason = cri_string(container->reason);
        status->image = NEW(image_spec);
        status->image->image = cri_string(image->name);
        status->image_ref = cri_string(image->id);
        status->annotations = container->config->annotations;
        status->n_annotations = container->config->n_annotations;
        status->mounts = container->config->mounts;
        status->n_mounts = container->config->n_mounts;
        status->resources = NEW(container_resources);
        status->resources->linux = container->resources;
        if (request->verbose)
                APPEND(response, info, key_value("info", TEXT("{\"pid\": %i}", container->pid)));
}

static void list_containers(GrpcCall *call, const Cri__ListContainersRequest *request,
                            Cri__ListContainersResponse *response) {
        const Cri__ContainerFilter *filter = request->filter ?: NEW(container_filter);

        FOREACH_ITEM(item, runtime.containers) {
                const Cri__ContainerConfig *config = (*item)->config;
                Cri__Container *listed;

                if ((*item)->is_removed || !has_labels(config->labels, config->n_labels,
                                                       filter->label_selector, filter->n_label_selector))
                        continue;
                listed = APPEND(response, containers, NEW(container));
                listed->id = cri_string((*item)->id);
                listed->pod_sandbox_id = cri_string((*item)->sandbox->id);
                listed->metadata = config->metadata;
                listed->image = config->image;
                listed->image_ref = cri_string(find_image(config->image->image)->id);
                listed->state = (*item)->state;
        }
}

static void list_stats(GrpcCall *call, const void *request, Cri__ListContainerStatsResponse *response) {
        FOREACH_ITEM(container, runtime.containers) {
                Cri__ContainerStats *stats = APPEND(response, stats, NEW(container_stats));

                stats->attributes = NEW(container_attributes);
                stats->attributes->id = cri_string((*container)->id);
                stats->writable_layer = NEW(filesystem_usage);
                stats->writable_layer->timestamp = clock_realtime() * 1000;
                stats->writable_layer->used_bytes = uint64_value((*container)->layer_bytes);
        }
}

static void update_container(GrpcCall *call, const Cri__UpdateContainerResourcesRequest *request,
                             void *response) {
        find_container(request->container_id)->resources = request->linux;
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
                refuse(call, GRPC_DEADLINE_EXCEEDED, "timeout exceeded");
        }
}

static Cri__Image *describe_image(const Image *image) {
        Cri__Image *described = NEW(image);

        described->id = cri_string(image->id);
        described->size = (uint64_t) image->bytes;
        APPEND(described, repo_tags, cri_string(image->name));
        return described;
}

static void image_status(GrpcCall *call, const Cri__ImageStatusRequest *request,
                         Cri__ImageStatusResponse *response) {
        const Image *image = find_image(request->image->image);

        response->image = image->is_present ? describe_image(image) : NULL;
}

static void list_images(GrpcCall *call, const void *request, Cri__ListImagesResponse *response) {
        FOREACH_ITEM(image, runtime.images)
                if (image->is_present)
                        APPEND(response, images, describe_image(image));
}

static void pull_image(GrpcCall *call, const Cri__PullImageRequest *request,
                       Cri__PullImageResponse *response) {
        const Image *image = find_image(request->image->image);

        if (image->is_unavailable)
                refuse(call, GRPC_NOT_FOUND, "not found in the registry");
        else if (startswith(image->name, "private.example/") &&
                 !(request->auth && streq(request->auth->password, "correct")))
                refuse(call, GRPC_UNKNOWN, "unauthorized");
        else {
                response->image_ref = cri_string(image->id);
                fake_image_load(image->name, image->bytes);
        }
}

static void remove_image(GrpcCall *call, const Cri__RemoveImageRequest *request, void *response) {
        Image *image = find_image(request->image->image);

        image->is_present = false;
        (void) unlink(TEXT(STORE "/%s", image->id));
}

static void image_fs_info(GrpcCall *call, const void *request, Cri__ImageFsInfoResponse *response) {
        Cri__FilesystemUsage *usage = APPEND(response, image_filesystems, NEW(filesystem_usage));

        usage->fs_id = NEW(filesystem_identifier);
        usage->fs_id->mountpoint = cri_string(STORE);
}

static void do_nothing(GrpcCall *call, const void *request, void *response) {
}

/* Calls */

typedef void (*MethodFunction)(GrpcCall *call, const void *request, void *response);

/* What the first field of a method's request is. */
typedef enum Target {
        TARGET_NONE,
        TARGET_SANDBOX_ID,
        TARGET_SANDBOX_CONFIG,
        TARGET_CONTAINER_ID,
        TARGET_IMAGE,
} Target;

typedef struct Method {
        const char *name;
        MethodFunction function;
        Target target;
        bool is_logged;
} Method;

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

static const Method *find_method(const char *name) {
        FOREACH_ITEM(method, CASES(methods))
                if (streq(method->name, name))
                        return method;
        fail_msg("the fake runtime has no method %s", name);
        abort();
}

/* NULL if the request names something that does not exist. */
static const char *target_name(Target target, const ProtobufCMessage *request) {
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

static void log_call(const Method *method, const char *target, const void *request) {
        const char *text = TEXT("%s %s", method->name, target);

        if (streq(method->name, "CreateContainer"))
                text = TEXT("%s/%s", text,
                            ((const Cri__CreateContainerRequest *) request)->config->metadata->name);
        else if (streq(method->name, "ExecSync"))
                text = TEXT("%s:%s", text, ((const Cri__ExecSyncRequest *) request)->cmd[0]);
        else if (streq(method->name, "StopContainer"))
                text = TEXT("%s:%" PRIi64, text, ((const Cri__StopContainerRequest *) request)->timeout);

        assert_true(ARRAY_PUSH(runtime.log, ((LoggedCall){ text, clock_monotonic() })));
        (void) fprintf(stderr, "runtime at %s: %s\n", duration_format(clock_monotonic()).text, text);
}

static Fault take_fault(const Method *method) {
        if (runtime.n_faults == 0 || !streq(runtime.faulty_method, method->name))
                return FAULT_NONE;
        runtime.n_faults--;
        return runtime.fault;
}

static void serve(GrpcCall *call, const void *request) {
        const Method *method = find_method(strrchr(call->method->path, '/') + 1);
        const char *target = target_name(method->target, request);
        void *response = new_message(call->method->response);
        Fault fault = take_fault(method);

        if (method->is_logged && target)
                log_call(method, target, request);

        call->reply = (GrpcReply){ GRPC_OK, "", response };
        if (!target)
                refuse(call, GRPC_NOT_FOUND, "not found");
        else if (fault == FAULT_ERROR)
                refuse(call, GRPC_UNKNOWN, "injected fault");
        else if (fault != FAULT_HANG)
                method->function(call, request, response);

        if (fault == FAULT_HANG || fault == FAULT_LOST_ANSWER)
                call->delay = USEC_INFINITY;
        else if (call->reply.response)
                call->reply.response = copy_message(response);
}

GrpcCall *FAKE(grpc_call_cancel)(GrpcCall *call) {
        if (call) {
                LIST_REMOVE(call, calls);
                timer_done(&call->timer);
        }
        free(call);
        return NULL;
}

static void on_reply_due(void *userdata) {
        const GrpcCall call = *(GrpcCall *) userdata;

        *call.handle = grpc_call_cancel(userdata);
        if (call.stopping)
                end_container(call.stopping, EXIT_KILLED);
        call.handler(call.userdata, &call.reply);
}

static void fail_after(GrpcCall *call, usec_t delay, int code, const char *message) {
        refuse(call, code, message);
        call->stopping = NULL;
        timer_set_after(&call->timer, delay);
}

int FAKE(grpc_call)(GrpcChannel *channel, const GrpcMethod *method, const void *request, usec_t timeout,
                    GrpcHandler handler, void *userdata, GrpcCall **handle) {
        GrpcCall *call = *handle = malloc(sizeof(GrpcCall));

        assert_non_null(call);
        *call = (GrpcCall){ .method = method, .handler = handler, .userdata = userdata, .handle = handle };
        LIST_INSERT_HEAD(&runtime.calls, call, calls);
        assert_int_equal(timer_init(&call->timer, runtime.event, on_reply_due, call), 0);

        if (runtime.is_down) {
                fail_after(call, 0, GRPC_UNAVAILABLE, "connection refused");
                return 0;
        }

        serve(call, copy_message(request));
        if (call->delay > timeout)
                fail_after(call, timeout, GRPC_DEADLINE_EXCEEDED, "no answer in time");
        else
                timer_set_after(&call->timer, call->delay);
        return 0;
}

/* The real channel never connects, since no call reaches it. */
GrpcChannel *FAKE(grpc_channel_new)(sd_event *event, Callback on_lost, void *userdata) {
        GrpcChannel *channel = REAL(grpc_channel_new)(event, on_lost, userdata);

        if (!runtime.channel) {
                runtime.channel = channel;
                runtime.on_lost = on_lost;
                runtime.userdata = userdata;
        }
        return channel;
}

GrpcChannel *FAKE(grpc_channel_free)(GrpcChannel *channel) {
        if (channel == runtime.channel) {
                if (!LIST_EMPTY(&runtime.calls))
                        fail_msg("the agent left %s under way", LIST_FIRST(&runtime.calls)->method->path);
                runtime.channel = NULL;
        }
        return REAL(grpc_channel_free)(channel);
}

/* For the tests */

void fake_runtime_start(sd_event *event) {
        runtime = (struct FakeRuntime){ .event = event };
        assert_int_equal(directory_make(STORE, 0700), 0);
}

void fake_runtime_stop(void) {
        fake_runtime_kill_all();
        free(runtime.sandboxes.items);
        free(runtime.containers.items);
        free(runtime.images.items);
        free(runtime.log.items);
}

FakeSandbox *fake_sandbox(const char *pod) {
        for (size_t i = runtime.sandboxes.count; i-- > 0;)
                if (!runtime.sandboxes.items[i]->is_removed && streq(runtime.sandboxes.items[i]->name, pod))
                        return runtime.sandboxes.items[i];
        fail_msg("the runtime has no sandbox of pod %s", pod);
        abort();
}

FakeContainer *fake_container(const char *name) {
        for (size_t i = runtime.containers.count; i-- > 0;)
                if (!runtime.containers.items[i]->is_removed &&
                    streq(runtime.containers.items[i]->name, name))
                        return runtime.containers.items[i];
        fail_msg("the runtime has no container %s", name);
        abort();
}

const char *fake_sandbox_names(void) {
        const char *names = "";

        FOREACH_ITEM(sandbox, runtime.sandboxes)
                if (!(*sandbox)->is_removed)
                        names = add_word(names, (*sandbox)->name);
        return names;
}

const char *fake_container_names(void) {
        const char *names = "";

        FOREACH_ITEM(container, runtime.containers)
                if (!(*container)->is_removed)
                        names = add_word(names, (*container)->name);
        return names;
}

const char *fake_running_names(void) {
        const char *names = "";

        FOREACH_ITEM(container, runtime.containers)
                if (is_running(*container))
                        names = add_word(names, (*container)->name);
        return names;
}

const char *fake_image_names(void) {
        const char *names = "";

        FOREACH_ITEM(image, runtime.images)
                if (image->is_present)
                        names = add_word(names, image->name);
        return names;
}

FakeUsage *container_usage(const char *name) {
        const FakeContainer *container = fake_container(name);

        assert_true(is_running(container));
        return fake_cgroup(cgroup_of(container->sandbox, container->id));
}

const char *container_variable(const char *name, const char *variable) {
        const Cri__ContainerConfig *config = fake_container(name)->config;

        return cri_map_get(config->envs, config->n_envs, variable);
}

const char *container_mount(const char *name, const char *path) {
        const Cri__ContainerConfig *config = fake_container(name)->config;

        for (size_t i = 0; i < config->n_mounts; i++)
                if (streq(config->mounts[i]->container_path, path))
                        return config->mounts[i]->host_path;
        return NULL;
}

void container_exit(const char *name, int code) {
        assert_true(is_running(fake_container(name)));
        end_container(fake_container(name), code);
}

void container_oom_kill(const char *name) {
        container_usage(name)->oom_kills++;
        container_exit(name, EXIT_KILLED);
}

void container_fill_layer(const char *name, int64_t bytes) {
        fake_container(name)->layer_bytes = bytes;
        fill_file(layer_path(fake_container(name)), bytes);
}

void sandbox_die(const char *pod) {
        end_sandbox(fake_sandbox(pod));
}

void fake_runtime_kill_all(void) {
        FOREACH_ITEM(sandbox, runtime.sandboxes)
                kill_pod(*sandbox);
}

void fake_image_load(const char *name, int64_t bytes) {
        Image *image = find_image(name);

        image->is_present = true;
        image->bytes = bytes;
        fill_file(TEXT(STORE "/%s", image->id), bytes);
}

void fake_registry_set(const char *image, bool has_it) {
        find_image(image)->is_unavailable = !has_it;
}

void fake_runtime_inject(const char *method, Fault fault, unsigned count) {
        runtime.faulty_method = find_method(method)->name;
        runtime.fault = fault;
        runtime.n_faults = count;
}

void fake_runtime_set_up(bool is_up) {
        GrpcCall *call;

        runtime.is_down = !is_up;
        if (is_up || !runtime.channel)
                return;
        LIST_FOREACH(call, &runtime.calls, calls)
                fail_after(call, 0, GRPC_UNAVAILABLE, "the connection was lost");
        runtime.on_lost(runtime.userdata);
}

void fake_runtime_set_network_ready(bool is_ready) {
        runtime.lacks_network = !is_ready;
}

void fake_calls_clear(void) {
        runtime.log.count = 0;
}

const char *fake_calls(const char *method) {
        const char *prefix = method ? TEXT("%s ", find_method(method)->name) : "", *targets = "";

        FOREACH_ITEM(call, runtime.log)
                if (startswith(call->text, prefix))
                        targets = add_word(targets, call->text + strlen(prefix));
        return targets;
}

const char *fake_call_times(const char *prefix) {
        const char *times = "";
        usec_t first = 0;

        FOREACH_ITEM(call, runtime.log)
                if (startswith(call->text, prefix)) {
                        first = first ?: call->time;
                        times = add_word(times, TEXT("%" PRIi64, (call->time - first + USEC_PER_SEC / 2) /
                                                                         USEC_PER_SEC));
                }
        return times;
}

bool fake_calls_have_order(const char *const *prefixes) {
        FOREACH_ITEM(call, runtime.log)
                if (*prefixes && startswith(call->text, *prefixes))
                        prefixes++;
        return !*prefixes;
}
