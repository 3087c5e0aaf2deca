/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A container runtime that answers the agent's CRI calls from memory. It outlives the agent. Like
 * containerd, it refuses a second sandbox or container of the same name and attempt.
 *
 * A pod is named without the node's suffix, and a container "POD/CONTAINER". What a container does depends
 * on its command:
 *   [exit, CODE, SECONDS]   exits after that long
 *   [ignore-sigterm]        runs until it is killed
 *   [missing]               cannot be started
 *   anything else           runs until it is asked to stop, and then exits with 0
 * The commands of probes and hooks are:
 *   [test, PATH]            passes if that file exists
 *   [sleep, SECONDS]        passes after that long
 *   [fail]                  fails, and prints the container's variables
 *   anything else           passes */
#pragma once

#include "cri/cri.h"
#include "fake-kernel.h"

#define FAKE_NODE_NAME "node1"
#define FAKE_IMAGE_BYTES (64 * KIB)

typedef struct FakeSandbox {
        const char *id, *name;
        const Cri__PodSandboxConfig *config;
        usec_t created; /* realtime */
        pid_t pid;
        int exit_fd; /* readable once the process has ended */
        bool is_ready, is_removed;
} FakeSandbox;

typedef struct FakeContainer {
        const char *id, *name;
        FakeSandbox *sandbox;
        const Cri__ContainerConfig *config;
        Cri__LinuxContainerResources *resources;
        Cri__ContainerState state;
        usec_t started, finished; /* realtime */
        int exit_code;
        const char *reason;
        pid_t pid;
        int exit_fd;
        Timer exit_timer;
        int64_t layer_bytes;
        bool is_removed;
} FakeContainer;

typedef enum RuntimeKind {
        RUNTIME_PLAIN,
        /* Names the sandbox image only in a sandbox's status, and reports a third condition, which
         * is false. */
        RUNTIME_CONTAINERD_2,
        /* Its sandboxes have no process unless the pod shares its PID namespace. conmon runs in the pod's
         * cgroup, and once that is killed, only StopContainer finds the exit. Of the image names without a
         * registry it resolves only "app". PullImage returns a digest, and ExecSync succeeds on
         * a timeout. */
        RUNTIME_CRIO,
} RuntimeKind;

#define FAKE_SANDBOX_IMAGE "registry.example/pause:1"

/* Call it before the agent starts. */
void fake_runtime_set_kind(RuntimeKind kind);

void fake_runtime_start(sd_event *event);
void fake_runtime_stop(void);
/* Ends the processes whose cgroup was killed. Returns whether there were any. */
bool fake_runtime_apply_kills(void);

/* What the runtime has. Each of the first two gives the newest of that name, and fails the test if there is
 * none. */
FakeSandbox *fake_sandbox(const char *pod);
FakeContainer *fake_container(const char *name);
/* The names of those that exist or run, oldest first and with spaces between. */
const char *fake_sandbox_names(void);
const char *fake_container_names(void);
const char *fake_running_names(void);
const char *fake_image_names(void);

/* Of a running container. */
FakeUsage *container_usage(const char *name);
/* NULL if the container has no such variable or mount. */
const char *container_variable(const char *name, const char *variable);
const char *container_mount(const char *name, const char *path);

/* What happens to processes and images without the agent's doing. */
void container_exit(const char *name, int code);
/* The process ends, and the runtime goes on calling the container running. */
void container_exit_unnoticed(const char *name);
void container_oom_kill(const char *name);
void container_fill_layer(const char *name, int64_t bytes);
void sandbox_die(const char *pod);
/* As "crictl stopp". */
void sandbox_stop(const char *pod);
void fake_runtime_kill_all(void);
void fake_image_load(const char *name, int64_t bytes);
/* Any image can be pulled, unless this says otherwise. Those of private.example need the
 * password "correct". */
void fake_registry_set(const char *image, bool has_it);

typedef enum Fault {
        FAULT_NONE,
        FAULT_ERROR,       /* the call does nothing, and fails with "injected fault" */
        FAULT_HANG,        /* it does nothing, and is not answered */
        FAULT_LOST_ANSWER, /* it takes effect, and is not answered */
} Fault;

/* For the next count calls of a method, such as "StartContainer". It replaces any earlier fault. */
void fake_runtime_inject(const char *method, Fault fault, unsigned count);
/* While it is down, every call fails and the containers run on. */
void fake_runtime_set_up(bool is_up);
/* While it hangs, new calls do nothing and are never answered. */
void fake_runtime_set_hung(bool is_hung);
void fake_runtime_set_network_ready(bool is_ready);

/* The log has the calls that change something or run a command, as "METHOD TARGET", where the target is a
 * pod, a container or an image. ExecSync adds ":COMMAND", and StopContainer ":TIMEOUT". */
void fake_calls_clear(void);
/* The targets of one method, or all entries for NULL, with spaces between. */
const char *fake_calls(const char *method);
/* How often a method was called, be it logged or not. */
unsigned fake_call_count(const char *method);
/* The whole seconds from the first entry that starts so to each one that does, with spaces between. */
const char *fake_call_times(const char *prefix);
/* Whether the log has entries that start so in this order, perhaps with others between them. */
bool fake_calls_have_order(const char *const *prefixes);
