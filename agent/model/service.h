/* SPDX-License-Identifier: GPL-2.0-or-later */
/* As much of a Service as containers' variables tell. */
#pragma once

#include "model/schema.h"

typedef struct Service Service;
typedef ARRAY(Service *) ServiceList;
