/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/tree.h"

#include "base/log.h"
#include "base/text.h"

static void on_applied(void *userdata, const Error *error) {
        CgroupTree *tree = userdata;

        if (error) {
                if (!streq(tree->problem, error->message))
                        log_warning("Cannot set up the pod cgroups, trying again: %s", error->message);
                tree->stale[tree->applying] = true;
                backoff_extend(&tree->backoff, clock_monotonic(), USEC_PER_SEC / 2, 30 * USEC_PER_SEC);
        } else {
                CgroupPath path = cgroup_qos_path(tree->driver, tree->applying);

                tree->ids[tree->applying] = cgroup_id(&path);
                tree->backoff = (Backoff){};
        }

        (void) text_replace(&tree->problem, error ? error->message : NULL);
        timer_set(&tree->timer, tree->backoff.until);
}

static void on_timer(void *userdata) {
        CgroupTree *tree = userdata;

        if (tree->job)
                return;

        for (QosClass level = 0; level < QOS_COUNT; level++) {
                CgroupPath path = cgroup_qos_path(tree->driver, level);

                if (!tree->stale[level])
                        continue;
                tree->stale[level] = false;
                tree->applying = level;
                if (cgroup_apply(&tree->context, &path, &tree->wanted[level], on_applied, tree, &tree->job) <
                    0)
                        on_applied(tree, &(Error){ "out of memory" });
                return;
        }

        if (!tree->ready) {
                tree->ready = true;
                tree->on_ready(tree->userdata);
        }
}

void cgroup_tree_configure(CgroupTree *tree, CgroupDriver driver, const CgroupLimits limits[QOS_COUNT]) {
        bool new_driver = driver != tree->driver;

        if (new_driver) {
                tree->driver = driver;
                tree->ready = false;
                tree->backoff = (Backoff){};
        }

        for (QosClass level = 0; level < QOS_COUNT; level++)
                if (new_driver || memcmp(&tree->wanted[level], &limits[level], sizeof(CgroupLimits)) != 0) {
                        tree->wanted[level] = limits[level];
                        tree->stale[level] = true;
                        timer_set(&tree->timer, tree->backoff.until);
                }
}

void cgroup_tree_verify(CgroupTree *tree) {
        for (QosClass level = 0; level < QOS_COUNT && tree->ready; level++) {
                CgroupPath path = cgroup_qos_path(tree->driver, level);

                if (cgroup_id(&path) == tree->ids[level])
                        continue;

                log_warning("Cgroup %s was removed. Setting up the pod cgroups again.", path.text);
                for (QosClass each = 0; each < QOS_COUNT; each++)
                        tree->stale[each] = true;
                tree->ready = false;
                timer_set(&tree->timer, 0);
        }
}

CgroupTree *cgroup_tree_free(CgroupTree *tree) {
        if (!tree)
                return NULL;

        cgroup_job_cancel(tree->job);
        reservations_done(&tree->reservations);
        cgroup_monitor_free(tree->context.monitor);
        sd_bus_close_unref(tree->bus.connection);
        timer_done(&tree->timer);
        free(tree->problem);
        return mfree(tree);
}

int cgroup_tree_new(sd_event *event, CgroupUsageReader read_usage, Callback on_ready, void *userdata,
                    CgroupTree **ret) {
        CgroupTree *tree = malloc(sizeof(CgroupTree));

        if (!tree)
                return -ENOMEM;
        *tree = (CgroupTree){
                .context = { event, &tree->bus, read_usage, cgroup_monitor_set },
                .bus.event = event,
                .on_ready = on_ready,
                .userdata = userdata,
        };
        tree->context.monitor = cgroup_monitor_new(&tree->context);
        if (!tree->context.monitor || timer_init(&tree->timer, event, on_timer, tree) < 0 ||
            reservations_init(&tree->reservations, event) < 0) {
                cgroup_tree_free(tree);
                return -ENOMEM;
        }

        *ret = tree;
        return 0;
}
