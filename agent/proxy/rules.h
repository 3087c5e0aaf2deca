/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The nftables rules that lead the Services' traffic to their pods. All are in keelet's own table.
 * No I/O. */
#pragma once

#include "proxy/endpoints.h"

#define NFT_TABLE "ip keelet"

/* Commands for nft(8) that fill the table, which exists and has no rules. The text is empty if no Service
 * needs any, and NULL when out of memory. */
char *service_rules_text(const ServiceTable *table, const AddressedPods *pods);
