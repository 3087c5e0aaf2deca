/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/registry-auth.h"

#include <fnmatch.h>

#include "base/base64.h"
#include "base/text.h"

#define TYPE_CONFIG_JSON "kubernetes.io/dockerconfigjson"
#define TYPE_LEGACY "kubernetes.io/dockercfg"
#define LEGACY_NAME ".dockercfg"

#define HUB_HOST "docker.io"
#define HUB_LOGIN_HOST "index.docker.io" /* where "docker login" files Docker Hub's credential */

typedef struct Match {
        RegistryCredential credential;
        size_t order;
        bool fallback; /* counts only if nothing else matches */
} Match;

typedef struct Search {
        Arena scratch; /* so that other registries' credentials do not stay in the caller's arena */
        const char *repository;
        const DataObject *secret; /* the one that is being searched, if any */
        ARRAY(Match) matches;
} Search;

static void search_done(Search *search) {
        arena_done(&search->scratch);
        free(search->matches.items);
}

const char *image_repository(Arena *arena, const char *image) {
        char *name = arena_strdup(arena, image);
        const char *path;
        size_t first;

        if (!name)
                return NULL;
        *strchrnul(name, '@') = '\0';
        *strchrnul(strrchr(name, '/') ?: name, ':') = '\0';

        path = startswith(name, HUB_HOST "/") ?: startswith(name, HUB_LOGIN_HOST "/");
        first = strcspn(name, "/");
        if (!path && name[first] == '/' &&
            (strcspn(name, ".:" UPPER_CASE) < first || startswith(name, "localhost/")))
                return name;

        path = path ?: name;
        return arena_printf(arena, HUB_HOST "/%s%s", strchr(path, '/') ? "" : "library/", path);
}

/* "HOST" or "HOST/PATH", from a key that may be the URL of the registry's API. */
static const char *key_pattern(Arena *arena, const char *key) {
        const char *host = startswith(key, "https://") ?: startswith(key, "http://") ?: key;
        const char *end = strchrnul(host, '/'), *path = end;

        if (startswith(path, "/v1/") || startswith(path, "/v2/"))
                path += strlen("/v1");
        return arena_printf(arena, "%.*s%s", (int) (end - host), host, streq(path, "/") ? "" : path);
}

typedef struct Location {
        char labels[256]; /* the host with '/' for '.', so that a glob stays within one label */
        char port[16];
        const char *path;
} Location;

static bool location_parse(const char *text, Location *ret) {
        const char *path = strchrnul(text, '/'), *port = memrchr(text, ':', (size_t) (path - text));

        if (!port || memchr(port, ']', (size_t) (path - port)))
                port = path;
        if (TEXT_FORMAT(ret->labels, "%.*s", (int) (port - text), text) < 0 ||
            TEXT_FORMAT(ret->port, "%.*s", (int) (path - port), port) < 0)
                return false;

        for (char *p = ret->labels; (p = strchr(p, '.'));)
                *p = '/';
        ret->path = path;
        return true;
}

bool registry_pattern_is_valid(const char *pattern) {
        Location location;

        return !isempty(pattern) && !strpbrk(pattern, " \t\r\n") && location_parse(pattern, &location) &&
               (isempty(location.port) || location.port[1 + strspn(location.port + 1, DIGITS)] == '\0');
}

bool registry_pattern_matches(const char *pattern, const char *repository) {
        Location wanted, actual;

        if (!location_parse(pattern, &wanted) || !location_parse(repository, &actual) ||
            !streq(wanted.port, actual.port) || !startswith(actual.path, wanted.path))
                return false;

        /* Only '*' is special. Brackets hold an IPv6 address. */
        if (strpbrk(wanted.labels, "[?\\"))
                return streq(wanted.labels, actual.labels);
        return fnmatch(wanted.labels, actual.labels, FNM_PATHNAME) == 0;
}

/* Go's JSON decoder ignores the case of keys, and Secrets in use rely on that. A null member gives NULL. */
static json_t *get_member(json_t *object, const char *name) {
        json_t *found = NULL;

        FOREACH_JSON_MEMBER(key, value, object)
                if (strcasecmp(key, name) == 0 && !json_is_null(value))
                        found = value;
        return found;
}

static bool get_text(json_t *object, const char *name, const char **ret) {
        const json_t *value = get_member(object, name);

        *ret = value ? json_string_value(value) : "";
        return *ret;
}

/* Line breaks are ignored, and the padding is optional. */
static int decode_base64_text(Arena *arena, const char *encoded, char **ret) {
        char *padded = arena_alloc(arena, strlen(encoded) + 4, 1);
        size_t n = 0;
        int r;

        if (!padded)
                return -ENOMEM;
        for (const char *p = encoded; *p; p++)
                if (*p != '\r' && *p != '\n')
                        padded[n++] = *p;
        while (n % 4 != 0)
                padded[n++] = '=';

        r = base64_decode(arena, padded, ret, &n);
        return r < 0 ? r : strlen(*ret) == n ? 0 : -EBADMSG;
}

/* The credential points into the entry or the arena. */
static int read_entry(Arena *arena, json_t *entry, RegistryCredential *ret, Error *error) {
        const char *auth;
        char *pair;
        int r;

        if (!json_is_object(entry) && !json_is_null(entry))
                return error_set(error, -EINVAL, "a registry's entry is not an object");
        if (!get_text(entry, "username", &ret->username) || !get_text(entry, "password", &ret->password) ||
            !get_text(entry, "auth", &auth))
                return error_set(error, -EINVAL, "a \"username\", \"password\" or \"auth\" is not a string");
        if (isempty(auth))
                return 0;

        r = decode_base64_text(arena, auth, &pair);
        if (r == -ENOMEM)
                return r;
        if (r < 0 || !strchr(pair, ':'))
                return error_set(error, -EINVAL, "an \"auth\" is not USERNAME:PASSWORD in base64");
        ret->username = strsep(&pair, ":");
        ret->password = pair;
        return 0;
}

static int search_entry(Search *search, const char *key, json_t *entry, Error *error) {
        Match match = { .credential = { key_pattern(&search->scratch, key), .secret = search->secret },
                        .order = search->matches.count };
        RegistryCredential *credential = &match.credential;
        int r;

        if (!credential->server)
                return -ENOMEM;
        r = read_entry(&search->scratch, entry, credential, error);
        if (r < 0)
                return r;

        match.fallback =
                streq(credential->server, HUB_LOGIN_HOST) && startswith(search->repository, HUB_HOST "/");
        if (!match.fallback && !registry_pattern_matches(credential->server, search->repository))
                return 0;

        credential->username = arena_strdup(&search->scratch, credential->username);
        credential->password = arena_strdup(&search->scratch, credential->password);
        return !search->scratch.exhausted && ARRAY_PUSH(search->matches, match) ? 0 : -ENOMEM;
}

static int search_file(Search *search, const DataItem *item, Error *error) {
        bool legacy = streq(item->key, LEGACY_NAME);
        _cleanup_json_ json_t *config = NULL;
        json_t *entries;
        json_error_t json_error;

        /* jansson's message is not shown, because it quotes the input. */
        config = json_loadb(item->data, item->size, 0, &json_error);
        if (!config && json_error_code(&json_error) == json_error_out_of_memory)
                return -ENOMEM;
        if (!json_is_object(config))
                return error_set(error, -EINVAL, "%s is not a JSON object", item->key);

        entries = legacy ? config : get_member(config, "auths");
        if (entries && !json_is_object(entries))
                return error_set(error, -EINVAL, "\"auths\" is not an object");
        FOREACH_JSON_MEMBER(key, entry, entries) {
                int r = search_entry(search, key, entry, error);

                if (r < 0)
                        return r;
        }
        return 0;
}

static int search_secret(Search *search, const DataObject *secret, Error *error) {
        bool legacy = streq(secret->type, TYPE_LEGACY);
        const char *name = legacy ? LEGACY_NAME : ".dockerconfigjson";
        const DataItem *item = data_object_find(secret, name);

        if (!legacy && !streq(secret->type, TYPE_CONFIG_JSON))
                return error_set(error, -EINVAL, "its type is not " TYPE_CONFIG_JSON " or " TYPE_LEGACY);
        if (!item)
                return error_set(error, -EINVAL, "it has no key %s", name);
        search->secret = secret;
        return search_file(search, item, error);
}

/* In reverse byte order a path comes before its prefixes, and a name before a glob. */
static int match_compare(const void *left, const void *right) {
        const Match *a = left, *b = right;
        int by_server = strcmp(b->credential.server, a->credential.server);

        if (a->fallback != b->fallback)
                return a->fallback - b->fallback;
        return by_server ?: (a->order > b->order) - (a->order < b->order);
}

/* Appends the matches to the list. */
static int search_finish(Search *search, Arena *arena, RegistryCredentials *list) {
        RegistryCredentials credentials = { .items = arena_new(arena, RegistryCredential,
                                                               list->count + search->matches.count) };

        if (!credentials.items)
                return -ENOMEM;
        FOREACH_ITEM(earlier, *list)
                credentials.items[credentials.count++] = *earlier;
        if (search->matches.count > 1)
                qsort(search->matches.items, search->matches.count, sizeof(Match), match_compare);

        FOREACH_ITEM(match, search->matches)
                if (match->fallback == search->matches.items[0].fallback)
                        credentials.items[credentials.count++] = (RegistryCredential){
                                .server = arena_strdup(arena, match->credential.server),
                                .username = arena_strdup(arena, match->credential.username),
                                .password = arena_strdup(arena, match->credential.password),
                                .secret = match->credential.secret,
                        };
        if (arena->exhausted)
                return -ENOMEM;

        *list = credentials;
        return 0;
}

int registry_credentials(Arena *arena, const DataObject *const *secrets, size_t count, const char *image,
                         RegistryCredentials *ret, Error *problem) {
        _cleanup_(search_done) Search search = {};

        *ret = (RegistryCredentials){};
        problem->message[0] = '\0';
        search.repository = image_repository(&search.scratch, image);
        if (!search.repository)
                return -ENOMEM;

        for (size_t i = 0; i < count; i++) {
                size_t before = search.matches.count;
                Error error;
                int r = secrets[i] ? search_secret(&search, secrets[i], &error) : 0;

                if (r == -ENOMEM)
                        return r;
                if (r >= 0)
                        continue;

                search.matches.count = before;
                if (isempty(problem->message))
                        error_format(
                                problem, r,
                                "pull secret %zu of %zu is not used, because %s; make it anew with \"kubectl create secret docker-registry\"",
                                i + 1, count, error.message);
        }

        return search_finish(&search, arena, ret);
}

int registry_file_credentials(Arena *arena, const DataItem *file, const char *image,
                              RegistryCredentials *list, Error *error) {
        _cleanup_(search_done) Search search = {};

        search.repository = image_repository(&search.scratch, image);
        if (!search.repository)
                return -ENOMEM;
        return search_file(&search, file, error) ?: search_finish(&search, arena, list);
}

int registry_provided_credentials(Arena *arena, const json_t *auths, const char *image,
                                  RegistryCredentials *list) {
        _cleanup_(search_done) Search search = {};

        search.repository = image_repository(&search.scratch, image);
        if (!search.repository)
                return -ENOMEM;
        FOREACH_JSON(auth, auths)
                FOREACH_JSON_MEMBER(key, entry, auth)
                        if (search_entry(&search, key, entry, &(Error){}) == -ENOMEM)
                                return -ENOMEM;
        return search_finish(&search, arena, list);
}
