/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Field parsers that the parts of the configuration share. The comments give each one's target type. */
#pragma once

#include "api/schema.h"

FieldParser parse_path, parse_optional_path, parse_address; /* const char * */
FieldParser parse_count;                                    /* int64_t */
FieldParser parse_period;                                   /* usec_t */

/* For a setting that keelet has no use for, and that kubeadm writes with a value that means "the default".
 */
FieldParser parse_unused;
