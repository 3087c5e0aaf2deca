/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "source/manifest-dir.h"

static void manifest_done(Manifest *manifest) {
        free(manifest->path);
        problems_done(&manifest->problems);
        pod_spec_list_done(&manifest->pods);
}

void manifest_dir_done(ManifestDir *directory) {
        FOREACH_ITEM(manifest, directory->manifests)
                manifest_done(manifest);
        free(directory->manifests.items);
        file_reports_done(&directory->reports);
        pod_spec_list_done(&directory->wanted);
        *directory = (ManifestDir){};
}

static Manifest *ensure_manifest(ManifestDir *directory, const char *path) {
        _cleanup_free_ char *copy = NULL;
        Manifest *added;

        FOREACH_ITEM(manifest, directory->manifests)
                if (streq(manifest->path, path))
                        return manifest;

        copy = strdup(path);
        added = copy ? ARRAY_APPEND(directory->manifests) : NULL;
        if (added)
                added->path = TAKE_PTR(copy);
        return added;
}

int manifest_dir_remember(ManifestDir *directory, PodSpec *spec) {
        Manifest *manifest = ensure_manifest(directory, spec->origin.file);

        return !manifest ? -ENOMEM : pod_spec_list_add(&manifest->pods, spec) ?: pod_spec_list_add(&directory->wanted, spec);
}

typedef struct Reading {
        const char *path, *node_name;
        PodSpecList pods;
} Reading;

static void take_pod(const json_t *object, Problems *problems, void *userdata) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_decode(object, problems);
        Reading *reading = userdata;
        int r;

        if (!spec)
                return;

        r = pod_spec_make_static(spec, reading->path, reading->node_name)
                    ?: pod_spec_list_add(&reading->pods, spec);
        if (r == -ENAMETOOLONG)
                problem_error(problems, "metadata.name",
                              "too long once the node's name is added; shorten it");
        else if (r < 0)
                problem_error(problems, "", "%s", strerror(-r));
}

static void read_manifest(Manifest *manifest, const char *node_name) {
        Reading reading = { .path = manifest->path, .node_name = node_name };
        _cleanup_(text_done) Text text = {};
        Problems problems = {};
        Digest digest = {};

        if (document_file_read(manifest->path, &text, &problems) >= 0) {
                if (text_digest(text.data, text.size, &digest) >= 0 &&
                    streq(digest.hex, manifest->digest.hex))
                        return;
                if (document_for_each(text.data, text.size, &problems, take_pod, &reading) == 0 &&
                    !problems_have_errors(&problems))
                        problem_error(&problems, "",
                                      "the file holds no Pod; to stop a pod, remove its file");
        }

        manifest->digest = digest;
        problems_done(&manifest->problems);
        manifest->problems = problems;

        pod_spec_list_done(problems_have_errors(&problems) ? &reading.pods : &manifest->pods);
        if (!problems_have_errors(&problems))
                manifest->pods = reading.pods;
}

static const FileReport *find_report(const FileReports *reports, const char *path) {
        FOREACH_ITEM(report, *reports)
                if (streq(report->path, path))
                        return report;
        return NULL;
}

static void forget_removed(ManifestDir *directory, const FileReports *reports) {
        size_t kept = 0;

        FOREACH_ITEM(manifest, directory->manifests) {
                const FileReport *report = find_report(reports, manifest->path);

                if (report && !report->skipped)
                        directory->manifests.items[kept++] = *manifest;
                else
                        manifest_done(manifest);
        }
        directory->manifests.count = kept;
}

static const PodSpec *find_collision(const PodSpecList *list, const PodSpec *spec) {
        FOREACH_ITEM(other, *list)
                if (pod_specs_collide(*other, spec))
                        return *other;
        return NULL;
}

/* A pod's right to its name and UID, strongest first. */
typedef enum Claim {
        CLAIM_UNCHANGED, /* it was wanted before */
        CLAIM_EDITED,    /* its file held the name before */
        CLAIM_NEW,
        CLAIM_COUNT,
} Claim;

static Claim claim_of(const ManifestDir *directory, const PodSpec *spec) {
        const PodSpec *before = find_collision(&directory->wanted, spec);

        if (!before || !streq(before->origin.file, spec->origin.file))
                return CLAIM_NEW;
        return streq(before->origin.hash, spec->origin.hash) ? CLAIM_UNCHANGED : CLAIM_EDITED;
}

/* Adds to wanted those of a file's pods that have this claim. */
static int claim_names(ManifestDir *directory, FileReport *report, Claim claim, PodSpecList *wanted) {
        const Manifest *manifest = ensure_manifest(directory, report->path);

        if (!manifest)
                return -ENOMEM;

        FOREACH_ITEM(spec, manifest->pods) {
                const PodSpec *holder = find_collision(wanted, *spec);

                if (claim_of(directory, *spec) != claim)
                        continue;
                if (holder)
                        problem_error(
                                &report->problems, "metadata.name",
                                "pod \"%s\" has the same name or UID as one in %s, which runs instead; rename or remove one",
                                (*spec)->origin.written_name, holder->origin.file);
                else if (pod_spec_list_add(wanted, *spec) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int choose_wanted(ManifestDir *directory, FileReports *reports) {
        _cleanup_(pod_spec_list_done) PodSpecList wanted = {};

        for (Claim claim = 0; claim < CLAIM_COUNT; claim++)
                FOREACH_ITEM(report, *reports)
                        if (!report->skipped && claim_names(directory, report, claim, &wanted) < 0)
                                return -ENOMEM;

        pod_spec_list_done(&directory->wanted);
        directory->wanted = wanted;
        wanted = (PodSpecList){};
        return 0;
}

static int read_all(ManifestDir *directory, FileReports *reports, const char *node_name) {
        forget_removed(directory, reports);

        FOREACH_ITEM(report, *reports) {
                Manifest *manifest;

                if (report->skipped)
                        continue;
                manifest = ensure_manifest(directory, report->path);
                if (!manifest)
                        return -ENOMEM;

                read_manifest(manifest, node_name);
                problems_merge(&report->problems, &manifest->problems);
                if (problems_have_errors(&manifest->problems) && manifest->pods.count > 0)
                        problem_warning(&report->problems, "",
                                        "the last good version of this file stays in force");
        }
        return choose_wanted(directory, reports);
}

static bool problems_equal(const Problems *a, const Problems *b) {
        for (size_t i = 0; i < a->count && a->count == b->count; i++)
                if (!streq(a->items[i].path, b->items[i].path) ||
                    !streq(a->items[i].message, b->items[i].message))
                        return false;
        return a->count == b->count;
}

int manifest_dir_scan(ManifestDir *directory, const char *path, const char *node_name) {
        FileReports reports = {};
        int r;

        r = path ? file_reports_list(path, &reports) : 0;
        if (r >= 0)
                r = read_all(directory, &reports, node_name);

        FOREACH_ITEM(report, reports) {
                const FileReport *before = find_report(&directory->reports, report->path);

                if (!before || !problems_equal(&before->problems, &report->problems))
                        problems_log(&report->problems, report->path);
        }

        file_reports_done(&directory->reports);
        directory->reports = reports;
        return r;
}
