/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "policy/overhead.h"

#define UNDECLARED_MEMORY_BYTES (8 * MIB)
#define UNDECLARED_CPU_MILLIS 50

bool overhead_lacks_memory(Overhead declared, Overhead measured) {
        return measured.memory_bytes > (declared.memory_bytes ?: UNDECLARED_MEMORY_BYTES);
}

bool overhead_lacks_cpu(Overhead declared, Overhead measured) {
        return measured.cpu_millis > (declared.cpu_millis ?: UNDECLARED_CPU_MILLIS);
}
