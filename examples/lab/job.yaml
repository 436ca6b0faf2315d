# The first job gets trial001 and trial002, and its playbook finds trial002 short
# of a disk. That node alone is marked down, and the second job passes on the others.
kind: Job
name: first
nodes: 2
flavor: trial-uefi
os_type: ubuntu
os_version: '24.04'
playbook: playbook.yaml
command: [sh, -c, 'echo "tested $OSTLER_TARGETS" | tee "$OSTLER_ARCHIVE/report.txt"']
---
kind: Job
name: second
nodes: 2
flavor: trial-uefi
os_type: ubuntu
os_version: '24.04'
playbook: playbook.yaml
command: [sh, -c, 'echo "tested $OSTLER_TARGETS" | tee "$OSTLER_ARCHIVE/report.txt"']
