/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An operation carries out one CsiAction as a list of tasks, one after the other. A task may call the
 * driver, ask the API server, or run on a helper thread. The first failure ends the operation. */
#pragma once

#include "base/work.h"
#include "csi/driver-spec.h"
#include "csi/drivers.h"
#include "csi/handlers.h"
#include "csi/table.h"
#include "kube-client/client.h"
#include "node/node.h"

typedef struct CsiOperation CsiOperation;

/* Returns a negative errno, or else 0. If the task has started a call with one of the functions below, the
 * next task waits for that. A task may change operation->tasks. */
typedef int CsiTask(CsiOperation *operation, Error *error);

/* These get the result of a task's call, and return as a task does. */
typedef int CsiReplyHandler(CsiOperation *operation, const GrpcReply *reply, Error *error);
typedef int CsiObjectHandler(CsiOperation *operation, json_t *object, Error *error);

/* What all operations share. */
typedef struct CsiContext {
        const Node *node;
        CsiDrivers drivers;
        ApiClient *api; /* NULL without a cluster */
        CsiDriverSpecs specs;
        CsiHandlers handlers;

        /* Called when an operation has ended, with NULL for a success. It must free the operation. */
        void (*on_done)(void *userdata, CsiOperation *operation, const Error *error);
        void *userdata;
} CsiContext;

struct CsiOperation {
        CsiContext *context;
        CsiAction action;
        CsiVolume *volume;
        Publication *publication; /* NULL for CSI_UNSTAGE */
        CsiTask *const *tasks;    /* those that are left; ends with NULL */
        usec_t began;

        /* The call that is under way, or was made last. */
        const char *activity; /* a static string, such as "NodeStageVolume" */
        GrpcCall *call;
        ApiCall *request;
        Work *work;
        CsiReplyHandler *on_reply;
        CsiObjectHandler *on_object;
        bool is_routine;  /* one that recurs each minute, while no pod waits for the volume */
        bool must_finish; /* it is changing the node, so no other operation may interrupt it */

        /* What tasks leave for later ones. */
        json_t *publish_context, *claim;
        json_t *new_tokens; /* by audience, until all have been fetched */
        char *audience;     /* of the token that is being fetched */
        usec_t new_tokens_due;
        DataObject *secret;
        int64_t new_bytes;
        bool updates_claim;
        bool was_absent;           /* the state was MOUNT_ABSENT before this operation staged or published */
        bool has_mount;            /* the target was a mount point when NodePublishVolume returned */
        char *failure;             /* of the driver's call, while the last tasks deal with it */
        const char *failed_method; /* likewise */
};

/* Becomes the volume's operation, and runs its first tasks. So it may have ended when this returns. */
int csi_operation_start(CsiContext *context, CsiAction action, CsiVolume *volume, Publication *publication,
                        CsiTask *const *tasks);
/* Waits for a helper thread. */
void csi_operation_free(CsiOperation *operation);

/* Without a handler, any failure of the call ends the operation. */
int csi_operation_call(CsiOperation *operation, const GrpcMethod *method, const void *request,
                       CsiReplyHandler *handler, Error *error);
/* Any failure ends the operation. Takes over the body, which is NULL for a GET. The handler may be NULL. */
int csi_operation_request(CsiOperation *operation, const char *activity, ApiVerb verb, const char *path,
                          json_t *body, CsiObjectHandler *handler, Error *error);
/* The function's userdata is the operation. */
int csi_operation_work(CsiOperation *operation, const char *activity, WorkFunction function, Error *error);

/* Describes the driver's failure as the kubelet does, without the secrets that the driver was given. Returns
 * -EIO. */
int csi_operation_describe_failure(const CsiOperation *operation, const GrpcReply *reply, Error *error);
/* Goes on with other tasks, after which the operation fails with the driver's failure. */
int csi_operation_fail_after(CsiOperation *operation, const GrpcReply *reply, CsiTask *const *tasks,
                             Error *error);
/* Handles the reply to a call that stages or publishes. If the failure proves that nothing is mounted, the
 * clean_up tasks run before the operation fails. */
int csi_operation_handle_set_up(CsiOperation *operation, const GrpcReply *reply, CsiTask *const *clean_up,
                                Error *error);
/* Leaves out the remaining tasks. */
int csi_operation_succeed(CsiOperation *operation);

/* Tasks that several actions have. The first also shows that the driver can be reached. */
CsiTask csi_task_get_capabilities;
/* Sets operation->secret, unless the reference is empty. */
int csi_operation_get_secret(CsiOperation *operation, const SecretReference *reference, Error *error);

static inline bool csi_operation_driver_has(const CsiOperation *operation, CsiCapability capability) {
        return operation->volume->capabilities.has[capability];
}

/* See driver-spec.h. */
static inline const json_t *csi_operation_driver_spec(const CsiOperation *operation) {
        return json_object_get(operation->context->specs.by_name, operation->volume->driver);
}

/* The event is about the pod, and during an expansion about the claim too. */
void csi_operation_event(const CsiOperation *operation, EventType type, const char *reason,
                         const char *format, ...) _printf_(4, 5);
