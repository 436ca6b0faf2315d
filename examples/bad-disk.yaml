# Two hundred tasks, on a fleet where node4 has lost its disk. Everything fails
# there at once, with nothing but exit code 1 to show for it, so node4 is always
# free and would be given most of the queue.
#
#   ostler example bad-disk | ostler up --nodes 4 --wait -
kind: Job
name: bad-disk
array: 200
command:
  - sh
  - -c
  - |
    [ "$OSTLER_NODE" = node4 ] && exit 1
    sleep "$(printf '0.%02d' $((5 + OSTLER_TASK * 7 % 16)))"
