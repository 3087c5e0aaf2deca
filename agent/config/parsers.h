/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Kinds of value that the parts of the configuration share. */
#pragma once

#include "api/schema.h"

FieldParser parse_path, parse_optional_path, parse_address; /* const char * */
FieldParser parse_count;                                    /* int64_t */
FieldParser parse_period;                                   /* usec_t */

/* For a setting that keelet has no use for, and that kubeadm writes with a value that means "the default".
 */
FieldParser parse_unused;
