/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The configuration file, and the sizes that follow from it. */
#include "cgroup/sizing.h"
#include "config/apply.h"
#include "document/document.h"
#include "eviction/decision.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        static const Machine machine = { .cpu_millis = 4000, .pids = 4096, .memory_bytes = 8 * GIB };
        _cleanup_(config_freep) Config *config = config_new();
        _cleanup_(problems_done) Problems problems = {};
        Allocatable allocatable;

        (void) document_for_each((const char *) data, size, &problems, config_decode, config);
        if (problems_have_errors(&problems))
                return 0;

        allocatable = node_allocatable(config, &machine);
        require(allocatable.memory_bytes >= 0 && allocatable.memory_bytes <= machine.memory_bytes);
        (void) tree_limits(config, &machine);
        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                (void) eviction_rules_from_config(&config->eviction, signal, machine.memory_bytes);
        json_decref(config_to_json(config));
        return 0;
}
