/* SPDX-License-Identifier: GPL-2.0-or-later */
/* /metrics/cadvisor and /metrics/resource */
#include "metrics/formats.h"

typedef struct Family {
        const char *name, *help;
        Figure figure;
} Family;

static void begin_family(Exposition *exposition, const char *name, const char *help) {
        expose_family(exposition, name, endswith(name, "_total") ? "counter" : "gauge", help);
}

static double value_of(const Family *family, const Consumer *consumer) {
        int64_t figure = consumer->usage.of[family->figure];

        return strstr(family->name, "_seconds") ? to_seconds(figure) : (double) figure;
}

/* Queries tell a container from the cgroups around it by its name or its image. An interface belongs to the
 * sandbox, which has an image and no name. */
static void expose_for(const Exposition *exposition, const Consumer *consumer, const char *label,
                       const char *label_value, double value) {
        bool is_run = consumer->level == LEVEL_CONTAINER || streq(label, "interface");

        expose(exposition,
               LABELS("container", consumer->container, "id", consumer->cgroup.text, "image",
                      is_run ? consumer->image : NULL, "name", is_run ? consumer->id : NULL, "namespace",
                      consumer->namespace, "pod", consumer->pod, label, label_value),
               value);
}

static void expose_traffic(Exposition *exposition, const Snapshot *snapshot) {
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
                begin_family(exposition, families[traffic][0], families[traffic][1]);
                FOREACH_ITEM(consumer, snapshot->consumers)
                        FOREACH_ITEM(interface, consumer->interfaces)
                                expose_for(exposition, consumer, "interface", interface->name,
                                           (double) interface->of[traffic]);
        }
}

void expose_cadvisor(Exposition *exposition, const Snapshot *snapshot) {
        static const Family families[] = {
                { "container_cpu_usage_seconds_total", "CPU time used.", FIGURE_CPU },
                { "container_cpu_user_seconds_total", "CPU time used in user mode.", FIGURE_CPU_USER },
                { "container_cpu_system_seconds_total", "CPU time used in the kernel.", FIGURE_CPU_SYSTEM },
                { "container_cpu_cfs_periods_total", "Periods in which a CPU limit was enforced.",
                  FIGURE_PERIODS },
                { "container_cpu_cfs_throttled_periods_total", "Periods in which the CPU limit was reached.",
                  FIGURE_THROTTLED_PERIODS },
                { "container_cpu_cfs_throttled_seconds_total", "Time held back by the CPU limit.",
                  FIGURE_THROTTLED },
                { "container_spec_cpu_quota", "Microseconds of CPU time allowed in a period.",
                  FIGURE_QUOTA },
                { "container_spec_cpu_period", "Microseconds in a period.", FIGURE_PERIOD },
                { "container_memory_usage_bytes", "All memory charged.", FIGURE_MEMORY },
                { "container_memory_working_set_bytes", "Memory charged, less inactive page cache.",
                  FIGURE_WORKING_SET },
                { "container_memory_rss", "Bytes of anonymous memory.", FIGURE_RSS },
                { "container_memory_cache", "Bytes of page cache.", FIGURE_CACHE },
                { "container_memory_mapped_file", "Bytes of mapped files.", FIGURE_MAPPED },
                { "container_memory_swap", "Bytes in swap.", FIGURE_SWAP },
                { "container_spec_memory_limit_bytes", "The memory limit, or 0.", FIGURE_MEMORY_LIMIT },
                { "container_oom_events_total", "Processes killed by the kernel for lack of memory.",
                  FIGURE_OOM_KILLS },
                { "container_threads", "Threads in all processes.", FIGURE_TASKS },
        };

        expose_single(exposition, "machine_cpu_cores", "gauge", "Logical CPUs.",
                      (double) snapshot->machine.cpu_millis / 1000);
        expose_single(exposition, "machine_memory_bytes", "gauge", "Installed memory.",
                      (double) snapshot->machine.memory_bytes);

        for (const Family *family = families; family < families + ELEMENTSOF(families); family++) {
                begin_family(exposition, family->name, family->help);
                FOREACH_ITEM(consumer, snapshot->consumers)
                        if (consumer->is_measured && consumer->usage.of[family->figure] >= 0)
                                expose_for(exposition, consumer, family->figure == FIGURE_CPU ? "cpu" : NULL,
                                           "total", value_of(family, consumer));
        }

        begin_family(exposition, "container_start_time_seconds", "When it started, since the epoch.");
        FOREACH_ITEM(consumer, snapshot->consumers)
                if (consumer->is_measured && consumer->level >= LEVEL_POD)
                        expose_for(exposition, consumer, NULL, NULL, to_seconds(consumer->started));
        begin_family(exposition, "container_last_seen",
                     "When it was last measured, in seconds since the epoch.");
        FOREACH_ITEM(consumer, snapshot->consumers)
                if (consumer->is_measured)
                        expose_for(exposition, consumer, NULL, NULL, to_seconds(snapshot->time));
        expose_traffic(exposition, snapshot);
}

static void expose_briefly(const Exposition *exposition, const Consumer *consumer, double value) {
        Labels all = { "container", consumer->container, "namespace", consumer->namespace,
                       "pod",       consumer->pod,       NULL };

        expose(exposition, consumer->container ? all : consumer->pod ? all + 2 : NULL, value);
}

void expose_resources(Exposition *exposition, const Snapshot *snapshot) {
        static const struct {
                Level level;
                Family family;
        } families[] = {
                { LEVEL_NODE, { "node_cpu_usage_seconds_total", "CPU time used.", FIGURE_CPU } },
                { LEVEL_NODE,
                  { "node_memory_working_set_bytes", "Memory in use, less inactive page cache.",
                    FIGURE_WORKING_SET } },
                { LEVEL_POD, { "pod_cpu_usage_seconds_total", "CPU time used.", FIGURE_CPU } },
                { LEVEL_POD,
                  { "pod_memory_working_set_bytes", "Memory charged, less inactive page cache.",
                    FIGURE_WORKING_SET } },
                { LEVEL_CONTAINER, { "container_cpu_usage_seconds_total", "CPU time used.", FIGURE_CPU } },
                { LEVEL_CONTAINER,
                  { "container_memory_working_set_bytes", "Memory charged, less inactive page cache.",
                    FIGURE_WORKING_SET } },
        };

        expose_single(exposition, "resource_scrape_error", "gauge",
                      "Whether the node could not be measured.", !snapshot->consumers.items->is_measured);
        begin_family(exposition, "container_start_time_seconds", "When it started, since the epoch.");
        FOREACH_ITEM(consumer, snapshot->consumers)
                if (consumer->is_measured && consumer->level == LEVEL_CONTAINER)
                        expose_briefly(exposition, consumer, to_seconds(consumer->started));

        /* metrics-server takes its rates from these. */
        exposition->timestamp = snapshot->time;
        for (size_t i = 0; i < ELEMENTSOF(families); i++) {
                begin_family(exposition, families[i].family.name, families[i].family.help);
                FOREACH_ITEM(consumer, snapshot->consumers)
                        if (consumer->is_measured && consumer->level == families[i].level)
                                expose_briefly(exposition, consumer,
                                               value_of(&families[i].family, consumer));
        }
}
