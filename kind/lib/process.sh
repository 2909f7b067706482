# shellcheck shell=bash
# Background processes that outlive the script, known by name. Each logs to log/NAME.log.

# Process ids are reused, so a process is known by its start time as well. A zombie has none,
# once its last thread has gone and its ports are free.
start_time() { # PID
  if [[ -d /proc/self ]]; then
    awk '{ sub(/.*\) /, "") } $1 != "Z" || $18 > 1 { print $20 }' "/proc/$1/stat" 2>/dev/null
  else
    ps -o lstart= -p "$1"
  fi
}

running() { # NAME
  [[ -e $CLUSTER_STATE/$1.pid && -s $CLUSTER_STATE/$1.started ]] &&
    [[ $(start_time "$(<"$CLUSTER_STATE/$1.pid")") == "$(<"$CLUSTER_STATE/$1.started")" ]]
}

spawn() { # NAME COMMAND...
  # Job control gives it a process group of its own, out of reach of the caller's Ctrl-C.
  set -m
  nohup "${@:2}" </dev/null >>"$CLUSTER_STATE/log/$1.log" 2>&1 &
  disown
  set +m
  echo $! >"$CLUSTER_STATE/$1.pid"
  start_time $! >"$CLUSTER_STATE/$1.started" || :
}

signal() { # SIGNAL NAME
  if running "$2"; then kill "-$1" "$(<"$CLUSTER_STATE/$2.pid")" || :; fi
}

terminate() { # NAME
  signal KILL "$1"
  while running "$1"; do sleep 0.02; done
  rm -f "$CLUSTER_STATE/$1".{pid,started}
}
