/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the tests of CSI share: a claim "data" for the PersistentVolume "pv" of the volume "disk1", and a
 * control plane that attaches it. */
#pragma once

#include <glob.h>

#include "base/file.h"
#include "csi/report.h"
#include "fake-csi.h"
#include "fake-node.h"

#define NODE "nodes/" FAKE_NODE_NAME
#define UNIQUE_NAME "kubernetes.io/csi/" FAKE_DRIVER "^disk1"
#define ATTACHMENT TEXT("volumeattachments/csi-%s", text_sha256("disk1" FAKE_DRIVER FAKE_NODE_NAME).hex)
#define STAGING                                                                           \
        TEXT("/var/lib/kubelet/plugins/kubernetes.io/csi/" FAKE_DRIVER "/%s/globalmount", \
             text_sha256("disk1").hex)
#define CLAIM_POD APP(MOUNTS_DATA) DATA_VOLUME("persistentVolumeClaim: {claimName: data}")

#define expect_csi_calls(calls) expect_text("the driver's calls", fake_csi_take_calls(), calls)

/* The fields are in flow style, and go into the PersistentVolume's spec. */
static inline void add_claim(const char *fields) {
        cluster_apply("persistentvolumeclaims/data",
                      "{spec: {volumeName: pv}, status: {phase: Bound, capacity: {storage: 1Gi}}}");
        cluster_apply(
                "persistentvolumes/pv",
                TEXT("spec: {claimRef: {uid: %s}, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: " FAKE_DRIVER
                     ", volumeHandle: disk1, fsType: ext4}}",
                     json_at(cluster_get("persistentvolumeclaims/data"), "metadata.uid")));
        cluster_apply("persistentvolumes/pv", TEXT("spec: {%s}", fields));
}

static inline void attach(void) {
        cluster_apply(ATTACHMENT, "status: {attached: true, attachmentMetadata: {device: sdb}}");
        cluster_apply(NODE, "status: {volumesAttached: [{name: '" UNIQUE_NAME "'}]}");
}

static inline bool is_in_use(void) {
        return json_has_string(json_object_get(json_object_get(cluster_get(NODE), "status"), "volumesInUse"),
                               UNIQUE_NAME);
}

static inline void check_in_use(const char *handle) {
        if (streq(handle, "disk1") && !is_in_use())
                fail_msg("the volume is set up although the Node does not list it");
}

/* The agent, the driver and an attached volume. */
static inline void start_scene(const char *volume_fields) {
        start_agent_in_cluster("");
        fake_csi.on_set_up = check_in_use;
        fake_csi_set_registered(true);
        add_claim(volume_fields);
        attach();
        run_for(1);
}

static inline void run_pod(const char *name, const char *spec) {
        cluster_add_pod(name, spec);
        run_for(5);
}

static inline void delete_pod(const char *name) {
        cluster_delete_pod(name, 1);
        run_for(5);
}

static inline const char *target_of(const char *pod) {
        return TEXT("/var/lib/kubelet/pods/%s/volumes/kubernetes.io~csi/pv/mount",
                    json_at(cluster_get(TEXT("pods/%s", pod)), "metadata.uid"));
}

static inline const char *volume_field(const char *field) {
        return json_at(keep_json(csi_manager_report(agent.csi)), TEXT("items.0.%s", field));
}

static inline void expect_no_volume_left(void) {
        glob_t found;

        expect_nothing_left();
        expect_int("mounts", fake_csi_mount_count("disk1"), 0);
        expect_int("staging directories",
                   glob("/var/lib/kubelet/plugins/kubernetes.io/csi/*/*", 0, NULL, &found), GLOB_NOMATCH);
        assert_null(volume_field("state"));
        assert_false(is_in_use());
}
