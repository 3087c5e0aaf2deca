/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/policy-schema.h"

static const PolicySchema *const schemas[KIND_POD] = {
        [KIND_RUNTIME_CLASS] = &runtime_class_schema,
        [KIND_PRIORITY_CLASS] = &priority_class_schema,
        [KIND_LIMIT_RANGE] = &limit_range_schema,
        [KIND_RESOURCE_QUOTA] = &quota_schema,
        [KIND_CONFIG_MAP] = &config_map_schema,
        [KIND_SECRET] = &secret_schema,
        [KIND_NODE] = &node_schema,
        [KIND_SERVICE] = &service_schema,
        [KIND_CLAIM] = &claim_schema,
        [KIND_DEPLOYMENT] = &deployment_schema,
        [KIND_REPLICA_SET] = &replica_set_schema,
        [KIND_STATEFUL_SET] = &stateful_set_schema,
        [KIND_DAEMON_SET] = &daemon_set_schema,
        [KIND_JOB] = &job_schema,
        [KIND_CRON_JOB] = &cron_job_schema,
};

static void keep_json(PolicyObject *object, const json_t *written) {
        _cleanup_json_ json_t *reported = object->kind == KIND_SECRET
                                                  ? secret_without_values(object, written)
                                                  : object_without_server_fields(written);
        _cleanup_free_ char *text =
                json_dumps(reported, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));

        object->json = arena_strdup(&object->arena, text);
        if (!text)
                object->arena.exhausted = true;
}

static void decode(PolicyObject *object, const json_t *written, Problems *problems) {
        Decoder decoder = { .arena = &object->arena,
                            .problems = problems,
                            .unknown_field = SEVERITY_ERROR,
                            .is_secret = object->kind == KIND_SECRET };
        _cleanup_(problems_done) Problems validated = {};
        const PolicySchema *schema = schemas[object->kind];
        Metadata *metadata = &object->metadata;

        if (kind_is_workload(object->kind))
                object->workload = workload_spec_defaults(object->kind);
        (void) kind_expect(written, object->kind, problems);
        schema_decode(&decoder, schema->fields, written, object);
        if (object->arena.exhausted)
                return;

        /* Tools such as Kustomize put a namespace on everything. */
        metadata->namespace =
                kind_names[object->kind].is_namespaced ? metadata->namespace ?: "default" : NULL;
        metadata_validate(metadata, &validated);
        schema->finish(object, written, &validated);
        schema_add_validation(problems, &validated);
        if (problems_have_errors(problems))
                return;

        if (!object->data && (object->kind == KIND_CONFIG_MAP || object->kind == KIND_SECRET))
                object->arena.exhausted = true;
        else
                keep_json(object, written);
}

PolicyObject *policy_object_decode(const json_t *written, const char *file, Problems *problems) {
        _cleanup_(policy_object_unrefp) PolicyObject *object = calloc(1, sizeof(PolicyObject));
        _cleanup_(problems_done) Problems own = {};

        assert(kind_of(written) < KIND_POD);
        if (!object) {
                problem_error(problems, "", "out of memory");
                return NULL;
        }

        object->n_ref = 1;
        object->kind = kind_of(written);
        object->file = arena_strdup(&object->arena, file);
        decode(object, written, &own);
        schema_check_memory(&object->arena, &own);
        problems_merge(problems, &own);
        return problems_have_errors(&own) ? NULL : TAKE_PTR(object);
}
