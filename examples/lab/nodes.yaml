# The agent that `ostler up` starts reaches the lab's machines, which have none.
kind: Node
name: node1
runner: true
---
kind: Node
name: trial001
resource_class: trial
capabilities: {boot_mode: [uefi, bios]}
---
kind: Node
name: trial002
resource_class: trial
capabilities: {boot_mode: uefi}
---
kind: Node
name: trial003
resource_class: trial
capabilities: {boot_mode: uefi}
---
kind: Flavor
name: trial-uefi
resources: {trial: 1}
capabilities: {boot_mode: uefi}
