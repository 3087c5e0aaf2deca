/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/job.h"

#include "base/text.h"
#include "base/timer.h"
#include "base/work.h"
#include "cgroup/cgroupfs.h"

#define JOB_TIMEOUT (60 * USEC_PER_SEC)
#define EXIT_POLL_USEC (50 * USEC_PER_MSEC)

struct CgroupJob {
        CgroupPath path;
        bool removing;
        CgroupContext context;
        CgroupLimits wanted, limits; /* limits may keep the old, higher memory.max */
        CgroupHandler handler;
        void *userdata;
        CgroupJob **handle;

        bool has_checked_memory;
        Work *lowering;

        SliceBus *bus; /* set while systemd's part is still to be done */
        SliceJob *slice;
        Timer timer;
        usec_t deadline;
};

CgroupJob *cgroup_job_cancel(CgroupJob *job) {
        if (!job)
                return NULL;

        work_free(job->lowering);
        slice_job_free(job->slice);
        timer_done(&job->timer);
        return mfree(job);
}

static void finish(CgroupJob *job, const Error *error) {
        if (!error && !job->removing && job->context.set_monitored)
                job->context.set_monitored(job->context.monitor, &job->path, &job->wanted);
        *job->handle = NULL;
        job->handler(job->userdata, error);
        cgroup_job_cancel(job);
}

static void do_file_system_part(CgroupJob *job) {
        Error error;
        int r;

        if (job->removing)
                r = cgroupfs_remove(&job->path, &error);
        else if (cgroup_path_driver(&job->path) == CGROUP_DRIVER_SYSTEMD)
                r = cgroupfs_apply_hugetlb(&job->path, &job->limits, &error);
        else
                r = cgroupfs_apply(&job->path, &job->limits, &error);

        if (r == -EBUSY && clock_monotonic() < job->deadline)
                timer_set_after(&job->timer, EXIT_POLL_USEC);
        else
                finish(job, r < 0 ? &error : NULL);
}

static void on_slice_done(void *userdata, const Error *error) {
        CgroupJob *job = userdata;

        job->slice = slice_job_free(job->slice);
        job->bus = NULL;
        if (error)
                finish(job, error);
        else
                do_file_system_part(job);
}

static void start_systemd_part(CgroupJob *job) {
        const char *unit = strrchr(job->path.text, '/') + 1;
        int r = slice_job_start(job->bus, unit, job->removing ? NULL : &job->limits, on_slice_done, job,
                                &job->slice);
        Error error;

        timer_set(&job->timer, job->deadline);
        if (r < 0) {
                error_format(&error, r,
                             "cannot reach systemd on the system bus: %m; check that dbus is running");
                finish(job, &error);
        }
}

bool cgroup_memory_fits(const CgroupContext *context, const CgroupPath *path, const CgroupLimits *limits) {
        return context->read_usage(path) <= limits->memory_bytes - limits->memory_margin_bytes;
}

static int lower_memory(void *userdata, Error *error) {
        const CgroupJob *job = userdata;

        return cgroupfs_lower_memory(&job->path, job->wanted.memory_bytes);
}

static void on_memory_lowered(void *userdata, int result, const Error *error) {
        CgroupJob *job = userdata;

        if (result >= 0)
                job->limits = job->wanted;
        timer_set(&job->timer, 0);
}

/* The process that lowers memory.max does the reclaim, which may take seconds. That must block neither the
 * event loop nor systemd, so a helper thread does it first. Returns whether the thread was started. */
static bool start_lowering_memory(CgroupJob *job) {
        int64_t current_max = cgroupfs_memory_max(&job->path);

        job->has_checked_memory = true;
        if (current_max <= job->wanted.memory_bytes)
                return false;

        job->limits.memory_bytes = current_max;
        return cgroup_memory_fits(&job->context, &job->path, &job->wanted) &&
               work_start(job->context.event, lower_memory, on_memory_lowered, job, &job->lowering) >= 0;
}

static void on_timer(void *userdata) {
        CgroupJob *job = userdata;
        Error error;

        if (job->removing)
                cgroupfs_kill(&job->path);
        else if (!job->has_checked_memory && start_lowering_memory(job))
                return;

        if (job->slice) {
                error_format(&error, 0, "systemd did not finish its job for %s in time", job->path.text);
                finish(job, &error);
        } else if (job->bus)
                start_systemd_part(job);
        else
                do_file_system_part(job);
}

int cgroup_apply(const CgroupContext *context, const CgroupPath *path, const CgroupLimits *limits,
                 CgroupHandler handler, void *userdata, CgroupJob **handle) {
        CgroupJob *job = malloc(sizeof(CgroupJob));

        if (!job)
                return -ENOMEM;
        *job = (CgroupJob){
                .path = *path,
                .removing = !limits,
                .context = *context,
                .wanted = limits ? *limits : (CgroupLimits){},
                .limits = limits ? *limits : (CgroupLimits){},
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
                .bus = cgroup_path_driver(path) == CGROUP_DRIVER_SYSTEMD ? context->bus : NULL,
                .deadline = clock_monotonic() + JOB_TIMEOUT,
        };
        if (timer_init(&job->timer, context->event, on_timer, job) < 0) {
                cgroup_job_cancel(job);
                return -ENOMEM;
        }

        if (context->set_monitored)
                context->set_monitored(context->monitor, path, NULL);
        timer_set(&job->timer, 0);
        *handle = job;
        return 0;
}

int cgroup_remove(const CgroupContext *context, const CgroupPath *path, CgroupHandler handler,
                  void *userdata, CgroupJob **handle) {
        return cgroup_apply(context, path, NULL, handler, userdata, handle);
}
