/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl exec */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <termios.h>

#include "keelctl/client.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelctl/spdy.h"
#include "keelet/control.h"

#define UPGRADE_HEADERS \
        "Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: v4.channel.k8s.io\r\n"
#define BLOCK_BYTES (16 * KIB)

typedef enum Channel {
        CHANNEL_RESULT,
        CHANNEL_INPUT,
        CHANNEL_OUTPUT,
        CHANNEL_ERRORS,
        CHANNEL_SIZE,
        CHANNEL_COUNT,
} Channel;

#define STREAM_OF(channel) (2U * (channel) + 1)

typedef struct Link {
        int fd, signal_fd;
        bool has_tty, reads_input, size_changed;
        unsigned unanswered; /* streams; data for one that is not answered yet would be dropped */

        size_t received_size, unsent_size;
        unsigned char received[256 * KIB], unsent[BLOCK_BYTES + SPDY_HEADER_BYTES];

        char result[4 * KIB];
        bool has_result;
} Link;

static bool open_streams(Link *link) {
        const char *const types[CHANNEL_COUNT] = { "error", link->reads_input ? "stdin" : NULL, "stdout",
                                                   link->has_tty ? NULL : "stderr",
                                                   link->has_tty ? "resize" : NULL };
        z_stream compressor = {};
        bool is_good = deflateInit(&compressor, Z_DEFAULT_COMPRESSION) == Z_OK;

        for (Channel channel = 0; channel < CHANNEL_COUNT && is_good; channel++) {
                size_t size = types[channel] ? spdy_write_open(link->unsent + link->unsent_size, &compressor,
                                                               STREAM_OF(channel), types[channel])
                                             : 0;

                is_good = size > 0 || !types[channel];
                link->unsent_size += size;
                link->unanswered += size > 0;
        }
        (void) deflateEnd(&compressor);
        return is_good;
}

static bool take_frame(Link *link, const SpdyFrame *frame) {
        FILE *out = frame->stream == STREAM_OF(CHANNEL_OUTPUT) ? stdout : stderr;
        size_t used = strlen(link->result);

        if (frame->type == SPDY_REPLY && link->unanswered > 0)
                link->unanswered--;
        if (frame->type != SPDY_DATA)
                return true;
        if (frame->stream != STREAM_OF(CHANNEL_RESULT))
                return fwrite(frame->data, 1, frame->size, out) == frame->size && fflush(out) == 0;

        memcpy(link->result + used, frame->data, MIN(frame->size, sizeof(link->result) - 1 - used));
        link->has_result = frame->is_last;
        return true;
}

/* False at the end. */
static bool receive(Link *link) {
        ssize_t n = recv(link->fd, link->received + link->received_size,
                         sizeof(link->received) - link->received_size, MSG_DONTWAIT);
        size_t taken = 0;
        SpdyFrame frame;

        if (n <= 0)
                return n < 0 && errno == EAGAIN;
        link->received_size += (size_t) n;
        for (size_t size;
             (size = spdy_parse(link->received + taken, link->received_size - taken, &frame)) > 0;
             taken += size)
                if (!take_frame(link, &frame))
                        return false;

        link->received_size -= taken;
        memmove(link->received, link->received + taken, link->received_size);
        return !link->has_result;
}

/* A command that ends without reading all its input is no failure. */
static void send_some(Link *link) {
        ssize_t n = send(link->fd, link->unsent, link->unsent_size, MSG_DONTWAIT | MSG_NOSIGNAL);
        size_t sent = n >= 0 ? (size_t) n : errno == EAGAIN ? 0 : link->unsent_size;

        link->unsent_size -= sent;
        memmove(link->unsent, link->unsent + sent, link->unsent_size);
}

static void queue_input(Link *link) {
        char block[BLOCK_BYTES];
        ssize_t n = read(STDIN_FILENO, block, sizeof(block));

        link->reads_input = n > 0 || (n < 0 && errno == EAGAIN);
        if (n > 0 || !link->reads_input)
                link->unsent_size = spdy_write_data(link->unsent, STREAM_OF(CHANNEL_INPUT), block,
                                                    (size_t) MAX(n, 0), !link->reads_input);
}

static void queue_size(Link *link) {
        struct winsize size = {};
        char text[64];

        (void) ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
        (void) TEXT_FORMAT(text, "{\"Width\":%u,\"Height\":%u}\n", size.ws_col, size.ws_row);
        link->unsent_size = spdy_write_data(link->unsent, STREAM_OF(CHANNEL_SIZE), text, strlen(text),
                                            /* is_last= */ false);
        link->size_changed = false;
}

/* False for a signal that is to end the session. */
static bool take_signal(Link *link) {
        struct signalfd_siginfo signal;

        link->size_changed = true;
        return read(link->signal_fd, &signal, sizeof(signal)) == sizeof(signal) &&
               signal.ssi_signo == SIGWINCH;
}

static void converse(Link *link) {
        for (;;) {
                bool may_queue = link->unanswered == 0 && link->unsent_size == 0;
                struct pollfd fds[] = {
                        { link->fd, POLLIN | (link->unsent_size > 0 ? POLLOUT : 0) },
                        { may_queue && link->reads_input ? STDIN_FILENO : -1, POLLIN },
                        { link->signal_fd, POLLIN },
                };

                if (may_queue && link->size_changed) {
                        queue_size(link);
                        continue;
                }
                if (poll(fds, ELEMENTSOF(fds), -1) < 0 || ((fds[0].revents & ~POLLOUT) && !receive(link)) ||
                    (fds[2].revents && !take_signal(link)))
                        return;
                if (fds[0].revents & POLLOUT)
                        send_some(link);
                if (fds[1].revents)
                        queue_input(link);
        }
}

/* The signals that end the session are taken in, so that the terminal is put back first. */
static void converse_in_terminal(Link *link) {
        struct termios before, raw;
        sigset_t signals;

        (void) sigemptyset(&signals);
        (void) sigaddset(&signals, SIGWINCH);
        (void) sigaddset(&signals, SIGTERM);
        (void) sigaddset(&signals, SIGINT);
        (void) sigaddset(&signals, SIGPIPE);
        (void) sigprocmask(SIG_BLOCK, &signals, NULL);
        link->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
        link->size_changed = true;

        if (tcgetattr(STDIN_FILENO, &before) < 0)
                return;
        raw = before;
        cfmakeraw(&raw);
        (void) tcsetattr(STDIN_FILENO, TCSANOW, link->reads_input ? &raw : &before);
        converse(link);
        (void) tcsetattr(STDIN_FILENO, TCSADRAIN, &before);
}

static int exit_status_of(const char *text) {
        _cleanup_json_ json_t *result = json_loads(text, 0, NULL);
        const json_t *cause = json_array_get(at(result, "details.causes"), 0);
        int64_t code;

        if (streq(text_at(result, "status"), "Success"))
                return EXIT_SUCCESS;
        if (streq(text_at(cause, "reason"), "ExitCode") &&
            text_to_int64(text_at(cause, "message"), &code) >= 0)
                return (int) CLAMP(code, 1, UINT8_MAX);
        return complain(EXIT_FAILURE, "%s",
                        json_get_string(result, "message") ?: "the connection ended before the command did");
}

static char *route_for(const Arguments *arguments, const Link *link) {
        _cleanup_free_ char *buffer = NULL, *query = NULL,
                            *container = client_escape(strempty(arguments->container));
        size_t size;
        FILE *out = container ? open_memstream(&buffer, &size) : NULL;
        bool is_whole = true;

        if (!out)
                return NULL;
        (void) fprintf(out, ROUTE_POD_EXEC "?output=1&error=1&input=%i&tty=%i%s%s", link->reads_input,
                       link->has_tty, arguments->container ? "&container=" : "", container);
        for (size_t i = 1; i < arguments->operands.count; i++) {
                _cleanup_free_ char *word = client_escape(arguments->operands.items[i]);

                is_whole = is_whole && word;
                (void) fprintf(out, "&command=%s", strempty(word));
        }
        query = text_stream_finish(out, &buffer);
        return is_whole ? client_pod_route(arguments, query) : NULL;
}

int command_exec(const Arguments *arguments) {
        static Link link;
        _cleanup_free_ char *route = NULL;

        link.signal_fd = -EBADF;
        link.reads_input = arguments->passes_input;
        link.has_tty = arguments->wants_tty && isatty(STDIN_FILENO);
        if (arguments->wants_tty && !link.has_tty)
                say_to(stderr, "warning: standard input is no terminal, so -t has no effect");

        route = route_for(arguments, &link);
        if (!route || !open_streams(&link))
                return complain(EXIT_FAILURE, "out of memory");
        link.fd = client_upgrade(arguments, route, UPGRADE_HEADERS);
        if (link.fd < 0)
                return EXIT_FAILURE;

        if (link.has_tty)
                converse_in_terminal(&link);
        else
                converse(&link);
        safe_close(link.fd);
        safe_close(link.signal_fd);
        return exit_status_of(link.result);
}
