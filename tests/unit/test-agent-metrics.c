/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The metrics and /pods, as a client of the kubelet API gets them. */
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/socket-address.h"
#include "csi-scene.h"
#include "http/gzip.h"
#include "metrics/sampler.h"
#include "metrics/volume-stats.h"
#include "server/context.h"
#include "server/kubelet-routes.h"

#define SOCKET "/run/metrics.sock"

static ServerContext server;
static OverheadCache overheads;
static HttpServer *http;

static void serve(void) {
        static const FileReports no_reports;
        const NodeView *view = pod_manager_view(agent.manager);

        server = (ServerContext){ .view = view,
                                  .manager = agent.manager,
                                  .evictor = agent.evictor,
                                  .advisor = agent.advisor,
                                  .standalone = agent.standalone,
                                  .assigned = agent.assigned,
                                  .cluster = agent.cluster,
                                  .csi = agent.csi,
                                  .config = &no_reports,
                                  .sampler = sampler_new(view),
                                  .volume_stats = volume_stats_new(view, csi_manager_table(agent.csi)),
                                  .overheads = &overheads,
                                  .started = clock_realtime() };
        server.listeners = listeners_new(&agent.node, NULL, kubelet_route, healthz_route, &server);
        (void) unlink(SOCKET);
        assert_int_equal(http_server_new(agent.node.event, socket_listen_private(SOCKET),
                                         &(HttpSettings){ kubelet_route, &server }, &http),
                         0);
}

static void stop_serving(void) {
        http = http_server_free(http);
        listeners_free(server.listeners);
        sampler_free(server.sampler);
        json_decref(TAKE_PTR(overheads.report));
        volume_stats_free(server.volume_stats);
}

/* Returns the body. No time passes. */
static const char *get(const char *path) {
        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        const char *request = TEXT("GET %s HTTP/1.0\r\n\r\n", path), *response = "";
        const struct sockaddr_un address = { AF_UNIX, SOCKET };
        char buffer[64 * KIB];
        ssize_t n = -1;

        assert_int_equal(connect(fd, (const struct sockaddr *) &address, sizeof(address)), 0);
        assert_int_equal(stream_write(fd, request, strlen(request)), 0);
        for (unsigned tries = 0; n != 0; tries++) {
                assert_true(tries < 100);
                run_for(0);
                n = read(fd, buffer, sizeof(buffer));
                response = TEXT("%s%.*s", response, (int) MAX(n, 0), buffer);
        }
        expect_contains(response, " 200 OK\r\n");
        return strstr(response, "\r\n\r\n") + 4;
}

static const json_t *get_json(const char *path) {
        return keep_json(json_loads(get(path), 0, NULL));
}

/* The value of the only sample of a metric whose line has these words, or NULL if there is none. */
static const char *sample(const char *text, const char *name, const char *words) {
        const char *value = NULL;

        for (const char *at = text; *at; at = strchr(at, '\n') + 1) {
                const char *rest = startswith(at, name), *line;

                if (!rest || !strchr("{ ", *rest))
                        continue;
                line = TEXT("%.*s", (int) strcspn(rest, "\n"), rest);
                if (strstr(line, words)) {
                        expect_text("an earlier sample", value, NULL);
                        line = strchr(line, ' ') + 1;
                        value = TEXT("%.*s", (int) strcspn(line, " "), line);
                }
        }
        return value;
}

#define expect_sample(text, name, words, value) expect_text(name, sample(text, name, words), value)

static void test_probe_results_add_up_over_restarts(void) {
        const char *text;

        start_agent("");
        serve();
        write_file("/alive", "");
        apply_pod(
                "web",
                APP("livenessProbe: {initialDelaySeconds: 10, periodSeconds: 10, failureThreshold: 1, " EXEC(
                        "test, /alive") "}, readinessProbe: {periodSeconds: 1000, timeoutSeconds: 5, " EXEC("sleep, '2'") "}"));
        run_for(20);
        text = get("/metrics/probes");
        expect_sample(text, "prober_probe_total", "probe_type=\"Liveness\",result=\"successful\"", "2");
        expect_sample(text, "prober_probe_total", "probe_type=\"Liveness\",result=\"failed\"", "0");
        expect_sample(text, "prober_probe_total", "Startup", NULL);
        assert_float_equal(strtod(sample(text, "prober_probe_duration_seconds_sum", "Readiness"), NULL), 2,
                           0.01);
        expect_contains(text,
                        TEXT("{container=\"app\",namespace=\"default\",pod=\"web-node1\",pod_uid=\"%s\",",
                             json_at(get_pod("web"), "metadata.uid")));

        assert_int_equal(unlink("/alive"), 0);
        run_for(12);
        expect_field("web", "status.containerStatuses.app.restartCount", "1");
        text = get("/metrics/probes");
        expect_sample(text, "prober_probe_total", "probe_type=\"Liveness\",result=\"successful\"", "2");
        expect_sample(text, "prober_probe_total", "probe_type=\"Liveness\",result=\"failed\"", "1");

        remove_file("web");
        expect_sample(get("/metrics/probes"), "prober_probe_total", "", NULL);
        stop_serving();
}

static void test_health_checks_are_counted(void) {
        const char *text;

        start_agent("");
        serve();
        (void) get("/healthz");
        (void) get("/healthz/ping");
        text = get("/metrics/slis");
        expect_sample(text, "kubernetes_healthcheck", "syncloop", "1");
        expect_sample(text, "kubernetes_healthchecks_total", "ping", "2");
        expect_sample(text, "kubernetes_healthchecks_total", "syncloop", "1");
        stop_serving();
}

static void test_operations_are_timed_without_grace_periods(void) {
        const char *text;

        start_agent_in_cluster("");
        serve();
        cluster_add_pod("web", "terminationGracePeriodSeconds: 100, " APP(IGNORES_SIGTERM MOUNTS_DATA)
                                       DATA_VOLUME("emptyDir: {}"));
        cluster_add_pod("stuck",
                        APP(MOUNTS_DATA) DATA_VOLUME("hostPath: {path: /missing, type: Directory}"));
        run_for(2);
        text = get("/metrics");
        expect_sample(text, "kubelet_cgroup_manager_duration_seconds_count", "create", "1");
        expect_sample(text, "storage_operation_duration_seconds_count",
                      "status=\"success\",volume_plugin=\"kubernetes.io/empty-dir\"", "1");
        assert_non_null(sample(text, "storage_operation_duration_seconds_count",
                               "status=\"fail-unknown\",volume_plugin=\"kubernetes.io/host-path\""));
        expect_sample(text, "volume_manager_total_volumes", "empty-dir\",state=\"actual", "1");
        expect_sample(text, "volume_manager_total_volumes", "host-path\",state=\"desired", "1");
        expect_sample(text, "volume_manager_total_volumes", "host-path\",state=\"actual", "0");
        expect_sample(text, "kubelet_certificate_manager_client_expiration_renew_errors", "", "0");
        assert_string_not_equal(sample(text, "kubelet_pod_worker_duration_seconds_count", "create"), "0");

        cluster_delete_pod("web", 100);
        run_for(110);
        text = get("/metrics");
        expect_sample(text, "kubelet_cgroup_manager_duration_seconds_count", "destroy", "1");
        expect_sample(text, "volume_manager_total_volumes", "empty-dir", NULL);
        assert_string_not_equal(sample(text, "kubelet_pod_worker_duration_seconds_count", "kill"), "0");
        assert_true(strtod(sample(text, "kubelet_pod_worker_duration_seconds_sum", "kill"), NULL) < 1);
        stop_serving();
}

static void test_csi_operations_are_timed(void) {
        const char *const family = "storage_operation_duration_seconds_count";
        const char *text;

        start_scene("");
        serve();
        fake_csi.faulty_method = "Publish";
        fake_csi.fault = CSI_FAULT_REFUSE;
        run_pod("db", CLAIM_POD);
        fake_csi.fault = CSI_FAULT_NONE;
        run_for(10);
        delete_pod("db");

        text = get("/metrics");
        assert_non_null(sample(text, family, "\"volume_mount\",status=\"fail-unknown\""));
        expect_sample(text, family,
                      "\"volume_mount\",status=\"success\",volume_plugin=\"kubernetes.io/csi:" FAKE_DRIVER,
                      "1");
        expect_sample(text, family, "\"unmount_device\",status=\"success\"", "1");
        expect_sample(text, family, "volume_fs_resize", NULL);
        stop_serving();
}

static void test_hung_runtime_shows_in_the_listings(void) {
        const char *text;

        start_agent("");
        serve();
        run_for(310);
        text = get("/metrics");
        expect_sample(text, "kubelet_pleg_relist_duration_seconds_bucket", "le=\"10\"",
                      sample(text, "kubelet_pleg_relist_duration_seconds_count", ""));
        assert_true(strtod(sample(text, "kubelet_pleg_relist_interval_seconds_sum", ""), NULL) >= 300);

        fake_runtime_inject("ListPodSandbox", FAULT_HANG, 1);
        run_for(450);
        assert_true(strtod(sample(get("/metrics"), "kubelet_pleg_relist_duration_seconds_sum", ""), NULL) >=
                    10);
        stop_serving();
}

static void test_claim_has_one_series_while_it_is_mounted(void) {
        const char *text;

        assert_int_equal(directory_make("/srv/disk", 0755), 0);
        assert_int_equal(mount("tmpfs", "/srv/disk", "tmpfs", 0, "size=1m,nr_inodes=100"), 0);
        fill_file("/srv/disk/file", 256 * KIB);
        cluster_apply("persistentvolumeclaims/data",
                      "{metadata: {uid: claim}, spec: {volumeName: disk}, status: {phase: Bound}}");
        cluster_apply("persistentvolumes/disk", "spec: {claimRef: {uid: claim}, local: {path: /srv/disk}}");
        start_agent_in_cluster("");
        serve();
        cluster_add_pod("a", CLAIM_POD);
        cluster_add_pod("b", CLAIM_POD);
        run_for(5);
        expect_running("a/app b/app");

        text = get("/metrics");
        expect_sample(text, "kubelet_volume_stats_capacity_bytes",
                      "{namespace=\"default\",persistentvolumeclaim=\"data\"}", "1048576");
        expect_sample(text, "kubelet_volume_stats_available_bytes", "", "786432");
        expect_sample(text, "kubelet_volume_stats_used_bytes", "", "262144");
        expect_sample(text, "kubelet_volume_stats_inodes", "", "100");
        expect_sample(text, "kubelet_volume_stats_inodes_used", "", "2");

        fill_file("/srv/disk/file", 512 * KIB);
        cluster_delete_pod("a", 30);
        run_for(3);
        expect_sample(get("/metrics"), "kubelet_volume_stats_used_bytes", "", "524288");

        assert_int_equal(umount2(container_mount("b/app", "/data"), 0), 0);
        expect_sample(get("/metrics"), "kubelet_volume_stats_used_bytes", "", NULL);
        stop_serving();
}

static void test_cgroups_give_disk_io_psi_and_swap(void) {
        const char *pod, *container, *text;
        const json_t *summary;

        start_agent("");
        serve();
        apply_pod("web", APP());
        pod = TEXT("/sys/fs/cgroup%s", fake_sandbox("web")->config->linux->cgroup_parent);
        container = TEXT("%s/%s", pod, fake_container("web/app")->id);
        write_file("/sys/fs/cgroup/memory.stat", "anon 4096\nfile 0\ninactive_file 0\n");
        write_file("/proc/meminfo",
                   TEXT("%sSwapTotal:   30 kB\nSwapFree:   20 kB\n", read_file("/proc/meminfo")));
        write_file("/sys/fs/cgroup/cpu.stat", "usage_usec 9\n");
        write_file(TEXT("%s/cpu.stat", pod), "usage_usec 5\n");
        write_file(TEXT("%s/cpu.stat", container), "usage_usec 5\n");
        write_file(TEXT("%s/memory.swap.current", container), "8192\n");
        write_file(
                TEXT("%s/io.stat", container),
                "253:1 8:0 rbytes=4096 wbytes=8192 rios=1 wios=2 dbytes=7 dios=7\n253:2 \n7:9 rbytes=1 wbytes=0 rios=3 wios=0\n");
        write_file(
                TEXT("%s/io.pressure", container),
                "some avg10=1.50 avg60=0.25 avg300=0.00 total=2500000\nfull avg10=0.50 avg60=0.00 avg300=0.00 total=1000000\n");
        assert_int_equal(directory_make("/sys/dev/block", 0755), 0);
        assert_int_equal(symlink("../../devices/pci0000:00/block/sda", "/sys/dev/block/8:0"), 0);

        text = get("/metrics/cadvisor");
        expect_sample(text, "container_fs_reads_bytes_total", "device=\"/dev/sda\"", "4096");
        expect_sample(text, "container_fs_writes_bytes_total", "device=\"/dev/sda\"", "8192");
        expect_sample(text, "container_fs_writes_total", "device=\"/dev/sda\"", "2");
        expect_sample(text, "container_fs_reads_total", "device=\"7:9\"", "3");
        expect_sample(text, "container_fs_reads_total", "device=\"253:", NULL);
        expect_sample(text, "container_fs_limit_bytes", "id=\"/\"", TEXT("%i", (int) FAKE_DISK_BYTES));
        expect_sample(text, "container_pressure_io_waiting_seconds_total", "container=\"app\"", "2.5");
        expect_sample(text, "container_pressure_io_stalled_seconds_total", "container=\"app\"", "1");
        expect_sample(text, "container_pressure_cpu_waiting_seconds_total", "", NULL);

        text = get("/metrics/resource");
        expect_sample(text, "node_swap_usage_bytes", "", "10240");
        expect_sample(text, "container_swap_usage_bytes", "", "8192");
        expect_sample(text, "pod_swap_usage_bytes", "", NULL);

        summary = get_json("/stats/summary");
        expect_text("io", json_at(summary, "pods.0.containers.app.io.psi.some.total"), "2500000");
        expect_text("io", json_at(summary, "pods.0.containers.app.io.psi.full.avg10"), "0.5");
        expect_text("cpu", json_at(summary, "pods.0.containers.app.cpu.psi"), NULL);
        stop_serving();
}

static void write_cpu_time(const char *pod, int seconds) {
        const char *cgroup = TEXT("/sys/fs/cgroup%s", fake_sandbox(pod)->config->linux->cgroup_parent),
                   *text = TEXT("usage_usec %i000000\n", seconds);

        write_file(TEXT("%s/cpu.stat", cgroup), text);
        write_file(TEXT("%s/%s/cpu.stat", cgroup, fake_container(TEXT("%s/app", pod))->id), text);
}

#define expect_cpu_time(route, pod, seconds)                           \
        expect_sample(get(route), "container_cpu_usage_seconds_total", \
                      "app\",namespace=\"default\",pod=\"" pod, seconds)

static void test_resource_metrics_reuse_only_a_recent_reading_of_the_same_containers(void) {
        start_agent("");
        serve();
        apply_pod("web", APP());
        write_cpu_time("web", 1);
        expect_cpu_time("/metrics/resource", "web", "1");
        write_cpu_time("web", 2);
        expect_cpu_time("/metrics/resource", "web", "2");

        (void) get("/metrics/cadvisor");
        write_cpu_time("web", 3);
        run_for(9);
        expect_cpu_time("/metrics/resource", "web", "2");
        run_for(2);
        expect_cpu_time("/metrics/resource", "web", "3");

        (void) get("/metrics/cadvisor");
        apply_pod("new", APP());
        write_cpu_time("new", 4);
        expect_cpu_time("/metrics/resource", "new", "4");
        stop_serving();
}

static void test_overheads_are_measured_again_after_a_minute_or_with_other_containers(void) {
        const char *const family = "keelet_overhead_measured_memory_bytes", *cgroup;

        start_agent("");
        serve();
        apply_file("class", RUNTIME_CLASS("boxed", "handler: runc"));
        apply_pod("web", "runtimeClassName: boxed, " APP());
        cgroup = fake_sandbox("web")->config->linux->cgroup_parent;
        fake_cgroup(cgroup)->anon_bytes = MIB;
        run_for(1);
        expect_sample(get("/metrics"), family, "boxed", "1048576");

        fake_cgroup(cgroup)->anon_bytes = 2 * MIB;
        run_for(59);
        expect_sample(get("/metrics"), family, "boxed", "1048576");
        run_for(2);
        expect_sample(get("/metrics"), family, "boxed", "2097152");

        fake_cgroup(cgroup)->anon_bytes = 3 * MIB;
        apply_pod("new", APP());
        expect_sample(get("/metrics"), family, "boxed", "3145728");
        stop_serving();
}

static void test_interfaces_without_a_packet_are_left_out_except_eth0(void) {
        _cleanup_(arena_done) Arena arena = {};
        const Interfaces found = interfaces_parse(
                &arena,
                "Inter-|   Receive                                                |  Transmit\n"
                " face |bytes    packets errs drop fifo frame compressed multicast|bytes    packets errs drop\n"
                "    lo:      10       1    0    0    0     0          0         0       10       1    0    0    0     0       0          0\n"
                " tunl0:       0       0    0    0    0     0          0         0        0       0    0    0    0     0       0          0\n"
                "  eth0:       0       0    0    0    0     0          0         0        0       0    0    0    0     0       0          0\n"
                "secondary-net-1:18446744073709551615 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n");
        const uint64_t expected[TRAFFIC_COUNT] = { UINT64_MAX, 2, 3, 4, 9, 10, 11, 12 };

        assert_int_equal(found.count, 2);
        assert_string_equal(found.items[0].name, "eth0");
        assert_string_equal(found.items[1].name, "secondary-net-1");
        assert_memory_equal(found.items[1].of, expected, sizeof(expected));
}

static void test_gzip_is_only_for_clients_that_accept_it(void) {
        const char *const accepting[] = { "gzip", "zstd, GZIP", "gzip;q=0.5, br;q=0", "gzip ,br;q=0" },
                          *const others[] = {
                                  NULL, "", ",", "identity", "gzip;q=0", "gzip; q=0.000", "x-gzip, gzipped"
                          };

        for (size_t i = 0; i < ELEMENTSOF(accepting); i++)
                assert_true(gzip_is_accepted(accepting[i]));
        for (size_t i = 0; i < ELEMENTSOF(others); i++)
                assert_false(gzip_is_accepted(others[i]));
}

static void test_pods_have_the_metadata_of_the_api_server(void) {
        const json_t *pods;

        start_agent_in_cluster("");
        serve();
        cluster_add_pod("web", APP(IGNORES_SIGTERM));
        cluster_apply(
                "pods/web",
                "metadata: {generateName: w, creationTimestamp: '2001-02-03T04:05:06Z', finalizers: [a.example/b], managedFields: [{manager: m}]}");
        run_for(2);
        cluster_apply(
                "pods/web",
                "metadata: {resourceVersion: '77', ownerReferences: [{kind: Job, name: batch, uid: u}]}");
        run_for(2);
        pods = get_json("/pods");
        expect_text("pod", json_at(pods, "items.0.metadata.generateName"), "w");
        expect_text("pod", json_at(pods, "items.0.metadata.creationTimestamp"), "2001-02-03T04:05:06Z");
        expect_text("pod", json_at(pods, "items.0.metadata.ownerReferences.batch.kind"), "Job");
        expect_text("pod", json_at(pods, "items.0.metadata.finalizers.0"), "a.example/b");
        expect_text("pod", json_at(pods, "items.0.metadata.generation"), "1");
        expect_text("pod", json_at(pods, "items.0.metadata.resourceVersion"), "77");
        expect_text("pod", json_at(pods, "items.0.metadata.managedFields"), NULL);
        stop_serving();

        /* Log collectors still find the owner after a restart in an outage. */
        fake_cluster_set_up(false);
        restart_agent();
        expect_field("web", "metadata.ownerReferences.batch.kind", "Job");

        fake_cluster_set_up(true);
        cluster_delete_pod("web", 20);
        run_for(2);
        expect_field("web", "metadata.deletionGracePeriodSeconds", "20");
        expect_field("web", "metadata.deletionTimestamp",
                     json_at(cluster_get("pods/web"), "metadata.deletionTimestamp"));
        expect_calls("CreateContainer", "web/app");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_probe_results_add_up_over_restarts),
                AGENT_TEST(test_health_checks_are_counted),
                AGENT_TEST(test_operations_are_timed_without_grace_periods),
                AGENT_TEST(test_csi_operations_are_timed),
                AGENT_TEST(test_hung_runtime_shows_in_the_listings),
                AGENT_TEST(test_claim_has_one_series_while_it_is_mounted),
                AGENT_TEST(test_cgroups_give_disk_io_psi_and_swap),
                AGENT_TEST(test_resource_metrics_reuse_only_a_recent_reading_of_the_same_containers),
                AGENT_TEST(test_overheads_are_measured_again_after_a_minute_or_with_other_containers),
                AGENT_TEST(test_interfaces_without_a_packet_are_left_out_except_eth0),
                AGENT_TEST(test_gzip_is_only_for_clients_that_accept_it),
                AGENT_TEST(test_pods_have_the_metadata_of_the_api_server),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
