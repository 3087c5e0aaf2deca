/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A v1 Node, as far as a node can tell of itself. */
#pragma once

#include "manager/manager.h"

json_t *report_node(const PodManager *manager);
