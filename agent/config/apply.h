/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns written settings and flags into a Config: decodes them, and checks how they fit together. No I/O. */
#pragma once

#include "config/config.h"

/* Applies a KubeletConfiguration's settings and then the flags, as flags.h gives them. Either may be NULL. A
 * problem with a flag has a path that starts with "--". Most settings with an error keep their value, so
 * that keelctl doctor can go on, but the Config is then not fit to run a node. */
void config_apply(Config *config, const json_t *settings, const json_t *flags, Problems *problems);

/* An ObjectHandler whose userdata is the Config. Checks the object's kind, and applies it. */
void config_decode(const json_t *object, Problems *problems, void *userdata);
