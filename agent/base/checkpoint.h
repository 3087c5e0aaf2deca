/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checkpoints: the JSON files in which keelet keeps what it must still know after a restart. Each is
 * replaced by rename and has a "version" member. docs/internals/architecture.md lists them with their
 * formats. */
#pragma once

#include "base/file.h"
#include "base/json.h"

#define KEELET_STATE_DIR "/var/lib/keelet"

/* One format. Its checkpoints are the files DIRECTORY/NAME.json, which only root can read. */
typedef struct CheckpointType {
        const char *directory;
        int version;
} CheckpointType;

FilePath checkpoint_path(const CheckpointType *type, const char *name);

/* Returns the text of a checkpoint with these members, or NULL when out of memory. Takes over the members,
 * which may be NULL. */
char *checkpoint_format(const CheckpointType *type, json_t *members);
/* Returns -EPROTONOSUPPORT for a later version, and -EBADMSG for any other text that is not of this type. */
int checkpoint_parse(const CheckpointType *type, const char *text, json_t **ret);

/* The functions below block on the disk, unless the directory is under /run. Any thread may call them. */

/* Stores a text from checkpoint_format(). */
int checkpoint_write(const CheckpointType *type, const char *name, const char *text);
/* Formats and stores. Takes over the members, and leaves no copy of the text in memory. */
int checkpoint_save(const CheckpointType *type, const char *name, json_t *members);
/* Fails like file_read() and checkpoint_parse(). */
int checkpoint_load(const CheckpointType *type, const char *name, json_t **ret);
/* A missing checkpoint is a success. */
int checkpoint_remove(const CheckpointType *type, const char *name);
