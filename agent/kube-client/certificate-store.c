/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/certificate-store.h"

#include <fnmatch.h>

#include "document/problems.h"

static const char *const stems[] = {
        [CERTIFICATE_CLIENT] = "kubelet-client", [CERTIFICATE_SERVING] = "kubelet-server"
};

FilePath certificate_current_path(const char *directory, CertificateType type) {
        return file_path("%s/%s-current.pem", directory, stems[type]);
}

int certificate_file_validity(const char *path, Validity *ret) {
        _cleanup_free_ char *pem = NULL;

        return file_read(path, CERTIFICATE_FILE_BYTES_MAX, &pem, NULL) ?: pem_check_certificates(pem, ret);
}

static void prune(const char *directory, CertificateType type, const char *newest, const char *previous) {
        _cleanup_(names_done) Names names = {};

        (void) directory_list(directory, &names);
        FOREACH_ITEM(name, names)
                if (fnmatch(AT("%s-[0-9]*.pem", stems[type]), *name, 0) == 0 && !endswith(newest, *name) &&
                    !endswith(previous, *name))
                        (void) unlink(FILE_PATH("%s/%s", directory, *name));
}

int certificate_save(const char *directory, CertificateType type, const char *pem, Error *error) {
        const FilePath current = certificate_current_path(directory, type),
                       link = file_path("%s/%s-updated.pem", directory, stems[type]);
        char date[32], previous[PATH_MAX] = "";
        time_t now = time(NULL);
        FilePath path;
        int r;

        (void) strftime(date, sizeof(date), "%Y-%m-%d-%H-%M-%S", gmtime_r(&now, &(struct tm){}));
        path = file_path("%s/%s-%s.pem", directory, stems[type], date);

        (void) !readlink(current.text, previous, sizeof(previous) - 1);
        (void) unlink(link.text);
        r = directory_make(directory, 0755) ?: file_replace(path.text, pem);
        if (r >= 0 && (symlink(path.text, link.text) < 0 || rename(link.text, current.text) < 0))
                r = negative_errno();
        if (r < 0)
                return error_set(error, r, "cannot write %s: %m", path.text);

        prune(directory, type, path.text, previous);
        return 0;
}
