/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the configuration from the --config file, the drop-ins in --config-dir and the other flags. */
#pragma once

#include "config/config.h"
#include "document/file-reports.h"

/* Appends a report without a path for the flags, and then one for each file. The Config is fit to run a node
 * only if they have no error and no refusal. NULL when out of memory. */
Config *config_load(const json_t *flags, FileReports *reports);
