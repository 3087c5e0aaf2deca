/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/apply.h"

#include <inttypes.h>

#include "api/kinds.h"
#include "api/pod/qos.h"
#include "base/file.h"
#include "config/parsers.h"
#include "config/settings.h"

static bool enforce_reservation(Reservation *reservation, const char *name, const char *level,
                                Problems *problems) {
        const char *rest = startswith(level, AT("%s-reserved", name)), *cgroup = reservation->cgroup;

        if (!TEXT_IN(rest, "", "-compressible"))
                return false;

        if (!cgroup)
                problem_error(problems, "enforceNodeAllocatable", "%s needs a cgroup; set %sReservedCgroup",
                              level, name);
        else if (cgroup[strspn(cgroup, "/")] == '\0' ||
                 cgroup[strspn(cgroup, ALPHANUMERICS "/-_.")] != '\0' || path_goes_up(cgroup) ||
                 strlen(cgroup) > NAME_MAX)
                problem_error(problems, AT("%sReservedCgroup", name),
                              "\"%s\" is not a cgroup below the root; write a path such as /system.slice",
                              cgroup);
        else
                reservation->enforcement =
                        MAX(reservation->enforcement, isempty(rest) ? ENFORCE_ALL : ENFORCE_COMPRESSIBLE);
        return true;
}

static void apply_enforcement(WrittenConfig *written, Problems *problems) {
        Config *config = &written->config;

        if (written->enforced.items)
                config->enforce_allocatable = false;

        FOREACH_ITEM(level, written->enforced)
                if (streq(*level, "pods"))
                        config->enforce_allocatable = true;
                else if (!isempty(*level) && !streq(*level, "none") &&
                         !enforce_reservation(&config->system_reserved, "system", *level, problems) &&
                         !enforce_reservation(&config->kube_reserved, "kube", *level, problems))
                        problem_error(
                                problems, "enforceNodeAllocatable",
                                "\"%s\" is not valid; use none, pods, system-reserved or kube-reserved",
                                *level);
}

/* The number of reservedSystemCPUs replaces the CPU of both reservations. */
static void apply_reserved_cpus(Config *config) {
        Quantity cpus = quantity_from_millis(cpuset_count(&config->topology.reserved_cpus) * INT64_C(1000));

        if (cpus.nanos == 0)
                return;
        FOREACH_ITEM(resource, config->kube_reserved.amounts)
                if (streq(resource->name, RESOURCE_CPU))
                        resource->quantity = (Quantity){};
        FOREACH_ITEM(resource, config->system_reserved.amounts)
                if (streq(resource->name, RESOURCE_CPU))
                        resource->quantity = cpus;
        (void) resource_add_missing(&config->arena, &config->system_reserved.amounts, RESOURCE_CPU, cpus);
}

static void check_companions(const WrittenConfig *written, Problems *problems) {
        const Config *config = &written->config;
        const char *images = written->image_endpoint ? endpoint_socket_path(written->image_endpoint) : NULL;

        if (config->bootstrap_kubeconfig && !config->kubeconfig)
                problem_error(problems, "--bootstrap-kubeconfig", "needs a file to write; add --kubeconfig");
        if (config->credential_provider_config && !config->credential_provider_dir)
                problem_error(problems, "--image-credential-provider-config",
                              "needs the providers' programs; add --image-credential-provider-bin-dir");
        if (written->pod_cidr && !config->kubeconfig)
                problem_refusal(
                        problems, "podCIDR",
                        "keelet passes on only the CIDR of a cluster's Node; put it into the CNI configuration instead");
        if (images && !streq(images, endpoint_socket_path(config->runtime_endpoint ?: CONTAINERD_SOCKET)))
                problem_refusal(
                        problems, "imageServiceEndpoint",
                        "keelet pulls images only through the runtime's own socket; remove this, or keep the kubelet on this node");
}

static void apply_images(WrittenConfig *written, Problems *problems) {
        Config *config = &written->config;

        if (written->serial_pulls && config->parallel_pulls > 1)
                problem_error(problems, "maxParallelImagePulls",
                              "contradicts \"serializeImagePulls: true\"; keep one");
        else if (written->serial_pulls)
                config->parallel_pulls = 1;

        if (config->image_low_percent >= config->image_high_percent)
                problem_error(problems, "imageGCLowThresholdPercent",
                              "%" PRIi64 " is not below the %" PRIi64
                              " of imageGCHighThresholdPercent; lower this or raise that",
                              config->image_low_percent, config->image_high_percent);
        if (config->image_maximum_age > 0 && config->image_maximum_age <= config->eviction.image_minimum_age)
                problem_error(problems, "imageMaximumGCAge",
                              "is not above imageMinimumGCAge; raise this or lower that");
}

static int compare_stages(const void *a, const void *b) {
        const ShutdownStage *x = a, *y = b;

        return (x->priority > y->priority) - (x->priority < y->priority);
}

/* shutdownGracePeriod and shutdownGracePeriodCriticalPods stand for two stages. The first is the total. */
static void split_shutdown_period(WrittenConfig *written) {
        ShutdownStage *stages = arena_new(&written->config.arena, ShutdownStage, 2);

        if (!stages)
                return;
        stages[0] = (ShutdownStage){ 0, (written->shutdown_period - written->critical_shutdown_period) /
                                                USEC_PER_SEC };
        stages[1] = (ShutdownStage){ PRIORITY_SYSTEM_CRITICAL,
                                     written->critical_shutdown_period / USEC_PER_SEC };
        written->config.shutdown_stages.items = stages;
        written->config.shutdown_stages.count = 2;
}

static void apply_shutdown(WrittenConfig *written, Problems *problems) {
        Config *config = &written->config;
        int64_t seconds = 0;

        if (config->shutdown_stages.count > 0 &&
            (written->shutdown_period > 0 || written->critical_shutdown_period > 0))
                problem_error(
                        problems, "shutdownGracePeriodByPodPriority",
                        "replaces shutdownGracePeriod and shutdownGracePeriodCriticalPods; remove those or this");
        else if (written->critical_shutdown_period > written->shutdown_period)
                problem_error(problems, "shutdownGracePeriodCriticalPods",
                              "is part of shutdownGracePeriod; lower this or raise that");
        else if (written->shutdown_period > 0)
                split_shutdown_period(written);

        FOREACH_ITEM(stage, config->shutdown_stages)
                seconds += stage->seconds;
        if (seconds > 0)
                qsort(config->shutdown_stages.items, config->shutdown_stages.count, sizeof(ShutdownStage),
                      compare_stages);
        else
                config->shutdown_stages.count = 0;
}

static void apply_feature_gates(WrittenConfig *written, Problems *problems) {
        feature_gates_validate(&written->gates, problems);
        if (feature_gate_is_off(&written->gates, GATE_GRACEFUL_SHUTDOWN))
                written->config.shutdown_stages.count = 0;
        if (feature_gate_is_off(&written->gates, GATE_SERVER_CERTIFICATE_ROTATION))
                written->config.server.server_tls_bootstrap = false;
        if (feature_gate_is_off(&written->gates, GATE_NODE_SWAP))
                written->config.memory.has_limited_swap = false;
        if (feature_gate_is_off(&written->gates, GATE_ENSURE_SECRET_PULLED_IMAGES))
                written->config.pull_verification = VERIFY_NEVER;
        written->config.memory.has_qos = written->gates.values[GATE_MEMORY_QOS].value;
}

/* Removes the member at a path such as "authorization.mode". */
static void remove_setting(json_t *object, const char *path) {
        const char *dot = strchr(path, '.');

        if (dot)
                remove_setting(json_object_getn(object, path, (size_t) (dot - path)), dot + 1);
        else
                (void) json_object_del(object, path);
}

/* A flag replaces its setting, whose value then does not count even if it is wrong. Only feature gates are
 * merged, by their parser. */
static void decode(WrittenConfig *written, const json_t *settings, const json_t *flags, Problems *problems) {
        Decoder decoder = { .arena = &written->config.arena,
                            .problems = problems,
                            .unknown_field = SEVERITY_WARNING };
        _cleanup_json_ json_t *remaining = json_deep_copy(settings);
        _cleanup_(arena_done) Arena arena = {};
        const Field *fields = settings_to_fields(&arena);

        FOREACH_ITEM(setting, all_settings)
                if (setting->field.name && setting->type != FLAG_BOOL_MAP &&
                    json_object_get(flags, setting->flag))
                        remove_setting(remaining, setting->field.name);
        if (fields && remaining)
                schema_decode(&decoder, fields, remaining, written);
        schema_check_memory(&arena, problems);

        FOREACH_JSON_MEMBER(flag, value, flags) {
                const Field *field = &setting_for_flag(flag)->field;

                decoder.path = field_path("--%s", flag);
                if (field->parse)
                        field->parse(&decoder, field, value, (char *) written + field->offset);
        }
}

/* The path of a problem with a setting, or that of the flag which gave the value. */
static FieldPath path_as_written(const char *path, const json_t *flags) {
        FOREACH_JSON_MEMBER(flag, value, flags) {
                const Setting *setting = setting_for_flag(flag);
                const char *rest = setting->field.name ? field_path_within(path, setting->field.name) : NULL;

                if (rest &&
                    (setting->type != FLAG_BOOL_MAP || json_object_get(value, rest + !isempty(rest))))
                        return field_path("--%s%s", flag, rest);
        }
        return field_path("%s", path);
}

void config_apply(Config *config, const json_t *settings, const json_t *flags, Problems *problems) {
        _cleanup_(problems_done) Problems decoded = {}, validated = {}, renamed = {};
        WrittenConfig written = { .config = *config };

        decode(&written, settings, flags, &decoded);
        if (!written.config.arena.exhausted) {
                eviction_config_apply(&written.config.eviction, &written.eviction, &validated);
                apply_enforcement(&written, &validated);
                apply_reserved_cpus(&written.config);
                topology_config_apply(&written.config.topology, &written.topology, &validated);
                apply_images(&written, &validated);
                apply_shutdown(&written, &validated);
                apply_feature_gates(&written, &validated);
                memory_config_validate(&written.config.memory, &validated);
                server_config_validate(&written.config.server, &validated);
                check_companions(&written, &validated);
        }
        FOREACH_ITEM(problem, validated)
                (void) problems_add(&renamed, problem->severity, path_as_written(problem->path, flags).text,
                                    "%s", problem->message);
        schema_add_validation(&decoded, &renamed);
        problems_merge(problems, &decoded);
        schema_check_memory(&written.config.arena, problems);
        *config = written.config;
}

/* The setting is a path within the object, such as "authentication.x509.clientCAFile". */
static void make_absolute(json_t *object, const char *setting, const char *directory) {
        const char *dot = strchr(setting, '.'), *path = json_get_string(object, setting);

        if (dot)
                make_absolute(json_object_get(object, AT("%.*s", (int) (dot - setting), setting)), dot + 1,
                              directory);
        else if (!isempty(path) && path[0] != '/')
                (void) json_object_set_new(object, setting,
                                           json_string_nocheck(FILE_PATH("%s/%s", directory, path)));
}

json_t *config_file_settings(const json_t *object, const char *directory, Problems *problems) {
        json_t *settings;

        if (!kind_expect(object, KIND_KUBELET_CONFIGURATION, problems))
                return NULL;
        problems_allow_repeated_keys(problems);

        settings = json_deep_copy(object);
        if (!settings)
                problem_error(problems, "", "out of memory");
        FOREACH_ITEM(setting, all_settings)
                if (directory && setting->field.name &&
                    (setting->field.parse == parse_path || setting->field.parse == parse_optional_path))
                        make_absolute(settings, setting->field.name, directory);
        return settings;
}

void config_decode(const json_t *object, Problems *problems, void *userdata) {
        _cleanup_json_ json_t *settings = config_file_settings(object, "", problems);

        if (settings)
                config_apply(userdata, settings, NULL, problems);
}
