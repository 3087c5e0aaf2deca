/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The objects in some files, as written. Each file is read once, so that what is checked is what is used. */
#pragma once

#include "keelctl/layout.h"
#include "standalone/files.h"

typedef struct InventoryFile {
        Text text;
        size_t n_objects; /* of any kind */
        bool is_broken;   /* it may hold objects that could not be read */
        bool is_absent;   /* it is not there, and the daemon keeps it in force */
} InventoryFile;

/* A pod or a policy object. */
typedef struct Item {
        Kind kind;
        const char *namespace, *name; /* either may be empty */
        json_t *json;
        size_t file;
} Item;

/* A zeroed Inventory is empty. A report has only the problems that keep its file from being read. */
typedef struct Inventory {
        FileReports reports;
        ARRAY(InventoryFile) files; /* parallel to those */
        ARRAY(Item) items;
} Inventory;

void inventory_done(Inventory *inventory);

/* These two return the exit status. An operand is a file, a directory, a pipe, or "-" for standard input. */
int inventory_of_operands(const Arguments *arguments, Inventory *ret);
/* What a broken or absent file last held is as the daemon tells. */
int inventory_of_node(const Arguments *arguments, const Layout *layout, Inventory *ret);

static inline const char *item_path(const Inventory *inventory, const Item *item) {
        return inventory->reports.items[item->file].path;
}

static inline bool items_share_name(const Item *a, const Item *b) {
        return a->kind == b->kind && streq(a->name, b->name) && streq(a->namespace, b->namespace);
}

/* "pod/web", as kubectl has it. */
FieldPath item_label(const Item *item);
