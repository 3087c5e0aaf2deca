/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/image-archives.h"

#include <sys/stat.h>

#include "base/log.h"
#include "keelet/control.h"
#include "volume/host-command.h"

#define IMPORT_TIMEOUT_USEC (30 * USEC_PER_MINUTE)
#define RETRY_FIRST_USEC (10 * USEC_PER_SEC)
#define RETRY_LIMIT_USEC (30 * USEC_PER_MINUTE)

#define CHECKPOINT_NAME "image-archives"
static const CheckpointType loaded_checkpoint = { KEELET_RUNTIME_DIR, 1 };

struct ImageArchives {
        const Standalone *owner;
        PathWatch *watch;
        Timer retry_timer;
        Backoff retry;
        bool must_scan;

        /* Both are by file name. */
        json_t *loaded;   /* the version of the file that was loaded */
        json_t *failures; /* why it was not, since the last change or retry */

        Work *work;
        char *name, *version, *socket; /* for that work */
};

static int import(void *userdata, Error *error) {
        const ImageArchives *archives = userdata;
        FilePath path = file_path(IMAGE_ARCHIVES_DIR "/%s", archives->name);
        const char *arguments[] = { "/usr/bin/env", "ctr",    "--address", archives->socket, "--namespace",
                                    "k8s.io",       "images", "import",    path.text,        NULL };

        return host_command_run(&(HostCommand){ "keelet-image-import.service",
                                                "keelet: load an image archive", (char **) arguments,
                                                IMPORT_TIMEOUT_USEC },
                                error);
}

static void record_failure(ImageArchives *archives, const char *name, const char *message) {
        log_warning("Cannot load " IMAGE_ARCHIVES_DIR "/%s: %s", name, message);
        (void) json_object_set_new_nocheck(archives->failures, name, json_text(message));
        if (timer_is_set(&archives->retry_timer))
                return;
        backoff_extend(&archives->retry, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
        timer_set(&archives->retry_timer, archives->retry.until);
}

static void on_imported(void *userdata, int result, const Error *error) {
        ImageArchives *archives = userdata;

        if (result < 0)
                record_failure(archives, archives->name, error->message);
        else {
                log_info("Loaded " IMAGE_ARCHIVES_DIR "/%s.", archives->name);
                (void) json_object_set_new_nocheck(archives->loaded, archives->name,
                                                   json_string(archives->version));
                (void) checkpoint_save(&loaded_checkpoint, CHECKPOINT_NAME,
                                       json_pack("{s:O}", "loaded", archives->loaded));
                FOREACH_POD(pod, archives->owner->pods)
                        pod_retry_now(pod);
        }
        archives->must_scan = true;
        image_archives_resume(archives);
}

/* Returns whether the file is being loaded now. */
static bool load_if_due(ImageArchives *archives, const Runtime *runtime, const char *name) {
        FieldPath version;
        struct stat st;

        if (document_name_skip_reason(name) || stat(FILE_PATH(IMAGE_ARCHIVES_DIR "/%s", name), &st) < 0 ||
            !S_ISREG(st.st_mode))
                return false;
        version = field_path("%ju %jd %jd.%09li", (uintmax_t) st.st_ino, (intmax_t) st.st_size,
                             (intmax_t) st.st_mtim.tv_sec, st.st_mtim.tv_nsec);
        if (streq(json_get_string(archives->loaded, name), version.text) ||
            json_object_get(archives->failures, name))
                return false;

        if (!streq(runtime->name, "containerd"))
                record_failure(
                        archives, name,
                        "keelet loads archives only into containerd; use \"podman load\", and remove the file");
        else if (text_replace(&archives->name, name) < 0 ||
                 text_replace(&archives->version, version.text) < 0 ||
                 text_replace(&archives->socket, runtime->socket_path) < 0 ||
                 work_start(archives->owner->node->event, import, on_imported, archives, &archives->work) <
                         0)
                record_failure(archives, name, "out of memory");
        return archives->work;
}

void image_archives_resume(ImageArchives *archives) {
        const Runtime *runtime = pod_manager_context(archives->owner->manager)->runtime;
        _cleanup_(names_done) Names names = {};

        if (!archives->must_scan || archives->work || !runtime->ready)
                return;

        archives->must_scan = false;
        (void) directory_list(IMAGE_ARCHIVES_DIR, &names);
        FOREACH_ITEM(name, names)
                if (load_if_due(archives, runtime, *name))
                        return;
}

static void scan_again(void *userdata) {
        ImageArchives *archives = userdata;

        (void) json_object_clear(archives->failures);
        archives->must_scan = true;
        image_archives_resume(archives);
}

/* An archive that was still being copied has failed, and must not wait for a long back-off. */
static void on_change(void *userdata) {
        ImageArchives *archives = userdata;

        archives->retry = (Backoff){};
        timer_set(&archives->retry_timer, USEC_INFINITY);
        scan_again(archives);
}

void image_archives_find_problems(const ImageArchives *archives, Problems *problems) {
        FOREACH_JSON_MEMBER(name, message, archives->failures)
                problem_error(problems, "", "cannot load " IMAGE_ARCHIVES_DIR "/%s: %s", name,
                              json_string_value(message));
}

ImageArchives *image_archives_free(ImageArchives *archives) {
        if (!archives)
                return NULL;

        work_free(archives->work);
        path_watch_free(archives->watch);
        timer_done(&archives->retry_timer);
        json_decref(archives->loaded);
        json_decref(archives->failures);
        free(archives->name);
        free(archives->version);
        free(archives->socket);
        return mfree(archives);
}

ImageArchives *image_archives_new(const Standalone *owner) {
        ImageArchives *archives = NEW(ImageArchives, owner, .must_scan = true, .failures = json_object());
        _cleanup_json_ json_t *stored = NULL;
        int r;

        if (!archives || timer_init(&archives->retry_timer, owner->node->event, scan_again, archives) < 0)
                return image_archives_free(archives);

        (void) checkpoint_load(&loaded_checkpoint, CHECKPOINT_NAME, &stored);
        archives->loaded = json_incref(json_ensure_object(stored, "loaded")) ?: json_object();

        r = directory_make(IMAGE_ARCHIVES_DIR, 0700)
                    ?: path_watch_new(owner->node->event, IMAGE_ARCHIVES_DIR, on_change, archives,
                                      &archives->watch);
        if (r < 0)
                log_warning_errno(r, "Cannot watch " IMAGE_ARCHIVES_DIR
                                     "; restart keelet after you add an archive: %m");
        return archives;
}
