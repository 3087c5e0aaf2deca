/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/memory/sensor-bpf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "base/library.h"
#include "base/log.h"
#include "base/text.h"

/* The skeleton must come after the types that it uses. */
#include "sensor.skel.h"

static_assert((int) BUDGET_POD_TREE == SCOPE_POD_TREE && (int) BUDGET_NODE == SCOPE_NODE,
              "a scope indexes the budgets");

/* An attach point's programs are attached in this order, and none after one that failed. */
static const struct {
        AttachPoint point;
        const char *name;
} programs[] = {
        { ATTACH_CHARGE, "on_charge" },
        { ATTACH_MLOCK, "on_mlock" },
        { ATTACH_STALL, "on_stall_end" },
        { ATTACH_STALL, "on_stall_begin" },
        { ATTACH_LIMIT_RECLAIM, "on_limit_reclaim" },
        { ATTACH_DIRECT_RECLAIM, "on_direct_reclaim" },
        { ATTACH_COMPACTION, "on_compaction" },
        { ATTACH_KSWAPD, "on_kswapd" },
        { ATTACH_PAGE_OUT, "on_page_out" },
        { ATTACH_REFAULT, "on_refault" },
        { ATTACH_OOM_KILL, "on_oom_kill" },
        { ATTACH_CGROUP_REMOVAL, "on_cgroup_removal" },
};

struct BpfSensor {
        struct sensor_bpf *skeleton;
        struct bpf_link *links[ELEMENTSOF(programs)];
        struct ring_buffer *wakeups;
        struct account *accounts;
        uint32_t n_accounts;
        AttachPointSet attach_points;
        uint64_t marks[SCOPE_COUNT];
        uint64_t page_bytes, refused_accounts;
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

        for (size_t i = ELEMENTSOF(programs); i > 0; i--)
                (void) bpf_link__destroy(sensor->links[i - 1]);
        if (sensor->accounts)
                (void) munmap(sensor->accounts, sensor->n_accounts * sizeof(struct account));
        ring_buffer__free(sensor->wakeups);
        sensor_bpf__destroy(sensor->skeleton);
        return mfree(sensor);
}
DEFINE_CLEANUP(BpfSensor *, bpf_sensor_free)

static struct bpf_program *program_at(const BpfSensor *sensor, size_t index) {
        return bpf_object__find_program_by_name(sensor->skeleton->obj, programs[index].name);
}

static const char *target_of(const struct bpf_program *program) {
        return strchr(bpf_program__section_name(program), '/') + 1;
}

static void skip_attach_point(BpfSensor *sensor, size_t index, int code, Error *error) {
        const char *target = target_of(program_at(sensor, index));

        sensor->attach_points &= ~ATTACH_BIT(programs[index].point);
        if (programs[index].point == ATTACH_CHARGE)
                error_format(error, code, "cannot attach the BPF program to %s: %m", target);
        log_full(LOG_DEBUG, code, NULL, "Cannot attach to %s: %m", target);
}

static int load(BpfSensor *sensor, AttachPointSet wanted, Error *error) {
        struct sensor_bpf *skeleton;

        sensor_bpf__destroy(sensor->skeleton);
        skeleton = sensor->skeleton = sensor_bpf__open();
        if (!skeleton)
                return negative_errno();

        /* Naming the target looks it up in the kernel's BTF. A static function may have been inlined. */
        sensor->attach_points = wanted;
        for (size_t i = 0; i < ELEMENTSOF(programs); i++) {
                struct bpf_program *program = program_at(sensor, i);
                int r = bpf_program__set_attach_target(program, 0, target_of(program));

                if (r < 0)
                        skip_attach_point(sensor, i, r, error);
                (void) bpf_program__set_autoload(program,
                                                 sensor->attach_points & ATTACH_BIT(programs[i].point));
        }

        return bpf_map__set_max_entries(skeleton->maps.wakeups, (uint32_t) sensor->page_bytes)
                       ?: bpf_map__set_max_entries(skeleton->maps.accounts, sensor->n_accounts)
                       ?: bpf_map__set_max_entries(skeleton->maps.account_of, sensor->n_accounts)
                       ?: sensor_bpf__load(skeleton);
}

static void attach(BpfSensor *sensor, Error *error) {
        for (size_t i = 0; i < ELEMENTSOF(programs); i++)
                if (sensor->attach_points & ATTACH_BIT(programs[i].point) &&
                    !(sensor->links[i] = bpf_program__attach(program_at(sensor, i))))
                        skip_attach_point(sensor, i, negative_errno(), error);
}

int bpf_sensor_new(AttachPointSet wanted, uint32_t n_accounts, BpfSensor **ret, Error *error) {
        _cleanup_(bpf_sensor_freep) BpfSensor *sensor = NULL;
        void *accounts;
        int r;

        if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
                return error_set(error, -EOPNOTSUPP,
                                 "the kernel was built without BTF (CONFIG_DEBUG_INFO_BTF)");

        libbpf_set_print(on_libbpf_message);
        sensor = calloc(1, sizeof(BpfSensor));
        if (!sensor)
                return error_set(error, -ENOMEM, "cannot open the BPF program: %m");
        sensor->page_bytes = (uint64_t) sysconf(_SC_PAGESIZE);
        sensor->n_accounts = n_accounts;

        /* If the verifier refuses one program, none is loaded. The charge program matters most, so it is
         * retried alone. */
        r = load(sensor, wanted, error);
        if (r < 0 && r != -EPERM)
                r = load(sensor, wanted & ATTACH_BIT(ATTACH_CHARGE), error);
        if (r < 0)
                return error_set(error, r, "the kernel did not load the BPF program: %m");

        accounts = mmap(NULL, n_accounts * sizeof(struct account), PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(sensor->skeleton->maps.accounts), 0);
        if (accounts != MAP_FAILED) {
                sensor->accounts = accounts;
                sensor->wakeups = ring_buffer__new(bpf_sensor_fd(sensor), on_wakeup, NULL, NULL);
        }
        if (!sensor->wakeups)
                return error_set(error, negative_errno(), "cannot map the BPF program's memory: %m");

        attach(sensor, error);
        library_unmap_read_only_pages("libelf"); /* libbpf needs it only to load */
        if (sensor->attach_points == 0)
                return -EOPNOTSUPP;
        *ret = TAKE_PTR(sensor);
        return 0;
}

AttachPointSet bpf_sensor_attach_points(const BpfSensor *sensor) {
        return sensor->attach_points;
}

uint64_t bpf_sensor_dropped(const BpfSensor *sensor) {
        uint64_t dropped = sensor->skeleton->bss->dropped_events + sensor->refused_accounts;

        /* Add the recursion misses: the kernel skips a BPF program that is already running on that CPU. */
        for (size_t i = 0; i < ELEMENTSOF(programs); i++) {
                struct bpf_prog_info info = {};
                uint32_t size = sizeof(info);

                if (sensor->links[i] &&
                    bpf_obj_get_info_by_fd(bpf_program__fd(program_at(sensor, i)), &info, &size) == 0)
                        dropped += info.recursion_misses;
        }
        return dropped;
}

struct account *bpf_sensor_open_account(BpfSensor *sensor, uint64_t cgroup_id, AccountKind kind) {
        uint32_t index = 0;

        while (index < sensor->n_accounts && sensor->accounts[index].kind != ACCOUNT_FREE)
                index++;
        if (index < sensor->n_accounts) {
                sensor->accounts[index] = (struct account){ .kind = kind, .page_out_cause = CAUSE_MACHINE };
                if (bpf_map_update_elem(bpf_map__fd(sensor->skeleton->maps.account_of), &cgroup_id, &index,
                                        BPF_NOEXIST) == 0)
                        return &sensor->accounts[index];
                sensor->accounts[index].kind = ACCOUNT_FREE;
        }
        sensor->refused_accounts++;
        return NULL;
}

void bpf_sensor_close_account(BpfSensor *sensor, uint64_t cgroup_id, struct account *account) {
        (void) bpf_map_delete_elem(bpf_map__fd(sensor->skeleton->maps.account_of), &cgroup_id);
        account->kind = ACCOUNT_FREE;
}

/* If the kernel skipped the program that ends a stall, the entry stays until the thread's next stall. The
 * entry of a thread that has exited is removed here. */
static usec_t time_so_far(int fd, uint32_t thread, const struct stall *stall) {
        usec_t time = MAX(clock_monotonic() - (usec_t) (stall->since_nsec / 1000), 0);

        if (time < USEC_PER_SEC || getpgid((pid_t) thread) >= 0)
                return time;
        (void) bpf_map_delete_elem(fd, &thread);
        return 0;
}

void bpf_sensor_add_open_stalls(const BpfSensor *sensor, const struct account *account,
                                usec_t stall[static CAUSE_COUNT]) {
        int fd = bpf_map__fd(sensor->skeleton->maps.stalls), r = -EAGAIN;
        uint32_t threads[64], position, *from = NULL;
        struct stall found[ELEMENTSOF(threads)];

        /* In batches, because a walk by key starts over whenever its key has gone. The last batch returns
         * -ENOENT. */
        for (; r == 0 || !from; from = &position) {
                uint32_t count = ELEMENTSOF(threads);

                r = bpf_map_lookup_batch(fd, from, &position, threads, found, &count, NULL);
                for (uint32_t i = 0; i < count && (r == 0 || r == -ENOENT); i++)
                        if (found[i].account == account - sensor->accounts)
                                stall[found[i].cause % CAUSE_COUNT] +=
                                        time_so_far(fd, threads[i], &found[i]);
        }
}

int bpf_sensor_fd(const BpfSensor *sensor) {
        return bpf_map__fd(sensor->skeleton->maps.wakeups);
}

void bpf_sensor_drain(BpfSensor *sensor) {
        (void) ring_buffer__consume(sensor->wakeups);
}

void bpf_sensor_mark(BpfSensor *sensor) {
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                sensor->marks[scope] = __atomic_load_n(&sensor->skeleton->bss->budgets[scope].charged_pages,
                                                       __ATOMIC_SEQ_CST);
}

bool bpf_sensor_arm(BpfSensor *sensor, Scope scope, int64_t budget_bytes) {
        struct charge_budget *budget = &sensor->skeleton->bss->budgets[scope];

        __atomic_store_n(&budget->wake_at_pages,
                         sensor->marks[scope] + DIV_ROUND_UP((uint64_t) budget_bytes, sensor->page_bytes),
                         __ATOMIC_SEQ_CST);
        __atomic_store_n(&budget->armed, 1, __ATOMIC_SEQ_CST);
        return __atomic_load_n(&budget->charged_pages, __ATOMIC_SEQ_CST) < budget->wake_at_pages;
}
