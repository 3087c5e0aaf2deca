/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events that tell "kubectl describe" of a decision (decision-record.h). */
#pragma once

#include "node/node.h"

/* The node gets an event for a shortage of memory, and each victim one with the cause and what to change. */
void decision_send_events(const Node *node, const json_t *record);
