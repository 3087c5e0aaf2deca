/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the real agent on a fake node, for the tests named test-agent-*. The clock, the kernel's files, the
 * container runtime, the API server and logind are fakes; everything between them is the daemon's own code.
 *
 * A test changes what a user or the world could change, lets time pass with run_for(), and checks what a
 * user could see. A test that fails prints the agent's log, the runtime's calls and the pods. */
#pragma once

#include "daemon/agent.h"
#include "fake-cluster.h"
#include "fake-runtime.h"
#include "helpers.h"

#define MANIFESTS "/etc/kubernetes/manifests"

/* The test is a function without arguments. It starts on an empty node, on which no agent runs yet. */
#define AGENT_TEST(test) \
        { #test, fake_node_run, fake_node_setup, fake_node_teardown, (void *) (test) }
void fake_node_run(void **state);
int fake_node_setup(void **state);
int fake_node_teardown(void **state);

/* The node has 4 CPUs and FAKE_MEMORY_BYTES. */
extern Agent agent;

/* The settings are lines of a KubeletConfiguration. These also run the agent for a second. */
void start_agent(const char *settings);
void start_agent_in_cluster(const char *settings);
/* As with --cloud-provider=external. */
void start_agent_in_cloud(const char *settings);
/* As with --node-labels. The map must outlive the test. */
void start_agent_with_labels(StringMap labels);
void reload_agent(const char *settings);
/* Starts it as it was started last. */
void start_agent_again(void);
void restart_agent(void);
void stop_agent(void);
/* Stops the agent, ends all processes, and loses what is not on the disk. */
void reboot_node(void);

/* Lets this many seconds pass. With 0, runs only what is ready. */
void run_for(double seconds);

/* Each writes or removes a file NAME.yaml among the manifests, and runs the agent until it has acted on
 * that. A spec's fields are in flow style, without the braces around them. */
void apply_pod(const char *name, const char *spec);
void apply_file(const char *name, const char *text);
void remove_file(const char *name);
/* Only the text of a pod's manifest. */
const char *pod_manifest(const char *name, const char *metadata, const char *spec);

/* Pieces of a spec. */
#define APP(fields) "containers: [{name: app, image: 'app:1', " fields "}], "
#define NAMED(name, fields) "{name: " name ", image: 'app:1', " fields "}, "
#define EXITS(code, seconds) "command: [exit, '" #code "', '" #seconds "'], "
#define IGNORES_SIGTERM "command: [ignore-sigterm], "
#define RESOURCES(lists) "resources: {" lists "}, "
#define EXEC(command) "exec: {command: [" command "]}, "
#define MOUNTS_DATA "volumeMounts: [{name: data, mountPath: /data}], "
#define DATA_VOLUME(source) "volumes: [{name: data, " source "}], "
#define APP_WITH_DATA APP(MOUNTS_DATA) DATA_VOLUME("emptyDir: {}")

/* These results last until the test ends. */

/* A pod as "keelctl get pod -o json" shows it, by its name without the node's suffix. NULL if there
 * is none. */
const json_t *get_pod(const char *name);
/* A value as text, or NULL. In a path such as "status.conditions.Ready.reason", an item of a list is named
 * by its index, or by its "name" or "type". */
const char *json_at(const json_t *json, const char *path);
/* As in "Running: app=Ready(2) sidecar=CrashLoopBackOff" or "Failed/Evicted: app=Error". A container shows
 * Ready, Running, or why it waits or has ended, and its restarts if it has had any. NULL for NULL. */
const char *pod_summary(const json_t *pod);
/* The message of the last event with this reason, about a pod or, for NULL, the node. NULL if there
 * is none. */
const char *event_message(const char *pod, const char *reason);
/* The decisions of eviction, newest first. */
const json_t *get_decisions(void);
const char *agent_log(void);
const char *pod_directory(const char *name);
const char *pod_record_path(const char *name);
/* The first line of a file in the pod's cgroup. */
const char *pod_cgroup_value(const char *name, const char *file);
/* Takes over a value, and frees it when the test ends. */
const json_t *keep_json(json_t *json);

#define expect_pod(name, summary) expect_text(name, pod_summary(get_pod(name)), summary)
#define expect_field(name, path, text) expect_text(path, json_at(get_pod(name), path), text)
#define expect_calls(method, targets) expect_text(method, fake_calls(method), targets)
#define expect_no_calls() expect_text("the runtime's calls", fake_calls(NULL), "")
#define expect_call_order(...) assert_true(fake_calls_have_order((const char *const[]){ __VA_ARGS__, NULL }))
#define expect_running(names) expect_text("running containers", fake_running_names(), names)
#define expect_file(path, text) expect_text(path, read_file(path), text)
#define expect_contains(text, words) expect_contains_at(text, words, __FILE__, __LINE__)
void expect_contains_at(const char *text, const char *words, const char *file, int line);
/* No sandbox, record, directory, log or cgroup of any pod exists. */
#define expect_nothing_left() expect_text("what is left of pods", find_leftovers(), "")
const char *find_leftovers(void);

/* logind */
typedef struct FakeLogind {
        usec_t delay;     /* that the agent has asked for */
        bool is_released; /* the agent has let the shutdown go ahead */
} FakeLogind;
extern FakeLogind logind;
/* Announces a shutdown, or calls it off. */
void logind_announce(bool shutting_down);
