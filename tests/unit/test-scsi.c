/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scratch.h"
#include "scsi/chap.h"
#include "scsi/file-system.h"
#include "scsi/iscsiadm.h"
#include "scsi/names.h"
#include "scsi/transport.h"

#define IQN "iqn.2001-04.com.example:a-lun-7"
#define TARGET(portal, fields) "iscsi: {targetPortal: '" portal "', iqn: '" IQN "', " fields "}"
#define ISCSI(fields) TARGET("192.0.2.9", fields)
#define VOLUME(source) ONE_CONTAINER("") "volumes: [{name: v, " source "}]"
#define V0 "spec.volumes[0]."

static void test_the_api_servers_rules(void **state) {
        static const PodFinding cases[] = {
                { VOLUME("iscsi: {iqn: '" IQN "'}"), V0 "iscsi.targetPortal", "required" },
                { VOLUME("iscsi: {targetPortal: a}"), V0 "iscsi.iqn", "required" },
                { VOLUME("iscsi: {targetPortal: a, iqn: iqn.2001-04.com.example}"), V0 "iscsi.iqn",
                  "not valid" },
                { VOLUME("iscsi: {targetPortal: a, iqn: eui.0123}"), V0 "iscsi.iqn", "not valid" },
                { VOLUME(ISCSI("lun: 256")), V0 "iscsi.lun", "255" },
                { VOLUME(ISCSI("initiatorName: ''")), V0 "iscsi.initiatorName", "not valid" },
                { VOLUME(ISCSI("chapAuthDiscovery: true")), V0 "iscsi.secretRef", "required" },
                { VOLUME("fc: {}"), V0 "fc.targetWWNs", "either" },
                { VOLUME("fc: {targetWWNs: [a], lun: 0, wwids: [a]}"), V0 "fc.targetWWNs", "either" },
                { VOLUME("fc: {targetWWNs: [a]}"), V0 "fc.lun", "needs a lun" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
}

static void test_text_stays_text(void **state) {
        static const PodFinding cases[] = {
                { VOLUME(TARGET("../x", "")), V0 "iscsi.targetPortal", "cannot connect" },
                { VOLUME(TARGET("-x", "")), V0 "iscsi.targetPortal", "cannot connect" },
                { VOLUME(TARGET("a:3260,1", "")), V0 "iscsi.targetPortal", "cannot connect" },
                { VOLUME(ISCSI("portals: ['2001:db8::1']")), V0 "iscsi.portals", "brackets" },
                { VOLUME(ISCSI("portals: ['[2001:db8::1']")), V0 "iscsi.portals", "brackets" },
                { VOLUME(ISCSI("portals: ['a:65536']")), V0 "iscsi.portals", "cannot connect" },
                { VOLUME("iscsi: {targetPortal: a, iqn: 'iqn.2001-04.a:/../..'}"), V0 "iscsi.iqn",
                  "file's name" },
                { VOLUME(ISCSI("initiatorName: \"iqn\\niqn.2001-04.a:b\"")), V0 "iscsi.initiatorName",
                  "file's name" },
                { VOLUME(ISCSI("iscsiInterface: '..'")), V0 "iscsi.iscsiInterface", "file's name" },
                { VOLUME(ISCSI("secretRef: {name: a/b}")), V0 "iscsi.secretRef.name", "no Secret can" },
                { VOLUME(ISCSI("fsType: fuse.sh")), V0 "iscsi.fsType", "not a type" },
                { VOLUME("fc: {wwids: [a], fsType: ../sh}"), V0 "fc.fsType", "not a type" },
                { VOLUME("fc: {wwids: ['..']}"), V0 "fc.wwids", "file's name" },
                { VOLUME("fc: {wwids: [a, '']}"), V0 "fc.wwids", "file's name" },
                { VOLUME("fc: {wwids: [volumeDevices]}"), V0 "fc.wwids", "no disk" },
                { VOLUME("fc: {targetWWNs: [a/b], lun: 0}"), V0 "fc.targetWWNs", "file's name" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_REFUSAL);
}

static int decode_persistent_volume(Arena *arena, const char *spec, Storage *ret, Error *error) {
        _cleanup_json_ json_t *object = json_from_text(AT("{metadata: {name: pv}, spec: {%s}}", spec)),
                              *trimmed = persistent_volume_trim(object);

        return persistent_volume_decode(arena, trimmed, ret, error);
}

static void test_persistent_volumes(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        Storage storage;
        Error error;

        assert_int_equal(decode_persistent_volume(
                                 &arena,
                                 "volumeMode: Block, " ISCSI(
                                         "chapAuthSession: true, secretRef: {namespace: ns, name: s}"),
                                 &storage, &error),
                         0);
        assert_true(storage.type == STORAGE_ISCSI && storage.is_block && !storage.read_only);
        expect_text("namespace", storage.chap_secret.namespace, "ns");
        expect_text("name", storage.chap_secret.name, "s");

        assert_int_equal(decode_persistent_volume(&arena, "mountOptions: ['noatime,ro'], fc: {wwids: [a]}",
                                                  &storage, &error),
                         0);
        assert_true(storage.type == STORAGE_FC && storage.read_only);
        expect_text("fsType", storage.scsi->fs_type, "ext4");

        assert_int_equal(decode_persistent_volume(&arena, "fc: {wwids: [a/b]}", &storage, &error), -EBADMSG);
        assert_non_null(strstr(error.message, "spec.fc.wwids"));
        assert_int_equal(decode_persistent_volume(&arena, "iscsi: {}", &storage, &error), -EBADMSG);
}

static void test_the_kubelets_names(void **state) {
        static const struct {
                const char *source, *handle, *unique_name;
        } cases[] = {
                { ISCSI(""), "iface-default/192.0.2.9:3260-" IQN "-lun-0", "iscsi/192.0.2.9:" IQN ":0" },
                { TARGET("san-iqn.example:860", "lun: 12, iscsiInterface: eth, portals: [b]"),
                  "iface-eth/san-iqn.example:860-" IQN "-lun-12", "iscsi/san-iqn.example:860:" IQN ":12" },
                { TARGET("[2001:db8::1]:3260", "lun: 1"), "iface-default/[2001:db8::1]:3260-" IQN "-lun-1",
                  "iscsi/[2001:db8::1]:3260:" IQN ":1" },
                { ISCSI("lun: 2, initiatorName: '" IQN "'"),
                  "iface-192.0.2.9:3260:pv/192.0.2.9:3260-" IQN "-lun-2", "iscsi/192.0.2.9:" IQN ":2" },
                { "fc: {targetWWNs: [a1, b2], lun: 3}", "a1-b2-lun-3", "fc/[a1 b2]:3" },
                { "fc: {wwids: ['1ATA x-y', b2]}", "1ATA_x-y-b2", "fc/[1ATA x-y b2]" },
                { "fc: {wwids: ['1ATA x-y']}", "1ATA_x-y", "fc/[1ATA x-y]" },
        };
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_ITEM(c, CASES(cases)) {
                ScsiSource parsed;
                Storage storage;

                assert_int_equal(decode_persistent_volume(&arena, c->source, &storage, &(Error){}), 0);
                expect_text(c->source, scsi_handle(&arena, storage.scsi, "pv", false), c->handle);
                expect_text(c->source, scsi_handle(&arena, storage.scsi, "pv", true),
                            AT("volumeDevices/%s", c->handle));
                expect_text(c->source, scsi_unique_name(&arena, storage.scsi),
                            AT("kubernetes.io/%s", c->unique_name));

                assert_true(scsi_handle_parse(&arena, storage.scsi->kind, AT("volumeDevices/%s", c->handle),
                                              &parsed));
                expect_text(c->source, scsi_handle(&arena, &parsed, "", false), c->handle);
                expect_text(c->source, parsed.iqn, storage.scsi->iqn);

                FOREACH_ITEM(other, CASES(cases))
                        expect_int(other->unique_name,
                                   scsi_handle_has_unique_name(storage.scsi->kind, c->handle,
                                                               AT("kubernetes.io/%s", other->unique_name)),
                                   other == c);
        }
        assert_false(scsi_handle_parse(&arena, SCSI_ISCSI, "iface-default/lost+found", &(ScsiSource){}));
        assert_false(scsi_handle_parse(&arena, SCSI_ISCSI, "other/a:1-" IQN "-lun-0", &(ScsiSource){}));
}

static void test_only_a_blank_device_is_formatted(void **state) {
        static const struct {
                int status;
                const char *output, *fs_type;
                bool read_only;
                int expected; /* a Preparation or an error */
        } cases[] = {
                { 2, "", "ext4", false, PREPARE_FORMAT },
                { 2, "", "ext4", true, -EROFS },
                { 2, "blkid: error: /dev/sdb: No such device or address\n", "ext4", false, -EIO },
                { 8, "", "ext4", false, -EIO },
                { 203, "", "ext4", false, -EIO },
                { 0, "", "ext4", false, -EIO },
                { 0, "DEVNAME=/dev/sdb\nPTTYPE=gpt\n", "ext4", false, -EMEDIUMTYPE },
                { 0, "DEVNAME=/dev/sdb\nTYPE=LVM2_member\n", "ext4", false, -EMEDIUMTYPE },
                { 0, "TYPE=ext4\n", "proc", false, -EMEDIUMTYPE },
                { 0, "LABEL=TYPE=xfs\nSEC_TYPE=ext2\nTYPE=ext3\n", "xfs", false, -EMEDIUMTYPE },
                { 0, "SEC_TYPE=ext2\nTYPE=ext3\n", "ext4", false, PREPARE_CHECK },
                { 0, "TYPE=xfs", "xfs", true, PREPARE_NOTHING },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                const DeviceMount mount = { "/dev/sdb", "/d", c->fs_type, .read_only = c->read_only };
                Preparation preparation = PREPARE_NOTHING;
                int r = device_choose_preparation(&mount, &(CommandOutput){ c->status, (char *) c->output },
                                                  &preparation, &(Error){});

                expect_int(c->output, r ?: (int) preparation, c->expected);
        }
}

static int format_password(const char *password, char **ret, Error *error) {
        _cleanup_json_ json_t *json =
                json_pack("{s:{s:s, s:s, s:s}}", "stringData", CHAP_SESSION "username", "me",
                          CHAP_SESSION "password", password, CHAP_DISCOVERY "password", "other");
        _cleanup_(data_object_freep) DataObject *secret = data_object_decode(OBJECT_SECRET, json);

        return chap_format(secret, CHAP_SESSION, ret, error);
}

static void test_a_password_adds_no_setting(void **state) {
        _cleanup_free_ char *lines = NULL, *too_long = text_repeat("", "x", 256, "");
        Error error;

        assert_int_equal(format_password(" a = #b\n", &lines, &error), 0);
        expect_text(
                "lines", lines,
                "node.session.auth.authmethod = CHAP\nnode.session.auth.username = me\nnode.session.auth.password = a = #b\n");

        assert_int_equal(format_password("sesame\nnode.startup = automatic", &lines, &error), -EINVAL);
        assert_null(strstr(error.message, "sesame"));
        assert_int_equal(format_password(too_long, &lines, &error), -EINVAL);
        assert_int_equal(format_password(too_long + 1, &lines, &error), 0);
        assert_true(endswith(lines, AT("%s\n", too_long + 1)));
}

static void test_discovery(void **state) {
        static const char output[] = "iscsiadm: a warning, perhaps\n192.0.2.9:3260,1 " IQN
                                     "0\n192.0.2.9:3260,2 " IQN "\n[2001:db8:0::1]:860,3 " IQN;
        Portal found;
        int64_t tag;

        assert_true(iscsi_find_discovered(output, IQN, &(Portal){ "192.0.2.9", 3260 }, &found, &tag));
        assert_int_equal(tag, 2);
        assert_true(iscsi_find_discovered(output, IQN, &(Portal){ "2001:db8::1", 860 }, &found, &tag));
        expect_text("host", found.host, "2001:db8:0::1");
        assert_false(iscsi_find_discovered(output, IQN, &(Portal){ "192.0.2.9", 860 }, &found, &tag));
}

static void test_an_interface_is_copied_without_its_names(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        StringList arguments = {};

        iscsi_add_interface_settings(
                &arena,
                "# BEGIN RECORD\niface.iscsi_ifacename = default\niface.hwaddress = <empty>\niface.transport_name = tcp\niface.initiatorname = " IQN
                "\n",
                &arguments);
        assert_int_equal(arguments.count, 4);
        expect_text("name", arguments.items[1], "iface.transport_name");
        expect_text("value", arguments.items[3], "tcp");
        assert_null(arguments.items[4]);
}

static void test_a_session_stays_for_any_disk_in_use(void **state) {
        SessionDisk disks[] = { { 0, NULL }, { 1, NULL }, { 257, "sdc" } };
        const Session session = { .disks = { disks, 2 } };

        assert_false(iscsi_session_is_needed(&session, &(Luns){ .has[2] = true }));
        assert_true(iscsi_session_is_needed(&session, &(Luns){ .has[1] = true }));
        assert_true(iscsi_session_is_needed(&(Session){ .disks = { disks, 3 } }, &(Luns){}));
}

static void test_udevs_links(void **state) {
        const char *wwns[] = { "a1", "b.*" }, *wwids[] = { "1ATA x" };
        const ScsiSource by_wwn = { SCSI_FC, .lun = { true, 1 }, .target_wwns = { wwns, 2 } },
                         by_wwid = { SCSI_FC, .wwids = { wwids, 1 } };

        assert_true(fc_link_matches(&by_wwn, "pci-0000:41:00.0-fc-0xa1-lun-1"));
        assert_true(fc_link_matches(&by_wwn, "fc-0xa1-lun-1"));
        assert_false(fc_link_matches(&by_wwn, "pci-0000:41:00.0-fc-0xa1-lun-12"));
        assert_false(fc_link_matches(&by_wwn, "pci-0000:41:00.0-fc-0xa1-lun-1-part1"));
        assert_false(fc_link_matches(&by_wwn, "pci-0000:41:00.0-fc-0xb2-lun-1"));
        assert_true(fc_link_matches(&by_wwid, "scsi-1ATA_x"));
        assert_false(fc_link_matches(&by_wwid, "scsi-1ATA_x-part1"));
}

static void test_directories_are_found_and_only_empty_ones_removed(void **state) {
        const ScsiVolume volume = { SCSI_ISCSI, "iface-a/x", "./iface-a/x" };
        _cleanup_(arena_done) Arena arena = {};
        StringList handles;

        make_directory("iface-a/x", 0750);
        make_directory("volumeDevices/iface-b/y", 0750);
        make_empty_file("iface-a/x/" ISCSI_DATA_FILE, 0600);
        make_empty_file("iface-a/x/data", 0600);
        assert_int_equal(scsi_list_handles(&arena, SCSI_ISCSI, ".", &handles), 0);
        assert_int_equal(handles.count, 2);
        expect_text("first", handles.items[0], "iface-a/x");
        expect_text("second", handles.items[1], "volumeDevices/iface-b/y");

        assert_int_equal(scsi_directory_remove(&volume, &(Error){}), -ENOTEMPTY);
        assert_int_equal(unlink("iface-a/x/data") ?: scsi_directory_remove(&volume, &(Error){}), 0);
        expect_mode("iface-a", 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_the_api_servers_rules),
                cmocka_unit_test(test_text_stays_text),
                cmocka_unit_test(test_persistent_volumes),
                cmocka_unit_test(test_the_kubelets_names),
                cmocka_unit_test(test_only_a_blank_device_is_formatted),
                cmocka_unit_test(test_a_password_adds_no_setting),
                cmocka_unit_test(test_discovery),
                cmocka_unit_test(test_an_interface_is_copied_without_its_names),
                cmocka_unit_test(test_a_session_stays_for_any_disk_in_use),
                cmocka_unit_test(test_udevs_links),
                IN_SCRATCH_DIRECTORY(test_directories_are_found_and_only_empty_ones_removed),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
