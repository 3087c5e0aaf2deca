/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/explain.h"

#include <inttypes.h>

#include "api/pod/resources.h"
#include "base/text.h"

/* "100Mi (app) + 100Mi (proxy) + 120Mi (overhead) = 320Mi". */
static const char *sum_in_words(Arena *arena, const PodSpec *spec, Bound bound, const char *resource) {
        const Resource *pod_level = resource_find(&spec->resources.bounds[bound], resource);
        Aggregate aggregate = pod_aggregate(spec, bound, resource);
        Quantity overhead = resource_get(&spec->overhead, resource);
        Quantity total = quantity_add(pod_effective(spec, bound, resource), overhead);
        _cleanup_free_ char *buffer = NULL, *terms = NULL;
        unsigned n_terms = 0;
        size_t size;
        FILE *out;

        out = open_memstream(&buffer, &size);
        if (!out)
                return "";

#define TERM(quantity, ...)                                                                               \
        do {                                                                                              \
                (void) fprintf(out, "%s%s ", n_terms++ > 0 ? " + " : "", quantity_format(quantity).text); \
                (void) fprintf(out, __VA_ARGS__);                                                         \
        } while (0)

        if (pod_level)
                TERM(pod_level->quantity, "(pod level)");
        FOREACH_ITEM(container, spec->containers) {
                Quantity own = resource_get(&container->resources.bounds[bound], resource);

                if (!pod_level && own.nanos > 0 && aggregate_includes(&aggregate, container))
                        TERM(own, "(%s%s)", container->name,
                             container == aggregate.peak ? ", the init peak" : "");
        }
        if (overhead.nanos > 0)
                TERM(overhead, "(overhead)");
#undef TERM

        if (n_terms != 1)
                (void) fprintf(out, "%s%s", n_terms > 0 ? " = " : "", quantity_format(total).text);
        terms = text_stream_finish(out, &buffer);
        return strempty(arena_printf(arena, "%s %s", bound_to_field(bound), strempty(terms)));
}

static const char *explain_weight(Arena *arena, const PodSpec *spec, const CgroupLimits *limits) {
        if (pod_qos_class(spec) == QOS_BEST_EFFORT)
                return "a BestEffort pod has the lowest weight";
        return arena_printf(arena, "%s, which is %" PRIi64 " shares; 1 + (%" PRIi64 " - 2) * 9999 / 262142",
                            sum_in_words(arena, spec, BOUND_REQUEST, RESOURCE_CPU), limits->cpu_shares,
                            limits->cpu_shares);
}

static const char *explain_limit(Arena *arena, const PodSpec *spec, const char *resource) {
        const ContainerSpec *unlimited = pod_unlimited_container(spec, resource);

        if (unlimited)
                return arena_printf(arena, "container %s has no %s limit, so the pod has none",
                                    unlimited->name, resource);
        return sum_in_words(arena, spec, BOUND_LIMIT, resource);
}

static const char *explain_quota(Arena *arena, const PodSpec *spec, const Config *config,
                                 const CgroupLimits *limits) {
        int64_t rounded = cpu_quota_for_systemd(limits->cpu_quota_usec);
        const char *sum = strempty(explain_limit(arena, spec, RESOURCE_CPU));

        if (!config->cpu_quota)
                return "cpuCFSQuota is off";
        if (pod_has_exclusive_cpus(spec, &config->topology.policies))
                return "a pod with exclusive CPUs has no quota";
        if (rounded == limits->cpu_quota_usec)
                return sum;
        return arena_printf(arena,
                            "%s; the systemd driver rounds this up to %" PRIi64 ", a whole percent of a CPU",
                            sum, rounded);
}

static const char *explain_qos(const PodSpec *spec) {
        static const char *const reasons[QOS_COUNT] = {
                [QOS_GUARANTEED] = "cpu and memory are limited throughout, and requests equal limits",
                [QOS_BURSTABLE] =
                        "there are cpu or memory requests, but not an equal limit for both throughout",
                [QOS_BEST_EFFORT] = "there is no cpu or memory request or limit",
        };

        return reasons[pod_qos_class(spec)];
}

static const char *explain_score(Arena *arena, const PodSpec *spec, const ContainerSpec *container,
                                 const Machine *machine) {
        if (pod_is_node_critical(spec))
                return "fixed for system-node-critical pods";
        if (pod_qos_class(spec) != QOS_BURSTABLE)
                return arena_printf(arena, "fixed for %s pods", qos_class_names[pod_qos_class(spec)]);
        return arena_printf(arena, "1000 - 1000 * %s requested / %s on the node, kept within 3 and 999",
                            bytes_format(container_oom_request_bytes(spec, container)).text,
                            bytes_format(machine->memory_bytes).text);
}

static json_t *explain_containers(Arena *arena, const PodSpec *spec, const Config *config,
                                  const Machine *machine) {
        static const char *const kinds[] = {
                [CONTAINER_REGULAR] = "regular", [CONTAINER_INIT] = "init", [CONTAINER_SIDECAR] = "sidecar"
        };
        json_t *array = json_array();

        FOREACH_ITEM(container, spec->containers) {
                CgroupLimits limits = container_limits(spec, container, config, machine);
                int64_t n_cpus = container_exclusive_cpus(spec, container, &config->topology.policies);
                bool is_pinned = container_has_pinned_memory(spec, container, &config->topology.policies);
                json_t *cgroup = json_build((JsonMembers){
                        { "cpu.max", json_string(cpu_max_format(limits.cpu_quota_usec).text) },
                        { "memory.max", json_string(limit_format(limits.memory_bytes).text) },
                });
                json_t *entry = json_build((JsonMembers){
                        { "name", json_string(container->name) },
                        { "kind", json_string(kinds[container->kind]) },
                        { "oomScoreAdj",
                          json_integer(container_oom_score_adj(spec, container, machine->memory_bytes)) },
                        { "requests", resource_list_to_json(&container->resources.bounds[BOUND_REQUEST]) },
                        { "limits", resource_list_to_json(&container->resources.bounds[BOUND_LIMIT]) },
                        { "cgroup", cgroup },
                        { "exclusiveCPUs", n_cpus > 0 ? json_integer(n_cpus) : NULL },
                        { "pinnedMemory", is_pinned ? json_true() : NULL },
                        { "reasons", json_pack("{s:s}", "oomScoreAdj",
                                               explain_score(arena, spec, container, machine)) },
                });

                json_append(&array, entry);
        }
        return array;
}

static int add_file(json_t *explanation, const char *file, LimitText value, const char *reason) {
        return json_object_set_new(json_ensure_object(explanation, "cgroup"), file,
                                   json_string(value.text)) |
               json_object_set_new(json_ensure_object(explanation, "reasons"), file, json_string(reason));
}

/* pids.max, the protection and the hugetlb files appear only if the pod sets them. */
static int add_files(json_t *explanation, Arena *arena, const PodSpec *spec, const Config *config,
                     const Machine *machine) {
        CgroupLimits limits = pod_limits(spec, config, machine);
        int r = 0;

        r |= add_file(explanation, "cpu.weight", limit_format(cpu_weight_from_shares(limits.cpu_shares)),
                      explain_weight(arena, spec, &limits));
        r |= add_file(explanation, "cpu.max", cpu_max_format(limits.cpu_quota_usec),
                      explain_quota(arena, spec, config, &limits));
        r |= add_file(explanation, "memory.max", limit_format(limits.memory_bytes),
                      explain_limit(arena, spec, RESOURCE_MEMORY));
        if (limits.protection.min_bytes > 0)
                r |= add_file(explanation, "memory.min", limit_format(limits.protection.min_bytes),
                              sum_in_words(arena, spec, BOUND_REQUEST, RESOURCE_MEMORY));
        if (limits.protection.low_bytes > 0)
                r |= add_file(explanation, "memory.low", limit_format(limits.protection.low_bytes),
                              sum_in_words(arena, spec, BOUND_REQUEST, RESOURCE_MEMORY));
        if (limits.pids != UNLIMITED)
                r |= add_file(explanation, "pids.max", limit_format(limits.pids), "podPidsLimit");

        for (const HugetlbLimit *huge = limits.hugetlb; huge < limits.hugetlb + limits.n_hugetlb; huge++)
                if (huge->max_bytes > 0)
                        r |= add_file(explanation, hugetlb_file_name(huge->page_bytes).text,
                                      limit_format(huge->max_bytes),
                                      sum_in_words(arena, spec, BOUND_REQUEST,
                                                   resource_hugepage_name(huge->page_bytes).text));
        return r;
}

json_t *pod_explain(const PodSpec *spec, const Config *config, const Machine *machine) {
        _cleanup_json_ json_t *explanation = NULL;
        _cleanup_(arena_done) Arena arena = {};
        json_t *warnings = json_array();

        FOREACH_ITEM(warning, spec->warnings)
                json_append(&warnings, json_text(*warning));

        explanation = json_build((JsonMembers){
                { "name", json_string(spec->metadata.name) },
                { "namespace", json_string(spec->metadata.namespace) },
                { "qosClass", json_string(qos_class_names[pod_qos_class(spec)]) },
                { "priority", json_integer(spec->priority.value) },
                { "priorityClassName", json_string(spec->priority_class_name) },
                { "preemptionPolicy",
                  spec->preemption_policy == PREEMPT_UNSET
                          ? NULL
                          : json_string(preemption_policy_names[spec->preemption_policy]) },
                { "runtimeClassName", json_string(spec->runtime_class_name) },
                { "runtimeHandler", json_string(strempty(spec->runtime_handler)) },
                { "overhead", resource_list_to_json(&spec->overhead) },
                { "requests", resource_list_to_json(&spec->resources.bounds[BOUND_REQUEST]) },
                { "limits", resource_list_to_json(&spec->resources.bounds[BOUND_LIMIT]) },
                { "cgroup", json_object() },
                { "containers", explain_containers(&arena, spec, config, machine) },
                { "reasons", json_pack("{s:s}", "qosClass", explain_qos(spec)) },
                { "warnings", warnings },
                { "refusal", json_text(spec->refusal) },
        });

        if (add_files(explanation, &arena, spec, config, machine) < 0 ||
            placement_fill_json(explanation, &spec->placement) < 0 || arena.exhausted)
                return NULL;
        return TAKE_PTR(explanation);
}
