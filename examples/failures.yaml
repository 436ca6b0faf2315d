# Forty tasks, some of which fail in the ways that real ones do.
#
#   ostler example failures | ostler up --nodes 4 --wait -
kind: Job
name: failures
array: 40
timeout: 2s
command:
  - sh
  - -c
  - |
    case $OSTLER_TASK in
      3 | 17 | 31) no-such-compiler main.c ;;
      8 | 24)      echo "a line of results" | tee /dev/full ;;
      11)          ulimit -c 0; kill -SEGV $$ ;;
      5)           sleep 60 ;;
      20 | 36)     echo "2 of 118 tests failed" > "$OSTLER_TERMINATION_LOG"; exit 1 ;;
      *)           sleep 0.2; echo "task $OSTLER_TASK ran on $OSTLER_NODE" ;;
    esac
