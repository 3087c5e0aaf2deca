/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl logs */
#include "keelctl/client.h"
#include "keelctl/output.h"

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

int command_logs(const Arguments *arguments) {
        const char *name =
                arguments->operands.count > 1 ? arguments->operands.items[1] : arguments->container;
        const char *query = ROUTE_PRINTF(ROUTE_POD_LOG "?follow=%i&previous=%i&timestamps=%i",
                                         arguments->follow, arguments->previous, arguments->timestamps);
        int64_t lines;
        int status;

        if (text_to_int64(arguments->tail ?: "-1", &lines) < 0)
                return complain(EXIT_MISUSE, "--tail takes a number of lines");
        if (lines >= 0)
                query = ROUTE_PRINTF("%s&tailLines=%jd", query, (intmax_t) lines);
        if (arguments->since > 0)
                query = ROUTE_PRINTF("%s&sinceSeconds=%jd", query,
                                     (intmax_t) DIV_ROUND_UP(arguments->since, USEC_PER_SEC));
        if (name)
                query = ROUTE_PRINTF("%s&container=%s", query, client_escape(name));

        status = client_stream(arguments, client_pod_route(arguments, query),
                               isatty(STDOUT_FILENO) ? write_escaped : write_raw);
        flush_escaped();
        return status;
}
