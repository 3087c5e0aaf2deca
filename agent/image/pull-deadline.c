/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/pull-deadline.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/work.h"

/* containerd's unfinished downloads, relative to the directory of its snapshotter. */
#define INGEST_DIRECTORY "../io.containerd.content.v1.content/ingest"

struct PullDeadline {
        sd_event *event;
        usec_t timeout;
        Callback on_stalled;
        void *userdata;

        Timer timer;
        Work *work;
        char *ingests;        /* the directory of downloads; may be NULL */
        usec_t last_download; /* realtime */
};

static int find_last_download(void *userdata, Error *error) {
        PullDeadline *deadline = userdata;
        _cleanup_(names_done) Names names = {};

        (void) directory_list(deadline->ingests, &names);
        FOREACH_ITEM(name, names) {
                struct stat st;

                if (stat(FILE_PATH("%s/%s/data", deadline->ingests, *name), &st) == 0)
                        deadline->last_download =
                                MAX(deadline->last_download, st.st_mtim.tv_sec * USEC_PER_SEC);
        }
        return 0;
}

static void on_found(void *userdata, int result, const Error *error) {
        PullDeadline *deadline = userdata;
        usec_t idle = clock_realtime() - deadline->last_download;

        if (idle < 0 || idle >= deadline->timeout)
                deadline->on_stalled(deadline->userdata);
        else
                timer_set_after(&deadline->timer, deadline->timeout - idle);
}

static void on_timer(void *userdata) {
        PullDeadline *deadline = userdata;

        if (!deadline->ingests ||
            work_start(deadline->event, find_last_download, on_found, deadline, &deadline->work) < 0)
                deadline->on_stalled(deadline->userdata);
}

PullDeadline *pull_deadline_free(PullDeadline *deadline) {
        if (!deadline)
                return NULL;

        work_free(deadline->work);
        timer_done(&deadline->timer);
        free(deadline->ingests);
        return mfree(deadline);
}

PullDeadline *pull_deadline_new(sd_event *event, const ImageStore *store, usec_t timeout,
                                Callback on_stalled, void *userdata) {
        PullDeadline *deadline = malloc(sizeof(PullDeadline));

        if (!deadline)
                return NULL;
        *deadline = (PullDeadline){
                event,
                timeout,
                on_stalled,
                userdata,
                .ingests = store->directory ? text_printf("%s/" INGEST_DIRECTORY, store->directory) : NULL,
        };
        if (timer_init(&deadline->timer, event, on_timer, deadline) < 0)
                return pull_deadline_free(deadline);

        timer_set_after(&deadline->timer, timeout);
        return deadline;
}
