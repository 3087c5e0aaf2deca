/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzz targets share. Each is one libFuzzer program; see docs/internals/architecture.md. */
#pragma once

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert(), it cannot be compiled out. */
#define require(condition)      \
        ((condition) ? (void) 0 \
                     : (fprintf(stderr, "%s:%i: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* With a NUL after it. */
char *fuzz_text(const uint8_t *data, size_t size);

/* A directory that goes when the process exits. */
const char *fuzz_directory(void);

/* Dispatches what is ready, without waiting. */
void fuzz_drain(sd_event *event);
