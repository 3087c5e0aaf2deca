/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/http-request.h"

#include <ctype.h>

static bool parses_as_url(const char *text) {
        const char *query = text + strcspn(text, "?#");

        for (const char *p = text; *p; p++)
                if (iscntrl((unsigned char) *p) ||
                    (*p == '%' && p < query &&
                     !(isxdigit((unsigned char) p[1]) && isxdigit((unsigned char) p[2]))))
                        return false;
        return true;
}

static const char *skip_authority(const char *text) {
        const char *rest = isalpha((unsigned char) text[0])
                                   ? startswith(text + strspn(text, ALPHANUMERICS "+-."), "://")
                                   : NULL;

        if (!rest && !startswith(text, "///"))
                rest = startswith(text, "//");
        return rest ? rest + strcspn(rest, "/?#") : text;
}

/* libcurl cannot produce the request line that the kubelet sends. curl_url_set() with CURLU_URLENCODE writes
 * "%c3%a9" where Go writes "%C3%A9". Given a whole URL, it leaves characters such as '{' and '"' in the path
 * unescaped. Given only the path, it escapes ':', '@' and the '%' of an existing escape. */
char *http_target_format(Arena *arena, const char *path) {
        bool is_url = parses_as_url(strempty(path));
        /* Go treats text that is not a URL as a plain path, and so escapes even '?' and '%'. */
        const char *kept = is_url ? "-_.~$&+,/:;=@!'()*[]%" : "-_.~$&+,/:;=@";
        const char *p = is_url ? skip_authority(strempty(path)) : path;
        char *target = arena_alloc(arena, strlen(p) + 1, strlen("%00")), *out = target;

        if (!target)
                return NULL;

        if (*p != '/')
                *out++ = '/';
        for (bool in_query = false; *p && !(is_url && *p == '#'); p++) {
                unsigned char c = *p;

                in_query = in_query || (is_url && c == '?');
                if (c < 0x80 && (in_query ? isgraph(c) : isalnum(c) || strchr(kept, c)))
                        *out++ = *p;
                else
                        out += sprintf(out, "%%%02X", c);
        }
        return target;
}

int http_headers_validate(const StringMap *headers, Error *error) {
        FOREACH_ITEM(header, *headers) {
                const char *name = strempty(header->key);

                if (isempty(name) || name[strspn(name, ALPHANUMERICS "!#$%&'*+-.^_`|~")] != '\0')
                        return error_set(error, -EINVAL, "net/http: invalid header field name \"%s\"", name);
                for (const char *p = strempty(header->value); *p; p++)
                        if (iscntrl((unsigned char) *p) && *p != '\t')
                                return error_set(error, -EINVAL,
                                                 "net/http: invalid header field value for \"%s\"", name);
        }
        return 0;
}

/* A failure frees the list. */
static bool add_line(struct curl_slist **list, const char *name, const char *separator, const char *value) {
        _cleanup_free_ char *line = text_printf("%s%s%s", name, separator, value);
        struct curl_slist *grown = line ? sym_curl_slist_append(*list, line) : NULL;

        if (!grown)
                sym_curl_slist_free_all(*list);
        *list = grown;
        return grown;
}

static const char *trimmed_value(const StringPair *header) {
        return strempty(header->value) + strspn(strempty(header->value), " \t");
}

static const char *first_value(const StringMap *headers, const char *name) {
        FOREACH_ITEM(header, *headers)
                if (strcasecmp(header->key, name) == 0)
                        return trimmed_value(header);
        return NULL;
}

static void capitalize(char *name) {
        for (char *p = name; *p; p++)
                *p = (char) (p == name || p[-1] == '-' ? toupper((unsigned char) *p)
                                                       : tolower((unsigned char) *p));
}

/* To libcurl, "Name:" removes a header of its own, and "Name;" is one without a value. */
struct curl_slist *http_headers_format(const StringMap *headers, const HttpHeaderOptions *options) {
        const char *host = first_value(headers, "Host"), *accept = first_value(headers, "Accept");
        struct curl_slist *list = NULL;

        if (!isempty(host) && !options->without_host && !add_line(&list, "Host", ": ", host))
                return NULL;
        if (!add_line(&list, "User-Agent", ": ", first_value(headers, "User-Agent") ?: options->user_agent))
                return NULL;
        if (isempty(accept) && !add_line(&list, "Accept", ": ", accept ?: "*/*"))
                return NULL;

        FOREACH_ITEM(header, *headers) {
                _cleanup_free_ char *name = strdup(header->key);
                const char *value = trimmed_value(header);

                if (!name) {
                        sym_curl_slist_free_all(list);
                        return NULL;
                }
                capitalize(name);
                if (TEXT_IN(name, "Host", "User-Agent", "Content-Length", "Transfer-Encoding", "Trailer") ||
                    (streq(name, "Accept") && isempty(accept)) ||
                    (streq(name, "Authorization") && options->without_authorization))
                        continue;
                if (!add_line(&list, name, isempty(value) ? ";" : ": ", value))
                        return NULL;
        }

        /* The kubelet sends these headers for hooks and for probes. A hook's body is never read, so it need
         * not be decompressed. */
        if (options->is_hook && !first_value(headers, "Accept-Encoding"))
                (void) add_line(&list, "Accept-Encoding", ": ", "gzip");
        if (!options->is_hook && !streq(first_value(headers, "Connection"), "close"))
                (void) add_line(&list, "Connection", ": ", "close");
        return list;
}
