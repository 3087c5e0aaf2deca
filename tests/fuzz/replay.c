/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Stands in for libFuzzer, to run a target once on each of some files. */
#include "fuzz.h"

int main(int argc, char *argv[]) {
        require(argc > 1);
        for (int i = 1; i < argc; i++) {
                _cleanup_free_ char *data = NULL;
                size_t size;

                require(file_read(argv[i], MIB, &data, &size) >= 0);
                (void) LLVMFuzzerTestOneInput((const uint8_t *) data, size);
        }
        return 0;
}
