/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/reservations.h"

#include "base/checkpoint.h"
#include "base/log.h"
#include "base/systemd-bus.h"
#include "cgroup/sizing.h"
#include "document/problems.h"
#include "keelet/control.h"

#define RETRY_USEC USEC_PER_MINUTE

/* Once the pods are protected, reclaim falls harder on the system's services. So where nothing is reserved
 * for them, they are protected up to this amount and this share of the machine, which holds a runtime and
 * its programs. */
#define UNRESERVED_LOW_BYTES (256 * MIB)
#define UNRESERVED_LOW_DIVISOR 8

/* Likewise for systemd itself, which is in no slice, and without which no container starts or stops. */
#define INIT_LOW_BYTES (64 * MIB)
#define INIT_LOW_DIVISOR 32

/* Its "memoryLow" has the value that each cgroup had before keelet raised it, by the cgroup's path. */
static const CheckpointType checkpoint = { KEELET_RUNTIME_DIR, .version = 1 };
#define CHECKPOINT_NAME "reservations"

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

static ReservedLimits reserved_limits(const Reservation *reservation, const MemoryConfig *memory,
                                      CgroupDriver driver) {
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
                limits.memory_min_bytes = memory->has_qos ? limits.memory_bytes : 0;
        }
        return limits;
}

/* Protection counts only as far as each ancestor has it, so it goes to the ancestor at the top. A
 * reservation that is not enforced on a cgroup is taken to be for system.slice. */
static ReservedProtection reserved_protection(const Reservation *reservation, const CgroupPath *cgroup) {
        ReservedProtection protection = { .low_bytes = quantity_to_units(
                                                  resource_get(&reservation->amounts, RESOURCE_MEMORY)) };
        const char *path = isempty(cgroup->text) ? "/system.slice" : cgroup->text;

        if (protection.low_bytes > 0)
                TEXT_APPEND(protection.path.text, "%.*s", (int) strcspn(path + 1, "/") + 1, path);
        return protection;
}

ReservedValues reserved_values(const Config *config, const Machine *machine, CgroupDriver driver) {
        const Reservation *reservations[] = { &config->system_reserved, &config->kube_reserved };
        ReservedValues values = {};
        ReservedProtection *first = &values.protections[0], *second = &values.protections[1];

        for (size_t i = 0; i < ELEMENTSOF(reservations); i++) {
                values.limits[i] = reserved_limits(reservations[i], &config->memory, driver);
                if (config->memory.protects_requests)
                        values.protections[i] = reserved_protection(reservations[i], &values.limits[i].path);
        }
        if (streq(first->path.text, second->path.text)) {
                first->low_bytes += MIN(second->low_bytes, INT64_MAX - first->low_bytes);
                *second = (ReservedProtection){};
        }
        if (config->memory.protects_requests && reserved_memory_bytes(config) == 0)
                *first = (ReservedProtection){ { "/system.slice" },
                                               MIN(UNRESERVED_LOW_BYTES,
                                                   machine->memory_bytes / UNRESERVED_LOW_DIVISOR) };
        if (config->memory.protects_requests)
                values.protections[2] = (ReservedProtection){
                        { "/init.scope" }, MIN(INIT_LOW_BYTES, machine->memory_bytes / INIT_LOW_DIVISOR)
                };
        return values;
}

static bool is_unit(const CgroupPath *path) {
        return TEXT_IN(strempty(strrchr(path->text, '.')), ".slice", ".scope", ".service");
}

/* A unit's value is set through systemd, which would otherwise put its own value back at its next reload. */
static int set_value(const CgroupPath *path, const char *property, const char *file, int64_t value,
                     Error *error) {
        _cleanup_(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
        int r;

        if (cgroup_id(path) == 0)
                return error_set(error, -ENOENT, "there is no cgroup %s; create it, or correct its setting",
                                 path->text);

        if (!is_unit(path))
                r = file_write(FILE_PATH(CGROUP_MOUNT "%s/%s", path->text, file), limit_format(value).text);
        else if ((r = sd_bus_open_system(&bus)) >= 0)
                r = sd_bus_call_method(bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, "SetUnitProperties",
                                       NULL, NULL, "sba(sv)", strrchr(path->text, '/') + 1,
                                       /* runtime= */ true, 1, property, "t", (uint64_t) value);
        return r < 0 ? error_set(error, r, "cannot set %s of cgroup %s: %m", file, path->text) : 0;
}

static int set_limit(const CgroupPath *path, const char *property, const char *file, int64_t value,
                     Error *error) {
        return value == 0 ? 0 : set_value(path, property, file, value, error);
}

static int64_t read_memory_low(const CgroupPath *path) {
        int64_t bytes = UNLIMITED;

        (void) cgroup_read_int64(path, "memory.low", &bytes);
        return bytes;
}

static int64_t wanted_memory_low(const ReservedValues *values, const char *path) {
        for (size_t i = 0; i < ELEMENTSOF(values->protections); i++)
                if (streq(values->protections[i].path.text, path))
                        return values->protections[i].low_bytes;
        return 0;
}

/* Raises each cgroup's memory.low to its reservation, and gives the administrator's own value back to a
 * cgroup whose reservation is gone. */
static int protect(const ReservedValues *values, Error *error) {
        _cleanup_json_ json_t *saved = NULL, *before = json_object(), *kept = json_object();
        int result = 0;

        (void) checkpoint_load(&checkpoint, CHECKPOINT_NAME, &saved);
        for (size_t i = 0; i < ELEMENTSOF(values->protections); i++) {
                const ReservedProtection *protection = &values->protections[i];

                if (read_memory_low(&protection->path) < protection->low_bytes)
                        (void) json_object_set_new(before, protection->path.text,
                                                   json_integer(read_memory_low(&protection->path)));
        }
        (void) json_object_update(before, json_object_get(saved, "memoryLow"));
        if (json_object_size(before) == 0)
                return 0;

        FOREACH_JSON_MEMBER(name, own, before) {
                int64_t wanted = wanted_memory_low(values, name);
                CgroupPath path;
                int r = 0;

                if (TEXT_FORMAT(path.text, "%s", name) >= 0 && cgroup_id(&path) != 0)
                        r = set_value(&path, "MemoryLow", "memory.low", MAX(wanted, json_integer_value(own)),
                                      error);
                if (wanted > 0 || r < 0)
                        (void) json_object_set(kept, name, own);
                result = r ?: result;
        }
        (void) checkpoint_save(&checkpoint, CHECKPOINT_NAME, json_pack("{s:O}", "memoryLow", kept));
        return result;
}

/* Runs on a helper thread, since lowering memory.max reclaims memory. One cgroup's failure does not keep the
 * other from its limits. */
static int apply(void *userdata, Error *error) {
        const ReservedValues *values = &((Reservations *) userdata)->applying;
        int result = protect(values, error);

        for (size_t i = 0; i < ELEMENTSOF(values->limits); i++) {
                const ReservedLimits *limits = &values->limits[i];
                int r = set_limit(&limits->path, "CPUWeight", "cpu.weight", limits->cpu_weight, error);

                r = r ?: set_limit(&limits->path, "MemoryMax", "memory.max", limits->memory_bytes, error);
                r = r
                            ?: set_limit(&limits->path, "MemoryMin", "memory.min", limits->memory_min_bytes,
                                         error);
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

        if (memcmp(&reservations->applying, &reservations->wanted, sizeof(reservations->wanted)) != 0)
                timer_set(&reservations->timer, 0);
        else if (result < 0)
                timer_set_after(&reservations->timer, RETRY_USEC);
}

static void start_applying(void *userdata) {
        Reservations *reservations = userdata;

        if (reservations->work)
                return;
        reservations->applying = reservations->wanted;
        if (work_start(reservations->event, apply, on_applied, reservations, &reservations->work) < 0)
                timer_set_after(&reservations->timer, RETRY_USEC);
}

void reservations_configure(Reservations *reservations, const Config *config, const Machine *machine,
                            CgroupDriver driver) {
        const ReservedValues wanted = reserved_values(config, machine, driver);

        if (reservations->is_configured && memcmp(&reservations->wanted, &wanted, sizeof(wanted)) == 0)
                return;
        reservations->is_configured = true;
        reservations->wanted = wanted;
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
