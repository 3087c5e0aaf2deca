/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/env-file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "volume/kind.h"

#define BLANKS " \t\r"
#define FILE_BYTES_MAX ((size_t) MIB)
#define VALUE_BYTES_MAX ((size_t) (128 * KIB)) /* MAX_ARG_STRLEN */

static int line_error(const char *text, const char *at, const char *problem, Error *error) {
        unsigned line = 1;

        for (; text < at; text++)
                line += *text == '\n';
        return error_set(error, -EBADMSG, "line %u %s; write KEY='value'", line, problem);
}

/* Ends the value, and removes the carriage returns before its line feeds. */
static const char *take_value(char *start, const char *end) {
        char *out = start;

        for (const char *p = start; p < end; p++)
                if (!startswith(p, "\r\n"))
                        *out++ = *p;
        *out = '\0';
        return isempty(start) ? NULL : start;
}

int env_file_find(char *text, const char *key, const char **ret, Error *error) {
        char *p = text + (startswith(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0);

        *ret = NULL;
        for (p += strspn(p, BLANKS "\n"); *p; p = strchrnul(p, '\n'), p += strspn(p, BLANKS "\n")) {
                char *equals = p + strcspn(p, "=\n"), *close;
                bool is_wanted = startswith(p, key) == equals;

                if (*p == '#')
                        continue;
                if (*equals != '=' || equals == p)
                        return line_error(text, p, "lacks a key or '='", error);
                if (strchr(BLANKS, equals[-1]))
                        return line_error(text, p, "has a space before '='", error);

                /* As in a shell, a space after '=' ends an empty value. */
                if (equals[1] == ' ' || equals[1] == '\t') {
                        if (is_wanted)
                                return 0;
                        continue;
                }
                if (equals[1] != '\'' || !(close = strchr(equals + 2, '\'')))
                        return line_error(text, p, "has a value that is not in single quotes", error);

                p = close + 1 + strspn(close + 1, BLANKS);
                if (!strchr("#\n", *p))
                        return line_error(text, p, "goes on after the closing quote", error);
                if (is_wanted) {
                        *ret = take_value(equals + 2, close);
                        return 0;
                }
        }
        return 0;
}

/* The pod controls the volume, so no link may lead out of it, and a device or a FIFO must not be opened. */
static int read_in_volume(const char *volume, const char *path, char **ret, size_t *ret_size) {
        struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV };
        _cleanup_close_ int root = open(volume, O_PATH | O_DIRECTORY | O_CLOEXEC);
        _cleanup_close_ int fd = root < 0 ? -1 : (int) syscall(SYS_openat2, root, path, &how, sizeof(how));
        struct stat status;

        if (fd < 0 || fstat(fd, &status) < 0)
                return negative_errno();
        return S_ISREG(status.st_mode)
                       ? file_read(FILE_PATH("/proc/self/fd/%i", fd), FILE_BYTES_MAX, ret, ret_size)
                       : -EBADFD;
}

static int read_value(Arena *arena, const char *volume, const EnvVar *variable, const char **ret,
                      Error *error) {
        _cleanup_free_ char *text = NULL;
        _cleanup_json_ json_t *as_utf8 = NULL;
        const char *value;
        size_t size = 0;
        int r = read_in_volume(volume, strempty(variable->file.path), &text, &size);

        if (r < 0)
                return error_set(error, r, "%s",
                                 r == -EBADFD  ? "it is not a regular file"
                                 : r == -EFBIG ? "it is larger than 1Mi"
                                               : strerror(-r));
        if (strlen(text) != size)
                return error_set(error, -EILSEQ, "it holds a NUL byte; save it as UTF-8");
        r = env_file_find(text, strempty(variable->key), &value, error);
        if (r < 0)
                return r;
        if (!value)
                return variable->file.optional ? 0
                                               : error_set(error, -ENOKEY, "key \"%s\" is missing or empty",
                                                           strempty(variable->key));
        if (strlen(value) >= VALUE_BYTES_MAX)
                return error_set(error, -E2BIG, "the value is over the kernel's limit of 128Ki");
        if (!(as_utf8 = json_string(value)))
                return error_set(error, -EILSEQ, "the value is not UTF-8, which a variable must be");
        return (*ret = arena_strdup(arena, value)) ? 0 : error_set(error, -ENOMEM, "%m");
}

bool container_has_env_files(const ContainerSpec *container) {
        FOREACH_ITEM(variable, container->env)
                if (variable->file.volume_name)
                        return true;
        return false;
}

int env_files_read(Arena *arena, const char *pod_directory, const PodSpec *spec,
                   const ContainerSpec *container, StringList *ret, Error *error) {
        StringList values = { arena_new(arena, const char *, container->env.count), container->env.count };
        size_t total = 0;

        if (!values.items)
                return error_set(error, -ENOMEM, "%m");
        for (size_t i = 0; i < values.count; i++) {
                const EnvVar *variable = &container->env.items[i];
                const Volume *volume;
                Error cause;
                int r;

                if (!variable->file.volume_name)
                        continue;
                volume = pod_find_volume(spec, variable->file.volume_name);
                r = volume && volume->type == VOLUME_EMPTY_DIR
                            ? read_value(arena,
                                         FILE_PATH("%s/volumes/" PLUGIN_EMPTY_DIR "/%s", pod_directory,
                                                   volume->name),
                                         variable, &values.items[i], &cause)
                            : error_set(&cause, -EINVAL, "the volume is not an emptyDir");
                if (r < 0)
                        return error_set(error, r, "env \"%s\": file \"%s\" in volume \"%s\": %s",
                                         variable->name, strempty(variable->file.path),
                                         variable->file.volume_name, cause.message);

                total += strlen(strempty(values.items[i]));
                if (total > 6 * MIB) /* execve() takes no more */
                        return error_set(error, -E2BIG,
                                         "the variables from files are too large for a process");
        }
        *ret = values;
        return 0;
}
