/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns written settings and flags into a Config: decodes them, and checks how they fit together. No I/O. */
#pragma once

#include "config/config.h"

/* Applies a KubeletConfiguration's settings and then the flags, as flags.h gives them. Either may be NULL. A
 * problem with a flag has a path that starts with "--". Most settings with an error keep their value, so
 * that keelctl doctor can go on, but the Config is then not fit to run a node. */
void config_apply(Config *config, const json_t *settings, const json_t *flags, Problems *problems);

/* A copy of the settings in an object of a file, or NULL if it is no KubeletConfiguration. As for the
 * kubelet, a repeated key gets only a warning. Relative paths are taken to be in the directory, unless that
 * is NULL. */
json_t *config_file_settings(const json_t *object, const char *directory, Problems *problems);

/* An ObjectHandler whose userdata is the Config, for checking a file wherever it may be installed. */
void config_decode(const json_t *object, Problems *problems, void *userdata);
