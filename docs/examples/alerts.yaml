# Prometheus rules for keelet's /metrics and /metrics/cadvisor.
groups:
- name: keelet
  rules:
  - alert: KeeletEvictedPods
    expr: increase(kubelet_evictions[10m]) > 0
    labels: {severity: warning}
    annotations:
      summary: 'Pods were evicted for {{ $labels.eviction_signal }}. Run "keelctl why" on the node.'
  - alert: KeeletLowHeadroom
    expr: keelet_memory_headroom_bytes < ignoring (scope) group_left 2 * keelet_memory_threshold_bytes
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'Memory is near the eviction threshold. Run "keelctl rank" to see who is next.'
  - alert: KeeletPodStallsOnMemory
    expr: rate(keelet_memory_stall_seconds_total{pod!=""}[5m]) > 0.1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.pod }} waits for memory over 10% of the time. "keelctl why" names the limit.'
  - alert: KeeletContainerLeaks
    expr: keelet_memory_leak_time_left_seconds < 6 * 3600
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.pod }} leaks memory, and runs out in {{ $value | humanizeDuration }}.'
  - alert: KeeletContainerKilledByKernel
    expr: increase(container_oom_events_total{pod!="", container=""}[10m]) > 0
    labels: {severity: warning}
    annotations:
      summary: 'The kernel killed a process of {{ $labels.pod }} for lack of memory.'
  - alert: KeeletOverheadUnderstated
    expr: keelet_overhead_measured_memory_bytes > keelet_overhead_declared_memory_bytes
    for: 30m
    labels: {severity: info}
    annotations:
      summary: 'RuntimeClass {{ $labels.runtime_class }} takes more memory than its overhead declares.'
  - alert: KeeletWithoutBPF
    expr: keelet_sensor_info{sensor!="bpf"} == 1
    for: 15m
    labels: {severity: info}
    annotations:
      summary: 'Shortages are noticed later without the BPF sensor. "keelctl status" says why it is off.'
  - alert: KeeletRuntimeDown
    expr: keelet_runtime_ready == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The container runtime does not answer.
  - alert: KeeletBrokenFiles
    expr: keelet_broken_files > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: 'A manifest, policy or configuration file has an error. Run "keelctl status".'
  - alert: KeeletCertificateExpiring
    expr: >-
      kubelet_certificate_manager_client_ttl_seconds < 7 * 86400
      or kubelet_certificate_manager_server_ttl_seconds < 7 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A certificate of the node expires within a week.
