/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Services and the default pod network, on a node without a cluster. */
#include "base/file.h"
#include "fake-nftables.h"
#include "manager/internal.h"
#include "workload-scene.h"

#define NETWORK_FILE "/etc/cni/net.d/99-keelet.conflist"

static void apply_service(const char *name, const char *fields) {
        apply_file(TEXT("service-%s", name),
                   object_text(KIND_SERVICE, name, TEXT("selector: {app: web}, %s", fields)));
        run_for(2);
}

static void start_with_web(void) {
        set_ready(1, true);
        start_agent("");
        apply_service("web", "ports: [{port: 80, targetPort: http}]");
        apply_workload(KIND_DEPLOYMENT, "web", "", APP_VERSION(1));
        apply_pod("client", APP());
}

static const char *cluster_ip(const char *name) {
        return json_at(get_object(KIND_SERVICE, name), "spec.clusterIP");
}

static const char *pod_ip(const char *name) {
        return json_at(get_pod(name), "status.podIP");
}

static bool leads_to(const char *address) {
        return strstr(fake_nftables.commands, TEXT("dnat to %s:", address));
}

static const char *client_hosts(void) {
        return read_file(container_mount("client/app", "/etc/hosts"));
}

static void test_node_without_services_leaves_nftables_alone(void) {
        start_agent("");
        apply_workload(KIND_DEPLOYMENT, "web", "", APP());
        expect_int("transactions", fake_nftables.n_transactions, 0);
}

static void test_pods_get_names_and_variables(void) {
        start_with_web();
        expect_contains(client_hosts(),
                        TEXT("%s\tweb.default.svc.cluster.local web web.default web.default.svc ",
                             cluster_ip("web")));
        expect_text("variable", container_variable("client/app", "WEB_SERVICE_HOST"), cluster_ip("web"));

        apply_file(
                "far",
                "{apiVersion: v1, kind: Service, metadata: {name: far, namespace: other}, spec: {ports: [{port: 1}]}}");
        expect_contains(client_hosts(), "\tfar.other.svc.cluster.local far.other far.other.svc ");
        remove_file("far");
        run_for(2);
        assert_null(strstr(client_hosts(), "far"));
}

static void test_only_ready_pods_get_traffic(void) {
        const char *address;

        start_with_web();
        apply_service("all", "clusterIP: None");
        address = pod_ip(pod_name_at("web", 0));
        expect_contains(fake_nftables.commands,
                        TEXT("ip daddr %s tcp dport 80 dnat to %s:8081\n", cluster_ip("web"), address));
        expect_contains(client_hosts(), TEXT("%s\tall.default", address));

        set_ready(1, false);
        run_for(4);
        assert_false(leads_to(address));
        assert_null(strstr(client_hosts(), "all.default"));
        apply_service("all", "clusterIP: None, publishNotReadyAddresses: true");
        expect_contains(client_hosts(), TEXT("%s\tall.default", address));
}

static void test_status_is_not_synced_while_the_rules_lag_behind_a_pod(void) {
        const char *address;

        start_with_web();
        address = pod_ip(pod_name_at("web", 0));
        expect_text("synced", json_at(get_object(KIND_SERVICE, "web"), "status.synced"), "true");

        /* As after a slow reconciliation. */
        agent.manager->next_reconcile = clock_monotonic() + 30 * USEC_PER_SEC;
        set_ready(1, false);
        run_for(4);
        assert_null(json_at(get_object(KIND_SERVICE, "web"), "status.endpoints.0"));
        assert_true(leads_to(address));
        expect_text("synced", json_at(get_object(KIND_SERVICE, "web"), "status.synced"), "false");

        run_for(30);
        assert_false(leads_to(address));
        expect_text("synced", json_at(get_object(KIND_SERVICE, "web"), "status.synced"), "true");
}

static void test_pending_pod_on_the_host_s_network_gets_its_rule(void) {
        start_agent("");
        apply_service("web", "publishNotReadyAddresses: true, ports: [{port: 80, targetPort: 8080}]");
        apply_file("web",
                   pod_manifest("web", "labels: {app: web}",
                                "hostNetwork: true, initContainers: [" NAMED("init", "") "], " APP()));
        run_for(3);
        expect_field("web", "status.phase", "Pending");
        assert_true(leads_to(pod_ip("web")));
        expect_text("synced", json_at(get_object(KIND_SERVICE, "web"), "status.synced"), "true");
}

static void test_stateful_pods_have_names(void) {
        start_agent("");
        apply_pod("client", APP());
        apply_service("dbs", "clusterIP: None");
        apply_workload(KIND_STATEFUL_SET, "web", "serviceName: dbs", APP());
        expect_contains(client_hosts(),
                        TEXT("%s\tweb-0.dbs.default.svc.cluster.local web-0.dbs ", pod_ip("web-0")));
}

static void test_pod_leaves_the_rules_a_second_before_it_is_stopped(void) {
        const char *old, *address;
        int steps_unused = 0;

        start_with_web();
        old = pod_name_at("web", 0);
        address = pod_ip(old);
        set_ready(2, true);
        write_file(MANIFESTS "/web.yaml", workload_text(KIND_DEPLOYMENT, "web", "", APP_VERSION(2)));
        for (int i = 0; i < 200 && isempty(fake_calls("StopContainer")); i++) {
                expect_contains(fake_nftables.commands, "dnat to");
                steps_unused += !leads_to(address);
                run_for(0.1);
        }
        assert_in_range(steps_unused, 9, 12);
        expect_contains(fake_nftables.commands, ":8082\n");
}

static void test_restart_of_the_agent_changes_no_rule(void) {
        const char *before;

        start_with_web();
        apply_service("outer", "type: NodePort, ports: [{port: 80}]");
        before = TEXT("%s", fake_nftables.commands);
        stop_agent();
        fake_runtime_set_up(false);
        start_agent_again();
        for (int i = 0; i < 200; i++) {
                fake_runtime_set_up(i >= 50);
                run_for(0.1);
                expect_text("rules", fake_nftables.commands, before);
        }
}

static void test_table_comes_back_and_goes_with_the_last_service(void) {
        const char *address;

        start_with_web();
        address = pod_ip(pod_name_at("web", 0));
        fake_nftables_flush();
        run_for(1);
        assert_true(leads_to(address));

        stop_agent();
        assert_int_equal(unlink(MANIFESTS "/service-web.yaml"), 0);
        start_agent_again();
        run_for(5);
        assert_false(fake_nftables.has_table);
        assert_false(file_exists("/var/lib/keelet/services.json"));
}

static void test_failure_is_shown_and_blocks_no_rollout(void) {
        start_with_web();
        fake_nftables.fails = true;
        set_ready(2, true);
        apply_workload(KIND_DEPLOYMENT, "web", "", APP_VERSION(2));
        run_for(15);
        expect_versions("web", "2");
        expect_contains(node_problems(), "cannot update the rules of the Services: injected fault");

        fake_nftables.fails = false;
        run_for(60);
        assert_true(leads_to(pod_ip(pod_name_at("web", 0))));
        expect_text("problems", node_problems(), "");
}

static void test_first_service_keeps_an_address_or_a_port(void) {
        start_agent("");
        apply_service("b", "type: LoadBalancer, clusterIP: 10.96.0.9, ports: [{port: 80, nodePort: 30080}]");
        apply_service("a", "clusterIP: 10.96.0.9, ports: [{port: 80}]");
        apply_service("c", "type: NodePort, ports: [{port: 80, nodePort: 30080}]");
        apply_service("d", "type: LoadBalancer, ports: [{port: 80}]");
        apply_service("e", "clusterIP: 192.0.2.1, ports: [{port: 80}]");
        restart_agent();

        expect_text("b's address", cluster_ip("b"), "10.96.0.9");
        expect_contains(node_problems(), "Service default/a: spec.clusterIP: 10.96.0.9 is taken");
        expect_contains(node_problems(),
                        "Service default/c: spec.ports[0].nodePort: Service default/b has 30080");
        expect_contains(node_problems(),
                        "Service default/d: spec.ports[0].port: Service default/b has port 80");
        expect_text("e's address", cluster_ip("e"), "");

        remove_file("service-b");
        run_for(2);
        expect_text("a's address", cluster_ip("a"), "10.96.0.9");
        expect_object(KIND_SERVICE, "c", "spec.ports.0.nodePort", "30080");
}

static void test_small_range_is_used_whole(void) {
        const char *text = "";

        start_agent("keelet: {serviceCIDR: 192.168.7.16/28}");
        for (int i = 0; i < 15; i++)
                text = TEXT("%s%s", text,
                            object_text(KIND_SERVICE, TEXT("s%02i", i), "ports: [{port: 80}]"));
        apply_file("all", text);
        for (int last = 17; last <= 30; last++)
                expect_contains(fake_nftables.commands, TEXT("ip daddr 192.168.7.%i reject", last));
        expect_contains(node_problems(), "Service default/s14: no address is free");
}

static void test_network_is_written_only_for_a_pod_that_lacks_one(void) {
        fake_runtime_set_network_ready(false);
        write_file("/etc/cni/net.d/10-own.conflist", "broken");
        start_agent("");
        apply_pod("web", APP());
        run_for(30);
        assert_false(file_exists(NETWORK_FILE));

        assert_int_equal(unlink("/etc/cni/net.d/10-own.conflist"), 0);
        run_for(120);
        expect_text("subnet",
                    json_at(keep_json(json_load_file(NETWORK_FILE, 0, NULL)),
                            "plugins.bridge.ipam.ranges.0.0.subnet"),
                    "10.244.0.0/22");

        fake_runtime_set_network_ready(true);
        apply_workload(KIND_DEPLOYMENT, "slow", "", APP(IGNORES_SIGTERM));
        run_for(60);
        stop_agent();
        start_agent_in_cluster("");
        run_for(10);
        assert_true(file_exists(NETWORK_FILE));
        run_for(120);
        assert_false(file_exists(NETWORK_FILE));
        assert_true(file_exists(NETWORK_FILE ".disabled"));
}

static void test_older_service_takes_no_port_by_an_edit(void) {
        start_agent("");
        apply_service("old", "ports: [{port: 80}]");
        apply_service("new", "type: LoadBalancer, ports: [{port: 80}]");
        apply_service("old", "type: LoadBalancer, ports: [{port: 80}]");
        restart_agent();
        expect_contains(node_problems(), "Service default/old: spec.ports[0].port: Service default/new has");
}

static void test_adopted_pod_leaves_the_rules_before_it_is_stopped(void) {
        const char *address;
        int steps_unused = 0;

        start_with_web();
        address = pod_ip(pod_name_at("web", 0));
        stop_agent();
        write_file(MANIFESTS "/web.yaml",
                   workload_text(KIND_DEPLOYMENT, "web", "replicas: 0", APP_VERSION(1)));
        start_agent_again();
        for (int i = 0; i < 200 && isempty(fake_calls("StopContainer")); i++) {
                steps_unused += !leads_to(address);
                run_for(0.1);
        }
        assert_in_range(steps_unused, 1, 12);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_node_without_services_leaves_nftables_alone),
                AGENT_TEST(test_pods_get_names_and_variables),
                AGENT_TEST(test_only_ready_pods_get_traffic),
                AGENT_TEST(test_status_is_not_synced_while_the_rules_lag_behind_a_pod),
                AGENT_TEST(test_pending_pod_on_the_host_s_network_gets_its_rule),
                AGENT_TEST(test_stateful_pods_have_names),
                AGENT_TEST(test_pod_leaves_the_rules_a_second_before_it_is_stopped),
                AGENT_TEST(test_restart_of_the_agent_changes_no_rule),
                AGENT_TEST(test_table_comes_back_and_goes_with_the_last_service),
                AGENT_TEST(test_failure_is_shown_and_blocks_no_rollout),
                AGENT_TEST(test_first_service_keeps_an_address_or_a_port),
                AGENT_TEST(test_small_range_is_used_whole),
                AGENT_TEST(test_network_is_written_only_for_a_pod_that_lacks_one),
                AGENT_TEST(test_older_service_takes_no_port_by_an_edit),
                AGENT_TEST(test_adopted_pod_leaves_the_rules_before_it_is_stopped),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
