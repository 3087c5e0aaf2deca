/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/histogram.h"

const HistogramBounds operation_bounds = { 5000,    25000,   100000,   250000,   500000,   1000000,
                                           2500000, 5000000, 10000000, 30000000, 60000000, 300000000 };
