/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/subpath-expression.h"

#include <limits.h>

#include "api/pod/environment.h"

/* Reads the expression as environment_expand() does. */
static int check_variables(Arena *arena, const char *text, const StringMap *environment, Error *error) {
        StringList missing = { .items = arena_new(arena, const char *, strlen(text)) };
        const char *list;

        for (const char *p = text; (p = strchr(p, '$')) && p[1] != '\0';) {
                const char *end = p[1] == '(' ? strchr(p, ')') : NULL;
                const char *name = end ? arena_printf(arena, "%.*s", (int) (end - p - 2), p + 2) : NULL;

                if (name && missing.items && isempty(string_map_get(environment, name)))
                        missing.items[missing.count++] = name;
                p = end ? end + 1 : p + 2;
        }
        if (arena->exhausted)
                return error_set(error, -ENOMEM, "%m");
        if (missing.count == 0)
                return 0;

        qsort(missing.items, missing.count, sizeof(char *), text_compare_items);
        list = missing.items[0];
        for (size_t i = 1; i < missing.count && list && strlen(list) < sizeof(error->message); i++)
                if (!streq(missing.items[i], missing.items[i - 1]))
                        list = arena_printf(arena, "%s, %s", list, missing.items[i]);
        return error_set(error, -EINVAL, "missing value for %s", strempty(list));
}

int subpath_of_mount(Arena *arena, const VolumeMount *mount, const StringMap *environment, const char **ret,
                     Error *error) {
        const char *expression = mount->sub_path_expression, *path = mount->sub_path;
        /* A variable may come from a Secret, so no message has what the expression expands to. */
        const char *written = isempty(expression) ? path : expression;

        if (!isempty(expression)) {
                int r = strlen(expression) < PATH_MAX
                                ? check_variables(arena, expression, environment, error)
                                : error_set(error, -ENAMETOOLONG, "subPathExpr: %m");

                if (r < 0)
                        return r;
                path = environment_expand(arena, environment, expression);
                if (!path)
                        return error_set(error, arena->exhausted ? -ENOMEM : -ENAMETOOLONG,
                                         "subPathExpr: %m");
        }

        if (path && path[0] == '/')
                return error_set(error, -EINVAL, "error SubPath `%s` must not be an absolute path", written);
        if (path && path_goes_up(path))
                return error_set(error, -EINVAL, "unable to provision SubPath `%s`: must not contain '..'",
                                 written);

        *ret = isempty(path) ? NULL : path;
        return 0;
}
