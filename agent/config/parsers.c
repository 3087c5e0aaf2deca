/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/parsers.h"

#include <inttypes.h>

#include "api/ip-pair.h"
#include "api/metadata.h"
#include "base/id-range.h"
#include "config/config.h"

/* CgroupPath has room for a root of this size in each of its components. */
#define CGROUP_ROOT_LENGTH_MAX 32U
#define CGROUP_ROOT_DEPTH_MAX 3U

void parse_path(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *path = NULL;

        parse_string(decoder, field, value, &path);
        if (path && path[0] != '/')
                decoder_error(decoder, "\"%s\" is relative; write an absolute path", path);
        else if (path)
                *(const char **) target = path;
}

void parse_optional_path(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        *(const char **) target = NULL;
        parse_path(decoder, field, value, target);
}

void parse_address(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **text = target;

        parse_text(decoder, field, value, text);
        if (*text && !text_is_ip_address(*text))
                decoder_error(decoder, "\"%s\" is not an IP address", *text);
}

void parse_bind_address(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!streq(json_string_value(value), ""))
                parse_address(decoder, field, value, target);
}

/* The kubelet fills in the defaults of a file, in which zero stands for "not set", before it applies the
 * flags. */
static bool is_flag(const Decoder *decoder) {
        return startswith(decoder->path.text, "--");
}

void parse_lifetime(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (is_flag(decoder))
                parse_duration(decoder, field, value, target);
        else
                parse_period(decoder, field, value, target);
}

void parse_count(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (is_flag(decoder) || !json_is_integer(value) || json_integer_value(value) != 0)
                parse_int(decoder, field, value, target);
}

/* kubeadm writes "0s" for every duration that it does not set. */
void parse_period(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        usec_t period = 0;

        parse_duration(decoder, field, value, &period);
        if (period > 0 && period < field->min)
                decoder_error(decoder, "is too short; use %" PRIi64 "s or more, or 0s",
                              field->min / USEC_PER_SEC);
        else if (field->max > 0 && period > field->max)
                decoder_error(decoder, "is too long; use %s or less", duration_format(field->max).text);
        else if (period > 0)
                *(usec_t *) target = period;
}

void parse_endpoint(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **endpoint = target;

        parse_string(decoder, field, value, endpoint);
        if (*endpoint && !endpoint_socket_path(*endpoint))
                decoder_error(decoder, "\"%s\" is not a local socket; write unix:///PATH",
                              TAKE_PTR(*endpoint));
}

void parse_domain(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **domain = target;

        parse_string(decoder, field, value, domain);
        if (*domain && endswith(*domain, "."))
                *domain = arena_printf(decoder->arena, "%.*s", (int) strlen(*domain) - 1, *domain);
        if (*domain)
                validate_dns_subdomain(*domain, decoder->path.text, decoder->problems);
}

void parse_service_range(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Cidr range;

        if (cidr_parse(strempty(json_string_value(value)), &range) < 0 || range.prefix_length < 8 ||
            range.prefix_length > 28)
                decoder_error(decoder, "write an IPv4 range from /8 to /28, such as 10.96.0.0/16");
        else
                *(Cidr *) target = range;
}

void parse_taint(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        schema_decode(decoder, taint_fields, value, target);
        taint_validate(target, decoder->path.text, decoder->problems);
}

/* As in the kubelet, a negative size turns rotation off. */
void parse_log_size(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *text = json_string_value(value);
        int64_t *bytes = target;
        Quantity size = {};

        if (json_number_value(value) < 0 || (text && quantity_parse(text, &size) >= 0 && size.nanos < 0))
                *bytes = INT64_MAX;
        else if (!streq(text, "")) {
                parse_quantity(decoder, field, value, &size);
                *bytes = quantity_to_units(size) ?: *bytes;
        }
}

void parse_reservation(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        ResourceList *list = target;

        parse_resource_list(decoder, field, value, list);
        FOREACH_ITEM(resource, *list)
                if (!TEXT_IN(resource->name, RESOURCE_CPU, RESOURCE_MEMORY, RESOURCE_EPHEMERAL_STORAGE,
                             "pid"))
                        problem_error(decoder->problems, AT("%s.%s", decoder->path.text, resource->name),
                                      "cannot be reserved; use cpu, memory, ephemeral-storage or pid");
}

/* YAML reads a bare "off" as false. */
void parse_squeeze(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (json_is_false(value))
                *(SqueezeMode *) target = SQUEEZE_OFF;
        else
                parse_enum(decoder, field, value, target);
}

/* A URL may hold a password, so no message quotes it. */
void parse_http_url(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **url = target;

        parse_string(decoder, field, value, url);
        if (*url && !startswith(*url, "http://") && !startswith(*url, "https://"))
                decoder_error(decoder, "is not an HTTP URL; start it with http:// or https://");
}

/* The values may be secrets, so no message quotes one. */
void parse_headers(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        StringList *headers = target;
        bool is_valid = json_is_object(value);
        size_t count = 0;

        FOREACH_JSON_MEMBER(name, list, value)
                count += json_array_size(list);
        *headers = (StringList){ arena_new(decoder->arena, const char *, count) };

        FOREACH_JSON_MEMBER(name, list, value) {
                is_valid = is_valid && json_is_array(list) && !isempty(name) &&
                           name[strspn(name, ALPHANUMERICS "-_")] == '\0';
                FOREACH_JSON(item, list) {
                        const char *text = json_string_value(item);

                        is_valid = is_valid && text && !strpbrk(text, "\r\n");
                        if (is_valid && headers->items)
                                headers->items[headers->count++] =
                                        arena_printf(decoder->arena, "%s: %s", name, text);
                }
        }
        if (!is_valid)
                decoder_error(decoder,
                              "is not valid; give each header's name a list of values, each of one line");
}

void parse_cgroup_root(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *text = NULL, *root = "";
        unsigned depth = 0;

        parse_string(decoder, field, value, &text);
        for (const char *rest = strempty(text); root && *(rest += strspn(rest, "/")); depth++) {
                size_t length = strspn(rest, ALPHANUMERICS "-_");

                if (length == 0 || !strchr("/", rest[length]) || depth == CGROUP_ROOT_DEPTH_MAX ||
                    strlen(root) + length >= CGROUP_ROOT_LENGTH_MAX) {
                        decoder_error(
                                decoder,
                                "\"%s\" is not valid; write a path such as /kubelet, without \".slice\", of at most %u levels and %u letters, digits, '-' and '_'",
                                text, CGROUP_ROOT_DEPTH_MAX, CGROUP_ROOT_LENGTH_MAX);
                        return;
                }
                root = arena_printf(decoder->arena, "%s/%.*s", root, (int) length, rest);
                rest += length;
        }
        *(const char **) target = isempty(root) ? NULL : root;
}

void parse_cloud_provider(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        parse_choice(decoder, &(Field){ .detail = (const char *const[]){ "", "external", NULL } }, value,
                     target);
}

static bool ip_is_unspecified(const char *address) {
        return address[strspn(address, "0.:")] == '\0';
}

void parse_node_ips(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        char *second = arena_strdup(decoder->arena, json_string_value(value)), *first = strsep(&second, ",");

        if (isempty(first))
                return;
        first = text_trim(first);
        second = second && !isempty(text_trim(second)) ? text_trim(second) : NULL;
        if (!text_is_ip_address(first) ||
            (second && (!text_is_ip_address(second) || ip_is_v6(first) == ip_is_v6(second) ||
                        ip_is_unspecified(first) || ip_is_unspecified(second))))
                decoder_error(decoder,
                              "\"%s\" is not valid; give one IP address, one of each family, 0.0.0.0 or ::",
                              json_string_value(value));
        else
                *(NodeIps *) target = (NodeIps){ ip_is_unspecified(first) ? NULL : first, second,
                                                 .is_given = true, .prefers_v6 = ip_is_v6(first) };
}

void parse_node_labels(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        StringMap *labels = target;
        Error error;

        parse_string_map(decoder, field, value, labels);
        FOREACH_ITEM(label, *labels)
                if (node_label_check(label, &error) < 0)
                        decoder_error(decoder, "%s", error.message);
}

void parse_refused_setting(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const UnsupportedSetting *unsupported = field->detail;
        const char *text =
                json_is_boolean(value) ? (json_is_true(value) ? "true" : "false") : json_string_value(value);

        if (TEXT_IN(text, "", "0s") || text_index(unsupported->harmless, text) >= 0 ||
            ((json_is_object(value) || json_is_array(value)) &&
             json_object_size(value) + json_array_size(value) == 0))
                return;
        problem_refusal(decoder->problems, decoder->path.text,
                        "keelet does not have %s yet, so %s; remove it, or keep the kubelet on this node",
                        text ? AT("\"%s\"", text) : "this", unsupported->loss);
}

void parse_ids_per_pod(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        parse_int(decoder, field, value, target);
        if (*(int64_t *) target % ID_RANGE_UNIT != 0)
                decoder_error(decoder, "write a multiple of %u", ID_RANGE_UNIT);
}

void parse_repository_pattern(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *pattern = strempty(json_string_value(value)), *star = strchr(pattern, '*');

        parse_text(decoder, field, value, target);
        if (json_is_string(value) && (strchr("/", pattern[0]) || strpbrk(pattern, " \t@") ||
                                      strchr(strrchr(pattern, '/') ?: pattern, ':') ||
                                      (star && (star == pattern || !streq(star - 1, "/*")))))
                decoder_error(
                        decoder,
                        "write an image's name without tag or digest, or a prefix such as registry.example/team/*");
}
