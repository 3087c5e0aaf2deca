/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl top */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "api/quantity.h"
#include "keelctl/client.h"
#include "keelctl/output.h"

#define INTERVAL_USEC USEC_PER_SEC
#define BAR_WIDTH 30
/* The lines above and below the pods. */
#define OTHER_LINES 9
/* The kernel charges in batches, so less than this is not worth showing. */
#define RATE_MIN (100 * KIB)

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

static void screen_close(void) {
        if (!is_open)
                return;

        (void) fputs(LEAVE, stdout);
        (void) fflush(stdout);
        if (has_keyboard)
                (void) tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
        is_open = false;
}

/* Takes over the terminal, and gives it back however keelctl ends. */
static void screen_open(void) {
        static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH };
        static bool is_prepared;

        if (!is_prepared) {
                for (size_t i = 0; i < ELEMENTSOF(signals); i++)
                        (void) sigaction(signals[i], &(struct sigaction){ .sa_handler = on_signal }, NULL);
                /* A frame is written in one piece, so that it does not flicker. */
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

/* What is printed next replaces the last frame. Returns how many lines fit. */
static int screen_begin_frame(void) {
        struct winsize size;

        (void) fputs(CLEAR, stdout);
        return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 ? 24 : size.ws_row;
}

/* False if the user wants to quit. Returns early when the terminal is resized. */
static bool screen_wait(usec_t time) {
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

/* One pod at two times. */
typedef struct Row {
        const json_t *now, *before;
} Row;

static void print_bar(const json_t *memory, const char *scope) {
        double capacity = (double) MAX(json_get_integer(at(memory, "capacityBytes"), scope), 1);
        int64_t available = json_get_integer(at(memory, "availableBytes"), scope);
        long long threshold = number_at(memory, "thresholdBytes");
        char bar[BAR_WIDTH + 1] = "";

        for (int i = 0; i < BAR_WIDTH; i++)
                bar[i] = (i + 0.5) / BAR_WIDTH < 1 - (double) available / capacity ? '#' : '.';
        if (threshold > 0)
                bar[CLAMP((int) ((1 - (double) threshold / capacity) * BAR_WIDTH), 0, BAR_WIDTH - 1)] = '|';
        say("%s [%s] %s left of %s", scope, bar, bytes_format(available).text,
            bytes_format((int64_t) capacity).text);
}

static void print_summary(const json_t *sample) {
        const json_t *memory = at(sample, "memory");
        const char *shortage = json_get_string(memory, "shortage") ?: "none";

        say("%s: sensor %s, threshold %s, shortage %s, evictions %lli", text_at(sample, "node"),
            text_at(memory, "sensor"), bytes_format(number_at(memory, "thresholdBytes")).text, shortage,
            number_at(memory, "evictions"));
        print_bar(memory, "pods");
        print_bar(memory, "node");
        say("%s", "");
}

static double per_second(const Row *row, const char *path, usec_t elapsed) {
        return row->before ? (double) (number_at(row->now, path) - number_at(row->before, path)) *
                                     USEC_PER_SEC / (double) elapsed
                           : 0;
}

static void add_rate(Table *table, double rate, const char *plus) {
        if (rate > -RATE_MIN && rate < RATE_MIN)
                table_add(table, "-");
        else
                table_add(table, "%s%s", rate < 0 ? "-" : plus, bytes_format(llabs((long long) rate)).text);
}

static void add_stall(Table *table, double usec_per_second) {
        double percent = usec_per_second * 100 / USEC_PER_SEC;

        if (percent <= 0)
                table_add(table, "-");
        else if (percent < 1)
                table_add(table, "<1");
        else
                table_add(table, "%.0f", MIN(percent, 999));
}

static void add_row(Table *table, const Row *row, usec_t elapsed, bool has_causes) {
        static const char *const causes[] = { "stallUsecByCause.container", "stallUsecByCause.pod",
                                              "stallUsecByCause.tree", "stallUsecByCause.machine" };
        bool is_pod = at(row->now, "name");

        table_add_bytes(table, number_at(row->now, "usageBytes"));
        table_add_bytes(table, number_at(row->now, "chargedBytes") - number_at(row->now, "usageBytes"));
        table_add(table, "%s", is_pod ? bytes_format(number_at(row->now, "requestBytes")).text : "-");
        add_rate(table, per_second(row, "usageBytes", elapsed), "+");
        add_rate(table, per_second(row, "refaultedBytes", elapsed), "");
        if (has_causes)
                for (size_t i = 0; i < ELEMENTSOF(causes); i++)
                        add_stall(table, per_second(row, causes[i], elapsed));
        else
                add_stall(table, per_second(row, "stallUsec", elapsed));
        if (is_pod)
                table_add_pod(table, row->now);
        else
                table_add(table, "(system)");
}

static const json_t *find_pod(const json_t *sample, const char *uid) {
        FOREACH_JSON(pod, at(sample, "pods"))
                if (streq(text_at(pod, "uid"), uid))
                        return pod;
        return NULL;
}

/* Pods that stall or grow come first, so that they are on the screen; then the largest. */
static int compare_rows(const void *first, const void *second) {
        const Row *rows[] = { first, second };
        long long weights[2];

        for (size_t i = 0; i < 2; i++) {
                bool is_busy = per_second(rows[i], "stallUsec", USEC_PER_SEC) > 0 ||
                               per_second(rows[i], "usageBytes", USEC_PER_SEC) >= MIB;

                weights[i] = number_at(rows[i]->now, "usageBytes") / 2 + (is_busy ? INT64_MAX / 2 : 0);
        }
        if (weights[0] != weights[1])
                return weights[0] > weights[1] ? -1 : 1;
        return strcmp(text_at(rows[0]->now, "name"), text_at(rows[1]->now, "name"));
}

static void print_frame(const json_t *now, const json_t *before, size_t most_pods) {
        usec_t elapsed = MAX(number_at(now, "monotonicUsec") - number_at(before, "monotonicUsec"), 1);
        size_t count = json_array_size(at(now, "pods"));
        bool has_causes = at(now, "system.stallUsecByCause") ||
                          at(json_array_get(at(now, "pods"), 0), "stallUsecByCause");
        _cleanup_free_ Row *rows = exit_if_null(calloc(count + 1, sizeof(Row)));
        Table table = {};

        for (size_t i = 0; i < count; i++) {
                rows[i].now = json_array_get(at(now, "pods"), i);
                rows[i].before = find_pod(before, text_at(rows[i].now, "uid"));
        }
        qsort(rows, count, sizeof(Row), compare_rows);

        print_summary(now);
        TABLE_ADD_COLUMNS(&table, "USING", "CACHE", "REQUEST", "GROWTH", "REFAULT");
        if (has_causes)
                TABLE_ADD_COLUMNS(&table, "CTR", "POD", "TREE", "MACH", "NAME");
        else
                TABLE_ADD_COLUMNS(&table, "STALL", "NAME");
        table.elastic_column = table.n_columns - 1;
        for (size_t i = 0; i < MIN(count, most_pods); i++)
                add_row(&table, &rows[i], elapsed, has_causes);
        add_row(&table, &(Row){ at(now, "system"), at(before, "system") }, elapsed, has_causes);
        table_flush(&table);

        if (count > most_pods)
                say("and %zu more", count - most_pods);
        say(has_causes ? "Rates are a second's. CTR to MACH: %% of time stalled, by whose limit was hit."
                       : "Rates are a second's. STALL: %% of time stalled on memory.");
}

static int show_live(const Arguments *arguments, json_t *first) {
        _cleanup_json_ json_t *now = json_incref(first), *before = NULL;

        screen_open();
        while (now) {
                int lines = screen_begin_frame();

                print_frame(now, before, (size_t) MAX(lines - OTHER_LINES, 1));
                if (!screen_wait(INTERVAL_USEC))
                        return EXIT_SUCCESS;
                json_replace(&before, now);
                now = client_get(arguments, ROUTE_MEMORY);
        }

        /* The cause of the failure was printed on the alternate screen, and is lost with it. */
        screen_close();
        return complain(EXIT_FAILURE, "keelet stopped answering");
}

int command_top(const Arguments *arguments) {
        _cleanup_json_ json_t *first = client_get(arguments, ROUTE_MEMORY), *second = NULL;

        if (!first)
                return EXIT_FAILURE;
        if (arguments->json)
                return print_json(first);
        if (isatty(STDOUT_FILENO) && !streq(getenv("TERM"), "dumb"))
                return show_live(arguments, first);

        (void) usleep(INTERVAL_USEC);
        second = client_get(arguments, ROUTE_MEMORY);
        if (!second)
                return EXIT_FAILURE;
        print_frame(second, first, SIZE_MAX);
        return EXIT_SUCCESS;
}
