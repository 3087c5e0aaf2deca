/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes over the terminal for a view that is drawn again and again, and gives it back however keelctl ends.
 */
#pragma once

#include "base/clock.h"

void screen_open(void);
void screen_close(void);

/* What is printed next replaces the last picture. Returns how many lines fit. */
int screen_begin_picture(void);

/* False if the user has had enough. It returns early when the terminal changes. */
bool screen_wait(usec_t time);
