# A retry policy, and a job that it rescues: each task crashes on its first run.
#
#   ostler example retry | ostler up --wait -

kind: RetryPolicy
name: patient
retryLimit: 3 # so at most 4 runs of a task
defaultAction: Fail
backoff: {initial: 200ms, max: 1m}
rules: # the first that matches decides
  - action: Retry
    onCategory: oom
    mutate:
      resources:
        memory: {factor: 2, max: 1Gi}
  - action: Retry
    onCategory: crash
    onSubcategory: segfault
    mutate:
      affinity: {avoidSameNode: true}
  - action: Retry
    onCategory: internal
    onSubcategory: lease-expired
---
kind: Job
name: second-time-lucky
retryPolicy: patient
array: 4
memory: 64Mi
command: [sh, -c, '[ "$OSTLER_ATTEMPT" -gt 1 ] || exit 139']
