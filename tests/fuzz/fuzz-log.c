/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Log lines decode alike however they are cut. */
#include <sys/mman.h>

#include "fuzz.h"
#include "logs/format.h"

static void require_cuts_do_not_matter(const uint8_t *data, size_t size, bool timestamps, size_t step) {
        LogDecoder decoder = { timestamps };
        size_t growth = log_decode_growth(&decoder, step), expected, done = 0;
        _cleanup_free_ char *whole = malloc(size + log_decode_growth(&decoder, size) + 1),
                            *buffer = malloc(growth + step);

        require(whole && buffer);
        expected = log_decode(&(LogDecoder){ timestamps }, (const char *) data, size, whole);
        for (size_t start = 0; start < size; start += step) {
                size_t n = MIN(step, size - start);

                memcpy(buffer + growth, data + start, n);
                n = log_decode(&decoder, buffer + growth, n, buffer);
                require(done + n <= expected && memcmp(whole + done, buffer, n) == 0);
                done += n;
        }
        require(done == expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = memfd_create("log", MFD_CLOEXEC);
        off_t offset;

        require_cuts_do_not_matter(data, size, size % 2, 1 + size % 7);

        require(write(fd, data, size) == (ssize_t) size);
        require(log_find_tail(fd, (int64_t) (size % 5), &offset) >= 0 && offset <= (off_t) size);
        require(log_find_since(fd, 1700000000 * USEC_PER_SEC, &offset) >= 0 && offset <= (off_t) size);
        require(offset == 0 || data[offset - 1] == '\n');
        return 0;
}
