/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The variables that a container takes from files in its pod's emptyDir volumes (fileKeyRef). */
#pragma once
#include "pod-state/record.h"

/* Finds the first KEY='value' in the text, which this changes. *ret points into the text, and is NULL if the
 * key is missing or its value is empty. No message quotes the text, which may hold secrets. */
int env_file_find(char *text, const char *key, const char **ret, Error *error);

bool container_has_env_files(const ContainerSpec *container);

/* Reads the values for ReferencedObjects.file_values into the arena. Blocks, so run it on a
 * helper thread. */
int env_files_read(Arena *arena, const char *pod_directory, const PodSpec *spec,
                   const ContainerSpec *container, StringList *ret, Error *error);
