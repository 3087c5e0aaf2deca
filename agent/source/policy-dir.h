/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The local policy directory. */
#pragma once

#include "model/local-policy.h"
#include "source/files.h"

/* A zeroed PolicyDir holds only the built-in classes. */
typedef struct PolicyDir {
        LocalPolicy policy;
        FileReports reports;
} PolicyDir;

/* Replaces the content with the directory's valid objects. The reports say what was wrong with the rest. */
void policy_dir_load(PolicyDir *directory, const char *path);
void policy_dir_done(PolicyDir *directory);
