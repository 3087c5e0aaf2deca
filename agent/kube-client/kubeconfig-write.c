/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/kubeconfig-write.h"

#include "base/base64.h"
#include "base/file.h"
#include "document/document.h"
#include "document/yaml-write.h"
#include "kube-client/kubeconfig.h"

static void keep_document(const json_t *object, Problems *problems, void *userdata) {
        json_t **kept = userdata;

        *kept = *kept ?: json_deep_copy(object);
}

static json_t *find_named(const json_t *document, const char *list, const char *name) {
        json_t *entry;
        size_t index;

        json_array_foreach(json_object_get(document, list), index, entry)
                if (streq(json_get_string(entry, "name"), name))
                        return entry;
        return NULL;
}

static json_t *context_of(const json_t *document) {
        return json_object_get(
                find_named(document, "contexts", json_get_string(document, "current-context")), "context");
}

/* The authority is copied in, since a path to it may be relative to the other file. */
static json_t *new_kubeconfig(const json_t *bootstrap, const char *authority, json_t *user) {
        json_t *cluster = json_object_get(
                find_named(bootstrap, "clusters", json_get_string(context_of(bootstrap), "cluster")),
                "cluster");
        _cleanup_free_ char *encoded = base64_encode(strempty(authority), strlen(strempty(authority)));

        (void) json_object_del(cluster, "certificate-authority");
        if (authority &&
            json_object_set_new(cluster, "certificate-authority-data", json_string(encoded)) < 0)
                return NULL;
        return json_pack("{s:s, s:s, s:[{s:s, s:O}], s:[{s:s, s:O}], s:[{s:s, s:{s:s, s:s}}], s:s}",
                         "apiVersion", "v1", "kind", "Config", "clusters", "name", "default-cluster",
                         "cluster", cluster, "users", "name", "default-auth", "user", user, "contexts",
                         "name", "default-context", "context", "cluster", "default-cluster", "user",
                         "default-auth", "current-context", "default-context");
}

int kubeconfig_write_for(const char *from, const char *to, const char *certificate_path, Error *error) {
        _cleanup_json_ json_t *document = NULL, *written = NULL,
                              *user = json_pack("{s:s, s:s}", "client-certificate", certificate_path,
                                                "client-key", certificate_path);
        _cleanup_(kubeconfig_freep) Kubeconfig *loaded = NULL;
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(text_done) Text text = {};
        _cleanup_free_ char *yaml = NULL, *target = realpath(to, NULL);
        json_t *entry;
        int r;

        r = kubeconfig_load(from, &loaded, error);
        if (r < 0)
                return r;
        if (document_file_read(from, &text, &problems) >= 0)
                (void) document_for_each(text.data, text.size, &problems, keep_document, &document);

        entry = find_named(document, "users", json_get_string(context_of(document), "user"));
        if (!streq(from, to))
                written = new_kubeconfig(document, loaded->authority, user);
        else if (json_equal(json_object_get(entry, "user"), user))
                return 0;
        else if (json_object_set(entry, "user", user) >= 0)
                written = json_incref(document);

        yaml = written ? yaml_write(written) : NULL;
        r = yaml ? directory_make(FILE_PATH("%.*s/", (int) (strrchr(to, '/') - to), to), 0755)
                            ?: file_replace(target ?: to, yaml)
                 : -ENOMEM;
        return r < 0 ? error_set(error, r, "cannot write %s: %m", to) : 0;
}
