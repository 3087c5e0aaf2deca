/* SPDX-License-Identifier: GPL-2.0-or-later */
/* YAML to JSON, and back. */
#include "document/yaml-write.h"
#include "document/yaml.h"
#include "fuzz.h"

static void require_round_trip(const json_t *document) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_free_ char *text = yaml_write(document);
        _cleanup_json_ json_t *again = NULL;

        require(text);
        again = yaml_parse(text, strlen(text), &problems);
        require(json_equal(document, json_array_get(again, 0)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *documents = yaml_parse((const char *) data, size, &problems);

        FOREACH_JSON(document, documents)
                if (json_is_object(document) && !problems_have_errors(&problems))
                        require_round_trip(document);

        problem_error(&problems, "spec.containers[0].name", "is somewhere");
        yaml_locate((const char *) data, size, &problems);
        return 0;
}
