/* SPDX-License-Identifier: GPL-2.0-or-later */
/* /metrics/cadvisor and /metrics/resource */
#include "metrics/formats.h"

typedef struct Family {
        const char *name, *help;
        Metric metric;
} Family;

static double value_of(const Family *family, const CgroupSample *sample) {
        int64_t metric = sample->usage.of[family->metric];

        return strstr(family->name, "_seconds") ? to_seconds(metric) : (double) metric;
}

/* The state of one /metrics/cadvisor. */
typedef struct CadvisorWriter {
        Exposition *exposition;
        const Snapshot *snapshot;
        LabelsSpan (
                *spans)[2]; /* for each of the snapshot's samples: without a name and an image, and with */
} CadvisorWriter;

/* Queries tell a container from the cgroups around it by its name or its image. An interface belongs to the
 * sandbox, which has an image and no name. */
static void expose_for(const CadvisorWriter *writer, const CgroupSample *sample, const char *label,
                       const char *label_value, double value) {
        bool is_run = sample->level == LEVEL_CONTAINER || streq(label, "interface");

        expose_shared(writer->exposition, &writer->spans[sample - writer->snapshot->samples.items][is_run],
                      LABELS("container", sample->container, "id", sample->cgroup.text, "image",
                             is_run ? sample->image : NULL, "name", is_run ? sample->id : NULL, "namespace",
                             sample->namespace, "pod", sample->pod),
                      LABELS(label, label_value), value);
}

static void expose_traffic(const CadvisorWriter *writer) {
        static const char *const families[TRAFFIC_COUNT][2] = {
                { "container_network_receive_bytes_total", "Bytes received." },
                { "container_network_receive_packets_total", "Packets received." },
                { "container_network_receive_errors_total", "Errors in receiving." },
                { "container_network_receive_packets_dropped_total", "Packets dropped on the way in." },
                { "container_network_transmit_bytes_total", "Bytes sent." },
                { "container_network_transmit_packets_total", "Packets sent." },
                { "container_network_transmit_errors_total", "Errors in sending." },
                { "container_network_transmit_packets_dropped_total", "Packets dropped on the way out." },
        };

        for (Traffic traffic = 0; traffic < TRAFFIC_COUNT; traffic++) {
                expose_family(writer->exposition, families[traffic][0], families[traffic][1]);
                FOREACH_ITEM(sample, writer->snapshot->samples)
                        FOREACH_ITEM(interface, sample->interfaces)
                                expose_for(writer, sample, "interface", interface->name,
                                           (double) interface->of[traffic]);
        }
}

static void expose_disk_io(const CadvisorWriter *writer) {
        static const char *const families[IO_COUNTER_COUNT][2] = {
                { "container_fs_reads_bytes_total", "Bytes read from a block device." },
                { "container_fs_writes_bytes_total", "Bytes written to a block device." },
                { "container_fs_reads_total", "Reads from a block device." },
                { "container_fs_writes_total", "Writes to a block device." },
        };

        for (IoCounter counter = 0; counter < IO_COUNTER_COUNT; counter++) {
                expose_family(writer->exposition, families[counter][0], families[counter][1]);
                FOREACH_ITEM(sample, writer->snapshot->samples)
                        FOREACH_ITEM(disk, sample->disks)
                                expose_for(writer, sample, "device", disk->device,
                                           (double) disk->of[counter]);
        }
}

static void expose_file_system(const CadvisorWriter *writer) {
        const FileSystem *disk = &writer->snapshot->disk;
        const struct {
                const char *name, *type, *help;
                int64_t value;
        } families[] = {
                { "container_fs_limit_bytes", "gauge", "The size of the file system.",
                  disk->bytes.capacity },
                { "container_fs_usage_bytes", "gauge", "Bytes in use on the file system.",
                  disk->used_bytes },
                { "container_fs_inodes_free", "gauge", "Free inodes of the file system.",
                  disk->inodes.available },
                /* Untyped, because only a counter's name may end in _total. */
                { "container_fs_inodes_total", "untyped", "Inodes of the file system.",
                  disk->inodes.capacity },
        };

        for (size_t i = 0; i < ELEMENTSOF(families) && disk->bytes.capacity > 0; i++) {
                expose_typed_family(writer->exposition, families[i].name, families[i].type,
                                    families[i].help);
                expose_for(writer, writer->snapshot->samples.items, "device", writer->snapshot->disk_device,
                           (double) families[i].value);
        }
}

static void expose_psi(const CadvisorWriter *writer, PsiResource resource, bool is_full) {
        static const char *const names[PSI_RESOURCE_COUNT][2] = {
                { "container_pressure_cpu_waiting_seconds_total",
                  "container_pressure_cpu_stalled_seconds_total" },
                { "container_pressure_memory_waiting_seconds_total",
                  "container_pressure_memory_stalled_seconds_total" },
                { "container_pressure_io_waiting_seconds_total",
                  "container_pressure_io_stalled_seconds_total" },
        };

        expose_family(writer->exposition, names[resource][is_full],
                      is_full ? "Time in which all tasks that were not idle waited."
                              : "Time in which some task waited.");
        FOREACH_ITEM(sample, writer->snapshot->samples) {
                const PsiLine *line = is_full ? &sample->psi[resource].full : &sample->psi[resource].some;

                if (line->is_known)
                        expose_for(writer, sample, NULL, NULL, to_seconds(line->total));
        }
}

void expose_cadvisor(Exposition *exposition, const Snapshot *snapshot) {
        static const Family families[] = {
                { "container_cpu_usage_seconds_total", "CPU time used.", METRIC_CPU },
                { "container_cpu_user_seconds_total", "CPU time used in user mode.", METRIC_CPU_USER },
                { "container_cpu_system_seconds_total", "CPU time used in the kernel.", METRIC_CPU_SYSTEM },
                { "container_cpu_cfs_periods_total", "Periods in which a CPU limit was enforced.",
                  METRIC_PERIODS },
                { "container_cpu_cfs_throttled_periods_total", "Periods in which the CPU limit was reached.",
                  METRIC_THROTTLED_PERIODS },
                { "container_cpu_cfs_throttled_seconds_total", "Time held back by the CPU limit.",
                  METRIC_THROTTLED },
                { "container_spec_cpu_quota", "Microseconds of CPU time allowed in a period.",
                  METRIC_QUOTA },
                { "container_spec_cpu_period", "Microseconds in a period.", METRIC_PERIOD },
                { "container_memory_usage_bytes", "All memory charged.", METRIC_MEMORY },
                { "container_memory_working_set_bytes", "Memory charged, less inactive page cache.",
                  METRIC_WORKING_SET },
                { "container_memory_rss", "Bytes of anonymous memory.", METRIC_RSS },
                { "container_memory_cache", "Bytes of page cache.", METRIC_CACHE },
                { "container_memory_mapped_file", "Bytes of mapped files.", METRIC_MAPPED },
                { "container_memory_swap", "Bytes in swap.", METRIC_SWAP },
                { "container_spec_memory_limit_bytes", "The memory limit, or 0.", METRIC_MEMORY_LIMIT },
                { "container_oom_events_total", "Processes killed by the kernel for lack of memory.",
                  METRIC_OOM_KILLS },
                { "container_threads", "Threads in all processes.", METRIC_TASKS },
        };
        _cleanup_free_ void *spans = calloc(snapshot->samples.count, sizeof(LabelsSpan[2]));
        const CadvisorWriter writer = { exposition, snapshot, spans };

        if (!spans) {
                exposition->is_exhausted = true;
                return;
        }

        expose_single(exposition, "machine_cpu_cores", "Logical CPUs.",
                      (double) snapshot->machine.cpu_millis / 1000);
        expose_single(exposition, "machine_memory_bytes", "Installed memory.",
                      (double) snapshot->machine.memory_bytes);

        for (const Family *family = families; family < families + ELEMENTSOF(families); family++) {
                expose_family(exposition, family->name, family->help);
                FOREACH_ITEM(sample, snapshot->samples)
                        if (sample->is_measured && sample->usage.of[family->metric] >= 0)
                                expose_for(&writer, sample, family->metric == METRIC_CPU ? "cpu" : NULL,
                                           "total", value_of(family, sample));
        }

        expose_family(exposition, "container_start_time_seconds", "When it started, since the epoch.");
        FOREACH_ITEM(sample, snapshot->samples)
                if (sample->is_measured && sample->level >= LEVEL_POD)
                        expose_for(&writer, sample, NULL, NULL, to_seconds(sample->started));
        expose_family(exposition, "container_last_seen",
                      "When it was last measured, in seconds since the epoch.");
        FOREACH_ITEM(sample, snapshot->samples)
                if (sample->is_measured)
                        expose_for(&writer, sample, NULL, NULL, to_seconds(snapshot->time));
        expose_traffic(&writer);
        expose_disk_io(&writer);
        expose_file_system(&writer);
        for (PsiResource resource = 0; resource < PSI_RESOURCE_COUNT; resource++) {
                expose_psi(&writer, resource, /* is_full= */ false);
                expose_psi(&writer, resource, /* is_full= */ true);
        }
}

static void expose_resource_sample(Exposition *exposition, const CgroupSample *sample, double value) {
        Labels all = { "container", sample->container, "namespace", sample->namespace,
                       "pod",       sample->pod,       NULL };

        expose(exposition, sample->container ? all : sample->pod ? all + 2 : NULL, value);
}

void expose_resources(Exposition *exposition, const Snapshot *snapshot) {
        static const struct {
                SampleLevel level;
                Family family;
        } families[] = {
                { LEVEL_NODE, { "node_cpu_usage_seconds_total", "CPU time used.", METRIC_CPU } },
                { LEVEL_NODE,
                  { "node_memory_working_set_bytes", "Memory in use, less inactive page cache.",
                    METRIC_WORKING_SET } },
                { LEVEL_NODE, { "node_swap_usage_bytes", "Bytes in swap.", METRIC_SWAP } },
                { LEVEL_POD, { "pod_cpu_usage_seconds_total", "CPU time used.", METRIC_CPU } },
                { LEVEL_POD,
                  { "pod_memory_working_set_bytes", "Memory charged, less inactive page cache.",
                    METRIC_WORKING_SET } },
                { LEVEL_POD, { "pod_swap_usage_bytes", "Bytes in swap.", METRIC_SWAP } },
                { LEVEL_CONTAINER, { "container_cpu_usage_seconds_total", "CPU time used.", METRIC_CPU } },
                { LEVEL_CONTAINER,
                  { "container_memory_working_set_bytes", "Memory charged, less inactive page cache.",
                    METRIC_WORKING_SET } },
                { LEVEL_CONTAINER, { "container_swap_usage_bytes", "Bytes in swap.", METRIC_SWAP } },
        };

        expose_single(exposition, "resource_scrape_error", "Whether the node could not be measured.",
                      !snapshot->samples.items->is_measured);
        expose_family(exposition, "container_start_time_seconds", "When it started, since the epoch.");
        FOREACH_ITEM(sample, snapshot->samples)
                if (sample->is_measured && sample->level == LEVEL_CONTAINER)
                        expose_resource_sample(exposition, sample, to_seconds(sample->started));

        /* metrics-server takes its rates from these. */
        exposition->timestamp = snapshot->time;
        for (size_t i = 0; i < ELEMENTSOF(families); i++) {
                expose_family(exposition, families[i].family.name, families[i].family.help);
                FOREACH_ITEM(sample, snapshot->samples)
                        if (sample->is_measured && sample->level == families[i].level &&
                            sample->usage.of[families[i].family.metric] >= 0)
                                expose_resource_sample(exposition, sample,
                                                       value_of(&families[i].family, sample));
        }
}
