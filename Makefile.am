# SPDX-License-Identifier: GPL-2.0-or-later

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/agent -I$(srcdir)/include -I$(srcdir)/tools -isystem generated \
	$(BPF_CFLAGS) $(CGROUP_CFLAGS) $(CMOCKA_CFLAGS) $(CURL_CFLAGS) $(GNUTLS_CFLAGS) $(JANSSON_CFLAGS) \
	$(MHD_CFLAGS) $(NGHTTP2_CFLAGS) $(NL_CFLAGS) $(PROTOBUF_CFLAGS) $(SYSTEMD_CFLAGS) $(YAML_CFLAGS) \
	$(ZLIB_CFLAGS)
AM_CFLAGS = $(OUR_CFLAGS) $(WERROR)
AM_LDFLAGS = $(OUR_LDFLAGS)
ARFLAGS = cr

# Each program takes from the archive what it uses, and --as-needed drops the libraries that leaves idle.
LDADD = libagent.a $(BPF_LIBS) $(CGROUP_LIBS) $(CURL_LIBS) $(GNUTLS_LIBS) $(JANSSON_LIBS) $(MHD_LIBS) \
	$(NGHTTP2_LIBS) $(NL_LIBS) $(PROTOBUF_LIBS) $(SYSTEMD_LIBS) $(YAML_LIBS) $(ZLIB_LIBS)

noinst_LIBRARIES = libagent.a
libagent_a_SOURCES = \
	agent/base/arena.c \
	agent/base/arena.h \
	agent/base/backoff.h \
	agent/base/base64.c \
	agent/base/base64.h \
	agent/base/clock.c \
	agent/base/clock.h \
	agent/base/curl-loop.c \
	agent/base/curl-loop.h \
	agent/base/disk-use.c \
	agent/base/disk-use.h \
	agent/base/document.c \
	agent/base/document.h \
	agent/base/error.c \
	agent/base/error.h \
	agent/base/file.c \
	agent/base/file.h \
	agent/base/histogram.h \
	agent/base/json.c \
	agent/base/json.h \
	agent/base/log.c \
	agent/base/log.h \
	agent/base/macro.h \
	agent/base/path-watch.c \
	agent/base/path-watch.h \
	agent/base/problems.c \
	agent/base/problems.h \
	agent/base/redact.c \
	agent/base/redact.h \
	agent/base/socket-address.c \
	agent/base/socket-address.h \
	agent/base/systemd-bus.c \
	agent/base/systemd-bus.h \
	agent/base/text-map.c \
	agent/base/text-map.h \
	agent/base/text.c \
	agent/base/text.h \
	agent/base/timer.c \
	agent/base/timer.h \
	agent/base/turnstile.c \
	agent/base/turnstile.h \
	agent/base/work.c \
	agent/base/work.h \
	agent/base/yaml-locate.c \
	agent/base/yaml-scalar.c \
	agent/base/yaml-scalar.h \
	agent/base/yaml-write.c \
	agent/base/yaml-write.h \
	agent/base/yaml.c \
	agent/base/yaml.h \
	agent/cgroup/cgroupfs.c \
	agent/cgroup/cgroupfs.h \
	agent/cgroup/job.c \
	agent/cgroup/job.h \
	agent/cgroup/monitor.c \
	agent/cgroup/monitor.h \
	agent/cgroup/path.c \
	agent/cgroup/path.h \
	agent/cgroup/slice.c \
	agent/cgroup/slice.h \
	agent/cgroup/tree.c \
	agent/cgroup/tree.h \
	agent/cluster/api-internal.h \
	agent/cluster/api.c \
	agent/cluster/api.h \
	agent/cluster/attempt.c \
	agent/cluster/attempt.h \
	agent/cluster/catalog.c \
	agent/cluster/certificate-store.c \
	agent/cluster/certificate-store.h \
	agent/cluster/certificates.c \
	agent/cluster/claims.c \
	agent/cluster/claims.h \
	agent/cluster/cluster.c \
	agent/cluster/cluster.h \
	agent/cluster/endpoint.c \
	agent/cluster/endpoint.h \
	agent/cluster/event-ledger.c \
	agent/cluster/event-ledger.h \
	agent/cluster/events.c \
	agent/cluster/kubeconfig-write.c \
	agent/cluster/kubeconfig-write.h \
	agent/cluster/kubeconfig.c \
	agent/cluster/kubeconfig.h \
	agent/cluster/lease.c \
	agent/cluster/mirrors.c \
	agent/cluster/node-object.c \
	agent/cluster/node-object.h \
	agent/cluster/node-report.c \
	agent/cluster/objects.c \
	agent/cluster/objects.h \
	agent/cluster/outage.c \
	agent/cluster/outage.h \
	agent/cluster/parts.h \
	agent/cluster/pem.c \
	agent/cluster/pem.h \
	agent/cluster/pki.c \
	agent/cluster/pki.h \
	agent/cluster/pod-cidr.c \
	agent/cluster/pod-cidr.h \
	agent/cluster/pod-report.c \
	agent/cluster/registration.c \
	agent/cluster/remote-pod.c \
	agent/cluster/remote-pod.h \
	agent/cluster/shown-pod.c \
	agent/cluster/shown-pod.h \
	agent/cluster/signing.c \
	agent/cluster/signing.h \
	agent/cluster/slices.c \
	agent/cluster/status-patch.c \
	agent/cluster/status-patch.h \
	agent/cluster/tokens.c \
	agent/cluster/tokens.h \
	agent/cluster/transport.c \
	agent/cluster/transport.h \
	agent/cluster/watch.c \
	agent/cluster/watch.h \
	agent/daemon/daemon.c \
	agent/daemon/daemon.h \
	agent/daemon/observer.c \
	agent/daemon/observer.h \
	agent/daemon/options.c \
	agent/daemon/options.h \
	agent/daemon/process.c \
	agent/daemon/process.h \
	agent/daemon/source-watch.c \
	agent/daemon/source-watch.h \
	agent/daemon/startup.c \
	agent/daemon/startup.h \
	agent/device/cdi.c \
	agent/device/cdi.h \
	agent/device/choice.c \
	agent/device/choice.h \
	agent/device/claims.c \
	agent/device/devices.c \
	agent/device/devices.h \
	agent/device/drivers.c \
	agent/device/edits.c \
	agent/device/edits.h \
	agent/device/errands.c \
	agent/device/kubelet-checkpoint.c \
	agent/device/ledger.c \
	agent/device/parts.h \
	agent/device/plugins.c \
	agent/device/registry.c \
	agent/device/report.c \
	agent/housekeeping/census.c \
	agent/housekeeping/census.h \
	agent/housekeeping/disk-holders.c \
	agent/housekeeping/disk-holders.h \
	agent/housekeeping/housekeeper.c \
	agent/housekeeping/housekeeper.h \
	agent/housekeeping/image-collector.c \
	agent/housekeeping/image-collector.h \
	agent/housekeeping/image-keeper.c \
	agent/housekeeping/image-keeper.h \
	agent/housekeeping/log-rotator.c \
	agent/housekeeping/log-rotator.h \
	agent/housekeeping/probe.c \
	agent/housekeeping/probe.h \
	agent/housekeeping/victims.c \
	agent/housekeeping/victims.h \
	agent/metrics/exposition.c \
	agent/metrics/exposition.h \
	agent/metrics/formats.h \
	agent/metrics/network.c \
	agent/metrics/network.h \
	agent/metrics/prometheus.c \
	agent/metrics/sampler.c \
	agent/metrics/sampler.h \
	agent/metrics/snapshot.c \
	agent/metrics/snapshot.h \
	agent/metrics/summary.c \
	agent/metrics/usage.c \
	agent/metrics/usage.h \
	agent/model/config-json.c \
	agent/model/config.c \
	agent/model/config.h \
	agent/model/content-fields.c \
	agent/model/content-validate.c \
	agent/model/content.h \
	agent/model/data-object.c \
	agent/model/data-object.h \
	agent/model/dns.c \
	agent/model/dns.h \
	agent/model/downward.c \
	agent/model/downward.h \
	agent/model/environment.c \
	agent/model/environment.h \
	agent/model/eviction-config.c \
	agent/model/eviction-config.h \
	agent/model/handler.h \
	agent/model/hints.c \
	agent/model/hints.h \
	agent/model/image-reference.c \
	agent/model/image-reference.h \
	agent/model/ip-pair.h \
	agent/model/kinds.c \
	agent/model/kinds.h \
	agent/model/label-file.c \
	agent/model/label-file.h \
	agent/model/label-selector.c \
	agent/model/label-selector.h \
	agent/model/local-policy.c \
	agent/model/local-policy.h \
	agent/model/machine.h \
	agent/model/metadata.c \
	agent/model/metadata.h \
	agent/model/payload.c \
	agent/model/payload.h \
	agent/model/persistent-volume.c \
	agent/model/persistent-volume.h \
	agent/model/placement.c \
	agent/model/placement.h \
	agent/model/pod-assigned.c \
	agent/model/pod-defaults.c \
	agent/model/pod-devices.c \
	agent/model/pod-export.c \
	agent/model/pod-fields.c \
	agent/model/pod-handlers.c \
	agent/model/pod-internal.h \
	agent/model/pod-json.c \
	agent/model/pod-resources.c \
	agent/model/pod-resources.h \
	agent/model/pod-revision.c \
	agent/model/pod-security.c \
	agent/model/pod-static.c \
	agent/model/pod-validate-resources.c \
	agent/model/pod-validate.c \
	agent/model/pod-volumes.c \
	agent/model/pod.c \
	agent/model/pod.h \
	agent/model/policy-classes.c \
	agent/model/policy-data.c \
	agent/model/policy-internal.h \
	agent/model/policy-limit-range.c \
	agent/model/policy-object.c \
	agent/model/policy-object.h \
	agent/model/policy-quota.c \
	agent/model/quantity.c \
	agent/model/quantity.h \
	agent/model/references.c \
	agent/model/references.h \
	agent/model/registry-auth.c \
	agent/model/registry-auth.h \
	agent/model/resource-claim.c \
	agent/model/resource-claim.h \
	agent/model/resources.c \
	agent/model/resources.h \
	agent/model/schema.c \
	agent/model/schema.h \
	agent/model/server-config.c \
	agent/model/server-config.h \
	agent/model/service.c \
	agent/model/service.h \
	agent/model/setting-parsers.c \
	agent/model/setting-parsers.h \
	agent/model/subpath-expression.c \
	agent/model/subpath-expression.h \
	agent/model/supplies.c \
	agent/model/supplies.h \
	agent/model/sysctl.c \
	agent/model/sysctl.h \
	agent/node/address.c \
	agent/node/address.h \
	agent/node/capacity.c \
	agent/node/capacity.h \
	agent/node/credentials.c \
	agent/node/credentials.h \
	agent/node/identity.c \
	agent/node/identity.h \
	agent/node/resolv-conf.c \
	agent/node/resolv-conf.h \
	agent/observer/roster.c \
	agent/observer/roster.h \
	agent/pod/announce.c \
	agent/pod/announce.h \
	agent/pod/assignment-note.c \
	agent/pod/assignment-note.h \
	agent/pod/cluster-link.h \
	agent/pod/container-status.c \
	agent/pod/container-status.h \
	agent/pod/container.c \
	agent/pod/cordon.c \
	agent/pod/cordon.h \
	agent/pod/cri-config.c \
	agent/pod/cri-config.h \
	agent/pod/cri-devices.c \
	agent/pod/cri-devices.h \
	agent/pod/cri-security.c \
	agent/pod/cri-security.h \
	agent/pod/device-use.c \
	agent/pod/device-use.h \
	agent/pod/ending.c \
	agent/pod/event-log.c \
	agent/pod/event-log.h \
	agent/pod/exit-watch.c \
	agent/pod/exit-watch.h \
	agent/pod/health-note.c \
	agent/pod/health-note.h \
	agent/pod/intake.c \
	agent/pod/intake.h \
	agent/pod/last-runs.c \
	agent/pod/last-runs.h \
	agent/pod/last-words.c \
	agent/pod/last-words.h \
	agent/pod/log-files.c \
	agent/pod/log-files.h \
	agent/pod/logs.c \
	agent/pod/logs.h \
	agent/pod/manager.c \
	agent/pod/manager.h \
	agent/pod/mounts.c \
	agent/pod/mounts.h \
	agent/pod/name-files.c \
	agent/pod/name-files.h \
	agent/pod/observation.c \
	agent/pod/observation.h \
	agent/pod/oom-message.c \
	agent/pod/oom-message.h \
	agent/pod/overhead.c \
	agent/pod/overhead.h \
	agent/pod/pending-edit.c \
	agent/pod/pending-edit.h \
	agent/pod/plan.c \
	agent/pod/plan.h \
	agent/pod/pod.c \
	agent/pod/pod.h \
	agent/pod/prober.c \
	agent/pod/prober.h \
	agent/pod/pulled-images.c \
	agent/pod/pulled-images.h \
	agent/pod/queue.c \
	agent/pod/queue.h \
	agent/pod/record.c \
	agent/pod/record.h \
	agent/pod/redaction.c \
	agent/pod/redaction.h \
	agent/pod/resize.c \
	agent/pod/resize.h \
	agent/pod/revision.c \
	agent/pod/revision.h \
	agent/pod/room.c \
	agent/pod/room.h \
	agent/pod/shedding.c \
	agent/pod/shedding.h \
	agent/pod/state.c \
	agent/pod/state.h \
	agent/pod/statics.c \
	agent/pod/statics.h \
	agent/pod/status.c \
	agent/pod/status.h \
	agent/pod/step-cgroup.c \
	agent/pod/step-container.c \
	agent/pod/step-content.c \
	agent/pod/step-create.c \
	agent/pod/step-files.c \
	agent/pod/step-image.c \
	agent/pod/step-resize.c \
	agent/pod/step-sandbox.c \
	agent/pod/step-spec.c \
	agent/pod/step-stop.c \
	agent/pod/step-volumes.c \
	agent/pod/steps.h \
	agent/pod/survey.c \
	agent/pod/survey.h \
	agent/pod/sweep.c \
	agent/pod/sweep.h \
	agent/pod/tally.c \
	agent/pod/tally.h \
	agent/pod/volume-removal.c \
	agent/pod/volume-removal.h \
	agent/pod/volume-setup.c \
	agent/pod/volume-setup.h \
	agent/pod/volumes.c \
	agent/pod/volumes.h \
	agent/policy/admission.c \
	agent/policy/admission.h \
	agent/policy/cover.c \
	agent/policy/cover.h \
	agent/policy/decision-record.c \
	agent/policy/decision-record.h \
	agent/policy/decision-story.c \
	agent/policy/decision-story.h \
	agent/policy/decision.c \
	agent/policy/decision.h \
	agent/policy/explain.c \
	agent/policy/explain.h \
	agent/policy/fit.c \
	agent/policy/fit.h \
	agent/policy/footprint.c \
	agent/policy/footprint.h \
	agent/policy/growth.c \
	agent/policy/growth.h \
	agent/policy/image-rules.c \
	agent/policy/image-rules.h \
	agent/policy/limit-ranger.c \
	agent/policy/limit-ranger.h \
	agent/policy/match.c \
	agent/policy/match.h \
	agent/policy/names.c \
	agent/policy/names.h \
	agent/policy/offer.c \
	agent/policy/offer.h \
	agent/policy/overhead.c \
	agent/policy/overhead.h \
	agent/policy/pinned.c \
	agent/policy/pinned.h \
	agent/policy/preemption.c \
	agent/policy/preemption.h \
	agent/policy/probing.c \
	agent/policy/probing.h \
	agent/policy/qos.c \
	agent/policy/qos.h \
	agent/policy/quota.c \
	agent/policy/quota.h \
	agent/policy/ranking.c \
	agent/policy/ranking.h \
	agent/policy/reclaim.c \
	agent/policy/reclaim.h \
	agent/policy/renewal.h \
	agent/policy/rights.c \
	agent/policy/rights.h \
	agent/policy/schedule.c \
	agent/policy/schedule.h \
	agent/policy/selection.c \
	agent/policy/selection.h \
	agent/policy/shortage.c \
	agent/policy/shortage.h \
	agent/policy/shutdown.c \
	agent/policy/shutdown.h \
	agent/policy/sizing.c \
	agent/policy/sizing.h \
	agent/policy/strain.c \
	agent/policy/strain.h \
	agent/policy/support.c \
	agent/policy/support.h \
	agent/pressure/eviction.c \
	agent/pressure/eviction.h \
	agent/pressure/evictor-internal.h \
	agent/pressure/evictor-measure.c \
	agent/pressure/evictor-slab.c \
	agent/pressure/evictor-table.c \
	agent/pressure/evictor-thread.c \
	agent/pressure/evictor.c \
	agent/pressure/evictor.h \
	agent/pressure/history.c \
	agent/pressure/history.h \
	agent/pressure/holders.c \
	agent/pressure/holders.h \
	agent/pressure/meter.c \
	agent/pressure/meter.h \
	agent/pressure/oom-score.c \
	agent/pressure/oom-score.h \
	agent/pressure/sensor-bpf.c \
	agent/pressure/sensor-bpf.h \
	agent/pressure/sensor.c \
	agent/pressure/sensor.h \
	agent/pressure/tracker.c \
	agent/pressure/tracker.h \
	agent/probe/check-exec.c \
	agent/probe/check-grpc.c \
	agent/probe/check-http.c \
	agent/probe/check-internal.h \
	agent/probe/check-sleep.c \
	agent/probe/check-tcp.c \
	agent/probe/check.c \
	agent/probe/check.h \
	agent/probe/dial.c \
	agent/probe/dial.h \
	agent/probe/exec-session.c \
	agent/probe/exec-session.h \
	agent/probe/http-request.c \
	agent/probe/http-request.h \
	agent/probe/resolver.c \
	agent/probe/resolver.h \
	agent/runtime/cni-cache.c \
	agent/runtime/cni-cache.h \
	agent/runtime/cri.c \
	agent/runtime/cri.h \
	agent/runtime/grpc-server.c \
	agent/runtime/grpc-server.h \
	agent/runtime/grpc.c \
	agent/runtime/grpc.h \
	agent/runtime/http2.c \
	agent/runtime/http2.h \
	agent/runtime/image-store.c \
	agent/runtime/image-store.h \
	agent/runtime/log-format.c \
	agent/runtime/log-format.h \
	agent/runtime/pull-deadline.c \
	agent/runtime/pull-deadline.h \
	agent/runtime/runtime.c \
	agent/runtime/runtime.h \
	agent/server/access.c \
	agent/server/access.h \
	agent/server/agent-metrics.c \
	agent/server/agent-metrics.h \
	agent/server/control.c \
	agent/server/control.h \
	agent/server/http-internal.h \
	agent/server/http-peers.c \
	agent/server/http-replies.c \
	agent/server/http-tunnel.c \
	agent/server/http.c \
	agent/server/http.h \
	agent/server/kubelet-routes.c \
	agent/server/kubelet-routes.h \
	agent/server/listeners.c \
	agent/server/listeners.h \
	agent/server/lists.c \
	agent/server/lists.h \
	agent/server/log-route.c \
	agent/server/log-route.h \
	agent/server/lookup.c \
	agent/server/lookup.h \
	agent/server/memory-routes.c \
	agent/server/memory-routes.h \
	agent/server/metrics-routes.c \
	agent/server/metrics-routes.h \
	agent/server/node-routes.c \
	agent/server/node-routes.h \
	agent/server/overhead-report.c \
	agent/server/overhead-report.h \
	agent/server/own-node.c \
	agent/server/own-node.h \
	agent/server/reports.c \
	agent/server/reports.h \
	agent/server/review-cache.c \
	agent/server/review-cache.h \
	agent/server/session.c \
	agent/server/session.h \
	agent/server/socket.c \
	agent/server/socket.h \
	agent/server/tls.c \
	agent/server/tls.h \
	agent/server/upgrade.c \
	agent/server/upgrade.h \
	agent/shutdown/inhibitor.c \
	agent/shutdown/inhibitor.h \
	agent/shutdown/shutdown.c \
	agent/shutdown/shutdown.h \
	agent/source/absence.c \
	agent/source/absence.h \
	agent/source/config-file.c \
	agent/source/config-file.h \
	agent/source/content.c \
	agent/source/content.h \
	agent/source/directory-id.c \
	agent/source/directory-id.h \
	agent/source/directory.c \
	agent/source/directory.h \
	agent/source/files.c \
	agent/source/files.h \
	agent/source/last-good.c \
	agent/source/last-good.h \
	agent/source/sources.c \
	agent/source/sources.h \
	agent/volume/host-command.c \
	agent/volume/host-command.h \
	agent/volume/hung-mount.c \
	agent/volume/hung-mount.h \
	agent/volume/mount.c \
	agent/volume/mount.h \
	agent/volume/ownership.c \
	agent/volume/ownership.h \
	agent/volume/payload-writer.c \
	agent/volume/payload-writer.h \
	agent/volume/storage.c \
	agent/volume/storage.h \
	agent/volume/subpath.c \
	agent/volume/subpath.h
nodist_libagent_a_SOURCES = generated/cri.pb-c.c generated/plugin.pb-c.c

sbin_PROGRAMS = keelet
keelet_SOURCES = agent/main.c

bin_PROGRAMS = keelctl
keelctl_SOURCES = \
	tools/keelctl/apply.c \
	tools/keelctl/changes.c \
	tools/keelctl/changes.h \
	tools/keelctl/client.c \
	tools/keelctl/client.h \
	tools/keelctl/complete.c \
	tools/keelctl/complete.h \
	tools/keelctl/cordon.c \
	tools/keelctl/decision.c \
	tools/keelctl/decision.h \
	tools/keelctl/delete.c \
	tools/keelctl/describe.c \
	tools/keelctl/doctor-checks.c \
	tools/keelctl/doctor-checks.h \
	tools/keelctl/doctor-facts.c \
	tools/keelctl/doctor-facts.h \
	tools/keelctl/doctor-flags.c \
	tools/keelctl/doctor-flags.h \
	tools/keelctl/doctor-runtime.c \
	tools/keelctl/doctor.c \
	tools/keelctl/exec.c \
	tools/keelctl/explanation.c \
	tools/keelctl/explanation.h \
	tools/keelctl/get.c \
	tools/keelctl/inventory.c \
	tools/keelctl/inventory.h \
	tools/keelctl/json-path.c \
	tools/keelctl/json-path.h \
	tools/keelctl/keelctl.h \
	tools/keelctl/layout.c \
	tools/keelctl/layout.h \
	tools/keelctl/leave.c \
	tools/keelctl/listing.c \
	tools/keelctl/listing.h \
	tools/keelctl/logs.c \
	tools/keelctl/main.c \
	tools/keelctl/offline.c \
	tools/keelctl/output.c \
	tools/keelctl/output.h \
	tools/keelctl/overhead.c \
	tools/keelctl/pod-summary.c \
	tools/keelctl/pod-summary.h \
	tools/keelctl/rank.c \
	tools/keelctl/replay.c \
	tools/keelctl/review.c \
	tools/keelctl/review.h \
	tools/keelctl/screen.c \
	tools/keelctl/screen.h \
	tools/keelctl/spdy.c \
	tools/keelctl/spdy.h \
	tools/keelctl/status.c \
	tools/keelctl/table.c \
	tools/keelctl/table.h \
	tools/keelctl/top.c \
	tools/keelctl/why.c

# Generated code

BUILT_SOURCES = generated/cri.pb-c.h generated/plugin.pb-c.h generated/sensor.skel.h
CLEANFILES = $(BUILT_SOURCES) $(nodist_libagent_a_SOURCES) generated/sensor.bpf.o generated/sensor.linked.o

compile_proto = $(AM_V_GEN)$(MKDIR_P) generated && $(PROTOC_C) -I$(<D) --c_out=generated $<
generated/cri.pb-c.h: agent/runtime/cri.proto
	$(compile_proto)
generated/plugin.pb-c.h: agent/device/plugin.proto
	$(compile_proto)
$(nodist_libagent_a_SOURCES): %.c: %.h ;

BPF_PROGRAM_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall $(WERROR) -I$(srcdir)/include $(BPF_CFLAGS) \
	-idirafter $(MULTIARCH_INCLUDE)

generated/sensor.bpf.o: bpf/sensor.bpf.c bpf/kernel.h include/keelet/sensor.h
	$(AM_V_GEN)$(MKDIR_P) generated && $(CLANG) $(BPF_PROGRAM_FLAGS) -c $< -o $@

# Linking drops the DWARF and keeps the BTF.
generated/sensor.skel.h: generated/sensor.bpf.o
	$(AM_V_GEN)$(BPFTOOL) gen object generated/sensor.linked.o $< && \
		$(BPFTOOL) gen skeleton generated/sensor.linked.o name sensor_bpf >$@.new && mv $@.new $@

# Installation

systemdunitdir = $(prefix)/lib/systemd/system
nodist_systemdunit_DATA = systemd/keelet.service systemd/keelet-observe.service
nodist_noinst_DATA = systemd/10-kubeadm.conf
CLEANFILES += $(nodist_systemdunit_DATA) $(nodist_noinst_DATA)

slicedropindir = $(systemdunitdir)/system.slice.d
dist_slicedropin_DATA = systemd/10-keelet.conf

$(nodist_systemdunit_DATA) $(nodist_noinst_DATA): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && $(SED) -e 's|@sbindir[@]|$(sbindir)|' -e 's|@docdir[@]|$(docdir)|' $< >$@

sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = systemd/keelet.conf

nobase_dist_doc_DATA = CHANGELOG.md CONTRIBUTING.md README.md $(MANUAL)
MANUAL = docs/architecture.md docs/benchmarks.md docs/cluster.md docs/configuration.md docs/control.md \
	docs/devices.md docs/differential.md docs/eviction.md docs/lifecycle.md docs/fields.md docs/storage.md docs/volumes.md \
	docs/install.md docs/kubeadm.md docs/kubelet.md docs/kubelet-api.md docs/metrics.md docs/pods.md docs/policy.md \
	docs/examples/alerts.yaml docs/examples/batch.yaml docs/examples/config.yaml \
	docs/examples/db.yaml docs/examples/idle.yaml docs/examples/policy.yaml docs/examples/web.yaml

nodist_man_MANS = docs/man/keelctl.1 docs/man/keelet-config.5 docs/man/keelet.8
MAN_OUTLINES = $(nodist_man_MANS:=.md) docs/man/assemble.awk
CLEANFILES += $(nodist_man_MANS)

# lowdown asks for a font that terminals lack, and leaves hyphens where options need minus signs.
$(nodist_man_MANS): %: %.md docs/man/assemble.awk docs/configuration.md docs/control.md docs/install.md Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		$(AWK) -v docs=$(srcdir)/docs -v docdir=$(docdir) -f $(srcdir)/docs/man/assemble.awk $< >$@.in && \
		$(LOWDOWN) -s -Tman --out-no-smarty --parse-no-autolink \
			-m "source=$(PACKAGE_STRING)" -o $@.new $@.in && \
		$(SED) -e 's/\\fC/\\fB/g; s/\\f(CR/\\fB/g; s/\\f\[CR\]/\\fB/g; /^[^.]/s/\\\?-/\\-/g' \
			-e '/^\.TH/a .nh\n.ad l' $@.new >$@ && rm $@.in $@.new

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = tools/completion/keelctl
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = tools/completion/_keelctl

# These paths are part of keelet's interface, so they do not follow the prefix. Only distcheck, which must
# leave this machine alone, sets ETC_ROOT.
etc = $(DESTDIR)$(ETC_ROOT)/etc
AM_DISTCHECK_CONFIGURE_FLAGS = ETC_ROOT="$$dc_install_base"

install-data-hook:
	$(MKDIR_P) $(etc)/default $(etc)/keelet/policy.d $(etc)/kubernetes/manifests
	test -e $(etc)/default/keelet || $(INSTALL_DATA) $(srcdir)/systemd/keelet.default $(etc)/default/keelet
	test $(etc) != /etc || systemd-sysusers $(sysusersdir)/keelet.conf || true

uninstall-hook:
	! cmp -s $(srcdir)/systemd/keelet.default $(etc)/default/keelet || rm $(etc)/default/keelet
	! $(is_our_kubelet) || rm -f $(DESTDIR)$(bindir)/kubelet $(DESTDIR)$(systemdunitdir)/kubelet.service \
		$(DESTDIR)$(systemdunitdir)/keelet.service.d/10-kubeadm.conf

# kubeadm asks "kubelet" for its version, and starts kubelet.service. This takes the real kubelet's place.
is_our_kubelet = test "$$(readlink $(DESTDIR)$(bindir)/kubelet)" = $(sbindir)/keelet
install-kubeadm: systemd/10-kubeadm.conf
	@test -n "$(DESTDIR)" || $(is_our_kubelet) || ! { command -v kubelet || systemctl -q is-active kubelet; } || \
		{ echo "A kubelet is installed or running. Stop and remove it first." >&2; exit 1; }
	$(MKDIR_P) $(DESTDIR)$(systemdunitdir)/keelet.service.d $(DESTDIR)$(bindir)
	$(INSTALL_DATA) $< $(DESTDIR)$(systemdunitdir)/keelet.service.d
	ln -sf keelet.service $(DESTDIR)$(systemdunitdir)/kubelet.service
	ln -sf $(sbindir)/keelet $(DESTDIR)$(bindir)/kubelet
.PHONY: install-kubeadm

EXTRA_DIST = agent/device/plugin.proto agent/runtime/cri.proto autogen.sh bpf/kernel.h bpf/sensor.bpf.c $(MAN_OUTLINES) \
	systemd/10-kubeadm.conf.in systemd/keelet.default systemd/keelet.service.in systemd/keelet-observe.service.in

# Tests. The rest are run by tools/test.

if TESTS_ENABLED
check_LIBRARIES = libtest.a libfuzz.a
libtest_a_SOURCES = tests/unit/fake-api.c tests/unit/fake-api.h tests/unit/fake-supplies.h \
	tests/unit/helpers.c tests/unit/helpers.h tests/unit/scratch.h

UNIT_TESTS = \
	tests/unit/test-access \
	tests/unit/test-admission \
	tests/unit/test-api \
	tests/unit/test-assigned-pod \
	tests/unit/test-base64 \
	tests/unit/test-cgroup-path \
	tests/unit/test-check \
	tests/unit/test-claims \
	tests/unit/test-cni-cache \
	tests/unit/test-config \
	tests/unit/test-credentials \
	tests/unit/test-data-object \
	tests/unit/test-decision \
	tests/unit/test-decision-record \
	tests/unit/test-decision-story \
	tests/unit/test-devices \
	tests/unit/test-disk-use \
	tests/unit/test-dns \
	tests/unit/test-doctor \
	tests/unit/test-document \
	tests/unit/test-downward \
	tests/unit/test-environment \
	tests/unit/test-event-log \
	tests/unit/test-eviction-config \
	tests/unit/test-exposition \
	tests/unit/test-file \
	tests/unit/test-fit \
	tests/unit/test-footprint \
	tests/unit/test-grpc \
	tests/unit/test-history \
	tests/unit/test-host-command \
	tests/unit/test-image-reference \
	tests/unit/test-image-rules \
	tests/unit/test-inhibitor \
	tests/unit/test-kubeconfig \
	tests/unit/test-label-file \
	tests/unit/test-label-selector \
	tests/unit/test-last-words \
	tests/unit/test-log-files \
	tests/unit/test-log-format \
	tests/unit/test-meter \
	tests/unit/test-names \
	tests/unit/test-node-object \
	tests/unit/test-observation \
	tests/unit/test-out-of-memory \
	tests/unit/test-ownership \
	tests/unit/test-payload \
	tests/unit/test-payload-writer \
	tests/unit/test-persistent-volume \
	tests/unit/test-pinned \
	tests/unit/test-pki \
	tests/unit/test-placement \
	tests/unit/test-plan \
	tests/unit/test-plan-simulation \
	tests/unit/test-pod \
	tests/unit/test-pod-handlers \
	tests/unit/test-pod-revision \
	tests/unit/test-pod-security \
	tests/unit/test-pod-volumes \
	tests/unit/test-probing \
	tests/unit/test-properties \
	tests/unit/test-qos \
	tests/unit/test-quantity \
	tests/unit/test-ranking \
	tests/unit/test-reclaim \
	tests/unit/test-record \
	tests/unit/test-redact \
	tests/unit/test-references \
	tests/unit/test-registry-auth \
	tests/unit/test-resize \
	tests/unit/test-schedule \
	tests/unit/test-selection \
	tests/unit/test-service \
	tests/unit/test-shedding \
	tests/unit/test-shortage \
	tests/unit/test-shutdown \
	tests/unit/test-shutdown-stages \
	tests/unit/test-sizing \
	tests/unit/test-sources \
	tests/unit/test-strain \
	tests/unit/test-subpath \
	tests/unit/test-support \
	tests/unit/test-text \
	tests/unit/test-turnstile \
	tests/unit/test-volumes \
	tests/unit/test-watch \
	tests/unit/test-work \
	tests/unit/test-wrong-values \
	tests/unit/test-yaml-write
tests_unit_test_doctor_SOURCES = tests/unit/test-doctor.c tools/keelctl/doctor-checks.c tools/keelctl/doctor-flags.c
tests_unit_test_out_of_memory_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc \
	-Wl,--wrap=reallocarray,--wrap=strdup,--wrap=strndup,--wrap=vasprintf,--wrap=open_memstream
TESTS = $(UNIT_TESTS)
$(UNIT_TESTS): libtest.a
$(UNIT_TESTS): LDADD := libtest.a $(LDADD) $(CMOCKA_LIBS)

# Without --enable-fuzzers, each only runs on the files that it is given.
FUZZERS = \
	tests/fuzz/fuzz-config \
	tests/fuzz/fuzz-grpc \
	tests/fuzz/fuzz-http \
	tests/fuzz/fuzz-log \
	tests/fuzz/fuzz-manifest \
	tests/fuzz/fuzz-quantity \
	tests/fuzz/fuzz-state \
	tests/fuzz/fuzz-watch \
	tests/fuzz/fuzz-yaml
libfuzz_a_SOURCES = tests/fuzz/fuzz.c tests/fuzz/fuzz.h
if !FUZZERS_ENABLED
libfuzz_a_SOURCES += tests/fuzz/replay.c
endif
$(FUZZERS): libfuzz.a
$(FUZZERS): LDADD := libfuzz.a $(LDADD) $(FUZZER_LIBS)
fuzzers: $(BUILT_SOURCES)
	$(MAKE) $(FUZZERS)

check_PROGRAMS = $(UNIT_TESTS) $(FUZZERS)
endif

# For tools/lint: "make tidy FILES=...".
tidy: $(BUILT_SOURCES)
	clang-tidy --quiet $(FILES) -- -std=gnu11 $(DEFS) $(AM_CPPFLAGS)
tidy-bpf:
	clang-tidy --quiet $(srcdir)/bpf/sensor.bpf.c -- $(BPF_PROGRAM_FLAGS)
.PHONY: fuzzers tidy tidy-bpf
