# A Redis primary and two replicas. It needs redis-server and redis-cli on each node.
#
#   ostler up --nodes 3 service.yaml
#   eval "$(ostler service config cache -o env)"
#   redis-cli -h $CACHE_PRIMARY_0_HOST -p $CACHE_PRIMARY_0_PORT_REDIS set greeting hello
#
# Redis takes no connection from another machine until it has a password, so
# on a real fleet add --requirepass and --masterauth.
kind: Service
name: cache
roles:
  - name: primary
    count: 1
    # An instance starts in its data folder, which is where Redis keeps its log of writes.
    command:
      - sh
      - -c
      - exec redis-server --bind "$OSTLER_HOST" --port "$OSTLER_PORT_REDIS" --appendonly yes --appendfsync always --repl-diskless-sync-delay 0
    ports: [redis]
    placement: strict # an empty primary would empty its replicas
    singleton: true
    onFailure: restart-service
    readiness: &ping
      command: [sh, -c, 'redis-cli -h "$OSTLER_HOST" -p "$OSTLER_PORT_REDIS" ping | grep -q PONG']
    liveness: *ping

  - name: replica
    count: 2
    after: [primary]
    command:
      - sh
      - -c
      - |
        . "$OSTLER_REGISTRY_ENV"
        exec redis-server --bind "$OSTLER_HOST" --port "$OSTLER_PORT_REDIS" --replicaof "$CACHE_PRIMARY_0_HOST" "$CACHE_PRIMARY_0_PORT_REDIS"
    ports: [redis]
    placement: spread
    readiness:
      command: [sh, -c, 'redis-cli -h "$OSTLER_HOST" -p "$OSTLER_PORT_REDIS" info replication | grep -q master_link_status:up']
    liveness: {tcp: redis}
