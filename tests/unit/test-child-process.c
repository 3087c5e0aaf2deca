/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/child-process.h"
#include "scratch.h"

#define PATIENCE (60 * USEC_PER_SEC)

typedef struct Run {
        sd_event *event;
        ChildProcess *child;
        char output[4096];
        Error error;
} Run;

static void on_done(void *userdata, const char *output, size_t size, const Error *error) {
        Run *run = userdata;

        assert_null(run->child);
        assert_true(!output != !error);
        (void) TEXT_FORMAT(run->output, "%s", strempty(output));
        run->error = error ? *error : (Error){};
}

static void start(Run *run, const char *script, usec_t timeout) {
        _cleanup_json_ json_t *arguments = json_pack("[s, s, s, s, s]", "sh", "-c", script, "sh", "$HOME"),
                              *environment = json_pack("{s:s}", "GIVEN", "a \"$b\" `c` \\\nd");

        *run = (Run){};
        assert_true(sd_event_new(&run->event) >= 0);
        assert_int_equal(child_process_start(run->event,
                                             &(ChildCommand){ arguments, environment, "input", timeout },
                                             on_done, run, &run->child, &run->error),
                         0);
}

static bool has_children(void) {
        return waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Also waits until the child is reaped. */
static void finish(Run *run) {
        while (run->child || has_children())
                assert_true(sd_event_run(run->event, PATIENCE) > 0);
        run->event = sd_event_unref(run->event);
}

static Run run_script(const char *script) {
        Run run;

        start(&run, script, PATIENCE);
        finish(&run);
        return run;
}

static void test_arguments_input_and_environment(void **state) {
        assert_int_equal(setenv("KEPT", "kept", true), 0);
        assert_int_equal(setenv("GIVEN", "replaced", true), 0);
        assert_int_equal(setenv("NOTIFY_SOCKET", "/nowhere", true), 0);
        expect_text("output",
                    run_script("cat; printf '|%s' \"$1\" \"$KEPT\" \"$GIVEN\" \"$NOTIFY_SOCKET\"").output,
                    "input|$HOME|kept|a \"$b\" `c` \\\nd|");
}

static void test_nothing_else_is_inherited(void **state) {
        _cleanup_close_ int fd = fcntl(STDERR_FILENO, F_DUPFD, 100);
        sigset_t signals;

        assert_true(fd >= 0);

        (void) sigemptyset(&signals);
        (void) sigaddset(&signals, SIGTERM);
        (void) sigprocmask(SIG_BLOCK, &signals, NULL);
        (void) signal(SIGPIPE, SIG_IGN);
        assert_int_equal(file_write("/proc/self/oom_score_adj", "500"), 0);

        expect_text("SIGTERM", run_script("kill -TERM $$").error.message, "was killed by signal 15");
        expect_text("SIGPIPE", run_script("kill -PIPE $$").error.message, "was killed by signal 13");
        expect_text("score", run_script("cat /proc/self/oom_score_adj").output, "0\n");
        expect_text("descriptors", run_script("ls /proc/self/fd; readlink /proc/self/fd/2").output,
                    "0\n1\n2\n3\n/dev/null\n");
        (void) sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

/* The evictor must not need new pages because a plugin runs. */
static void test_no_page_becomes_copy_on_write(void **state) {
        const size_t n_pages = 256, size = n_pages * (size_t) getpagesize();
        char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        struct rusage before, after;

        assert_ptr_not_equal(pages, MAP_FAILED);
        memset(pages, 1, size);
        (void) run_script("true");

        assert_int_equal(getrusage(RUSAGE_THREAD, &before), 0);
        explicit_bzero(pages, size);
        assert_int_equal(getrusage(RUSAGE_THREAD, &after), 0);
        assert_in_range(after.ru_minflt - before.ru_minflt, 0, n_pages / 2);
        assert_int_equal(munmap(pages, size), 0);
}

static void test_failures(void **state) {
        _cleanup_json_ json_t *absent = json_pack("[s]", "keelet-has-no-such-program");
        Run run;

        expect_text("exit", run_script("echo hush; exit 3").error.message, "exited with status 3");
        expect_text("endless", run_script("yes").error.message, "printed more than 1 MiB");

        start(&run, "sleep 600", 50 * USEC_PER_MSEC);
        finish(&run);
        assert_non_null(strstr(run.error.message, "did not end within"));

        assert_true(sd_event_new(&run.event) >= 0);
        assert_int_equal(child_process_start(run.event, &(ChildCommand){ absent }, on_done, &run, &run.child,
                                             &run.error),
                         -ENOENT);
        finish(&run);
}

/* The FIFO reads as ended once no process has it open. */
static void test_no_process_is_left(void **state) {
        char byte;
        Run run;

        assert_int_equal(mkfifo("fifo", 0600), 0);
        for (int cancels = 0; cancels < 2; cancels++) {
                start(&run,
                      cancels ? "exec 3>fifo; sleep 600 & echo >&3; wait"
                              : "exec 3>fifo; sleep 600 & echo >&3; echo ok",
                      PATIENCE);

                _cleanup_close_ int fd = open("fifo", O_RDONLY | O_CLOEXEC);
                assert_int_equal(read(fd, &byte, 1), 1);
                if (cancels)
                        run.child = child_process_cancel(run.child);
                finish(&run);
                expect_text("output", run.output, cancels ? "" : "ok\n");
                assert_int_equal(read(fd, &byte, 1), 0);
        }
}

/* The stand-in for systemd-run reads the file as a shell does, whose double quotes systemd follows. */
static void test_transient_service(void **state) {
        static const char launcher[] =
                "#!/bin/sh\n"
                "while [ \"$1\" != -- ]; do\n"
                "  case $1 in --property=EnvironmentFile=*) file=${1##*=};; esac; shift\n"
                "done\n"
                "[ -z \"$GIVEN\" ] && . \"$file\" && stat -c %a \"$file\" && printf '%s|' \"$GIVEN\" \"$4\" \"$6\"\n";
        _cleanup_free_ char *path = strdup(strempty(getenv("PATH")));
        _cleanup_(names_done) Names left = {};

        assert_int_equal(file_create("systemd-run", launcher, strlen(launcher), 0755, false), 0);
        make_directory("run", 0755);
        assert_int_equal(unsetenv("GIVEN"), 0);
        assert_int_equal(setenv("PATH", FILE_PATH("%s:%s", (char *) *state, path), true), 0);
        assert_int_equal(setenv("RUNTIME_DIRECTORY", FILE_PATH("%s/run", (char *) *state), true), 0);
        assert_int_equal(setenv("KEELET_PLUGIN_UNITS", "yes", true), 0);

        expect_text("output", run_script("echo ${A}").output, "600\na \"$b\" `c` \\\nd|echo $${A}|$$HOME|");
        assert_int_equal(directory_list("run", &left), 0);
        assert_int_equal(left.count, 0);

        assert_int_equal(unsetenv("KEELET_PLUGIN_UNITS"), 0);
        assert_int_equal(setenv("PATH", path, true), 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_arguments_input_and_environment),
                cmocka_unit_test(test_nothing_else_is_inherited),
                cmocka_unit_test(test_no_page_becomes_copy_on_write),
                cmocka_unit_test(test_failures),
                IN_SCRATCH_DIRECTORY(test_no_process_is_left),
                IN_SCRATCH_DIRECTORY(test_transient_service),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
