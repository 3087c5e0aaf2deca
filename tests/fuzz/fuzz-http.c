/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A client's bytes, to the routes that take input. The node has one pod with a log, and no runtime. */
#include <sys/socket.h>
#include <sys/un.h>

#include "document/yaml.h"
#include "fuzz.h"
#include "keelet/control.h"
#include "logs/directory.h"
#include "pod/worker.h"
#include "server/access.h"
#include "server/control.h"
#include "server/kubelet-routes.h"
#include "server/lookup.h"

static sd_event *event;
static struct sockaddr_un address = { AF_UNIX };
static PodList pods = TAILQ_HEAD_INITIALIZER(pods);
static Node node;
static Runtime runtime;
static PodContext context = { &node, &runtime };
static HttpServer *server;

/* The other routes read or change the machine, and take nothing from the request. */
static int on_request(HttpRequest *request, const char *method, const char *path, void *userdata) {
        static const NodeView node_view = { &node, &runtime, .pods = &pods };
        static ServerContext view = { &node_view };
        PathParts parts;

        require(resource_attributes_for(method, path).subresource);
        path_split(path, &parts);
        if ((startswith(path, ROUTE_PODS) && !strstr(path, ROUTE_POD_DETAILS)) || streq(path, ROUTE_EVENTS))
                return control_route(request, method, path, &view);
        if (path[0] == '/' &&
            TEXT_IN(parts.part[1], "attach", "containerLogs", "exec", "healthz", "pods", "portForward"))
                return kubelet_route(request, method, path, &view);
        return http_reply_error(request, 404, "there is no route %s", path);
}

static void ignore(void *userdata) {
}

static PodSourceStatus get_status(const Pod *pod) {
        return (PodSourceStatus){};
}

static void ignore_event(void *userdata, const Event *ignored) {
}

static void add_pod(void) {
        static const PodSource source = { get_status };
        static const char manifest[] =
                "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}";
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *documents = yaml_parse(manifest, strlen(manifest), &problems);
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_decode(json_array_get(documents, 0), &problems);
        _cleanup_free_ char *log = NULL;
        Pod *pod;

        require(spec && pod_spec_make_static(spec, "/p.yaml", "n") >= 0 && (pod = pod_new(&context, spec)));
        pod->source = &source;
        TAILQ_INSERT_TAIL(&pods, &pod->view, pods);
        pod->state.sandbox = (Run){ .state = RUN_RUNNING };
        pod->state.containers.items[0].current = (Run){ .state = RUN_RUNNING };

        log = logs_path(&pod->record, "c", 0);
        require(directory_make(AT("%s/c", pod->record.log_directory), 0700) >= 0);
        require(file_replace(log,
                             "2024-01-01T00:00:00Z stdout F one\n2025-01-01T00:00:00Z stderr P two\n") >= 0);
}

static void set_up(void) {
        static const Machine machine = { .cpu_millis = 1000, .memory_bytes = GIB };
        static EventLog events;
        Config *config = config_new();

        /* The pod has a loop of its own, which never runs. */
        node = (Node){ .name = "n",
                       .config = config,
                       .machine = &machine,
                       .events = &events,
                       .handlers.on_event = ignore_event };
        require(config && sd_event_new(&event) >= 0 && sd_event_new(&node.event) >= 0);
        config->pod_logs_dir = fuzz_directory();
        event_log_init(&events);

        runtime.channel = grpc_channel_new(event, NULL, NULL);
        require(grpc_channel_set_path(runtime.channel, AT("%s/absent", fuzz_directory())) >= 0);
        require(node_address_new(node.event, /* prefers_v6= */ false, ignore, NULL, &node.address) >= 0);
        add_pod();

        require(TEXT_FORMAT(address.sun_path, "%s/socket", fuzz_directory()) >= 0);
        require(control_socket_listen(event, address.sun_path, on_request, NULL, &server) >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

        if (!event)
                set_up();
        require(connect(fd, &address, sizeof(address)) == 0);
        (void) send(fd, data, size, MSG_NOSIGNAL);
        fuzz_drain(event);
        safe_close(fd);
        fuzz_drain(event);
        return 0;
}
