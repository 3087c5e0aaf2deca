/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/claims.h"

#include <fcntl.h>

#include "base/log.h"

/* No namespace has this name. */
#define DELETED_DIR CLAIMS_DIR "/.deleted"
#define ANNOTATION_DIRECTORY "keelet/directory"

static const CheckpointType claim_checkpoint = { KEELET_STATE_DIR "/claims", 1 };

typedef struct Claim {
        PolicyObject *object;
        Uid uid;
        usec_t created;     /* realtime */
        bool has_directory; /* it was made once, so if it is missing now, the data is too */
        bool is_saved;
} Claim;

struct Claims {
        const Standalone *owner;
        ARRAY(Claim) all;
        Work *removal; /* of DELETED_DIR's content */
        bool removes_again;
};

static FilePath claim_directory(const Claim *claim) {
        return file_path(CLAIMS_DIR "/%s", metadata_key(&claim->object->metadata).text);
}

static Digest record_name(const Claim *claim) {
        const FieldPath key = metadata_key(&claim->object->metadata);
        Digest digest = {};

        (void) text_digest(key.text, strlen(key.text), &digest);
        return digest;
}

static Claim *find_claim(const Claims *claims, const char *namespace, const char *name) {
        FOREACH_ITEM(claim, claims->all)
                if (streq(claim->object->metadata.name, name) &&
                    streq(claim->object->metadata.namespace, namespace))
                        return claim;
        return NULL;
}

/* Any user may write to the directory, as with the provisioners of small clusters. On the node, only root
 * can reach it. It must be on the disk before the record is, or a power cut would make the claim
 * look lost. */
static int make_directory(const Claim *claim) {
        const FilePath path = claim_directory(claim);
        const char *const suffixes[] = { "", "/..", "/../..", "/../../.." };
        int r = directory_make(CLAIMS_DIR, 0700) ?: directory_make(FILE_PATH(CLAIMS_DIR "/%s", claim->object->metadata.namespace), 0700) ?: directory_make(path.text, 0777);

        for (size_t i = 0; i < ELEMENTSOF(suffixes) && r >= 0; i++) {
                _cleanup_close_ int fd =
                        open(FILE_PATH("%s%s", path.text, suffixes[i]), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

                r = fd < 0 || fsync(fd) < 0 ? negative_errno() : 0;
        }
        return r;
}

/* A record that cannot be written does not keep a pod from its data. */
static int provision(Claim *claim, Error *error) {
        int r = claim->has_directory ? 0 : make_directory(claim);

        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", claim_directory(claim).text);
        claim->has_directory = true;
        if (claim->is_saved)
                return 0;

        r = checkpoint_save(&claim_checkpoint, record_name(claim).hex,
                            json_build((JsonMembers){
                                    { "object", json_loads(claim->object->json, JSON_ALLOW_NUL, NULL) },
                                    { "uid", json_string(claim->uid.text) },
                                    { "createdUsec", json_integer(claim->created) },
                            }));
        if (r < 0)
                log_warning_errno(r, "Cannot save the record of claim %s: %m",
                                  metadata_key(&claim->object->metadata).text);
        claim->is_saved = r >= 0;
        return 0;
}

static int put_claim(Claims *claims, PolicyObject *object) {
        Claim *claim = find_claim(claims, object->metadata.namespace, object->metadata.name);
        Error error;

        if (!claim) {
                claim = ARRAY_APPEND(claims->all);
                if (!claim)
                        return -ENOMEM;
                *claim = (Claim){ policy_object_ref(object), uid_new(), clock_realtime() };
        } else if (!streq(claim->object->json, object->json)) {
                policy_object_unref(claim->object);
                claim->object = policy_object_ref(object);
                claim->is_saved = false;
        }

        /* A pod that needs the claim tries again, and shows the error. */
        (void) provision(claim, &error);
        return 0;
}

int claims_apply_policy(Claims *claims) {
        FOREACH_ITEM(object, claims->owner->sources.policy.objects)
                if ((*object)->kind == KIND_CLAIM && put_claim(claims, *object) < 0)
                        return -ENOMEM;
        return 0;
}

int claims_add_from_template(Claims *claims, const json_t *claim) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(policy_object_unrefp) PolicyObject *object =
                claim ? policy_object_decode(claim, NULL, &problems) : NULL;

        if (!object)
                return -ENOMEM;
        return find_claim(claims, object->metadata.namespace, object->metadata.name)
                       ? 0
                       : put_claim(claims, object);
}

/* The pod's volume for the claim, or NULL. */
static const Volume *find_volume(const Pod *pod, const Claim *claim) {
        FOREACH_ITEM(volume, pod->record.spec->volumes)
                if (static_pod(pod) && volume->type == VOLUME_CLAIM &&
                    streq(volume->claim_name, claim->object->metadata.name) &&
                    streq(pod_metadata(pod)->namespace, claim->object->metadata.namespace))
                        return volume;
        return NULL;
}

/* A pod that has the claim mounted, or may yet mount it. NULL if there is none. */
static const Pod *find_user(const Claims *claims, const Claim *claim) {
        FOREACH_POD(pod, claims->owner->pods)
                if (!pod->state.removed && find_volume(pod, claim) &&
                    (!pod_is_terminal(&pod->state) || pod_will_restart(&pod->state) ||
                     pod->state.volumes.setup != SETUP_ABSENT))
                        return pod;
        return NULL;
}

static int remove_deleted(void *userdata, Error *error) {
        _cleanup_(names_done) Names names = {};
        int r = directory_list(DELETED_DIR, &names);

        FOREACH_ITEM(name, names)
                r = directory_remove(FILE_PATH(DELETED_DIR "/%s", *name)) ?: r;
        return r < 0 ? error_set(error, r, "%m") : 0;
}

static void start_removal(Claims *claims);

static void on_removed(void *userdata, int result, const Error *error) {
        Claims *claims = userdata;

        if (result < 0)
                log_warning("Cannot remove the data of deleted claims from " DELETED_DIR ": %s",
                            error->message);
        if (claims->removes_again)
                start_removal(claims);
}

static void start_removal(Claims *claims) {
        claims->removes_again = claims->removal;
        if (!claims->removal)
                (void) work_start(claims->owner->node->event, remove_deleted, on_removed, claims,
                                  &claims->removal);
}

static const PolicyObject *find_definition(const Claims *claims, const Claim *claim) {
        return local_policy_find(&claims->owner->sources.policy, KIND_CLAIM,
                                 claim->object->metadata.namespace, claim->object->metadata.name);
}

/* The directory is renamed first, so that a claim of the same name never sees half of the data. */
int claims_delete(Claims *claims, const char *namespace, const char *name, bool dry_run, Error *error) {
        Claim *claim = find_claim(claims, namespace, name);
        const Pod *user = claim ? find_user(claims, claim) : NULL;
        int r;

        if (!claim)
                return error_set(error, -ENOENT,
                                 "no PersistentVolumeClaim \"%s\" in namespace \"%s\"; see: keelctl get pvc",
                                 name, namespace);
        if (user)
                return error_set(error, -EBUSY, "pod %s uses claim \"%s\"; first remove %s",
                                 pod_metadata(user)->name, name,
                                 user->record.spec->origin.workload ?: "the pod");
        if (dry_run)
                return 0;
        if (find_definition(claims, claim))
                return error_set(error, -EBUSY, "%s still defines claim \"%s\"; remove it there",
                                 find_definition(claims, claim)->file, name);

        r = access(claim_directory(claim).text, F_OK) < 0 && errno == ENOENT
                    ? 1
                    : directory_make(DELETED_DIR, 0700);
        if (r == 0 && rename(claim_directory(claim).text, FILE_PATH(DELETED_DIR "/%s", uid_new().text)) < 0)
                r = negative_errno();
        if (r < 0)
                return error_set(error, r, "cannot remove %s: %m", claim_directory(claim).text);
        start_removal(claims);

        r = checkpoint_remove(&claim_checkpoint, record_name(claim).hex);
        if (r < 0)
                return error_set(error, r, "cannot remove the claim's record: %m");
        log_info("Deleted claim %s/%s with its data.", namespace, name);
        policy_object_unref(claim->object);
        *claim = claims->all.items[--claims->all.count];
        return 0;
}

static bool is_lost(const Claim *claim) {
        return claim->has_directory && access(claim_directory(claim).text, F_OK) < 0 && errno == ENOENT;
}

static json_t *claim_to_json(const Claims *claims, const Claim *claim) {
        const PolicyObject *definition = find_definition(claims, claim);
        json_t *json = policy_object_to_json(claim->object), *metadata = json_object_get(json, "metadata");
        json_t *annotations = json_ensure_object(metadata, "annotations");

        (void) json_object_del(annotations, ANNOTATION_FILE);
        (void) json_object_set_new(annotations, ANNOTATION_FILE,
                                   json_text(definition ? definition->file : NULL));
        (void) json_object_set_new(annotations, ANNOTATION_DIRECTORY,
                                   json_string(claim_directory(claim).text));
        (void) json_object_set_new(metadata, "uid", json_string(claim->uid.text));
        (void) json_object_set_new(metadata, "creationTimestamp", json_timestamp(claim->created));
        (void) json_object_set_new(json_object_get(json, "spec"), "volumeName",
                                   json_sprintf("pvc-%s", claim->uid.text));
        (void) json_object_set_new(json, "status",
                                   json_pack("{s:s}", "phase",
                                             is_lost(claim)         ? "Lost"
                                             : claim->has_directory ? "Bound"
                                                                    : "Pending"));
        return json;
}

json_t *claims_to_json(const Claims *claims) {
        json_t *items = json_array();

        FOREACH_ITEM(claim, claims->all)
                json_append(&items, claim_to_json(claims, claim));
        return items;
}

int claims_check(const Pod *pod, const char *name, Error *error) {
        Claim *claim = find_claim(static_pod(pod)->owner->claims, pod_metadata(pod)->namespace, name);
        int r;

        if (!claim)
                return error_set(error, -ENOENT, "PersistentVolumeClaim \"%s\" not found; apply one", name);
        r = provision(claim, error);
        if (r >= 0 && is_lost(claim))
                return error_set(
                        error, -ENOENT,
                        "the data of claim \"%s\" is missing from %s; mount its disk or restore it, or create that directory to start empty",
                        name, claim_directory(claim).text);
        return r;
}

static int check_access_mode(const Pod *pod, const Claim *claim, Error *error) {
        const char *name = claim->object->metadata.name;

        FOREACH_POD(other, static_pod(pod)->owner->pods)
                if (other != pod &&
                    string_list_has(&claim->object->claim.access_modes, "ReadWriteOncePod") &&
                    find_volume(other, claim) &&
                    json_object_get(other->record.claims, find_volume(other, claim)->name) &&
                    other->state.volumes.setup != SETUP_ABSENT)
                        return error_set(error, -EBUSY,
                                         "claim \"%s\" is ReadWriteOncePod, and pod %s has it", name,
                                         pod_metadata(other)->name);
        return 0;
}

/* The answer is at hand, but a handler must not be called from within the fetch. */
typedef struct LocalFetch {
        const Pod *pod;
        FieldPath name;
        ClaimHandler handler;
        void *userdata;
        ClaimFetch **handle;
        Timer timer;
} LocalFetch;

void claims_cancel_fetch(const Pod *pod, ClaimFetch *fetch) {
        LocalFetch *local = (LocalFetch *) fetch;

        *local->handle = NULL;
        timer_done(&local->timer);
        free(local);
}

static void answer_fetch(void *userdata) {
        const LocalFetch fetch = *(LocalFetch *) userdata;
        const Claims *claims = static_pod(fetch.pod)->owner->claims;
        Claim *claim = find_claim(claims, pod_metadata(fetch.pod)->namespace, fetch.name.text);
        _cleanup_json_ json_t *object = NULL, *volume = NULL;
        Error error = { "out of memory" };

        claims_cancel_fetch(fetch.pod, userdata);
        if (claims_check(fetch.pod, fetch.name.text, &error) >= 0 && claim &&
            check_access_mode(fetch.pod, claim, &error) >= 0) {
                object = claim_to_json(claims, claim);
                volume = json_pack("{s:{s:s+}, s:{s:{s:s}, s:{s:s}}}", "metadata", "name", "pvc-",
                                   claim->uid.text, "spec", "claimRef", "uid", claim->uid.text, "local",
                                   "path", claim_directory(claim).text);
        }
        fetch.handler(fetch.userdata, object, volume, &error);
}

int claims_fetch(const Pod *pod, ClaimKind kind, const char *name, ClaimHandler handler, void *userdata,
                 ClaimFetch **handle) {
        LocalFetch *fetch;

        if (kind != CLAIM_PERSISTENT_VOLUME || pod->node->cluster)
                return -EOPNOTSUPP;

        fetch = NEW(LocalFetch, pod, field_path("%s", name), handler, userdata, handle);
        if (!fetch || timer_init(&fetch->timer, pod->node->event, answer_fetch, fetch) < 0) {
                free(fetch);
                return -ENOMEM;
        }
        timer_set(&fetch->timer, 0);
        *handle = (ClaimFetch *) fetch;
        return 0;
}

static int load(Claims *claims, const char *file_name) {
        const FieldPath name = field_path("%.*s", (int) (strlen(file_name) - strlen(".json")), file_name);
        _cleanup_(policy_object_unrefp) PolicyObject *object = NULL;
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *record = NULL;
        Claim claim = { .has_directory = true, .is_saved = true };

        (void) checkpoint_load(&claim_checkpoint, name.text, &record);
        if (kind_of(json_object_get(record, "object")) == KIND_CLAIM)
                claim.object = object =
                        policy_object_decode(json_object_get(record, "object"), NULL, &problems);
        claim.created = json_get_integer(record, "createdUsec");
        if (!object || !streq(record_name(&claim).hex, name.text) ||
            !name_is_uid(json_get_string(record, "uid")) ||
            TEXT_FORMAT(claim.uid.text, "%s", json_get_string(record, "uid")) < 0) {
                log_warning("Ignoring %s, which cannot be understood. Its data stays in " CLAIMS_DIR
                            ", for the next claim of its name.",
                            checkpoint_path(&claim_checkpoint, name.text).text);
                return 0;
        }

        if (!ARRAY_PUSH(claims->all, claim))
                return -ENOMEM;
        (void) TAKE_PTR(object);
        return 0;
}

Claims *claims_free(Claims *claims) {
        if (!claims)
                return NULL;

        work_free(claims->removal);
        FOREACH_ITEM(claim, claims->all)
                policy_object_unref(claim->object);
        free(claims->all.items);
        return mfree(claims);
}

Claims *claims_new(const Standalone *owner) {
        _cleanup_(names_done) Names names = {};
        Claims *claims = NEW(Claims, owner);
        int r = directory_list(claim_checkpoint.directory, &names);

        if (!claims || r == -ENOMEM)
                return claims_free(claims);
        if (r < 0)
                log_warning_errno(r, "Cannot read %s: %m", claim_checkpoint.directory);

        FOREACH_ITEM(name, names)
                if (endswith(*name, ".json") && load(claims, *name) < 0)
                        return claims_free(claims);
        if (access(DELETED_DIR, F_OK) == 0)
                start_removal(claims);
        return claims;
}
