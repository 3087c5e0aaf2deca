/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/supplies.h"

int supplies_find_object(const Supplies *supplies, const ObjectRef *ref, const DataObject **ret,
                         Error *error) {
        int r = -ENOENT;

        if (supplies->find_object && name_is_dns_subdomain(ref->name))
                r = supplies->find_object(supplies->userdata, ref, ret, error);
        if (r != -ENOENT)
                return r;
        if (!ref->optional)
                return error_set(error, r, "%s \"%s\" not found; create it, or set \"optional: true\"",
                                 object_kind_name(ref->kind), ref->name);
        *ret = NULL;
        return 0;
}

int supplies_find_token(const Supplies *supplies, const TokenWish *wish, const char **ret, Error *error) {
        if (!supplies->find_token)
                return error_set(error, -ENOENT,
                                 "only an API server can issue a token; remove serviceAccountToken");
        return supplies->find_token(supplies->userdata, wish, ret, error);
}

int supplies_miss_key(const ObjectRef *ref, const char *key, Error *error) {
        if (ref->optional)
                return 0;
        return error_set(error, -ENOENT, "%s \"%s\" has no key \"%s\"; add it, or set \"optional: true\"",
                         object_kind_name(ref->kind), ref->name, key);
}
