/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define CLEAR "\033[H\033[J"

static struct termios saved;
static bool is_open, has_keyboard;
static volatile sig_atomic_t caught;

static void on_signal(int number) {
        caught = number;
}

void screen_open(void) {
        static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH };
        static bool is_prepared;

        if (!is_prepared) {
                for (size_t i = 0; i < ELEMENTSOF(signals); i++)
                        (void) sigaction(signals[i], &(struct sigaction){ .sa_handler = on_signal }, NULL);
                /* A picture goes out in one piece, so it does not flicker. */
                (void) setvbuf(stdout, NULL, _IOFBF, 64 * KIB);
                is_prepared = atexit(screen_close) == 0;
        }

        has_keyboard = tcgetattr(STDIN_FILENO, &saved) == 0;
        if (has_keyboard) {
                struct termios keys = saved;

                keys.c_lflag &= ~(tcflag_t) (ICANON | ECHO);
                (void) tcsetattr(STDIN_FILENO, TCSANOW, &keys);
        }
        (void) fputs(ENTER, stdout);
        is_open = true;
}

void screen_close(void) {
        if (!is_open)
                return;

        (void) fputs(LEAVE, stdout);
        (void) fflush(stdout);
        if (has_keyboard)
                (void) tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
        is_open = false;
}

int screen_begin_picture(void) {
        struct winsize size;

        (void) fputs(CLEAR, stdout);
        return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 ? 24 : size.ws_row;
}

bool screen_wait(usec_t time) {
        struct pollfd keyboard = { .fd = has_keyboard ? STDIN_FILENO : -1, .events = POLLIN };
        usec_t deadline = clock_monotonic() + time;
        char key;

        (void) fflush(stdout);
        while (caught == 0 &&
               poll(&keyboard, 1, (int) (MAX(deadline - clock_monotonic(), 0) / USEC_PER_MSEC)) > 0)
                if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')
                        return false;

        if (caught == SIGTSTP) {
                screen_close();
                (void) raise(SIGSTOP);
                screen_open();
        } else if (caught != 0 && caught != SIGWINCH)
                return false;
        caught = 0;
        return true;
}
