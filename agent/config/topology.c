/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/topology.h"

const char *const topology_policy_names[] = { "none", "best-effort", "restricted", "single-numa-node",
                                              NULL };
const char *const topology_scope_names[] = { "container", "pod", NULL };
const char *const cpu_policy_names[] = { "none", "static", NULL };
const char *const memory_policy_names[] = { "None", "Static", NULL };

const Field memory_reservation_fields[] = {
        FIELD("numaNode", parse_int, MemoryReservation, numa_node, .min = 0, .max = CPUS_MAX - 1),
        FIELD("limits", parse_resource_list, MemoryReservation, limits),
        {},
};

/* A boolean in cpuManagerPolicyOptions or topologyManagerPolicyOptions. A table ends with a NULL name. */
typedef struct PolicyOption {
        const char *name;
        size_t offset; /* in TopologyPolicies */
} PolicyOption;

static const PolicyOption cpu_options[] = {
        { "full-pcpus-only", offsetof(TopologyPolicies, full_pcpus_only) },
        { "strict-cpu-reservation", offsetof(TopologyPolicies, strict_cpu_reservation) },
        { "distribute-cpus-across-numa", offsetof(TopologyPolicies, distribute_across_numa) },
        { "prefer-align-cpus-by-uncorecache", offsetof(TopologyPolicies, prefer_uncore_cache) },
        {},
};

static const PolicyOption alignment_options[] = {
        { "prefer-closest-numa-nodes", offsetof(TopologyPolicies, prefer_closest_nodes) },
        {},
};

void parse_cpu_list(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *text = NULL;

        parse_string(decoder, field, value, &text);
        if (cpuset_parse(strempty(text), target) < 0)
                decoder_error(decoder, "\"%s\" is not a list of CPUs; write one such as 0-3,8", text);
}

/* The kubelet spells "none" differently for each manager, and both spellings mean the same here. */
static bool is_none(const json_t *value) {
        return TEXT_IN(json_string_value(value), "none", "None");
}

void parse_memory_policy(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!is_none(value))
                parse_choice(decoder, &(Field){ .detail = memory_policy_names }, value, target);
}

void parse_topology_policy(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!is_none(value))
                parse_enum(decoder, &(Field){ .detail = topology_policy_names }, value, target);
}

/* The options' values are strings, but people leave out the quotes around true and 16. */
void parse_policy_options(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        _cleanup_json_ json_t *quoted = json_deep_copy(value);

        FOREACH_JSON_MEMBER(name, option, value)
                if (json_is_boolean(option))
                        (void) json_object_set_new(quoted, name,
                                                   json_string(json_is_true(option) ? "true" : "false"));
                else if (json_is_integer(option))
                        (void) json_object_set_new(quoted, name,
                                                   json_sprintf("%lli", json_integer_value(option)));
        parse_string_map(decoder, field, quoted, target);
}

static void apply_option(TopologyPolicies *policies, const PolicyOption *table, const char *setting,
                         const StringPair *written, Problems *problems) {
        const FieldPath path = field_path("%s.%s", setting, written->key);
        const json_t *value = json_boolean_from_text(written->value);
        char known[256] = "";

        for (; table->name && !streq(table->name, written->key); table++)
                TEXT_APPEND(known, "%s%s", isempty(known) ? "" : ", ", table->name);

        if (!table->name)
                problem_error(problems, path.text, "unknown option; use %s", known);
        else if (!value)
                problem_error(problems, path.text, "\"%s\" is not valid; use true or false", written->value);
        else
                *(bool *) ((char *) policies + table->offset) = json_is_true(value);
}

static void apply_cpu_options(TopologyPolicies *policies, const StringMap *options, Problems *problems) {
        FOREACH_ITEM(option, *options)
                if (!TEXT_IN(option->key, "align-by-socket", "distribute-cpus-across-cores"))
                        apply_option(policies, cpu_options, "cpuManagerPolicyOptions", option, problems);
                else if (!json_is_false(json_boolean_from_text(option->value)))
                        problem_refusal(
                                problems, AT("cpuManagerPolicyOptions.%s", option->key),
                                "keelet does not have this alpha option, so pods would get other CPUs; remove it, or keep the kubelet on this node");

        if (policies->distribute_across_numa && policies->prefer_uncore_cache)
                problem_error(
                        problems, "cpuManagerPolicyOptions",
                        "distribute-cpus-across-numa contradicts prefer-align-cpus-by-uncorecache; keep one");
}

static void apply_alignment_options(TopologyPolicies *policies, const TopologyOptions *options,
                                    Problems *problems) {
        /* max-allowable-numa-nodes only lifts a limit of the kubelet's. */
        FOREACH_ITEM(option, options->alignment)
                if (!streq(option->key, "max-allowable-numa-nodes"))
                        apply_option(policies, alignment_options, "topologyManagerPolicyOptions", option,
                                     problems);

        policies->has_pod_scope = streq(options->scope, "pod");
        if (options->scope && text_index(topology_scope_names, options->scope) < 0)
                problem_error(problems, "topologyManagerScope", "\"%s\" is not valid; use container or pod",
                              options->scope);
}

void topology_config_apply(TopologyConfig *config, const TopologyOptions *options, Problems *problems) {
        if (config->policies.pins_cpus)
                apply_cpu_options(&config->policies, &options->cpu, problems);
        if (config->policies.alignment != TOPOLOGY_NONE)
                apply_alignment_options(&config->policies, options, problems);
}

static json_t *options_to_json(const TopologyPolicies *policies, const PolicyOption *table) {
        json_t *options = json_object();

        for (; table->name; table++)
                if (*(const bool *) ((const char *) policies + table->offset))
                        (void) json_object_set_new(options, table->name, json_string("true"));
        return options;
}

json_t *topology_config_to_json(const TopologyConfig *config) {
        const TopologyPolicies *policies = &config->policies;
        _cleanup_(arena_done) Arena arena = {};
        json_t *reservations = json_array();

        FOREACH_ITEM(reservation, config->reserved_memory)
                json_append(&reservations,
                            json_pack("{s:I, s:o*}", "numaNode", (json_int_t) reservation->numa_node,
                                      "limits", resource_list_to_json(&reservation->limits)));

        return json_build((JsonMembers){
                { "cpuManagerPolicy", json_string(cpu_policy_names[policies->pins_cpus]) },
                { "cpuManagerPolicyOptions", options_to_json(policies, cpu_options) },
                { "memoryManagerPolicy", json_string(memory_policy_names[policies->pins_memory]) },
                { "reservedMemory", reservations },
                { "reservedSystemCPUs", json_string(cpuset_format(&arena, &config->reserved_cpus)) },
                { "topologyManagerPolicy", json_string(topology_policy_names[policies->alignment]) },
                { "topologyManagerPolicyOptions", options_to_json(policies, alignment_options) },
                { "topologyManagerScope", json_string(topology_scope_names[policies->has_pod_scope]) },
        });
}
