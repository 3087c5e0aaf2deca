/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives open-iscsi a volume's CHAP credentials. iscsiadm takes them only as arguments, which any user of the
 * node can read. So keelet has it make a record without them, and adds them to that record's file. */
#pragma once

#include "api/data-object.h"
#include "base/error.h"
#include "base/file.h"

/* How the keys of the Secret, and the settings of a record, begin. */
#define CHAP_DISCOVERY "discovery.sendtargets.auth."
#define CHAP_SESSION "node.session.auth."

/* The lines for a record, to be freed with text_erase_and_free(). The Secret may be NULL. A
 * pure function. */
int chap_format(const DataObject *secret, const char *prefix, char **ret, Error *error);

/* Finds a record by its path within open-iscsi's database. Returns its size, or -ENOENT. */
off_t iscsi_record_find(const char *name, FilePath *ret);

/* Adds those lines to the record, where they override earlier ones. */
int chap_add_to_record(const DataObject *secret, const char *prefix, const char *name, Error *error);
