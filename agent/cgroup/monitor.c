/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/monitor.h"

#include <sys/inotify.h>

#include "base/backoff.h"
#include "base/file.h"
#include "base/log.h"
#include "base/timer.h"
#include "cgroup/cgroupfs.h"

#define SETTLE_USEC (200 * USEC_PER_MSEC) /* a writer seldom stops at one file */
#define UNWATCHED_POLL_USEC (5 * USEC_PER_MINUTE)

/* Another manager of the same cgroup must not get keelet to write in a loop. */
#define RETRY_FIRST_USEC (500 * USEC_PER_MSEC)
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

#define REPAIRS_KEPT 8

typedef struct MonitoredCgroup {
        LIST_ENTRY(MonitoredCgroup) cgroups;
        CgroupMonitor *monitor;
        CgroupPath path;
        CgroupLimits limits;
        int watches[CGROUP_VALUES_MAX];
        bool lacks_watch;
        int64_t pending_from_bytes; /* the memory.max that waits to be lowered; 0 if none does */
        usec_t due;
        Backoff backoff;
        CgroupJob *job;
} MonitoredCgroup;

struct CgroupMonitor {
        CgroupContext context;
        LIST_HEAD(, MonitoredCgroup) cgroups;
        int inotify_fd;
        sd_event_source *inotify_source;
        bool has_warned;
        Timer timer;
        json_t *repairs; /* oldest first */
};

static size_t expected_values(const MonitoredCgroup *cgroup, CgroupValue ret[static CGROUP_VALUES_MAX]) {
        return cgroup_limits_to_values(&cgroup->limits, cgroup_path_driver(&cgroup->path),
                                       sysconf(_SC_PAGESIZE), ret);
}

static void check_within(MonitoredCgroup *cgroup, usec_t delay) {
        cgroup->due = MIN(cgroup->due, MAX(clock_monotonic() + delay, cgroup->backoff.until));
        timer_set_no_later(&cgroup->monitor->timer, cgroup->due);
}

static void monitored_cgroup_free(MonitoredCgroup *cgroup) {
        for (size_t i = 0; i < CGROUP_VALUES_MAX; i++)
                if (cgroup->watches[i] > 0)
                        (void) inotify_rm_watch(cgroup->monitor->inotify_fd, cgroup->watches[i]);
        cgroup_job_cancel(cgroup->job);
        LIST_REMOVE(cgroup, cgroups);
        free(cgroup);
}

static void record_change(const MonitoredCgroup *cgroup, const CgroupValue *value, const LimitText *found) {
        json_t *repairs = cgroup->monitor->repairs;

        log_full(LOG_WARNING, 0, LOG_FIELDS("KEELET_EVENT", "CgroupChanged"),
                 "%s of cgroup %s was changed to %s. Setting it back to %s.", value->file.text,
                 cgroup->path.text, found->text, value->text.text);
        if (json_array_size(repairs) == REPAIRS_KEPT)
                (void) json_array_remove(repairs, 0);
        (void) json_array_append_new(repairs, json_build((JsonMembers){
                                                      { "time", json_timestamp(clock_realtime()) },
                                                      { "path", json_text(cgroup->path.text) },
                                                      { "file", json_string(value->file.text) },
                                                      { "found", json_text(found->text) },
                                                      { "wanted", json_string(value->text.text) },
                                              }));
}

static void update_pending(MonitoredCgroup *cgroup, int64_t current_max) {
        bool was_pending = cgroup->pending_from_bytes > 0;

        cgroup->pending_from_bytes = current_max > cgroup->limits.memory_bytes ? current_max : 0;
        if (was_pending && cgroup->pending_from_bytes == 0)
                log_info("memory.max of cgroup %s is %s now.", cgroup->path.text,
                         limit_format(current_max).text);
}

static void on_repaired(void *userdata, const Error *error) {
        MonitoredCgroup *cgroup = userdata;

        if (error)
                log_warning("Cannot set the values of cgroup %s, trying again: %s", cgroup->path.text,
                            error->message);
        update_pending(cgroup, cgroupfs_memory_max(&cgroup->path));
        check_within(cgroup, 0);
}

/* Logs and records each value that another program changed, and returns whether there is any. */
static bool find_changes(const MonitoredCgroup *cgroup, int64_t memory_max) {
        CgroupValue values[CGROUP_VALUES_MAX];
        size_t count = expected_values(cgroup, values);
        bool is_pending = cgroup->pending_from_bytes > 0 && memory_max == cgroup->pending_from_bytes,
             any = false;
        LimitText found;

        for (size_t i = is_pending; i < count; i++)
                if (cgroupfs_read(&cgroup->path, values[i].file.text, &found) >= 0 &&
                    !streq(found.text, values[i].text.text)) {
                        record_change(cgroup, &values[i], &found);
                        any = true;
                }
        return any;
}

static void check(MonitoredCgroup *cgroup, usec_t now) {
        const CgroupContext *context = &cgroup->monitor->context;
        bool has_changed;

        cgroup->due = USEC_INFINITY;
        if (cgroup->job)
                return;
        if (cgroup_id(&cgroup->path) == 0) {
                monitored_cgroup_free(cgroup);
                return;
        }

        has_changed = find_changes(cgroup, cgroupfs_memory_max(&cgroup->path));
        if (!has_changed && cgroup->pending_from_bytes == 0) {
                if (cgroup->lacks_watch)
                        check_within(cgroup, UNWATCHED_POLL_USEC);
                return;
        }

        if (now > cgroup->backoff.until + 2 * RETRY_LIMIT_USEC)
                cgroup->backoff = (Backoff){};
        backoff_extend(&cgroup->backoff, now, RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        if (!(has_changed || cgroup_memory_fits(context, &cgroup->path, &cgroup->limits)) ||
            cgroup_apply(context, &cgroup->path, &cgroup->limits, on_repaired, cgroup, &cgroup->job) < 0)
                check_within(cgroup, 0);
}

static void on_timer(void *userdata) {
        CgroupMonitor *monitor = userdata;
        usec_t now = clock_monotonic();

        for (MonitoredCgroup *cgroup = LIST_FIRST(&monitor->cgroups), *next; cgroup; cgroup = next) {
                next = LIST_NEXT(cgroup, cgroups);
                if (cgroup->due <= now)
                        check(cgroup, now);
                else
                        timer_set_no_later(&monitor->timer, cgroup->due);
        }
}

static bool event_is_for(const struct inotify_event *event, const MonitoredCgroup *cgroup) {
        for (size_t i = 0; i < CGROUP_VALUES_MAX; i++)
                if (cgroup->watches[i] > 0 && cgroup->watches[i] == event->wd)
                        return true;
        return event->mask & IN_Q_OVERFLOW;
}

static int on_inotify(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        struct inotify_event buffer[64]; /* an event of a watched file has no name after it */
        ssize_t size = read(fd, buffer, sizeof(buffer));
        CgroupMonitor *monitor = userdata;

        for (ssize_t i = 0; i < size / (ssize_t) sizeof(*buffer); i++)
                FOREACH_LIST(cgroup, &monitor->cgroups, cgroups)
                        if (event_is_for(&buffer[i], cgroup))
                                check_within(cgroup, SETTLE_USEC);
        return 0;
}

static int open_inotify(CgroupMonitor *monitor) {
        if (monitor->inotify_fd < 0 && (monitor->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0)
                return negative_errno();
        return monitor->inotify_source ? 0
                                       : sd_event_add_io(monitor->context.event, &monitor->inotify_source,
                                                         monitor->inotify_fd, EPOLLIN, on_inotify, monitor);
}

/* Watches each file, since a watch on the directory would also fire for every change of memory.events. */
static int watch_files(MonitoredCgroup *cgroup) {
        CgroupValue values[CGROUP_VALUES_MAX];
        size_t count = expected_values(cgroup, values);

        int r = open_inotify(cgroup->monitor);

        for (size_t i = 0; i < count && r >= 0; i++) {
                cgroup->watches[i] = inotify_add_watch(
                        cgroup->monitor->inotify_fd,
                        FILE_PATH(CGROUP_MOUNT "%s/%s", cgroup->path.text, values[i].file.text), IN_MODIFY);
                if (cgroup->watches[i] < 0 && errno != ENOENT)
                        r = negative_errno();
        }
        return r;
}

void cgroup_monitor_set(CgroupMonitor *monitor, const CgroupPath *path, const CgroupLimits *limits) {
        MonitoredCgroup *cgroup;
        int r;

        LIST_FOREACH(cgroup, &monitor->cgroups, cgroups)
                if (streq(cgroup->path.text, path->text)) {
                        monitored_cgroup_free(cgroup);
                        break;
                }
        if (!limits)
                return;

        cgroup = malloc(sizeof(MonitoredCgroup));
        if (!cgroup) {
                (void) log_oom();
                return;
        }
        *cgroup = (MonitoredCgroup){
                .monitor = monitor, .path = *path, .limits = *limits, .due = USEC_INFINITY
        };
        LIST_INSERT_HEAD(&monitor->cgroups, cgroup, cgroups);

        r = watch_files(cgroup);
        cgroup->lacks_watch = r < 0;
        if (r < 0 && !monitor->has_warned)
                log_warning_errno(
                        r,
                        "Cannot watch the pods' cgroups for changes, so they are checked every 5 min: %m");
        monitor->has_warned = monitor->has_warned || r < 0;

        update_pending(cgroup, cgroupfs_memory_max(path));
        if (cgroup->pending_from_bytes > 0)
                log_warning(
                        "memory.max of cgroup %s stays above %s until its pods use less, so that the kernel kills none.",
                        path->text, limit_format(limits->memory_bytes).text);
        check_within(cgroup, SETTLE_USEC);
}

json_t *cgroup_monitor_repairs(const CgroupMonitor *monitor) {
        return json_copy(monitor->repairs);
}

json_t *cgroup_monitor_pending(const CgroupMonitor *monitor) {
        json_t *pending = json_array();

        FOREACH_LIST(cgroup, &monitor->cgroups, cgroups)
                if (cgroup->pending_from_bytes > 0)
                        json_append(&pending,
                                    json_build((JsonMembers){
                                            { "path", json_text(cgroup->path.text) },
                                            { "memoryBytes", json_integer(cgroup->limits.memory_bytes) },
                                    }));
        return pending;
}

CgroupMonitor *cgroup_monitor_free(CgroupMonitor *monitor) {
        if (!monitor)
                return NULL;

        for (MonitoredCgroup *cgroup = LIST_FIRST(&monitor->cgroups), *next; cgroup; cgroup = next) {
                next = LIST_NEXT(cgroup, cgroups);
                monitored_cgroup_free(cgroup);
        }
        sd_event_source_disable_unref(monitor->inotify_source);
        safe_close(monitor->inotify_fd);
        timer_done(&monitor->timer);
        json_decref(monitor->repairs);
        return mfree(monitor);
}

CgroupMonitor *cgroup_monitor_new(const CgroupContext *context) {
        CgroupMonitor *monitor = malloc(sizeof(CgroupMonitor));

        if (!monitor)
                return NULL;
        *monitor = (CgroupMonitor){ .context = *context, .inotify_fd = -EBADF, .repairs = json_array() };
        monitor->context.set_monitored = NULL; /* a repair must not replace the entry that started it */
        if (!monitor->repairs || timer_init(&monitor->timer, context->event, on_timer, monitor) < 0)
                return cgroup_monitor_free(monitor);
        return monitor;
}
