/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-csi.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "cri/cri.h"
#include "fake-kernel.h"
#include "helpers.h"
#include "plugin.pb-c.h"
#include "volume/mount.h"

#define REGISTRY "/var/lib/kubelet/plugins_registry"

FakeCsi fake_csi;

static struct FakeDriver {
        const char *calls;
        struct {
                const char *method;
                const void *request;
        } last[8];
} driver;

void fake_csi_reset(void) {
        fake_csi = (FakeCsi){ .capabilities.has[CSI_STAGE_UNSTAGE_VOLUME] = true,
                              .node_id = "id-1",
                              .refusal_code = GRPC_INTERNAL,
                              .refusal = "injected fault" };
        driver = (struct FakeDriver){ "" };
}

void fake_csi_set_registered(bool is_registered) {
        assert_int_equal(directory_make(REGISTRY, 0750), 0);
        (void) unlink(REGISTRY "/disk.sock");
        if (is_registered)
                assert_int_equal(mknod(REGISTRY "/disk.sock", S_IFSOCK | 0600, 0), 0);
}

const char *fake_csi_take_calls(void) {
        const char *calls = driver.calls;

        driver.calls = "";
        return calls;
}

const void *fake_csi_request(const char *method) {
        for (size_t i = 0; i < ELEMENTSOF(driver.last); i++)
                if (streq(driver.last[i].method, method))
                        return driver.last[i].request;
        return NULL;
}

const char *fake_csi_value(Csi__KeyValue **pairs, size_t count, const char *key) {
        for (size_t i = 0; i < count; i++)
                if (streq(pairs[i]->key, key))
                        return TEXT("%.*s", (int) pairs[i]->value.len,
                                    strempty((const char *) pairs[i]->value.data));
        return NULL;
}

static const char *disk(const char *handle) {
        const char *path = TEXT(FAKE_DISKS "/%s", handle);

        assert_int_equal(directory_make(path, 0755), 0);
        return path;
}

unsigned fake_csi_mount_count(const char *handle) {
        const char *rest = read_file("/proc/self/mountinfo"), *root = TEXT(" /disks/%s ", handle);
        unsigned count = 0;

        for (; (rest = strstr(rest, root)); rest++)
                count++;
        return count;
}

static void bind_once(const char *source, const char *target) {
        if (!mount_exists(target))
                expect_int(target, mount(source, target, NULL, MS_BIND, NULL), 0);
}

static void stage(const Csi__NodeStageVolumeRequest *request) {
        bind_once(disk(request->volume_id), request->staging_target_path);
}

static void publish(const Csi__NodePublishVolumeRequest *request) {
        bool is_staged = !isempty(request->staging_target_path);

        if (is_staged && !mount_exists(request->staging_target_path))
                fail_msg("%s is published before it is staged", request->volume_id);
        if (mkdir(request->target_path, 0750) < 0)
                expect_int(request->target_path, errno, EEXIST);
        bind_once(is_staged ? request->staging_target_path : disk(request->volume_id), request->target_path);
}

static void unpublish(const Csi__VolumePathRequest *request) {
        if (mount_exists(request->path))
                expect_int(request->path, umount(request->path), 0);
        (void) rmdir(request->path);
}

static void unstage(const Csi__VolumePathRequest *request) {
        if (mount_exists(request->path))
                expect_int(request->path, umount(request->path), 0);
        if (fake_csi_mount_count(request->volume_id) > 0)
                fail_msg("%s is unstaged while it is published", request->volume_id);
}

#define NEW_MESSAGE(Type, initializer) ((Type *) protobuf_copy(&test_arena, &(Type) initializer))

static void get_info(Csi__NodeGetInfoResponse *response) {
        Csi__Topology__SegmentsEntry **segments = arena_new(&test_arena, Csi__Topology__SegmentsEntry *, 1);

        response->node_id = protobuf_string(fake_csi.node_id);
        response->max_volumes_per_node = 7;
        if (!fake_csi.zone)
                return;

        segments[0] = NEW_MESSAGE(Csi__Topology__SegmentsEntry, CSI__TOPOLOGY__SEGMENTS_ENTRY__INIT);
        segments[0]->key = protobuf_string("zone");
        segments[0]->value = protobuf_string(fake_csi.zone);
        response->accessible_topology = NEW_MESSAGE(Csi__Topology, CSI__TOPOLOGY__INIT);
        response->accessible_topology->segments = segments;
        response->accessible_topology->n_segments = 1;
}

static void get_capabilities(Csi__NodeGetCapabilitiesResponse *response) {
        response->capabilities = arena_new(&test_arena, Csi__NodeServiceCapability *, CSI_CAPABILITY_COUNT);
        for (int type = 1; type < CSI_CAPABILITY_COUNT; type++) {
                Csi__NodeServiceCapability *item =
                        NEW_MESSAGE(Csi__NodeServiceCapability, CSI__NODE_SERVICE_CAPABILITY__INIT);

                item->rpc = NEW_MESSAGE(Csi__NodeServiceCapability__RPC,
                                        CSI__NODE_SERVICE_CAPABILITY__RPC__INIT);
                item->rpc->type = fake_csi.capabilities.has[type] ? type : 99;
                response->capabilities[response->n_capabilities++] = item;
        }
}

static void get_stats(Csi__NodeGetVolumeStatsResponse *response) {
        response->usage = arena_new(&test_arena, Csi__VolumeUsage *, 1);
        response->usage[response->n_usage++] = NEW_MESSAGE(Csi__VolumeUsage, CSI__VOLUME_USAGE__INIT);
        response->usage[0]->unit = 1;
        response->usage[0]->total = 1000;
        response->usage[0]->used = 300;
        response->volume_condition = NEW_MESSAGE(Csi__VolumeCondition, CSI__VOLUME_CONDITION__INIT);
        response->volume_condition->abnormal = fake_csi.is_abnormal;
        response->volume_condition->message = protobuf_string("bad sectors");
}

static void describe_plugin(Plugin__PluginInfo *info) {
        static const char *versions[] = { "1.0.0" };

        info->type = protobuf_string("CSIPlugin");
        info->name = protobuf_string(FAKE_DRIVER);
        info->supported_versions = (char **) versions;
        info->n_supported_versions = 1;
}

static void work(const char *name, const void *request, void *response) {
        if (streq(name, "Stage"))
                stage(request);
        else if (streq(name, "Publish"))
                publish(request);
        else if (streq(name, "Unpublish"))
                unpublish(request);
        else if (streq(name, "Unstage"))
                unstage(request);
        else if (streq(name, "GetInfo"))
                get_info(response);
        else if (streq(name, "GetCapabilities"))
                get_capabilities(response);
        else if (streq(name, "GetVolumeStats"))
                get_stats(response);
}

static void record(const char *name, const void *request) {
        size_t slot = 0;

        while (driver.last[slot].method && !streq(driver.last[slot].method, name))
                slot++;
        driver.last[slot].method = name;
        driver.last[slot].request = request;

        if (!startswith(name, "Get")) {
                driver.calls = TEXT("%s%s%s", driver.calls, isempty(driver.calls) ? "" : " ", name);
                (void) fprintf(stderr, "driver at %s: %s\n", duration_format(clock_monotonic()).text, name);
        }
        /* Both requests start with the volume's id. */
        if (TEXT_IN(name, "Stage", "Publish") && fake_csi.on_set_up)
                fake_csi.on_set_up(((const Csi__NodeStageVolumeRequest *) request)->volume_id);
}

usec_t fake_csi_serve(const GrpcMethod *method, const void *request, void *response, GrpcReply *reply) {
        const char *rest = startswith(method->path, "/csi.v1.Node/Node"), *name;
        FakeCsiFault fault;

        *reply = (GrpcReply){ GRPC_OK, "", response };
        if (!rest) {
                if (endswith(method->path, "/GetInfo"))
                        describe_plugin(response);
                return 0;
        }

        name = TEXT("%.*s", (int) (strlen(rest) - (endswith(rest, "Volume") ? strlen("Volume") : 0)), rest);
        fault = streq(name, fake_csi.faulty_method) ? fake_csi.fault : CSI_FAULT_NONE;
        record(name, request);
        if (fault != CSI_FAULT_REFUSE && fault != CSI_FAULT_HANG && fault != CSI_FAULT_LIE)
                work(name, request, response);

        if (fault == CSI_FAULT_REFUSE)
                *reply = (GrpcReply){ fake_csi.refusal_code, fake_csi.refusal };
        if (fault == CSI_FAULT_ABORT)
                *reply = (GrpcReply){ GRPC_ABORTED, "busy" };
        return fault == CSI_FAULT_HANG || fault == CSI_FAULT_LOST_ANSWER ? USEC_INFINITY : 0;
}
