/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The configuration file. */
#pragma once

#include "config/config.h"

/* With a NULL path, the defaults. NULL if the file has an error, which is then among problems. */
Config *config_load(const char *path, Problems *problems);
