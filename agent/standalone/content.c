/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/content.h"
#include "document/yaml.h"

typedef struct FileDecoder {
        const char *path;
        const FileContentRules *rules;
        FileContent content;
        size_t n_pods, n_objects;
} FileDecoder;

void file_content_done(FileContent *content) {
        pod_spec_list_done(&content->pods);
        policy_object_list_done(&content->objects);
}

bool file_content_has_secret(const FileContent *content) {
        FOREACH_ITEM(object, content->objects)
                if ((*object)->kind == KIND_SECRET)
                        return true;
        return false;
}

const char *policy_object_ignored_reason(const PolicyObject *object, const FileContentRules *rules) {
        if (rules->in_cluster && object->kind != KIND_RUNTIME_CLASS && object->kind != KIND_PRIORITY_CLASS)
                return "has no effect on a node in a cluster; create it with kubectl";
        if (object->kind == KIND_NODE && rules->node_name && !streq(object->metadata.name, rules->node_name))
                return "has no effect, because this node has another name; see \"keelctl get nodes\"";
        return NULL;
}

void object_check_generate_name(const json_t *object, Problems *problems) {
        const json_t *metadata = json_object_get(object, "metadata");

        if (kind_of(object) <= KIND_POD && isempty(json_get_string(metadata, "name")) &&
            json_get_string(metadata, "generateName"))
                problem_error(problems, "metadata.generateName",
                              "only \"keelctl apply\" makes a name from this; use that, or write a name");
}

/* Counts one more object. Only the first that is over the limit adds an error. */
static bool count_object(size_t *count, size_t limit, const char *what, Problems *problems) {
        if (++*count == limit + 1)
                problem_error(problems, "", "the file holds more than %zu %s; remove some", limit, what);
        return *count <= limit;
}

static void decode_pod(FileDecoder *decoder, const json_t *object, Problems *problems) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = NULL;
        int r;

        if (!decoder->rules->allows_pods) {
                problem_error(
                        problems, "kind",
                        "a Pod does not run from the policy directory; move it to the manifest directory");
                return;
        }
        if (!decoder->rules->node_name || !count_object(&decoder->n_pods, SOURCE_PODS_MAX, "pods", problems))
                return;

        spec = pod_spec_decode(object, problems);
        if (!spec)
                return;
        r = pod_spec_make_static(spec, decoder->path, decoder->rules->node_name)
                    ?: pod_spec_list_add(&decoder->content.pods, spec);
        if (r == -ENAMETOOLONG)
                problem_error(problems, "metadata.name",
                              "too long once the node's name is added; shorten it");
        else if (r < 0)
                problem_error(problems, "", "%s", strerror(-r));
}

static void decode_policy_object(FileDecoder *decoder, const json_t *object, Problems *problems) {
        _cleanup_(policy_object_unrefp) PolicyObject *decoded = NULL;
        const char *ignored_reason;

        if (kind_is_workload(kind_of(object)) && !decoder->rules->allows_pods) {
                problem_error(
                        problems, "kind",
                        "a %s does not run from the policy directory; move it to the manifest directory",
                        kind_names[kind_of(object)].kind);
                return;
        }
        if (!count_object(&decoder->n_objects, SOURCE_OBJECTS_MAX, "policy objects", problems))
                return;
        decoded = policy_object_decode(object, decoder->path, problems);
        if (!decoded)
                return;

        ignored_reason = policy_object_ignored_reason(decoded, decoder->rules);
        if (ignored_reason)
                problem_warning(problems, "metadata.name", "this %s %s", kind_names[decoded->kind].kind,
                                ignored_reason);
        if (policy_object_list_add(&decoder->content.objects, decoded) < 0)
                problem_error(problems, "", "out of memory");
}

static void decode_object(const json_t *object, Problems *problems, void *userdata) {
        Kind kind = kind_of(object);

        object_check_generate_name(object, problems);
        if (kind != KIND_POD && origin_is_url(((FileDecoder *) userdata)->path))
                problem_error(problems, "kind", "staticPodURL must serve a Pod or a PodList");
        else if (kind < KIND_POD)
                decode_policy_object(userdata, object, problems);
        else if (kind == KIND_POD)
                decode_pod(userdata, object, problems);
        else if (kind == KIND_KUBELET_CONFIGURATION)
                problem_error(
                        problems, "kind",
                        "the configuration is not read from here; move the file, and name it with --config");
        else
                kind_report_unsupported(object, problems);
}

/* For a text that holds no object. A YAML text that breaks off after "items:" has null items too. Go writes
 * those for an empty list, so they count only if a brace closes the text. */
static bool is_empty_pod_list(const Text *text, Problems *problems) {
        _cleanup_json_ json_t *documents = yaml_parse(text->data, text->size, problems);
        const json_t *list = json_array_get(documents, 0), *items = json_object_get(list, "items");
        const char *brace = strrchr(text->data, '}');

        if (json_array_size(documents) != 1 || !TEXT_IN(json_get_string(list, "kind"), "PodList", "List"))
                return false;
        if (json_is_null(items))
                return brace && brace[1 + strspn(brace + 1, " \t\r\n")] == '\0';
        return json_is_array(items) && json_array_size(items) == 0;
}

FileContent file_content_decode(const char *path, const Text *text, const FileContentRules *rules,
                                Problems *problems) {
        FileDecoder decoder = { path, rules };

        if (document_for_each(text->data, text->size, problems, decode_object, &decoder) > 0 ||
            problems_have_errors(problems))
                return decoder.content;

        if (!origin_is_url(path))
                problem_error(problems, "",
                              "the file holds no Pod and no policy; to drop what it held, remove the file");
        else if (!is_empty_pod_list(text, problems))
                problem_error(problems, "",
                              "the body holds no Pod; to run no pods, serve a PodList with \"items: []\"");
        return decoder.content;
}
