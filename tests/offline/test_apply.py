# SPDX-License-Identifier: GPL-2.0-or-later
"""What keelctl apply and delete do to the node's directories."""
import json
from pathlib import Path

CLASS = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, globalDefault: true}\n"
SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}, stringData: {pin: '0123'}}\n"


def pod(name, image="a", labels=None, **spec):
    return json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels},
                       "spec": {"containers": [{"name": "c", "image": image}]} | spec}) + "\n"


def apply(keelctl, *documents, flags=(), status=0):
    return keelctl("apply", *flags, "-f", "-", stdin="---\n".join(documents), status=status)


def node_files():
    return {str(path): path.read_text() for path in [*Path().glob("pods/*"), *Path().glob("policy/*")]}


def test_each_object_gets_a_file(keelctl):
    given = [pod("web", priorityClassName="high"), CLASS, SECRET]

    assert "pod/web created (dry run)" in apply(keelctl, *given, flags=["--dry-run"])
    assert node_files() == {}
    assert apply(keelctl, *given).splitlines() == [
        "priorityclass/high created: policy/priorityclass_high.yaml", "secret/s created: policy/secret_shop_s.yaml",
        "pod/web created: pods/web.yaml"]
    assert {name: Path(name).stat().st_mode & 0o777 for name in node_files()} == {
        "policy/priorityclass_high.yaml": 0o644, "policy/secret_shop_s.yaml": 0o600, "pods/web.yaml": 0o600}
    assert apply(keelctl, *given).count("unchanged") == 3

    assert keelctl("delete", "-f", "-", stdin="---\n".join(given)).count("deleted") == 3
    assert node_files() == {}


def test_an_object_is_replaced_where_it_is(keelctl):
    Path("pods").mkdir()
    Path("elsewhere").write_text(pod("web"))
    Path("elsewhere").chmod(0o640)
    Path("pods/10-mine").symlink_to("../elsewhere")

    with open("elsewhere") as reader:
        assert apply(keelctl, "# mine\n" + pod("web", "b")).splitlines() == [
            "warning: pod/web has another spec, so a new pod replaces it once that can start",
            "pod/web configured: pods/10-mine"]
        assert reader.read() == pod("web")
    assert node_files() == {"pods/10-mine": "# mine\n" + pod("web", "b")}
    assert Path("pods/10-mine").is_symlink() and Path("elsewhere").stat().st_mode & 0o777 == 0o640


def test_any_objection_leaves_everything_as_it_was(keelctl):
    apply(keelctl, CLASS)
    Path("pods").mkdir()
    Path("pods/both").write_text(pod("one") + "---\n" + pod("two"))
    Path("pods/torn.yaml").write_text("kind: [")
    before = node_files()

    for document, words in [
        (pod("bad", hostNetwrok=True), 'did you mean "hostNetwork"'),
        (pod("../up"), "metadata.name"),
        (pod("bad", runtimeClassName="none"), "not found"),
        (pod("one", "b"), "pods/both, which holds other objects too"),
        (pod("torn"), "pods/torn.yaml, which holds something else or cannot be read"),
        (CLASS.replace("high", "higher"), '"high" is the default already'),
    ]:
        assert words in apply(keelctl, pod("good"), document, status=1)
    assert "holds other objects too" in keelctl("delete", "pod", "one", status=1)
    assert "unless it is pods/torn.yaml" in keelctl("delete", "pod/one", "pod/two", "pod/torn", status=1)
    assert node_files() == before

    keelctl("delete", "pods", "one", "two")
    assert "pods/both" not in node_files()


def test_a_last_block_keeps_its_value(keelctl):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: |\n    hunter2"
    apply(keelctl, secret)
    assert "unchanged" in apply(keelctl, secret)


def test_a_uid_is_not_used_twice(keelctl):
    exported = pod("one").replace('"labels"', '"uid": "u", "labels"')
    apply(keelctl, exported)
    assert "has the metadata.uid of pod/one" in apply(keelctl, exported.replace("one", "two"), status=1)


def test_a_copied_file_is_deleted_whole(keelctl):
    text = pod("web") + "---\n{apiVersion: v1, kind: Service, metadata: {name: web}}\n"
    Path("pods").mkdir()
    Path("pods/chart.yaml").write_text(text)
    keelctl("delete", "-f", "-", stdin=text)
    assert node_files() == {}


def test_names_that_make_poor_file_names(keelctl):
    names = ["a" * 253, "web.dpkg-old"]
    apply(keelctl, *map(pod, names))
    assert keelctl("check", "pods").count("ok: ") == 2
    keelctl("delete", "pod", *names)
    assert node_files() == {}


def test_delete_by_label(keelctl):
    apply(keelctl, pod("a", labels={"tier": "web"}), pod("b", labels={"tier": "db"}), pod("c"))
    keelctl("delete", "pods", "-l", "", status=2)
    keelctl("delete", "pods", status=2)
    assert "Nothing matches" in keelctl("delete", "pods", "-n", "other", "-l", "tier")

    changes = json.loads(keelctl("delete", "pods", "-l", "tier in (web,cache)", "-o", "json"))["changes"]
    assert changes == [{"kind": "Pod", "namespace": "default", "name": "a", "outcome": "deleted",
                        "file": "pods/a.yaml"}]
    assert sorted(node_files()) == ["pods/b.yaml", "pods/c.yaml"]


SHOP = Path(__file__).parents[1] / "application/shop.yaml"
SKIP = ["--skip", "NetworkPolicy"]


def test_a_bundle_stops_at_a_network_policy_until_that_is_skipped(keelctl):
    assert "--skip NetworkPolicy" in keelctl("apply", "--skip", "Ingress", "-f", SHOP, status=1)
    assert node_files() == {}

    output = keelctl("apply", *SKIP, "-n", "store", "-f", SHOP)
    assert output.count("skipped") == 4 and output.count(" created: ") == 12
    assert output.rindex("service/") < output.index("deployment/")
    assert "namespace: store" in node_files()["pods/deployment_store_shop-web.yaml"]
    assert Path("pods/deployment_store_shop-web.yaml").stat().st_mode & 0o777 == 0o600
    assert keelctl("apply", *SKIP, "-n", "store", "-f", SHOP).count(" unchanged: ") == 12
    assert "leave out -n" in keelctl("apply", "-n", "other", "-f", "pods", status=1)

    assert "the data of persistentvolumeclaim/shop-uploads stays" in keelctl("delete", "-n", "store", "-f", SHOP)
    assert node_files() == {}


def test_an_error_in_a_template_has_its_line(keelctl):
    lines = SHOP.read_text().splitlines()
    index = lines.index("              memory: 64Mi")
    lines[index] = lines[index].replace("64Mi", "64MB")
    assert f"-:{index + 1}: spec.template.spec.containers[0].resources.limits.memory: " in \
        apply(keelctl, "\n".join(lines) + "\n", flags=SKIP, status=1)


def test_diff_shows_fields_and_hides_secrets(keelctl):
    apply(keelctl, pod("web"), SECRET)
    before = node_files()
    assert keelctl("diff", "-f", "-", stdin=pod("web")) == ""
    assert keelctl("diff", "-f", "-", stdin=f"{pod('web', 'b')}---\n{SECRET.replace('0123', '4567')}",
                   status=1).splitlines() == [
        "pod/web would be configured: pods/web.yaml", '  - spec.containers[0].image: "a"',
        '  + spec.containers[0].image: "b"', "secret/s would be configured: policy/secret_shop_s.yaml",
        "  - stringData.pin: (hidden)", "  + stringData.pin: (hidden)"]
    keelctl("diff", "-f", "-", stdin="kind: [", status=2)
    assert node_files() == before


def test_pruning_keeps_to_its_labels_and_namespaces(keelctl):
    ours = {"set": "a"}
    apply(keelctl, pod("kept", labels=ours), pod("old", labels=ours), pod("other"))
    apply(keelctl, pod("far", labels=ours), flags=["-n", "far"])
    apply(keelctl, pod("kept", labels=ours), flags=["--prune"], status=2)
    apply(keelctl, pod("kept", labels=ours), flags=["--prune", "-l", ""], status=2)

    assert "pod/old deleted" in apply(keelctl, pod("kept", labels=ours), flags=["--prune", "-l", "set=a"])
    assert sorted(node_files()) == ["pods/kept.yaml", "pods/other.yaml", "pods/pod_far_far.yaml"]


def test_only_apply_generates_a_name(keelctl):
    text = pod("task-").replace('"name": "task-"', '"generateName": "task-"')
    apply(keelctl, text, text)
    assert [len(name) for name in node_files()] == [len("pods/task-12345.yaml")] * 2
    keelctl("check", "pods")
    assert "metadata.generateName: only" in keelctl("check", "-", stdin=text, status=1)
