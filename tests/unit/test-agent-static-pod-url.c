/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Static pods from staticPodURL, with a server on the loopback interface of the fake node's own network
 * namespace. */
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "fake-node.h"
#include "standalone/standalone.h"

#define URL "http://127.0.0.1:8080/pods"
#define SETTINGS                                                              \
        "staticPodURL: 'http://me:hunter2@127.0.0.1:8080/pods?key=hunter2'\n" \
        "staticPodURLHeader: {X-Token: [hunter2]}\n"
#define OTHER_SETTINGS "staticPodURL: 'http://127.0.0.2:8080/other'\n"
#define KUBELET_UID "0123456789abcdef0123456789abcdef"

/* The server answers on every loopback address. A NULL answer makes it hang. */
static struct {
        const char *answer, *redirect;
        const char *request; /* the last */
        unsigned n_requests;
} server;

static int on_request(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        char request[2048] = {};
        const char *answer = server.answer;

        if (read(fd, request, sizeof(request) - 1) > 0) {
                server.request = TEXT("%s", request);
                server.n_requests++;
                if (server.redirect && startswith(request, "GET /pods"))
                        answer = TEXT("HTTP/1.1 302 Found\r\nLocation: %s\r\nContent-Length: 0\r\n\r\n",
                                      server.redirect);
                if (!answer)
                        return 0;
                assert_int_equal(stream_write(fd, answer, strlen(answer)), 0);
        }
        sd_event_source_disable_unref(source);
        return 0;
}

static int on_connection(sd_event_source *listener, int fd, uint32_t events, void *userdata) {
        sd_event_source *source;

        assert_true(sd_event_add_io(sd_event_source_get_event(listener), &source,
                                    accept4(fd, NULL, NULL, SOCK_CLOEXEC), EPOLLIN, on_request, NULL) >= 0);
        return sd_event_source_set_io_fd_own(source, true);
}

static sd_event_source *listener;

static void start_server(void) {
        struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(8080) };
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

        listener = sd_event_source_disable_unref(listener);
        server = (typeof(server)){};
        assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }),
                         0);
        assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)), 0);
        assert_int_equal(bind(fd, (struct sockaddr *) &address, sizeof(address)), 0);
        assert_int_equal(listen(fd, 8), 0);
        assert_true(sd_event_add_io(agent.node.event, &listener, fd, EPOLLIN, on_connection, NULL) >= 0);
        assert_true(sd_event_source_set_io_fd_own(listener, true) >= 0);
}

static void stop_server(void) {
        listener = sd_event_source_disable_unref(listener);
}

static const char *ok(const char *body) {
        return TEXT("HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s", strlen(body), body);
}

static const char *item(const char *name, const char *spec) {
        return TEXT("- %s", pod_manifest(name, "", spec));
}

static const char *list(const char *items) {
        return TEXT("apiVersion: v1\nkind: PodList\nitems:\n%s", items);
}

#define EMPTY_LIST "{\"apiVersion\": \"v1\", \"kind\": \"PodList\", \"items\": []}"

/* Runs the agent past its next fetch, and that fetch's deadline. */
static void answer_with(const char *answer) {
        server.answer = answer;
        run_for(32);
}

/* As "keelctl status" lists them. */
static const char *problems(void) {
        const SourceDirectory *urls = &standalone_sources(agent.standalone)->urls;
        json_t *found = json_array(), *skipped = json_array();
        const char *text = "";

        file_reports_append_json(&urls->absences, &found, &skipped);
        file_reports_append_json(&urls->reports, &found, &skipped);
        json_decref(skipped);
        FOREACH_JSON(problem, keep_json(found))
                text = TEXT("%s%s\n", text, json_get_string(problem, "text"));
        return text;
}

static void start_with(const char *body) {
        start_agent("");
        start_server();
        server.answer = ok(body);
        reload_agent(SETTINGS);
        fake_calls_clear();
}

static void start_with_web(void) {
        start_with(pod_manifest("web", "", APP()));
        expect_pod("web", "Running: app=Ready");
}

static void test_pods_follow_the_body(void) {
        start_with_web();
        assert_string_equal(
                json_get_string(json_object_get(json_object_get(get_pod("web"), "metadata"), "annotations"),
                                ANNOTATION_SOURCE),
                "http");
        expect_contains(server.request, "GET /pods?key=hunter2 ");
        expect_contains(server.request, "X-Token: hunter2\r\n");
        run_for(60);
        assert_int_equal(server.n_requests, 4);
        expect_no_calls();

        apply_pod("file", APP());
        answer_with(
                ok(list(TEXT("%s%s", item("db", APP()), item("web", APP("env: [{name: A, value: b}]"))))));
        expect_pod("db", "Running: app=Ready");
        expect_text("variable", container_variable("web/app", "A"), "b");
        expect_text("problems", problems(), "");

        answer_with(ok(EMPTY_LIST));
        expect_running("file/app");
        expect_text("problems", problems(), "");
        stop_server();
}

static void test_bad_answers_remove_nothing(void) {
        const struct {
                const char *answer, *problem;
        } cases[] = {
                { "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", "status 404" },
                { "HTTP/1.1 204 No Content\r\n\r\n", "status 204" },
                { "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" EMPTY_LIST, "cannot be fetched" },
                { "HTTP/1.1 200 OK\r\nContent-Length: 10485761\r\n\r\n", "larger than 10 MiB" },
                { "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n", "cannot be fetched" },
                { "HTTP/1.1 302 Found\r\nLocation: /pods\r\nContent-Length: 0\r\n\r\n", "too often" },
                { "HTTP/1.1 302 Found\r\nLocation: file:///pods\r\nContent-Length: 0\r\n\r\n",
                  "less secure" },
                { NULL, "no whole answer" },
                { ok(""), "the body is empty" },
                { ok("# PodList\n"), "holds no Pod" },
                { ok("apiVersion: v1\nkind: PodList\nmetadata: {}\nitems:\n"), "holds no Pod" },
                { ok("apiVersion: v1\nkind: PodList\nitems:\n-"), URL },
                { ok("kind: [\n"), URL ":" },
                { ok(POLICY("v1", "ConfigMap", "settings", "data: {}")), "must serve a Pod or a PodList" },
                { ok(list(TEXT("%s%s", item("db", APP()), item("bad", "containers: 1")))), "items[1].spec" },
        };

        start_with_web();
        for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
                answer_with(cases[i].answer);
                expect_contains(problems(), cases[i].problem);
                expect_contains(problems(), "stays in force");
                expect_running("web/app");
                assert_null(strstr(problems(), "hunter2"));
        }
        expect_no_calls();
        expect_contains(agent_log(), URL);
        assert_null(strstr(agent_log(), "hunter2"));
        assert_null(strstr(read_file(pod_record_path("web")), "hunter2"));
        stop_server();
}

static void test_body_that_may_be_cut_must_come_twice(void) {
        const char *both = list(TEXT("%s%s", item("web", APP()), item("db", APP())));

        /* No length, and it breaks off where it is still valid. */
        start_with(both);
        server.answer = TEXT("HTTP/1.0 200 OK\r\n\r\n%s", list(item("db", APP())));
        while (server.n_requests < 2)
                run_for(0.1);
        answer_with(ok(both));
        expect_no_calls();

        /* The server has read a file that was half written. */
        server.answer = ok(list(item("web", APP())));
        for (unsigned before = server.n_requests; server.n_requests == before;)
                run_for(0.1);
        expect_contains(problems(), "lost its last lines");
        expect_no_calls();
        run_for(25);
        expect_running("web/app");

        answer_with("HTTP/1.0 200 OK\r\n\r\n" EMPTY_LIST);
        expect_nothing_left();
        stop_server();
}

static void test_pods_outlast_a_restart_and_a_reboot_without_the_server(void) {
        start_with_web();
        stop_server();
        restart_agent();
        run_for(330);
        expect_no_calls();
        expect_contains(problems(), URL ": cannot be fetched");

        reboot_node();
        start_agent_again();
        run_for(30);
        expect_running("web/app");
}

static void test_headers_stay_with_their_server(void) {
        start_with_web();
        server.redirect = "/moved";
        run_for(20);
        expect_contains(server.request, "GET /moved ");
        expect_contains(server.request, "X-Token");
        expect_contains(server.request, "Authorization");

        for (int has_scheme = 0; has_scheme <= 1; has_scheme++) {
                server.redirect = TEXT("%s//127.0.0.2:8080/moved", has_scheme ? "http:" : "");
                answer_with(ok(pod_manifest("db", "", APP())));
                expect_contains(server.request, "Host: 127.0.0.2");
                assert_null(strstr(server.request, "hunter2"));
                assert_null(strstr(server.request, "Authorization"));
                expect_running("db/app");
        }
        stop_server();
}

/* k0s serves its pods on a new port each time that it starts. */
static void test_new_url_takes_over_once_it_answers(void) {
        start_with(list(TEXT("%s%s", item("web", APP()), item("db", APP()))));
        server.answer = NULL;
        reload_agent(OTHER_SETTINGS);
        expect_contains(server.request, "GET /other ");
        restart_agent();
        run_for(60);
        expect_no_calls();

        answer_with(ok(pod_manifest("web", "", APP())));
        expect_calls("StopContainer", "db/app:30");
        expect_running("web/app");
        expect_text("problems", problems(), "");
        stop_server();
}

static void test_pods_of_an_unset_url_stay_until_they_are_deleted(void) {
        start_with_web();
        reload_agent("");
        restart_agent();
        run_for(330);
        assert_int_equal(server.n_requests, 1);
        expect_no_calls();
        expect_contains(problems(), "staticPodURL no longer names");

        assert_true(standalone_forget_file(agent.standalone, URL));
        run_for(5);
        expect_nothing_left();
        expect_text("problems", problems(), "");
        stop_server();
}

static void test_pods_of_a_kubelet_wait_for_the_server_and_are_taken_over(void) {
        start_with(list(TEXT("- %s%s", pod_manifest("web", "uid: " KUBELET_UID, APP()), item("db", APP()))));
        apply_pod("file", APP());
        stop_agent();
        assert_int_equal(directory_remove("/var/lib/keelet"), 0);
        assert_int_equal(directory_remove("/run/keelet"), 0);
        fake_calls_clear();

        server.answer = NULL;
        start_agent_again();
        run_for(330);
        expect_no_calls();

        answer_with(ok(pod_manifest("web", "", APP())));
        expect_calls("RunPodSandbox", "");
        expect_calls("StopContainer", "db/app:30");
        expect_pod("web", "Running: app=Ready");
        expect_field("web", "metadata.uid", KUBELET_UID);
        stop_server();
}

static void test_pod_has_a_mirror(void) {
        start_agent_in_cluster("");
        start_server();
        server.answer = ok(pod_manifest("web", "", APP()));
        reload_agent(SETTINGS);
        run_for(5);
        expect_text("mirror", pod_summary(cluster_get("pods/web-node1")), "Running: app=Ready");

        answer_with(ok(EMPTY_LIST));
        assert_null(cluster_get("pods/web-node1"));
        stop_server();
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_pods_follow_the_body),
                AGENT_TEST(test_bad_answers_remove_nothing),
                AGENT_TEST(test_body_that_may_be_cut_must_come_twice),
                AGENT_TEST(test_pods_outlast_a_restart_and_a_reboot_without_the_server),
                AGENT_TEST(test_headers_stay_with_their_server),
                AGENT_TEST(test_new_url_takes_over_once_it_answers),
                AGENT_TEST(test_pods_of_an_unset_url_stay_until_they_are_deleted),
                AGENT_TEST(test_pods_of_a_kubelet_wait_for_the_server_and_are_taken_over),
                AGENT_TEST(test_pod_has_a_mirror),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
