/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/lock.h"

#include <fcntl.h>

#include "base/work.h"

#define POLL_USEC (50 * USEC_PER_MSEC)

int lock_acquire(const char *lock_file, uint64_t number) {
        struct flock range = {
                .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t) (number % INT64_MAX), .l_len = 1
        };
        _cleanup_close_ int fd = open(lock_file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

        if (fd < 0)
                return negative_errno();

        while (fcntl(fd, F_OFD_SETLK, &range) < 0) {
                if (errno != EAGAIN)
                        return negative_errno();
                if (work_is_cancelled())
                        return -ECANCELED;
                (void) usleep(POLL_USEC);
        }
        return TAKE_FD(fd);
}
