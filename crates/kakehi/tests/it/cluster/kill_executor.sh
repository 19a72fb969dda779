#!/bin/sh
# Stands in for kakehi. Once for each plan, it lets shard 1 stage its rows and then kills the Spark
# executor above it, so that the receipt is lost and the shard is loaded a second time.
set -e
"$REAL_KAKEHI" "$@"
[ "$2 $4" = "work --shard=1" ] || exit 0
mkdir "$KILLS/$(cksum <"$3" | cut -d' ' -f1)" 2>/dev/null || exit 0
pid=$PPID
until ps -ww -o args= -p "$pid" | grep -q CoarseGrainedExecutorBackend; do
  pid=$(ps -o ppid= -p "$pid" | tr -d ' ')
  [ "$pid" -gt 1 ]
done
kill -9 "$pid"
