# SPDX-License-Identifier: GPL-2.0-or-later

# CRI has fields named "linux", which GNU C defines as a macro.
AM_CPPFLAGS = -D_GNU_SOURCE -Ulinux -I$(srcdir)/agent -I$(srcdir)/include -I$(srcdir)/tools -isystem generated \
	$(BPF_CFLAGS) $(CGROUP_CFLAGS) $(CMOCKA_CFLAGS) $(CURL_CFLAGS) $(GNUTLS_CFLAGS) $(JANSSON_CFLAGS) \
	$(MHD_CFLAGS) $(NFTABLES_CFLAGS) $(NGHTTP2_CFLAGS) $(NL_CFLAGS) $(PROTOBUF_CFLAGS) $(SYSTEMD_CFLAGS) \
	$(YAML_CFLAGS) $(ZLIB_CFLAGS)
AM_CFLAGS = $(OUR_CFLAGS) $(WERROR)
AM_LDFLAGS = $(OUR_LDFLAGS)
ARFLAGS = cr

# Each program takes from the archive what it uses, and --as-needed drops the libraries that leaves idle.
LDADD = libagent.a $(BPF_LIBS) $(CGROUP_LIBS) $(CURL_LIBS) $(GNUTLS_LIBS) $(JANSSON_LIBS) $(MHD_LIBS) \
	$(NGHTTP2_LIBS) $(NL_LIBS) $(PROTOBUF_LIBS) $(SYSTEMD_LIBS) $(YAML_LIBS) $(ZLIB_LIBS)

noinst_HEADERS = include/keelet/control.h include/keelet/sensor.h

noinst_LIBRARIES = libagent.a
libagent_a_SOURCES = \
	agent/admission/admission.c \
	agent/admission/admission.h \
	agent/admission/fit.c \
	agent/admission/fit.h \
	agent/admission/limit-ranger.c \
	agent/admission/limit-ranger.h \
	agent/admission/local-policy.c \
	agent/admission/local-policy.h \
	agent/admission/node-info.c \
	agent/admission/node-info.h \
	agent/admission/policy-applications.c \
	agent/admission/policy-classes.c \
	agent/admission/policy-data.c \
	agent/admission/policy-limit-range.c \
	agent/admission/policy-object.c \
	agent/admission/policy-object.h \
	agent/admission/policy-quota.c \
	agent/admission/policy-schema.c \
	agent/admission/policy-schema.h \
	agent/admission/preemption.c \
	agent/admission/preemption.h \
	agent/admission/quota.c \
	agent/admission/quota.h \
	agent/admission/support.c \
	agent/admission/support.h \
	agent/advice/advisor-findings.c \
	agent/advice/advisor-internal.h \
	agent/advice/advisor-pod.c \
	agent/advice/advisor.c \
	agent/advice/advisor.h \
	agent/advice/cache.c \
	agent/advice/cache.h \
	agent/advice/containers.c \
	agent/advice/containers.h \
	agent/advice/context.h \
	agent/advice/leak.c \
	agent/advice/leak.h \
	agent/advice/report.c \
	agent/advice/report.h \
	agent/advice/store.c \
	agent/advice/store.h \
	agent/advice/usage.c \
	agent/advice/usage.h \
	agent/advice/workload.c \
	agent/advice/workload.h \
	agent/api/claim.c \
	agent/api/claim.h \
	agent/api/data-object.c \
	agent/api/data-object.h \
	agent/api/ip-pair.h \
	agent/api/kinds.c \
	agent/api/kinds.h \
	agent/api/label-selector.c \
	agent/api/label-selector.h \
	agent/api/match.c \
	agent/api/match.h \
	agent/api/metadata.c \
	agent/api/metadata.h \
	agent/api/placement.c \
	agent/api/placement.h \
	agent/api/pod/assigned.c \
	agent/api/pod/content-fields.c \
	agent/api/pod/content-validate.c \
	agent/api/pod/content.h \
	agent/api/pod/decode.c \
	agent/api/pod/defaults.c \
	agent/api/pod/dns.c \
	agent/api/pod/dns.h \
	agent/api/pod/downward.c \
	agent/api/pod/downward.h \
	agent/api/pod/environment.c \
	agent/api/pod/environment.h \
	agent/api/pod/export.c \
	agent/api/pod/fields.c \
	agent/api/pod/handler.h \
	agent/api/pod/handlers.c \
	agent/api/pod/internal.h \
	agent/api/pod/json.c \
	agent/api/pod/label-file.c \
	agent/api/pod/label-file.h \
	agent/api/pod/qos.c \
	agent/api/pod/qos.h \
	agent/api/pod/referenced-objects.c \
	agent/api/pod/referenced-objects.h \
	agent/api/pod/references.c \
	agent/api/pod/references.h \
	agent/api/pod/resource-claims.c \
	agent/api/pod/resources.c \
	agent/api/pod/resources.h \
	agent/api/pod/restart-rules.c \
	agent/api/pod/restart-rules.h \
	agent/api/pod/scsi.c \
	agent/api/pod/scsi.h \
	agent/api/pod/security.c \
	agent/api/pod/spec.c \
	agent/api/pod/spec.h \
	agent/api/pod/static.c \
	agent/api/pod/sysctl.c \
	agent/api/pod/sysctl.h \
	agent/api/pod/update.c \
	agent/api/pod/validate-resources.c \
	agent/api/pod/validate.c \
	agent/api/pod/volumes.c \
	agent/api/quantity.c \
	agent/api/quantity.h \
	agent/api/resources.c \
	agent/api/resources.h \
	agent/api/schema.c \
	agent/api/schema.h \
	agent/api/service-spec.c \
	agent/api/service-spec.h \
	agent/api/service.c \
	agent/api/service.h \
	agent/api/workload/cron.c \
	agent/api/workload/cron.h \
	agent/api/workload/fields.c \
	agent/api/workload/spec.h \
	agent/api/workload/template.c \
	agent/api/workload/validate.c \
	agent/base/arena.c \
	agent/base/arena.h \
	agent/base/backoff.h \
	agent/base/base64.c \
	agent/base/base64.h \
	agent/base/checkpoint.c \
	agent/base/checkpoint.h \
	agent/base/child-process.c \
	agent/base/child-process.h \
	agent/base/clock.c \
	agent/base/clock.h \
	agent/base/concurrency-limit.c \
	agent/base/concurrency-limit.h \
	agent/base/cpuset.c \
	agent/base/cpuset.h \
	agent/base/curl-loop.c \
	agent/base/curl-loop.h \
	agent/base/error.c \
	agent/base/error.h \
	agent/base/file.c \
	agent/base/file.h \
	agent/base/histogram.c \
	agent/base/histogram.h \
	agent/base/id-range.c \
	agent/base/id-range.h \
	agent/base/json.c \
	agent/base/json.h \
	agent/base/libcurl.c \
	agent/base/libcurl.h \
	agent/base/library.c \
	agent/base/library.h \
	agent/base/log.c \
	agent/base/log.h \
	agent/base/macro.h \
	agent/base/path-watch.c \
	agent/base/path-watch.h \
	agent/base/progress.h \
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
	agent/base/work.c \
	agent/base/work.h \
	agent/cgroup/cgroupfs.c \
	agent/cgroup/cgroupfs.h \
	agent/cgroup/explain.c \
	agent/cgroup/explain.h \
	agent/cgroup/job.c \
	agent/cgroup/job.h \
	agent/cgroup/memory-qos.c \
	agent/cgroup/memory-qos.h \
	agent/cgroup/memory.c \
	agent/cgroup/memory.h \
	agent/cgroup/monitor.c \
	agent/cgroup/monitor.h \
	agent/cgroup/path.c \
	agent/cgroup/path.h \
	agent/cgroup/reservations.c \
	agent/cgroup/reservations.h \
	agent/cgroup/sizing.c \
	agent/cgroup/sizing.h \
	agent/cgroup/slice.c \
	agent/cgroup/slice.h \
	agent/cgroup/tree.c \
	agent/cgroup/tree.h \
	agent/cluster/assigned-pod.c \
	agent/cluster/assigned-pod.h \
	agent/cluster/assigned-pods.c \
	agent/cluster/assigned-pods.h \
	agent/cluster/assignment-checkpoint.c \
	agent/cluster/assignment-checkpoint.h \
	agent/cluster/assignment.h \
	agent/cluster/certificates.c \
	agent/cluster/certificates.h \
	agent/cluster/claims.c \
	agent/cluster/claims.h \
	agent/cluster/cluster.c \
	agent/cluster/cluster.h \
	agent/cluster/context.h \
	agent/cluster/csi-node.c \
	agent/cluster/csi-node.h \
	agent/cluster/events.c \
	agent/cluster/events.h \
	agent/cluster/informers.c \
	agent/cluster/informers.h \
	agent/cluster/node-object.c \
	agent/cluster/node-object.h \
	agent/cluster/node-report.c \
	agent/cluster/node-report.h \
	agent/cluster/pod-certificates.c \
	agent/cluster/pod-certificates.h \
	agent/cluster/pod-objects.c \
	agent/cluster/pod-objects.h \
	agent/cluster/pod-report.c \
	agent/cluster/pod-report.h \
	agent/cluster/pod-updates.c \
	agent/cluster/pod-updates.h \
	agent/cluster/pod-watch.c \
	agent/cluster/pod-watch.h \
	agent/cluster/registration.c \
	agent/cluster/registration.h \
	agent/cluster/remote-pod.h \
	agent/cluster/reported-status.c \
	agent/cluster/reported-status.h \
	agent/cluster/resource-slices.c \
	agent/cluster/resource-slices.h \
	agent/cluster/trust-bundles.c \
	agent/cluster/trust-bundles.h \
	agent/cluster/volumes-in-use.c \
	agent/cluster/volumes-in-use.h \
	agent/config/apply.c \
	agent/config/apply.h \
	agent/config/config.c \
	agent/config/config.h \
	agent/config/eviction.c \
	agent/config/eviction.h \
	agent/config/feature-gates.c \
	agent/config/feature-gates.h \
	agent/config/flags.c \
	agent/config/flags.h \
	agent/config/json.c \
	agent/config/load.c \
	agent/config/load.h \
	agent/config/memory.c \
	agent/config/memory.h \
	agent/config/parsers.c \
	agent/config/parsers.h \
	agent/config/server.c \
	agent/config/server.h \
	agent/config/settings.c \
	agent/config/settings.h \
	agent/config/topology.c \
	agent/config/topology.h \
	agent/controller/controllers.c \
	agent/controller/controllers.h \
	agent/controller/cron-job.c \
	agent/controller/daemon-set.c \
	agent/controller/deployment.c \
	agent/controller/job.c \
	agent/controller/pod.c \
	agent/controller/pod.h \
	agent/controller/record.c \
	agent/controller/record.h \
	agent/controller/report.c \
	agent/controller/report.h \
	agent/controller/stateful-set.c \
	agent/controller/sync.c \
	agent/controller/sync.h \
	agent/controller/workload.c \
	agent/controller/workload.h \
	agent/cri-config/config.c \
	agent/cri-config/config.h \
	agent/cri-config/devices.c \
	agent/cri-config/devices.h \
	agent/cri-config/dns.c \
	agent/cri-config/dns.h \
	agent/cri-config/request.h \
	agent/cri-config/security.c \
	agent/cri-config/security.h \
	agent/cri/cni-cache.c \
	agent/cri/cni-cache.h \
	agent/cri/container.h \
	agent/cri/cri.c \
	agent/cri/cri.h \
	agent/cri/default-network.c \
	agent/cri/default-network.h \
	agent/cri/features.c \
	agent/cri/features.h \
	agent/cri/image-store.c \
	agent/cri/image-store.h \
	agent/cri/listing.c \
	agent/cri/listing.h \
	agent/cri/runtime.c \
	agent/cri/runtime.h \
	agent/cri/small-node.c \
	agent/cri/small-node.h \
	agent/csi/driver-spec.c \
	agent/csi/driver-spec.h \
	agent/csi/drivers.c \
	agent/csi/drivers.h \
	agent/csi/expansion.c \
	agent/csi/files.c \
	agent/csi/files.h \
	agent/csi/handlers.h \
	agent/csi/in-tree.c \
	agent/csi/manager.c \
	agent/csi/manager.h \
	agent/csi/operation.c \
	agent/csi/operation.h \
	agent/csi/plan.c \
	agent/csi/plan.h \
	agent/csi/protocol.h \
	agent/csi/publishing.c \
	agent/csi/reconciler.c \
	agent/csi/reconciler.h \
	agent/csi/reconstruction.c \
	agent/csi/reconstruction.h \
	agent/csi/report.c \
	agent/csi/report.h \
	agent/csi/requests.c \
	agent/csi/requests.h \
	agent/csi/staging.c \
	agent/csi/stats.c \
	agent/csi/table.c \
	agent/csi/table.h \
	agent/csi/tasks.h \
	agent/daemon/agent.c \
	agent/daemon/agent.h \
	agent/daemon/daemon.c \
	agent/daemon/daemon.h \
	agent/daemon/help.c \
	agent/daemon/help.h \
	agent/daemon/observer.c \
	agent/daemon/observer.h \
	agent/daemon/startup.c \
	agent/daemon/startup.h \
	agent/document/document.c \
	agent/document/document.h \
	agent/document/file-reports.c \
	agent/document/file-reports.h \
	agent/document/json-numbers.c \
	agent/document/json-numbers.h \
	agent/document/problems.c \
	agent/document/problems.h \
	agent/document/yaml-locate.c \
	agent/document/yaml-scalar.c \
	agent/document/yaml-write.c \
	agent/document/yaml-write.h \
	agent/document/yaml.c \
	agent/document/yaml.h \
	agent/eviction/decision-advice.c \
	agent/eviction/decision-advice.h \
	agent/eviction/decision-events.c \
	agent/eviction/decision-events.h \
	agent/eviction/decision-record.c \
	agent/eviction/decision-record.h \
	agent/eviction/decision-text.c \
	agent/eviction/decision-text.h \
	agent/eviction/decision.c \
	agent/eviction/decision.h \
	agent/eviction/disk/context.h \
	agent/eviction/disk/holders.c \
	agent/eviction/disk/holders.h \
	agent/eviction/disk/housekeeper.c \
	agent/eviction/disk/housekeeper.h \
	agent/eviction/disk/pod-usage.c \
	agent/eviction/disk/pod-usage.h \
	agent/eviction/disk/reclaim.c \
	agent/eviction/disk/reclaim.h \
	agent/eviction/disk/usage-scan.c \
	agent/eviction/disk/usage-scan.h \
	agent/eviction/disk/victims.c \
	agent/eviction/disk/victims.h \
	agent/eviction/eviction.c \
	agent/eviction/eviction.h \
	agent/eviction/growth.c \
	agent/eviction/growth.h \
	agent/eviction/history.c \
	agent/eviction/history.h \
	agent/eviction/holders.c \
	agent/eviction/holders.h \
	agent/eviction/margin.c \
	agent/eviction/margin.h \
	agent/eviction/memory/evictor-internal.h \
	agent/eviction/memory/evictor-measure.c \
	agent/eviction/memory/evictor-sample.c \
	agent/eviction/memory/evictor-sample.h \
	agent/eviction/memory/evictor-slab.c \
	agent/eviction/memory/evictor-table.c \
	agent/eviction/memory/evictor-thread.c \
	agent/eviction/memory/evictor-types.h \
	agent/eviction/memory/evictor.c \
	agent/eviction/memory/evictor.h \
	agent/eviction/memory/oom-score.c \
	agent/eviction/memory/oom-score.h \
	agent/eviction/memory/sensor-bpf.c \
	agent/eviction/memory/sensor-bpf.h \
	agent/eviction/memory/sensor.c \
	agent/eviction/memory/sensor.h \
	agent/eviction/memory/tracker.c \
	agent/eviction/memory/tracker.h \
	agent/eviction/numa/monitor.c \
	agent/eviction/numa/monitor.h \
	agent/eviction/numa/shortage.c \
	agent/eviction/numa/shortage.h \
	agent/eviction/pinned.c \
	agent/eviction/pinned.h \
	agent/eviction/ranking.c \
	agent/eviction/ranking.h \
	agent/eviction/reclaimable.c \
	agent/eviction/reclaimable.h \
	agent/eviction/sawtooth.c \
	agent/eviction/sawtooth.h \
	agent/eviction/shortage.c \
	agent/eviction/shortage.h \
	agent/eviction/thrashing.c \
	agent/eviction/thrashing.h \
	agent/eviction/timeline.c \
	agent/eviction/timeline.h \
	agent/grpc/client.c \
	agent/grpc/client.h \
	agent/grpc/http2.c \
	agent/grpc/http2.h \
	agent/grpc/protobuf.h \
	agent/grpc/server.c \
	agent/grpc/server.h \
	agent/http/gzip.c \
	agent/http/gzip.h \
	agent/http/peers.c \
	agent/http/peers.h \
	agent/http/server.c \
	agent/http/server.h \
	agent/http/tls.c \
	agent/http/tls.h \
	agent/http/tunnel.c \
	agent/http/tunnel.h \
	agent/http/upgrade.c \
	agent/http/upgrade.h \
	agent/image/gc-policy.c \
	agent/image/gc-policy.h \
	agent/image/gc.c \
	agent/image/gc.h \
	agent/image/intent-resolver.c \
	agent/image/intent-resolver.h \
	agent/image/node-credentials.c \
	agent/image/node-credentials.h \
	agent/image/provider-cache.c \
	agent/image/provider-cache.h \
	agent/image/provider-config.c \
	agent/image/provider-config.h \
	agent/image/pull-deadline.c \
	agent/image/pull-deadline.h \
	agent/image/pull-record-files.c \
	agent/image/pull-record-files.h \
	agent/image/pull-record.c \
	agent/image/pull-record.h \
	agent/image/pull-verification.c \
	agent/image/pull-verification.h \
	agent/image/pulled-images.c \
	agent/image/pulled-images.h \
	agent/image/reference.c \
	agent/image/reference.h \
	agent/image/registry-auth.c \
	agent/image/registry-auth.h \
	agent/kube-client/call.c \
	agent/kube-client/certificate-request.c \
	agent/kube-client/certificate-request.h \
	agent/kube-client/certificate-store.c \
	agent/kube-client/certificate-store.h \
	agent/kube-client/client.h \
	agent/kube-client/connection.c \
	agent/kube-client/endpoint.c \
	agent/kube-client/endpoint.h \
	agent/kube-client/exec-plugin.c \
	agent/kube-client/exec-plugin.h \
	agent/kube-client/internal.h \
	agent/kube-client/kubeconfig.c \
	agent/kube-client/kubeconfig.h \
	agent/kube-client/outage.c \
	agent/kube-client/outage.h \
	agent/kube-client/pki.c \
	agent/kube-client/pki.h \
	agent/kube-client/pod-key.c \
	agent/kube-client/pod-key.h \
	agent/kube-client/request-stats.c \
	agent/kube-client/request-stats.h \
	agent/kube-client/retry.c \
	agent/kube-client/retry.h \
	agent/kube-client/timing.h \
	agent/kube-client/transport.c \
	agent/kube-client/transport.h \
	agent/kube-client/watch.c \
	agent/kube-client/watch.h \
	agent/logs/directory.c \
	agent/logs/directory.h \
	agent/logs/format.c \
	agent/logs/format.h \
	agent/logs/rotated-files.c \
	agent/logs/rotated-files.h \
	agent/logs/rotator.c \
	agent/logs/rotator.h \
	agent/logs/termination-message.c \
	agent/logs/termination-message.h \
	agent/manager/admit.c \
	agent/manager/admit.h \
	agent/manager/internal.h \
	agent/manager/manager.c \
	agent/manager/manager.h \
	agent/manager/orphan-cpusets.c \
	agent/manager/orphan-cpusets.h \
	agent/manager/pods.c \
	agent/manager/reconcile.c \
	agent/manager/shutdown-stages.c \
	agent/manager/shutdown-stages.h \
	agent/manager/shutdown.c \
	agent/manager/shutdown.h \
	agent/manager/source.h \
	agent/manager/sweep.c \
	agent/manager/sweep.h \
	agent/metrics/disk-io.c \
	agent/metrics/disk-io.h \
	agent/metrics/exposition.c \
	agent/metrics/exposition.h \
	agent/metrics/formats.h \
	agent/metrics/network.c \
	agent/metrics/network.h \
	agent/metrics/overhead.c \
	agent/metrics/overhead.h \
	agent/metrics/prometheus.c \
	agent/metrics/sampler.c \
	agent/metrics/sampler.h \
	agent/metrics/snapshot.c \
	agent/metrics/snapshot.h \
	agent/metrics/summary.c \
	agent/metrics/usage.c \
	agent/metrics/usage.h \
	agent/metrics/volume-stats.c \
	agent/metrics/volume-stats.h \
	agent/node/address.c \
	agent/node/address.h \
	agent/node/capacity.c \
	agent/node/capacity.h \
	agent/node/disk-usage.c \
	agent/node/disk-usage.h \
	agent/node/dns.c \
	agent/node/dns.h \
	agent/node/event-log.c \
	agent/node/event-log.h \
	agent/node/file-system.c \
	agent/node/file-system.h \
	agent/node/identity.c \
	agent/node/identity.h \
	agent/node/inhibitor.c \
	agent/node/inhibitor.h \
	agent/node/kernel-tunables.c \
	agent/node/kernel-tunables.h \
	agent/node/machine.h \
	agent/node/node.c \
	agent/node/node.h \
	agent/node/resolv-conf.c \
	agent/node/resolv-conf.h \
	agent/observer/pods.c \
	agent/observer/pods.h \
	agent/plugin/registry.c \
	agent/plugin/registry.h \
	agent/pod-state/container-gc.c \
	agent/pod-state/container-gc.h \
	agent/pod-state/exit-watch.c \
	agent/pod-state/exit-watch.h \
	agent/pod-state/health-checkpoint.c \
	agent/pod-state/health-checkpoint.h \
	agent/pod-state/last-runs.c \
	agent/pod-state/last-runs.h \
	agent/pod-state/observation.c \
	agent/pod-state/observation.h \
	agent/pod-state/plan.c \
	agent/pod-state/plan.h \
	agent/pod-state/record.c \
	agent/pod-state/record.h \
	agent/pod-state/resize.c \
	agent/pod-state/resize.h \
	agent/pod-state/state.c \
	agent/pod-state/state.h \
	agent/pod-state/view.c \
	agent/pod-state/view.h \
	agent/pod/allocation.c \
	agent/pod/allocation.h \
	agent/pod/container.c \
	agent/pod/container.h \
	agent/pod/context.h \
	agent/pod/cpusets.c \
	agent/pod/cpusets.h \
	agent/pod/csi-volumes.c \
	agent/pod/csi-volumes.h \
	agent/pod/describe.c \
	agent/pod/describe.h \
	agent/pod/events.c \
	agent/pod/events.h \
	agent/pod/metrics.c \
	agent/pod/metrics.h \
	agent/pod/oom-message.c \
	agent/pod/oom-message.h \
	agent/pod/pod.c \
	agent/pod/pod.h \
	agent/pod/prober.c \
	agent/pod/prober.h \
	agent/pod/provider-lookup.c \
	agent/pod/provider-lookup.h \
	agent/pod/redaction.c \
	agent/pod/redaction.h \
	agent/pod/source.h \
	agent/pod/status.c \
	agent/pod/status.h \
	agent/pod/step-cgroup.c \
	agent/pod/step-container.c \
	agent/pod/step-content.c \
	agent/pod/step-create.c \
	agent/pod/step-files.c \
	agent/pod/step-image.c \
	agent/pod/step-sandbox.c \
	agent/pod/step-spec.c \
	agent/pod/step-stop.c \
	agent/pod/step-volumes.c \
	agent/pod/steps.c \
	agent/pod/steps.h \
	agent/pod/stop.c \
	agent/pod/stop.h \
	agent/pod/worker.c \
	agent/pod/worker.h \
	agent/probe/action-exec.c \
	agent/probe/action-grpc.c \
	agent/probe/action-http.c \
	agent/probe/action-sleep.c \
	agent/probe/action-tcp.c \
	agent/probe/action.c \
	agent/probe/action.h \
	agent/probe/dial.c \
	agent/probe/dial.h \
	agent/probe/exec-session.c \
	agent/probe/exec-session.h \
	agent/probe/http-request.c \
	agent/probe/http-request.h \
	agent/probe/request.h \
	agent/probe/resolver.c \
	agent/probe/resolver.h \
	agent/probe/results.c \
	agent/probe/results.h \
	agent/probe/runner.c \
	agent/probe/runner.h \
	agent/proxy/endpoints.c \
	agent/proxy/endpoints.h \
	agent/proxy/hosts.c \
	agent/proxy/hosts.h \
	agent/proxy/nftables.c \
	agent/proxy/nftables.h \
	agent/proxy/proxier.c \
	agent/proxy/proxier.h \
	agent/proxy/rules.c \
	agent/proxy/rules.h \
	agent/proxy/table.c \
	agent/proxy/table.h \
	agent/resource/cdi.c \
	agent/resource/cdi.h \
	agent/resource/checkpoint.c \
	agent/resource/checkpoint.h \
	agent/resource/device-allocator.c \
	agent/resource/device-allocator.h \
	agent/resource/device-capacity.c \
	agent/resource/device-capacity.h \
	agent/resource/device-plugins.c \
	agent/resource/device-plugins.h \
	agent/resource/device-selection.c \
	agent/resource/device-selection.h \
	agent/resource/dra-drivers.c \
	agent/resource/dra-drivers.h \
	agent/resource/dra-health.c \
	agent/resource/dra-health.h \
	agent/resource/dra.c \
	agent/resource/dra.h \
	agent/resource/edits.c \
	agent/resource/edits.h \
	agent/resource/health-status.c \
	agent/resource/health-status.h \
	agent/resource/kubelet-checkpoint.c \
	agent/resource/kubelet-checkpoint.h \
	agent/resource/manager.c \
	agent/resource/manager.h \
	agent/resource/provider.h \
	agent/resource/report.c \
	agent/resource/report.h \
	agent/resource/resource-claim.c \
	agent/resource/resource-claim.h \
	agent/resource/store.c \
	agent/resource/store.h \
	agent/resource/topology-manager.c \
	agent/resource/topology-manager.h \
	agent/resource/user-namespaces.c \
	agent/resource/user-namespaces.h \
	agent/scsi/chap.c \
	agent/scsi/chap.h \
	agent/scsi/command.c \
	agent/scsi/command.h \
	agent/scsi/directory.c \
	agent/scsi/directory.h \
	agent/scsi/disks.c \
	agent/scsi/disks.h \
	agent/scsi/fc.c \
	agent/scsi/file-system.c \
	agent/scsi/file-system.h \
	agent/scsi/iscsi.c \
	agent/scsi/iscsiadm.c \
	agent/scsi/iscsiadm.h \
	agent/scsi/names.c \
	agent/scsi/names.h \
	agent/scsi/sessions.c \
	agent/scsi/sessions.h \
	agent/scsi/transport.h \
	agent/scsi/volume.c \
	agent/scsi/volume.h \
	agent/server/access.c \
	agent/server/access.h \
	agent/server/context.h \
	agent/server/control.c \
	agent/server/control.h \
	agent/server/image-route.c \
	agent/server/image-route.h \
	agent/server/kubelet-metrics.c \
	agent/server/kubelet-metrics.h \
	agent/server/kubelet-routes.c \
	agent/server/kubelet-routes.h \
	agent/server/listeners.c \
	agent/server/listeners.h \
	agent/server/log-route.c \
	agent/server/log-route.h \
	agent/server/lookup.c \
	agent/server/lookup.h \
	agent/server/memory-routes.c \
	agent/server/memory-routes.h \
	agent/server/metrics-routes.c \
	agent/server/metrics-routes.h \
	agent/server/object-routes.c \
	agent/server/object-routes.h \
	agent/server/pod-resources.c \
	agent/server/pod-resources.h \
	agent/server/reports.c \
	agent/server/reports.h \
	agent/server/review-cache.c \
	agent/server/review-cache.h \
	agent/server/session.c \
	agent/server/session.h \
	agent/server/socket.c \
	agent/server/socket.h \
	agent/standalone/absence.c \
	agent/standalone/absence.h \
	agent/standalone/claims.c \
	agent/standalone/claims.h \
	agent/standalone/content.c \
	agent/standalone/content.h \
	agent/standalone/controlled-pods.c \
	agent/standalone/controlled-pods.h \
	agent/standalone/directory-id.c \
	agent/standalone/directory-id.h \
	agent/standalone/directory.c \
	agent/standalone/directory.h \
	agent/standalone/image-archives.c \
	agent/standalone/image-archives.h \
	agent/standalone/internal.h \
	agent/standalone/last-good.c \
	agent/standalone/last-good.h \
	agent/standalone/objects.c \
	agent/standalone/pending-edit.c \
	agent/standalone/pending-edit.h \
	agent/standalone/pod-source.c \
	agent/standalone/queue.c \
	agent/standalone/queue.h \
	agent/standalone/schedule.c \
	agent/standalone/schedule.h \
	agent/standalone/services.c \
	agent/standalone/services.h \
	agent/standalone/sources.c \
	agent/standalone/sources.h \
	agent/standalone/standalone.c \
	agent/standalone/standalone.h \
	agent/standalone/static-pods.c \
	agent/standalone/url-poller.c \
	agent/standalone/url-poller.h \
	agent/standalone/url.c \
	agent/standalone/url.h \
	agent/standalone/victims.c \
	agent/standalone/victims.h \
	agent/standalone/workloads.c \
	agent/standalone/workloads.h \
	agent/topology/admit.c \
	agent/topology/admit.h \
	agent/topology/assignments.c \
	agent/topology/assignments.h \
	agent/topology/checkpoint.c \
	agent/topology/checkpoint.h \
	agent/topology/cpu-selection.c \
	agent/topology/cpu-selection.h \
	agent/topology/hints.c \
	agent/topology/hints.h \
	agent/topology/report.c \
	agent/topology/report.h \
	agent/topology/sysfs.c \
	agent/topology/sysfs.h \
	agent/topology/topology.c \
	agent/topology/topology.h \
	agent/volume/block-device.c \
	agent/volume/block-device.h \
	agent/volume/container-mounts.c \
	agent/volume/container-mounts.h \
	agent/volume/csi-paths.c \
	agent/volume/csi-paths.h \
	agent/volume/directories.c \
	agent/volume/directories.h \
	agent/volume/empty-dir.c \
	agent/volume/empty-dir.h \
	agent/volume/env-file.c \
	agent/volume/env-file.h \
	agent/volume/host-command.c \
	agent/volume/host-command.h \
	agent/volume/host-path.c \
	agent/volume/host-path.h \
	agent/volume/hung-mount.c \
	agent/volume/hung-mount.h \
	agent/volume/kind.h \
	agent/volume/local.c \
	agent/volume/local.h \
	agent/volume/lock.c \
	agent/volume/lock.h \
	agent/volume/mount.c \
	agent/volume/mount.h \
	agent/volume/nfs.c \
	agent/volume/nfs.h \
	agent/volume/ownership.c \
	agent/volume/ownership.h \
	agent/volume/payload-writer.c \
	agent/volume/payload-writer.h \
	agent/volume/payload.c \
	agent/volume/payload.h \
	agent/volume/persistent-volume.c \
	agent/volume/persistent-volume.h \
	agent/volume/removal.c \
	agent/volume/removal.h \
	agent/volume/subpath.c \
	agent/volume/subpath.h \
	agent/volume/volumes.c \
	agent/volume/volumes.h
nodist_libagent_a_SOURCES = generated/cri.pb-c.c generated/csi.pb-c.c generated/plugin.pb-c.c

sbin_PROGRAMS = keelet
keelet_SOURCES = agent/main.c

bin_PROGRAMS = keelctl
keelctl_SOURCES = \
	tools/keelctl/advise.c \
	tools/keelctl/client.c \
	tools/keelctl/client.h \
	tools/keelctl/complete.c \
	tools/keelctl/cordon.c \
	tools/keelctl/doctor/checks.c \
	tools/keelctl/doctor/checks.h \
	tools/keelctl/doctor/doctor.c \
	tools/keelctl/doctor/facts.c \
	tools/keelctl/doctor/facts.h \
	tools/keelctl/doctor/flags.c \
	tools/keelctl/doctor/flags.h \
	tools/keelctl/doctor/pods.c \
	tools/keelctl/doctor/runtime.c \
	tools/keelctl/doctor/static-pods.c \
	tools/keelctl/event-loop.h \
	tools/keelctl/explanation.c \
	tools/keelctl/explanation.h \
	tools/keelctl/files/apply.c \
	tools/keelctl/files/changes.c \
	tools/keelctl/files/changes.h \
	tools/keelctl/files/delete.c \
	tools/keelctl/files/diff.c \
	tools/keelctl/files/inventory.c \
	tools/keelctl/files/inventory.h \
	tools/keelctl/files/offline.c \
	tools/keelctl/files/plan.c \
	tools/keelctl/files/plan.h \
	tools/keelctl/files/review.c \
	tools/keelctl/files/review.h \
	tools/keelctl/json-path.h \
	tools/keelctl/keelctl.h \
	tools/keelctl/main.c \
	tools/keelctl/objects/describe.c \
	tools/keelctl/objects/exec.c \
	tools/keelctl/objects/get.c \
	tools/keelctl/objects/listing.c \
	tools/keelctl/objects/listing.h \
	tools/keelctl/objects/logs.c \
	tools/keelctl/objects/lookup.c \
	tools/keelctl/objects/lookup.h \
	tools/keelctl/objects/pod-summary.c \
	tools/keelctl/objects/pod-summary.h \
	tools/keelctl/objects/port-forward.c \
	tools/keelctl/objects/progress.c \
	tools/keelctl/objects/progress.h \
	tools/keelctl/objects/rollout.c \
	tools/keelctl/objects/spdy.c \
	tools/keelctl/objects/spdy.h \
	tools/keelctl/objects/wait.c \
	tools/keelctl/output.c \
	tools/keelctl/output.h \
	tools/keelctl/overhead.c \
	tools/keelctl/rank.c \
	tools/keelctl/records.c \
	tools/keelctl/records.h \
	tools/keelctl/replay.c \
	tools/keelctl/small-node/command.c \
	tools/keelctl/small-node/containerd-config.c \
	tools/keelctl/small-node/containerd-config.h \
	tools/keelctl/status.c \
	tools/keelctl/top.c \
	tools/keelctl/topology.c \
	tools/keelctl/topology.h \
	tools/keelctl/why.c

# Generated code

BUILT_SOURCES = generated/cri.pb-c.h generated/csi.pb-c.h generated/plugin.pb-c.h generated/sensor.skel.h
CLEANFILES = $(BUILT_SOURCES) $(nodist_libagent_a_SOURCES) generated/sensor.bpf.o generated/sensor.linked.o

compile_proto = $(AM_V_GEN)$(MKDIR_P) generated && $(PROTOC_C) -I$(<D) --c_out=generated $<
generated/cri.pb-c.h: agent/cri/cri.proto
	$(compile_proto)
generated/csi.pb-c.h: agent/csi/csi.proto
	$(compile_proto)
generated/plugin.pb-c.h: agent/plugin/plugin.proto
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
MANUAL = \
	docs/examples/alerts.yaml \
	docs/examples/batch.yaml \
	docs/examples/config.yaml \
	docs/examples/dashboard.json \
	docs/examples/db.yaml \
	docs/examples/idle.yaml \
	docs/examples/policy.yaml \
	docs/examples/site.yaml \
	docs/examples/web.yaml \
	docs/internals/architecture.md \
	docs/internals/differential.md \
	docs/internals/eviction.md \
	docs/reference/benchmarks.md \
	docs/reference/configuration.md \
	docs/reference/control.md \
	docs/reference/fields.md \
	docs/reference/kubelet-api.md \
	docs/reference/kubelet.md \
	docs/reference/metrics.md \
	docs/using/advice.md \
	docs/using/applications.md \
	docs/using/cluster.md \
	docs/using/credentials.md \
	docs/using/csi.md \
	docs/using/devices.md \
	docs/using/eviction.md \
	docs/using/getting-started.md \
	docs/using/install.md \
	docs/using/iscsi-fc.md \
	docs/using/kubeadm.md \
	docs/using/lifecycle.md \
	docs/using/memory.md \
	docs/using/pods.md \
	docs/using/policy.md \
	docs/using/services.md \
	docs/using/small-node.md \
	docs/using/storage.md \
	docs/using/topology.md \
	docs/using/troubleshooting.md \
	docs/using/user-namespaces.md \
	docs/using/volumes.md

nodist_man_MANS = docs/man/keelctl.1 docs/man/keelet-config.5 docs/man/keelet.8
MAN_OUTLINES = $(nodist_man_MANS:=.md) docs/man/assemble.awk
MAN_INCLUDED = docs/reference/configuration.md docs/reference/control.md docs/using/install.md
CLEANFILES += $(nodist_man_MANS)

# lowdown asks for a font that terminals lack, and leaves hyphens where options need minus signs.
$(nodist_man_MANS): %: %.md docs/man/assemble.awk $(MAN_INCLUDED) Makefile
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

EXTRA_DIST = agent/plugin/plugin.proto agent/cri/cri.proto agent/csi/csi.proto autogen.sh bpf/kernel.h \
	bpf/sensor.bpf.c $(MAN_OUTLINES) \
	systemd/10-kubeadm.conf.in systemd/keelet.default systemd/keelet.service.in systemd/keelet-observe.service.in

# Tests. The rest are run by tools/test.

if TESTS_ENABLED
check_LIBRARIES = libtest.a libfakenode.a libfuzz.a
libtest_a_SOURCES = tests/unit/fake-api.c tests/unit/fake-api.h tests/unit/fake-objects.h \
	tests/unit/fake-topology.c tests/unit/fake-topology.h \
	tests/unit/helpers.c tests/unit/helpers.h tests/unit/pod-scene.c tests/unit/pod-scene.h \
	tests/unit/scratch.h

UNIT_TESTS = \
	tests/unit/test-access \
	tests/unit/test-admission \
	tests/unit/test-advice \
	tests/unit/test-agent-adoption \
	tests/unit/test-agent-advice \
	tests/unit/test-agent-assigned-pods \
	tests/unit/test-agent-cluster-recovery \
	tests/unit/test-agent-csi \
	tests/unit/test-agent-csi-faults \
	tests/unit/test-agent-deletion \
	tests/unit/test-agent-deployments \
	tests/unit/test-agent-disk-eviction \
	tests/unit/test-agent-edits \
	tests/unit/test-agent-images \
	tests/unit/test-agent-jobs \
	tests/unit/test-agent-memory-eviction \
	tests/unit/test-agent-metrics \
	tests/unit/test-agent-node-status \
	tests/unit/test-agent-probes \
	tests/unit/test-agent-providers \
	tests/unit/test-agent-restart-policy \
	tests/unit/test-agent-runtime-faults \
	tests/unit/test-agent-runtimes \
	tests/unit/test-agent-scheduling \
	tests/unit/test-agent-scsi \
	tests/unit/test-agent-services \
	tests/unit/test-agent-shutdown \
	tests/unit/test-agent-start \
	tests/unit/test-agent-stateful-sets \
	tests/unit/test-agent-static-pod-url \
	tests/unit/test-agent-sweep \
	tests/unit/test-agent-topology \
	tests/unit/test-agent-user-namespaces \
	tests/unit/test-agent-volumes \
	tests/unit/test-assigned-pod \
	tests/unit/test-base64 \
	tests/unit/test-cgroup-memory \
	tests/unit/test-cgroup-path \
	tests/unit/test-checkpoint \
	tests/unit/test-child-process \
	tests/unit/test-claims \
	tests/unit/test-cni-cache \
	tests/unit/test-concurrency-limit \
	tests/unit/test-config \
	tests/unit/test-container-gc \
	tests/unit/test-cpuset \
	tests/unit/test-credentials \
	tests/unit/test-cron \
	tests/unit/test-data-object \
	tests/unit/test-decision \
	tests/unit/test-decision-record \
	tests/unit/test-decision-text \
	tests/unit/test-device-checkpoint \
	tests/unit/test-devices \
	tests/unit/test-disk-usage \
	tests/unit/test-dns \
	tests/unit/test-doctor \
	tests/unit/test-document \
	tests/unit/test-downward \
	tests/unit/test-env-file \
	tests/unit/test-environment \
	tests/unit/test-event-log \
	tests/unit/test-eviction-config \
	tests/unit/test-exec-plugin \
	tests/unit/test-exposition \
	tests/unit/test-file \
	tests/unit/test-fit \
	tests/unit/test-flags \
	tests/unit/test-grpc \
	tests/unit/test-handler-http \
	tests/unit/test-handler-runner \
	tests/unit/test-history \
	tests/unit/test-host-command \
	tests/unit/test-id-range \
	tests/unit/test-identity \
	tests/unit/test-image-gc-policy \
	tests/unit/test-image-reference \
	tests/unit/test-inhibitor \
	tests/unit/test-kernel-tunables \
	tests/unit/test-kube-client \
	tests/unit/test-kubeconfig \
	tests/unit/test-label-file \
	tests/unit/test-label-selector \
	tests/unit/test-log-files \
	tests/unit/test-log-format \
	tests/unit/test-margin \
	tests/unit/test-memory-qos \
	tests/unit/test-node-object \
	tests/unit/test-numa-shortage \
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
	tests/unit/test-pod-disk-usage \
	tests/unit/test-pod-dns \
	tests/unit/test-pod-facts \
	tests/unit/test-pod-handlers \
	tests/unit/test-pod-security \
	tests/unit/test-pod-update \
	tests/unit/test-pod-volumes \
	tests/unit/test-probe-results \
	tests/unit/test-properties \
	tests/unit/test-provider-config \
	tests/unit/test-pull-record \
	tests/unit/test-qos \
	tests/unit/test-quantity \
	tests/unit/test-ranking \
	tests/unit/test-reclaim \
	tests/unit/test-record \
	tests/unit/test-redact \
	tests/unit/test-references \
	tests/unit/test-registry-auth \
	tests/unit/test-reservations \
	tests/unit/test-resize \
	tests/unit/test-resource-manager \
	tests/unit/test-sawtooth \
	tests/unit/test-schedule \
	tests/unit/test-scsi \
	tests/unit/test-selection \
	tests/unit/test-service \
	tests/unit/test-shortage \
	tests/unit/test-shutdown \
	tests/unit/test-shutdown-stages \
	tests/unit/test-sizing \
	tests/unit/test-small-node \
	tests/unit/test-sources \
	tests/unit/test-subpath \
	tests/unit/test-support \
	tests/unit/test-termination-message \
	tests/unit/test-text \
	tests/unit/test-thrashing \
	tests/unit/test-timer \
	tests/unit/test-tls-priorities \
	tests/unit/test-topology \
	tests/unit/test-topology-hints \
	tests/unit/test-volume-stats \
	tests/unit/test-volumes \
	tests/unit/test-watch \
	tests/unit/test-work \
	tests/unit/test-workload-spec \
	tests/unit/test-wrong-values \
	tests/unit/test-yaml-write
tests_unit_test_doctor_SOURCES = tests/unit/test-doctor.c tools/keelctl/doctor/checks.c tools/keelctl/doctor/flags.c
tests_unit_test_small_node_SOURCES = tests/unit/test-small-node.c tools/keelctl/small-node/containerd-config.c \
	tools/keelctl/output.c
# The scene replaces getaddrinfo(), so it stays out of libtest.a.
HANDLER_SCENE = tests/unit/handler-scene.c tests/unit/handler-scene.h
tests_unit_test_handler_http_SOURCES = tests/unit/test-handler-http.c $(HANDLER_SCENE)
tests_unit_test_handler_runner_SOURCES = tests/unit/test-handler-runner.c $(HANDLER_SCENE)
tests_unit_test_out_of_memory_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc \
	-Wl,--wrap=reallocarray,--wrap=strdup,--wrap=strndup,--wrap=vasprintf,--wrap=open_memstream
tests_unit_test_grpc_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=nghttp2_session_client_new
tests_unit_test_volume_stats_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=mount_exists,--wrap=file_system_read
TESTS = $(UNIT_TESTS)
$(UNIT_TESTS): libtest.a
$(UNIT_TESTS): LDADD := libtest.a $(LDADD) $(CMOCKA_LIBS)

# These run the whole agent on a fake node; see tests/unit/fake-node.h.
AGENT_TESTS = $(filter tests/unit/test-agent-%,$(UNIT_TESTS))
libfakenode_a_SOURCES = tests/unit/fake-child.c tests/unit/fake-child.h \
	tests/unit/fake-clock.c tests/unit/fake-clock.h tests/unit/fake-cluster.c \
	tests/unit/fake-cluster.h tests/unit/fake-csi.c tests/unit/fake-csi.h tests/unit/csi-scene.h \
	tests/unit/fake-kernel.c tests/unit/fake-kernel.h tests/unit/fake-node.c \
	tests/unit/fake-node.h tests/unit/fake-nftables.c tests/unit/fake-nftables.h \
	tests/unit/workload-scene.c tests/unit/workload-scene.h tests/unit/fake-runtime.c tests/unit/fake-runtime.h \
	tests/unit/fake-scsi.c tests/unit/fake-scsi.h \
	tests/unit/fake-runtime-calls.c tests/unit/fake-runtime-internal.h tests/unit/fake-runtime-methods.c
FAKED_FUNCTIONS = $(shell $(SED) -n 's/^DECLARE_FAKE(\(.*\));$$/\1/p' $(libfakenode_a_SOURCES:%=$(srcdir)/%))
$(AGENT_TESTS): libfakenode.a
$(AGENT_TESTS): LDADD := libfakenode.a $(LDADD) $(addprefix -Xlinker --wrap=,$(FAKED_FUNCTIONS))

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

# $(call configure_in,DIRECTORY,OPTIONS) sets up a second build below this one, unless it exists.
configure_in = test -f $1/Makefile || { $(MKDIR_P) $1 && cd $1 && $(abs_srcdir)/configure --quiet CC='$(CC)' $2; }

# Prints the lines that "make check" runs, by folder. coverage/lines.txt lists those that it misses.
coverage:
	$(AM_V_at)$(call configure_in,$@,CFLAGS='-O0 --coverage -fprofile-update=atomic')
	$(AM_V_at)find $@ -name '*.gcda' -delete
	$(AM_V_at)$(MAKE) -C $@ check
	$(AM_V_at)cd $@ && gcovr --root $(abs_srcdir) --object-directory . --filter '.*/agent/' \
		--txt lines.txt --csv files.csv agent
	$(AM_V_at)$(AWK) -f $(srcdir)/tools/lib/coverage.awk $@/files.csv

# Runs the tests of the evictor's thread and the helper threads under ThreadSanitizer.
check-threads:
	$(AM_V_at)$(call configure_in,threads,--enable-thread-sanitizer CFLAGS='-O0 -g1')
	$(AM_V_at)$(MAKE) -C threads run-thread-tests

# With io_sync, any two threads that use files would count as synchronized. setarch turns off address
# randomization, of which gcc's runtime cannot take as much as recent kernels have.
THREAD_TESTS = $(addprefix tests/unit/test-agent-,memory-eviction disk-eviction volumes probes)
run-thread-tests: $(BUILT_SOURCES)
	$(MAKE) $(THREAD_TESTS)
	set -e; for test in $(THREAD_TESTS); do TSAN_OPTIONS='halt_on_error=1 io_sync=0' setarch -R $$test; done

distclean-local:
	rm -rf coverage threads
endif

# For editors, so it goes to the top of the sources. bear sees only what is compiled, so all is compiled anew.
compile_commands.json:
	$(MAKE) mostlyclean-compile
	bear --output $(srcdir)/$@ -- $(MAKE) check TESTS=

# For tools/lint: "make tidy FILES=...".
tidy: $(BUILT_SOURCES)
	clang-tidy --quiet $(FILES) -- -std=gnu11 $(DEFS) $(AM_CPPFLAGS)
tidy-bpf:
	clang-tidy --quiet $(srcdir)/bpf/sensor.bpf.c -- $(BPF_PROGRAM_FLAGS)
.PHONY: check-threads compile_commands.json coverage fuzzers run-thread-tests tidy tidy-bpf
