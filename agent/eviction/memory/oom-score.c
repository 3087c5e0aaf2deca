/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/memory/oom-score.h"

#include "base/file.h"

/* This runs on the event loop, and a pod can make any number of cgroups and processes. */
#define VISITS_MAX 1024

DEFINE_CLEANUP(FILE *, fclose)

static int64_t highest_of_processes(const CgroupPath *path, unsigned *visits) {
        _cleanup_(fclosep) FILE *processes =
                fopen(FILE_PATH(CGROUP_MOUNT "%s/cgroup.procs", path->text), "re");
        int64_t highest = -1, score;
        char line[32];

        while (processes && ++*visits < VISITS_MAX && fgets(line, sizeof(line), processes))
                if (file_read_int64(FILE_PATH("/proc/%li/oom_score", strtol(line, NULL, 10)), &score) >= 0)
                        highest = MAX(highest, score);
        return highest;
}

static int64_t highest_in_tree(const CgroupPath *path, unsigned *visits) {
        int64_t highest = highest_of_processes(path, visits);
        _cleanup_(names_done) Names names = {};

        (void) cgroup_list_children(path, &names);
        FOREACH_ITEM(name, names) {
                CgroupPath child;

                if (*visits < VISITS_MAX && TEXT_FORMAT(child.text, "%s/%s", path->text, *name) >= 0) {
                        int64_t score = highest_in_tree(&child, visits);

                        highest = MAX(highest, score);
                }
        }
        return highest;
}

int64_t cgroup_oom_score(const CgroupPath *path) {
        unsigned visits = 0;

        return highest_in_tree(path, &visits);
}
