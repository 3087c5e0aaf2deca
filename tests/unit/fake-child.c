/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-child.h"

#include "base/child-process.h"
#include "fake-clock.h"
#include "fake-kernel.h"
#include "helpers.h"

DECLARE_FAKE(child_process_cancel);
DECLARE_FAKE(child_process_start);

FakeChild fake_child;

struct ChildProcess {
        ChildHandler handler;
        void *userdata;
        ChildProcess **handle;
        const char *output;
        Timer timer;
};

ChildProcess *FAKE(child_process_cancel)(ChildProcess *child) {
        if (child)
                timer_done(&child->timer);
        return mfree(child);
}

static void on_ended(void *userdata) {
        const ChildProcess child = *(ChildProcess *) userdata;

        *child.handle = FAKE(child_process_cancel)(userdata);
        child.handler(child.userdata, child.output, strlen(strempty(child.output)),
                      child.output ? NULL : &(Error){ "did not end in time" });
}

int FAKE(child_process_start)(sd_event *event, const ChildCommand *command, ChildHandler handler,
                              void *userdata, ChildProcess **handle, Error *error) {
        _cleanup_json_ json_t *both = json_pack("[O, O]", command->arguments, command->environment);
        _cleanup_free_ char *text = json_dumps(both, JSON_COMPACT);
        ChildProcess *child = *handle = NEW(ChildProcess, handler, userdata, handle, fake_child.output);

        assert_non_null(child);
        fake_child.n_runs++;
        fake_child.command = TEXT("%s", text);
        fake_child.input = TEXT("%s", strempty(command->input));
        assert_int_equal(timer_init(&child->timer, event, on_ended, child), 0);
        timer_set_after(&child->timer, fake_child.output ? USEC_PER_SEC : command->timeout);
        return 0;
}
