/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Nothing here mounts anything: that is left to the guest. */
#include "base/work.h"
#include "scratch.h"
#include "volume/empty-dir.h"
#include "volume/host-path.h"
#include "volume/local.h"
#include "volume/mount.h"
#include "volume/removal.h"
#include "volume/volumes.h"

#define MOUNTING(list) "containers: [{name: c, image: i, volumeMounts: [" list "]}], "
#define MOUNT(name) "{name: " name ", mountPath: /" name "}, "
#define CLAIM(name, more) "{name: " name ", persistentVolumeClaim: {claimName: c, " more "}}, "
#define PV(name, source) name ": {metadata: {name: pv}, spec: {" source "}}, "
#define NFS "nfs: {server: s, path: /e}"
#define LOCAL "local: {path: /l}"
#define SCRATCH_DIR "pod/volumes/kubernetes.io~empty-dir/a"

typedef struct Fixture {
        Arena arena;
        PodRecord record;
        PodState pod;
        VolumeSetups setups;
        Error error;
} Fixture;

static void fixture_done(Fixture *f) {
        arena_done(&f->arena);
        pod_state_done(&f->pod);
        pod_record_done(&f->record);
}

/* These return what volumes_plan() does. */
static int plan_again(Fixture *f, const ContainerState *added) {
        _cleanup_(config_freep) Config *config = config_from_settings("");

        return volumes_plan(&f->arena, &f->record, &f->pod, added, config, &(Machine){ .memory_bytes = GIB },
                            &f->setups, &f->error);
}

static int plan(Fixture *f, const char *fields, const char *claims) {
        f->record = (PodRecord){
                .spec = pod_from_spec(fields),
                .directory = strdup("pod"),
                .claims = claims ? json_from_text(claims) : NULL,
        };
        assert_int_equal(pod_state_init(&f->pod, f->record.spec), 0);
        return plan_again(f, NULL);
}

static void test_paths_are_the_kubelets(void **state) {
        static const struct {
                const char *volume, *claims, *name, *path;
                bool read_only, selinux_relabel;
        } cases[] = {
                { "{name: a}", NULL, "a", SCRATCH_DIR, false, true },
                { "{name: a, secret: {secretName: s}}", NULL, "a", "pod/volumes/kubernetes.io~secret/a",
                  true, true },
                { "{name: a, hostPath: {path: /h}}", NULL, "a", "/h" },
                { "{name: a, " NFS "}", NULL, "a", "pod/volumes/kubernetes.io~nfs/a" },
                { CLAIM("a", ""), "{" PV("a", NFS) "}", "pv", "pod/volumes/kubernetes.io~nfs/pv" },
                { CLAIM("a", ""), "{" PV("a", LOCAL) "}", "pv", "pod/volumes/kubernetes.io~local-volume/pv",
                  false, true },
                { CLAIM("a", ""), "{" PV("a", LOCAL ", mountOptions: ['noexec,ro']") "}", "pv",
                  "pod/volumes/kubernetes.io~local-volume/pv", true, false },
                { CLAIM("a", "readOnly: true"), "{" PV("a", "hostPath: {path: /h}") "}", "pv", "/h", true },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(fixture_done) Fixture f = {};
                _cleanup_free_ char *fields =
                        text_printf(MOUNTING(MOUNT("a")) "volumes: [{name: unused}, %s]", c->volume);

                expect_int(c->volume, plan(&f, fields, c->claims), 0);
                expect_int(c->volume, (int64_t) f.setups.count, 1);
                FOREACH_ITEM(setup, f.setups) {
                        expect_text(c->volume, setup->location.name, c->name);
                        expect_text(c->volume, setup->location.path, c->path);
                        expect_int(c->volume, setup->location.read_only, c->read_only);
                        expect_int(c->volume, setup->location.selinux_relabel, c->selinux_relabel);
                }
        }
}

static void test_one_claim_is_mounted_once(void **state) {
        _cleanup_(fixture_done) Fixture f = {};

        assert_int_equal(plan(&f,
                              MOUNTING(MOUNT("a") MOUNT("b")) "volumes: [" CLAIM("a", "readOnly: true")
                                      CLAIM("b", "") "]",
                              "{" PV("a", LOCAL) PV("b", LOCAL) "}"),
                         0);
        assert_int_equal(f.setups.count, 1);
        FOREACH_ITEM(setup, f.setups)
                assert_false(setup->location.read_only);
}

static void test_two_exports_never_share_a_path(void **state) {
        _cleanup_(fixture_done) Fixture f = {};

        assert_int_equal(
                plan(&f, MOUNTING(MOUNT("a") MOUNT("pv")) "volumes: [" CLAIM("a", "") "{name: pv, " NFS "}]",
                     "{" PV("a", NFS) "}"),
                -EEXIST);
}

static void test_a_volume_that_only_an_ephemeral_container_mounts(void **state) {
        _cleanup_(fixture_done) Fixture f = {};
        ContainerState *regular, *ephemeral;

        assert_int_equal(
                plan(&f,
                     "containers: [{name: c, image: i, volumeMounts: [" MOUNT(
                             "a") "]}, "
                                  "{name: e, image: i, volumeMounts: [" MOUNT("a") MOUNT(
                                          "b") "]}], "
                                               "volumes: [{name: a, hostPath: {path: /missing/a, type: File}}, "
                                               "{name: b, hostPath: {path: /missing/b, type: File}}]",
                     NULL),
                0);
        f.record.spec->all_containers.items[1].kind = CONTAINER_EPHEMERAL;
        regular = &f.pod.containers.items[0];
        ephemeral = &f.pod.containers.items[1];
        FOREACH_ITEM(container, f.pod.containers)
                container_await_volumes(f.record.spec, container);
        assert_true(ephemeral->lacks_volumes && !regular->lacks_volumes);

        /* The pod does not wait for it. */
        f.pod.sandbox.state = regular->current.state = RUN_RUNNING;
        assert_int_equal(plan_again(&f, NULL) ?: volumes_set_up(&f.record, &f.setups, &f.error), 0);
        assert_int_equal(f.setups.count, 1);

        /* It is checked although the pod runs, until its container has had it. */
        assert_int_equal(plan_again(&f, ephemeral) ?: volumes_set_up(&f.record, &f.setups, &f.error),
                         -ENOENT);
        assert_non_null(startswith(f.error.message, "volume \"b\""));
        ephemeral->current.state = RUN_RUNNING;
        assert_int_equal(plan_again(&f, ephemeral) ?: volumes_set_up(&f.record, &f.setups, &f.error), 0);

        f.pod.sandbox.state = RUN_EXITED;
        assert_int_equal(plan_again(&f, NULL) ?: volumes_set_up(&f.record, &f.setups, &f.error), -ENOENT);
}

static void test_a_volume_can_name_a_group(void **state) {
        _cleanup_(fixture_done) Fixture f = {};
        const char *claims =
                "{a: {metadata: {name: pv, annotations: {pv.beta.kubernetes.io/gid: '7'}}, spec: {" NFS
                "}}}";

        assert_int_equal(
                plan(&f, MOUNTING(MOUNT("a")) "volumes: [" CLAIM("a", "") CLAIM("unused", "") "]", claims),
                0);
        assert_int_equal(volume_group(&f.arena, &f.record, pod_find_volume(f.record.spec, "a")).value, 7);
        assert_false(volume_group(&f.arena, &f.record, pod_find_volume(f.record.spec, "unused")).set);
}

static void test_the_size_of_huge_pages(void **state) {
        static const struct {
                const char *medium, *limits;
                int64_t bytes;
        } cases[] = {
                { "HugePages", "hugepages-2Mi: 4Mi", 2 * MIB },
                { "HugePages-1Gi", "hugepages-2Mi: 4Mi, hugepages-1Gi: 1Gi", GIB },
                { "HugePages", "hugepages-2Mi: 4Mi, hugepages-1Gi: 1Gi", -EINVAL },
                { "HugePages-1Gi", "hugepages-2Mi: 4Mi", -EINVAL },
                { "HugePages", "", -EINVAL },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *fields = text_printf(
                        ONE_CONTAINER(
                                LIMITS("memory: 1Gi, %s")) "volumes: [{name: a, emptyDir: {medium: %s}}]",
                        c->limits, c->medium);
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(fields);
                int64_t bytes = 0;
                int r = empty_dir_page_bytes(spec, &spec->volumes.items[0], &bytes, &(Error){});

                expect_int(fields, r < 0 ? r : bytes, c->bytes);
        }
}

static void test_host_path_types(void **state) {
        static const struct {
                const char *path;
                HostPathType type;
                int result;
        } cases[] = {
                { "missing", HOST_PATH_UNCHECKED, 0 },
                { "missing", HOST_PATH_DIRECTORY, -ENOENT },
                { "missing", HOST_PATH_FILE, -ENOENT },
                { "missing/file", HOST_PATH_FILE_OR_CREATE, -ENOENT },
                { "a/b", HOST_PATH_DIRECTORY_OR_CREATE, 0 },
                { "a/file", HOST_PATH_FILE_OR_CREATE, 0 },
                { "a/file", HOST_PATH_FILE, 0 },
                { "a/file", HOST_PATH_DIRECTORY_OR_CREATE, -EINVAL },
                { "a/file", HOST_PATH_SOCKET, -EINVAL },
                { "link", HOST_PATH_DIRECTORY, 0 },
                { "/dev/null", HOST_PATH_CHAR_DEVICE, 0 },
                { "/dev/null", HOST_PATH_BLOCK_DEVICE, -EINVAL },
        };

        make_link("link", "a/b");
        FOREACH_ITEM(c, CASES(cases))
                expect_int(AT("%s as %s", c->path, host_path_type_names[c->type]),
                           host_path_prepare(c->path, c->type, &(Error){}), c->result);
        expect_mode("missing", 0);
        expect_mode("a/b", S_IFDIR | 0755);
        expect_mode("a/file", S_IFREG | 0644);
}

static void test_a_host_path_file_that_is_gone_is_not_made_a_directory(void **state) {
        _cleanup_(fixture_done) Fixture f = {};

        make_empty_file("file", 0644);
        assert_int_equal(plan(&f,
                              AT(MOUNTING(MOUNT("a")) "volumes: [{name: a, hostPath: {path: %s/file}}]",
                                 (const char *) *state),
                              NULL),
                         0);
        assert_int_equal(f.setups.count, 1);
        FOREACH_ITEM(setup, f.setups) {
                assert_int_equal(host_path_ops.check(&setup->location, &f.error), 0);
                expect_mode("pod/plugins/kubernetes.io~host-path/a/not-a-directory", S_IFREG | 0644);
                assert_int_equal(unlink("file"), 0);
                assert_int_equal(host_path_ops.check(&setup->location, &f.error), -ENOENT);
        }
}

static void test_a_config_map_is_a_wrapped_empty_dir(void **state) {
        _cleanup_(fixture_done) Fixture f = {};

        assert_int_equal(plan(&f, MOUNTING(MOUNT("a")) "volumes: [{name: a, configMap: {name: m}}]", NULL),
                         0);
        assert_int_equal(volumes_set_up(&f.record, &f.setups, &f.error), 0);
        expect_mode("pod/volumes/kubernetes.io~configmap/a", S_IFDIR | 0777);
        expect_mode("pod/plugins/kubernetes.io~empty-dir/wrapped_a/ready", S_IFREG | 0644);
}

/* The NFS kind's tear-down removes an empty mount point, which shows whether it ran. */
static void test_unmounting_memory_leaves_other_volumes(void **state) {
        const PodRecord record = { .directory = (char *) "pod" };

        make_directory(SCRATCH_DIR, 0755);
        make_directory("pod/volumes/kubernetes.io~nfs/b", 0750);
        assert_int_equal(volumes_unmount_in_memory(&record, &(Error){}), 0);
        expect_mode(SCRATCH_DIR, S_IFDIR | 0755);
        expect_mode("pod/volumes/kubernetes.io~nfs/b", S_IFDIR | 0750);
}

static void test_a_local_volume_is_a_directory(void **state) {
        make_empty_file("file", 0644);
        assert_int_equal(local_check(&(Storage){ .name = "pv", .path = "." }, &(Error){}), 0);
        assert_int_equal(local_check(&(Storage){ .name = "pv", .path = "file" }, &(Error){}), -ENOTDIR);
        assert_int_equal(local_check(&(Storage){ .name = "pv", .path = "missing" }, &(Error){}), -ENOENT);
}

static int lock_through_link(void *userdata, Error *error) {
        _cleanup_close_ int fd = local_lock(&(Storage){ .path = "link" }, "lock");

        return MIN(fd, 0);
}

static void on_locked(void *userdata, int result, const Error *error) {
        *(int *) userdata = result;
}

/* In a Work that is cancelled at once, so that it never waits. */
static int try_lock(void) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        Work *work = NULL;
        int result = 1;

        assert_true(sd_event_new(&event) >= 0);
        assert_true(work_start(event, lock_through_link, on_locked, &result, &work) >= 0);
        work_cancel(work);
        while (work)
                assert_true(sd_event_run(event, UINT64_MAX) >= 0);
        return result;
}

static void test_a_local_directory_is_locked_under_any_name(void **state) {
        _cleanup_close_ int fd = -EBADF, other_fd = -EBADF;

        make_directory("a", 0755);
        make_directory("b", 0755);
        make_link("link", "a");

        fd = local_lock(&(Storage){ .path = "a" }, "lock");
        other_fd = local_lock(&(Storage){ .path = "b" }, "lock");
        assert_true(fd >= 0 && other_fd >= 0);
        assert_int_equal(try_lock(), -ECANCELED);

        safe_close(TAKE_FD(fd));
        assert_int_equal(try_lock(), 0);
}

static void test_an_empty_dir_is_set_up_once(void **state) {
        _cleanup_(fixture_done) Fixture f = {};

        assert_int_equal(plan(&f,
                              AT(MOUNTING(MOUNT("a")) "volumes: [{name: a}], securityContext: {fsGroup: %u}",
                                 getegid()),
                              NULL),
                         0);
        assert_int_equal(volumes_set_up(&f.record, &f.setups, &f.error), 0);
        expect_mode("pod", S_IFDIR | 0750);
        expect_mode(SCRATCH_DIR, S_IFDIR | 02777);
        expect_mode("pod/plugins/kubernetes.io~empty-dir/a/ready", S_IFREG | 0644);

        assert_int_equal(chmod(SCRATCH_DIR, 0700), 0);
        assert_int_equal(volumes_set_up(&f.record, &f.setups, &f.error), 0);
        expect_mode(SCRATCH_DIR, S_IFDIR | 0700);
}

static void test_termination_messages_outlive_the_volumes(void **state) {
        const PodRecord record = { .directory = (char *) "pod" };
        Error error;

        make_directory(SCRATCH_DIR "/deep", 0755);
        make_directory("pod/volumes/kubernetes.io~nfs/never-mounted", 0750);
        make_directory("pod/volume-subpaths/a/c/0", 0750);
        make_directory("pod/containers/c", 0750);
        make_empty_file("pod/containers/c/message", 0666);
        make_directory("outside/kept", 0755);
        make_link(SCRATCH_DIR "/link", AT("%s/outside", (const char *) *state));

        assert_int_equal(volumes_remove(&record, &error), 0);
        expect_mode("pod/volumes", 0);
        expect_mode("pod/volume-subpaths", 0);
        expect_mode("pod/containers/c/message", S_IFREG | 0666);
        expect_mode("outside/kept", S_IFDIR | 0755);

        assert_int_equal(pod_directory_remove(&record, &error), 0);
        expect_mode("pod", 0);
        assert_int_equal(volumes_remove(&record, &error) ?: pod_directory_remove(&record, &error), 0);
}

/* Making a mount needs privileges, so this borrows one. */
static void test_mounts_are_found(void **state) {
        _cleanup_free_ char *found = NULL;

        assert_int_equal(mount_find_below(".", NULL, &found), 0);
        assert_int_equal(mount_find_below("missing", NULL, &found), 0);
        assert_false(mount_exists("."));
        if (!mount_exists("/dev/pts"))
                skip();

        make_link("link", "/dev");
        assert_int_equal(mount_find_below("link", NULL, &found), 1);
        assert_non_null(startswith(found, "/dev/"));
        assert_false(mount_exists("link"));

        assert_true(mount_is_bind_of("link/pts", "/dev/pts"));
        assert_false(mount_is_bind_of(".", "/dev/pts"));
        assert_false(mount_is_bind_of(".", "."));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_paths_are_the_kubelets),
                cmocka_unit_test(test_one_claim_is_mounted_once),
                cmocka_unit_test(test_two_exports_never_share_a_path),
                IN_SCRATCH_DIRECTORY(test_a_volume_that_only_an_ephemeral_container_mounts),
                cmocka_unit_test(test_a_volume_can_name_a_group),
                cmocka_unit_test(test_the_size_of_huge_pages),
                IN_SCRATCH_DIRECTORY(test_host_path_types),
                IN_SCRATCH_DIRECTORY(test_a_host_path_file_that_is_gone_is_not_made_a_directory),
                IN_SCRATCH_DIRECTORY(test_a_config_map_is_a_wrapped_empty_dir),
                IN_SCRATCH_DIRECTORY(test_unmounting_memory_leaves_other_volumes),
                IN_SCRATCH_DIRECTORY(test_a_local_volume_is_a_directory),
                IN_SCRATCH_DIRECTORY(test_a_local_directory_is_locked_under_any_name),
                IN_SCRATCH_DIRECTORY(test_an_empty_dir_is_set_up_once),
                IN_SCRATCH_DIRECTORY(test_termination_messages_outlive_the_volumes),
                IN_SCRATCH_DIRECTORY(test_mounts_are_found),
        };

        umask(022);
        return cmocka_run_group_tests(tests, NULL, NULL);
}
