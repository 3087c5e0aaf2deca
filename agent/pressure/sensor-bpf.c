/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pressure/sensor-bpf.h"

#include <bpf/libbpf.h>

#include "base/log.h"
#include "base/text.h"
#include "keelet/sensor.h"

/* After the types that it uses. */
#include "sensor.skel.h"

static_assert((int) BUDGET_POD_TREE == SCOPE_POD_TREE && (int) BUDGET_NODE == SCOPE_NODE,
              "a scope indexes the budgets");

struct BpfSensor {
        struct sensor_bpf *program;
        struct ring_buffer *wakeups;
        uint64_t marks[SCOPE_COUNT];
        uint64_t page_bytes;
};

static _printf_(2, 0) int on_libbpf_message(enum libbpf_print_level level, const char *format,
                                            va_list arguments) {
        _cleanup_free_ char *message = level == LIBBPF_WARN ? text_vprintf(format, arguments) : NULL;
        char *rest = message;

        for (const char *line; (line = strsep(&rest, "\n"));)
                if (!isempty(line))
                        log_debug("%s", line);
        return 0;
}

static int on_wakeup(void *userdata, void *data, size_t size) {
        return 0;
}

BpfSensor *bpf_sensor_free(BpfSensor *sensor) {
        if (!sensor)
                return NULL;

        ring_buffer__free(sensor->wakeups);
        sensor_bpf__destroy(sensor->program);
        free(sensor);
        return NULL;
}
DEFINE_CLEANUP(BpfSensor *, bpf_sensor_free)

int bpf_sensor_new(const CgroupPath *tree, BpfSensor **ret, Error *error) {
        _cleanup_(bpf_sensor_freep) BpfSensor *sensor = NULL;
        uint64_t tree_id = cgroup_id(tree);
        int r;

        if (tree_id == 0)
                return error_set(error, -ENOENT, "cannot open cgroup %s: %m", tree->text);
        if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
                return error_set(error, -EOPNOTSUPP,
                                 "the kernel was built without BTF (CONFIG_DEBUG_INFO_BTF)");

        libbpf_set_print(on_libbpf_message);
        sensor = calloc(1, sizeof(BpfSensor));
        if (!sensor || !(sensor->program = sensor_bpf__open()))
                return error_set(error, negative_errno(), "cannot open the BPF program: %m");

        sensor->page_bytes = (uint64_t) sysconf(_SC_PAGESIZE);
        sensor->program->rodata->pod_tree_cgroup_id = tree_id;
        r = bpf_map__set_max_entries(sensor->program->maps.wakeups, (uint32_t) sensor->page_bytes)
                    ?: sensor_bpf__load(sensor->program);
        if (r < 0)
                return error_set(error, r, "the kernel did not load the BPF program: %m");
        r = sensor_bpf__attach(sensor->program);
        if (r < 0)
                return error_set(error, r, "cannot attach the BPF program to page_counter_try_charge: %m");

        sensor->wakeups =
                ring_buffer__new(bpf_map__fd(sensor->program->maps.wakeups), on_wakeup, NULL, NULL);
        if (!sensor->wakeups)
                return error_set(error, negative_errno(), "cannot map the BPF ring buffer: %m");

        *ret = TAKE_PTR(sensor);
        return 0;
}

int bpf_sensor_fd(const BpfSensor *sensor) {
        return bpf_map__fd(sensor->program->maps.wakeups);
}

void bpf_sensor_drain(BpfSensor *sensor) {
        (void) ring_buffer__consume(sensor->wakeups);
}

void bpf_sensor_mark(BpfSensor *sensor) {
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                sensor->marks[scope] = __atomic_load_n(&sensor->program->bss->budgets[scope].charged_pages,
                                                       __ATOMIC_SEQ_CST);
}

void bpf_sensor_arm(BpfSensor *sensor, Scope scope, int64_t budget_bytes) {
        struct charge_budget *budget = &sensor->program->bss->budgets[scope];

        __atomic_store_n(&budget->wake_at_pages,
                         sensor->marks[scope] + (uint64_t) budget_bytes / sensor->page_bytes,
                         __ATOMIC_SEQ_CST);
        __atomic_store_n(&budget->armed, 1, __ATOMIC_SEQ_CST);
}
