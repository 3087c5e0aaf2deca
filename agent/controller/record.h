/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stored form of a Workload. The format is in docs/internals/architecture.md. */
#pragma once

#include "controller/workload.h"

/* The members of the workload's checkpoint. */
json_t *workload_record_format(const Workload *workload);

/* NULL if the record is damaged, or when out of memory. */
Workload *workload_record_parse(const json_t *record);
