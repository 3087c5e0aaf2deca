/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fake runtime's sandboxes, containers and images, and what tests can see of them and do to them. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>

#include "fake-runtime-internal.h"

DECLARE_FAKE(pidfd_open);

FakeRuntime runtime;

/* Processes */

static const char *cgroup_of(const FakeSandbox *sandbox, const char *id) {
        return TEXT("%s/%s%s", sandbox->config->linux->cgroup_parent,
                    runtime.kind == RUNTIME_CRIO ? "crio-" : "", id);
}

const char *conmon_cgroup(const FakeContainer *container) {
        return cgroup_of(container->sandbox, TEXT("conmon-%s", container->id));
}

const char *layer_path(const FakeContainer *container) {
        return TEXT(STORE "/layer-%s", container->id);
}

void start_process(const FakeSandbox *sandbox, const char *id, pid_t pid, int *ret_exit_fd) {
        if (!file_exists(TEXT("/sys/fs/cgroup%s", sandbox->config->linux->cgroup_parent)))
                fail_msg("pod %s starts a process before it has a cgroup", sandbox->name);

        fake_cgroup(cgroup_of(sandbox, id))->tasks = 1;
        write_file(TEXT("/proc/%i/cgroup", pid), TEXT("0::%s\n", cgroup_of(sandbox, id)));
        *ret_exit_fd = eventfd(0, EFD_CLOEXEC);
}

static void end_process(const FakeSandbox *sandbox, const char *id, int *exit_fd) {
        if (*exit_fd < 0)
                return;
        fake_cgroup_remove(cgroup_of(sandbox, id));
        assert_int_equal(eventfd_write(*exit_fd, 1), 0);
        *exit_fd = safe_close(*exit_fd);
}

int FAKE(pidfd_open)(pid_t pid, unsigned flags) {
        FOREACH_ITEM(sandbox, runtime.sandboxes)
                if ((*sandbox)->pid == pid && (*sandbox)->exit_fd >= 0)
                        return fcntl((*sandbox)->exit_fd, F_DUPFD_CLOEXEC, 0);
        FOREACH_ITEM(container, runtime.containers)
                if ((*container)->pid == pid && (*container)->exit_fd >= 0)
                        return fcntl((*container)->exit_fd, F_DUPFD_CLOEXEC, 0);
        errno = ESRCH;
        return -1;
}

bool is_running(const FakeContainer *container) {
        return container->state == CRI__CONTAINER_STATE__CONTAINER_RUNNING;
}

bool has_command(const FakeContainer *container, const char *word) {
        return container->config->n_command > 0 && streq(container->config->command[0], word);
}

void end_container(FakeContainer *container, int code) {
        if (!is_running(container))
                return;
        container->state = CRI__CONTAINER_STATE__CONTAINER_EXITED;
        container->finished = clock_realtime();
        container->exit_code = code;
        container->reason = code == 0 ? "Completed" : "Error";
        timer_done(&container->exit_timer);
        end_process(container->sandbox, container->id, &container->exit_fd);
        if (runtime.kind == RUNTIME_CRIO)
                fake_cgroup_remove(conmon_cgroup(container));
        finish_stop_calls(container);
}

void on_exit_due(void *userdata) {
        FakeContainer *container = userdata;

        end_container(container, (int) strtol(container->config->command[1], NULL, 10));
}

void end_sandbox(FakeSandbox *sandbox) {
        if (sandbox->is_ready)
                end_process(sandbox, sandbox->id, &sandbox->exit_fd);
        sandbox->is_ready = false;
}

void kill_pod(FakeSandbox *sandbox) {
        FOREACH_ITEM(container, runtime.containers)
                if ((*container)->sandbox == sandbox)
                        end_container(*container, EXIT_KILLED);
        end_sandbox(sandbox);
}

static void kill_processes(FakeSandbox *sandbox) {
        if (runtime.kind != RUNTIME_CRIO) {
                kill_pod(sandbox);
                return;
        }

        FOREACH_ITEM(container, runtime.containers)
                if ((*container)->sandbox == sandbox && is_running(*container)) {
                        fake_cgroup(conmon_cgroup(*container))->tasks = 0;
                        end_process(sandbox, (*container)->id, &(*container)->exit_fd);
                }
        end_process(sandbox, sandbox->id, &sandbox->exit_fd);
}

bool fake_runtime_apply_kills(void) {
        bool any = false;

        FOREACH_ITEM(sandbox, runtime.sandboxes)
                if ((*sandbox)->is_ready &&
                    fake_cgroup_was_killed((*sandbox)->config->linux->cgroup_parent)) {
                        kill_processes(*sandbox);
                        any = true;
                }
        return any;
}

/* Look-ups by id and name */

FakeSandbox *find_sandbox(const char *id) {
        FOREACH_ITEM(sandbox, runtime.sandboxes)
                if (!(*sandbox)->is_removed && streq((*sandbox)->id, id))
                        return *sandbox;
        return NULL;
}

FakeContainer *find_container(const char *id) {
        FOREACH_ITEM(container, runtime.containers)
                if (!(*container)->is_removed && streq((*container)->id, id))
                        return *container;
        return NULL;
}

Image *find_image(const char *name_or_id) {
        Image added = { TEXT("%s", name_or_id), TEXT("sha256:%064zx", runtime.images.count + 1),
                        TEXT("registry.example/image@sha256:%064zx", runtime.images.count + 1),
                        FAKE_IMAGE_BYTES };

        FOREACH_ITEM(image, runtime.images)
                if (TEXT_IN(name_or_id, image->name, image->id, image->digest))
                        return image;
        assert_true(ARRAY_PUSH(runtime.images, added));
        return &runtime.images.items[runtime.images.count - 1];
}

/* For the tests */

void fake_runtime_start(sd_event *event) {
        runtime = (FakeRuntime){ .event = event };
        assert_int_equal(directory_make(STORE, 0700), 0);
}

void fake_runtime_set_kind(RuntimeKind kind) {
        runtime.kind = kind;
}

void fake_runtime_stop(void) {
        fake_runtime_kill_all();
        free(runtime.sandboxes.items);
        free(runtime.containers.items);
        free(runtime.images.items);
        free(runtime.log.items);
        free(runtime.called_methods.items);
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

void container_exit_unnoticed(const char *name) {
        FakeContainer *container = fake_container(name);

        end_process(container->sandbox, container->id, &container->exit_fd);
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

void sandbox_stop(const char *pod) {
        kill_pod(fake_sandbox(pod));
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

void fake_runtime_set_network_ready(bool is_ready) {
        runtime.lacks_network = !is_ready;
}
