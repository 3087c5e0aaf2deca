/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl logs */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "keelctl/objects/lookup.h"

/* With -l, as in kubectl. */
#define SELECTED_TAIL_LINES "10"

static bool write_raw(const char *data, size_t size) {
        return fwrite(data, 1, size, stdout) == size && fflush(stdout) == 0;
}

static char pending[8];
static size_t n_pending;

static void flush_escaped(void) {
        _cleanup_free_ char *text = NULL;

        pending[n_pending] = '\0';
        n_pending = 0;
        text = text_printable(pending);
        (void) fputs(strempty(text), stdout);
}

/* A workload's output must not drive the operator's terminal. A character may be cut between two pieces,
 * so bytes above ASCII wait until what follows them shows that they are complete. */
static bool write_escaped(const char *data, size_t size) {
        for (size_t i = 0; i < size; i++) {
                unsigned char byte = (unsigned char) data[i];

                if (n_pending > 0 && ((byte & 0xc0) != 0x80 || n_pending == 4))
                        flush_escaped();

                if (byte >= 0x80)
                        pending[n_pending++] = (char) byte;
                else if (byte == '\n' || byte == '\t' || (byte >= ' ' && byte != 0x7f))
                        (void) putchar(byte);
                else if (byte != '\r')
                        printf("\\x%02x", byte);
        }
        return fflush(stdout) == 0;
}

static int print_log(const Arguments *arguments, const char *pod, const char *query) {
        int status = client_stream(
                arguments, client_object_route(KIND_POD, arguments->namespace ?: "default", pod, query),
                isatty(STDOUT_FILENO) ? write_escaped : write_raw);

        flush_escaped();
        return status;
}

/* To follow several logs at once, each gets a process. */
static int start_following(const Arguments *arguments, const char *pod, const char *query) {
        pid_t pid = fork();

        if (pid != 0)
                return pid < 0 ? complain(EXIT_FAILURE, "cannot follow pod %s: %m", pod) : EXIT_SUCCESS;
        (void) prctl(PR_SET_PDEATHSIG, SIGTERM);
        _exit(print_log(arguments, pod, query) | (fflush(stdout) != 0));
}

static int print_selected(const Arguments *arguments, const char *query) {
        _cleanup_json_ json_t *list = client_list(arguments, KIND_POD, arguments->selector);
        int status = list ? EXIT_SUCCESS : EXIT_FAILURE;
        size_t count = 0;

        FOREACH_JSON(pod, at(list, "items"))
                if (streq(text_at(pod, "metadata.namespace"), arguments->namespace ?: "default")) {
                        status |= (arguments->follow ? start_following : print_log)(
                                arguments, text_at(pod, "metadata.name"), query);
                        count++;
                }
        for (int result; wait(&result) > 0;)
                status |= result != 0;
        if (list && count == 0)
                say_to(stderr, "No pods.");
        return status;
}

int command_logs(const Arguments *arguments) {
        const char *name =
                arguments->operands.count > 1 ? arguments->operands.items[1] : arguments->container;
        const char *query = ROUTE_PRINTF(ROUTE_POD_LOG "?follow=%i&previous=%i&timestamps=%i",
                                         arguments->follow, arguments->previous, arguments->timestamps);
        const char *pod;
        int64_t lines;

        if ((arguments->operands.count > 0) == (arguments->selector != NULL))
                return complain(EXIT_MISUSE,
                                "usage: keelctl logs NAME, logs KIND/NAME, or logs -l SELECTOR");
        if (text_to_int64(arguments->tail ?: (arguments->selector ? SELECTED_TAIL_LINES : "-1"), &lines) < 0)
                return complain(EXIT_MISUSE, "--tail takes a number of lines");
        if (lines >= 0)
                query = ROUTE_PRINTF("%s&tailLines=%jd", query, (intmax_t) lines);
        if (arguments->since > 0)
                query = ROUTE_PRINTF("%s&sinceSeconds=%jd", query,
                                     (intmax_t) DIV_ROUND_UP(arguments->since, USEC_PER_SEC));
        if (name)
                query = ROUTE_PRINTF("%s&container=%s", query, client_escape(name));

        if (arguments->selector)
                return print_selected(arguments, query);
        pod = pod_name_resolve(arguments, arguments->operands.items[0]);
        return pod ? print_log(arguments, pod, query) : EXIT_FAILURE;
}
