/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/endpoint.h"

#include <arpa/inet.h>

#include "base/libcurl.h"
#include "base/text.h"

/* IPv4 is mapped into IPv6, so that one comparison serves both. Returns the bits in the address as written,
 * or 0 if text is not one. */
static int address_parse(const char *text, struct in6_addr *ret) {
        *ret = (struct in6_addr){ .s6_addr = { [10] = 0xff, [11] = 0xff } };
        if (inet_pton(AF_INET, text, ret->s6_addr + 12) == 1)
                return 32;
        return inet_pton(AF_INET6, text, ret) == 1 ? 128 : 0;
}

/* The network is an address, with or without "/BITS". */
static bool host_is_in_network(const char *host, const char *network) {
        const char *slash = strchrnul(network, '/');
        struct in6_addr address, prefix;
        char text[INET6_ADDRSTRLEN];
        int64_t width, bits;

        if (TEXT_FORMAT(text, "%.*s", (int) (slash - network), network) < 0)
                return false;
        bits = width = address_parse(text, &prefix);
        if (width == 0 || address_parse(host, &address) != width)
                return false;
        if (*slash && (text_to_int64(slash + 1, &bits) < 0 || bits < 0 || bits > width))
                return false;

        for (int64_t i = 0; i < 128 - width + bits; i++)
                if ((address.s6_addr[i / 8] ^ prefix.s6_addr[i / 8]) & (0x80 >> (i % 8)))
                        return false;
        return true;
}

static bool host_is_loopback(const char *host) {
        return strcasecmp(host, "localhost") == 0 || host_is_in_network(host, "127.0.0.0/8") ||
               host_is_in_network(host, "::1");
}

/* As in Go: "a.b" stands for itself and the names below it, ".a.b" and "*.a.b" only for those below. */
static bool host_is_in_domain(const char *host, const char *domain) {
        const char *suffix = startswith(domain, "*.") ? domain + 1 : domain, *tail;

        if (strlen(host) < strlen(suffix))
                return false;
        tail = host + strlen(host) - strlen(suffix);
        return strcasecmp(tail, suffix) == 0 && (tail == host || tail[0] == '.' || tail[-1] == '.');
}

bool proxy_is_bypassed(const Endpoint *endpoint, const char *list) {
        const char *host = endpoint->host;

        for (const char *p = strempty(list); *p; p += strspn(p, ", ")) {
                size_t length = strcspn(p, ", ");
                char entry[320];

                if (length > 0 && TEXT_FORMAT(entry, "%.*s", (int) length, p) >= 0 &&
                    (streq(entry, "*") || host_is_in_network(host, entry) ||
                     host_is_in_domain(host, entry) || host_is_in_domain(endpoint->authority, entry)))
                        return true;
                p += length;
        }
        return host_is_loopback(host);
}

/* NULL if the URL has no such part. */
static char *url_get(Arena *arena, CURLU *url, CURLUPart part, unsigned flags) {
        char *text, *copy;

        if (sym_curl_url_get(url, part, &text, flags) != CURLUE_OK)
                return NULL;
        copy = arena_strdup(arena, text);
        sym_curl_free(text);
        return copy;
}

static const char *url_get_base(Arena *arena, CURLU *url) {
        char *text = url_get(arena, url, CURLUPART_URL, 0);

        while (text && endswith(text, "/"))
                text[strlen(text) - 1] = '\0';
        return text;
}

int endpoint_parse(Arena *arena, const char *url, Endpoint *ret, Error *error) {
        _cleanup_(sym_curl_url_cleanupp) CURLU *parsed = NULL;
        const char *scheme = NULL, *host, *port;
        int r = libcurl_load(error);

        if (r < 0)
                return r;

        parsed = sym_curl_url();
        if (parsed && sym_curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
                scheme = url_get(arena, parsed, CURLUPART_SCHEME, 0);
        if (!scheme || !TEXT_IN(scheme, "https", "http") || strpbrk(url, "?#"))
                return error_set(error, -EINVAL, "not a server's URL; write it as https://HOST:PORT");
        if (url_get(arena, parsed, CURLUPART_USER, 0) || url_get(arena, parsed, CURLUPART_PASSWORD, 0))
                return error_set(error, -EINVAL,
                                 "keelet does not do basic authentication; remove the user and password");

        host = url_get(arena, parsed, CURLUPART_HOST, 0);
        port = url_get(arena, parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT);
        if (!host || !port)
                return error_set(error, -ENOMEM, "out of memory");

        *ret = (Endpoint){
                .tls = streq(scheme, "https"),
                .server = url_get_base(arena, parsed),
                .host = host[0] == '[' ? arena_printf(arena, "%.*s", (int) strlen(host) - 2, host + 1)
                                       : host,
                .authority = arena_printf(arena, "%s:%s", host, port),
        };
        ret->base = ret->server;
        if (arena->exhausted)
                return error_set(error, -ENOMEM, "out of memory");
        if (!ret->tls && !host_is_loopback(ret->host))
                return error_set(error, -EINVAL, "http:// is allowed only on loopback; use https://");
        return 0;
}

int endpoint_set_tls_name(Arena *arena, Endpoint *endpoint, const char *name, Error *error) {
        _cleanup_(sym_curl_url_cleanupp) CURLU *parsed = sym_curl_url();
        struct in6_addr address;
        const char *host = address_parse(name, &address) == 128 ? arena_printf(arena, "[%s]", name) : name;

        if (!parsed || !host || sym_curl_url_set(parsed, CURLUPART_URL, endpoint->server, 0) != CURLUE_OK ||
            sym_curl_url_set(parsed, CURLUPART_HOST, host, 0) != CURLUE_OK)
                return error_set(
                        error, -EINVAL,
                        "not a host name; write one that the server's certificate has, with no port");
        endpoint->base = url_get_base(arena, parsed);
        return 0;
}

int proxy_parse(Arena *arena, const char *url, Proxy *ret, Error *error) {
        _cleanup_(sym_curl_url_cleanupp) CURLU *parsed = NULL;
        const char *scheme = NULL;
        int r = libcurl_load(error);

        if (r < 0)
                return r;

        parsed = sym_curl_url();
        if (parsed && sym_curl_url_set(parsed, CURLUPART_URL, url,
                                       CURLU_NON_SUPPORT_SCHEME | CURLU_GUESS_SCHEME) == CURLUE_OK)
                scheme = url_get(arena, parsed, CURLUPART_SCHEME, 0);
        /* A slash in a password can make its first part pass for a port. */
        if (!scheme || !TEXT_IN(scheme, "http", "https", "socks5", "socks5h") || strpbrk(url, "?#") ||
            !streq(url_get(arena, parsed, CURLUPART_PATH, 0), "/"))
                return error_set(
                        error, -EINVAL,
                        "not a proxy's URL; write http://, https:// or socks5:// and HOST:PORT, and percent-encode any password");

        /* Go leaves names to a SOCKS proxy, and has 80 as the port where libcurl has 1080. */
        *ret = (Proxy){
                .url = arena_printf(arena, "%s://%s:%s", streq(scheme, "socks5") ? "socks5h" : scheme,
                                    strempty(url_get(arena, parsed, CURLUPART_HOST, 0)),
                                    url_get(arena, parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT) ?: "1080"),
                .user = url_get(arena, parsed, CURLUPART_USER, CURLU_URLDECODE),
                .password = url_get(arena, parsed, CURLUPART_PASSWORD, CURLU_URLDECODE),
        };
        return 0;
}
