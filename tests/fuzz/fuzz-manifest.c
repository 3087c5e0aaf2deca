/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pods and policy: from a file to the limits in the kernel, and into the pod's record. */
#include "admission/admission.h"
#include "admission/quota.h"
#include "cgroup/explain.h"
#include "document/document.h"
#include "fuzz.h"
#include "pod-state/record.h"

/* A pod whose record does not open again would be lost in a restart. */
static void require_storable(PodSpec *spec, const Config *config) {
        _cleanup_(pod_record_done) PodRecord record = {}, again = {};
        _cleanup_free_ char *text = NULL;
        Error error;

        require(pod_record_init(&record, spec, config) >= 0);
        record.cgroup = cgroup_pod_path(CGROUP_DRIVER_SYSTEMD, pod_qos_class(spec), spec->metadata.uid);
        text = pod_record_format(&record);
        require(text);
        if (pod_record_parse(text, &again, &error) < 0)
                fputs(error.message, stderr);
        require(again.spec);
}

static void admit(const PodSpec *wanted, const LocalPolicy *policy, Problems *problems) {
        static const Machine machine = { .cpu_millis = 4000, .pids = 4096, .memory_bytes = 8 * GIB };
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_admit(wanted, policy, &machine, problems);
        _cleanup_(config_freep) Config *config = config_new();
        _cleanup_(arena_done) Arena arena = {};
        QuotaUsages quotas = quota_usages_new(&arena, policy);

        require(spec && config);
        json_decref(pod_explain(spec, config, &machine));
        if (spec->refusal)
                return;
        if (quota_usages_allows(&quotas, spec, &(Error){}))
                quota_usages_charge(&quotas, spec, CHARGE_ACTIVE);
        require_storable(spec, config);
}

static void take(const json_t *written, Problems *problems, void *userdata) {
        _cleanup_(policy_object_unrefp) PolicyObject *object = NULL;
        _cleanup_(pod_spec_unrefp) PodSpec *spec = NULL;

        if (kind_of(written) < KIND_POD)
                object = policy_object_decode(written, NULL, problems);
        else
                spec = pod_spec_decode(written, problems);

        if (object && local_policy_add(userdata, object, problems) >= 0)
                json_decref(policy_object_to_json(object));
        if (spec && pod_spec_make_static(spec, "/pod.yaml", "node") >= 0)
                admit(spec, userdata, problems);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(local_policy_done) LocalPolicy policy = {};
        _cleanup_(problems_done) Problems problems = {};

        (void) document_for_each((const char *) data, size, &problems, take, &policy);
        return 0;
}
