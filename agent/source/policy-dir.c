/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "source/policy-dir.h"

void policy_dir_done(PolicyDir *directory) {
        local_policy_done(&directory->policy);
        file_reports_done(&directory->reports);
}

void policy_dir_load(PolicyDir *directory, const char *path) {
        policy_dir_done(directory);
        if (file_reports_list(path, &directory->reports) < 0)
                return;
        FOREACH_ITEM(report, directory->reports)
                (void) file_report_read(report, local_policy_add, &directory->policy);
}
