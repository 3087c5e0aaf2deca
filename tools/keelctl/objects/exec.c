/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl exec */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <termios.h>

#include "keelctl/client.h"
#include "keelctl/objects/lookup.h"
#include "keelctl/objects/spdy.h"
#include "keelctl/output.h"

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

typedef struct Session {
        int fd, signal_fd;
        bool has_tty, reads_input, size_changed;
        unsigned unanswered; /* streams without a reply yet; data sent to one would be dropped */

        size_t received_size, unsent_size;
        unsigned char received[256 * KIB], unsent[BLOCK_BYTES + SPDY_HEADER_BYTES];

        char result[4 * KIB];
        bool has_result;
} Session;

static bool open_streams(Session *session) {
        const char *const types[CHANNEL_COUNT] = { "error", session->reads_input ? "stdin" : NULL, "stdout",
                                                   session->has_tty ? NULL : "stderr",
                                                   session->has_tty ? "resize" : NULL };
        z_stream compressor = {};
        bool is_good = deflateInit(&compressor, Z_DEFAULT_COMPRESSION) == Z_OK;

        for (Channel channel = 0; channel < CHANNEL_COUNT && is_good; channel++) {
                size_t size = types[channel]
                                      ? spdy_write_open(session->unsent + session->unsent_size, &compressor,
                                                        STREAM_OF(channel), types[channel])
                                      : 0;

                is_good = size > 0 || !types[channel];
                session->unsent_size += size;
                session->unanswered += size > 0;
        }
        (void) deflateEnd(&compressor);
        return is_good;
}

static bool take_frame(Session *session, const SpdyFrame *frame) {
        FILE *out = frame->stream == STREAM_OF(CHANNEL_OUTPUT) ? stdout : stderr;
        size_t used = strlen(session->result);

        if (frame->type == SPDY_REPLY && session->unanswered > 0)
                session->unanswered--;
        if (frame->type != SPDY_DATA)
                return true;
        if (frame->stream != STREAM_OF(CHANNEL_RESULT))
                return fwrite(frame->data, 1, frame->size, out) == frame->size && fflush(out) == 0;

        memcpy(session->result + used, frame->data, MIN(frame->size, sizeof(session->result) - 1 - used));
        session->has_result = frame->is_last;
        return true;
}

/* False when the session is over. */
static bool receive(Session *session) {
        ssize_t n = recv(session->fd, session->received + session->received_size,
                         sizeof(session->received) - session->received_size, MSG_DONTWAIT);
        size_t taken = 0;
        SpdyFrame frame;

        if (n <= 0)
                return n < 0 && errno == EAGAIN;
        session->received_size += (size_t) n;
        for (size_t size;
             (size = spdy_parse(session->received + taken, session->received_size - taken, &frame)) > 0;
             taken += size)
                if (!take_frame(session, &frame))
                        return false;

        session->received_size -= taken;
        memmove(session->received, session->received + taken, session->received_size);
        return !session->has_result;
}

/* A command that ends without reading all its input is no failure. */
static void send_some(Session *session) {
        ssize_t n = send(session->fd, session->unsent, session->unsent_size, MSG_DONTWAIT | MSG_NOSIGNAL);
        size_t sent = n >= 0 ? (size_t) n : errno == EAGAIN ? 0 : session->unsent_size;

        session->unsent_size -= sent;
        memmove(session->unsent, session->unsent + sent, session->unsent_size);
}

static void queue_input(Session *session) {
        char block[BLOCK_BYTES];
        ssize_t n = read(STDIN_FILENO, block, sizeof(block));

        session->reads_input = n > 0 || (n < 0 && errno == EAGAIN);
        if (n > 0 || !session->reads_input)
                session->unsent_size = spdy_write_data(session->unsent, STREAM_OF(CHANNEL_INPUT), block,
                                                       (size_t) MAX(n, 0), !session->reads_input);
}

static void queue_size(Session *session) {
        struct winsize size = {};
        char text[64];

        (void) ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
        (void) TEXT_FORMAT(text, "{\"Width\":%u,\"Height\":%u}\n", size.ws_col, size.ws_row);
        session->unsent_size = spdy_write_data(session->unsent, STREAM_OF(CHANNEL_SIZE), text, strlen(text),
                                               /* is_last= */ false);
        session->size_changed = false;
}

/* False for a signal that is to end the session. */
static bool take_signal(Session *session) {
        struct signalfd_siginfo signal;

        session->size_changed = true;
        return read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal) &&
               signal.ssi_signo == SIGWINCH;
}

static void run_session(Session *session) {
        for (;;) {
                bool may_queue = session->unanswered == 0 && session->unsent_size == 0;
                struct pollfd fds[] = {
                        { session->fd, POLLIN | (session->unsent_size > 0 ? POLLOUT : 0) },
                        { may_queue && session->reads_input ? STDIN_FILENO : -1, POLLIN },
                        { session->signal_fd, POLLIN },
                };

                if (may_queue && session->size_changed) {
                        queue_size(session);
                        continue;
                }
                if (poll(fds, ELEMENTSOF(fds), -1) < 0 ||
                    ((fds[0].revents & ~POLLOUT) && !receive(session)) ||
                    (fds[2].revents && !take_signal(session)))
                        return;
                if (fds[0].revents & POLLOUT)
                        send_some(session);
                if (fds[1].revents)
                        queue_input(session);
        }
}

/* The signals that end the session are caught, so that the terminal is restored first. */
static void run_session_in_terminal(Session *session) {
        struct termios before, raw;
        sigset_t signals;

        (void) sigemptyset(&signals);
        (void) sigaddset(&signals, SIGWINCH);
        (void) sigaddset(&signals, SIGTERM);
        (void) sigaddset(&signals, SIGINT);
        (void) sigaddset(&signals, SIGPIPE);
        (void) sigprocmask(SIG_BLOCK, &signals, NULL);
        session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
        session->size_changed = true;

        if (tcgetattr(STDIN_FILENO, &before) < 0)
                return;
        raw = before;
        cfmakeraw(&raw);
        (void) tcsetattr(STDIN_FILENO, TCSANOW, session->reads_input ? &raw : &before);
        run_session(session);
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

static const char *route_for(const Arguments *arguments, const Session *session) {
        _cleanup_free_ char *buffer = NULL, *query = NULL;
        size_t size;
        FILE *out = exit_if_null(open_memstream(&buffer, &size));

        (void) fprintf(out, ROUTE_POD_EXEC "?output=1&error=1&input=%i&tty=%i", session->reads_input,
                       session->has_tty);
        if (arguments->container)
                (void) fprintf(out, "&container=%s", client_escape(arguments->container));
        for (size_t i = 1; i < arguments->operands.count; i++)
                (void) fprintf(out, "&command=%s", client_escape(arguments->operands.items[i]));
        query = exit_if_null(text_stream_finish(out, &buffer));
        return client_pod_route(arguments, query);
}

int command_exec(const Arguments *arguments) {
        static Session session;

        arguments->operands.items[0] = (char *) pod_name_resolve(arguments, arguments->operands.items[0]);
        if (!arguments->operands.items[0])
                return EXIT_FAILURE;

        session.signal_fd = -EBADF;
        session.reads_input = arguments->passes_input;
        session.has_tty = arguments->wants_tty && isatty(STDIN_FILENO);
        if (arguments->wants_tty && !session.has_tty)
                say_to(stderr, "warning: standard input is no terminal, so -t has no effect");

        if (!open_streams(&session))
                return complain(EXIT_FAILURE, "out of memory");
        session.fd = client_upgrade(arguments, route_for(arguments, &session), UPGRADE_HEADERS);
        if (session.fd < 0)
                return EXIT_FAILURE;

        if (session.has_tty)
                run_session_in_terminal(&session);
        else
                run_session(&session);
        safe_close(session.fd);
        safe_close(session.signal_fd);
        return exit_status_of(session.result);
}
