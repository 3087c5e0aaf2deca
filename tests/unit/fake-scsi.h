/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stands in for agent/scsi's work on devices, in the tests named test-agent-*. A volume's disk is
 * a tmpfs. */
#pragma once

#include <stdbool.h>

typedef struct FakeScsi {
        unsigned n_mounted, n_unmounted; /* how often a device was */
        bool is_busy;                    /* unstaging fails after the unmount */
        char password[64];               /* of the last volume that was mounted with a Secret */
} FakeScsi;

extern FakeScsi fake_scsi;
