/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The answer of a function that is called again and again until its work is done. */
#pragma once

/* Only PROGRESS_DONE is 0. With any other value, a function says in an Error what the caller waits for. */
typedef enum Progress {
        PROGRESS_DONE,
        PROGRESS_PENDING,
        PROGRESS_FAILING, /* the work is tried again */
} Progress;
