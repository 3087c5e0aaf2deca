/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/session.h"

#include "http/upgrade.h"
#include "pod/describe.h"
#include "server/lookup.h"

#define SESSION_TIMEOUT_USEC (30 * USEC_PER_SEC)

/* Lives until the tunnel is set up. It keeps nothing of the pod, which may be freed meanwhile. */
typedef struct Session {
        HttpRequest *request;
        Timer deadline;
        GrpcCall *call;
        Upgrade *upgrade;

        /* Set only during handle_url() and handle_upgrade(). */
        const GrpcReply *reply;
        UpgradeResult *result;
} Session;

static void session_free(void *userdata) {
        Session *session = userdata;

        timer_done(&session->deadline);
        grpc_call_cancel(session->call);
        upgrade_free(session->upgrade);
        free(session);
}

static int finish(Session *session, int result) {
        session_free(session);
        return result;
}

static int handle_upgrade(HttpRequest *request, const char *method, const char *path, void *userdata) {
        UpgradeResult *result = ((Session *) userdata)->result;

        if (result->status == MHD_HTTP_SWITCHING_PROTOCOLS)
                return finish(userdata, http_reply_tunnel(request, &result->headers, TAKE_FD(result->fd)));
        return finish(userdata,
                      http_reply_error(request,
                                       result->status / 100 == 4 ? (unsigned) result->status
                                                                 : MHD_HTTP_BAD_GATEWAY,
                                       "the runtime did not open the stream: %s", result->message));
}

static void on_upgrade(void *userdata, UpgradeResult *result) {
        Session *session = userdata;

        session->result = result;
        http_continue(session->request, handle_upgrade, session);
}

static void on_deadline(void *userdata) {
        on_upgrade(userdata, &(UpgradeResult){ .message = "no answer in time", .fd = -EBADF });
}

static int handle_url(HttpRequest *request, const char *method, const char *path, void *userdata) {
        Session *session = userdata;
        const Cri__StreamResponse *response = session->reply->response;
        int r;

        if (!response)
                return finish(session, http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s",
                                                        session->reply->message));

        r = upgrade_start(response->url, request, method, on_upgrade, session, &session->upgrade);
        if (r < 0)
                return finish(session,
                              http_reply_error(
                                      request, MHD_HTTP_BAD_GATEWAY,
                                      "cannot reach the runtime's streaming server: %s",
                                      r == -EPROTONOSUPPORT
                                              ? "it must use plain HTTP on an IP address; turn its TLS off"
                                              : strerror(-r)));
        http_defer(request, session_free, session);
        return 0;
}

static void on_url(void *userdata, const GrpcReply *reply) {
        Session *session = userdata;

        session->reply = reply;
        http_continue(session->request, handle_url, session);
}

static int start(HttpRequest *request, const NodeView *view, const GrpcMethod *method, const void *message) {
        Session *session = NEW(Session, request);

        if (!session)
                return -ENOMEM;
        if (timer_init(&session->deadline, view->node->event, on_deadline, session) < 0 ||
            grpc_call(view->runtime->channel, method, message, CRI_TIMEOUT, on_url, session,
                      &session->call) < 0)
                return finish(session, -ENOMEM);

        timer_set_after(&session->deadline, SESSION_TIMEOUT_USEC);
        http_defer(request, session_free, session);
        return 0;
}

/* The parameters that may be repeated. */
typedef struct ListParameters {
        ARRAY(char *) command;
        ARRAY(int32_t) ports;
        bool is_bad;
} ListParameters;

static void list_parameters_done(ListParameters *lists) {
        free(lists->command.items);
        free(lists->ports.items);
}

static void collect(void *userdata, const char *name, const char *value) {
        ListParameters *lists = userdata;

        if (streq(name, "command") && !ARRAY_PUSH(lists->command, protobuf_string(value)))
                lists->is_bad = true;

        for (const char *rest = value; streq(name, "port") && !lists->is_bad && *rest;
             rest += *rest == ',') {
                char *end;
                long port = strtol(rest, &end, 10);

                lists->is_bad = port < 1 || port > UINT16_MAX || !ARRAY_PUSH(lists->ports, (int32_t) port);
                rest = end;
        }
}

static int forward_ports(HttpRequest *request, const NodeView *view, const PodView *pod,
                         const ListParameters *lists) {
        Cri__PortForwardRequest message = CRI__PORT_FORWARD_REQUEST__INIT;

        if (pod->state->sandbox.state != RUN_RUNNING)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST, "pod \"%s\" is not running",
                                        pod->record->spec->metadata.name);
        message.pod_sandbox_id = pod->state->sandbox.id;
        message.port = lists->ports.items;
        message.n_port = lists->ports.count;
        return start(request, view, &cri_port_forward, &message);
}

static int enter_container(HttpRequest *request, SessionKind kind, const NodeView *view, const PodView *pod,
                           const ContainerState *container, const ListParameters *lists) {
        Cri__AttachRequest attach = CRI__ATTACH_REQUEST__INIT;
        Cri__ExecRequest exec = CRI__EXEC_REQUEST__INIT;

        exec.container_id = attach.container_id = container->current.id;
        exec.cmd = lists->command.items;
        exec.n_cmd = lists->command.count;
        exec.stdin = attach.stdin = http_flag(request, "input");
        exec.stdout = attach.stdout = http_flag(request, "output");
        exec.tty = http_flag(request, "tty");
        exec.stderr = attach.stderr = http_flag(request, "error") && !exec.tty;

        /* For attach, the container's spec decides whether there is a terminal. */
        attach.tty = container->spec->tty;
        attach.stderr = attach.stderr && !attach.tty;

        if (!exec.stdin && !exec.stdout && !exec.stderr)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST,
                                        "ask for at least one of input, output and error");
        if (kind == SESSION_EXEC && exec.n_cmd == 0)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST, "give a command");

        pod_log_session(pod, container->spec->name, kind == SESSION_EXEC);
        return kind == SESSION_EXEC ? start(request, view, &cri_exec, &exec)
                                    : start(request, view, &cri_attach, &attach);
}

int reply_session(HttpRequest *request, SessionKind kind, const NodeView *view, const PodView *pod,
                  const char *name) {
        const ContainerState *container = pod_find_container(pod, name);
        _cleanup_(list_parameters_done) ListParameters lists = {};

        http_visit(request, MHD_GET_ARGUMENT_KIND, collect, &lists);
        if (lists.is_bad)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST,
                                        "a port must be a number from 1 to 65535");
        if (!http_header(request, MHD_HTTP_HEADER_UPGRADE))
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST,
                                        "this route needs an upgrade to SPDY or WebSocket");
        if (kind == SESSION_PORT_FORWARD)
                return forward_ports(request, view, pod, &lists);

        if (!container)
                return http_reply_error(request, MHD_HTTP_NOT_FOUND,
                                        "container \"%s\" not found in pod \"%s\"", strempty(name),
                                        pod->record->spec->metadata.name);
        if (container->current.state != RUN_RUNNING)
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST, "container \"%s\" is not running",
                                        container->spec->name);
        return enter_container(request, kind, view, pod, container, &lists);
}
