/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/cpuset.h"

#include "base/text.h"

#define FOREACH_WORD(i) for (size_t i = 0; (i) < CPUS_MAX / 64; (i)++)

int cpuset_next(const CpuSet *set, int from) {
        for (; from < CPUS_MAX; from = (from / 64 + 1) * 64) {
                uint64_t rest = set->words[from / 64] >> from % 64;

                if (rest != 0)
                        return from + __builtin_ctzll(rest);
        }
        return -1;
}

int cpuset_count_common(const CpuSet *a, const CpuSet *b) {
        int count = 0;

        FOREACH_WORD(i)
                if (a->words[i] & b->words[i])
                        count += __builtin_popcountll(a->words[i] & b->words[i]);
        return count;
}

int cpuset_count(const CpuSet *set) {
        return cpuset_count_common(set, set);
}

CpuSet cpuset_union(const CpuSet *a, const CpuSet *b) {
        CpuSet result;

        FOREACH_WORD(i)
                result.words[i] = a->words[i] | b->words[i];
        return result;
}

CpuSet cpuset_intersection(const CpuSet *a, const CpuSet *b) {
        CpuSet result;

        FOREACH_WORD(i)
                result.words[i] = a->words[i] & b->words[i];
        return result;
}

CpuSet cpuset_difference(const CpuSet *a, const CpuSet *b) {
        CpuSet result;

        FOREACH_WORD(i)
                result.words[i] = a->words[i] & ~b->words[i];
        return result;
}

int cpuset_parse(const char *text, CpuSet *ret) {
        _cleanup_free_ char *copy = strndup(text, strlen(text) - endswith(text, "\n"));
        CpuSet set = {};

        if (!copy)
                return -ENOMEM;
        for (char *rest = isempty(text_trim(copy)) ? NULL : copy; rest;) {
                char *last_text = text_trim(strsep(&rest, ",")), *first_text = strsep(&last_text, "-");
                int64_t first, last;

                if (text_to_int64(first_text, &first) < 0 ||
                    text_to_int64(last_text ?: first_text, &last) < 0 || last < first || last >= CPUS_MAX)
                        return -EINVAL;
                while (first <= last)
                        cpuset_add(&set, (int) first++);
        }
        *ret = set;
        return 0;
}

const char *cpuset_format(Arena *arena, const CpuSet *set) {
        size_t size = (size_t) cpuset_count(set) * strlen("4095,") + 1;
        char *text = arena_alloc(arena, size, 1);

        FOREACH_CPU(cpu, set) {
                int first = cpu;

                while (cpu + 1 < CPUS_MAX && cpuset_has(set, cpu + 1))
                        cpu++;
                if (text)
                        text_append(text, size, "%s%i", isempty(text) ? "" : ",", first);
                if (text && cpu > first)
                        text_append(text, size, "-%i", cpu);
        }
        return strempty(text);
}
