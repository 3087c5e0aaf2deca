/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/files/review.h"

#include "admission/admission.h"
#include "config/apply.h"
#include "keelctl/output.h"

/* The second pass over the files, which knows all their policy. */
typedef struct Pass {
        Review *review;
        const char *skipped_kinds;
        const Item *next_item; /* the objects come in the order of the inventory's items */
        FileReport *report;
        Arena arena;
        QuotaUsages quotas;
        LocalPolicy seen;
        TextMap pod_names;
        bool has_secret;
} Pass;

static void pass_done(Pass *pass) {
        arena_done(&pass->arena);
        local_policy_done(&pass->seen);
        text_map_done(&pass->pod_names);
}

void review_done(Review *review) {
        layout_done(&review->layout);
        inventory_done(&review->given);
        local_policy_done(&review->policy);
        sources_done(&review->node);
        pod_spec_list_done(&review->pods);
        json_decref(review->problems);
        json_decref(review->skipped);
}

static FileContentRules rules_of(const Review *review) {
        return (FileContentRules){ .node_name = json_string_value(at(review->layout.status, "node.name")),
                                   .in_cluster = layout_in_cluster(&review->layout) };
}

/* With --policy, only that directory stands for the node. */
static int gather_policy(Review *review, const Arguments *arguments) {
        const FileContentRules rules = rules_of(review);
        const SourceSettings settings = {
                .manifest_path = arguments->policy_dir && !review->is_for_this_node
                                         ? NULL
                                         : review->layout.manifest_path,
                .policy_path = review->layout.policy_path,
                .in_cluster = rules.in_cluster,
                .is_quiet = true,
        };

        FOREACH_ITEM(item, review->given.items) {
                _cleanup_(problems_done) Problems reported_later = {};
                _cleanup_(policy_object_unrefp) PolicyObject *object =
                        item->kind < KIND_POD ? policy_object_decode(item->json, NULL, &reported_later)
                                              : NULL;

                if (object && review->policy.objects.count < SOURCE_OBJECTS_MAX &&
                    !policy_object_ignored_reason(object, &rules) &&
                    local_policy_add(&review->policy, object, &reported_later) < 0)
                        return -ENOMEM;
        }

        if (sources_scan(&review->node, &settings, 0) == -ENOMEM ||
            local_policy_add_missing(&review->policy, &review->node.policy) < 0)
                return -ENOMEM;
        review->policy.in_cluster = rules.in_cluster;
        local_policy_sort(&review->policy);
        return 0;
}

/* The node's default PriorityClass, if the object is a default too and the given objects do not replace the
 * node's. */
static const PolicyObject *find_other_default(const Review *review, const PolicyObject *object) {
        const PolicyObject *other =
                object->kind == KIND_PRIORITY_CLASS && object->priority_class.global_default
                        ? local_policy_priority_class(&review->node.policy, NULL)
                        : NULL;

        FOREACH_ITEM(item, review->given.items)
                if (other && item->kind == other->kind && streq(item->name, other->metadata.name))
                        return NULL;
        return other;
}

/* Charges quota as if the pods were created one after another on an empty node. On a real node, a pod that
 * is over quota only waits, so "apply" treats that as a warning. */
static void charge_quota(Pass *pass, PodSpec *admitted, Problems *problems) {
        _cleanup_(problems_done) Problems own = {};
        Error why;

        if (admitted->refusal)
                return;
        if (quota_usages_allows(&pass->quotas, admitted, &why)) {
                quota_usages_charge(&pass->quotas, admitted, CHARGE_ACTIVE);
                return;
        }
        (void) problems_add(&own, pass->review->is_for_this_node ? SEVERITY_WARNING : SEVERITY_REFUSAL,
                            "spec", "%s", why.message);
        pod_spec_add_problems(admitted, &own);
        problems_merge(problems, &own);
}

/* This machine need not be the one that will run the pod. */
static void admit(Pass *pass, const PodSpec *wanted, Problems *problems) {
        _cleanup_(pod_spec_unrefp) PodSpec *admitted =
                pod_admit(wanted, &pass->review->policy, /* machine= */ NULL, problems);

        if (admitted)
                charge_quota(pass, admitted, problems);
        if (!admitted || pod_spec_list_add(&pass->review->pods, admitted) < 0)
                problem_error(problems, "", "out of memory");
}

/* The pod stands for all of the workload's. */
static void admit_template(Pass *pass, const PolicyObject *workload, Problems *problems) {
        _cleanup_(problems_done) Problems of_pod = {};

        if (pod_spec_set_origin(workload->workload.pod, &(PodOrigin){ .workload = "" }) < 0)
                problem_error(problems, "", "out of memory");
        admit(pass, workload->workload.pod, &of_pod);
        problems_merge_at(problems, workload_template_path(workload->kind), &of_pod);
}

static void take_policy(Pass *pass, const json_t *written, Problems *problems) {
        _cleanup_(policy_object_unrefp) PolicyObject *object = NULL;
        const FileContentRules rules = rules_of(pass->review);
        const PolicyObject *other;

        if (pass->seen.objects.count == SOURCE_OBJECTS_MAX) {
                problem_error(problems, "", "the files hold more than %u policy objects; remove some",
                              SOURCE_OBJECTS_MAX);
                return;
        }
        object = policy_object_decode(written, pass->report->path, problems);
        if (!object)
                return;

        pass->has_secret = pass->has_secret || object->kind == KIND_SECRET;
        other = pass->review->is_for_this_node ? find_other_default(pass->review, object) : NULL;
        if (other)
                policy_report_conflict(object, other, problems);
        if (policy_object_ignored_reason(object, &rules))
                problem_warning(problems, "metadata.name", "this %s %s", kind_names[object->kind].kind,
                                policy_object_ignored_reason(object, &rules));
        else if (kind_is_workload(object->kind))
                admit_template(pass, object, problems);
        if (local_policy_add(&pass->seen, object, problems) < 0)
                problem_error(problems, "", "out of memory");
}

static void take_pod(Pass *pass, const json_t *written, Problems *problems) {
        _cleanup_(pod_spec_unrefp) PodSpec *wanted = NULL;
        Review *review = pass->review;
        const char *node_name = rules_of(review).node_name;

        if (review->pods.count == SOURCE_PODS_MAX) {
                problem_error(problems, "", "the files hold more than %u pods; remove some",
                              SOURCE_PODS_MAX);
                return;
        }
        wanted = pod_spec_decode(written, problems);
        if (!wanted)
                return;

        if (pod_index_find(&pass->pod_names, wanted))
                problem_error(problems, "metadata.name",
                              "an earlier pod is also named \"%s\", or has its UID; rename or remove one",
                              wanted->metadata.name);
        if (node_name && !name_is_dns_subdomain(AT("%s-%s", wanted->metadata.name, node_name)))
                problem_error(problems, "metadata.name",
                              "too long once the node's name is added; shorten it");

        admit(pass, wanted, problems);
        if (pod_index_add(&pass->pod_names, wanted, pass) < 0)
                problem_error(problems, "", "out of memory");
}

static void take_configuration(const Pass *pass, const json_t *written, Problems *problems) {
        _cleanup_(config_freep) Config *config = config_new();

        if (pass->review->is_for_this_node)
                problem_error(
                        problems, "kind",
                        "the configuration is not applied; edit the file that keelet's --config names");
        else if (config) {
                /* keelet takes no relative path from a drop-in. Any other file may be installed anywhere. */
                _cleanup_json_ json_t *settings = config_file_settings(
                        written, endswith(pass->report->path, ".conf") ? NULL : "", problems);

                if (settings)
                        config_apply(config, settings, NULL, problems);
        }
}

static void take_object(const json_t *written, Problems *problems, void *userdata) {
        const char *kind_name = text_at(written, "kind");
        Kind kind = kind_of(written);
        Pass *pass = userdata;

        if (kind <= KIND_POD)
                written = pass->next_item++->json;
        object_check_generate_name(written, problems);

        if (kind_isolates(written) && strcasestr(strempty(pass->skipped_kinds), AT(",%s,", kind_name)))
                problem_warning(problems, "kind", "this %s is skipped as asked, so nothing enforces it",
                                kind_name);
        else if (kind < KIND_POD)
                take_policy(userdata, written, problems);
        else if (kind == KIND_POD)
                take_pod(userdata, written, problems);
        else if (kind == KIND_KUBELET_CONFIGURATION)
                take_configuration(userdata, written, problems);
        else
                kind_report_unsupported(written, problems);
}

static void review_file(Pass *pass, FileReport *report, const Text *text) {
        pass->report = report;
        pass->has_secret = false;
        if (document_for_each(text->data, text->size, &report->problems, take_object, pass) == 0 &&
            !problems_have_errors(&report->problems))
                problem_error(&report->problems, "", "the file is empty");
        if (pass->has_secret && !pass->review->is_for_this_node)
                file_report_check_secret_mode(report);
}

int review_operands(Review *review, const Arguments *arguments) {
        _cleanup_(pass_done) Pass pass = { review, arguments->skipped_kinds };
        const Inventory *given = &review->given;
        bool refused = false;

        if (inventory_of_operands(arguments, &review->given) != EXIT_SUCCESS ||
            inventory_complete(&review->given, arguments, review->is_for_this_node) != EXIT_SUCCESS)
                return EXIT_FAILURE;
        pass.next_item = given->items.items;
        if (gather_policy(review, arguments) < 0)
                return complain(EXIT_FAILURE, "out of memory");
        pass.quotas = quota_usages_new(&pass.arena, &review->policy);

        for (size_t i = 0; i < given->files.count; i++) {
                FileReport *report = &given->reports.items[i];

                if (given->files.items[i].text.data)
                        review_file(&pass, report, &given->files.items[i].text);
                refused = refused || report->problems.seen[SEVERITY_REFUSAL] > 0;
                review->failed = review->failed || refused || problems_have_errors(&report->problems);
        }

        review->problems = json_array();
        review->skipped = json_array();
        file_reports_append_json(&given->reports, &review->problems, &review->skipped);

        /* The node's broken policy is the user's concern only where it may explain a refusal. */
        FOREACH_ITEM(report, review->node.policy_files.reports)
                if (refused && problems_have_errors(&report->problems))
                        problems_append_json(&report->problems, report->path, &review->problems);
        return pass.arena.exhausted ? complain(EXIT_FAILURE, "out of memory") : EXIT_SUCCESS;
}
