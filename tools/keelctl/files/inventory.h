/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The objects in some files, as written. Each file is read once, so that what is checked is what is used. */
#pragma once

#include "config/config.h"
#include "document/file-reports.h"
#include "keelctl/keelctl.h"

/* Where this node's manifests and policy files are. */
typedef struct Layout {
        Config *config;
        const char *manifest_path, *policy_path; /* either may be NULL */
        json_t *status;                          /* the daemon's, if it was asked */
} Layout;

/* Loads a configuration file. Returns NULL after printing its problems. */
Config *config_load_or_complain(const char *path);

/* Takes the directories from --config and --policy, or the defaults. Returns the exit status. */
int layout_from_options(const Arguments *arguments, Layout *ret);

/* Like layout_from_options(), but without --config a running daemon's directories are used. */
int layout_from_daemon(const Arguments *arguments, Layout *ret);

void layout_done(Layout *layout);

static inline bool layout_in_cluster(const Layout *layout) {
        return json_object_get(layout->status, "cluster");
}

typedef struct InventoryFile {
        Text text;
        size_t n_objects; /* of any kind */
        bool is_broken;   /* the file may hold objects that could not be read */
        bool is_absent;   /* the file is missing, and the daemon keeps its objects in force */
        bool is_url;      /* stands for staticPodURL, and has the pods that the daemon runs from it */
} InventoryFile;

/* An object of a kind that keelet reads. */
typedef struct Item {
        Kind kind;
        const char *namespace, *name; /* either may be empty */
        json_t *json;
        size_t file;
        bool is_selected; /* for deletion */
        /* The object got the namespace of -n or a generated name, so it differs from its file's text. */
        bool is_completed;
} Item;

/* A zeroed Inventory is empty. A report has only the problems that keep its file from being read. */
typedef struct Inventory {
        FileReports reports;
        ARRAY(InventoryFile) files; /* parallel to reports */
        ARRAY(Item) items;
} Inventory;

void inventory_done(Inventory *inventory);

/* Reads the operands: files, directories, pipes, or "-" for standard input. Returns the exit status. */
int inventory_of_operands(const Arguments *arguments, Inventory *ret);
/* Reads the node's directories. For a broken or missing file and for staticPodURL, asks the daemon what
 * is in force. Returns the exit status. */
int inventory_of_node(const Arguments *arguments, const Layout *layout, Inventory *ret);

/* Gives the namespace of -n to the items that name none. With generates_names, also makes names from
 * metadata.generateName. Returns the exit status. */
int inventory_complete(Inventory *inventory, const Arguments *arguments, bool generates_names);

static inline const char *item_path(const Inventory *inventory, const Item *item) {
        return inventory->reports.items[item->file].path;
}

static inline bool items_share_name(const Item *a, const Item *b) {
        return a->kind == b->kind && streq(a->name, b->name) && streq(a->namespace, b->namespace);
}

/* "pod/web", as kubectl has it. */
FieldPath item_label(const Item *item);
