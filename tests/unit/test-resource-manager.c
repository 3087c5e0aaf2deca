/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The resource manager with a fake plugin that shares its event loop. The fake's messages are written as
 * bytes, so that the tests also check the field numbers in plugin.proto. */
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "plugin/registry.h"
#include "resource/manager.h"
#include "scratch.h"

#define TIMEOUT_USEC (60 * USEC_PER_SEC)
#define SOCKET "registry/fake.sock"
#define FPGA "example.com/fpga"

/* One method of the fake plugin. */
typedef struct Method {
        const char *name;
        const char *answer;
        unsigned calls;
        const char *request; /* of the last call */
        const char *on_disk; /* devices.json at the time of that call */
} Method;

typedef struct Stream {
        Method *method;
        char request[256];
        size_t size;
        bool has_answered;
} Stream;

typedef struct Connection {
        sd_event_source *source;
        nghttp2_session *session;
} Connection;

static struct {
        Arena arena;
        sd_event *event;
        Config config;
        Machine machine;
        Node node;
        PluginRegistry *registry;
        ResourceManager *manager;
        sd_event_source *listener;
        Connection connections[16];
        size_t n_connections;
        Method methods[16];
        ARRAY(PodSpec *) pods;
        Error error;
} f;

#define RUN_UNTIL(condition) \
        while (!(condition)) \
        assert_true(sd_event_run(f.event, TIMEOUT_USEC) > 0)

#define expect_words(text, words)                                     \
        do {                                                          \
                if (!strstr(text, words))                             \
                        fail_msg("\"%s\" lacks \"%s\"", text, words); \
        } while (0)

/* A string or a nested message, of 1 to 127 bytes. */
static const char *field(int number, const char *value) {
        assert_in_range(strlen(value), 1, 127);
        return arena_printf(&f.arena, "%c%c%s", number << 3 | 2, (int) strlen(value), value);
}

static const char *join(const char *a, const char *b) {
        return arena_printf(&f.arena, "%s%s", a, b);
}

static Method *method(const char *name) {
        Method *m = f.methods;

        while (m->name && !streq(m->name, name))
                m++;
        m->name = m->name ?: arena_strdup(&f.arena, name);
        return m;
}

static const char *read_checkpoint(void) {
        _cleanup_free_ char *text = NULL;

        (void) file_read("devices.json", MIB, &text, NULL);
        return arena_strdup(&f.arena, strempty(text));
}

static nghttp2_nv header(const char *name, const char *value) {
        return (nghttp2_nv){ (uint8_t *) name, (uint8_t *) value, strlen(name), strlen(value) };
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *userdata) {
        Stream *stream;

        if (!streq((const char *) name, ":path"))
                return 0;
        stream = arena_new(&f.arena, Stream, 1);
        stream->method = method(strrchr((const char *) value, '/') + 1);
        return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, stream);
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data, size_t size,
                   void *userdata) {
        Stream *stream = nghttp2_session_get_stream_user_data(session, id);

        assert_true(stream->size + size < sizeof(stream->request));
        memcpy(stream->request + stream->size, data, size);
        stream->size += size;
        return 0;
}

static ssize_t on_answer_wanted(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t size,
                                uint32_t *flags, nghttp2_data_source *source, void *userdata) {
        const nghttp2_nv trailer = header("grpc-status", "0");
        Stream *stream = source->ptr;
        const char *answer = strempty(stream->method->answer);
        size_t length = strlen(answer);

        if (stream->has_answered)
                return NGHTTP2_ERR_DEFERRED;
        stream->has_answered = true;
        memcpy(buffer, (uint8_t[]){ 0, 0, 0, 0, (uint8_t) length }, GRPC_PREFIX_BYTES);
        /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): a message, not a string */
        memcpy(buffer + GRPC_PREFIX_BYTES, answer, length);
        if (!streq(stream->method->name, "ListAndWatch")) {
                *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
                assert_int_equal(nghttp2_submit_trailer(session, id, &trailer, 1), 0);
        }
        return (ssize_t) (GRPC_PREFIX_BYTES + length);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *userdata) {
        const nghttp2_nv headers[] = { header(":status", "200"),
                                       header("content-type", "application/grpc") };
        Stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

        if (frame->hd.type != NGHTTP2_DATA || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
                return 0;
        stream->method->calls++;
        stream->method->request = stream->request + GRPC_PREFIX_BYTES;
        stream->method->on_disk = read_checkpoint();
        return nghttp2_submit_response(session, frame->hd.stream_id, headers, ELEMENTSOF(headers),
                                       &(nghttp2_data_provider){ { .ptr = stream }, on_answer_wanted });
}

static void hang_up(Connection *connection) {
        connection->source = sd_event_source_disable_unref(connection->source);
        nghttp2_session_del(TAKE_PTR(connection->session));
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Connection *connection = userdata;
        uint8_t buffer[4096];
        const uint8_t *data;
        ssize_t n = read(fd, buffer, sizeof(buffer));

        if (n <= 0) {
                hang_up(connection);
                return 0;
        }
        assert_int_equal(nghttp2_session_mem_recv(connection->session, buffer, n), n);
        while ((n = nghttp2_session_mem_send(connection->session, &data)) > 0)
                (void) send(fd, data, n, MSG_NOSIGNAL);
        return 0;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *userdata) {
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        Connection *connection = &f.connections[f.n_connections++];
        nghttp2_session_callbacks *callbacks;

        assert_true(f.n_connections <= ELEMENTSOF(f.connections));
        assert_int_equal(nghttp2_session_callbacks_new(&callbacks), 0);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        assert_int_equal(nghttp2_session_server_new(&connection->session, callbacks, NULL), 0);
        nghttp2_session_callbacks_del(callbacks);
        assert_int_equal(nghttp2_submit_settings(connection->session, 0, NULL, 0), 0);
        assert_true(sd_event_add_io(f.event, &connection->source, fd, EPOLLIN, on_readable, connection) >=
                    0);
        return sd_event_source_set_io_fd_own(connection->source, true);
}

/* Returns once the registry has told the plugin whether it is registered. */
static void start_plugin(const char *type, const char *name, const char *version) {
        const struct sockaddr_un address = { AF_UNIX, SOCKET };
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        unsigned before = method("NotifyRegistrationStatus")->calls;

        method("GetInfo")->answer = join(join(field(1, type), field(2, name)), field(4, version));
        assert_int_equal(bind(fd, (const struct sockaddr *) &address, sizeof(address)), 0);
        assert_int_equal(listen(fd, 8), 0);
        assert_true(sd_event_add_io(f.event, &f.listener, fd, EPOLLIN, on_connection, NULL) >= 0);
        assert_true(sd_event_source_set_io_fd_own(f.listener, true) >= 0);
        RUN_UNTIL(method("NotifyRegistrationStatus")->calls > before);
}

static void stop_plugin(void) {
        f.listener = sd_event_source_disable_unref(f.listener);
        while (f.n_connections > 0)
                hang_up(&f.connections[--f.n_connections]);
        (void) unlink(SOCKET);
}

static void on_change(void *userdata) {
}

static void restart_manager(void) {
        plugin_registry_free(f.registry);
        f.manager = resource_manager_free(f.manager);
        assert_int_equal(plugin_registry_new(f.event, "registry", &f.registry), 0);
        assert_int_equal(resource_manager_new(&f.node, f.registry,
                                              &(ResourcePaths){ "devices.json", ".", "plugins" }, on_change,
                                              NULL, &f.manager),
                         0);
}

static int set_up(void **state) {
        memset(&f, 0, sizeof(f));
        if (scratch_enter(state) != 0 || sd_event_new(&f.event) < 0)
                return -1;
        f.node = (Node){ .event = f.event, .config = &f.config, .machine = &f.machine };
        restart_manager();
        return 0;
}

static int tear_down(void **state) {
        plugin_registry_free(f.registry);
        resource_manager_free(f.manager);
        stop_plugin();
        FOREACH_ITEM(spec, f.pods)
                pod_spec_unref(*spec);
        free(f.pods.items);
        sd_event_unref(f.event);
        arena_done(&f.arena);
        return scratch_leave(state);
}

static PodSpec *new_pod(const char *uid, const char *fields) {
        PodSpec *spec = pod_from_spec(fields);

        spec->metadata.uid = uid;
        spec->metadata.namespace = "n";
        assert_true(ARRAY_PUSH(f.pods, spec));
        return spec;
}

static Progress prepare(PodSpec *spec) {
        PrepareStatus status;
        Progress progress = resource_manager_prepare(f.manager, spec, &status);

        f.error = status.error;
        return progress;
}

static Progress release(const char *uid) {
        return resource_manager_release(f.manager, uid, &f.error);
}

static void expect_edits(const PodSpec *spec, size_t container, const char *expected) {
        _cleanup_json_ json_t *edits =
                resource_manager_container_edits(f.manager, spec, &spec->containers.items[container]);

        expect_json(spec->metadata.uid, edits, expected);
}

static void expect_report(const char *member, const char *expected) {
        _cleanup_json_ json_t *report = resource_manager_report(f.manager);

        expect_json(member, json_object_get(report, member), expected);
}

static void wait_until_nothing_is_held(void) {
        RUN_UNTIL(strstr(read_checkpoint(), "\"pods\":{},\"claims\":{}"));
}

static void test_a_plugin_of_an_unknown_type_is_refused(void **state) {
        start_plugin("CSIPlugin", "disk.example.com", "1.0.0");
        expect_text("status", method("NotifyRegistrationStatus")->request,
                    field(2, "keelet takes the types DRAPlugin and DevicePlugin, and not \"CSIPlugin\""));
}

/* Device plugins */

static const char *device(const char *id, const char *health) {
        return field(1, join(field(1, id), field(2, health)));
}

static size_t count_devices(void) {
        _cleanup_json_ json_t *report = resource_manager_report(f.manager);

        return json_array_size(json_object_get(report, "items"));
}

static void start_device_plugin(const char *options) {
        method("GetDevicePluginOptions")->answer = options;
        method("ListAndWatch")->answer = join(join(device("a", "Healthy"), device("b", "Healthy")),
                                              join(device("c", "Healthy"), device("d", "Unhealthy")));
        method("Allocate")->answer =
                field(1, join(field(1, join(field(1, "A"), field(2, "1"))),
                              field(2, join(join(field(1, "/m"), field(2, "/h")), "\x18\1"))));
        start_plugin("DevicePlugin", FPGA, "v1beta1");
        RUN_UNTIL(count_devices() == 4);
}

#define WANTS(count) ONE_CONTAINER(LIMITS(FPGA ": " #count))
#define PLUGIN_EDITS \
        "{'env': {'A': '1'}, 'mounts': [{'containerPath': '/m', 'hostPath': '/h', 'readOnly': true}]}"
#define PRE_START_REQUIRED "\x08\1"
#define HAS_PREFERRED_ALLOCATION "\x10\1"

static void test_a_device_is_stored_before_it_is_allocated_and_goes_to_one_pod(void **state) {
        PodSpec *first = new_pod("u1", WANTS(2)), *second = new_pod("u2", WANTS(2));

        assert_int_equal(prepare(first), PROGRESS_FAILING);
        expect_words(f.error.message, "no device plugin offers " FPGA);
        start_device_plugin("");
        RUN_UNTIL(prepare(first) == PROGRESS_DONE);
        expect_text("request", method("Allocate")->request, field(1, join(field(1, "a"), field(1, "b"))));
        expect_words(method("Allocate")->on_disk, "\"ids\":[\"a\",\"b\"]");
        expect_edits(first, 0, PLUGIN_EDITS);
        RUN_UNTIL(strstr(read_checkpoint(), "edits"));

        restart_manager();
        assert_int_equal(prepare(first), PROGRESS_DONE);
        expect_edits(first, 0, PLUGIN_EDITS);
        RUN_UNTIL(count_devices() == 4);
        assert_int_equal(prepare(second), PROGRESS_FAILING);
        expect_words(f.error.message, "the pod needs 2 of " FPGA ", and 1 are healthy and free");

        RUN_UNTIL(release("u1") == PROGRESS_DONE);
        RUN_UNTIL(prepare(second) == PROGRESS_DONE);
        assert_int_equal(method("Allocate")->calls, 2);
        RUN_UNTIL(release("u2") == PROGRESS_DONE);
        wait_until_nothing_is_held();
}

static void test_a_plugins_preference_is_followed_after_an_init_containers_devices(void **state) {
        PodSpec *spec = new_pod("u", INIT_CONTAINERS(CONTAINER("i", LIMITS(FPGA ": 1"))) WANTS(2));
        const char *a = field(1, "a"), *b = field(1, "b"), *c = field(1, "c");

        method("GetPreferredAllocation")->answer = field(1, join(c, b));
        start_device_plugin(HAS_PREFERRED_ALLOCATION);
        RUN_UNTIL(prepare(spec) == PROGRESS_DONE);
        expect_text("preference", method("GetPreferredAllocation")->request,
                    field(1, join(join(join(a, b), c), join(field(2, "c"), "\x18\2"))));
        expect_text("allocation", method("Allocate")->request, field(1, join(c, b)));
}

static void test_a_failed_allocation_is_repeated(void **state) {
        PodSpec *spec = new_pod("u", WANTS(1));
        const char *answer;

        start_device_plugin("");
        answer = TAKE_PTR(method("Allocate")->answer);
        RUN_UNTIL(prepare(spec) == PROGRESS_FAILING);
        expect_words(f.error.message, "did not allocate: its answer is not about one container");
        method("Allocate")->answer = answer;
        RUN_UNTIL(prepare(spec) == PROGRESS_DONE);
}

static void test_nothing_is_allocated_while_the_checkpoint_cannot_be_saved(void **state) {
        PodSpec *spec = new_pod("u", WANTS(1));

        make_directory("devices.json", 0700);
        start_device_plugin("");
        RUN_UNTIL(prepare(spec) == PROGRESS_FAILING);
        expect_words(f.error.message, "cannot save devices.json");
        assert_int_equal(method("Allocate")->calls, 0);
        assert_int_equal(rmdir("devices.json"), 0);
        RUN_UNTIL(prepare(spec) == PROGRESS_DONE);
}

static void on_pre_started(void *userdata, const GrpcReply *reply) {
        assert_int_equal(reply->code, GRPC_OK);
}

static void test_a_container_cannot_start_without_its_plugins_pre_start(void **state) {
        PodSpec *spec = new_pod("u", WANTS(1));
        const ContainerSpec *container = spec->containers.items;
        GrpcCall *call = NULL;
        size_t cursor = 0;

        start_device_plugin(PRE_START_REQUIRED);
        assert_true(resource_manager_lacks_allocation(f.manager, spec, container));
        RUN_UNTIL(prepare(spec) == PROGRESS_DONE);
        assert_false(resource_manager_lacks_allocation(f.manager, spec, container));

        assert_int_equal(resource_manager_pre_start(f.manager, spec, container, &cursor, on_pre_started,
                                                    NULL, &call, &f.error),
                         1);
        RUN_UNTIL(!call && strstr(read_checkpoint(), "edits"));
        expect_text("request", method("PreStartContainer")->request, field(1, "a"));
        assert_int_equal(resource_manager_pre_start(f.manager, spec, container, &cursor, on_pre_started,
                                                    NULL, &call, &f.error),
                         0);

        stop_plugin();
        restart_manager();
        cursor = 0;
        assert_int_equal(resource_manager_pre_start(f.manager, spec, container, &cursor, on_pre_started,
                                                    NULL, &call, &f.error),
                         -ENOTCONN);
}

/* DRA */

#define DRIVER "gpu.example.com"
#define USES_CLAIM                                                                                  \
        CONTAINERS(CONTAINER("a", "claims: [{name: it}]")                                           \
                           CONTAINER("b", "claims: [{name: it, request: two}]") CONTAINER("c", "")) \
        "resourceClaims: [{name: it, resourceClaimName: shared}]"

/* Of either method, for the claim "c". */
static const char *claim_answer(const char *result) {
        return field(1, join(field(1, "c"), result ? field(2, result) : ""));
}

static const char *prepared_device(const char *request, const char *cdi_id) {
        return field(1, join(field(1, request), field(4, cdi_id)));
}

static void start_driver(void) {
        method("NodePrepareResources")->answer = claim_answer(
                join(prepared_device("one", "a.com/b=x"), prepared_device("two/small", "a.com/b=y")));
        method("NodeUnprepareResources")->answer = claim_answer(NULL);
        start_plugin("DRAPlugin", DRIVER, "v1.DRAPlugin");
}

static int add_claim(const PodSpec *spec) {
        _cleanup_json_ json_t *claim = json_from_text(
                "{metadata: {name: shared, namespace: ns, uid: c}, status: {reservedFor: [{uid: u1}, {uid: u2}],"
                "allocation: {devices: {results: [{driver: " DRIVER ", pool: p, device: g}]}}}}");

        return resource_manager_add_claim(f.manager, spec, resource_manager_missing_claim(f.manager, spec),
                                          claim, &f.error);
}

static void test_a_shared_claim_is_prepared_once_and_unprepared_after_its_last_pod(void **state) {
        PodSpec *first = new_pod("u1", USES_CLAIM), *second = new_pod("u2", USES_CLAIM);
        const Method *prepares = method("NodePrepareResources"),
                     *unprepares = method("NodeUnprepareResources");

        assert_int_equal(add_claim(first), 0);
        assert_null(resource_manager_missing_claim(f.manager, first));
        assert_int_equal(prepare(first), PROGRESS_FAILING);
        expect_words(f.error.message, "DRA driver " DRIVER " is not registered, and must prepare");

        start_driver();
        RUN_UNTIL(prepare(first) == PROGRESS_DONE);
        expect_text("request", prepares->request,
                    field(1, join(join(field(1, "ns"), field(2, "c")), field(3, "shared"))));
        expect_words(prepares->on_disk, "\"asked\":[\"" DRIVER "\"]");
        RUN_UNTIL(strstr(read_checkpoint(), "prepared"));

        restart_manager();
        assert_int_equal(add_claim(second), 0);
        assert_int_equal(prepare(second), PROGRESS_DONE);
        expect_edits(second, 0, "{'cdi': ['a.com/b=x', 'a.com/b=y']}");
        expect_edits(second, 1, "{'cdi': ['a.com/b=y']}");
        expect_edits(second, 2, "{}");

        RUN_UNTIL(release("u1") == PROGRESS_DONE);
        assert_int_equal(unprepares->calls, 0);
        RUN_UNTIL(release("u2") == PROGRESS_DONE);
        assert_int_equal(prepares->calls, 1);
        assert_int_equal(unprepares->calls, 1);
        expect_words(strstr(unprepares->on_disk, "\"asked\""), "\"leaving\":true");
        wait_until_nothing_is_held();
}

static void test_a_driver_that_was_never_asked_has_nothing_to_undo(void **state) {
        assert_int_equal(add_claim(new_pod("u1", USES_CLAIM)), 0);
        RUN_UNTIL(release("u1") == PROGRESS_DONE);
        wait_until_nothing_is_held();
}

static void test_a_drivers_failures_hold_up_the_pod(void **state) {
        PodSpec *spec = new_pod("u1", USES_CLAIM);

        start_driver();
        method("NodePrepareResources")->answer = claim_answer(prepared_device("one", "nonsense"));
        method("NodeUnprepareResources")->answer = claim_answer(field(1, "it is stuck"));
        assert_int_equal(add_claim(spec), 0);
        RUN_UNTIL(prepare(spec) == PROGRESS_FAILING);
        expect_words(f.error.message,
                     "did not prepare ResourceClaim shared: its answer has a CDI device id");
        RUN_UNTIL(release("u1") == PROGRESS_FAILING);
        expect_words(f.error.message, "did not unprepare ResourceClaim shared: it is stuck");
        assert_int_equal(add_claim(new_pod("u2", USES_CLAIM)), -EBUSY);

        assert_true(resource_manager_driver_absent_since(f.manager, DRIVER) == USEC_INFINITY);
        stop_plugin();
        RUN_UNTIL(resource_manager_driver_absent_since(f.manager, DRIVER) != USEC_INFINITY);
        expect_report("providers", "[{'source': 'dra', 'name': '" DRIVER "', 'connected': false}]");
        start_driver();
        RUN_UNTIL(release("u1") == PROGRESS_DONE);
}

/* Checkpoints */

static bool is_u1(const char *pod_uid, void *userdata) {
        return streq(pod_uid, "u1");
}

static void test_a_kubelets_checkpoints_are_imported(void **state) {
        PodSpec *spec = new_pod("u1", USES_CLAIM);

        assert_int_equal(
                file_replace(
                        "plugins/kubelet_internal_checkpoint",
                        "{\"Data\":{\"RegisteredDevices\":{\"" FPGA
                        "\":[\"a\"]},\"PodDeviceEntries\":[{\"PodUID\":\"u1\",\"ContainerName\":\"c\","
                        "\"ResourceName\":\"" FPGA
                        "\",\"DeviceIDs\":{\"0\":[\"a\"],\"1\":[\"a\"]},\"AllocResp\":\"CgYKAUESATE=\"}]}}"),
                0);
        assert_int_equal(
                file_replace(
                        "dra_manager_state",
                        "{\"Data\":{\"ClaimInfoStateList\":[{\"ClaimUID\":\"c\",\"ClaimName\":\"shared\",\"Namespace\":\"ns\","
                        "\"DriverState\":{\"" DRIVER
                        "\":{\"Devices\":[]}},\"PodUIDs\":{\"u1\":{},\"gone\":{}}}]}}"),
                0);
        restart_manager();
        expect_edits(spec, 2, "{'env': {'A': '1'}}");

        assert_int_equal(add_claim(spec), 0);
        resource_manager_release_orphans(f.manager, is_u1, NULL);
        RUN_UNTIL(!resource_manager_has_pod(f.manager, "gone"));
        expect_report("items",
                      "[{'source': 'plugin', 'provider': '" FPGA "', 'id': 'a', 'health': 'Unknown',"
                      "'holders': [{'namespace': 'n', 'name': 'p', 'uid': 'u1', 'container': 'c'}]},"
                      "{'source': 'dra', 'provider': '" DRIVER "', 'id': 'p/g', 'health': 'Unknown',"
                      "'holders': [{'namespace': 'n', 'name': 'p', 'uid': 'u1', 'claim': 'shared'}]}]");

        RUN_UNTIL(release("u1") == PROGRESS_FAILING);
        start_driver();
        wait_until_nothing_is_held();
        assert_int_equal(method("NodeUnprepareResources")->calls, 1);
}

static void test_a_damaged_checkpoint_is_set_aside(void **state) {
        assert_int_equal(file_replace("devices.json", "{\"version\":1,"), 0);
        restart_manager();
        expect_mode("devices.json", 0);
        expect_mode("devices.json.damaged", S_IFREG | 0600);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
        const struct CMUnitTest tests[] = {
                TEST(test_a_plugin_of_an_unknown_type_is_refused),
                TEST(test_a_device_is_stored_before_it_is_allocated_and_goes_to_one_pod),
                TEST(test_a_plugins_preference_is_followed_after_an_init_containers_devices),
                TEST(test_a_failed_allocation_is_repeated),
                TEST(test_nothing_is_allocated_while_the_checkpoint_cannot_be_saved),
                TEST(test_a_container_cannot_start_without_its_plugins_pre_start),
                TEST(test_a_shared_claim_is_prepared_once_and_unprepared_after_its_last_pod),
                TEST(test_a_driver_that_was_never_asked_has_nothing_to_undo),
                TEST(test_a_drivers_failures_hold_up_the_pod),
                TEST(test_a_kubelets_checkpoints_are_imported),
                TEST(test_a_damaged_checkpoint_is_set_aside),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
