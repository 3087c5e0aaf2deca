/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/memory/oom-score.h"

#include <fts.h>

#include "base/file.h"
#include "base/text.h"

/* This runs on the event loop, and a pod can make any number of both. */
#define VISITS_MAX 1024

DEFINE_CLEANUP(FTS *, fts_close)
DEFINE_CLEANUP(FILE *, fclose)

static int64_t highest_in(const char *directory, unsigned *visits) {
        _cleanup_(fclosep) FILE *processes = NULL;
        int64_t highest = -1, score;
        char path[PATH_MAX], line[32];

        if (TEXT_FORMAT(path, "%s/cgroup.procs", directory) >= 0)
                processes = fopen(path, "re");
        while (processes && ++*visits < VISITS_MAX && fgets(line, sizeof(line), processes)) {
                (void) TEXT_FORMAT(path, "/proc/%li/oom_score", strtol(line, NULL, 10));
                if (file_read_int64(path, &score) >= 0)
                        highest = MAX(highest, score);
        }
        return highest;
}

int64_t cgroup_oom_score(const CgroupPath *path) {
        _cleanup_(fts_closep) FTS *walk = NULL;
        char top[PATH_MAX];
        int64_t highest = -1;
        unsigned visits = 0;

        (void) TEXT_FORMAT(top, CGROUP_MOUNT "%s", path->text);
        walk = fts_open((char *[]){ top, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
        for (const FTSENT *entry; walk && visits < VISITS_MAX && (entry = fts_read(walk));)
                if (entry->fts_info == FTS_D) {
                        int64_t score = highest_in(entry->fts_path, &visits);

                        highest = MAX(highest, score);
                }
        return highest;
}
