/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/action.h"

void action_output_add(ActionOutput *output, const void *data, size_t size) {
        const char *bytes = data;

        for (size_t i = 0; i < size && output->size < ACTION_TEXT_MAX; i++)
                output->text[output->size++] = (char) (bytes[i] ?: ' ');
        output->text[output->size] = '\0';
}

void action_finish(HandlerCall *call, HandlerResult result, const char *format, ...) {
        va_list arguments;

        if (call->finished)
                return;

        va_start(arguments, format);
        call->text = text_vprintf(format, arguments);
        va_end(arguments);
        if (call->text && strlen(call->text) > ACTION_TEXT_MAX)
                call->text[ACTION_TEXT_MAX] = '\0';

        call->finished = true;
        call->result = result;
        timer_set(&call->timer, 0);
}
