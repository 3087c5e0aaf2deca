/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A CSI driver for the fake node. It outlives the agent. A volume is the directory FAKE_DISKS/HANDLE, which
 * it really bind-mounts. It fails the test if the agent calls it out of the specification's order. */
#pragma once

#include "csi/protocol.h"

#define FAKE_DRIVER "disk.example.com"
#define FAKE_DISKS "/var/disks"

typedef enum FakeCsiFault {
        CSI_FAULT_NONE,
        CSI_FAULT_REFUSE,      /* fails for good, and does nothing */
        CSI_FAULT_HANG,        /* does nothing, and never answers */
        CSI_FAULT_LOST_ANSWER, /* does the work, and never answers */
        CSI_FAULT_ABORT,       /* does the work, and fails with ABORTED */
        CSI_FAULT_LIE,         /* does nothing, and succeeds */
} FakeCsiFault;

/* A test changes these at will. */
typedef struct FakeCsi {
        CsiCapabilities capabilities;
        const char *node_id, *zone;
        bool is_abnormal;

        const char *faulty_method; /* without "Node" and "Volume", as in "Publish" */
        FakeCsiFault fault;
        int refusal_code;
        const char *refusal;

        /* Called before each call that sets something up. */
        void (*on_set_up)(const char *handle);
} FakeCsi;
extern FakeCsi fake_csi;

void fake_csi_reset(void);
/* Creates or removes its registration socket. */
void fake_csi_set_registered(bool is_registered);

/* For the fake gRPC client. Fills in the reply, and returns its delay. */
usec_t fake_csi_serve(const GrpcMethod *method, const void *request, void *response, GrpcReply *reply);

/* The calls that change a volume, since this was last called, as in "Stage Publish". */
const char *fake_csi_take_calls(void);
/* The last request of a method, named as above. NULL if there was none. */
const void *fake_csi_request(const char *method);
/* NULL if the key is missing. */
const char *fake_csi_value(Csi__KeyValue **pairs, size_t count, const char *key);

/* How many mounts a volume has. */
unsigned fake_csi_mount_count(const char *handle);
