kind: Job
name: ci
input: project # relative to this file
command: [./shard.sh]
array: 3
outputPaths: [reports]
env: {BREAK: "no"} # "yes" makes one test fail
timeout: 10m
