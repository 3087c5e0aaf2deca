/* SPDX-License-Identifier: GPL-2.0-or-later */
/* /stats/summary */
#include "metrics/formats.h"

static json_t *known(int64_t metric) {
        return metric >= 0 ? json_integer(metric) : NULL;
}

static json_t *psi_line_stats(const PsiLine *line) {
        return json_pack("{s:I, s:f, s:f, s:f}", "total", (json_int_t) line->total, "avg10", line->avg10,
                         "avg60", line->avg60, "avg300", line->avg300);
}

static json_t *psi_stats(const Psi *psi) {
        return psi->some.is_known ? json_pack("{s:o, s:o}", "full", psi_line_stats(&psi->full), "some",
                                              psi_line_stats(&psi->some))
                                  : NULL;
}

static json_t *io_stats(const Snapshot *snapshot, const CgroupSample *sample) {
        json_t *psi = psi_stats(&sample->psi[PSI_IO]);

        return psi ? json_pack("{s:o, s:o}", "time", json_timestamp(snapshot->time), "psi", psi) : NULL;
}

static json_t *cpu_stats(const Snapshot *snapshot, const CgroupSample *sample) {
        return json_build((JsonMembers){
                { "time", json_timestamp(snapshot->time) },
                { "usageNanoCores", json_integer(sample->nano_cores) },
                { "usageCoreNanoSeconds", json_integer(sample->usage.of[METRIC_CPU] * 1000) },
                { "psi", psi_stats(&sample->psi[PSI_CPU]) },
        });
}

static json_t *memory_stats(const Snapshot *snapshot, const CgroupSample *sample) {
        const int64_t *of = sample->usage.of;
        int64_t limit =
                sample->level == LEVEL_NODE ? snapshot->machine.memory_bytes : of[METRIC_MEMORY_LIMIT];

        return json_build((JsonMembers){
                { "time", json_timestamp(snapshot->time) },
                { "availableBytes",
                  limit > 0 ? json_integer(MAX(limit - of[METRIC_WORKING_SET], 0)) : NULL },
                { "usageBytes", known(of[METRIC_MEMORY]) },
                { "workingSetBytes", known(of[METRIC_WORKING_SET]) },
                { "rssBytes", known(of[METRIC_RSS]) },
                { "pageFaults", known(of[METRIC_FAULTS]) },
                { "majorPageFaults", known(of[METRIC_MAJOR_FAULTS]) },
                { "psi", psi_stats(&sample->psi[PSI_MEMORY]) },
        });
}

static json_t *interface_stats(const Interface *interface) {
        return json_build((JsonMembers){
                { "name", json_text(interface->name) },
                { "rxBytes", known((int64_t) interface->of[TRAFFIC_RECEIVED_BYTES]) },
                { "rxErrors", known((int64_t) interface->of[TRAFFIC_RECEIVE_ERRORS]) },
                { "txBytes", known((int64_t) interface->of[TRAFFIC_SENT_BYTES]) },
                { "txErrors", known((int64_t) interface->of[TRAFFIC_SEND_ERRORS]) },
        });
}

/* The counters of eth0, or else of the first interface, are repeated at the top level. */
static json_t *network_stats(const Snapshot *snapshot, const CgroupSample *sample) {
        const Interface *primary = sample->interfaces.items;
        json_t *all, *stats;

        if (sample->interfaces.count == 0)
                return NULL;

        all = json_array();
        FOREACH_ITEM(interface, sample->interfaces) {
                json_append(&all, interface_stats(interface));
                primary = streq(interface->name, "eth0") ? interface : primary;
        }
        stats = interface_stats(primary);
        (void) json_object_set_new(stats, "time", json_timestamp(snapshot->time));
        (void) json_object_set_new(stats, "interfaces", all);
        return stats;
}

static json_t *stats_of(const Snapshot *snapshot, const CgroupSample *sample) {
        return json_build((JsonMembers){
                { "name", json_string(sample->level == LEVEL_TREE ? "pods" : sample->container) },
                { "startTime", json_timestamp(sample->started) },
                { "cpu", cpu_stats(snapshot, sample) },
                { "memory", memory_stats(snapshot, sample) },
                { "io", io_stats(snapshot, sample) },
                { "network", network_stats(snapshot, sample) },
        });
}

static json_t *node_members(const Snapshot *snapshot) {
        const Availability *bytes = &snapshot->disk.bytes, *inodes = &snapshot->disk.inodes;
        json_t *disk = json_build((JsonMembers){
                { "time", json_timestamp(snapshot->time) },
                { "capacityBytes", json_integer(bytes->capacity) },
                { "availableBytes", json_integer(bytes->available) },
                { "usedBytes", json_integer(snapshot->disk.used_bytes) },
                { "inodes", json_integer(inodes->capacity) },
                { "inodesFree", json_integer(inodes->available) },
                { "inodesUsed", json_integer(inodes->capacity - inodes->available) },
        });

        return json_pack("{s:s, s:[], s:o, s:{s:o, s:I, s:I}}", "nodeName", snapshot->node_name,
                         "systemContainers", "fs", disk, "rlimit", "time", json_timestamp(snapshot->time),
                         "maxpid", (json_int_t) snapshot->pids.capacity, "curproc",
                         (json_int_t) (snapshot->pids.capacity - snapshot->pids.available));
}

static json_t *pod_members(const CgroupSample *pod) {
        return json_pack("{s:{s:s, s:s, s:s}, s:[], s:{s:I}}", "podRef", "name", pod->pod, "namespace",
                         pod->namespace, "uid", pod->uid, "containers", "process_stats", "process_count",
                         (json_int_t) MAX(pod->usage.of[METRIC_TASKS], 0));
}

json_t *stats_summary(const Snapshot *snapshot) {
        _cleanup_json_ json_t *node = node_members(snapshot), *pods = json_array();
        json_t *containers = json_object_get(node, "systemContainers");
        int r = 0;

        FOREACH_ITEM(sample, snapshot->samples) {
                _cleanup_json_ json_t *stats = sample->is_measured ? stats_of(snapshot, sample) : NULL;

                if (!sample->is_measured)
                        continue;
                if (sample->level == LEVEL_NODE)
                        r |= json_object_update(node, stats);
                else if (sample->level == LEVEL_POD) {
                        r |= json_object_update_new(stats, pod_members(sample));
                        r |= json_array_append(pods, stats);
                        containers = r < 0 ? NULL : json_object_get(stats, "containers");
                } else
                        r |= json_array_append(containers, stats);
        }
        return r < 0 ? NULL : json_pack("{s:O, s:O}", "node", node, "pods", pods);
}
