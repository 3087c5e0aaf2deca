/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/environment.h"

#include <ctype.h>
#include <search.h>

#include "api/pod/downward.h"

#define ARGUMENT_BYTES_MAX ((size_t) (128 * KIB)) /* MAX_ARG_STRLEN */

/* execve() takes 6 MiB at most. This bounds what a small spec can make the agent allocate before that, and
 * counts overridden values too. */
#define ASSIGNED_BYTES_MAX ((size_t) (16 * MIB))

/* Returns a variable's value, or NULL if it is not set. The name need not be NUL-terminated. */
typedef const char *Lookup(const void *variables, const char *name, size_t length);

/* Returns the length, and writes the text unless out is NULL. */
static size_t expand(Lookup *lookup, const void *variables, const char *text, char *out) {
        const char *last_close = strrchr(text, ')') ?: text; /* avoids a quadratic search for ')' */
        size_t length = 0;

        while (*text && length < ARGUMENT_BYTES_MAX) {
                const char *close = text < last_close && startswith(text, "$(") ? strchr(text, ')') : NULL;
                const char *value = close ? lookup(variables, text + 2, (size_t) (close - text - 2)) : NULL;
                size_t consumed = close ? (size_t) (close + 1 - text) : startswith(text, "$$") ? 2 : 1;
                size_t produced = value ? strlen(value) : close ? consumed : 1;

                if (out)
                        out = mempcpy(out, value ?: text, produced);
                length += produced;
                text += consumed;
        }
        return length;
}

static char *expand_into(Arena *arena, Lookup *lookup, const void *variables, const char *text) {
        size_t length = expand(lookup, variables, text, NULL);
        char *expanded = length < ARGUMENT_BYTES_MAX ? arena_alloc(arena, length + 1, 1) : NULL;

        if (expanded)
                (void) expand(lookup, variables, text, expanded);
        return expanded;
}

static const char *lookup_in_map(const void *variables, const char *name, size_t length) {
        FOREACH_ITEM(pair, *(const StringMap *) variables)
                if (strncmp(pair->key, name, length) == 0 && pair->key[length] == '\0')
                        return pair->value;
        return NULL;
}

char *environment_expand(Arena *arena, const StringMap *environment, const char *text) {
        return expand_into(arena, lookup_in_map, environment, text);
}

typedef struct Variable {
        const char *name, *value;
        size_t name_length, position;
} Variable;

typedef struct Builder {
        Arena *arena;
        const ReferencedObjects *objects;
        const ContainerSpec *container;
        Error *error;

        void *tree; /* of Variable, since a namespace's services can bring tens of thousands */
        size_t count, assigned_bytes;
} Builder;

static void builder_done(Builder *builder) {
        tdestroy(builder->tree, free);
}

static int compare_variables(const void *a, const void *b) {
        const Variable *x = a, *y = b;

        if (x->name_length != y->name_length)
                return x->name_length < y->name_length ? -1 : 1;
        return memcmp(x->name, y->name, x->name_length);
}

static Variable *find_variable(const Builder *builder, const char *name, size_t length) {
        Variable **node =
                tfind(&(Variable){ .name = name, .name_length = length }, &builder->tree, compare_variables);

        return node ? *node : NULL;
}

static const char *lookup_in_builder(const void *variables, const char *name, size_t length) {
        const Variable *variable = find_variable(variables, name, length);

        return variable ? variable->value : NULL;
}

/* A NULL name or value is an allocation that failed. */
static int assign(Builder *builder, const char *name, const char *value) {
        Variable *variable;

        if (!name || !value)
                return error_set(builder->error, -ENOMEM, "%m");

        builder->assigned_bytes += strlen(name) + strlen(value) + sizeof(Variable);
        if (builder->assigned_bytes > ASSIGNED_BYTES_MAX)
                return error_set(
                        builder->error, -E2BIG,
                        "the environment is too large for a process; move data to a volume, or set \"enableServiceLinks: false\"");

        variable = find_variable(builder, name, strlen(name));
        if (variable) {
                variable->value = value;
                return 0;
        }

        variable = malloc(sizeof(Variable));
        if (variable)
                *variable = (Variable){ name, value, strlen(name), builder->count };
        if (!variable || !tsearch(variable, &builder->tree, compare_variables)) {
                free(variable);
                return error_set(builder->error, -ENOMEM, "%m");
        }
        builder->count++;
        return 0;
}

/* Sets SERVICE_SUFFIX, in capitals and with '_' for '-'. */
static int assign_for_service(Builder *builder, const Service *service, const char *suffix,
                              const char *value) {
        char *name = arena_printf(builder->arena, "%s_%s", service->name, suffix);

        for (char *p = name; p && *p; p++)
                *p = (char) (*p == '-' ? '_' : toupper((unsigned char) *p));
        return assign(builder, name, value);
}

static int add_service_port(Builder *builder, const Service *service, const ServicePort *port) {
        const char *ip = service->cluster_ip, *number = arena_printf(builder->arena, "%u", port->number),
                   *url;
        char *protocol = arena_strdup(builder->arena, port->protocol);
        bool first = port == service->ports.items;
        int r = 0;

        if (!number || !protocol)
                return error_set(builder->error, -ENOMEM, "%m");
        for (char *p = protocol; *p; p++)
                *p = (char) tolower((unsigned char) *p);
        url = arena_printf(builder->arena, strchr(ip, ':') ? "%s://[%s]:%s" : "%s://%s:%s", protocol, ip,
                           number);

        const StringPair variables[] = {
                { first ? "SERVICE_PORT" : NULL, number },
                { isempty(port->name) ? NULL : arena_printf(builder->arena, "SERVICE_PORT_%s", port->name),
                  number },
                { first ? "PORT" : NULL, url },
        };
        const StringPair link_variables[] = {
                { "", url }, { "_PROTO", protocol }, { "_PORT", number }, { "_ADDR", ip }
        };

        for (size_t i = 0; i < ELEMENTSOF(variables) && r >= 0; i++)
                if (variables[i].key)
                        r = assign_for_service(builder, service, variables[i].key, variables[i].value);
        for (size_t i = 0; i < ELEMENTSOF(link_variables) && r >= 0; i++)
                r = assign_for_service(builder, service,
                                       AT("PORT_%s_%s%s", number, protocol, link_variables[i].key),
                                       link_variables[i].value);
        return r;
}

static int add_service(Builder *builder, const Service *service) {
        int r = assign_for_service(builder, service, "SERVICE_HOST", service->cluster_ip);

        for (size_t i = 0; i < service->ports.count && r >= 0; i++)
                r = add_service_port(builder, service, &service->ports.items[i]);
        return r;
}

static bool is_linked(const PodSpec *spec, const Service *service) {
        return (!spec->service_links.set || spec->service_links.value) &&
               streq(service->namespace, spec->metadata.namespace);
}

bool pod_sees_service(const PodSpec *spec, const Service *service) {
        return is_linked(spec, service) ||
               (streq(service->name, "kubernetes") && streq(service->namespace, "default"));
}

/* Every pod is told of the API server, unless a service of its own namespace takes that name. */
static int add_services(Builder *builder, const ServiceList *services) {
        const PodSpec *spec = builder->objects->spec;
        const Service *api_server = NULL;
        bool name_taken = false;

        FOREACH_ITEM(service, *services)
                if (is_linked(spec, *service)) {
                        int r = add_service(builder, *service);

                        if (r < 0)
                                return r;
                        name_taken = name_taken || streq((*service)->name, "kubernetes");
                } else if (pod_sees_service(spec, *service))
                        api_server = *service;
        return api_server && !name_taken ? add_service(builder, api_server) : 0;
}

static int assign_item(Builder *builder, const char *name, const ObjectRef *ref, const DataItem *item) {
        /* CRI carries variables as UTF-8, and a runtime would replace whatever is not. */
        _cleanup_json_ json_t *as_utf8 = json_stringn(item->data, item->size);

        if (!as_utf8)
                return error_set(
                        builder->error, -EILSEQ,
                        "key \"%s\" of %s \"%s\" is not UTF-8, which a variable must be; mount it as a file",
                        item->key, object_kind_name(ref->kind), ref->name);
        if (strlen(item->data) != item->size)
                return error_set(
                        builder->error, -EINVAL,
                        "key \"%s\" of %s \"%s\" holds a NUL byte, which no variable can; mount it as a file",
                        item->key, object_kind_name(ref->kind), ref->name);
        return assign(builder, name, item->data);
}

static int add_source(Builder *builder, const EnvSource *source) {
        const DataObject *object;
        int r = referenced_object_find(builder->objects, &source->object, &object, builder->error);

        if (r < 0 || !object)
                return r;

        FOREACH_ITEM(item, object->items) {
                if (item->binary)
                        continue;
                r = assign_item(builder,
                                source->prefix
                                        ? arena_printf(builder->arena, "%s%s", source->prefix, item->key)
                                        : item->key,
                                &source->object, item);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* A missing optional object or key leaves the variable's earlier value in place. */
static int add_key(Builder *builder, const EnvVar *variable) {
        const DataObject *object;
        const DataItem *item;
        int r = referenced_object_find(builder->objects, &variable->object, &object, builder->error);

        if (r < 0 || !object)
                return r;

        item = data_object_find(object, variable->key);
        if (!item || item->binary)
                return referenced_key_missing(&variable->object, variable->key, builder->error);
        return assign_item(builder, variable->name, &variable->object, item);
}

static int add_variable(Builder *builder, const EnvVar *variable) {
        const char *value;
        int r;

        if (variable->object.name)
                return add_key(builder, variable);

        if (variable->file.volume_name) {
                const StringList *values = &builder->objects->file_values;
                size_t index = (size_t) (variable - builder->container->env.items);

                return index < values->count && values->items[index]
                               ? assign(builder, variable->name, values->items[index])
                               : 0;
        }

        if (variable->downward.field_path || variable->downward.resource) {
                r = downward_value(builder->arena, builder->objects, builder->container, &variable->downward,
                                   &value, builder->error);
                return r < 0 ? r : assign(builder, variable->name, value);
        }

        value = expand_into(builder->arena, lookup_in_builder, builder, strempty(variable->value));
        if (!value && !builder->arena->exhausted)
                return error_set(
                        builder->error, -E2BIG,
                        "the value is over the kernel's limit of 128Ki; shorten it, or move it to a volume");
        return assign(builder, variable->name, value);
}

static void collect(const void *node, VISIT visit, void *userdata) {
        const Variable *variable = *(Variable *const *) node;

        ((StringPair *) userdata)[variable->position] = (StringPair){ variable->name, variable->value };
}

int environment_build(Arena *arena, const ReferencedObjects *objects, const ContainerSpec *container,
                      StringMap *ret, Error *error) {
        _cleanup_(builder_done) Builder builder = { arena, objects, container, error };
        StringPair *pairs;
        int r;

        r = objects->services ? add_services(&builder, objects->services) : 0;
        if (r < 0)
                return r;

        FOREACH_ITEM(source, container->env_sources) {
                r = add_source(&builder, source);
                if (r < 0)
                        return error_set(error, r, "envFrom[%td]: %s", source - container->env_sources.items,
                                         error->message);
        }
        FOREACH_ITEM(variable, container->env) {
                r = add_variable(&builder, variable);
                if (r < 0)
                        return error_set(error, r, "env \"%s\": %s", variable->name, error->message);
        }

        pairs = arena_new(arena, StringPair, builder.count);
        if (!pairs || arena->exhausted)
                return error_set(error, -ENOMEM, "%m");
        twalk_r(builder.tree, collect, pairs);
        *ret = (StringMap){ pairs, builder.count };
        return 0;
}
