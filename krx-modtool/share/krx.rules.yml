# SPDX-License-Identifier: GPL-2.0-only
#
# Prometheus alerts for the metrics of `krx-modtool audit --metrics`.
groups:
  - name: krx
    rules:
      - alert: KrxStockKernel
        expr: krx_kernel_protected == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} runs the stock kernel {{ $labels.release }}"
          description: "Boot a kR^X kernel."
      - alert: KrxNextBootIsStock
        expr: krx_next_boot_protected == 0 and on (job, instance) krx_kernel_protected == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} will boot the stock kernel {{ $labels.release }}"
          description: "Change the boot loader's default."
      - alert: KrxViolation
        expr: krx_violations_total > 0
        labels:
          severity: critical
        annotations:
          summary: "The kernel of {{ $labels.instance }} has stopped a read of its code"
          description: "Read the kernel's log. It is an attack or a bug, and the alert lasts until a reboot."
      - alert: KrxNotEnforcing
        expr: krx_gate_mode{mode="enforce"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} loads modules that fail verification"
          description: "Set the policy's mode to enforce, and take krx.modules= off the kernel's command line."
      - alert: KrxUnprotectedModule
        expr: krx_module_unprotected == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has loaded {{ $labels.module }} without proof ({{ $labels.state }})"
          description: "Run 'krx-modtool explain' with the module's name."
      - alert: KrxModuleRefused
        expr: krx_module_failing{verdict!="excepted"} == 1 and on (job, instance) krx_kernel_protected == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.module }} on {{ $labels.instance }} fails verification"
          description: "Run 'krx-modtool explain' with the module's name."
      - alert: KrxPolicyNotInForce
        expr: krx_policy_valid == 0 or krx_policy_in_force == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The policy files of {{ $labels.instance }} are not in force"
          description: "Run 'krx-modtool status'."
      - alert: KrxExceptionExpiring
        expr: krx_exception_expiry_timestamp_seconds - time() < 14 * 86400
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The exception {{ $labels.subject }} on {{ $labels.instance }} ends within 14 days, or has ended"
          description: "Fix the module, or renew or remove the exception."
      - alert: KrxPluginMismatch
        expr: krx_plugin_matches == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot build drivers for its kR^X kernel"
          description: "Run 'krx-modtool status'."
      - alert: KrxAuditIncomplete
        expr: krx_audit_problems > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The audit of {{ $labels.instance }} could not read everything"
          description: "Run 'krx-modtool audit'."
      - alert: KrxAuditStale
        expr: time() - krx_audit_timestamp_seconds > 3 * 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has not been audited for 3 hours"
          description: "Look at krx-audit.timer and krx-audit.service."
      - alert: KrxMetricsGone
        expr: last_over_time(krx_audit_timestamp_seconds[1d]) unless krx_audit_timestamp_seconds
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} no longer reports kR^X metrics"
          description: "Look at node-exporter and its link to /var/lib/krx/krx.prom."
