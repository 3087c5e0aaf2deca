# SPDX-License-Identifier: GPL-2.0-or-later
# For "promtool test rules": each alert fires for one node, and none for the other.
rule_files: [../../docs/examples/alerts.yaml]
tests:
- interval: 1m
  input_series:
  - {series: 'kubelet_evictions{eviction_signal="memory.available", instance="ill"}', values: 0+1x40}
  - {series: 'kubelet_evictions{eviction_signal="memory.available", instance="well"}', values: 0x40}
  - {series: 'keelet_memory_headroom_bytes{scope="pods", instance="ill"}', values: 150x40}
  - {series: 'keelet_memory_headroom_bytes{scope="pods", instance="well"}', values: 250x40}
  - {series: 'keelet_memory_threshold_bytes{instance="ill"}', values: 100x40}
  - {series: 'keelet_memory_threshold_bytes{instance="well"}', values: 100x40}
  - {series: 'keelet_memory_stall_seconds_total{pod="a", instance="ill"}', values: 0+12x40}
  - {series: 'keelet_memory_stall_seconds_total{pod="a", instance="well"}', values: 0+3x40}
  - {series: 'keelet_memory_leak_time_left_seconds{instance="ill"}', values: 3600x40}
  - {series: 'keelet_memory_leak_time_left_seconds{instance="well"}', values: 90000x40}
  - {series: 'container_oom_events_total{pod="a", instance="ill"}', values: 0+1x40}
  - {series: 'container_oom_events_total{pod="a", instance="well"}', values: 1x40}
  - {series: 'keelet_overhead_measured_memory_bytes{instance="ill"}', values: 11x40}
  - {series: 'keelet_overhead_measured_memory_bytes{instance="well"}', values: 9x40}
  - {series: 'keelet_overhead_declared_memory_bytes{instance="ill"}', values: 10x40}
  - {series: 'keelet_overhead_declared_memory_bytes{instance="well"}', values: 10x40}
  - {series: 'keelet_runtime_ready{instance="ill"}', values: 0x40}
  - {series: 'keelet_runtime_ready{instance="well"}', values: 1x40}
  - {series: 'keelet_broken_files{instance="ill"}', values: 1x40}
  - {series: 'keelet_broken_files{instance="well"}', values: 0x40}
  - {series: 'kubelet_certificate_manager_server_ttl_seconds{instance="ill"}', values: 600000x40}
  - {series: 'kubelet_certificate_manager_server_ttl_seconds{instance="well"}', values: 610000x40}
  - {series: 'keelet_sensor_info{sensor="fallback", instance="ill"}', values: 1x40}
  - {series: 'keelet_sensor_info{sensor="bpf", instance="well"}', values: 1x40}
  promql_expr_test:
  - expr: count by (instance) (ALERTS{alertstate="firing"})
    eval_time: 35m
    exp_samples: [{labels: '{instance="ill"}', value: 10}]
