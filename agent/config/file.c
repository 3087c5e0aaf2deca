/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/file.h"

#include "document/document.h"

Config *config_load(const char *path, Problems *problems) {
        _cleanup_(config_freep) Config *config = config_new();
        _cleanup_(text_done) Text text = {};

        if (!config)
                problem_error(problems, "", "out of memory");
        else if (path && document_file_read(path, &text, problems) >= 0 &&
                 document_for_each(text.data, text.size, problems, config_decode, config) != 1 &&
                 !problems_have_errors(problems))
                problem_error(problems, "", "the file must hold exactly one KubeletConfiguration");

        return problems_have_errors(problems) ? NULL : TAKE_PTR(config);
}
