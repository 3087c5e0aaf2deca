/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which right on the Node a request to the kubelet API takes. */
#pragma once

typedef struct Right {
        const char *verb, *subresource;
        const char *fallback; /* another subresource that will do; may be NULL */
} Right;

/* Any path has one, so that nobody learns which exist without a right to them. */
Right right_for(const char *method, const char *path);
