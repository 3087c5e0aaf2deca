/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl check and keelctl explain, which need no daemon. */
#include "cgroup/explain.h"
#include "keelctl/explanation.h"
#include "keelctl/files/review.h"
#include "keelctl/output.h"
#include "node/capacity.h"

static int review_offline(Review *review, const Arguments *arguments) {
        return layout_from_options(arguments, &review->layout) ?: review_operands(review, arguments);
}

int command_check(const Arguments *arguments) {
        _cleanup_(review_done) Review review = {};

        if (review_offline(&review, arguments) != EXIT_SUCCESS)
                return EXIT_FAILURE;

        if (arguments->json) {
                _cleanup_json_ json_t *result = json_build((JsonMembers){
                        { "ok", json_boolean(!review.failed) },
                        { "problems", json_incref(review.problems) },
                        { "skipped", json_incref(review.skipped) },
                });
                return print_json(result) != EXIT_SUCCESS || review.failed;
        }

        FOREACH_ITEM(report, review.given.reports)
                if (report->skipped)
                        say("skipped: %s: %s", report->path, report->skipped);
                else if (report->problems.count == 0)
                        say("ok: %s", report->path);
        print_problems(stdout, "", review.problems);
        return review.failed;
}

static int describe_machine(const Arguments *arguments, Machine *ret) {
        Quantity memory;
        int r = machine_read(ret);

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
        Machine machine = {};
        int status = describe_machine(arguments, &machine) ?: review_offline(&review, arguments);

        if (status != EXIT_SUCCESS)
                return status;

        FOREACH_ITEM(pod, review.pods) {
                _cleanup_json_ json_t *explanation = pod_explain(*pod, review.layout.config, &machine);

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
