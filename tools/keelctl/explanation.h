/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints the result of pod_explain() for people. */
#pragma once

#include "base/json.h"

/* kernel holds what the cgroup's files contain, or is NULL. */
void explanation_print(const json_t *explanation, const json_t *kernel);
