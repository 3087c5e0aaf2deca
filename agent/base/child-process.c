/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/child-process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/file.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define READ_BYTES 4096U
#define EXIT_CANNOT_EXECUTE 127
#define CHILD_STACK_BYTES (32 * KIB)

struct ChildProcess {
        ChildHandler handler;
        void *userdata;
        ChildProcess **handle;

        pid_t pid; /* also of its process group; 0 once it is reaped */
        sd_event_source *exit, *pipe;
        Timer timer;
        usec_t timeout;
        char *environment_file; /* of a transient service */

        char *output;
        size_t size;
};

/* The arguments of execve(). They are made beforehand, since the child may not allocate. */
typedef struct Execution {
        Arena arena;
        const char *path;
        char **arguments, **environment;
        int input_fd, output_fd;
} Execution;

static void execution_done(Execution *execution) {
        arena_done(&execution->arena);
}

static int find_program(const char *name, FilePath *ret) {
        const char *directories = getenv("PATH") ?: DEFAULT_PATH;

        *ret = file_path("%s", name);
        if (strchr(name, '/'))
                return access(name, X_OK) < 0 ? negative_errno() : 0;

        for (const char *p = directories; *p; p += strspn(p, ":")) {
                size_t length = strcspn(p, ":");

                *ret = file_path("%.*s/%s", (int) length, p, name);
                if (p[0] == '/' && access(ret->text, X_OK) == 0)
                        return 0;
                p += length;
        }
        return -ENOENT;
}

/* keelet's environment, without what systemd meant for keelet alone. */
static json_t *inherited_environment(void) {
        json_t *environment = json_object();

        for (char **variable = environ; *variable; variable++) {
                _cleanup_free_ char *name = strndup(*variable, strcspn(*variable, "="));

                if (name && strchr(*variable, '=') &&
                    !TEXT_IN(name, "NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "JOURNAL_STREAM",
                             "INVOCATION_ID", "SYSTEMD_EXEC_PID", "RUNTIME_DIRECTORY", "STATE_DIRECTORY",
                             "MEMORY_PRESSURE_WATCH", "MEMORY_PRESSURE_WRITE"))
                        (void) json_object_set_new(environment, name,
                                                   json_string(strchr(*variable, '=') + 1));
        }
        return environment;
}

/* A copy with the escape before each of the special characters. */
static char *escape_text(Arena *arena, const char *text, const char *special, char escape) {
        char *escaped = arena_alloc(arena, 2 * strlen(text) + 1, 1);

        for (char *p = escaped; p && *text; *p++ = *text++)
                if (strchr(special, *text))
                        *p++ = escape;
        return escaped;
}

/* Any user may read a unit's Environment=, so the variables go into a private file. */
static int write_environment_file(ChildProcess *child, Arena *arena, const json_t *environment) {
        _cleanup_free_ char *path = text_printf("%s/plugin-XXXXXX", getenv("RUNTIME_DIRECTORY") ?: "/run");
        _cleanup_close_ int fd = path ? mkostemp(path, O_CLOEXEC) : -EBADF;

        if (fd < 0)
                return negative_errno();
        child->environment_file = TAKE_PTR(path);

        /* systemd would log an assignment to any other name, with its value. */
        FOREACH_JSON_MEMBER(name, value, environment)
                if (name[strspn(name, ALPHANUMERICS "_")] == '\0' && !strchr(DIGITS, name[0]) &&
                    dprintf(fd, "%s=\"%s\"\n", name,
                            strempty(escape_text(arena, json_string_value(value), "\"\\`$", '\\'))) < 0)
                        return negative_errno();
        return 0;
}

static json_t *systemd_run_arguments(const ChildProcess *child, const char *program) {
        /* The default description would put the arguments into the journal. Without default dependencies,
         * the service can also start while the node shuts down. */
        return json_pack(
                "[s, s, s, s, s, s, o, o, o, s, s, s, s, s]", "systemd-run", "--quiet", "--pipe", "--wait",
                "--collect", "--no-ask-password",
                json_sprintf("--description=keelet's credential plugin %s", basename(program)),
                json_sprintf("--property=EnvironmentFile=%s", child->environment_file),
                json_sprintf("--property=RuntimeMaxSec=%" PRIi64, child->timeout / USEC_PER_SEC + 1),
                "--property=KillSignal=SIGKILL", "--property=IgnoreSIGPIPE=no",
                "--property=DefaultDependencies=no", "--property=LogLevelMax=notice", "--");
}

static int prepare(ChildProcess *child, const ChildCommand *command, Execution *ret, Error *error) {
        _cleanup_json_ json_t *environment = inherited_environment(), *launcher = NULL;
        const char *name = json_string_value(json_array_get(command->arguments, 0));
        Arena *arena = &ret->arena;
        FilePath program, systemd_run;
        size_t n = 0;
        int r = find_program(name, &program);

        if (r < 0)
                return error_set(error, r, "cannot be run: %m");

        (void) json_object_update(environment, (json_t *) command->environment);
        if (streq(getenv("KEELET_PLUGIN_UNITS"), "yes")) {
                r = find_program("systemd-run", &systemd_run)
                            ?: write_environment_file(child, arena, environment);
                if (r < 0)
                        return error_set(error, -EIO, "cannot be run through systemd-run: %s", strerror(-r));
                launcher = systemd_run_arguments(child, program.text);
                if (!launcher)
                        return error_set(error, -EINVAL, "cannot be run: its path is not UTF-8");
                json_replace(&environment, inherited_environment());
        }

        ret->path = arena_strdup(arena, launcher ? systemd_run.text : program.text);
        ret->arguments = arena_new(arena, char *,
                                   json_array_size(launcher) + json_array_size(command->arguments) + 1);
        ret->environment = arena_new(arena, char *, json_object_size(environment) + 1);
        if (arena->exhausted)
                return error_set(error, -ENOMEM, "cannot be run: %m");

        FOREACH_JSON(argument, launcher)
                ret->arguments[n++] = arena_strdup(arena, json_string_value(argument));
        ret->arguments[n++] = arena_strdup(arena, program.text);
        /* systemd expands variables in arguments. */
        for (size_t i = 1; i < json_array_size(command->arguments); i++)
                ret->arguments[n++] =
                        escape_text(arena, json_string_value(json_array_get(command->arguments, i)),
                                    launcher ? "$" : "", '$');
        n = 0;
        FOREACH_JSON_MEMBER(key, value, environment)
                ret->environment[n++] = arena_printf(arena, "%s=%s", key, json_string_value(value));
        return arena->exhausted ? error_set(error, -ENOMEM, "cannot be run: %m") : 0;
}

/* Runs in the child, which shares keelet's memory until execve(), so it makes only system calls. It does
 * not return from execve(), so AddressSanitizer's marks on its frame would stay on keelet's stack. */
__attribute__((no_sanitize("address"))) static int execute(void *userdata) {
        const Execution *execution = userdata;
        int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC),
            score_fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
        struct rlimit files;
        sigset_t none;

        (void) setsid();
        (void) prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void) stream_write(score_fd, "0", 1);
        for (int number = 1; number < NSIG; number++)
                (void) signal(number, SIG_DFL);
        (void) sigemptyset(&none);
        (void) sigprocmask(SIG_SETMASK, &none, NULL);

        if (dup2(execution->input_fd, STDIN_FILENO) < 0 || dup2(execution->output_fd, STDOUT_FILENO) < 0 ||
            dup2(null_fd, STDERR_FILENO) < 0)
                return EXIT_CANNOT_EXECUTE;
        closefrom(STDERR_FILENO + 1);

        /* Programs that use select() fail with more. */
        if (getrlimit(RLIMIT_NOFILE, &files) == 0)
                (void) setrlimit(RLIMIT_NOFILE,
                                 &(struct rlimit){ MIN(files.rlim_cur, FD_SETSIZE), files.rlim_max });

        (void) execve(execution->path, execution->arguments, execution->environment);
        return EXIT_CANNOT_EXECUTE;
}

/* Takes over the descriptor, even on failure. */
static int watch_fd(sd_event *event, int fd, sd_event_io_handler_t handler, void *userdata,
                    sd_event_source **ret) {
        int r = sd_event_add_io(event, ret, fd, EPOLLIN, handler, userdata);

        if (r < 0)
                safe_close(fd);
        return r < 0 ? r : sd_event_source_set_io_fd_own(*ret, true);
}

ChildProcess *child_process_cancel(ChildProcess *child) {
        if (!child)
                return NULL;

        if (child->pid > 0)
                (void) kill(-child->pid, SIGKILL);
        if (child->pid > 0 && child->exit) {
                (void) sd_event_source_set_userdata(child->exit, NULL);
                (void) sd_event_source_set_floating(child->exit, true);
                sd_event_source_unref(TAKE_PTR(child->exit));
        } else if (child->pid > 0)
                (void) waitpid(child->pid, NULL, 0);

        sd_event_source_disable_unref(child->exit);
        sd_event_source_disable_unref(child->pipe);
        timer_done(&child->timer);
        if (child->environment_file)
                (void) unlink(child->environment_file);
        free(child->environment_file);
        if (child->output)
                explicit_bzero(child->output, child->size);
        free(child->output);
        return mfree(child);
}
DEFINE_CLEANUP(ChildProcess *, child_process_cancel)

static void finish(ChildProcess *child, const Error *error) {
        *child->handle = NULL;
        child->handler(child->userdata, error ? NULL : strempty(child->output), error ? 0 : child->size,
                       error);
        child_process_cancel(child);
}

static int read_output(ChildProcess *child, Error *error) {
        while (child->pipe) {
                char *grown = realloc(child->output, child->size + READ_BYTES + 1);
                ssize_t n;

                if (!grown)
                        return error_set(error, -ENOMEM, "cannot be read: %m");
                child->output = grown;
                n = read(sd_event_source_get_io_fd(child->pipe), grown + child->size, READ_BYTES);
                child->size += (size_t) MAX(n, 0);
                grown[child->size] = '\0';

                if (child->size > CHILD_OUTPUT_BYTES_MAX)
                        return error_set(error, -EFBIG, "printed more than 1 MiB");
                if (n < 0)
                        return errno == EAGAIN ? 0
                                               : error_set(error, negative_errno(), "cannot be read: %m");
                if (n == 0)
                        child->pipe = sd_event_source_disable_unref(child->pipe);
        }
        return 0;
}

static int on_output(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Error error;

        if (read_output(userdata, &error) < 0)
                finish(userdata, &error);
        return 0;
}

/* Does not wait for the end of the output, which a process that the program left behind could hold open. */
static int on_exited(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        ChildProcess *child = userdata;
        siginfo_t info = {};
        Error error;
        int r;

        /* A cancelled child is only reaped. Its source belongs to the event loop, which now frees it. */
        if (!child) {
                (void) waitid(P_PIDFD, (id_t) fd, &info, WEXITED | WNOHANG);
                (void) sd_event_source_set_floating(source, false);
                return 0;
        }

        /* Until the child is reaped, no other group can have its number. */
        (void) kill(-child->pid, SIGKILL);
        child->pid = 0;
        if (waitid(P_PIDFD, (id_t) fd, &info, WEXITED | WNOHANG) < 0)
                r = error_set(&error, negative_errno(), "cannot be waited for: %m");
        else if (info.si_code != CLD_EXITED)
                r = error_set(&error, -EIO, "was killed by signal %i", info.si_status);
        else if (info.si_status != 0)
                r = error_set(&error, -EIO, "exited with status %i", info.si_status);
        else
                r = read_output(child, &error);
        finish(child, r < 0 ? &error : NULL);
        return 0;
}

static void on_timeout(void *userdata) {
        ChildProcess *child = userdata;
        Error error;

        error_format(&error, 0, "did not end within %s", duration_format(child->timeout).text);
        finish(child, &error);
}

static int spawn(ChildProcess *child, sd_event *event, Execution *execution, const char *input) {
        _cleanup_close_ int input_fd = memfd_create("input", MFD_CLOEXEC), output_fd = -EBADF;
        _Alignas(max_align_t) char stack[CHILD_STACK_BYTES];
        int ends[2], pidfd, r;

        if (input_fd < 0 || pipe2(ends, O_CLOEXEC) < 0)
                return negative_errno();
        output_fd = ends[1];
        (void) fcntl(ends[0], F_SETFL, O_NONBLOCK);
        r = watch_fd(event, ends[0], on_output, child, &child->pipe);
        if (r >= 0)
                r = stream_write(input_fd, input, strlen(input));
        if (r < 0)
                return r;
        (void) lseek(input_fd, 0, SEEK_SET);

        /* If whoever started keelet ignored SIGCHLD, the kernel would discard the exit status. */
        (void) signal(SIGCHLD, SIG_DFL);

        /* fork() would make keelet's pages copy-on-write, and the evictor would then need new pages just
         * when there are none. posix_spawn() cannot reset oom_score_adj. */
        execution->input_fd = input_fd;
        execution->output_fd = output_fd;
        child->pid = clone(execute, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD,
                           execution, &pidfd);
        if (child->pid < 0)
                return negative_errno();
        return watch_fd(event, pidfd, on_exited, child, &child->exit);
}

int child_process_start(sd_event *event, const ChildCommand *command, ChildHandler handler, void *userdata,
                        ChildProcess **handle, Error *error) {
        _cleanup_(child_process_cancelp) ChildProcess *child =
                NEW(ChildProcess, handler, userdata, handle, .timeout = command->timeout);
        _cleanup_(execution_done) Execution execution = {};
        int r;

        if (!child || timer_init(&child->timer, event, on_timeout, child) < 0)
                return error_set(error, -ENOMEM, "cannot be run: %m");
        r = prepare(child, command, &execution, error);
        if (r < 0)
                return r;
        r = spawn(child, event, &execution, strempty(command->input));
        if (r < 0)
                return error_set(error, r, "cannot be run: %m");

        timer_set_after(&child->timer, command->timeout);
        *handle = TAKE_PTR(child);
        return 0;
}
