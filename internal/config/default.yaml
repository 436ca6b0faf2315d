# ostler's defaults, as a site file. A file of your own needs only what it changes.
# Check it with `ostler config check FILE`, and load it with `ostler config reload FILE`.

nodes:
  gracePeriod: 5m # how long a silent node keeps its runs before they end as internal/lease-expired
  heartbeat: 5s # how often an agent tells the server that it is there

runs:
  killAfter: 5s # from SIGTERM to SIGKILL, on a cancel or a timeout
  stuckAfter: 30s # how long a run may outlast SIGKILL before it is given up
  maxOutput: 16Mi # how much of a run's output its node keeps: the head and the tail
  maxAttachedOutput: 1Gi # how much of it the node keeps for a while, if `ostler run` is passing it on
  outputTail: 8Ki # how much of a failed run's output is stored as evidence, and seen by onOutput

retention:
  scratch: 1h # how long a node keeps a failed run's scratch folder, and the files that other runs leave
  maxScratch: 1000 # how many failed runs' folders a node keeps
  maxLeftovers: 10Gi # how much a node keeps of the files that other runs leave; 0 for none
  output: 7d # how long a node keeps an ended run's output
  history: 90d # how long the server keeps ended jobs and events

files:
  maxInput: 1Gi # of a job's input, before compression
  maxOutput: 1Gi # of what one run keeps
  maxEntries: 100000 # files, folders and links, in either
  cache: 10Gi # how much of the inputs that it has fetched a node keeps
  helperImage: busybox:1.37 # moves a pod's files, and needs sh and tar

blame:
  mode: enforce # or observe, which records verdicts and changes nothing
  threshold: 12 # the evidence that convicts a node, as the logarithm of a likelihood ratio
  window: 7d # how long evidence counts
  coolDown: 1m # from a conviction to probation; it doubles with each relapse
  relapses: 6 # after this many, a node waits for a person
  brake: # job outcomes hold no more of a resource class than the greater of these
    nodes: 2
    percent: 20

retry:
  enabled: true # false forbids every second run: lost runs, second opinions, runs that a node killed, and policies
  secondOpinions: auto # try a failure of unknown blame on another node: auto if something points at its node, true always, false never
  nodeCategories: [gpu_lost, disk_full, io_error, node_memory, node, admission] # the failures that point at their node
  patience: 30s # how long a task waits for another node, or for a verdict on one
  maxRetries: 5 # the most that any retry policy grants a task; 0 stops them all
  defaultPolicy: '' # for jobs that name none; if empty, the policy named default, if there is one

services:
  ports: {first: 20000, last: 29999} # for instances; keep them clear of the kernel's ephemeral ports

vms:
  accelerator: auto # or kvm, or qemu for software emulation
  cpuRatio: 4 # how many of its guests' cores one of a hypervisor's counts for
  stopAfter: 1m # how long a guest has to shut down before its power is cut
  stepTimeout: 1h # how long one step of an operation may take, such as copying a disk
  reclaimAfter: 1d # how long a soft-deleted VM can be restored
  network: # with no bridge, VMs have no network
    bridge: '' # which every hypervisor must have, as br0
    subnet: '' # as 10.0.0.0/24
    first: '' # the addresses that VMs get; by default all of the subnet but the gateway
    last: ''
    gateway: ''
    dns: []

recovery: resume # or settle, which gives up an interrupted operation on a VM and follows the recovery table

sharing:
  reserveAfter: 10s # how long a task that fits nowhere lets others pass, before a node is kept for it
  preemptAfter: 5s # how long work waits for its queue's fair share, before it preempts to get it
  priorityClasses: # yours are added to these, or replace those with their names
    - {name: urgent, priority: 100, preemptible: false}
    - {name: default, priority: 0, preemptible: false}
    - {name: preemptible, priority: 0, preemptible: true}
    - {name: background, priority: -100, preemptible: true}

leases:
  notice: 30m # how long before a lease expires its owner is told

kubernetes:
  failedPodExpiry: 10m # how long a failed pod is kept, under action: Retain
  minimumPodAge: 3m # a younger pod is cleared away only to keep to maxTerminatedPods
  maxTerminatedPods: 1000 # how many ended pods a cluster keeps
  stuckTerminatingPodExpiry: 30s # how long a pod may outstay its deletion or its deadline before it is given up
  maxRetries: 3 # how often a task goes back to the queue because its pod did not start
  cordon: false # whether a hold cordons a Kubernetes node
  steadyAfter: 1m # how long a pod that is meant to stay up must be ready, to count in its node's favour
  probe: # a pod that shows a cordoned node to be sound again, by exiting 0
    image: '' # with none, there is no probe
    command: []
    timeout: 2m
  pendingPodChecks: # when a pod that has not started is given up; a list of your own replaces the one here
    deadlineForUpdates: 5m # for any word from its node
    deadlineForNodeAssignment: 5m
    deadlineForInitContainers: 5m # 0 for none
    events: # each event takes the first check that matches it
      - {type: Warning, regexp: '^Failed to pull image .*failed to pull and unpack image', gracePeriod: 90s, action: Fail} # containerd
      - {type: Warning, regexp: '^Failed to pull image .*Error response from daemon', gracePeriod: 90s, action: Fail} # Docker
      - {type: Warning, regexp: 'nodes are available|no nodes available', inverse: true, gracePeriod: 5m, action: Retry}
    containerStatuses: # and so does each waiting container
      - {state: Waiting, reasonRegexp: InvalidImageName, gracePeriod: 0s, action: Fail}
      - {state: Waiting, reasonRegexp: 'ImagePullBackOff|ErrImagePull', gracePeriod: 15m, action: Retry}
      - {state: Waiting, reasonRegexp: '.*', gracePeriod: 5m, action: Retry}
  failedPodChecks: # failed pods whose tasks go back to the queue, as if they had not started
    events: []
    podStatuses: []
    containerStatuses: []

health:
  command: [] # a program and its arguments, run as each agent's own user; while it fails, the node is held
  interval: 5m # from one check to the next; a failed run brings it forward
  timeout: 30s # a check that takes longer is killed, and has failed

disable_targets:
  # Regular expressions by resource class. A node whose Ansible failure matches one is marked down.
  ansible_failure_patterns: {} # as in smithi: ['Wanted \d+ disks? of .+ but only matched \d+']
  limit: 0 # the most nodes of a class that patterns may hold; 0 is no limit

lab:
  # By resource class; a class that is not here is never reimaged. Only command is needed.
  reimage: {} # as in smithi: {command: [/usr/local/bin/reimage], timeout: 30m, parallel: 10}
  reimageFailures: 10 # this many in a row mark a node down
  reimageAttempts: 10 # how often a job goes back to the queue after a failed reimage
  keep: 24h # how long unlock_on_failure: false keeps a failed job's nodes
  maxArchive: 32Mi # how much of what a whole-node job leaves is archived; at most 64Mi
  powerTimeout: 2m # how long a node may take to reach the power state that was asked for

# For teuthology's clients, which are served under /paddles/.
paddles:
  domain: '' # their lab_domain, if the nodes' names here lack it
  results: '' # the URL of the lab's own paddles, to which job and run routes are passed on

# Receivers of events. Each is written as in:
#   - name: ops
#     url: https://alerts.example.com/ostler
#     secretFile: /etc/ostler/ops.secret # or secret; make one with: echo "whsec_$(openssl rand -base64 32)"
#     format: json # or slack, which needs no secret
#     events: [node.*, brake.engaged] # by default holds, the brake, failed services, and the like
webhooks: []

# The first rule that matches decides, so the specific come before the general.
# A file that has errorCategories replaces this whole section.
#
# Blame is stated only where the evidence tells. A missing command, a full disk
# or a crash looks the same from one broken node as from a broken job.
errorCategories:
  enabled: true
  defaultCategory: unknown
  defaultSubcategory: unknown
  categories:
    # First, what the kernel, the agent or Kubernetes reports.

    - name: node_memory
      rules:
        - onConditions: [NodeOutOfMemory]
          hint: Find out what else used the node's memory. Jobs that ask for memory get it set aside, and are held to it.

    - name: oom
      blame: job
      rules:
        - onConditions: [OOMKilled]
          hint: Ask for more memory, or make the job use less.
        - onPodError: {pattern: 'container init was OOM-killed'}
          subcategory: at-start
          hint: Raise the memory limit; it is too low for a container to start.

    - name: timeout
      blame: job
      rules:
        - onConditions: [DeadlineExceeded]
          hint: Allow more time, or find out from the output where the job stalled.

    - name: service
      rules:
        - onPodError: {pattern: '^the instance exited with code 0'}
          subcategory: exited
          hint: Keep the program in the foreground, or run it as a job if it is meant to end.
        - onPodError: {pattern: '^the instance was not ready '}
          subcategory: not-ready
          hint: See its output. If it only needs longer, raise readiness.within.
        - onPodError: {pattern: '^the instance failed its liveness check '}
          subcategory: unhealthy
          hint: See its output. If it was only slow, raise liveness.timeout or liveness.failures.

    - name: storage_limit
      blame: job
      rules:
        - onPodError: {pattern: '^(Usage of EmptyDir volume|Pod ephemeral local storage usage exceeds|Container \S+ exceeded its local ephemeral storage limit)'}
          hint: Raise the pod's storage limit, or write less to local disk.

    - name: node
      rules:
        - onConditions: [Evicted]
          subcategory: eviction
          hint: Run it again, with requests that cover what it really uses.
        - onPodError: {pattern: '^Pod was (terminated in response to imminent node shutdown|rejected.* node is shutting down)'}
          subcategory: shutdown
          blame: platform
          hint: Run it again on a node that is staying up.
        - onPodError: {pattern: '^Container \S+ failed with exit code \d+ because (ContainerStatusUnknown|Unknown):'}
          subcategory: container-lost
          blame: platform
          hint: Run it again, and check whether the node or its container runtime restarted.

    - name: gpu_lost
      rules:
        - onPodError: {pattern: '^Pod (was rejected: )?Allocate failed .*GPU is lost'}
          markDown: true # the kubelet's word, which no job can forge
          hint: &gpu-hint Run it on another node, and check this one with nvidia-smi and dmesg.

        # From here on, what the job printed or wrote as its termination message counts too.
        - onOutput: &gpu-lost
            pattern: 'GPU is lost|fallen off the bus|uncorrectable ECC error|Unable to determine the device handle for GPU|Xid( \(\S+\):)? (48|79|95)\b'
          hint: *gpu-hint
        - onTerminationMessage: *gpu-lost
          hint: *gpu-hint

    - name: disk_full
      rules:
        - onOutput: &disk-full
            pattern: '(?i)no space left on device|disk quota exceeded|\bENOSPC\b'
          hint: &disk-hint Free some space on the node, or make the job write less.
        - onTerminationMessage: *disk-full
          hint: *disk-hint

    - name: io_error
      rules:
        - onOutput: &io-error
            pattern: '(?i)input/output error|\bI/O error|stale (NFS )?file handle|structure needs cleaning'
          hint: &io-hint Check the node's disks and mounts, starting with df and dmesg.
        - onTerminationMessage: *io-error
          hint: *io-hint

    - name: allocation_failed
      rules:
        - onOutput: &gpu-memory
            pattern: '(?i)(CUDA|HIP)( error:)? out of memory'
          subcategory: gpu-memory
          hint: &gpu-memory-hint Use a smaller batch or model, and check that nothing else holds the GPU.
        - onTerminationMessage: *gpu-memory
          subcategory: gpu-memory
          hint: *gpu-memory-hint
        - onOutput: &memory
            pattern: '\bMemoryError\b|OutOfMemoryError|std::bad_alloc|[Cc]annot allocate memory|(heap|runtime:) out of memory'
          subcategory: memory
          hint: &memory-hint Raise the program's own memory limit, or make it use less.
        - onTerminationMessage: *memory
          subcategory: memory
          hint: *memory-hint

    - name: vm_boot
      rules:
        - onPodError: {pattern: '^the VM did not boot: .*\bbridge\b'}
          subcategory: network
          hint: Give the hypervisor the bridge that vms.network names.
        - onPodError: {pattern: '^the VM did not boot: '}
          hint: Read the message, and then the node's libvirt log.

    - name: cannot_execute
      rules:
        - onOutput: &wrong-format
            pattern: '[Ee]xec format error'
          subcategory: format
          hint: &format-hint "Build the program for the node's CPU architecture, or begin a script with a #! line."
        - onTerminationMessage: *wrong-format
          subcategory: format
          hint: *format-hint
        - onOutput: &library
            pattern: 'error while loading shared libraries'
          subcategory: library
          hint: &library-hint Install the library on the node, or ship it with the program.
        - onTerminationMessage: *library
          subcategory: library
          hint: *library-hint
        - onExitCodes: {operator: In, values: [126]}
          hint: &mode-hint Check that the command is a program and may be executed (chmod +x).
        - onPodError: {pattern: 'because StartError: .*exec: .*(permission denied|is a directory)'}
          hint: *mode-hint

    - name: command_not_found
      rules:
        - onExitCodes: {operator: In, values: [127]}
          hint: &command-hint Check the command's spelling, and that it is installed and on PATH where the job runs.
        - onPodError: {pattern: 'because StartError: .*exec: .*(executable file not found|no such file or directory)'}
          hint: *command-hint

    - name: crash
      rules:
        - onSignals: [SIGSEGV]
          subcategory: segfault
          hint: Run the program under a debugger. If it crashes on one node only, test that node's memory.
        - onSignals: [SIGABRT]
          subcategory: abort
          hint: Look for a failed assertion or an uncaught exception at the end of the output.
        - onSignals: [SIGILL]
          subcategory: illegal-instruction
          hint: Build the program for the oldest CPU that it runs on.
        - onSignals: [SIGBUS]
          subcategory: bus-error
          hint: Check for a full /dev/shm, or a mapped file that changed while the job ran.
        - onSignals: [SIGFPE, SIGTRAP, SIGSYS]
          hint: Run the program under a debugger.

    # Pods that Kubernetes turned away, cannot start, or stopped.

    - name: admission
      blame: platform
      rules:
        - onPodError: {pattern: '^Pod (was rejected: )?Allocate failed'}
          subcategory: device
          hint: Run it again; the node had no such device free and healthy.
        - onPodError: {pattern: '^Pod (was rejected: )?Predicate \w+ failed'}
          subcategory: mismatch
          blame: unknown
          hint: Compare the pod's nodeName, selectors and tolerations with the node.
        - onPodError: {pattern: '^Pod (was rejected|Node didn.t have enough resource)'}
          hint: Run it again, and let the scheduler choose the node.

    - name: image
      rules:
        - onPodError: {pattern: 'no match for platform in manifest|no matching manifest for'}
          subcategory: platform
          blame: job
          hint: Build the image for the node's CPU architecture.
        - onPodError: {pattern: '^(Unable to start pod(?s:.*)\n)?Container \S+ is waiting because (ErrImage\w+|ImagePullBackOff|InvalidImageName)|^Unable to start pod(?s:.*)Failed to pull image'}
          subcategory: pull
          hint: Check the image's name and tag, the pull secret, and that the node can reach the registry.

    - name: pod_setup
      rules:
        - onPodError: {pattern: '^Pod cannot be scheduled|^Unable to start pod.*\nPod was given no node'}
          subcategory: unschedulable
          hint: Lower the pod's requests, loosen its selectors, or add nodes.
        - onPodError: {pattern: '^(Unable to start pod(?s:.*)\n)?Container \S+ is waiting because CreateContainerConfigError'}
          subcategory: config
          blame: job
          hint: Check the ConfigMaps, Secrets and security context that the pod names.
        - onPodError: {pattern: '^Pod has not started because Failed(Mount|AttachVolume)|^Unable to start pod(?s:.*)(MountVolume|AttachVolume|attach or mount)'}
          subcategory: volume
          hint: Check that the pod's volumes exist and can be attached to its node.
        - onPodError: {pattern: '^Pod has not started because|^Unable to start pod|because (StartError|CreateContainerError|RunContainerError)'}
          subcategory: runtime
          hint: Check the pod's mounts and limits, then the kubelet's log on its node.

    - name: unhealthy
      rules:
        - onPodEvents: {type: Warning, reason: Unhealthy, regexp: '^(Liveness|Startup) probe failed'}
          hint: Find out why the program stopped answering, or give its probe more time.

    # Last, the bare exit status. A program's own comes before a kill, since
    # sidecars are killed whenever the main container ends.

    - name: nonzero_exit
      rules:
        - onExitCodes: {operator: NotIn, values: [129, 130, 137, 143]}
          hint: Read the end of the output for the program's own account.

    - name: killed
      rules:
        - onSignals: [SIGKILL]
          subcategory: sigkill
          hint: Look in the node's kernel log for the OOM killer, then for whoever else sent the signal.
        - onSignals: [SIGTERM, SIGINT, SIGHUP]
          hint: "Find out what stopped it: a person, a script, a drain or a shutdown."
