/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/reservations.h"

#include "base/file.h"
#include "base/log.h"
#include "base/systemd-bus.h"
#include "cgroup/sizing.h"
#include "document/problems.h"

#define RETRY_USEC USEC_PER_MINUTE

/* Under the systemd driver the kubelet takes the last part of the name for a slice, with or without its
 * suffix, and finds the slice's place from the dashes in it. */
static CgroupPath reserved_path(const char *name, CgroupDriver driver) {
        size_t end = strlen(name), start;
        CgroupPath path = {};

        while (end > 0 && name[end - 1] == '/')
                end--;
        if (driver == CGROUP_DRIVER_CGROUPFS) {
                TEXT_APPEND(path.text, "%s%.*s", name[0] == '/' ? "" : "/", (int) end, name);
                return path;
        }

        for (start = end; start > 0 && name[start - 1] != '/';)
                start--;
        if (endswith(AT("%.*s", (int) end, name), ".slice"))
                end -= strlen(".slice");
        for (size_t i = start; i <= end; i++)
                if (i == end || name[i] == '-')
                        TEXT_APPEND(path.text, "/%.*s.slice", (int) (i - start), name + start);
        return path;
}

ReservedLimits reserved_limits(const Reservation *reservation, CgroupDriver driver) {
        const Resource *cpu = resource_find(&reservation->amounts, RESOURCE_CPU);
        ReservedLimits limits = {};

        if (reservation->enforcement == ENFORCE_NOTHING)
                return limits;

        limits.path = reserved_path(reservation->cgroup, driver);
        if (cpu)
                limits.cpu_weight =
                        cpu_weight_from_shares(cpu_shares_from_millis(quantity_to_millis(cpu->quantity)));
        if (reservation->enforcement == ENFORCE_ALL) {
                limits.memory_bytes =
                        quantity_to_units(resource_get(&reservation->amounts, RESOURCE_MEMORY));
                limits.pids = quantity_to_units(resource_get(&reservation->amounts, "pid"));
        }
        return limits;
}

/* A unit's limit is set through systemd, which would otherwise put its own value back at its next reload. */
static int set_limit(const CgroupPath *path, const char *property, const char *file, int64_t value,
                     Error *error) {
        _cleanup_(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
        int r;

        if (value == 0)
                return 0;
        if (cgroup_id(path) == 0)
                return error_set(error, -ENOENT, "there is no cgroup %s; create it, or correct its setting",
                                 path->text);

        if (cgroup_path_driver(path) == CGROUP_DRIVER_CGROUPFS)
                r = file_write(FILE_PATH(CGROUP_MOUNT "%s/%s", path->text, file), limit_format(value).text);
        else if ((r = sd_bus_open_system(&bus)) >= 0)
                r = sd_bus_call_method(bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, "SetUnitProperties",
                                       NULL, NULL, "sba(sv)", strrchr(path->text, '/') + 1,
                                       /* runtime= */ true, 1, property, "t", (uint64_t) value);
        return r < 0 ? error_set(error, r, "cannot set %s of cgroup %s: %m", file, path->text) : 0;
}

/* Runs on a helper thread, since lowering memory.max reclaims memory. One cgroup's failure does not keep the
 * other from its limits. */
static int apply(void *userdata, Error *error) {
        const Reservations *reservations = userdata;
        int result = 0;

        for (size_t i = 0; i < ELEMENTSOF(reservations->applying); i++) {
                const ReservedLimits *limits = &reservations->applying[i];
                int r = set_limit(&limits->path, "CPUWeight", "cpu.weight", limits->cpu_weight, error);

                r = r ?: set_limit(&limits->path, "MemoryMax", "memory.max", limits->memory_bytes, error);
                r = r ?: set_limit(&limits->path, "TasksMax", "pids.max", limits->pids, error);
                result = r ?: result;
        }
        return result;
}

static void on_applied(void *userdata, int result, const Error *error) {
        Reservations *reservations = userdata;

        if (result < 0 && !streq(reservations->problem, error->message))
                log_warning("Cannot enforce a reservation, trying again: %s.", error->message);
        (void) text_replace(&reservations->problem, result < 0 ? error->message : NULL);

        if (memcmp(reservations->applying, reservations->wanted, sizeof(reservations->wanted)) != 0)
                timer_set(&reservations->timer, 0);
        else if (result < 0)
                timer_set_after(&reservations->timer, RETRY_USEC);
}

static void start_applying(void *userdata) {
        Reservations *reservations = userdata;

        if (reservations->work)
                return;
        memcpy(reservations->applying, reservations->wanted, sizeof(reservations->wanted));
        if (work_start(reservations->event, apply, on_applied, reservations, &reservations->work) < 0)
                timer_set_after(&reservations->timer, RETRY_USEC);
}

void reservations_configure(Reservations *reservations, const Config *config, CgroupDriver driver) {
        const ReservedLimits wanted[] = { reserved_limits(&config->system_reserved, driver),
                                          reserved_limits(&config->kube_reserved, driver) };

        if (memcmp(reservations->wanted, wanted, sizeof(wanted)) == 0)
                return;
        memcpy(reservations->wanted, wanted, sizeof(wanted));
        timer_set(&reservations->timer, 0);
}

int reservations_init(Reservations *reservations, sd_event *event) {
        *reservations = (Reservations){ .event = event };
        return timer_init(&reservations->timer, event, start_applying, reservations);
}

void reservations_done(Reservations *reservations) {
        work_free(reservations->work);
        timer_done(&reservations->timer);
        free(reservations->problem);
}
