/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the tests of workloads, Services and claims on a fake node share. Results last until the
 * test ends. */
#pragma once

#include "fake-node.h"

/* Each gives one document. The fields are in flow style, without the braces around them. */
const char *object_text(Kind kind, const char *name, const char *spec);
/* A workload whose pods have the label "app: NAME". */
const char *workload_text(Kind kind, const char *name, const char *fields, const char *pod_spec);
/* Writes that to NAME.yaml, and lets the agent act for a few seconds. */
void apply_workload(Kind kind, const char *name, const char *fields, const char *pod_spec);

/* A container of this version, which is ready while the file /ready-VERSION exists. */
#define APP_VERSION(version)                                         \
        "containers: [{name: app, image: 'app:" #version             \
        "', ports: [{name: http, containerPort: 808" #version "}], " \
        "readinessProbe: {periodSeconds: 1, failureThreshold: 1, " EXEC("test, /ready-" #version) "}}], "
void set_ready(int version, bool is_ready);

/* As the control socket lists it, or NULL. */
const json_t *get_object(Kind kind, const char *name);
#define expect_object(kind, name, path, text) expect_text(path, json_at(get_object(kind, name), path), text)

/* The pods whose names start so, oldest first. */
const json_t *get_pods(const char *prefix);
const char *pod_name_at(const char *prefix, size_t index);
/* Of each of those pods, the tag of its image and, unless it is ready, its summary's phase. For example:
 * "1 1 2=Pending". */
const char *pod_versions(const char *prefix);
#define expect_versions(prefix, text) expect_text(prefix, pod_versions(prefix), text)

/* The messages that "keelctl status" shows beyond those of the files, or "". */
const char *node_problems(void);
