/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl doctor: whether keelet would work on this node. It needs no daemon. */
#include <signal.h>

#include "base/log.h"
#include "keelctl/doctor/checks.h"
#include "keelctl/keelctl.h"
#include "keelctl/output.h"

static int print_as_json(const Diagnosis *diagnosis) {
        _cleanup_json_ json_t *result = NULL;
        json_t *findings = json_array();

        FOREACH_ITEM(finding, diagnosis->findings)
                json_append(&findings, json_build((JsonMembers){
                                               { "check", json_text(finding->check) },
                                               { "verdict", json_text(check_result_names[finding->result]) },
                                               { "message", json_text(finding->message) },
                                               { "fix", json_text(finding->fix) },
                                       }));

        result = json_build((JsonMembers){
                { "ok", json_boolean(diagnosis->counts[CHECK_FAILED] == 0) },
                { "findings", findings },
        });
        return print_json(result);
}

static void print_for_people(const Diagnosis *diagnosis) {
        const unsigned *counts = diagnosis->counts;

        FOREACH_ITEM(finding, diagnosis->findings) {
                bool is_first = finding == diagnosis->findings.items || finding[-1].check != finding->check,
                     is_last = finding + 1 == diagnosis->findings.items + diagnosis->findings.count ||
                               finding[1].check != finding->check;

                say_field(is_first ? finding->check : "", "%s: %s", check_result_names[finding->result],
                          finding->message);
                /* A run of findings shares its fix. */
                if (finding->fix && (is_last || !streq(finding[1].fix, finding->fix)))
                        say_field("", "fix: %s", finding->fix);
        }

        say("%s", "");
        say("%s: %u failed, %u warning%s, %u unknown.",
            counts[CHECK_FAILED] > 0    ? "keelet would not work here"
            : counts[CHECK_UNKNOWN] > 0 ? "Not all could be checked"
                                        : "keelet can run here",
            counts[CHECK_FAILED], counts[CHECK_WARNING], counts[CHECK_WARNING] == 1 ? "" : "s",
            counts[CHECK_UNKNOWN]);
}

int command_doctor(const Arguments *arguments) {
        _cleanup_(facts_done) Facts facts = { .as_kubelet = arguments->as_kubelet };
        _cleanup_(diagnosis_done) Diagnosis diagnosis = {};
        int r;

        /* The daemon's code would log what the findings say. */
        log_open(LOG_CRIT);
        /* As in the daemon, a connection or a plugin that goes away is an error like any other. */
        (void) signal(SIGPIPE, SIG_IGN);

        r = facts_gather(&facts, arguments->config, arguments->kubeconfig) ?: diagnose(&facts, &diagnosis);
        if (r < 0)
                return complain(EXIT_FAILURE, "cannot examine this node: %s", strerror(-r));

        if (!arguments->json)
                print_for_people(&diagnosis);
        else if (print_as_json(&diagnosis) != EXIT_SUCCESS)
                return EXIT_FAILURE;
        return diagnosis.counts[CHECK_FAILED] > 0;
}
