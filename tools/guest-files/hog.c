/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's memory workload. It prints "holding" once it has all that it was asked to take.
 *
 *   hog idle              take nothing
 *   hog hold MIB          take that much anonymous memory
 *   hog grow [MIB_PER_S]  never stop taking it; flat out unless a rate is given
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MIB (1024L * 1024)
#define NSEC_PER_SEC 1000000000L

static void take_one_mib(void) {
        if (mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) ==
            MAP_FAILED) {
                perror("mmap");
                exit(EXIT_FAILURE);
        }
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
        if (strcmp(verb, "hold") != 0 && strcmp(verb, "idle") != 0) {
                fputs("usage: hog idle | hold MIB | grow [MIB_PER_S]\n", stderr);
                return 2;
        }

        for (long i = 0; i < amount; i++)
                take_one_mib();
        puts("holding");
        fflush(stdout);
        for (;;)
                pause();
}
