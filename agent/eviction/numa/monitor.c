/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/numa/monitor.h"

#include "api/pod/resources.h"
#include "base/file.h"
#include "cgroup/memory.h"
#include "eviction/numa/shortage.h"
#include "topology/sysfs.h"

/* The kernel signals nothing when one NUMA node fills up, so the nodes are read more often as they do. */
#define FASTEST_BYTES_PER_SEC GIB
#define INTERVAL_MIN_USEC (250 * USEC_PER_MSEC)
#define INTERVAL_MAX_USEC (2 * USEC_PER_SEC)
#define RESERVES_USEC USEC_PER_MINUTE
#define RELEASE_USEC (10 * USEC_PER_SEC) /* for a killed pod to free its memory */

struct NumaMonitor {
        HousekeeperContext context;
        const Assignments *assignments;
        Timer timer;
        int64_t reserves[NUMA_NODES_MAX]; /* see KernelReserve */
        usec_t reserves_due;
};

/* One look at the NUMA nodes that some container is pinned to. A Candidate's id is its position in "pods",
 * from 1. */
typedef struct Scan {
        const NumaMonitor *monitor;
        NumaMask nodes;
        CpuSet ids;
        NumaObservation observed;
        const PodView **pods;
        Candidate *candidates;
        size_t count;
} Scan;

static void scan_done(Scan *scan) {
        free(scan->pods);
        free(scan->candidates);
}

static void read_reserves(NumaMonitor *monitor) {
        _cleanup_(node_meter_close) NodeMeter meter = NODE_METER_CLOSED;
        const Topology *topology = &monitor->assignments->topology;

        if (node_meter_open(&meter) >= 0)
                for (size_t i = 0; i < topology->nodes.count; i++)
                        monitor->reserves[i] =
                                node_meter_numa_reserve(&meter, topology->nodes.items[i].id).bytes;
}

static int read_available(const NumaMonitor *monitor, NumaMask nodes, int64_t *ret) {
        *ret = 0;
        FOREACH_NUMA(index, nodes) {
                _cleanup_free_ char *meminfo = NULL;
                int r = file_read(AT(SYSFS_DEVICES "/node/node%i/meminfo",
                                     monitor->assignments->topology.nodes.items[index].id),
                                  64 * KIB, &meminfo, NULL);

                if (r < 0)
                        return r;
                *ret += MAX(numa_meminfo_available(meminfo) - monitor->reserves[index], 0);
        }
        return 0;
}

static int64_t read_bytes_on_nodes(const PodView *pod, const CpuSet *ids) {
        _cleanup_free_ char *stat = NULL;

        return file_read(FILE_PATH(CGROUP_MOUNT "%s/memory.numa_stat", pod->record->cgroup.text), MIB, &stat,
                         NULL) < 0
                       ? 0
                       : numa_stat_unreclaimable(stat, ids);
}

static int64_t pinned_request_bytes(const Scan *scan, const PodView *pod) {
        const PodAssignment *assignment =
                pod_assignment_find(scan->monitor->assignments, pod->record->spec->metadata.uid);
        int64_t bytes = 0;

        if (assignment)
                FOREACH_ITEM(container, assignment->containers)
                        bytes += container->memory_nodes == scan->nodes ? container->memory.bytes[0] : 0;
        return bytes;
}

static void scan_pod(Scan *scan, const PodView *pod) {
        const PodSpec *spec = pod->record->spec;
        int64_t on_nodes = read_bytes_on_nodes(pod, &scan->ids), requested = pinned_request_bytes(scan, pod);
        const MemoryUse use = cgroup_memory_use(&pod->record->cgroup);
        Candidate candidate = {
                .id = (int64_t) scan->count + 1,
                .priority = pod_eviction_priority(spec, scan->monitor->context.node->cluster),
                .request = quantity_to_units(pod_request(spec, RESOURCE_MEMORY)),
                .usage = use.unreclaimable_bytes,
                .charged_bytes = use.charged_bytes,
                .working_set_bytes = use.working_set_bytes,
                .kubelet_request_bytes = pod_kubelet_request(spec, RESOURCE_MEMORY),
        };

        scan->observed.unused_request_bytes += MAX(requested - on_nodes, 0);
        if (requested == 0 && numa_complete_candidate(&candidate, on_nodes)) {
                scan->pods[scan->count] = pod;
                scan->candidates[scan->count++] = candidate;
        }
}

/* Returns false if no decision can be made now. That includes the time until an evicted pod's memory is
 * back. */
static bool scan_pods(Scan *scan) {
        const NodeView *view = scan->monitor->context.view;
        size_t count = 1;

        FOREACH_POD_VIEW(pod, view->pods) {
                if (pod->state->stop_reason == POD_STOP_EVICTED &&
                    clock_monotonic() < pod->state->stop_deadline + RELEASE_USEC &&
                    read_bytes_on_nodes(pod, &scan->ids) > 0)
                        return false;
                count++;
        }
        scan->pods = calloc(count, sizeof(PodView *));
        scan->candidates = calloc(count, sizeof(Candidate));
        if (!scan->pods || !scan->candidates)
                return false;

        FOREACH_POD_VIEW(pod, view->pods)
                if (pod->state->cgroup != SETUP_ABSENT && !pod_is_terminal(pod->state))
                        scan_pod(scan, pod);
        return true;
}

static PodName name_of(int64_t id, void *userdata) {
        const Scan *scan = userdata;
        const Metadata *metadata = &scan->pods[id - 1]->record->spec->metadata;
        const Eviction *eviction = scan->monitor->context.actions->get_eviction(scan->pods[id - 1]);

        return (PodName){ metadata->namespace, metadata->name, metadata->uid,
                          eviction ? eviction->message : NULL };
}

static bool evict(Scan *scan, const Decision *decision, const Candidate *victim, const char *ids) {
        const HousekeeperContext *context = &scan->monitor->context;
        const PodView *pod = scan->pods[victim->id - 1];
        Eviction eviction = {
                .time = clock_realtime(),
                .grace = eviction_grace(SIGNAL_MEMORY, &decision->shortage,
                                        pod->record->spec->grace_seconds * USEC_PER_SEC,
                                        &context->node->config->eviction),
                .woken_by = WAKE_TIMER,
        };

        eviction_describe(decision, victim, name_of, scan, &eviction);
        TEXT_APPEND(eviction.message,
                    " The shortage was on NUMA node %s, to which other pods' memory is pinned.", ids);
        return context->actions->evict(pod, &eviction,
                                       json_pack("{s:s}", "starved_resource", RESOURCE_MEMORY));
}

static void relieve(Scan *scan) {
        const HousekeeperContext *context = &scan->monitor->context;
        Decision decision =
                         numa_decision(&scan->observed, &context->node->config->eviction, clock_monotonic()),
                 excerpt;
        _cleanup_(arena_done) Arena arena = {};
        const char *ids = strempty(cpuset_format(&arena, &scan->ids));
        Candidate kept[DECISION_PODS_MAX];
        bool has_evicted = false;
        json_t *record;

        decision.pods = scan->candidates;
        decision.n_pods = scan->count;
        decide(&decision);
        for (size_t i = 0; i < decision.n_pods; i++)
                if (decision.pods[i].victim && evict(scan, &decision, &decision.pods[i], ids))
                        has_evicted = true;
        if (!has_evicted)
                return;

        decision_copy_for_record(&decision, kept, &excerpt);
        record = decision_record(&excerpt, decision.n_pods, name_of, scan);
        (void) json_object_set_new(json_object_get(record, "shortage"), "numaNodes", json_string(ids));
        (void) history_add(context->history, record);
}

/* Returns when to look at these nodes again. */
static usec_t check_nodes(const NumaMonitor *monitor, NumaMask nodes) {
        const Node *node = monitor->context.node;
        _cleanup_(scan_done)
                Scan scan = { monitor, nodes, topology_node_ids(&monitor->assignments->topology, nodes),
                              .observed = { .unused_request_bytes = INT64_MAX,
                                            .machine_bytes = node->machine->memory_bytes } };
        int64_t margin;

        if (read_available(monitor, nodes, &scan.observed.available_bytes) < 0)
                return INTERVAL_MAX_USEC;
        margin = scan.observed.available_bytes - numa_threshold(&scan.observed, &node->config->eviction);
        if (margin >= 0)
                return MAX(margin / (FASTEST_BYTES_PER_SEC / USEC_PER_SEC), INTERVAL_MIN_USEC);

        scan.observed.unused_request_bytes = 0;
        if (scan_pods(&scan))
                relieve(&scan);
        return USEC_PER_SEC; /* a node may stay full for good, and reading every pod takes a while */
}

static void check(void *userdata) {
        NumaMonitor *monitor = userdata;
        const Node *node = monitor->context.node;
        const NumaMask all = topology_all_nodes(&monitor->assignments->topology);
        /* Groups are indexed by their lowest node. The memory manager lets no two overlap. */
        NumaMask groups[NUMA_NODES_MAX] = {};
        usec_t now = clock_monotonic(), delay = INTERVAL_MAX_USEC;

        if (now >= monitor->reserves_due) {
                read_reserves(monitor);
                monitor->reserves_due = now + RESERVES_USEC;
        }

        FOREACH_ITEM(pod, monitor->assignments->pods)
                FOREACH_ITEM(container, pod->containers)
                        if (container->memory_nodes != 0 && container->memory_nodes != all)
                                groups[__builtin_ctzll(container->memory_nodes)] = container->memory_nodes;
        for (size_t i = 0; i < NUMA_NODES_MAX && node->pods_listed && !node->exiting; i++)
                if (groups[i] != 0)
                        delay = usec_earlier(delay, check_nodes(monitor, groups[i]));
        timer_set(&monitor->timer, now + delay);
}

NumaMonitor *numa_monitor_free(NumaMonitor *monitor) {
        if (monitor)
                timer_done(&monitor->timer);
        return mfree(monitor);
}

int numa_monitor_new(const HousekeeperContext *context, const Assignments *assignments, NumaMonitor **ret) {
        NumaMonitor *monitor;

        *ret = NULL;
        if (!assignments || !assignments->policies.pins_memory || assignments->topology.nodes.count < 2)
                return 0;

        monitor = NEW(NumaMonitor, .context = *context, .assignments = assignments);
        if (!monitor || timer_init(&monitor->timer, context->node->event, check, monitor) < 0) {
                free(monitor);
                return -ENOMEM;
        }
        timer_set(&monitor->timer, 0);
        *ret = monitor;
        return 0;
}
