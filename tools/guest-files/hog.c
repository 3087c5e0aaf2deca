/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's memory workload. It prints "holding" once it has all that it was asked to take.
 *
 *   hog idle                  take nothing
 *   hog hold MIB              take that much anonymous memory
 *   hog grow [MIB_PER_S]      never stop taking it; flat out unless a rate is given
 *   hog scan MIB PASSES FILE  write the file, read it that many times (0: for ever), and print "done"
 *   hog saw MIB MIB_PER_S SECONDS  take that much at that rate, free it, wait that long, and begin again
 *   hog serve MIB FILE        write the file, and read pieces of it at random
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MIB (1024L * 1024)
#define PIECE (64L * 1024)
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

static void *take_one_mib(void) {
        void *memory =
                mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

        require(memory != MAP_FAILED, "mmap");
        return memory;
}

static long now_nsec(void) {
        struct timespec now;

        clock_gettime(CLOCK_MONOTONIC, &now);
        return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/* Waits until the next mebibyte is due. */
static void pace(long *due_nsec, long mib_per_second) {
        if (mib_per_second <= 0)
                return;
        *due_nsec += NSEC_PER_SEC / mib_per_second;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){ *due_nsec / NSEC_PER_SEC, *due_nsec % NSEC_PER_SEC }, NULL);
}

static void grow(long mib_per_second) {
        for (long due = now_nsec();; pace(&due, mib_per_second))
                take_one_mib();
}

static void saw(long mib, long mib_per_second, unsigned seconds) {
        void **pieces = calloc((size_t) mib, sizeof(void *));

        require(pieces != NULL, "calloc");
        for (;; sleep(seconds)) {
                long due = now_nsec();

                for (long i = 0; i < mib; i++, pace(&due, mib_per_second))
                        pieces[i] = take_one_mib();
                announce("holding");
                for (long i = 0; i < mib; i++)
                        munmap(pieces[i], MIB);
        }
}

static char block[MIB];

static int write_file(long mib, const char *path) {
        int fd = open(path, O_RDWR | O_CREAT, 0600);

        require(fd >= 0, path);
        /* Dirty pages cannot be reclaimed at once, so there are never many. */
        for (long i = 1; i <= mib; i++)
                require(write(fd, block, MIB) == MIB && (i % 16 != 0 || fdatasync(fd) == 0), path);
        announce("holding");
        return fd;
}

static void scan(long mib, long passes, const char *path) {
        int fd = write_file(mib, path);

        for (long pass = 0; passes == 0 || pass < passes; pass++)
                for (long i = 0; i < mib; i++)
                        require(pread(fd, block, MIB, i * MIB) == MIB, path);
        announce("done");
}

/* Returns the nanoseconds that it took. */
static long read_piece(int fd, long mib) {
        long offset = random() % (mib * MIB / PIECE) * PIECE, before = now_nsec();

        require(pread(fd, block, PIECE, offset) == PIECE, "pread");
        return now_nsec() - before;
}

/* After every three reads of the file comes one of a memfd, which cannot be reclaimed and so shows how fast
 * the CPU alone allows a read to be. Each second gives a line: the time of day, the nanoseconds spent on the
 * file and on the memfd, and then LATENCY:READS for each latency of the file in microseconds. A latency is
 * rounded down to its four highest bits, which with their shift make its bucket. */
static void serve(long mib, const char *path) {
        int fd = write_file(mib, path), memfd = memfd_create("reference", 0);

        require(write(memfd, block, MIB) == MIB, "memfd");
        for (;;) {
                long counts[64][16] = {}, file_nsec = 0, memfd_nsec = 0;

                while (file_nsec + memfd_nsec < NSEC_PER_SEC) {
                        for (int i = 0; i < 3; i++) {
                                long nsec = read_piece(fd, mib), usec = nsec / 1000, shift = 0;

                                while (usec >> shift >= 16)
                                        shift++;
                                counts[shift][usec >> shift]++;
                                file_nsec += nsec;
                        }
                        memfd_nsec += read_piece(memfd, 1);
                }

                printf("%ld %ld %ld", (long) time(NULL), file_nsec, memfd_nsec);
                for (long shift = 0; shift < 32; shift++)
                        for (long top = 0; top < 16; top++)
                                if (counts[shift][top] > 0)
                                        printf(" %ld:%ld", top << shift, counts[shift][top]);
                announce("");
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
        else if (strcmp(verb, "scan") == 0 && argc == 5)
                scan(amount, strtol(argv[3], NULL, 10), argv[4]);
        else if (strcmp(verb, "saw") == 0 && argc == 5)
                saw(amount, strtol(argv[3], NULL, 10), (unsigned) strtol(argv[4], NULL, 10));
        else if (strcmp(verb, "serve") == 0 && argc == 4)
                serve(amount, argv[3]);
        else if (strcmp(verb, "hold") == 0 || strcmp(verb, "idle") == 0) {
                for (long i = 0; i < amount; i++)
                        take_one_mib();
                announce("holding");
        } else {
                fputs("usage: hog idle | hold MIB | grow [MIB_PER_S] | scan MIB PASSES FILE | saw MIB MIB_PER_S SECONDS | serve MIB FILE\n",
                      stderr);
                return 2;
        }

        for (;;)
                pause();
}
