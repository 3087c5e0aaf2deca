/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/id-range.h"

#include "base/text.h"

static uint64_t end_of(IdRange range) {
        return (uint64_t) range.first + range.count;
}

static int compare_ranges(const void *left, const void *right) {
        const IdRange *a = left, *b = right;

        return (a->first > b->first) - (a->first < b->first);
}

bool id_range_choose(IdRange pool, uint32_t count, IdRange *taken, size_t n_taken, IdRange *ret) {
        uint64_t first = DIV_ROUND_UP((uint64_t) MAX(pool.first, ID_RANGE_UNIT), count) * count;

        if (n_taken > 1)
                qsort(taken, n_taken, sizeof(IdRange), compare_ranges);
        for (size_t i = 0; i < n_taken && taken[i].first < first + count; i++)
                first = MAX(first, DIV_ROUND_UP(end_of(taken[i]), count) * count);

        *ret = (IdRange){ (uint32_t) first, count };
        return first + count <= MIN(end_of(pool), UINT32_MAX); /* the highest id stands for none */
}

int id_range_find_subordinate(const char *text, const char *user, IdRange *ret) {
        for (const char *line = text; *line; line = strchrnul(line, '\n'), line += *line != '\0') {
                const char *rest = startswith(line, user);
                unsigned long long first, count;
                char *end;

                if (!rest || *rest != ':')
                        continue;
                first = strtoull(rest + 1, &end, 10);
                count = *end == ':' ? strtoull(end + 1, &end, 10) : 0;
                if (!strchr("\r\n ", *end) || count == 0 || first > UINT32_MAX || count > UINT32_MAX)
                        return -EBADMSG;
                *ret = (IdRange){ (uint32_t) first, (uint32_t) count };
                return 0;
        }
        return -ENOENT;
}
