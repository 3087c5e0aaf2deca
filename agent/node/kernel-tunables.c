/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/kernel-tunables.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"

typedef struct Tunable {
        const char *name;
        int64_t value;
} Tunable;

static const Tunable tunables[] = {
        { "vm.overcommit_memory", 1 }, /* cgroups limit memory, so no allocation is refused ahead of use */
        { "vm.panic_on_oom", 0 },      /* the OOM killer acts */
        { "kernel.panic", 10 },        /* seconds until a reboot */
        { "kernel.panic_on_oops", 1 },
        { "kernel.keys.root_maxkeys", 1000000 }, /* each container gets a session key */
        { "kernel.keys.root_maxbytes", 25000000 },
};

static FilePath path_of(const char *directory, const Tunable *tunable) {
        FilePath path = file_path("%s/%s", directory, tunable->name);

        for (char *dot = path.text + strlen(directory); (dot = strchr(dot, '.'));)
                *dot = '/';
        return path;
}

/* A kernel that lacks the setting has nothing to change. */
static bool differs(const char *directory, const Tunable *tunable, int64_t *ret_present) {
        return file_read_int64(path_of(directory, tunable).text, ret_present) >= 0 &&
               *ret_present != tunable->value;
}

void kernel_tunables_apply(const char *directory) {
        for (const Tunable *tunable = tunables; tunable < tunables + ELEMENTSOF(tunables); tunable++) {
                int64_t present;
                int r;

                if (!differs(directory, tunable, &present))
                        continue;
                r = file_write(path_of(directory, tunable).text, AT("%" PRIi64, tunable->value));
                if (r < 0)
                        log_warning_errno(r, "Cannot set the sysctl %s: %m", tunable->name);
                else
                        log_info("Changed the sysctl %s from %" PRIi64 " to %" PRIi64
                                 ", as the kubelet does.",
                                 tunable->name, present, tunable->value);
        }
}

void kernel_tunables_check(const char *directory, Problems *problems) {
        int64_t present;

        for (const Tunable *tunable = tunables; tunable < tunables + ELEMENTSOF(tunables); tunable++)
                if (differs(directory, tunable, &present))
                        problem_error(problems, "",
                                      "protectKernelDefaults is set, and the sysctl %s is %" PRIi64
                                      "; set it to %" PRIi64 " in /etc/sysctl.d",
                                      tunable->name, present, tunable->value);
}
