/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells the runtime the Node's pod CIDR, from which some runtimes make their CNI configuration. */
#pragma once

#include "base/backoff.h"
#include "base/json.h"
#include "cri/runtime.h"

typedef struct PodCidr {
        Runtime *runtime;
        char *text;
        bool is_passed;
        GrpcCall *call;
        Timer retry;
        Backoff backoff;
} PodCidr;

/* For a zeroed PodCidr. */
int pod_cidr_init(PodCidr *cidr, sd_event *event, Runtime *runtime);
void pod_cidr_done(PodCidr *cidr);

void pod_cidr_observe(PodCidr *cidr, const json_t *node);

/* Call it after the above, and whenever the runtime has come or gone. */
void pod_cidr_pass(PodCidr *cidr);
