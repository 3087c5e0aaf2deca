/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CRI's methods, and the conventions that its users share. */
#pragma once

#include "base/arena.h"
#include "cri.pb-c.h"
#include "grpc/client.h"
#include "grpc/protobuf.h"

#define LABEL_POD_NAME "io.kubernetes.pod.name"
#define LABEL_POD_NAMESPACE "io.kubernetes.pod.namespace"
#define LABEL_POD_UID "io.kubernetes.pod.uid"
#define LABEL_CONTAINER_NAME "io.kubernetes.container.name"

#define CRI_TIMEOUT (2 * USEC_PER_MINUTE)

extern const GrpcMethod cri_version, cri_status, cri_runtime_config, cri_update_runtime_config;
extern const GrpcMethod cri_run_sandbox, cri_stop_sandbox, cri_remove_sandbox, cri_sandbox_status,
        cri_list_sandboxes;
extern const GrpcMethod cri_create_container, cri_start_container, cri_stop_container, cri_remove_container,
        cri_container_status, cri_list_containers, cri_list_container_stats;
extern const GrpcMethod cri_update_container, cri_reopen_log, cri_exec_sync;
extern const GrpcMethod cri_exec, cri_attach, cri_port_forward;
extern const GrpcMethod cri_image_status, cri_pull_image, cri_list_images, cri_remove_image,
        cri_image_fs_info;

/* For calls that stop or remove something: NOT_FOUND counts as success. */
static inline bool cri_reply_is_done(const GrpcReply *reply) {
        return reply->code == GRPC_OK || reply->code == GRPC_NOT_FOUND;
}

/* A protobuf map that is being built. Sets arena->exhausted when out of memory. */
typedef struct CriMap {
        Arena *arena;
        Cri__KeyValue **pairs;
        size_t count, capacity;
} CriMap;

/* Replaces an earlier value. Neither string is copied. */
void cri_map_set(CriMap *map, const char *key, const char *value);

const char *cri_map_get(Cri__KeyValue *const *pairs, size_t count, const char *key);

/* The process id in the "info" of a verbose status, where containerd and CRI-O put it; else 0. */
pid_t cri_info_pid(Cri__KeyValue *const *info, size_t count);

/* What that "info" says of a sandbox. A string is NULL if the runtime does not tell. */
typedef struct SandboxInfo {
        pid_t pid;
        bool has_no_process; /* CRI-O starts none unless the pod's containers share a PID namespace */
        char *image;
        char *network_namespace; /* its path */
} SandboxInfo;

SandboxInfo cri_sandbox_info(Cri__KeyValue *const *info, size_t count);
void sandbox_info_done(SandboxInfo *info);

/* CRI-O reports a timeout of ExecSync as a command's result, and containerd as DEADLINE_EXCEEDED. */
bool cri_exec_timed_out(const GrpcReply *reply);

/* Whether a call failed because CRI-O cannot tell which registry an image name without one stands for. It
 * reports that with the code UNKNOWN, so this has to match its texts. */
bool cri_error_is_unresolved_short_name(const char *message);

/* Whether RunPodSandbox failed because the runtime handler is not configured. containerd and CRI-O both
 * report that with the code UNKNOWN, so this has to match their texts. */
bool cri_error_is_missing_handler(const char *message);
