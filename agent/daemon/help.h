/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelet --help. */
#pragma once

void help_print(void);
