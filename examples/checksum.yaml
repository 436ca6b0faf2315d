# An array with one task for each piece of data.
#
#   ostler example checksum | ostler apply -f - --wait
#   ostler job logs checksum --task 7
kind: Job
name: checksum
command: [sh, -c, 'echo "$PREFIX $OSTLER_TASK" | sha256sum']
env:
  PREFIX: piece
array: 200
memory: 64Mi
timeout: 5m
