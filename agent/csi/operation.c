/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/operation.h"

#include "base/redact.h"
#include "csi/plan.h"

static const GrpcMethod get_capabilities =
        CSI_METHOD("NodeGetCapabilities", empty, node_get_capabilities_response);

void csi_operation_free(CsiOperation *operation) {
        if (!operation)
                return;

        operation->volume->operation = NULL;
        work_free(operation->work);
        grpc_call_cancel(operation->call);
        api_call_cancel(operation->request);
        json_decref(operation->publish_context);
        json_decref(operation->new_tokens);
        json_decref(operation->claim);
        data_object_free(operation->secret);
        free(operation->audience);
        free(operation->failure);
        free(operation);
}

/* Goes on after a task or its call has ended with this result. */
static void proceed(CsiOperation *operation, int result, Error *error) {
        const CsiContext *context = operation->context;

        while (result >= 0 && !operation->call && !operation->request && !operation->work &&
               *operation->tasks)
                result = (*operation->tasks++)(operation, error);
        if (operation->call || operation->request || operation->work)
                return;

        if (operation->failure) {
                operation->activity = operation->failed_method;
                result = error_set(error, -EIO, "%s", operation->failure);
        }
        context->on_done(context->userdata, operation, result < 0 ? error : NULL);
}

int csi_operation_start(CsiContext *context, CsiAction action, CsiVolume *volume, Publication *publication,
                        CsiTask *const *tasks) {
        volume->operation =
                NEW(CsiOperation, context, action, volume, publication, tasks, clock_monotonic());
        if (!volume->operation)
                return -ENOMEM;

        volume->operation->is_routine = publication && publication->state == MOUNT_READY;
        FOREACH_PUBLICATION(other, volume)
                if (!publication_is_usable(other))
                        volume->operation->is_routine = false;

        proceed(volume->operation, 0, &(Error){});
        return 0;
}

int csi_operation_succeed(CsiOperation *operation) {
        static CsiTask *const none[] = { NULL };

        operation->tasks = none;
        return 0;
}

static char *redact(const CsiOperation *operation, const char *message) {
        const json_t *tokens = operation->publication ? operation->publication->tokens : NULL;
        size_t most = (operation->secret ? operation->secret->items.count : 0) + json_object_size(tokens);
        _cleanup_free_ SecretValue *items = calloc(most + 1, sizeof(SecretValue));
        SecretValues values = { items };

        if (!items)
                return NULL;
        if (operation->secret)
                FOREACH_ITEM(item, operation->secret->items)
                        items[values.count++] = (SecretValue){ item->data, item->size };
        FOREACH_JSON_MEMBER(audience, status, tokens) {
                const char *token = strempty(json_get_string(status, "token"));

                items[values.count++] = (SecretValue){ token, strlen(token) };
        }
        return text_redact(message, &values);
}

int csi_operation_describe_failure(const CsiOperation *operation, const GrpcReply *reply, Error *error) {
        _cleanup_free_ char *message = redact(operation, reply->message);

        return error_set(error, -EIO, "rpc error: code = %s desc = %s", grpc_code_name(reply->code),
                         strempty(message));
}

int csi_operation_fail_after(CsiOperation *operation, const GrpcReply *reply, CsiTask *const *tasks,
                             Error *error) {
        int r = csi_operation_describe_failure(operation, reply, error);

        operation->failed_method = operation->activity;
        operation->tasks = tasks;
        return text_replace(&operation->failure, error->message) < 0 ? r : 0;
}

int csi_operation_handle_set_up(CsiOperation *operation, const GrpcReply *reply, CsiTask *const *clean_up,
                                Error *error) {
        if (reply->response)
                return 0;
        /* A final failure says nothing of what an earlier call has done. */
        if (operation->was_absent && csi_code_is_final(reply->code))
                return csi_operation_fail_after(operation, reply, clean_up, error);
        return csi_operation_describe_failure(operation, reply, error);
}

static void on_reply(void *userdata, const GrpcReply *reply) {
        CsiOperation *operation = userdata;
        Error error;
        int r = 0;

        if (operation->on_reply)
                r = operation->on_reply(operation, reply, &error);
        else if (!reply->response)
                r = csi_operation_describe_failure(operation, reply, &error);
        proceed(operation, r, &error);
}

int csi_operation_call(CsiOperation *operation, const GrpcMethod *method, const void *request,
                       CsiReplyHandler *handler, Error *error) {
        const CsiDriver *driver = csi_drivers_find(&operation->context->drivers, operation->volume->driver);

        operation->activity = strrchr(method->path, '/') + 1;
        operation->on_reply = handler;
        if (!driver)
                return error_set(error, -ENOTCONN, "CSI driver %s is no longer registered",
                                 operation->volume->driver);
        if (!request || grpc_call(driver->channel, method, request, CSI_TIMEOUT_USEC, on_reply, operation,
                                  &operation->call) < 0)
                return error_set(error, -ENOMEM, "%m");
        return 0;
}

static void on_api_reply(void *userdata, const ApiReply *reply) {
        CsiOperation *operation = userdata;
        Error error;
        int r = 0;

        if (!reply->body)
                r = error_set(&error, -EIO, "%s failed: %s", operation->activity, reply->message);
        else if (operation->on_object)
                r = operation->on_object(operation, reply->body, &error);
        proceed(operation, r, &error);
}

int csi_operation_request(CsiOperation *operation, const char *activity, ApiVerb verb, const char *path,
                          json_t *body, CsiObjectHandler *handler, Error *error) {
        _cleanup_json_ json_t *owned = body;

        operation->activity = activity;
        operation->on_object = handler;
        if ((verb != API_GET && !owned) ||
            api_call(operation->context->api, &(ApiRequest){ verb, path, owned }, on_api_reply, operation,
                     &operation->request) < 0)
                return error_set(error, -ENOMEM, "%m");
        return 0;
}

static void on_work_done(void *userdata, int result, const Error *work_error) {
        Error error = result < 0 ? *work_error : (Error){};

        proceed(userdata, result, &error);
}

int csi_operation_work(CsiOperation *operation, const char *activity, WorkFunction function, Error *error) {
        int r = work_start(operation->context->node->event, function, on_work_done, operation,
                           &operation->work);

        operation->activity = activity;
        operation->must_finish = true;
        return r < 0 ? error_set(error, r, "%m") : 0;
}

static int on_capabilities(CsiOperation *operation, const GrpcReply *reply, Error *error) {
        const Csi__NodeGetCapabilitiesResponse *response = reply->response;
        CsiCapabilities capabilities = {};

        if (!response)
                return csi_operation_describe_failure(operation, reply, error);

        for (size_t i = 0; i < response->n_capabilities; i++) {
                const Csi__NodeServiceCapability__RPC *rpc = response->capabilities[i]->rpc;

                if (rpc && rpc->type > 0 && rpc->type < CSI_CAPABILITY_COUNT)
                        capabilities.has[rpc->type] = true;
        }
        operation->volume->capabilities = capabilities;
        return 0;
}

int csi_task_get_capabilities(CsiOperation *operation, Error *error) {
        return csi_operation_call(operation, &get_capabilities, &(Csi__Empty) CSI__EMPTY__INIT,
                                  on_capabilities, error);
}

static int on_secret(CsiOperation *operation, json_t *object, Error *error) {
        operation->secret = data_object_decode(OBJECT_SECRET, object);
        return operation->secret ? 0 : error_set(error, -EBADMSG, "the volume's Secret cannot be decoded");
}

int csi_operation_get_secret(CsiOperation *operation, const SecretReference *reference, Error *error) {
        if (!reference->name)
                return 0;
        if (!reference->namespace || !name_is_dns_label(reference->namespace) ||
            !name_is_dns_subdomain(reference->name))
                return error_set(error, -EINVAL, "no Secret can be named %s/%s",
                                 strempty(reference->namespace), reference->name);

        return csi_operation_request(
                operation, "getting the volume's Secret", API_GET,
                AT("/api/v1/namespaces/%s/secrets/%s", reference->namespace, reference->name), NULL,
                on_secret, error);
}

void csi_operation_event(const CsiOperation *operation, EventType type, const char *reason,
                         const char *format, ...) {
        _cleanup_free_ char *message = NULL;
        va_list arguments;

        va_start(arguments, format);
        message = text_vprintf(format, arguments);
        va_end(arguments);

        node_event(operation->context->node, &(Event){ .pod = &operation->publication->use->spec->metadata,
                                                       .type = type,
                                                       .reason = reason,
                                                       .message = strempty(message),
                                                       .claim = operation->claim });
}
