/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/slice.h"

#include "base/systemd-bus.h"
#include "base/text.h"

typedef enum Stage {
        STAGE_CREATE,
        STAGE_UPDATE, /* the slice existed already */
        STAGE_START,  /* it existed, and may be inactive */
        STAGE_STOP,
} Stage;

struct SliceJob {
        SliceBus *bus;
        LIST_ENTRY(SliceJob) jobs;
        SliceHandler handler;
        void *userdata;

        const char *unit;
        const CgroupLimits *limits;
        Stage stage;
        sd_bus_slot *call;
        char *systemd_job; /* the D-Bus path of systemd's job */
};

SliceJob *slice_job_free(SliceJob *job) {
        if (!job)
                return NULL;

        LIST_REMOVE(job, jobs);
        sd_bus_slot_unref(job->call);
        free(job->systemd_job);
        return mfree(job);
}

static void finish(SliceJob *job, const char *failure) {
        Error error;

        if (failure)
                error_format(&error, 0, "systemd could not %s %s: %s",
                             job->stage == STAGE_STOP ? "stop" : "start", job->unit, failure);
        job->handler(job->userdata, failure ? &error : NULL);
}

static int on_job_removed(sd_bus_message *signal, void *userdata, sd_bus_error *ret_error) {
        const char *path, *result;
        SliceBus *bus = userdata;

        if (sd_bus_message_read(signal, "uoss", NULL, &path, NULL, &result) < 0)
                return 0;

        FOREACH_LIST(job, &bus->jobs, jobs)
                if (streq(job->systemd_job, path)) {
                        finish(job, streq(result, "done") ? NULL : result);
                        break;
                }
        return 0;
}

/* systemd sends JobRemoved to a job's own client even without Subscribe(), which would make it announce
 * every change of every unit. */
static int bus_connect(SliceBus *bus) {
        int r;

        if (bus->connection && sd_bus_is_open(bus->connection) > 0)
                return 0;
        bus->connection = sd_bus_close_unref(bus->connection);

        r = bus_open_attached(bus->event, &bus->connection);
        if (r >= 0)
                r = sd_bus_match_signal_async(bus->connection, NULL, SYSTEMD_NAME, SYSTEMD_PATH,
                                              SYSTEMD_MANAGER, "JobRemoved", on_job_removed, NULL, bus);
        if (r < 0)
                bus->connection = sd_bus_close_unref(bus->connection);
        return r;
}

static uint64_t systemd_limit(int64_t limit) {
        return limit == UNLIMITED ? UINT64_MAX : (uint64_t) limit;
}

static int append_properties(sd_bus_message *call, const SliceJob *job) {
        static const char *const accounting[] = { "CPUAccounting", "IOAccounting", "MemoryAccounting",
                                                  "TasksAccounting" };
        const CgroupLimits *limits = job->limits;
        int64_t quota = cpu_quota_for_systemd(limits->cpu_quota_usec);
        const struct {
                const char *name;
                int64_t value;
        } numbers[] = {
                { "CPUWeight", cpu_weight_from_shares(limits->cpu_shares) },
                { "CPUQuotaPeriodUSec", CPU_PERIOD_USEC },
                { "CPUQuotaPerSecUSec",
                  quota == UNLIMITED ? UNLIMITED : quota * (USEC_PER_SEC / CPU_PERIOD_USEC) },
                { "MemoryMax", limits->memory_bytes },
                { "MemoryMin", limits->protection.min_bytes },
                { "MemoryLow", limits->protection.low_bytes },
                { "TasksMax", limits->pids },
        };
        int r = sd_bus_message_open_container(call, SD_BUS_TYPE_ARRAY, "(sv)");

        for (size_t i = 0; i < ELEMENTSOF(numbers) && r >= 0; i++)
                r = sd_bus_message_append(call, "(sv)", numbers[i].name, "t",
                                          systemd_limit(numbers[i].value));
        for (size_t i = 0; i < ELEMENTSOF(accounting) && r >= 0; i++)
                r = sd_bus_message_append(call, "(sv)", accounting[i], "b", true);

        /* With the default dependencies, shutdown would stop the slice before the runtime and the agent. */
        if (r >= 0 && job->stage == STAGE_CREATE)
                r = sd_bus_message_append(call, "(sv)(sv)", "DefaultDependencies", "b", false, "Description",
                                          "s", "Kubernetes pods");
        return r < 0 ? r : sd_bus_message_close_container(call);
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error);

static int enter_stage(SliceJob *job, Stage stage) {
        static const char *const methods[] = {
                [STAGE_CREATE] = "StartTransientUnit",
                [STAGE_UPDATE] = "SetUnitProperties",
                [STAGE_START] = "StartUnit",
                [STAGE_STOP] = "StopUnit",
        };
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;
        int r;

        job->stage = stage;
        job->call = sd_bus_slot_unref(job->call);

        r = bus_connect(job->bus);
        if (r >= 0)
                r = sd_bus_message_new_method_call(job->bus->connection, &call, SYSTEMD_NAME, SYSTEMD_PATH,
                                                   SYSTEMD_MANAGER, methods[stage]);
        if (r >= 0)
                r = stage == STAGE_UPDATE ? sd_bus_message_append(call, "sb", job->unit, /* runtime= */ true)
                                          : sd_bus_message_append(call, "ss", job->unit, "replace");
        if (r >= 0 && (stage == STAGE_CREATE || stage == STAGE_UPDATE))
                r = append_properties(call, job);
        if (r >= 0 && stage == STAGE_CREATE)
                r = sd_bus_message_append(call, "a(sa(sv))", 0);
        return r < 0 ? r : sd_bus_call_async(job->bus->connection, &job->call, call, on_reply, job, 0);
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
        const sd_bus_error *bus_error = sd_bus_message_get_error(reply);
        SliceJob *job = userdata;
        const char *path;
        int r = 0;

        if (job->stage == STAGE_CREATE && sd_bus_error_has_name(bus_error, SYSTEMD_NAME ".UnitExists"))
                r = enter_stage(job, STAGE_UPDATE);
        else if (job->stage == STAGE_STOP && sd_bus_error_has_name(bus_error, SYSTEMD_NAME ".NoSuchUnit"))
                finish(job, NULL);
        else if (bus_error)
                finish(job, bus_error->message ?: bus_error->name);
        else if (job->stage == STAGE_UPDATE)
                r = enter_stage(job, STAGE_START);
        else if ((r = sd_bus_message_read(reply, "o", &path)) >= 0)
                r = text_replace(&job->systemd_job, path);

        if (r < 0)
                finish(job, strerror(-r));
        return 0;
}

int slice_job_start(SliceBus *bus, const char *unit, const CgroupLimits *limits, SliceHandler handler,
                    void *userdata, SliceJob **ret) {
        SliceJob *job = NEW(SliceJob, .bus = bus, .handler = handler, .userdata = userdata, .unit = unit,
                            .limits = limits);
        int r;

        if (!job)
                return -ENOMEM;
        LIST_INSERT_HEAD(&bus->jobs, job, jobs);
        r = enter_stage(job, limits ? STAGE_CREATE : STAGE_STOP);
        *ret = r < 0 ? slice_job_free(job) : job;
        return r;
}
