/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl check and keelctl explain, which run the daemon's own decoding and admission without it. */
#include "base/text.h"
#include "keelctl/explanation.h"
#include "keelctl/keelctl.h"
#include "keelctl/output.h"
#include "node/capacity.h"
#include "policy/admission.h"
#include "policy/explain.h"
#include "source/config-file.h"
#include "source/policy-dir.h"

typedef struct Review {
        Config *config;
        Machine machine;
        LocalPolicy given;   /* the classes among the operands */
        PolicyDir directory; /* which count only where those do not define the name */
        FileReports reports; /* of the operands */
        PodSpecList pods;    /* admitted or refused */
        json_t *problems, *skipped;
        bool failed;
} Review;

static void review_done(Review *review) {
        config_free(review->config);
        local_policy_done(&review->given);
        policy_dir_done(&review->directory);
        file_reports_done(&review->reports);
        pod_spec_list_done(&review->pods);
        json_decref(review->problems);
        json_decref(review->skipped);
}

static void take_class(const json_t *object, Problems *problems, void *userdata) {
        Review *review = userdata;

        if (local_policy_accepts_kind(json_get_string(object, "kind")))
                local_policy_add(object, problems, &review->given);
}

static void take_pod(const json_t *object, Problems *problems, Review *review) {
        _cleanup_(pod_spec_unrefp) PodSpec *wanted = pod_spec_decode(object, problems), *admitted = NULL;

        if (!wanted)
                return;

        FOREACH_ITEM(earlier, review->pods)
                if (streq((*earlier)->metadata.name, wanted->metadata.name) &&
                    streq((*earlier)->metadata.namespace, wanted->metadata.namespace)) {
                        problem_error(problems, "metadata.name",
                                      "an earlier pod is also named \"%s\"; rename or remove one",
                                      wanted->metadata.name);
                        break;
                }

        /* This machine need not be the one that will run it. */
        admitted = pod_admit(wanted, &review->given, /* machine= */ NULL, problems);
        if (!admitted || pod_spec_list_add(&review->pods, admitted) < 0)
                problem_error(problems, "", "out of memory");
}

static void take_other(const json_t *object, Problems *problems, void *userdata) {
        const char *kind = json_get_string(object, "kind");

        if (streq(kind, "KubeletConfiguration")) {
                _cleanup_(config_freep) Config *config = config_new();

                if (config)
                        config_decode(object, problems, config);
        } else if (!local_policy_accepts_kind(kind))
                take_pod(object, problems, userdata);
}

static int list_operand(Review *review, const char *path) {
        _cleanup_(file_reports_done) FileReports found = {};

        if (access(path, F_OK) < 0 || file_reports_list(path, &found) < 0)
                return complain(EXIT_FAILURE, "%s: %m", path);

        FOREACH_ITEM(report, found) {
                if (!ARRAY_PUSH(review->reports, *report))
                        return complain(EXIT_FAILURE, "out of memory");
                *report = (FileReport){};
        }
        return EXIT_SUCCESS;
}

/* A broken class is the user's concern only if it explains a refusal, so it does not fail the review. */
static int load_settings(Review *review, const Arguments *arguments) {
        _cleanup_(problems_done) Problems problems = {};

        review->config = config_load(arguments->config, &problems);
        if (!review->config) {
                problems_append_json(&problems, arguments->config, &review->problems);
                print_problems(stderr, "", review->problems);
                return EXIT_FAILURE;
        }
        if (arguments->policy_dir && access(arguments->policy_dir, F_OK) < 0)
                return complain(EXIT_FAILURE, "--policy %s: %m", arguments->policy_dir);

        policy_dir_load(&review->directory, arguments->policy_dir ?: review->config->policy_dir);
        return EXIT_SUCCESS;
}

static int review_operands(Review *review, const Arguments *arguments) {
        bool refused = false;

        review->problems = json_array();
        review->skipped = json_array();
        if (load_settings(review, arguments) != EXIT_SUCCESS)
                return EXIT_FAILURE;
        FOREACH_ITEM(path, arguments->operands)
                if (list_operand(review, *path) != EXIT_SUCCESS)
                        return EXIT_FAILURE;

        /* Classes first, wherever they stand. */
        FOREACH_ITEM(report, review->reports)
                if (file_report_read(report, take_class, review) == 0 && !report->skipped &&
                    report->problems.count == 0)
                        problem_error(&report->problems, "", "the file is empty");
        if (local_policy_add_missing(&review->given, &review->directory.policy) < 0)
                return complain(EXIT_FAILURE, "out of memory");

        FOREACH_ITEM(report, review->reports) {
                /* A second reading would only repeat why the first one failed. */
                if (!problems_have_errors(&report->problems))
                        (void) file_report_read(report, take_other, review);
                refused = refused || report->problems.seen[SEVERITY_REFUSAL] > 0;
                review->failed = review->failed || refused || problems_have_errors(&report->problems);
        }

        file_reports_append_json(&review->reports, &review->problems, &review->skipped);
        if (refused)
                file_reports_append_json(&review->directory.reports, &review->problems, &review->skipped);
        return EXIT_SUCCESS;
}

int command_check(const Arguments *arguments) {
        _cleanup_(review_done) Review review = {};

        if (review_operands(&review, arguments) != EXIT_SUCCESS)
                return EXIT_FAILURE;

        if (arguments->json) {
                _cleanup_json_ json_t *result = json_build((JsonMembers){
                        { "ok", json_boolean(!review.failed) },
                        { "problems", json_incref(review.problems) },
                        { "skipped", json_incref(review.skipped) },
                });
                return print_json(result) != EXIT_SUCCESS || review.failed;
        }

        FOREACH_ITEM(report, review.reports)
                if (report->skipped)
                        say("skipped: %s: %s", report->path, report->skipped);
                else if (report->problems.count == 0)
                        say("ok: %s", report->path);
        print_problems(stdout, "", review.problems);
        return review.failed;
}

static int describe_machine(const Arguments *arguments, Machine *ret) {
        Quantity memory;
        int r = machine_probe(ret);

        if (r < 0)
                return complain(EXIT_FAILURE, "cannot read this machine's capacity: %s", strerror(-r));
        if (!arguments->node_memory)
                return EXIT_SUCCESS;

        if (quantity_parse(arguments->node_memory, &memory) < 0 || memory.nanos <= 0)
                return complain(EXIT_MISUSE, "--node-memory takes an amount such as 8Gi");
        ret->memory_bytes = quantity_to_units(memory);
        return EXIT_SUCCESS;
}

int command_explain(const Arguments *arguments) {
        _cleanup_(review_done) Review review = {};
        int status = describe_machine(arguments, &review.machine) ?: review_operands(&review, arguments);

        if (status != EXIT_SUCCESS)
                return status;

        FOREACH_ITEM(pod, review.pods) {
                _cleanup_json_ json_t *explanation = pod_explain(*pod, review.config, &review.machine);

                if (arguments->json)
                        status |= print_json(explanation);
                else {
                        if (pod != review.pods.items)
                                say("%s", "");
                        say_field("Name", "%s", (*pod)->metadata.name);
                        explanation_print(explanation, NULL);
                }
        }

        print_problems(stderr, "", review.problems);
        if (review.pods.count == 0 && !review.failed)
                return complain(EXIT_FAILURE, "%s holds no Pod", arguments->operands.items[0]);
        return status || review.failed;
}
