/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/referenced-objects.h"

int referenced_object_find(const ReferencedObjects *objects, const ObjectRef *ref, const DataObject **ret,
                           Error *error) {
        int r = -ENOENT;

        if (objects->find_object && name_is_dns_subdomain(ref->name))
                r = objects->find_object(objects->userdata, ref, ret, error);
        if (r != -ENOENT)
                return r;
        if (!ref->optional)
                return error_set(error, r, "%s \"%s\" not found; create it, or set \"optional: true\"",
                                 object_kind_name(ref->kind), ref->name);
        *ret = NULL;
        return 0;
}

int referenced_token_find(const ReferencedObjects *objects, const TokenRequest *request, const char **ret,
                          Error *error) {
        if (!objects->find_token)
                return error_set(error, -ENOENT,
                                 "only an API server can issue a token; remove serviceAccountToken");
        return objects->find_token(objects->userdata, request, ret, error);
}

int referenced_key_missing(const ObjectRef *ref, const char *key, Error *error) {
        if (ref->optional)
                return 0;
        return error_set(error, -ENOENT, "%s \"%s\" has no key \"%s\"; add it, or set \"optional: true\"",
                         object_kind_name(ref->kind), ref->name, key);
}

json_t *token_request_new(const char *pod_name, const char *pod_uid, const char *audience, int64_t seconds) {
        return json_pack("{s:s, s:s, s:{s:o*, s:I, s:{s:s, s:s, s:s, s:s}}}", "apiVersion",
                         "authentication.k8s.io/v1", "kind", "TokenRequest", "spec", "audiences",
                         audience ? json_pack("[s]", audience) : NULL, "expirationSeconds",
                         (json_int_t) seconds, "boundObjectRef", "apiVersion", "v1", "kind", "Pod", "name",
                         pod_name, "uid", pod_uid);
}
