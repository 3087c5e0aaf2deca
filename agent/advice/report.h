/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The advisor's histories and findings, for the control socket and for Prometheus. */
#pragma once

#include "advice/advisor.h"
#include "metrics/exposition.h"

/* A history with less watched time than min_watched gets no advice. NULL when out of memory. */
json_t *advice_to_json(const Advisor *advisor, usec_t min_watched);

void expose_advice(Exposition *out, const Advisor *advisor);
