/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/memory/oom-score.h"

#include <fts.h>

#include "base/file.h"

/* This runs on the event loop, and a pod can make any number of cgroups and processes. */
#define VISITS_MAX 1024

DEFINE_CLEANUP(FTS *, fts_close)
DEFINE_CLEANUP(FILE *, fclose)

static int64_t highest_in(const char *directory, unsigned *visits) {
        _cleanup_(fclosep) FILE *processes = fopen(FILE_PATH("%s/cgroup.procs", directory), "re");
        int64_t highest = -1, score;
        char line[32];

        while (processes && ++*visits < VISITS_MAX && fgets(line, sizeof(line), processes))
                if (file_read_int64(FILE_PATH("/proc/%li/oom_score", strtol(line, NULL, 10)), &score) >= 0)
                        highest = MAX(highest, score);
        return highest;
}

int64_t cgroup_oom_score(const CgroupPath *path) {
        FilePath top = file_path(CGROUP_MOUNT "%s", path->text);
        _cleanup_(fts_closep) FTS *walk =
                fts_open((char *[]){ top.text, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
        int64_t highest = -1;
        unsigned visits = 0;

        for (FTSENT *entry; walk && visits < VISITS_MAX && (entry = fts_read(walk));)
                if (entry->fts_info == FTS_D) {
                        int64_t score = highest_in(entry->fts_path, &visits);

                        highest = MAX(highest, score);
                        if (cgroup_is_leaf(entry->fts_path))
                                (void) fts_set(walk, entry, FTS_SKIP);
                }
        return highest;
}
