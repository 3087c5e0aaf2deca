/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Guesses at what a person meant by a field or a quantity that does not exist. */
#pragma once

#include "api/schema.h"

/* At most one of the two guesses is made. */
typedef struct FieldHint {
        const Field *nearest; /* in the same object */
        bool is_misplaced;
        FieldPath home; /* the object that has such a field; empty for the document itself */
} FieldHint;

/* For a key that the decoder's innermost object does not have. */
FieldHint field_hint(const Decoder *decoder, const char *key);

/* "write 100Mi or 100M", or the general rule. */
FieldPath quantity_hint(const char *text);
