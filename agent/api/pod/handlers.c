/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields, defaults and rules of probes and lifecycle hooks. */
#include <inttypes.h>

#include "api/pod/internal.h"

#define PORT_RANGE .min = 1, .max = UINT16_MAX
#define COUNT_RANGE .min = 0, .max = INT32_MAX
#define NOT_FOR_INIT \
        "an init container can have this only with \"restartPolicy: Always\"; add that, or remove this"

const char *const stop_signal_names[] = { "",
                                          "SIGABRT",
                                          "SIGALRM",
                                          "SIGBUS",
                                          "SIGCHLD",
                                          "SIGCLD",
                                          "SIGCONT",
                                          "SIGFPE",
                                          "SIGHUP",
                                          "SIGILL",
                                          "SIGINT",
                                          "SIGIO",
                                          "SIGIOT",
                                          "SIGKILL",
                                          "SIGPIPE",
                                          "SIGPOLL",
                                          "SIGPROF",
                                          "SIGPWR",
                                          "SIGQUIT",
                                          "SIGSEGV",
                                          "SIGSTKFLT",
                                          "SIGSTOP",
                                          "SIGSYS",
                                          "SIGTERM",
                                          "SIGTRAP",
                                          "SIGTSTP",
                                          "SIGTTIN",
                                          "SIGTTOU",
                                          "SIGURG",
                                          "SIGUSR1",
                                          "SIGUSR2",
                                          "SIGVTALRM",
                                          "SIGWINCH",
                                          "SIGXCPU",
                                          "SIGXFSZ",
                                          "SIGRTMIN",
                                          "SIGRTMIN+1",
                                          "SIGRTMIN+2",
                                          "SIGRTMIN+3",
                                          "SIGRTMIN+4",
                                          "SIGRTMIN+5",
                                          "SIGRTMIN+6",
                                          "SIGRTMIN+7",
                                          "SIGRTMIN+8",
                                          "SIGRTMIN+9",
                                          "SIGRTMIN+10",
                                          "SIGRTMIN+11",
                                          "SIGRTMIN+12",
                                          "SIGRTMIN+13",
                                          "SIGRTMIN+14",
                                          "SIGRTMIN+15",
                                          "SIGRTMAX-14",
                                          "SIGRTMAX-13",
                                          "SIGRTMAX-12",
                                          "SIGRTMAX-11",
                                          "SIGRTMAX-10",
                                          "SIGRTMAX-9",
                                          "SIGRTMAX-8",
                                          "SIGRTMAX-7",
                                          "SIGRTMAX-6",
                                          "SIGRTMAX-5",
                                          "SIGRTMAX-4",
                                          "SIGRTMAX-3",
                                          "SIGRTMAX-2",
                                          "SIGRTMAX-1",
                                          "SIGRTMAX",
                                          NULL };
static const char *const scheme_names[] = { "HTTP", "HTTPS", NULL };
static const char *const probe_names[PROBE_KIND_COUNT] = {
        [PROBE_STARTUP] = "startupProbe",
        [PROBE_LIVENESS] = "livenessProbe",
        [PROBE_READINESS] = "readinessProbe",
};
static const char *const action_names[] = {
        [HANDLER_NONE] = "",
        [HANDLER_EXEC] = "exec",
        [HANDLER_HTTP] = "httpGet",
        [HANDLER_TCP] = "tcpSocket",
        [HANDLER_GRPC] = "grpc",
        [HANDLER_SLEEP] = "sleep",
        NULL,
};

static void parse_port(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Handler *handler = target;
        int64_t number;

        if (json_is_string(value) && text_to_int64(json_string_value(value), &number) < 0)
                parse_text(decoder, field, value, &handler->port_name);
        else
                parse_int(decoder, field, value, &handler->port);
}

static const Field header_fields[] = {
        FIELD("name", parse_string, StringPair, key),
        FIELD("value", parse_string, StringPair, value),
        {},
};

static const Field exec_fields[] = {
        FIELD_ARRAY("command", Handler, command, parse_text),
        {},
};

static const Field http_fields[] = {
        FIELD("host", parse_string, Handler, host),
        { .name = "port", .parse = parse_port, PORT_RANGE },
        FIELD("path", parse_string, Handler, path),
        FIELD("scheme", parse_choice, Handler, is_https, .detail = scheme_names),
        FIELD_ARRAY("httpHeaders", Handler, headers, parse_object, .detail = header_fields),
        {},
};

static const Field tcp_fields[] = {
        FIELD("host", parse_string, Handler, host),
        { .name = "port", .parse = parse_port, PORT_RANGE },
        {},
};

static const Field grpc_fields[] = {
        FIELD("port", parse_int, Handler, port, PORT_RANGE),
        FIELD("service", parse_string, Handler, service),
        {},
};

static const Field sleep_fields[] = {
        FIELD("seconds", parse_int, Handler, sleep_seconds, COUNT_RANGE, .saturates = true),
        {},
};

static void parse_action(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Handler *handler = target;

        handler->n_types++;
        handler->type = (HandlerType) text_index(action_names, field->name);
        schema_decode(decoder, field->nested, value, handler);
}

static void expect_one_action(Decoder *decoder, const json_t *value, const Handler *handler,
                              const char *choices) {
        if (json_is_object(value) && handler->n_types != 1)
                decoder_error(decoder, "needs exactly one of %s", choices);
}

const Field probe_fields[] = {
        FIELD("exec", parse_action, ProbeSpec, handler, .nested = exec_fields),
        FIELD("httpGet", parse_action, ProbeSpec, handler, .nested = http_fields),
        FIELD("tcpSocket", parse_action, ProbeSpec, handler, .nested = tcp_fields),
        FIELD("grpc", parse_action, ProbeSpec, handler, .nested = grpc_fields),
        FIELD("initialDelaySeconds", parse_int, ProbeSpec, initial_delay_seconds, COUNT_RANGE),
        FIELD("timeoutSeconds", parse_int, ProbeSpec, timeout_seconds, COUNT_RANGE),
        FIELD("periodSeconds", parse_int, ProbeSpec, period_seconds, COUNT_RANGE),
        FIELD("successThreshold", parse_int, ProbeSpec, success_threshold, COUNT_RANGE),
        FIELD("failureThreshold", parse_int, ProbeSpec, failure_threshold, COUNT_RANGE),
        FIELD("terminationGracePeriodSeconds", parse_optional_int, ProbeSpec, grace_seconds, .min = 1,
              .max = INT32_MAX, .saturates = true),
        {},
};

void parse_probe(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        ProbeSpec *probe = target;

        schema_decode(decoder, probe_fields, value, probe);
        expect_one_action(decoder, value, &probe->handler, "exec, httpGet, tcpSocket and grpc");
}

static void parse_lifecycle_hook(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                { .name = "exec", .parse = parse_action, .nested = exec_fields },
                { .name = "httpGet", .parse = parse_action, .nested = http_fields },
                { .name = "sleep", .parse = parse_action, .nested = sleep_fields },
                /* The API still accepts tcpSocket, but such a hook fails when it runs. */
                { .name = "tcpSocket", .parse = parse_action, .nested = tcp_fields },
                {},
        };

        schema_decode(decoder, fields, value, target);
        expect_one_action(decoder, value, target, "exec, httpGet and sleep");
}

/* parse_enum() would list all the names in its message. */
static void parse_stop_signal(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *name = NULL;
        int index;

        parse_string(decoder, field, value, &name);
        index = text_index(stop_signal_names, strempty(name));
        if (index < 0)
                decoder_error(decoder, "\"%s\" is not a signal; write one such as SIGTERM or SIGRTMIN+3",
                              name);
        else
                *(int *) target = index;
}

const Field lifecycle_fields[] = {
        FIELD("postStart", parse_lifecycle_hook, ContainerSpec, post_start),
        FIELD("preStop", parse_lifecycle_hook, ContainerSpec, pre_stop),
        FIELD("stopSignal", parse_stop_signal, ContainerSpec, stop_signal),
        {},
};

static void default_handler(const ContainerSpec *container, Handler *handler) {
        const Port *port = handler->port_name ? container_find_port(container, handler->port_name) : NULL;

        if (port)
                handler->port = port->container_port;
        if (handler->type == HANDLER_HTTP && !handler->path)
                handler->path = "/";
        FOREACH_ITEM(header, handler->headers)
                header->value = strempty(header->value);
}

void container_default_handlers(ContainerSpec *container) {
        for (ProbeSpec *probe = container->probes; probe < container->probes + PROBE_KIND_COUNT; probe++) {
                if (probe->handler.type == HANDLER_NONE)
                        continue;
                default_handler(container, &probe->handler);
                probe->timeout_seconds = probe->timeout_seconds ?: 1;
                probe->period_seconds = probe->period_seconds ?: 10;
                probe->success_threshold = probe->success_threshold ?: 1;
                probe->failure_threshold = probe->failure_threshold ?: 3;
        }
        default_handler(container, &container->post_start);
        default_handler(container, &container->pre_stop);
}

static void validate_port(const Handler *handler, const char *path, Problems *problems) {
        if (!handler->port_name) {
                if (handler->port == 0)
                        problem_error(problems, path, "required; write a port's number%s",
                                      handler->type == HANDLER_GRPC ? "" : " or name");
        } else if (handler->port == 0 && validate_port_name(handler->port_name, path, problems))
                problem_warning(
                        problems, path,
                        "the container has no port named \"%s\", so this cannot succeed; add it to ports",
                        handler->port_name);
}

static void validate_headers(const StringMap *headers, const char *owner, Problems *problems) {
        FOREACH_ITEM(header, *headers)
                if (!header->key || header->key[strspn(header->key, ALPHANUMERICS "-")] != '\0')
                        problem_error(problems,
                                      AT("%s.httpHeaders[%td].name", owner, header - headers->items),
                                      "write a name of letters, digits and '-'");
}

static void validate_handler(const PodSpec *spec, const ContainerSpec *container, const Handler *handler,
                             const char *owner, Problems *problems) {
        FieldPath path = field_path("%s.%s", owner, action_names[handler->type]);

        if (handler->type == HANDLER_NONE)
                return;
        if (container->kind == CONTAINER_EPHEMERAL)
                problem_error(problems, owner, NOT_FOR_EPHEMERAL);
        else if (container->kind == CONTAINER_INIT)
                problem_error(problems, owner, NOT_FOR_INIT);

        if (handler->type == HANDLER_EXEC && handler->command.count == 0)
                problem_error(problems, AT("%s.command", path.text), "required");
        if (handler->type == HANDLER_HTTP || handler->type == HANDLER_TCP || handler->type == HANDLER_GRPC) {
                validate_port(handler, AT("%s.port", path.text), problems);
                validate_headers(&handler->headers, path.text, problems);
        }
        if (handler->type == HANDLER_SLEEP && handler->sleep_seconds > spec->grace_seconds)
                problem_error(problems, AT("%s.seconds", path.text),
                              "longer than the pod's grace period of %" PRIi64
                              " s; lower this or raise terminationGracePeriodSeconds",
                              spec->grace_seconds);
}

static void validate_probe(const PodSpec *spec, const ContainerSpec *container, ProbeKind kind,
                           const char *owner, Problems *problems) {
        const ProbeSpec *probe = &container->probes[kind];
        FieldPath path = field_path("%s.%s", owner, probe_names[kind]);

        validate_handler(spec, container, &probe->handler, path.text, problems);
        if (kind != PROBE_READINESS && probe->success_threshold > 1)
                problem_error(problems, AT("%s.successThreshold", path.text),
                              "only a readiness probe may need more than 1; leave it out");
        if (kind == PROBE_READINESS && probe->grace_seconds.set)
                problem_error(problems, AT("%s.terminationGracePeriodSeconds", path.text),
                              "a readiness probe stops no container; leave it out");
}

void pod_validate_handlers(const PodSpec *spec, Problems *problems) {
        FOREACH_ITEM(container, spec->all_containers) {
                FieldPath path = pod_container_path(spec, container);

                for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++)
                        validate_probe(spec, container, kind, path.text, problems);
                validate_handler(spec, container, &container->post_start,
                                 AT("%s.lifecycle.postStart", path.text), problems);
                validate_handler(spec, container, &container->pre_stop,
                                 AT("%s.lifecycle.preStop", path.text), problems);
                if (container->stop_signal != 0 && (container->kind == CONTAINER_INIT || !spec->os_name))
                        problem_error(problems, AT("%s.lifecycle.stopSignal", path.text), "%s",
                                      container->kind == CONTAINER_INIT
                                              ? NOT_FOR_INIT
                                              : "needs spec.os.name; set that to linux");
        }
}
