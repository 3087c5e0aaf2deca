/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's memory workload. It prints "holding" once it has all that it was asked to take.
 *
 *   hog idle                  take nothing
 *   hog hold MIB              take that much anonymous memory
 *   hog grow [MIB_PER_S]      never stop taking it; flat out unless a rate is given
 *   hog scan MIB PASSES FILE  write the file, read it that many times (0: for ever), and print "done"
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MIB (1024L * 1024)
#define NSEC_PER_SEC 1000000000L

static void require(int holds, const char *what) {
        if (!holds) {
                perror(what);
                exit(EXIT_FAILURE);
        }
}

static void announce(const char *word) {
        puts(word);
        fflush(stdout);
}

static void take_one_mib(void) {
        require(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) !=
                        MAP_FAILED,
                "mmap");
}

static void grow(long mib_per_second) {
        struct timespec due;

        clock_gettime(CLOCK_MONOTONIC, &due);
        for (;;) {
                take_one_mib();
                if (mib_per_second <= 0)
                        continue;

                due.tv_nsec += NSEC_PER_SEC / mib_per_second;
                due.tv_sec += due.tv_nsec / NSEC_PER_SEC;
                due.tv_nsec %= NSEC_PER_SEC;
                clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        }
}

static void scan(long mib, long passes, const char *path) {
        static char block[MIB];
        int fd = open(path, O_RDWR | O_CREAT, 0600);

        require(fd >= 0, path);
        /* Dirty pages cannot be reclaimed at once, so there are never many. */
        for (long i = 1; i <= mib; i++)
                require(write(fd, block, MIB) == MIB && (i % 16 != 0 || fdatasync(fd) == 0), path);
        announce("holding");

        for (long pass = 0; passes == 0 || pass < passes; pass++)
                for (long i = 0; i < mib; i++)
                        require(pread(fd, block, MIB, i * MIB) == MIB, path);
        announce("done");
}

static void leave(int signal_number) {
        (void) signal_number;
        _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv) {
        const char *verb = argc > 1 ? argv[1] : "";
        long amount = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

        /* PID 1 of a namespace gets no default action. */
        signal(SIGTERM, leave);

        if (strcmp(verb, "grow") == 0)
                grow(amount);
        else if (strcmp(verb, "scan") == 0 && argc == 5)
                scan(amount, strtol(argv[3], NULL, 10), argv[4]);
        else if (strcmp(verb, "hold") == 0 || strcmp(verb, "idle") == 0) {
                for (long i = 0; i < amount; i++)
                        take_one_mib();
                announce("holding");
        } else {
                fputs("usage: hog idle | hold MIB | grow [MIB_PER_S] | scan MIB PASSES FILE\n", stderr);
                return 2;
        }

        for (;;)
                pause();
}
