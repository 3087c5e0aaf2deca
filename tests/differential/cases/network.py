# SPDX-License-Identifier: GPL-2.0-or-later
"""Ports, names and resolvers."""
import json

from corpus import (DIRECTORY, FAILED, NO_SANDBOX, READY, Topic, container, create, event, on_node, other_ready, pod,
                    shell)
from nodes import ADDRESS

case = Topic(__name__)

ALIASES = [{"ip": "192.0.2.1", "hostnames": ["one", "one.test"]}, {"ip": "2001:db8::2", "hostnames": ["two"]}]

# containerd takes the first file in the directory.
DUAL_STACK_FILE = "/etc/cni/net.d/00-dual.conflist"
DUAL_STACK = {"cniVersion": "1.0.0", "name": "dual", "plugins": [{"type": "bridge", "bridge": "pods2", "ipam": {
    "type": "host-local", "ranges": [[{"subnet": "fd00:245::/64"}], [{"subnet": "10.245.0.0/24"}]]}}]}


def isolated(name, *containers, **fields):
    case(name, *containers, hostNetwork=False, **fields)


def port(number, **fields):
    return {"containerPort": number, "hostPort": number} | fields


isolated("pod_network")
isolated("host_port", container("echo served >/tmp/index.html; exec httpd -f -p 80 -h /tmp", ports=[
    {"name": "web", "containerPort": 80, "hostPort": 18101}, port(18102, protocol="UDP", hostIP=ADDRESS),
    {"containerPort": 81}]), until=READY & on_node(f"curl -sm 5 {ADDRESS}:18101"),
    observe=f"curl -sm 5 {ADDRESS}:18101")
case("host_port_conflict", container(ports=[port(18103)]), until=FAILED,
     before=[create(pod("first", container(ports=[port(18103)]))), other_ready("first")])
case("host_port_of_other_protocol", container(ports=[port(18104, protocol="UDP")]),
     before=[create(pod("first", container(ports=[port(18104)]))), other_ready("first")])

isolated("host_aliases", hostAliases=ALIASES)
case("host_aliases_on_host_network", hostAliases=ALIASES)
case("own_hosts_file", container(volumeMounts=[{"name": "hosts", "mountPath": "/etc/hosts"}]), hostAliases=ALIASES,
     volumes=[{"name": "hosts", "hostPath": {"path": f"{DIRECTORY}/hosts"}}],
     before=[shell("echo 192.0.2.9 me >hosts")])
isolated("hostname_and_subdomain", hostname="web", subdomain="shop")
isolated("hostname_as_fqdn", hostname="web", subdomain="shop", setHostnameAsFQDN=True)
isolated("hostname_as_fqdn_too_long", hostname="w" * 50, subdomain="shop", setHostnameAsFQDN=True, until=NO_SANDBOX)
isolated("hostname_is_cut", pod_name="a" * 62 + "-and-more")
case("hostname_on_host_network", hostname="web", subdomain="shop")

isolated("dns_default", dnsPolicy="Default")
case("dns_cluster_first_with_host_net", dnsPolicy="ClusterFirstWithHostNet")
case("dns_none", dnsPolicy="None", dnsConfig={
    "nameservers": ["192.0.2.1", "2001:db8::1"], "searches": ["a.test", "b.test."], "options": [{"name": "edns0"}]})
case("dns_config_is_merged", dnsPolicy="ClusterFirstWithHostNet", dnsConfig={
    "nameservers": ["10.96.0.10", "192.0.2.1"], "searches": ["host.test", "more.test"],
    "options": [{"name": "ndots", "value": "2"}]})
case("dns_too_many_servers", dnsPolicy="Default", dnsConfig={"nameservers": ["192.0.2.1", "192.0.2.2", "192.0.2.3"]},
     until=READY & event("DNSConfigForming"))
case("dns_too_many_domains", dnsPolicy="ClusterFirstWithHostNet", dnsConfig={"searches": [f"d{n}" for n in range(32)]},
     until=READY & event("DNSConfigForming"))

isolated("dual_stack", container(env=[{"name": "IPS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIPs"}}}]),
         before=[shell(f"echo '{json.dumps(DUAL_STACK)}' >new; mv new {DUAL_STACK_FILE}")],
         after=f"rm {DUAL_STACK_FILE}", alone=True)
