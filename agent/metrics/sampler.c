/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/sampler.h"
#include "base/work.h"

/* The kubelet's figures are up to this old too, since cAdvisor collects them every 10 s. */
#define REUSE_USEC (10 * USEC_PER_SEC)

typedef LIST_HEAD(, SampleRequest) SampleRequests;

struct SampleRequest {
        LIST_ENTRY(SampleRequest) requests;
        unsigned details;
        SampleHandler handler;
        void *userdata;
};

struct Sampler {
        const NodeView *view;
        Timer next;
        Work *work;
        Snapshot *snapshot;
        usec_t reusable_until;
        SampleRequests waiting, served; /* by the next snapshot, and by this one */
};

void sample_request_cancel(void *userdata) {
        SampleRequest *request = userdata;

        LIST_REMOVE(request, requests);
        free(request);
}

static void on_measured(void *userdata, int result, const Error *error) {
        Sampler *sampler = userdata;

        if (result < 0)
                sampler->snapshot = snapshot_free(sampler->snapshot);
        timer_set(&sampler->next, 0);
}

static int measure(void *userdata, Error *error) {
        return snapshot_measure(((Sampler *) userdata)->snapshot, error);
}

static void begin(Sampler *sampler) {
        unsigned details = 0;

        for (SampleRequest *request; (request = LIST_FIRST(&sampler->waiting));) {
                details |= request->details;
                LIST_REMOVE(request, requests);
                LIST_INSERT_HEAD(&sampler->served, request, requests);
        }

        if (details == 0 && sampler->snapshot &&
            sampler->snapshot->containers_hash == pods_hash_containers(sampler->view->pods)) {
                timer_set(&sampler->next, 0);
                return;
        }

        snapshot_free(sampler->snapshot);
        sampler->snapshot = snapshot_new(sampler->view, details);
        sampler->reusable_until = details != 0 ? clock_monotonic() + REUSE_USEC : 0;
        if (!sampler->snapshot ||
            work_start(sampler->view->node->event, measure, on_measured, sampler, &sampler->work) < 0)
                on_measured(sampler, -ENOMEM, NULL);
}

/* One answer for each turn of the loop, so that many clients hold nothing else up. */
static void advance(void *userdata) {
        Sampler *sampler = userdata;
        SampleRequest *first = LIST_FIRST(&sampler->served);

        if (sampler->work)
                return;
        if (first) {
                SampleRequest answered = *first;

                sample_request_cancel(first);
                answered.handler(answered.userdata, sampler->snapshot);
                timer_set(&sampler->next, 0);
                return;
        }

        if (clock_monotonic() >= sampler->reusable_until)
                sampler->snapshot = snapshot_free(sampler->snapshot);
        if (!LIST_EMPTY(&sampler->waiting))
                begin(sampler);
        else if (sampler->snapshot)
                timer_set(&sampler->next, sampler->reusable_until);
}

SampleRequest *sampler_request(Sampler *sampler, unsigned details, SampleHandler handler, void *userdata) {
        SampleRequest *request = malloc(sizeof(SampleRequest));

        if (!request)
                return NULL;
        *request = (SampleRequest){ .details = details, .handler = handler, .userdata = userdata };
        LIST_INSERT_HEAD(&sampler->waiting, request, requests);
        timer_set(&sampler->next, 0);
        return request;
}

Sampler *sampler_free(Sampler *sampler) {
        if (sampler) {
                work_free(sampler->work);
                snapshot_free(sampler->snapshot);
                timer_done(&sampler->next);
        }
        return mfree(sampler);
}

Sampler *sampler_new(const NodeView *view) {
        Sampler *sampler = calloc(1, sizeof(Sampler));

        if (!sampler || timer_init(&sampler->next, view->node->event, advance, sampler) < 0 ||
            sd_event_source_set_priority(sampler->next.source, PRIORITY_CLIENTS) < 0)
                return sampler_free(sampler);
        sampler->view = view;
        return sampler;
}
